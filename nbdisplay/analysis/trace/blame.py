"""Decides where each NaN and Inf came from, and which of them are to blame.

A NaN or Inf that was computed from finite values is to blame at once, and so is a NaN that was passed in.
What was written as a constant, and an Inf that was passed in, must first do harm.
"""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...model.program import Literal, Operator, Variable
from ...model.summary import NAN, NEGINF, POSINF
from ...model.tensor import Tensor
from ...model.trace import Cause, Reading, Step
from ..tensors.statistics import summarize

# What these make of a mask's -Inf is never +Inf, so that can only be an overflow.
_KEEPS_SIGN = re.compile(r"(elementwise_|reduce_?)?(add|sum|exp|cast|to|to_copy|convert_element_type)", re.I)
_SPELLED = {"nan": NAN, "inf": POSINF, "-inf": NEGINF}


class Blame:
    def __init__(self) -> None:
        self._blamed: dict[Cause, None] = {}
        self._born: list[Cause] = []
        self._written: dict[Operator, set[str]] = {}

    @property
    def first(self) -> Cause | None:
        return next(iter(self._blamed), None)

    def is_explained(self, reading: Reading, inputs: Sequence[Reading]) -> bool:
        """Whether these inputs account for its NaNs and Infs, with no need to look at the weights."""
        has_nan, has_inf = _holds(reading)
        nan, inf = _strongest(each.nan for each in inputs), _strongest(each.inf for each in inputs)
        return (not has_nan or (nan is not None and nan.blamed)) and (not has_inf or inf is not None)

    def given(self, reading: Reading, order: int, sources: Sequence[Reading] = ()) -> None:
        """For a value that no op made. What its `sources` do not account for, it brought itself."""
        has_nan, has_inf = _holds(reading)
        how: Any = "written" if reading.variable.is_constant else "given"
        if reading.is_scratch or any(each.is_scratch for each in sources):
            how = "scratch"
        if has_inf:
            reading.inf = _strongest(each.inf for each in sources) or Cause(how, False, reading, None, order)
        if has_nan:
            # A function's weights are constants if it closes over them.
            how = "given" if how == "written" and not _is_scalar(reading) else how
            reading.nan = _strongest(each.nan for each in sources) or Cause(how, True, reading, None, order)
            if reading.nan.how == "given":
                self._blame(reading.nan)

    def made(self, reading: Reading, step: Step, order: int) -> None:
        has_nan, has_inf = _holds(reading)
        # The NaN comes first: of an op that makes both, it is the one to name.
        if has_nan:
            reading.nan = self._of_nan(reading, step, order)
        if has_inf:
            reading.inf = self._of_inf(reading, step, order)
        for cause in reading.causes:
            if cause.how == "computed":
                self._blame(cause)
            if cause.step is step:
                self._born.append(cause)
            elif cause.carrier is None:
                cause.carrier = step

    def pardon(self, helper: str, since: int, results: Sequence[Reading]) -> None:
        escaped = {each for result in results for cause in result.causes for each in (cause, cause.infinity)}
        inside = []
        while self._born and self._born[-1].order >= since:
            inside.append(self._born.pop())
        # One that escapes this helper may yet be dropped by the helper around it.
        self._born += [cause for cause in reversed(inside) if cause in escaped]
        for cause in inside:
            if cause.step:
                cause.step.helper = helper
            if cause not in escaped:
                cause.how = "internal"
                if cause.blamed:
                    cause.blamed = False
                    del self._blamed[cause]

    def close(self, results: Sequence[Reading]) -> Cause | None:
        """The run is over, and gave these results. Returns the first cause."""
        for cause in self._blamed:
            if infinity := cause.infinity:
                infinity.nan = infinity.nan or cause
                infinity.blamed |= infinity.how == "given"
        returned = [cause for result in results for cause in result.causes if cause.how != "scratch"]
        for cause in sorted(returned, key=lambda cause: cause.order):
            self._blame(cause)
        return self.first and self.first.root

    def _blame(self, cause: Cause) -> None:
        cause.blamed, self._blamed[cause] = True, None

    def _of_nan(self, reading: Reading, step: Step, order: int) -> Cause:
        cause = _strongest(each.nan for each in step.inputs)
        infinity = _strongest(each.inf for each in step.inputs)
        if cause is None or _is_constant(cause):
            how: Any = "computed"
            if _is_of_scratch(reading, step) or (infinity and infinity.how == "scratch"):
                how = "scratch"
            elif cause or not step.inputs or NAN in self._constants(step.op):
                how, infinity = "written", None
            cause = Cause(how, True, reading, step, order, infinity)
        # A NaN that is only a filler never takes the place of all the data.
        if cause.how == "written" and _swamps(reading, step):
            self._blame(cause)
        return cause

    def _of_inf(self, reading: Reading, step: Step, order: int) -> Cause:
        cause = _strongest(each.inf for each in step.inputs)
        how: Any = "computed"
        if cause is None and _is_of_scratch(reading, step):
            how = "scratch"
        elif cause and not cause.blamed and cause.how != "scratch" and self._overflows(reading, step):
            how = "computed"
        elif cause and not _is_constant(cause):
            return cause
        elif cause or not step.inputs or self._constants(step.op) - {NAN}:
            how = "written"
        return Cause(how, False, reading, step, order)

    def _overflows(self, reading: Reading, step: Step) -> bool:
        """Whether an op that was given a mask made an Inf of its own."""
        if not _KEEPS_SIGN.fullmatch((step.op.label or step.op.type).strip("_")):
            return False
        known = self._constants(step.op).union(*map(_kinds, step.inputs))
        return bool(_kinds(reading) - known - {NAN})

    def _constants(self, op: Operator) -> set[str]:
        """The kinds of non-finite value that an op's own text holds."""
        if op not in self._written:
            attrs = [value for name, value in op.attrs.items() if name not in op.bookkeeping]
            self._written[op] = _kinds_in([*op.inputs.values(), *attrs])
        return self._written[op]


