"""Says which parts of two matched ops differ."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, zip_longest
from typing import Any

from ...model.diff import ABSENT, Part
from ...model.program import Block, Operator, Variable, variables_in
from ..programs.structure import constant_key
from .wiring import Graph, Value, Wiring, ignored_attributes, members_of, variable_of

_RANDOM = re.compile(r"rand|dropout|bernoulli|uniform|gaussian|normal$|multinomial", re.IGNORECASE)
_ACTING = re.compile(
    r".*_|setitem|delitem|i(add|sub|mul|matmul|truediv|floordiv|mod|pow|and|or|xor|lshift|rshift)"
    r"|swap|addupdate|_set_\w+|_(enter|exit)_\w+"
)


class OpComparison:
    """`agree` says whether a value of `a` plays the part of a value of `b`."""

    def __init__(
        self,
        wirings: tuple[Wiring, Wiring],
        agree: Callable[[Value, Value], bool],
        reads: tuple[Sequence[Value], Sequence[Value]],
    ) -> None:
        self.wirings, self.agree = wirings, agree
        self.values = [{variable_of(value): value for value in reversed(side)} for side in reads]

    def parts(self, a: Operator, b: Operator) -> Iterator[Part]:
        for slot in dict.fromkeys([*b.inputs, *a.inputs]):
            yield from self._operands(slot, a.inputs.get(slot, []), b.inputs.get(slot, []))
        ignored = ignored_attributes(a), ignored_attributes(b)
        for name in dict.fromkeys([*b.attrs, *a.attrs]):
            old, new = a.attrs.get(name, ABSENT), b.attrs.get(name, ABSENT)
            matters = any(each is not ABSENT and name not in side for each, side in zip((old, new), ignored))
            if matters and not self._same(old, new):
                yield Part("attribute", name, *self._shown(old, new))
        for slot in dict.fromkeys([*b.outputs, *a.outputs]):
            for at, (x, y) in enumerate(zip_longest(a.outputs.get(slot, []), b.outputs.get(slot, []))):
                yield from self._output((slot, at), x, y)
        if len(a.blocks) != len(b.blocks):
            yield Part("attribute", "blocks", len(a.blocks), len(b.blocks))

    def _operands(self, slot: str, old: Sequence[Any], new: Sequence[Any]) -> Iterator[Part]:
        # An absent operand counts only if others follow it, since it moves them to another position.
        old, new = _without_absent_end(old), _without_absent_end(new)
        start, stop_a, stop_b = 0, len(old), len(new)
        if stop_a != stop_b:
            while start < min(stop_a, stop_b) and self._same(old[start], new[start]):
                start += 1
            while start < min(stop_a, stop_b) and self._same(old[stop_a - 1], new[stop_b - 1]):
                stop_a, stop_b = stop_a - 1, stop_b - 1
        for at, (x, y) in enumerate(
            zip_longest(old[start:stop_a], new[start:stop_b], fillvalue=ABSENT), start
        ):
            if not self._same(x, y):
                x, y = self._shown(x, y)
                yield Part("operand" if variables_in([x, y]) else "constant", (slot, at), x, y)

    def _output(self, place: tuple[str, int], x: Variable | None, y: Variable | None) -> Iterator[Part]:
        if x is None or y is None:
            if x is not y:
                yield Part("target", place, x or ABSENT, y or ABSENT)
            return
        yield from type_parts(self.wirings, place, x, y)
        # A variable that others can see is among the reads of the op that writes it.
        seen = [value.persistable or value in side for value, side in zip((x, y), self.values)]
        if (all(seen) and not self._same(x, y)) or x.persistable != y.persistable:
            yield Part("target", place, x, y)

    def _shown(self, x: Any, y: Any) -> list[Any]:
        """A declared constant is known by its values, not its name."""
        return [
            each.data if type(each) is Variable and each in wiring.literals else each
            for each, wiring in zip((x, y), self.wirings)
        ]

    def _same(self, x: Any, y: Any) -> bool:
        if type(x) is Variable and type(y) is Variable:
            ours, theirs = self.wirings[0].literals, self.wirings[1].literals
            if x in ours and y in theirs:
                return ours[x] == theirs[y]
            return self.agree(self.values[0].get(x, x), self.values[1].get(y, y))
        left, right = members_of(x), members_of(y)
        if left is None or right is None:
            return left is right and constant_key(x) == constant_key(y)
        same_keys = list(x) == list(y) if isinstance(x, Mapping) and isinstance(y, Mapping) else True
        same_kind = type(x) is type(y) or {type(x), type(y)} == {list, tuple}
        return same_kind and same_keys and len(left) == len(right) and all(map(self._same, left, right))


def _without_absent_end(operands: Sequence[Any]) -> Sequence[Any]:
    end = len(operands)
    while end and operands[end - 1] is None:
        end -= 1
    return operands[:end]


def type_parts(wirings: tuple[Wiring, Wiring], place: Any, x: Variable, y: Variable) -> Iterator[Part]:
    """A value whose type was not recorded may have any."""
    if not (x.type and y.type) or wirings[0].type_number(x) == wirings[1].type_number(y):
        return
    same_shape = wirings[0].shape_of(x) == wirings[1].shape_of(y)
    if x.dtype == y.dtype and not same_shape:
        yield Part("shape", place, x, y)
    else:
        yield Part("dtype" if same_shape and x.dtype != y.dtype else "type", place, x, y)


def misplaced(a: Graph, to_b: Sequence[int]) -> set[int]:
    """The ops with effects beyond their results, such as in-place ones, that others have moved across."""
    matched = [i for i, j in enumerate(to_b[:-1]) if j >= 0]
    draws = [i for i in matched if _RANDOM.search(a.ops[i].type)]
    acting = _acting_blocks([body for op in a.ops for body in op.blocks])
    effects = {
        i for i in matched if not a.writes[i] or _acts(a.ops[i]) or not acting.isdisjoint(a.ops[i].blocks)
    }
    readers = [i for i in matched if a.reads[i] or i in effects]
    return (crossed(readers, to_b) & effects) | crossed(draws, to_b)


def _acts(op: Operator) -> bool:
    """Whether it writes to an operand, or switches a mode such as autocast."""
    return (
        bool(_ACTING.fullmatch(op.label or op.type)) or op.attrs.get("inplace") is True or "out" in op.inputs
    )


def _acting_blocks(blocks: list[Block]) -> set[Block]:
    """Those that hold such an op, at any depth."""
    callers: dict[Block, list[Block]] = {block: [] for block in blocks}
    pending = list(callers)
    for block in pending:
        for body in [body for op in block.ops for body in op.blocks]:
            pending += [body] * (body not in callers)
            callers.setdefault(body, []).append(block)
    found = [block for block in callers if any(map(_acts, block.ops))]
    acting = set(found)
    for block in found:
        found += [caller for caller in callers[block] if caller not in acting]
        acting.update(callers[block])
    return acting


def crossed(positions: Sequence[int], to_b: Sequence[int]) -> set[int]:
    """Those that do not have the same others before them on both sides."""
    order = [to_b[i] for i in positions]
    latest, earliest = accumulate(order, max), list(accumulate(reversed(order), min))[::-1]
    return {i for i, before, after in zip(positions, latest, earliest) if before != after}
