"""The compact syntax: one declaration or op as a line of spans."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, islice
from typing import Any

from ... import document as doc
from ...document import OP, PARAM, PLAIN, Line, Node, Preformatted, Span, printable
from ...model.program import POSITIONAL, Block, Literal, Operator, Variable, blocks_among
from ...settings import Options
from .. import wording
from .constants import constant_text, is_empty
from .weights import short_values

_UNNAMED_SLOTS = (POSITIONAL, "X", "Y", "Z")
_MAIN_OUTPUTS = ("Out", "Y", "Output", "Loss", "ParamOut", "X@GRAD", "Input@GRAD")
_PLAIN_TYPES = ("DENSE_TENSOR", "LOD_TENSOR")
_ROOM, _DRAWER_ROOM = 72, 2000
_MOST_REMEMBERED = 2000
_NUMBERS = frozenset({bool, int, float})
_COMMA = (PLAIN, ", ")
_EQUALS = (PLAIN, " = ")
_OPEN, _CLOSE = (PLAIN, "("), (PLAIN, ")")


class Compact:
    def __init__(self, options: Options, maker: Mapping[Variable, Operator]) -> None:
        self.options = options
        self.details = options.details
        self.maker = maker
        self.room = sys.maxsize if options.full else _DRAWER_ROOM if options.details else _ROOM
        self.most = min(self.room, 2**28) // 4
        """The operands or attributes that one list may show."""
        self._types: dict[Any, Span] = {}
        self._spelled: dict[tuple[Any, ...], tuple[list[Span], Operator]] = {}
        self._telling: dict[tuple[Any, ...], list[str]] = {}
        self._literals: dict[int, tuple[Sequence[Span], Literal]] = {}
        self._constants: dict[Variable, Sequence[Span]] = {}

    def type_of(self, value: Variable) -> Span:
        key = (value.dtype, value.shape, value.type, value.members)
        return self._types.get(key) or self._types.setdefault(key, (doc.TYPE, type_text(value)))

    def declaration(self, value: Variable, keyword: str = "") -> list[Span]:
        spans = [
            (doc.KEYWORD, keyword or ("const" if value.is_constant else declaration_keyword(value))),
            (PLAIN, f" {value.name} : " if value.type else f" {value.name}"),
            self.type_of(value),
        ]
        if self.details:
            facts = {"type": value.type} if value.dtype else {}
            facts |= {} if value.stop_gradient is None else {"stop_gradient": str(value.stop_gradient)}
            facts |= {name: constant_text(each, self.room) for name, each in (value.attrs or {}).items()}
            spans.append((doc.MUTED, "".join(f"  {name}={text}" for name, text in facts.items())))
        return spans

    def statement(self, op: Operator) -> list[Span]:
        spans: list[Span]
        inputs, outputs = op.inputs, op.outputs
        made = None if self.details or len(outputs) > 1 else outputs.get(POSITIONAL) or outputs.get("Out")
        # Most ops make one new value from a few others, and the speed of a whole listing depends on those.
        if made and len(made) == 1 and (value := made[0]) and value.type and self.maker.get(value) is op:
            kind = self._types.get((value.dtype, value.shape, value.type, value.members))
            name = (OP, op.label or op.type)
            spans = [(PLAIN, value.name + " : "), kind or self.type_of(value), _EQUALS, name, _OPEN]
        else:
            self._outputs(op, spans := [])
            spans += ((OP, op.type if self.details else op.label or op.type), _OPEN)
        if len(inputs) == 1 and POSITIONAL in inputs:
            self.operands(inputs[POSITIONAL], spans)
        else:
            self._inputs(op, spans)
        if attrs := op.attrs:
            form = (op.bookkeeping, *attrs)
            names = self._telling.get(form)
            if names is None:
                quiet = () if self.details else op.bookkeeping
                names = self._telling[form] = [
                    name for name in attrs if name not in quiet and name != "op_callstack"
                ]
            if names:
                # By identity, since 1 equals True. The op is kept, so that no id is used again.
                ids = id(attrs[names[0]]) if len(names) == 1 else (*map(id, map(attrs.get, names)),)
                key = id(names), ids
                if (known := self._spelled.get(key)) is None:
                    known = self._attributes(op, names), op
                    if len(self._spelled) < _MOST_REMEMBERED:
                        self._spelled[key] = known
                spans += known[0]
        if spans[-1] is _OPEN:
            spans.append(_CLOSE)
        else:
            spans[-1] = _CLOSE
        return spans

    def _attributes(self, op: Operator, names: list[str]) -> list[Span]:
        attrs = op.attrs
        if not self.details:
            names = [name for name in names if not is_empty(attrs[name])]
            names = [name for name in names if not blocks_among([attrs[name]])] if op.blocks else names
        spans: list[Span] = []
        for name in names[: 2 * self.most]:
            value = attrs[name]
            if type(value) in _NUMBERS:
                spans += ((doc.MUTED, name + "="), (doc.LITERAL, repr(value)), _COMMA)
            else:
                spans.append((doc.MUTED, name + "="))
                self.operands((value,), spans)
        _count_rest(len(names) - 2 * self.most, spans)
        return spans

    def _outputs(self, op: Operator, spans: list[Span]) -> None:
        absent = 0
        left = self.most // 2
        for slot, values in output_slots(op):
            if self.details and slot:
                spans += [(doc.MUTED, f"{slot}="), *([] if values else [(PLAIN, "[]"), _COMMA])]
            for value in values[: max(left, 0)]:
                absent += value is None
                if absent and (value or self.details):
                    spans += [(doc.MUTED, "_"), _COMMA] * absent
                    absent = 0
                if value is None:
                    continue
                if value.type and (self.maker.get(value) is op or op.declares):
                    spans += ((PLAIN, f"{value.name} : "), self.type_of(value), _COMMA)
                else:
                    spans += ((PARAM if value.is_parameter else PLAIN, value.name), _COMMA)
            left -= len(values)
        _count_rest(-left, spans)
        if spans:
            spans[-1] = _EQUALS

    def _inputs(self, op: Operator, spans: list[Span]) -> None:
        inputs = op.inputs
        named = dict(inputs)
        if not self.details:
            # Slots go unnamed for as long as their position is plain.
            for slot in inputs if op.ordered else [each for each in _UNNAMED_SLOTS if each in inputs]:
                if (
                    not inputs[slot]
                    or inputs[slot] == [None]
                    or (slot in "YZ" and slot and "X" not in inputs)
                ):
                    break
                self._slot(named.pop(slot), slot != POSITIONAL, spans)
        for slot, operands in named.items():
            if self.details or (operands and operands != [None]):
                spans.append((doc.MUTED, f"{slot}=" if slot else ""))
                self._slot(operands, slot != POSITIONAL, spans)

    def _slot(self, operands: list[Any], grouped: bool, spans: list[Span]) -> None:
        self.operands([operands] if grouped and len(operands) != 1 else operands, spans)

    def operands(self, operands: Sequence[Any], spans: list[Span]) -> None:
        """Add each operand, and a comma after it."""
        if len(operands) > self.most + 1:
            self.operands(operands[: self.most], spans)
            return _count_rest(len(operands) - self.most, spans)
        for operand in operands:
            kind = type(operand)
            if kind is Variable:
                if operand.is_constant:
                    spans += self._constant(operand)
                else:
                    spans.append((PARAM if operand.is_parameter else PLAIN, operand.name))
                    spans.append(_COMMA)
            elif kind in _NUMBERS:
                spans += ((doc.LITERAL, repr(operand)), _COMMA)
            elif kind is Literal:
                spans += (self._literals.get(id(operand)) or self._literal(operand))[0]
            elif (kind is list or kind is tuple) and operand and type(operand[0]) is Variable:
                spans.append((PLAIN, "["))
                self.operands(operand, spans)
                spans[-1:] = ((PLAIN, "]"), _COMMA)
            else:
                spans += ((doc.LITERAL, constant_text(operand, self.room)), _COMMA)

    def results(self, block: Block, spans: list[Span]) -> None:
        if not any(block.result_names):
            return self.operands(block.results, spans)
        for name, result in islice(zip(block.result_names, block.results), self.most):
            spans += [(doc.MUTED, f"{name}=")] if name else []
            self.operands((result,), spans)
        _count_rest(len(block.results) - self.most, spans)

    def _literal(self, literal: Literal) -> tuple[Sequence[Span], Literal]:
        """The literal is kept with its spans, so that its id is not used again."""
        spans = ((doc.LITERAL, constant_text(literal, self.room)), _COMMA)
        return self._literals.setdefault(id(literal), (spans, literal))

    def _constant(self, value: Variable) -> Sequence[Span]:
        """A small constant shows its values wherever it is read."""
        if value not in self._constants:
            shown = value.data and short_values(value.data, self.options)
            held = [(doc.MUTED, "="), (doc.LITERAL, doc.line_text(shown))] if shown else []
            self._constants[value] = [(PLAIN, value.name), *held, _COMMA]
        return self._constants[value]

    def opening(self, block: Block) -> list[Span]:
        comment = f" // block {block.idx}"
        if self.details:
            links = {"parent": block.parent_idx, "forward": block.forward_idx, "backward": block.backward_idx}
            comment += "".join(f"  {name}_idx:{idx}" for name, idx in links.items())
        return [
            (doc.KEYWORD, f"{block.label} " if block.label else ""),
            (PLAIN, "{"),
            (doc.MUTED, comment),
        ]


def output_slots(op: Operator) -> Iterable[tuple[str, Sequence[Variable | None]]]:
    """The main result first, and by-products such as a dropout's mask after it."""
    if len(op.outputs) > 1 and not op.ordered:
        return sorted(op.outputs.items(), key=lambda slot: slot[0] not in _MAIN_OUTPUTS)
    return op.outputs.items()


