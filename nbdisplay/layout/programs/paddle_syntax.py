"""Any program in the spelling of Paddle's readable code, quirks included."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from ... import document as doc
from ...analysis.programs.outline import chunk_slices
from ...document import Fold, Line, Node, Span
from ...model.program import Block, Literal, Operator, Variable, blocks_among
from ...model.tensor import Tensor
from ...settings import Options
from .. import wording
from .compact import declaration_keyword, op_details
from .constants import constant_text

T = TypeVar("T")

_SHAPED = ("DENSE_TENSOR", "LOD_TENSOR", "SELECTED_ROWS")
_PLAIN = frozenset({bool, int, str})
_LONGEST_LIST = 200
_LONGEST_ATTRIBUTES = 20_000


def block_fold(block: Block, options: Options, whole: bool, ops: Sequence[Operator] | None = None) -> Fold:
    """`ops` picks some of the block's ops, to be shown with the variables that they touch."""
    shown = block.ops if ops is None else ops
    touched = block.vars.values() if ops is None else [v for op in ops for v in (*op.reads(), *op.writes())]
    variables = list(dict.fromkeys(touched))

    def body() -> Iterator[Node]:
        yield from _listed(variables, variable_line, "var", whole)
        yield Line([])
        yield from _listed(shown, partial(op_line, options=options), "op", whole)
        if block.results and ops is None:
            yield Line([(doc.OP, "return"), (doc.PLAIN, f"(inputs={_slots({'X': block.results}, 'X')}, )")])

    links = (
        f"parent_idx:{block.parent_idx}  forward_idx:{block.forward_idx}  backward_idx:{block.backward_idx}"
    )
    head = Line([(doc.PLAIN, "{"), (doc.MUTED, f" // block_idx:{block.idx}  {links}")])
    return Fold(head, body, whole or block.parent is None, "}", len(shown), "op")


def _listed(
    items: Sequence[T], line: Callable[[T], Line], unit: str, whole: bool, start: int = 0
) -> Iterator[Node]:
    if whole or len(items) <= (_LONGEST_LIST if start else 25):
        yield from map(line, items)
        return
    for part in chunk_slices(len(items)):
        chunk = items[part]
        head = Line([(doc.MUTED, f"{unit}s {start + part.start}:{start + part.stop}")])
        body = partial(_listed, chunk, line, unit, len(chunk) <= _LONGEST_LIST, start + part.start)
        yield Fold(head, body, count=len(chunk), unit=unit)


def variable_line(value: Variable) -> Line:
    if value.type in _SHAPED and value.dtype is not None:
        dims = None if value.shape is None else tuple(-1 if dim is None else dim for dim in value.shape)
        shape = "(-2,)" if dims is None else dims
        kind = f"{value.type}.shape{shape}.dtype({value.dtype}).stop_gradient({bool(value.stop_gradient)})"
    else:
        kind = f"{value.type})"
    spans = [(doc.KEYWORD, declaration_keyword(value)), (doc.PLAIN, f" {value.name} : "), (doc.TYPE, kind)]
    if value.attrs and "dist_attr" in value.attrs:
        spans.append((doc.VERBATIM, f", dist_attr = {value.attrs['dist_attr']}"))
    return Line(spans, unit="var")


def op_line(op: Operator, options: Options) -> Line:
    op = op.original or op
    attributes = _attributes(op, options.skip_op_callstack)
    spans: list[Span] = [(doc.PLAIN, f"{_slots(op.outputs, 'Out')} = ")] if op.outputs else []
    spans += (
        (doc.OP, op.type),
        (doc.PLAIN, f"(inputs={_slots(op.inputs, 'X')}, "),
        (doc.VERBATIM, attributes if options.full else wording.clipped(attributes, _LONGEST_ATTRIBUTES)),
        (doc.PLAIN, ")"),
    )
    return Line(spans, (), "op", partial(op_details, op))


def _slots(slots: dict[str, list[Any]], unnamed: str) -> str:
    parts = []
    for slot, operands in slots.items():
        is_lone = len(operands) == 1 and type(operands[0]) is Variable
        parts.append(f"{slot or unnamed}={f'[{operands[0].name!r}]' if is_lone else _names(operands)}")
    return "{" + ", ".join(parts) + "}"


def _names(operands: list[Any]) -> list[str]:
    return [each.name if type(each) is Variable else constant_text(each, sys.maxsize) for each in operands]


def _attributes(op: Operator, skip_op_callstack: bool) -> str:
    attrs = dict(op.attrs)
    placement = attrs.pop("dist_attr", None)
    if op.blocks and not blocks_among(attrs.values()):
        attrs["sub_block"] = op.blocks[0] if len(op.blocks) == 1 else list(op.blocks)
    if not skip_op_callstack and op.callstack and "op_callstack" not in attrs:
        attrs["op_callstack"] = [
            line
            for frame in op.callstack
            for line in (
                f'  File "{frame.file}", line {frame.line}, in {frame.function}',
                f"    {frame.read_code()}",
            )
        ]
    names = sorted(attrs)
    parts = [
        f"{name} = {value if type(value := attrs[name]) in _PLAIN else _value(value)}"
        for name in names
        if name != "op_callstack" or not skip_op_callstack
    ]
    if skip_op_callstack and names[-1:] == ["op_callstack"] and parts:
        parts.append("")
    return ", ".join(parts) + ("" if placement is None else f", dist_attr = {placement}")


def _value(value: Any) -> str:
    first = value[0] if type(value) is list and value else value
    if type(first) is Block:
        return f"block[{value.idx}]" if first is value else f"blocks{[each.idx for each in value]}"
    if type(first) is Variable:
        return f"Var['{value.name}']" if first is value else f"Vars[{','.join(map(repr, _names(value)))}]"
    return constant_text(value, sys.maxsize) if type(first) in (Tensor, Literal) else str(value)
