"""Reads values that NumPy can address in place, whichever framework owns them."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from ...model.tensor import Array, Index, Piece, Values, boxes
from .prefetch import prefetch

T = TypeVar("T")
Decoder = Callable[[Array], Array]

_PIECE_BYTES = 2**21
_PIECES_PER_BATCH = 64


def identity_of(array: Array) -> Callable[[], Hashable]:
    return lambda: (array.ctypes.data, array.shape, array.strides, array.dtype)


def origin_of(box: Sequence[slice]) -> Index:
    return tuple([part.start for part in box])


def distinct_values(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, tuple[int, ...]]:
    """How many values are stored, and the axes along which they only repeat."""
    if 0 not in strides or 0 in shape:
        return math.prod(shape), ()
    repeated = tuple(axis for axis, stride in enumerate(strides) if stride == 0)
    return math.prod([length for length, stride in zip(shape, strides) if stride]), repeated


def _grid(indices: Sequence[Sequence[int]]) -> tuple[Any, ...]:
    ranges = [each for each in indices if type(each) is range]
    if len(ranges) == len(indices):
        return tuple([slice(each.start, each.stop, each.step) for each in ranges])
    return tuple([np.array(each, np.intp, ndmin=len(indices) - axis).T for axis, each in enumerate(indices)])


class ArrayValues(Values):
    """`decode` turns stored values, such as bit patterns, into numbers, a piece at a time."""

    def __init__(self, array: Array, decode: Decoder | None = None, mask: Array | None = None) -> None:
        self.array = array
        self.decode = decode or _decoder(array.dtype)
        self.mask = mask
        self.numeric = self.decode is not None or array.dtype.kind in "biufc"
        self.cost, self.strides = array.size, array.strides
        if 0 in array.strides and mask is None:
            self.cost, self.repeated_axes = distinct_values(array.shape, array.strides)

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        array, mask = self.array, self.mask
        if array.shape != tuple(map(len, indices)):
            grid = _grid(indices)
            array, mask = array[grid], None if mask is None else mask[grid]
            if self.place == "disk":
                prefetch(array)
        array = np.asarray(self.decode(array)) if self.decode else array
        return array if mask is None else np.ma.MaskedArray(array, mask)

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        done = 0
        for batch in self._batches():
            result = work(self._piece(box) for box in batch)
            done += len(batch)
            yield min(1.0, done * self._piece_size() / self.cost), result

    def pieces(self, origin: Index) -> Iterator[Piece]:
        """Every piece, for an array that is the part of a tensor that starts at `origin`."""
        for box in boxes(self.array.shape, self._piece_size(), self._memory_order()):
            piece = self._piece(box)
            yield piece._replace(origin=tuple(map(sum, zip(origin, piece.origin))))

    def _piece_size(self) -> int:
        # Small integers and narrow floats are widened for the work; flags are only counted.
        dtype = self.array.dtype
        return _PIECE_BYTES // (
            1 if dtype.kind == "b" else 4 if dtype.char == "f" else 8 * (1 + (dtype.kind == "c"))
        )

    def _memory_order(self) -> list[int]:
        strides = self.array.strides
        return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))

    def _batches(self) -> Iterator[list[tuple[slice, ...]]]:
        shape = [1 if axis in self.repeated_axes else size for axis, size in enumerate(self.array.shape)]
        remaining = boxes(shape, self._piece_size(), self._memory_order())
        while batch := list(itertools.islice(remaining, _PIECES_PER_BATCH)):
            yield batch

    def _piece(self, box: tuple[slice, ...]) -> Piece:
        where: Any = (*box, ...)
        values = self.array[where]
        if self.decode:
            values = np.asarray(self.decode(values))
        return Piece(values, origin_of(box), None if self.mask is None else self.mask[where])


def from_bfloat16(bits: Array) -> Array:
    wide = bits.view(np.uint16).astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)


def from_table(table: Array) -> Decoder:
    """A decoder for a narrow type, given the number that each bit pattern stands for."""

    def decode(bits: Array) -> Array:
        codes = bits.view(f"u{bits.itemsize}")
        # Look up in memory order, which keeps a transposed piece fast.
        order = np.argsort([-abs(stride) for stride in codes.strides])
        numbers: Array = table.take(codes.transpose(order), mode="wrap").transpose(np.argsort(order))
        return numbers

    return decode


@cache
def _from_float16() -> Decoder:
    # A look-up is more than twice as fast as NumPy's conversion.
    with np.errstate(all="ignore"):
        return from_table(np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32))


def _decoder(dtype: np.dtype[Any]) -> Decoder | None:
    if dtype.kind in "iufc" and dtype.isbuiltin != 2:
        if not dtype.isnative:
            return lambda values: values.astype(dtype.newbyteorder("="))
        return _from_float16() if dtype.char == "e" else None
    if dtype.type.__module__ != "ml_dtypes":
        return None
    if dtype.name == "bfloat16":
        return from_bfloat16
    wide = np.int8 if "int" in dtype.name else np.complex64 if "complex" in dtype.name else np.float32
    return lambda values: values.astype(wide)
