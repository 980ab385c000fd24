"""Tells when two stretches of ops compute the same thing.

Names, weights' values and bookkeeping attributes do not count. All else does: op types, wiring,
shapes, dtypes, attributes, constants and nested blocks.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ...model.program import Block, Operator, Variable
from ...model.tensor import Tensor

_DEEPEST = 40
LARGEST_CONSTANT = 4096
_SCALARS = frozenset({bool, int, float, type(None)})


class Structures:
    """Gives equal numbers to equal structures."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._ops: dict[Operator, int] = {}
        self._blocks: dict[Block, tuple[int, list[Variable]]] = {}

    def of_op(self, op: Operator) -> int:
        """What the op is, apart from its operands and the blocks that it runs."""
        number = self._ops.get(op)
        if number is None:
            quiet = op.bookkeeping
            attrs = [(name, constant_key(value)) for name, value in op.attrs.items() if name not in quiet]
            attrs.sort()
            made = [value and _type_key(value) for values in op.outputs.values() for value in values]
            number = self._ops[op] = self._number((op.type, *op.inputs, *op.outputs, *attrs, *made))
        return number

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
            for values in op.outputs.values():
                for value in values:
                    if value is not None:
                        trace.append(seen.setdefault(value, len(seen)))
            for body in op.blocks:
                trace.append(self._body(body, seen, depth))
        return tuple(trace)

    def _body(self, body: Block, seen: dict[Variable, int], depth: int) -> Hashable:
        if body not in self._blocks:
            if depth >= _DEEPEST:
                return body
            # While it is traced, a block stands for itself, which ends recursion.
            self._blocks[body] = self._number(body), []
            inner: dict[Variable, int] = {}
            trace = (
                _wiring(body.args, inner),
                self._trace(body.ops, inner, depth + 1),
                _wiring(body.results, inner),
            )
            own = {*body.vars.values(), *body.args}
            outer = tuple([position for value, position in inner.items() if value not in own])
            self._blocks[body] = self._number((trace, outer)), [value for value in inner if value not in own]
        # Which values it takes from outside is part of the wiring.
        alone, captured = self._blocks[body]
        return (alone, _wiring(captured, seen)) if captured else alone


def _type_key(value: Variable) -> Hashable:
    return value.dtype, value.shape, value.type, *map(_type_key, value.members or ())


def _wiring(operands: Sequence[Any], seen: dict[Variable, int]) -> tuple[Hashable, ...]:
    keys: list[Hashable] = []
    for operand in operands:
        kind = type(operand)
        if kind is Variable:
            if operand in seen:
                keys.append(seen[operand])
            else:
                seen[operand] = len(seen)
                held = constant_key(operand.data) if operand.is_constant else None
                keys.append((_type_key(operand), operand.is_parameter, held))
        elif kind is list or kind is tuple:
            keys.append(("list", _wiring(operand, seen)))
        elif kind is dict:
            keys.append((*operand, _wiring(list(operand.values()), seen)))
        elif kind is slice:
            keys.append(("slice", _wiring((operand.start, operand.stop, operand.step), seen)))
        else:
            keys.append(("constant", constant_key(operand)))
    return tuple(keys)


def constant_key(value: Any, depth: int = 0) -> Hashable:
    """Equal for equal constants. 1, 1.0 and True differ, and NaN equals itself."""
    if type(value) is str or type(value) is bytes:
        return (value,)
    if type(value) in _SCALARS:
        return repr(value)
    if depth >= _DEEPEST:
        return id(value)
    if isinstance(value, list | tuple):
        if _SCALARS.issuperset(map(type, value)):
            return repr(value)
        return ("list", *[constant_key(each, depth + 1) for each in value])
    if isinstance(value, dict):
        return ("dict", *[(repr(name), constant_key(each, depth + 1)) for name, each in value.items()])
    if isinstance(value, Block | Variable):
        return type(value).__name__
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    return _tensor_key(value) if isinstance(value, Tensor) else repr(value)


def _tensor_key(tensor: Tensor) -> Hashable:
    """A large tensor is a weight, whose values do not count."""
    values, size = tensor.values, tensor.size
    if values is None or values.place == "deferred" or not size or size > LARGEST_CONSTANT:
        return tensor.dtype, tensor.shape
    assert tensor.shape is not None
    return tensor.dtype, tensor.shape, repr(values.take([range(n) for n in tensor.shape]).tolist())
