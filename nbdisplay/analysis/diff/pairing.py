"""Reads two tensors of one shape side by side, a piece at a time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from ...model.tensor import Array, Piece, Values, boxes
from .closeness import gaps

T = TypeVar("T")

_CACHE_VALUES = 2**16
_FETCHED_VALUES = 2**21


def ranges_of(shape: Sequence[int], limit: int) -> Iterator[list[range]]:
    """Boxes that cover a shape in row-major order."""
    for box in boxes(shape, limit):
        yield [range(length)[part] for length, part in zip(shape, box)]


def read_size(*sides: Values) -> int:
    """How many values to read at once: few from memory, more where each read has a price."""
    is_direct = all(side.place == "memory" and not side.implicit_zeros for side in sides)
    return _CACHE_VALUES if is_direct else _FETCHED_VALUES


class Pairing:
    """Yields each piece of `a`, with the values of `b` at the same positions. Scalars get an axis."""

    def __init__(self, a: Values, b: Values, shape: Sequence[int]) -> None:
        self.a, self.b = a, b
        self.repeated_axes = tuple(axis for axis in a.repeated_axes if axis in b.repeated_axes)
        self.shape = [1 if axis in self.repeated_axes else length for axis, length in enumerate(shape)]
        self.repeat = math.prod([shape[axis] for axis in self.repeated_axes])
        """How many positions each value that is read stands for."""
        self.is_sparse = bool(shape and a.implicit_zeros and b.implicit_zeros)

    def __iter__(self) -> Iterator[tuple[float, Piece, Array]]:
        """With the share that is done."""
        if self.is_sparse:
            yield from self._stored()
            return
        done, size = 0, math.prod(self.shape)
        for box in ranges_of(self.shape, read_size(self.a, self.b)):
            a, b = np.atleast_1d(self.a.take(box), self.b.take(box))
            origin = tuple([part.start for part in box])
            done += a.size
            if a.size <= _CACHE_VALUES:
                yield done / size, Piece(a, origin), b
                continue
            for inner in boxes(a.shape, _CACHE_VALUES):
                start = tuple([first + part.start for first, part in zip(origin, inner)])
                yield done / size, Piece(a[inner], start), b[inner]

    def _stored(self) -> Iterator[tuple[float, Piece, Array]]:
        """The positions at which either side stores a value."""
        sides = [[piece for _, batch in side.scan(list) for piece in batch] for side in (self.a, self.b)]
        listed = [piece.coords for pieces in sides for piece in pieces if piece.coords is not None]
        if not listed:
            return
        coords, places = np.unique(np.concatenate(listed, axis=1), axis=1, return_inverse=True)
        spread, start = [], 0
        for pieces in sides:
            stored = np.concatenate([piece.values for piece in pieces] or [np.zeros(0, bool)])
            spread.append(np.zeros(coords.shape[1], stored.dtype))
            spread[-1][places.ravel()[start : start + stored.size]] = stored
            start += stored.size
        yield 1.0, Piece(spread[0], coords=coords), spread[1]


class Errors(Values):
    """`|a - b|` as a tensor, with NaN or Inf where only one side has that."""

    def __init__(self, pairing: Pairing) -> None:
        self.pairing = pairing
        self.cost = math.prod(pairing.shape)
        self.repeated_axes = pairing.repeated_axes
        self.implicit_zeros = int(pairing.is_sparse)

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        return _errors(self.pairing.a.take(indices), self.pairing.b.take(indices))

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        for done, piece, other in self.pairing:
            yield done, work([piece._replace(values=_errors(piece.values, other))])


def _errors(a: Any, b: Any) -> Array:
    with np.errstate(all="ignore"):
        error, _, odd = gaps(a, b)
    error = error if error.dtype.kind == "f" else error.astype(np.float64)
    if odd is not None:
        a, b = np.ma.filled(a[odd], 0), np.ma.filled(b[odd], 0)
        error[odd] = np.where((a != a) | (b != b), np.nan, np.where(np.isinf(a) | np.isinf(b), np.inf, 0))
    return error
