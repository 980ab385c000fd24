"""Reads values that lie in one run but that NumPy cannot address, being compressed or packed."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from ...model.tensor import Array, Piece, Values, boxes
from ..shared.arrays import ArrayValues, origin_of

T = TypeVar("T")

_WINDOW_BYTES = 2**22


class FlatValues(Values):
    """`read` gives the values between two positions. Each job goes forward only, which suits a stream."""

    place = "disk"

    def __init__(
        self,
        shape: Sequence[int],
        dtype: np.dtype[Any],
        read: Callable[[int, int], Array],
        column_major: bool = False,
    ) -> None:
        self.shape, self.dtype, self.read = tuple(shape), dtype, read
        self.cost = math.prod(shape)
        self.numeric = ArrayValues(np.empty(0, dtype)).numeric
        self._window = max(1, _WINDOW_BYTES // dtype.itemsize)
        self._axes = list(range(len(shape)))[:: -1 if column_major else 1]
        self._steps = [math.prod(shape[:axis] if column_major else shape[axis + 1 :]) for axis in self._axes]

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        taken = np.empty([len(indices[axis]) for axis in self._axes], self.dtype)
        for box in boxes(taken.shape, self._window // 8 + 1):
            positions = np.zeros((), np.int64)
            for axis, step, among in zip(self._axes, self._steps, box):
                positions = np.add.outer(positions, np.asarray(indices[axis][among], np.int64) * step)
            where: Any = (*box, ...)
            taken[where] = self._gather(positions.reshape(-1)).reshape(positions.shape)
        stored = ArrayValues(taken.transpose(self._axes))
        return stored.take([range(length) for length in stored.array.shape])

    def _gather(self, positions: Array) -> Array:
        found = np.empty(len(positions), self.dtype)
        done = 0
        while done < len(positions):
            start = int(positions[done])
            end = int(np.searchsorted(positions, start + self._window))
            found[done:end] = self.read(start, int(positions[end - 1]) + 1)[positions[done:end] - start]
            done = end
        return found

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        done = 0
        for box in boxes(self.shape, self._window, self._axes):
            extent = [min(box[axis].stop, self.shape[axis]) - box[axis].start for axis in self._axes]
            values = self.read(done, done + math.prod(extent)).reshape(extent).transpose(self._axes)
            done += values.size
            yield done / self.cost, work(ArrayValues(values).pieces(origin_of(box)))
