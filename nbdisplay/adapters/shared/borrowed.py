"""Reads a framework's memory in place, by its address.

The frameworks' own routes copy (Paddle), lock the storage against resizing (PyTorch), or refuse
the dtypes that NumPy lacks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...model.tensor import Array, Piece, Values
from .arrays import ArrayValues, Decoder, distinct_values

T = TypeVar("T")


class Address(NamedTuple):
    pointer: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In values, not bytes."""
    dtype: str
    """The NumPy type of one stored value."""


class _Memory:
    def __init__(self, owner: Any, address: Address) -> None:
        dtype = np.dtype(address.dtype)
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address.pointer, True),
            "typestr": dtype.str,
            "shape": address.shape,
            "strides": tuple([stride * dtype.itemsize for stride in address.strides]),
        }


class BorrowedValues(Values):
    """Asks for the address before each read, since a tensor's storage may be replaced or freed."""

    def __init__(
        self, owner: Any, locate: Callable[[Any], Address | None], decode: Decoder | None = None
    ) -> None:
        self.owner, self.locate, self.decode = owner, locate, decode
        address = locate(owner)
        assert address is not None
        self.address = address
        self.cost, self.repeated_axes = distinct_values(address.shape, address.strides)

    @property
    def strides(self) -> Sequence[int]:  # type: ignore[override]
        return self._current().strides

    def _current(self) -> ArrayValues:
        now = self.locate(self.owner)
        if now is None or (now.shape, now.dtype) != (self.address.shape, self.address.dtype):
            raise ValueError("the tensor was resized, converted, moved or freed after it was read")
        is_empty = 0 in now.shape
        array = np.empty(now.shape, now.dtype) if is_empty else np.asarray(_Memory(self.owner, now))
        return ArrayValues(array, self.decode)

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        return self._current().take(indices).copy()

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        return self._current().scan(work)
