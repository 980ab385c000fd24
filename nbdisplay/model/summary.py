"""A tensor's statistics, and the mergeable parts that they are made from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .displayable import Displayable
from .tensor import Array, Index

NAN, POSINF, NEGINF = "nan", "inf", "-inf"


class Occurrences(NamedTuple):
    number: int
    first: Index


class Moments(NamedTuple):
    """Of some finite values. Their mean is `base + offset`, which keeps digits that one float would lose."""

    size: int
    min: Any
    max: Any
    base: Any
    offset: float
    std: float
    zeros: int


@dataclass(slots=True)
class Partial:
    """What a scan learned from some pieces. Partials merge in any order."""

    moments: Moments | None = None
    masked: int = 0
    nonfinite: dict[str, Occurrences] = field(default_factory=dict)
    sample: list[Array] = field(default_factory=list)
    extremes: list[Any] = field(default_factory=list)
    """Values known to occur, which a sample is likely to miss."""


class Histogram(NamedTuple):
    """Equal bins from `low` to `high`. A bin known to hold values is never 0."""

    counts: list[int]
    low: Any
    high: Any
    sampled: bool


@dataclass(slots=True, repr=False)
class Summary(Displayable):
    """Exact statistics of the finite, unmasked values; None where there is no data.

    `std` divides by n. Complex values count by their magnitude.
    """

    shape: tuple[Any, ...] | None
    dtype: str
    min: Any = None
    max: Any = None
    mean: float | None = None
    std: float | None = None
    zeros: int | None = None
    nans: int | None = None
    infs: int | None = None
    first_nonfinite: Index | None = None
    finite: int = 0
    masked: int = 0
    nonfinite: dict[str, Occurrences] = field(default_factory=dict)
    histogram: Histogram | None = None
    frequent: list[tuple[Any, int]] = field(default_factory=list)
    """Exact counts of every value if there are few, else of a dominant one."""

    def __repr__(self) -> str:
        names = ("shape", "dtype", "min", "max", "mean", "std", "zeros", "nans", "infs", "first_nonfinite")
        return f"Summary({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"
