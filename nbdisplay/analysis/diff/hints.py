"""Looks for a simple way in which two unequal tensors are equal, and checks it on every value."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from ...model.diff import Hint, TensorDiff, Tolerance
from ...model.tensor import Array, Values
from .closeness import EXACT, gaps, identical
from .pairing import ranges_of, read_size

Shape = Sequence[int]
Box = Sequence[range]
Reader = Callable[[Box], Array]
Side = Literal["a", "b"]

_PROBE_VALUES = 256
_MOST_PERMUTATIONS = 24
_HIGHEST_RANK = 6
_MOST_UNSTORED = 2**24


def find_hints(a: Values, b: Values, diff: TensorDiff) -> list[Hint]:
    shapes = diff.a.shape or (), diff.b.shape or ()
    # A sparse or broadcast tensor may stand for far more values than a check could read.
    if not all(map(math.prod, shapes)) or math.prod(shapes[0]) > max(a.cost, b.cost, _MOST_UNSTORED):
        return []
    checks = _Checks(a, b, diff)
    candidates = checks.of_values() if shapes[0] == shapes[1] else checks.of_shapes()
    return list(itertools.islice(candidates, 1))


class _Checks:
    def __init__(self, a: Values, b: Values, diff: TensorDiff) -> None:
        self.diff = diff
        self.size = read_size(a, b)
        self.sides: list[tuple[Side, Reader, Shape, Reader, Shape]] = [
            ("a", a.take, diff.a.shape or (), b.take, diff.b.shape or ()),
            ("b", b.take, diff.b.shape or (), a.take, diff.a.shape or ()),
        ]

    def holds(self, read: Reader, other: Reader, shape: Shape, tolerance: Tolerance | None = None) -> bool:
        """A wrong guess nearly always fails on the first few values, or where the tensors differ most."""
        probes = [[range(at, at + 1) for at in pair.at] for pair in self.diff.worst[:1]]
        probes.append(next(ranges_of(shape, _PROBE_VALUES)))
        return all(
            _agree(read(box), other(box), tolerance or self.diff.tolerance)
            for box in itertools.chain(probes, ranges_of(shape, self.size))
        )

    def of_shapes(self) -> Iterator[Hint]:
        _, a, shape_a, b, shape_b = self.sides[0]
        if math.prod(shape_a) == math.prod(shape_b):
            streams = [map(read, ranges_of(shape, self.size)) for read, shape in ((a, shape_a), (b, shape_b))]
            if all(_agree(*pair, self.diff.tolerance) for pair in _in_step(*streams)):
                yield Hint("reshape", shape_b)
            yield from self._transposes()
            return
        for side, read, shape, other, target in self.sides:
            spare = len(target) - len(shape)
            fits = spare >= 0 and all(n in (1, m) for n, m in zip(shape, target[spare:]))
            if fits and self.holds(partial(_broadcast, read, shape), other, target):
                yield Hint("broadcast", target, side)
            if not spare and all(n >= m for n, m in zip(shape, target)) and self.holds(read, other, target):
                yield Hint("crop", target, side)

    def of_values(self) -> Iterator[Hint]:
        if (self.diff.mismatches or 0) < 2:
            return
        _, a, shape, b, _ = self.sides[0]
        yield from self._transposes()
        yield from self._arithmetic()
        for axis, length in enumerate(shape):
            if length > 1 and self.holds(partial(_flipped, a, axis, length), b, shape):
                yield Hint("flip", axis)
        for axis, length in enumerate(shape):
            shorter = [*shape[:axis], length - 1, *shape[axis + 1 :]]
            for side, read, _, other, _ in self.sides if length > 3 else ():
                moved = partial(_shifted, read, axis)
                pairs = ((moved(box), other(box)) for box in ranges_of(shorter, self.size))
                # Runs of one value agree under any shift, which explains nothing.
                if self._mostly_differ() and all(_agree(*pair, self.diff.tolerance) for pair in pairs):
                    yield Hint("shift", axis, side)

    def _mostly_differ(self) -> bool:
        return 2 * (self.diff.mismatches or 0) > (self.diff.a.size or 0)

    def _transposes(self) -> Iterator[Hint]:
        _, a, shape, b, target = self.sides[0]
        if len(shape) != len(target) or len(shape) > _HIGHEST_RANK:
            return
        orders = itertools.islice(itertools.permutations(range(len(shape))), 1, None)
        fitting = (order for order in orders if [shape[axis] for axis in order] == list(target))
        for order in itertools.islice(fitting, _MOST_PERMUTATIONS):
            if self.holds(partial(_transposed, a, order), b, target):
                yield Hint("transpose", order)

    def _arithmetic(self) -> Iterator[Hint]:
        _, a, shape, b, _ = self.sides[0]
        at = self.diff.max_abs_index
        box = [range(each, each + 1) for each in at or ()]
        if at is None or "bool" in (self.diff.a.dtype, self.diff.b.dtype):
            return
        x, y = a(box).item(), b(box).item()
        if isinstance(x, complex) and self.holds(lambda box: a(box).conj(), b, shape):
            yield Hint("conjugate")
        for side, read, _, other, _ in self.sides if isinstance(x, float) and isinstance(y, float) else ():
            for dtype in ("float32", "float16", "bfloat16"):
                if self.holds(partial(_rounded, read, dtype), other, shape, EXACT):
                    yield Hint("rounded", dtype, side)
        # Beyond this, arithmetic in floats would not check an integer's last digits.
        if any(isinstance(each, int) and abs(each) > 2**53 for each in (x, y)):
            return
        # Always scale up: scaled down far enough, everything is within atol.
        side, read, _, other, _ = self.sides[1 if abs(x) > abs(y) else 0]
        for factor in _roundings(y / x if side == "a" else x / y) if x and y else ():
            if self.holds(partial(_computed, read, factor, 0), other, shape):
                yield Hint("factor", factor, side)
        for offset in _roundings(y - x):
            if self.holds(partial(_computed, a, 1, offset), b, shape):
                yield Hint("offset", offset)


def _agree(a: Array, b: Array, tolerance: Tolerance) -> bool:
    a, b = np.atleast_1d(a, b)
    return identical(a, b) or not gaps(a, b).beyond(tolerance).any()


def _roundings(number: Any) -> Iterable[Any]:
    """The roundest first."""
    if isinstance(number, complex):
        return [number] if number.imag else _roundings(number.real)
    return dict.fromkeys([float(f"{number:.{digits}g}") for digits in (2, 4, 7, 17)])


def _in_step(a: Iterator[Array], b: Iterator[Array]) -> Iterator[tuple[Array, Array]]:
    """Two streams of as many values, cut at the same places."""
    right: Array = np.zeros(0)
    for left in map(np.ravel, a):
        while left.size:
            right = right if right.size else next(b).ravel()
            size = min(left.size, right.size)
            yield left[:size], right[:size]
            left, right = left[size:], right[size:]


def _transposed(read: Reader, order: Sequence[int], box: Box) -> Array:
    return read([box[order.index(axis)] for axis in range(len(order))]).transpose(order)


def _broadcast(read: Reader, shape: Shape, box: Box) -> Array:
    own = [range(1) if length == 1 else part for length, part in zip(shape, box[len(box) - len(shape) :])]
    return read(own) * np.ones(tuple(map(len, box)), bool)


def _flipped(read: Reader, axis: int, length: int, box: Box) -> Array:
    mirrored = range(length - box[axis].stop, length - box[axis].start)
    return np.flip(read([*box[:axis], mirrored, *box[axis + 1 :]]), axis)


def _shifted(read: Reader, axis: int, box: Box) -> Array:
    return read([*box[:axis], range(box[axis].start + 1, box[axis].stop + 1), *box[axis + 1 :]])


def _computed(read: Reader, factor: Any, offset: Any, box: Box) -> Array:
    values = read(box)
    result: Array = values.astype(np.result_type(values, np.float64)) * factor + offset
    return result


def _rounded(read: Reader, dtype: str, box: Box) -> Array:
    if dtype != "bfloat16":
        return read(box).astype(dtype).astype(np.float32)
    bits = read(box).astype(np.float32).view(np.uint32)
    # To the nearest, and ties to even.
    rounded: Array = ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view(np.float32)
    return rounded
