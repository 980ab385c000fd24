"""The first lines of a trace: what went wrong and where, or that nothing did."""

import re
from collections.abc import Iterator, Sequence

from ... import document as doc
from ...document import Line, Span
from ...model.source import Frame
from ...model.trace import GRADIENT_OF, Cause, Reading, Step, Trace
from ...settings import Options
from .. import wording
from ..programs.compact import type_text
from .trace_notes import Notes, amount, kind_of, turns

_MESSAGE = re.compile(r"\w+Error: ")
_LISTED = 4
_LONGEST_ERROR, _ERROR_LINES = 400, 4
_GAP = (doc.PLAIN, "  ")


def verdict(trace: Trace, options: Options) -> list[Line]:
    notes = Notes(trace, options)
    lines = [*_error(trace, notes)]
    if trace.cause:
        lines += _fault(trace, trace.cause, notes)
    elif not trace.error:
        lines += _health(trace)
    return lines


def causes_returned(trace: Trace) -> list[Cause]:
    found = [cause.root for result in trace.results for cause in result.causes if cause.blamed]
    return sorted(dict.fromkeys(found), key=lambda cause: cause.order)


def _health(trace: Trace) -> Iterator[Line]:
    steps = trace.steps.values()
    excused = [cause for step in steps for cause in step.causes]
    excused += [cause for reading in trace.given.values() for cause in reading.causes]
    words = f"no NaN or Inf{' to blame' if excused else ''} in {wording.counted(len(steps), 'op')}"
    spans = [(doc.ADDED, "Healthy"), _GAP, (doc.PLAIN, f"{words} of "), (doc.TITLE, trace.program.name)]
    if trace.unread:
        spans += [_GAP, (doc.BADGE, f"{wording.counted(trace.unread, 'result')} had no values to read")]
    if hidden := sum(step.manner == "hides" for step in steps):
        spans += [_GAP, (doc.BADGE, f"not seen inside {wording.counted(hidden, 'op')}")]
    yield Line(spans)
    if mask := next((cause for cause in excused if cause.how != "scratch"), None):
        yield Line(
            [
                (doc.MUTED, f"The {kind_of(mask)} "),
                *_source(mask),
                (doc.MUTED, " does not reach the outputs."),
            ]
        )
    if dirty := [each for each in trace.results if each.causes or each.is_scratch]:
        yield Line([(doc.MUTED, f"Uninitialised memory reaches the outputs: {dirty[0].variable.name}.")])


def _fault(trace: Trace, cause: Cause, notes: Notes) -> Iterator[Line]:
    if cause.step:
        spans = [(doc.ALERT, f"First {kind_of(cause)}"), _GAP, *_source(cause), *_operands(cause.step, notes)]
    else:
        spans = [(doc.ALERT, f"Bad {_role(cause.value)}"), _GAP, (doc.TITLE, cause.value.variable.name)]
        spans.append((doc.PLAIN, f" holds {_places(cause.value)}"))
        if cause.carrier:
            spans += [(doc.PLAIN, ", read by "), *_where(cause.carrier)]
    yield Line(spans)
    yield from _code(cause.step.op.source if cause.step else None)
    if infinity := cause.infinity:
        hint = ": is a whole row masked?" if _is_masked_softmax(cause) else "."
        yield Line([(doc.PLAIN, "It comes of the Inf "), *_source(infinity), (doc.PLAIN, hint)])
    elif cause.how == "computed" and not cause.is_nan and cause.value.variable.dtype == "float16":
        yield Line([(doc.MUTED, "The largest float16 is 65504.")])
    if cause.nan and cause.nan.step:
        hint = ": is a whole row masked?" if _is_masked_softmax(cause.nan) else "."
        yield Line([(doc.PLAIN, "It is turned into NaN by "), *_where(cause.nan.step), (doc.PLAIN, hint)])
    if not trace.error:
        yield _reach(trace, cause)


def _reach(trace: Trace, cause: Cause) -> Line:
    reached = [each for each in trace.results if any(held.root is cause for held in each.causes)]
    if reached:
        names = [f"{each.variable.name} ({amount(each.summary)})" for each in reached if each.summary]
        return Line([(doc.MUTED, f"It reaches the outputs: {_listing(names)}.")])
    if others := causes_returned(trace):
        words = f"It does not reach the outputs. The {kind_of(others[0])} that does is "
        return Line([(doc.PLAIN, words), *_source(others[0]), (doc.PLAIN, ".")])
    return Line([(doc.MUTED, "It does not reach the outputs.")])


