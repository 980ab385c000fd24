"""Reads a framework's memory in place, by its address.

The frameworks' own routes copy (Paddle), lock the storage against resizing (PyTorch), or refuse
the dtypes that NumPy lacks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...model.tensor import Array, Piece, Values
from .arrays import ArrayValues, Decoder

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
        self.address = locate(owner)
        self._array = self._open()
        self.cost, self.repeated_axes = self._array.cost, self._array.repeated_axes
        self.strides = self._array.strides

    def _open(self) -> ArrayValues:
        assert self.address is not None
        if 0 in self.address.shape:
            return ArrayValues(np.empty(self.address.shape, self.address.dtype), self.decode)
        return ArrayValues(np.asarray(_Memory(self.owner, self.address)), self.decode)

    def _current(self) -> ArrayValues:
        now = self.locate(self.owner)
        if now != self.address:
            if (
                now is None
                or self.address is None
                or (now.shape, now.dtype) != (self.address.shape, self.address.dtype)
            ):
                raise ValueError("the tensor was resized, converted, moved or freed after it was read")
            self.address = now
            self._array = self._open()
        return self._array

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        return self._current().take(indices).copy()

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        return self._current().scan(work)
