"""Reads values that their owner hands out only as a whole copy, as a protobuf message does."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from ...model.tensor import Array, Piece, Values
from .arrays import ArrayValues

T = TypeVar("T")


class FetchedValues(Values):
    """Fetches for each read and keeps nothing, so a model's weights are never all held twice."""

    def __init__(self, shape: Sequence[int], fetch: Callable[[], Array], numeric: bool = True) -> None:
        self.shape = tuple(shape)
        self.fetch = fetch
        self.numeric = numeric
        self.cost = math.prod(shape)

    def held(self) -> ArrayValues:
        array = self.fetch()
        if array.shape != self.shape:
            raise ValueError("the tensor was resized after it was read")
        return ArrayValues(array)

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        return self.held().take(indices)

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        return self.held().scan(work)
