"""Reads values that are out of NumPy's reach, on disk or on a device, by slicing them where they are."""

import itertools
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ...model.tensor import Array, Engine, Index, Piece, Values, boxes
from .arrays import ArrayValues, origin_of

T = TypeVar("T")

_HOST_VALUES = 2**21
_DEVICE_VALUES = 2**24


class SlicedValues(Values):
    """`read` gives the NumPy array for a tuple of slices. A scan keeps to whole `chunks`."""

    def __init__(
        self,
        shape: Sequence[int],
        read: Callable[[tuple[slice, ...]], Array],
        chunks: Sequence[int] | None = None,
    ) -> None:
        self.shape = tuple(shape)
        self.read = read
        self.chunks = chunks or [1] * len(shape)
        self.cost = math.prod(shape)

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        taken: Array | None = None
        for runs in itertools.product(*map(_runs, indices)):
            part = ArrayValues(np.asarray(self.read(tuple(source for source, _ in runs))))
            values = part.take([range(length) for length in part.array.shape])
            taken = np.empty(tuple(map(len, indices)), values.dtype) if taken is None else taken
            where: Any = (*(target for _, target in runs), ...)
            taken[where] = values
        return np.empty(tuple(map(len, indices))) if taken is None else taken

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        grid = [-(-length // chunk) for length, chunk in zip(self.shape, self.chunks)]
        done = 0
        for cells in boxes(grid, max(1, self._scan_size() // math.prod(self.chunks))):
            box = tuple(
                slice(part.start * chunk, min(part.stop * chunk, length))
                for part, chunk, length in zip(cells, self.chunks, self.shape)
            )
            done += math.prod([part.stop - part.start for part in box])
            yield done / self.cost, work(self._pieces(box))

    def _scan_size(self) -> int:
        return _HOST_VALUES

    def _pieces(self, box: tuple[slice, ...]) -> Iterable[Piece]:
        return ArrayValues(np.asarray(self.read(box))).pieces(origin_of(box))


class DeviceValues(SlicedValues):
    """`cut` gives the device's array for a tuple of slices, in a dtype that has reductions."""

    place = "device"

    def __init__(self, shape: Sequence[int], cut: Callable[[tuple[slice, ...]], Any], engine: Engine) -> None:
        super().__init__(shape, lambda box: engine.to_host(cut(box)))
        self.cut = cut
        self.engine = engine

    def _scan_size(self) -> int:
        return _DEVICE_VALUES

    def _pieces(self, box: tuple[slice, ...]) -> Iterable[Piece]:
        return [Piece(self.cut(box), origin_of(box), engine=self.engine)]


def _runs(indices: Sequence[int]) -> list[tuple[slice, slice]]:
    """Ascending indices as few slices, each with the place where its values go."""
    if isinstance(indices, range):
        return [(slice(indices.start, indices[-1] + 1, indices.step), slice(None))] if indices else []
    starts = [at for at in range(len(indices)) if at == 0 or indices[at] != indices[at - 1] + 1]
    return [
        (slice(indices[start], indices[stop - 1] + 1), slice(start, stop))
        for start, stop in zip(starts, [*starts[1:], len(indices)])
    ]


class ShardedValues(Values):
    """Boxes that lie apart, each read where it is. What no box covers is masked."""

    def __init__(self, shards: Sequence[tuple[Index, Sequence[int], Values]]) -> None:
        """Each shard is an origin, a shape and its values."""
        self.shards = shards
        self.cost = sum(math.prod(shape) for _, shape, _ in shards)
        self.place = shards[0][2].place

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        shape = tuple(map(len, indices))
        taken: Array | None = None
        missing = np.ones(shape, bool)
        for origin, extent, values in self.shards:
            spans = [
                slice(bisect_left(each, start), bisect_left(each, start + length))
                for each, start, length in zip(indices, origin, extent)
            ]
            if all(span.start < span.stop for span in spans):
                part = values.take(
                    [_shifted(each[span], start) for each, span, start in zip(indices, spans, origin)]
                )
                taken = np.zeros(shape, part.dtype) if taken is None else taken
                where: Any = (*spans, ...)
                taken[where], missing[where] = part, False
        taken = np.zeros(shape) if taken is None else taken
        return np.ma.MaskedArray(taken, missing) if missing.any() else taken

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        for position, (origin, _, values) in enumerate(self.shards):
            for done, result in values.scan(partial(_moved, work, origin)):
                yield (position + done) / len(self.shards), result


def _shifted(indices: Sequence[int], start: int) -> Sequence[int]:
    if isinstance(indices, range):
        return range(indices.start - start, indices.stop - start, indices.step)
    return [each - start for each in indices]


def _moved(work: Callable[[Iterable[Piece]], T], origin: Index, pieces: Iterable[Piece]) -> T:
    return work(piece._replace(origin=tuple(map(sum, zip(origin, piece.origin)))) for piece in pieces)