def _holds(reading: Reading) -> tuple[bool, bool]:
    summary = reading.summary
    return (bool(summary.nans), bool(summary.infs)) if summary else (False, False)


def _kinds(reading: Reading) -> set[str]:
    return set(reading.summary.nonfinite) if reading.summary else set()


def _is_constant(cause: Cause) -> bool:
    """A named number counts as part of the op that reads it."""
    return cause.how == "written" and cause.step is None and _is_scalar(cause.value)


def _is_scalar(reading: Reading) -> bool:
    return reading.summary is not None and math.prod(reading.summary.shape or ()) == 1


def _is_of_scratch(reading: Reading, step: Step) -> bool:
    return reading.is_scratch or any(each.is_scratch for each in step.inputs)


def _swamps(reading: Reading, step: Step) -> bool:
    assert reading.summary is not None
    data = [each for each in step.inputs if not (each.nan or each.variable.is_constant)]
    return not reading.summary.finite and any("float" in (each.variable.dtype or "") for each in data)


def _strongest(causes: Iterable[Cause | None]) -> Cause | None:
    """What is to blame comes before a mask, and that before scratch memory. Then the earliest wins."""
    return min(filter(None, causes), key=_rank, default=None)


def _rank(cause: Cause) -> tuple[bool, bool, int]:
    return not cause.blamed, cause.how == "scratch", cause.order


def _kinds_in(constant: Any) -> set[str]:
    if isinstance(constant, Literal):
        return _kinds_in(constant.value)
    if isinstance(constant, list | tuple):
        return set().union(*[_kinds_in(each) for each in constant if type(each) not in (int, Variable)])
    if isinstance(constant, Tensor):
        return set(summarize(constant).nonfinite)
    if isinstance(constant, complex):
        return _kinds_in([constant.real, constant.imag])
    if isinstance(constant, float | np.floating):
        constant = str(float(constant))
    return {_SPELLED[constant]} if isinstance(constant, str) and constant in _SPELLED else set()
