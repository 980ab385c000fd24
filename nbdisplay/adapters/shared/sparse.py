"""Reads a sparse tensor by its stored values. It is never made dense."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from ...model.tensor import Array, Piece, Values
from .arrays import ArrayValues

T = TypeVar("T")

_PIECE_VALUES = 2**17


class SparseValues(Values):
    """`entries` gives coordinates (a row per axis) and values, in any order. Duplicates add up.

    A value may be a dense box, whose first corner the coordinates give.
    """

    def __init__(self, shape: Sequence[int], stored: int, entries: Callable[[], tuple[Array, Array]]) -> None:
        self.shape = tuple(shape)
        self.cost = stored
        self.entries = entries

    @cached_property
    def _canonical(self) -> tuple[Array, Array]:
        coords, boxes = self.entries()
        values = ArrayValues(boxes).take([range(length) for length in boxes.shape]).ravel()
        coords = coords.astype(np.int64, copy=False)
        if boxes.ndim > 1:
            within = np.indices((1,) * (len(self.shape) - boxes.ndim + 1) + boxes.shape[1:])
            coords = (coords[:, :, None] + within.reshape(len(self.shape), 1, -1)).reshape(
                len(self.shape), -1
            )
        if not _is_ascending(coords):
            order = np.lexsort(coords[::-1]) if len(coords) else np.arange(values.size)
            coords, values = coords[:, order], values[order]
            firsts = np.flatnonzero(np.r_[True, (coords[:, 1:] != coords[:, :-1]).any(axis=0)])
            coords, values = coords[:, firsts], np.add.reduceat(values, firsts, dtype=values.dtype)
        return coords, values

    @property
    def implicit_zeros(self) -> int:  # type: ignore[override]
        return math.prod(self.shape) - self._canonical[1].size

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        coords, values = self._canonical
        for axis, wanted in enumerate(indices):
            kept = np.isin(coords[axis], wanted)
            coords, values = coords[:, kept], values[kept]
        taken = np.zeros(tuple(map(len, indices)), values.dtype)
        if values.size:
            taken[tuple(np.searchsorted(wanted, row) for wanted, row in zip(indices, coords))] = (
                values.squeeze()
            )
        return taken

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        coords, values = self._canonical
        parts = [slice(start, start + _PIECE_VALUES) for start in range(0, values.size, _PIECE_VALUES)]
        yield 1.0, work(Piece(values[part], (part.start,), coords=coords[:, part]) for part in parts)


def _is_ascending(coords: Array) -> bool:
    later = np.zeros(max(coords.shape[1] - 1, 0), bool)
    for row in coords[::-1]:
        later = (row[1:] > row[:-1]) | ((row[1:] == row[:-1]) & later)
    return bool(later.all())
