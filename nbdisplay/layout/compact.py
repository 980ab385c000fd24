"""The compact syntax: one declaration or op as a line of spans."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, islice
from typing import Any

from .. import document as doc
from ..document import Line, Node, Preformatted, Span, printable
from ..model.program import POSITIONAL, Block, Operator, Variable, blocks_among
from ..settings import Options
from . import wording
from .constants import constant_text, is_empty
from .weights import short_values

_UNNAMED_SLOTS = (POSITIONAL, "X", "Y", "Z")
_MAIN_OUTPUTS = ("Out", "Y", "Output", "Loss", "ParamOut", "X@GRAD", "Input@GRAD")
_PLAIN_TYPES = ("DENSE_TENSOR", "LOD_TENSOR")
_ROOM, _DRAWER_ROOM = 72, 2000
_COMMA = (doc.PLAIN, ", ")
_EQUALS = (doc.PLAIN, " = ")
_OPEN, _CLOSE = (doc.PLAIN, "("), (doc.PLAIN, ")")


class Compact:
    def __init__(self, options: Options, maker: Mapping[Variable, Operator]) -> None:
        self.options = options
        self.details = options.details
        self.maker = maker
        self.room = sys.maxsize if options.full else _DRAWER_ROOM if options.details else _ROOM
        self.most = self.room // 4
        """The operands or attributes that one list may show."""
        self._types: dict[Any, Span] = {}
        self._constants: dict[Variable, Sequence[Span]] = {}

    def type_of(self, value: Variable) -> Span:
        key = (value.dtype, value.shape, value.type, value.members)
        return self._types.get(key) or self._types.setdefault(key, (doc.TYPE, type_text(value)))

    def declaration(self, value: Variable, keyword: str = "") -> list[Span]:
        spans = [
            (doc.KEYWORD, keyword or ("const" if value.is_constant else declaration_keyword(value))),
            (doc.PLAIN, f" {value.name} : " if value.type else f" {value.name}"),
            self.type_of(value),
        ]
        if self.details:
            facts = {"type": value.type} if value.dtype else {}
            facts |= {} if value.stop_gradient is None else {"stop_gradient": str(value.stop_gradient)}
            facts |= {name: constant_text(each, self.room) for name, each in (value.attrs or {}).items()}
            spans.append((doc.MUTED, "".join(f"  {name}={text}" for name, text in facts.items())))
        return spans

    def statement(self, op: Operator) -> list[Span]:
        details, outputs, inputs = self.details, op.outputs, op.inputs
        made = outputs.get(POSITIONAL, ()) if len(outputs) == 1 and not details else ()
        name = (doc.OP, op.type if details else op.label or op.type)
        spans: list[Span]
        # Most ops make one new value, and the speed of a whole listing depends on those.
        if len(made) == 1 and (value := made[0]) and value.type and self.maker.get(value) is op:
            spans = [(doc.PLAIN, f"{value.name} : "), self.type_of(value), _EQUALS, name, _OPEN]
        else:
            spans = []
            self._outputs(op, spans)
            spans += (name, _OPEN)
        if len(inputs) == 1 and POSITIONAL in inputs:
            self.operands(inputs[POSITIONAL], spans)
        else:
            self._inputs(op, spans)
        if op.attrs:
            self._attributes(op, spans)
        if spans[-1] is _OPEN:
            spans.append(_CLOSE)
        else:
            spans[-1] = _CLOSE
        return spans

    def _attributes(self, op: Operator, spans: list[Span]) -> None:
        details, quiet, shown = self.details, op.bookkeeping, 0
        for name, value in op.attrs.items():
            if not details and (name in quiet or is_empty(value) or (op.blocks and blocks_among([value]))):
                continue
            if name != "op_callstack":
                shown += 1
                if shown <= 2 * self.most:
                    spans.append((doc.MUTED, f"{name}="))
                    self.operands((value,), spans)
        _count_rest(shown - 2 * self.most, spans)

    def _outputs(self, op: Operator, spans: list[Span]) -> None:
        slots: Iterable[tuple[str, Sequence[Variable | None]]] = op.outputs.items()
        if len(op.outputs) > 1 and not op.ordered:
            slots = sorted(slots, key=lambda slot: slot[0] not in _MAIN_OUTPUTS)
        absent = 0
        left = self.most // 2
        for slot, values in slots:
            if self.details and slot:
                spans += [(doc.MUTED, f"{slot}="), *([] if values else [(doc.PLAIN, "[]"), _COMMA])]
            for value in values[: max(left, 0)]:
                absent += value is None
                if absent and (value or self.details):
                    spans += [(doc.MUTED, "_"), _COMMA] * absent
                    absent = 0
                if value is None:
                    continue
                if value.type and (self.maker.get(value) is op or op.declares):
                    spans += ((doc.PLAIN, f"{value.name} : "), self.type_of(value), _COMMA)
                else:
                    spans += ((doc.PARAM if value.is_parameter else doc.PLAIN, value.name), _COMMA)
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
        rest = len(operands) - self.most
        for operand in operands[: self.most] if rest > 1 else operands:
            kind = type(operand)
            if kind is Variable:
                if operand.is_constant:
                    spans += self._constant(operand)
                else:
                    spans += ((doc.PARAM if operand.is_parameter else doc.PLAIN, operand.name), _COMMA)
            elif (kind is list or kind is tuple) and operand and type(operand[0]) is Variable:
                spans.append((doc.PLAIN, "["))
                self.operands(operand, spans)
                spans[-1:] = ((doc.PLAIN, "]"), _COMMA)
            else:
                spans += ((doc.LITERAL, constant_text(operand, self.room)), _COMMA)
        if rest > 1:
            _count_rest(rest, spans)

    def _constant(self, value: Variable) -> Sequence[Span]:
        """A small constant shows its values wherever it is read."""
        if value not in self._constants:
            shown = value.data and short_values(value.data, self.options)
            held = [(doc.MUTED, "="), (doc.LITERAL, doc.line_text(shown))] if shown else []
            self._constants[value] = [(doc.PLAIN, value.name), *held, _COMMA]
        return self._constants[value]

    def opening(self, block: Block) -> list[Span]:
        comment = f" // block {block.idx}"
        if self.details:
            links = {"parent": block.parent_idx, "forward": block.forward_idx, "backward": block.backward_idx}
            comment += "".join(f"  {name}_idx:{idx}" for name, idx in links.items())
        return [
            (doc.KEYWORD, f"{block.label} " if block.label else ""),
            (doc.PLAIN, "{"),
            (doc.MUTED, comment),
        ]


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
