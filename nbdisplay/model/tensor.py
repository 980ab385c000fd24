"""A tensor as every later stage sees it: what it is, and a way to read parts of it."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .displayable import Displayable

Array = NDArray[Any]
Index = tuple[int, ...]
T = TypeVar("T")
_WHOLE = frozenset({int})

Absence = Literal[
    "uninitialised",
    "meta",
    "fake",
    "traced",
    "deleted",
    "external",
    "opaque",
    "remote",
    "abstract",
    "unsized",
    "pickled",
    "damaged",
]
"""Why a tensor has no values to read."""


def size_of_shape(shape: Sequence[Any] | None) -> int | None:
    """None if a dimension, or the rank, is unknown."""
    return math.prod(shape) if shape is not None and _WHOLE.issuperset(map(type, shape)) else None


def boxes(
    shape: Sequence[int], limit: int, order: Sequence[int] | None = None
) -> Iterator[tuple[slice, ...]]:
    """Cut a shape into boxes of at most `limit` values. `order` lists the axes, slowest first."""
    steps = list(shape)
    order = range(len(shape)) if order is None else order
    for axis in reversed(order):
        steps[axis] = max(1, min(shape[axis], limit))
        limit //= steps[axis]
    if 0 in shape:
        return
    for starts in itertools.product(*(range(0, shape[axis], steps[axis]) for axis in order)):
        box = [slice(0)] * len(shape)
        for axis, start in zip(order, starts):
            box[axis] = slice(start, start + steps[axis])
        yield tuple(box)


class Engine(NamedTuple):
    """What a reduction needs of a device, beyond the operators and methods that all arrays share."""

    kind: str
    """NumPy's letter for the kind of the values."""
    cast: Callable[[Any, str], Any]
    to_host: Callable[[Any], Array]
    largest: Callable[[Any, int], Any]
    """The maximum along an axis."""
    float_type: str = "float32"
    """The floating type to compute in."""
    abs: Callable[[Any], Any] = abs


class Piece(NamedTuple):
    """A box of a tensor's values, small enough to work on in the processor's cache."""

    values: Any
    origin: Index = ()
    """The index of its first value in the tensor."""
    mask: Array | None = None
    """True where a value is masked out."""
    coords: Array | None = None
    """For a sparse tensor: the index of each value, one row per axis, in index order."""
    engine: Engine | None = None
    """Set if the values are on a device, and so are not a NumPy array."""

    def index_of(self, position: int) -> Index:
        """The tensor's index of the value at a row-major position in this piece."""
        if self.coords is not None:
            return tuple(self.coords[:, position].tolist())
        within = np.unravel_index(position, tuple(self.values.shape))
        return tuple(start + int(step) for start, step in zip(self.origin, within))


class Values(ABC):
    """Reads a tensor's values without changing it or copying it whole."""

    cost: int
    """How many values a scan reads."""
    place: Literal["memory", "device", "disk", "deferred"] = "memory"
    """Reading deferred values runs a computation."""
    numeric: bool = True
    repeated_axes: tuple[int, ...] = ()
    """Broadcast axes: a scan reads only their first index."""
    implicit_zeros: int = 0
    """The zeros of a sparse tensor, which a scan does not read."""
    chunks: Sequence[int] = ()
    """For a store: the shape of the boxes that it can only read whole."""
    strides: Sequence[int] = ()
    """The bytes between neighbours along each axis, if the values are addressed in place."""

    def held(self) -> Values:
        """The same values, for a caller that will read them many times."""
        return self

    @abstractmethod
    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        """The values at every combination of the ascending indices given for each axis."""

    @abstractmethod
    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        """Run `work` on batches of pieces that cover the tensor once.

        Yields the share that is done, and each result. `work` may run in another process.
        """


@dataclass(slots=True, eq=False, repr=False)
class Tensor(Displayable):
    kind: str
    """The class, as users know it."""
    shape: tuple[Any, ...] | None
    dtype: str
    values: Values | None = None
    nbytes: int | None = None
    device: str = ""
    absence: Absence | None = None
    location: str = ""
    """The file that holds external values."""
    layout: str = ""
    """Its storage format, if that is not dense."""
    stored: int | None = None
    requires_grad: bool = False
    grad_fn: str = ""
    grad: Tensor | None = None
    is_parameter: bool = False
    identity: Callable[[], Hashable] | None = None
    """Gives equal results for tensors that are the same values in the same memory."""
    own_repr: str | None = None
    """The repr of a subclass that has its own, which may say what the bare values do not."""
    print_options: Mapping[str, Any] | None = None
    """The framework's print options that the user changed."""

    @property
    def size(self) -> int | None:
        return size_of_shape(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """All of its values. Types that NumPy lacks are widened."""
        if self.values is None or self.shape is None:
            raise ValueError(f"this tensor has no values to read: it is {self.absence or 'empty'}")
        return np.array(self.values.take([range(length) for length in self.shape]), dtype)

    def __repr__(self) -> str:
        return f"<Tensor {self.dtype}{'[...]' if self.shape is None else list(self.shape)}>"
