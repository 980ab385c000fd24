"""A run of a program: what each op made, and where any NaN or Inf came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import nbdisplay

from .displayable import Displayable
from .program import Operator, Program, Variable
from .source import Frame
from .summary import Summary
from .tensor import Tensor

Iteration = tuple[tuple[Operator, int], ...]
"""Each loop around an op, outermost first, with the turn that it was in, from 0."""

Manner = Literal["computes", "rearranges", "allocates", "relays", "hides"]
"""How an op gets its results.

`rearranges`: they are the very values of its first operand. `allocates`: they are uninitialised.
`relays`: they come from its blocks, which were followed. `hides`: its blocks could not be followed.
"""

GRADIENT_OF = "gradient_of"
"""The attribute in which an op of an eager backward pass names the forward op."""


@dataclass(slots=True, eq=False, repr=False)
class Cause:
    """The birth of a NaN or an Inf."""

    how: Literal["computed", "written", "given", "scratch", "internal"]
    """`written` as a constant, `given` in an input or a weight, or left in uninitialised memory.

    An `internal` one never leaves the framework's own helper that made it.
    """
    is_nan: bool
    value: Reading
    """The first value to hold it."""
    step: Step | None
    order: int
    """How many ops had run."""
    infinity: Cause | None = None
    """For a NaN that was computed from an Inf: where that came from."""
    nan: Cause | None = None
    """For an Inf: the first NaN that it turned into."""
    carrier: Step | None = None
    """The first op to pass it on."""
    blamed: bool = False

    @property
    def place(self) -> Operator | Variable:
        return self.step.op if self.step else self.value.variable

    @property
    def root(self) -> Cause:
        """A NaN that comes of an overflow or of a bad input goes back to that."""
        return self.infinity if self.infinity and self.infinity.blamed else self


@dataclass(slots=True, eq=False, repr=False)
class Reading:
    """What is kept of a value. A weight has no summary unless it came under suspicion."""

    variable: Variable
    summary: Summary | None = None
    nan: Cause | None = None
    inf: Cause | None = None
    is_scratch: bool = False
    base: Reading | None = None
    """The weight, not yet scanned, whose values these are."""

    @property
    def causes(self) -> list[Cause]:
        return [cause for cause in (self.nan, self.inf) if cause and cause.how != "internal"]


@dataclass(slots=True, eq=False, repr=False)
class Step:
    """One run of an op."""

    op: Operator
    inputs: Sequence[Reading]
    outputs: Sequence[Reading]
    iteration: Iteration = ()
    manner: Manner = "computes"
    helper: str = ""
    """The framework's own function that it is part of, such as `norm`."""

    @property
    def causes(self) -> list[Cause]:
        """Of each NaN and Inf in its results, masks included."""
        return [cause for reading in self.outputs for cause in reading.causes]

    @property
    def state(self) -> Literal["finite", "excused", "makes", "carries"]:
        """`excused` is for a mask, or for uninitialised memory."""
        causes = self.causes
        blamed = [cause for cause in causes if cause.blamed]
        if not blamed:
            return "excused" if causes else "finite"
        return "makes" if any(cause.step is self for cause in blamed) else "carries"


@dataclass(slots=True, eq=False, repr=False)
class Trace(Displayable):
    program: Program
    outputs: Any = None
    """What an ordinary run returns, or None if it raised."""
    steps: dict[Operator, Step] = field(default_factory=dict)
    """For each op that ran. In a loop: the turn in which things went wrong, else the last."""
    given: dict[Variable, Reading] = field(default_factory=dict)
    """The inputs and weights."""
    results: Sequence[Reading] = ()
    """The outputs, and any gradients that the run left."""
    cause: Cause | None = None
    """The first NaN or Inf that is to blame."""
    error: Exception | None = None
    failed: Step | None = None
    """The op that raised `error`, unless the code between ops did."""
    error_source: Frame | None = None
    """The user's line that raised it."""
    turns: dict[Operator, int] = field(default_factory=dict)
    """The most turns that each loop took."""
    unread: int = 0
    """How many results had no values to read, as on the meta device."""

    @property
    def healthy(self) -> bool:
        """Whether it ran to the end with no NaN or Inf to blame."""
        return self.cause is None and self.error is None

    @property
    def origin(self) -> Operator | Variable | None:
        """The op that made the first NaN or Inf, or the input or weight that brought it."""
        return self.cause.place if self.cause else None

    def __str__(self) -> str:
        return nbdisplay.to_text(self)

    def __repr__(self) -> str:
        verdict = "healthy" if self.healthy else f"from {self.origin!r}" if self.cause else "raised"
        return f"<Trace of {self.program.name}: {verdict}>"


class Run(NamedTuple):
    """What an adapter hands back."""

    program: Program
    outputs: Any = None
    results: Sequence[Reading] = ()
    error: Exception | None = None
    error_source: Frame | None = None


class Observer(Protocol):
    """What an adapter tells of a run. It keeps each reading for as long as it keeps the value."""

    iteration: Iteration
    """`turn` sets it, and the adapter puts it back when the loop ends."""
    clock: int
    """How many ops have run."""

    def expect(self, ops: int) -> None:
        """About this many more ops will run."""

    def given(self, variable: Variable, tensor: Tensor | None) -> Reading:
        """An input, or a weight if the variable is persistable."""

    def ran(
        self,
        op: Operator,
        inputs: Sequence[Reading],
        made: Sequence[tuple[Variable, Tensor | None]],
        manner: Manner = "computes",
    ) -> list[Reading]:
        """An op has run. For one that `relays`, `inputs` are the results of its blocks."""

    def raised(self, op: Operator, inputs: Sequence[Reading]) -> None:
        """An op has raised. The ops around it may say so too."""

    def renamed(self, variable: Variable, source: Reading) -> Reading:
        """The same value under another name, such as a block's argument."""

    def gathered(self, variable: Variable, tensor: Tensor | None, sources: Sequence[Reading]) -> Reading:
        """A value that no op made, of parts of others: a loop's slice, or memory written through a view."""

    def settle(self, reading: Reading) -> None:
        """A weight is about to be overwritten."""

    def turn(self, outer: Iteration, loop: Operator, number: int) -> None:
        """A loop starts a turn."""

    def pardon(self, helper: str, since: int, results: Sequence[Reading]) -> None:
        """The ops since that `clock` were a framework's own helper: only what it returns counts."""
