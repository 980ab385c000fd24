"""Dask's arrays. A scan runs on Dask's own scheduler, block by block."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import dask
import numpy as np
from dask.array import Array as DaskArray

from ...model.tensor import Array, Index, Piece, Tensor, Values
from .. import Adapter
from ..shared.arrays import ArrayValues

T = TypeVar("T")

_BLOCKS_PER_BATCH = 512


def _host_values(block: Any) -> ArrayValues:
    return ArrayValues(np.asarray(block), mask=np.ma.getmaskarray(block) if np.ma.is_masked(block) else None)


def _work_on(block: Any, origin: Index, work: Callable[[Iterable[Piece]], T]) -> T:
    return work(_host_values(block).pieces(origin))


class DaskValues(Values):
    place = "deferred"

    def __init__(self, source: Any) -> None:
        self.source = source
        self.cost, self.chunks = math.prod(source.shape), source.chunksize
        self.numeric = ArrayValues(np.empty(0, source.dtype)).numeric

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        part = self.source
        for axis, wanted in enumerate(indices):
            where = (
                slice(wanted.start, wanted.stop, wanted.step)
                if isinstance(wanted, range)
                else np.asarray(wanted, np.intp)
            )
            part = part[(slice(None),) * axis + (where,)]
        return _host_values(part.compute()).take([range(len(wanted)) for wanted in indices])

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        starts = [[0, *itertools.accumulate(sizes[:-1])] for sizes in self.source.chunks]
        blocks = zip(self.source.to_delayed().flat, itertools.product(*starts))
        task, done = dask.delayed(_work_on), 0
        while batch := list(itertools.islice(blocks, _BLOCKS_PER_BATCH)):
            for result in dask.compute(*(task(block, origin, work) for block, origin in batch)):
                done += 1
                yield done / self.source.npartitions, result


def read_array(source: Any) -> Tensor:
    shape = tuple(None if dim != dim else int(dim) for dim in source.shape)
    tensor = Tensor("dask.Array", shape, str(source.dtype))
    if None in shape:
        tensor.absence = "unsized"
    else:
        tensor.values, tensor.nbytes = DaskValues(source), int(source.nbytes)
    return tensor


ADAPTERS = {DaskArray: Adapter("tensors", read_array)}
