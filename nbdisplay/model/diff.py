"""What a comparison found. It is plain data: nothing here refers to the things that were compared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal, NamedTuple

import nbdisplay

from .displayable import Displayable
from .program import Block, Operator, Program, Variable
from .summary import Occurrences, Summary
from .tensor import Array, Index, Tensor

Status = Literal["same", "added", "removed", "changed"]
Disagreement = tuple[Literal["nan", "inf", "masked"], Literal["a", "b", "both"]]
"""What only one side has at a position. Infinities on both sides have opposite signs."""


class Diff(Displayable):
    __slots__ = ()

    @property
    def equal(self) -> bool:
        """False also if some part could not be compared."""
        raise NotImplementedError

    def __str__(self) -> str:
        # In full, what is unchanged would bury what is not.
        return nbdisplay.to_text(self)

    def __bool__(self) -> bool:
        raise TypeError("a diff is neither true nor false: use its .equal")


class Tolerance(NamedTuple):
    """Two values agree if `|a - b| <= atol + rtol * |b|`."""

    rtol: float
    atol: float


class Pair(NamedTuple):
    """The two values at one position."""

    at: Index
    a: Any
    b: Any


class Hint(NamedTuple):
    """A way in which the tensors are equal after all. It was checked on every value."""

    kind: Literal[
        "transpose", "reshape", "broadcast", "crop",
        "factor", "offset", "flip", "shift", "conjugate", "rounded",
    ]  # fmt: skip
    detail: Any = None
    side: Literal["a", "b"] = "a"
    """The one to which it is done."""


class Window(NamedTuple):
    """A box of both tensors, around their worst mismatch."""

    indices: Sequence[range]
    a: Array
    b: Array
    differs: Array


@dataclass(slots=True, eq=False, repr=False)
class TensorDiff(Diff):
    """`mismatches` is None if the shapes differ or a side has no data. Errors are over finite pairs."""

    a: Tensor
    b: Tensor
    """Descriptions, without values."""
    tolerance: Tolerance
    mismatches: int | None = None
    max_abs_error: Any = None
    max_abs_index: Index | None = None
    max_rel_error: float | None = None
    """Relative to `b`, where that is not zero."""
    max_rel_index: Index | None = None
    disagreements: dict[Disagreement, Occurrences] = field(default_factory=dict)
    shared_nans: int = 0
    region: list[range] | None = None
    """The smallest box that holds every mismatch."""
    worst: list[Pair] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)
    window: Window | None = None
    heatmap: tuple[Any, Summary] | None = None
    """The pooled errors, and their range."""

    @property
    def equal(self) -> bool:
        return self.mismatches == 0

    @property
    def nan_mismatches(self) -> int:
        return sum(found.number for (kind, _), found in self.disagreements.items() if kind == "nan")

    def __repr__(self) -> str:
        return f"<TensorDiff: equal={self.equal}, mismatches={self.mismatches}>"


class Unlike(NamedTuple):
    """Two entries that differ and are not both tensors: each is a tensor's description or a short text."""

    a: Tensor | str
    b: Tensor | str


@dataclass(slots=True, eq=False, repr=False)
class TreeDiff(Diff):
    """Two containers or models, by dotted key."""

    kinds: tuple[str, str]
    entries: dict[str, TensorDiff | Unlike | None] = field(default_factory=dict)
    """Every key of both. None stands for equal values that are no tensors."""
    missing: dict[str, Tensor | str] = field(default_factory=dict)
    """In `a` only."""
    extra: dict[str, Tensor | str] = field(default_factory=dict)
    """In `b` only."""
    reshaped: list[str] = field(default_factory=list)
    differing: list[str] = field(default_factory=list)
    """The worst first."""
    unchecked: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    """Missing keys whose values are equal to those of an extra key."""

    @property
    def equal(self) -> bool:
        return not (self.missing or self.extra or self.reshaped or self.differing or self.unchecked)

    @property
    def added(self) -> list[str]:
        return list(self.extra)

    @property
    def removed(self) -> list[str]:
        return list(self.missing)

    @property
    def changed(self) -> list[str]:
        return [*self.reshaped, *self.differing]

    def __getitem__(self, key: str) -> TensorDiff | Unlike | None:
        return self.entries[key]

    def __repr__(self) -> str:
        return f"<TreeDiff: equal={self.equal}, {_counts(self)}>"


