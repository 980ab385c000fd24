"""Tells when two stretches of ops compute the same thing.

Names, weights' values and bookkeeping attributes do not count. All else does: op types, wiring,
shapes, dtypes, attributes, constants and nested blocks.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from ..model.program import Block, Operator, Variable
from ..model.tensor import Tensor

_DEEPEST = 40
_LARGEST_CONSTANT = 4096
_SCALARS = frozenset({bool, int, float, str, type(None)})


class Structures:
    """Gives equal numbers to equal structures."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._ops: dict[Operator, int] = {}
        self._blocks: dict[Block, int] = {}

    def of_op(self, op: Operator) -> int:
        """What the op is, apart from its operands and the blocks that it runs."""
        if op not in self._ops:
            attrs = [
                (name, constant_key(value)) for name, value in op.attrs.items() if name not in op.bookkeeping
            ]
            made = [
                value and (value.dtype or value.type, value.shape)
                for values in op.outputs.values()
                for value in values
            ]
            self._ops[op] = self._number((op.type, *op.inputs, *op.outputs, *attrs, *made))
        return self._ops[op]

    def of_ops(self, ops: Iterable[Operator]) -> int:
        return self._number(self._trace(ops, {}, 0))

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _trace(self, ops: Iterable[Operator], seen: dict[Variable, int], depth: int) -> tuple[Hashable, ...]:
        """Values are numbered as they appear, so equal traces mean equal wiring."""
        trace: list[Hashable] = []
        for op in ops:
            trace.append(self.of_op(op))
            for operands in op.inputs.values():
                trace.append(_wiring(operands, seen))
            for value in op.writes():
                trace.append(seen.setdefault(value, len(seen)))
            for body in op.blocks:
                trace.append(self._body(body, seen, depth))
        return tuple(trace)

    def _body(self, body: Block, seen: dict[Variable, int], depth: int) -> Hashable:
        if depth >= _DEEPEST or body in self._blocks:
            return self._blocks.get(body, body)
        # While it is traced, a block stands for itself, which ends recursion.
        self._blocks[body] = self._number(body)
        inner: dict[Variable, int] = {}
        alone = self._number(self._block_trace(body, inner, depth))
        if all(body.vars.get(value.name) is value for value in inner):
            self._blocks[body] = alone
            return alone
        # It reads values from outside, so which ones it reads is part of the wiring.
        del self._blocks[body]
        return alone, _wiring(list(inner), seen)

    def _block_trace(self, body: Block, seen: dict[Variable, int], depth: int) -> Hashable:
        return _wiring(body.args, seen), self._trace(body.ops, seen, depth + 1), _wiring(body.results, seen)


def _wiring(operands: Sequence[Any], seen: dict[Variable, int]) -> tuple[Hashable, ...]:
    keys: list[Hashable] = []
    for operand in operands:
        if type(operand) is Variable:
            if operand in seen:
                keys.append(seen[operand])
            else:
                seen[operand] = len(seen)
                keys.append((operand.dtype, operand.shape, operand.is_parameter))
        elif type(operand) in (list, tuple):
            keys.append(("list", _wiring(operand, seen)))
        elif type(operand) is dict:
            keys.append((*operand, _wiring(list(operand.values()), seen)))
        else:
            keys.append(("constant", constant_key(operand)))
    return tuple(keys)


def constant_key(value: Any) -> Hashable:
    """Equal for equal constants. 1, 1.0 and True differ, and NaN equals itself."""
    if type(value) is str:
        return (value,)
    if type(value) in _SCALARS:
        return repr(value)
    if isinstance(value, list | tuple):
        return repr(value) if _SCALARS.issuperset(map(type, value)) else tuple(map(constant_key, value))
    if isinstance(value, dict):
        return tuple((repr(name), constant_key(each)) for name, each in value.items())
    if isinstance(value, Block | Variable):
        return type(value).__name__
    if isinstance(value, Tensor):
        if value.values is None or value.size is None or value.size > _LARGEST_CONSTANT:
            return value.dtype, value.shape
        assert value.shape is not None
        return value.dtype, value.shape, repr(value.values.take([range(n) for n in value.shape]).tolist())
    return repr(value)