def _count_rest(number: int, spans: list[Span]) -> None:
    if number > 0:
        spans += ((doc.MUTED, f"… {number:,} more"), _COMMA)


def type_text(value: Variable) -> str:
    if value.members is not None:
        runs = [(text, len(list(run))) for text, run in groupby(map(type_text, value.members))]
        return f"({', '.join([text if times == 1 else f'{text} ×{times:,}' for text, times in runs])})"
    if value.dtype is None:
        return value.type
    text = wording.tensor_type(wording.short_dtype(value.dtype), value.shape)
    return text if value.type in _PLAIN_TYPES else f"{value.type} {text}"


def declaration_keyword(value: Variable) -> str:
    kind = ("trainable param" if value.trainable else "param") if value.is_parameter else "var"
    return f"persist {kind}" if value.persistable else kind


def callstack_lines(op: Operator) -> list[Node]:
    lines: list[Node] = []
    for frame in op.callstack:
        lines.append(
            Line([(doc.MUTED, f'    // File "{frame.file}", line {frame.line}, in {frame.function}')])
        )
        if code := frame.read_code():
            lines.append(Line([(doc.MUTED, f"    //     {code}")]))
    return lines


def op_details(op: Operator) -> list[Node]:
    """All that an op's line leaves unsaid: its slots with their types, every attribute, and its place."""
    rows = [("op", op.type), ("scope", op.scope)]
    if op.source:
        rows.append(("source", f"{wording.place(op.source)}  {op.source.read_code()}".rstrip()))
    for side, slots in (("in", op.inputs), ("out", op.outputs)):
        for slot, operands in slots.items():
            texts = [_typed(each) for each in operands[:_ROOM]]
            texts += [f"… {len(operands) - _ROOM:,} more"] * (len(operands) > _ROOM)
            rows += [(f"{side} {slot}".rstrip(), text) for text in texts]
    attrs = islice(op.attrs.items(), _DRAWER_ROOM)
    rows += [(name, constant_text(each, _DRAWER_ROOM)) for name, each in attrs if name != "op_callstack"]
    rows += [("…", f"{len(op.attrs) - _DRAWER_ROOM:,} more")] * (len(op.attrs) > _DRAWER_ROOM)
    rows = [(printable(name), printable(text)) for name, text in rows if text]
    width = min(max(doc.columns(name) for name, _ in rows), 32)
    return [
        Preformatted("\n".join(f"{name}{' ' * (width - doc.columns(name))}  {text}" for name, text in rows))
    ]


def _typed(operand: Any) -> str:
    if type(operand) is Variable and operand.type:
        return f"{operand.name} : {type_text(operand)}"
    return constant_text(operand, _DRAWER_ROOM)