class Part(NamedTuple):
    """One thing that changed. `old` or `new` is `ABSENT` if only one side has it."""

    kind: Literal["attribute", "operand", "constant", "shape", "dtype", "type", "target", "kind", "order"]
    place: Any
    """An attribute's name, an operand's slot and position, or an output's position."""
    old: Any
    new: Any


class _Missing(Enum):
    ABSENT = "absent"


ABSENT: Any = _Missing.ABSENT


class Change(NamedTuple):
    """An op, a declared variable or a block's `return`, before and after."""

    a: Any
    b: Any
    parts: Sequence[Part]


class Rewrite(NamedTuple):
    """Ops that took the place of others. One side is empty for a plain addition or removal."""

    old: Sequence[Operator]
    new: Sequence[Operator]


class Row(NamedTuple):
    """One line of a block's listing: an op or a variable, on one side or both."""

    status: Status
    a: Any
    b: Any
    parts: Sequence[Part] = ()


@dataclass(slots=True, eq=False)
class BlockDiff:
    a: Block | None
    b: Block | None
    variables: list[Row] = field(default_factory=list)
    """The declarations that differ."""
    rows: list[Row] = field(default_factory=list)
    """Every op, in the order of `b`."""
    results: Row | None = None
    """Set if what it returns differs."""
    bodies: dict[Operator, list[BlockDiff]] = field(default_factory=dict)
    """For each op of `b` whose blocks differ from its counterpart's."""
    equal: bool = False


@dataclass(slots=True, eq=False, repr=False)
class ProgramDiff(Diff):
    a: Program
    b: Program
    """The two programs, without their weights' values."""
    roots: list[BlockDiff] = field(default_factory=list)
    added: list[Operator] = field(default_factory=list)
    removed: list[Operator] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    added_vars: list[Variable] = field(default_factory=list)
    removed_vars: list[Variable] = field(default_factory=list)
    """Inputs, parameters and state."""
    matches: dict[Operator, Operator] = field(default_factory=dict)
    """The op of `b` for each op of `a` that has one."""
    rewrites: list[Rewrite] = field(default_factory=list)
    reordered: bool = False
    weights: TreeDiff = field(default_factory=lambda: TreeDiff(("weights", "weights")))
    """Those that both programs carry."""
    unread_weights: int = 0
    """The weights whose values are missing from one program or both."""

    @property
    def opsets(self) -> tuple[str, str] | None:
        """The two versions of the op set, if they differ. An op may mean something else in each."""
        old, new = (side.format.partition(" opset ")[2] for side in (self.a, self.b))
        return (old, new) if old and new and old != new else None

    @property
    def same_structure(self) -> bool:
        return all(root.equal for root in self.roots) and not self.opsets

    @property
    def equal(self) -> bool:
        return self.same_structure and self.weights.equal

    def statuses(self) -> dict[Operator, Status]:
        """The status of every op of both programs."""
        changed = [op for change in self.changed for op in change[:2] if isinstance(op, Operator)]
        found: dict[Operator, Status] = {
            op: "same" for side in (self.a, self.b) for block in side.blocks for op in block.ops
        }
        found.update(dict.fromkeys(changed, "changed"))
        found.update(dict.fromkeys(self.removed, "removed"))
        found.update(dict.fromkeys(self.added, "added"))
        return found

    def __repr__(self) -> str:
        return f"<ProgramDiff: equal={self.equal}, {_counts(self)}>"


def _counts(diff: TreeDiff | ProgramDiff) -> str:
    return f"{len(diff.added)} added, {len(diff.removed)} removed, {len(diff.changed)} changed"
