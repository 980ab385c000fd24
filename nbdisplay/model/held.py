"""Values that have been read already."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from .tensor import Array, Index, Piece, Values, boxes

T = TypeVar("T")
_PIECE_VALUES = 2**17


def piece_of(array: Array, origin: Index) -> Piece:
    return Piece(np.ma.getdata(array), origin, np.ma.getmaskarray(array) if np.ma.is_masked(array) else None)


class Held(Values):
    def __init__(self, array: Array, numeric: bool = True) -> None:
        self.array, self.cost, self.numeric = array, array.size, numeric

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        return self.array[np.ix_(*indices)] if indices else self.array

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        cuts = boxes(self.array.shape, _PIECE_VALUES)
        yield 1.0, work(piece_of(self.array[cut], tuple(each.start for each in cut)) for cut in cuts)