def _error(trace: Trace, notes: Notes) -> Iterator[Line]:
    if trace.error is None:
        return
    spans = [(doc.ALERT, type(trace.error).__name__), _GAP]
    if failed := trace.failed:
        typed = [f"{each.variable.name} : {type_text(each.variable)}" for each in failed.inputs]
        spans += [(doc.PLAIN, "raised by "), *_where(failed)]
        spans += [(doc.PLAIN, f", given {_listing(typed)}")] if typed else []
    else:
        source = trace.error_source
        spans.append((doc.PLAIN, f"raised at {wording.place(source)}, " if source else "raised "))
        last = next(reversed(trace.steps.values()), None)
        spans += [(doc.PLAIN, "after "), *_where(last)] if last else [(doc.PLAIN, "before any op ran")]
    yield Line(spans)
    yield from _code(failed.op.source if failed else trace.error_source)
    lines = [each.strip() for each in str(trace.error).splitlines() if each.strip()]
    # Some frameworks put call stacks before the message itself.
    start = max([at for at, line in enumerate(lines) if _MESSAGE.match(line)], default=0)
    for line in lines[start : start + _ERROR_LINES]:
        yield Line([(doc.PLAIN, wording.clipped(line, _LONGEST_ERROR))])


def _source(cause: Cause) -> list[Span]:
    if cause.step is None:
        return [(doc.PLAIN, f"in the {_role(cause.value)} "), (doc.TITLE, cause.value.variable.name)]
    return [(doc.PLAIN, "made by " if cause.how == "computed" else "written by "), *_where(cause.step)]


def _where(step: Step) -> list[Span]:
    op = step.op
    spans = [(doc.OP, op.label or op.type)]
    if step.helper:
        spans += [(doc.PLAIN, " inside "), (doc.OP, step.helper)]
    if forward := op.attrs.get(GRADIENT_OF):
        spans += [(doc.PLAIN, " in the backward pass of "), (doc.OP, str(forward))]
    elif op.phase in ("backward", "optimizer"):
        spans.append((doc.PLAIN, " in the backward pass" if op.phase == "backward" else " in the optimizer"))
    if op.scope:
        spans += [(doc.PLAIN, " in layer " if op.scope.isdigit() else " in "), (doc.TITLE, op.scope)]
    if op.source:
        spans.append((doc.PLAIN, f" at {wording.place(op.source)}"))
    if step.iteration:
        spans.append((doc.PLAIN, f", in {turns(step.iteration)}"))
    if step.manner == "hides":
        spans.append((doc.PLAIN, ", somewhere inside it"))
    return spans


def _operands(step: Step, notes: Notes) -> list[Span]:
    words = list(dict.fromkeys(map(notes.in_words, step.inputs)))
    return [(doc.PLAIN, f", from {_listing(words)}")] if words else []


def _code(source: Frame | None) -> Iterator[Line]:
    if source and (code := source.read_code()):
        yield Line([(doc.MUTED, f"    {wording.clipped(code, _LONGEST_ERROR)}")])


def _role(reading: Reading) -> str:
    variable = reading.variable
    if variable.is_constant or variable.is_parameter:
        return "constant" if variable.is_constant else "weight"
    return "tensor" if variable.persistable else "input"


def _places(reading: Reading) -> str:
    summary = reading.summary
    assert summary is not None and summary.first_nonfinite is not None
    if not summary.finite:
        return amount(summary)
    at = " at" if (summary.nans or 0) + (summary.infs or 0) == 1 else ", first at"
    return f"{amount(summary)}{at} {wording.index(summary.first_nonfinite)}"


def _is_masked_softmax(nan: Cause) -> bool:
    """Whether it looks like the softmax of a row that is all -Inf."""
    is_mask = nan.infinity is not None and nan.infinity.how != "computed"
    return is_mask and nan.step is not None and "softmax" in nan.step.op.type.lower()


def _listing(words: Sequence[str]) -> str:
    return ", ".join([*words[:_LISTED], *[f"{len(words) - _LISTED:,} more"] * (len(words) > _LISTED)])
