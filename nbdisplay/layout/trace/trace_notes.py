"""What a trace says beside each op, value and fold."""

from collections.abc import Sequence

from ... import document as doc
from ...document import Line, Node, Span
from ...model.program import Operator
from ...model.summary import Summary
from ...model.trace import Cause, Iteration, Reading, Step, Trace
from ...settings import Options
from .. import wording
from ..programs.compact import op_details, type_text
from ..tensors import statistics
from ..tensors.numbers import figures

_BINS = 8
_DETAILED = 12
_GAP = (doc.PLAIN, " ")


class Notes:
    def __init__(self, trace: Trace, options: Options) -> None:
        self.trace = trace
        self.precision = min(options.precision, 3)

    def of_op(self, op: Operator) -> list[Span]:
        """For the margin."""
        step, failed = self.trace.steps.get(op), self.trace.failed
        if failed and failed.op is op:
            return [(doc.ALERT, f"raised {type(self.trace.error).__name__}")]
        if step is None:
            return [] if op.blocks and failed else [(doc.MUTED, "not run")]
        hidden = [(doc.BADGE, "values inside are hidden"), _GAP] if step.manner == "hides" else []
        if not step.outputs:
            return hidden[:1]
        # Of several results, the worst speaks for all.
        reading = max(step.outputs, key=lambda each: _gravity(each, step))
        which = [(doc.MUTED, f"{reading.variable.name}: ")] if reading is not step.outputs[0] else []
        return [*hidden, *which, *self.of_value(reading, step)]

    def of_value(self, reading: Reading, step: Step | None = None) -> list[Span]:
        summary = reading.summary
        if reading.is_scratch:
            return [(doc.MUTED, "uninitialised")]
        if summary is None:
            return []
        blamed = [cause for cause in reading.causes if cause.blamed]
        if not blamed:
            kinds = " (uninitialised)" if any(cause.how == "scratch" for cause in reading.causes) else ""
            return self._flagged((doc.BADGE, amount(summary) + kinds), summary)
        if any(cause.step is step if step else cause.value is reading for cause in blamed):
            return self._flagged((doc.ALERT, amount(summary)), summary)
        return [(doc.MUTED, f"{amount(summary)}, from {short_name(blamed[0])}")]

    def of_ops(self, ops: Sequence[Operator]) -> tuple[list[Span], str]:
        """The margin and the tone of a fold."""
        steps = [step for op in ops if (step := self.trace.steps.get(op))]
        if self.trace.failed and self.trace.failed.op in ops:
            return self.of_op(self.trace.failed.op), doc.PLAIN
        if not steps:
            return [(doc.MUTED, "not run")], doc.MUTED
        causes = [(cause, step) for step in steps for cause in step.causes]
        if made := next((cause for cause, step in causes if cause.blamed and cause.step is step), None):
            return [(doc.ALERT, f"{kind_of(made)} made by {short_name(made)}")], doc.PLAIN
        if carried := next((cause for cause, _ in reversed(causes) if cause.blamed), None):
            bad = [each.summary for each in steps[-1].outputs if each.summary and each.summary.nonfinite]
            words = amount(bad[0]) if bad else kind_of(carried)
            return [(doc.MUTED, f"{words}, from {short_name(carried)}")], doc.MUTED
        if causes:
            words = f"finite but for {'scratch memory' if causes[0][0].how == 'scratch' else 'a mask'}"
            return [(doc.MUTED, words)], doc.PLAIN
        results = (each for step in reversed(steps) for each in step.outputs if not each.is_scratch)
        last = next((each.summary for each in results if each.summary), None)
        if last is None:
            return [(doc.MUTED, wording.counted(len(steps), "op"))], doc.PLAIN
        ending = [(doc.MUTED, " · "), *self._range(last)] if "float" in last.dtype and last.finite else []
        return [(doc.MUTED, "all finite"), *ending], doc.PLAIN

    def tone(self, op: Operator) -> str:
        step = self.trace.steps.get(op)
        if step is None:
            return doc.ALERT if self.trace.failed and self.trace.failed.op is op else doc.MUTED
        return {"makes": doc.ALERT, "carries": doc.MUTED}.get(step.state, doc.PLAIN)

    def details(self, op: Operator) -> list[Node]:
        """For the drawer: the statistics of its inputs and results, then all about the op."""
        failed = self.trace.failed
        step = failed if failed and failed.op is op else self.trace.steps.get(op)
        lines: list[Node] = []
        if step and step.iteration:
            lines.append(Line([(doc.MUTED, f"in {turns(step.iteration)}")]))
        sides = (
            (("in ", () if step.manner == "relays" else step.inputs), ("out", step.outputs)) if step else ()
        )
        for side, readings in sides:
            for reading in readings[:_DETAILED]:
                if (summary := reading.summary) and not reading.is_scratch:
                    name = [(doc.MUTED, f"{side} "), (doc.PLAIN, f"{reading.variable.name}  ")]
                    facts = statistics.one_line(summary, self.precision)
                    # A view shares its summary with values in another order, so places would mislead.
                    lines.append(Line([*name, *facts, *statistics.alerts(summary, places=False)]))
        return [*lines, *op_details(op)]

    def in_words(self, reading: Reading) -> str:
        """`x (-1.92 to 2.07)`."""
        summary, variable = reading.summary, reading.variable
        if summary is None or reading.is_scratch:
            return f"{variable.name} ({'uninitialised' if reading.is_scratch else type_text(variable)})"
        words = [amount(summary)] if summary.nonfinite else []
        if summary.finite:
            words.append(self._single(summary) or " to ".join(self._ends(summary)))
            if summary.zeros and summary.min < 0 < summary.max:
                words.append(wording.counted(summary.zeros, "zero"))
        return f"{variable.name} ({'; '.join(words) or 'empty'})"

    def _flagged(self, flag: Span, summary: Summary) -> list[Span]:
        spans = self._range(summary)
        return [flag, *[_GAP] * bool(spans), *spans] if summary.nonfinite else spans

    def _range(self, summary: Summary) -> list[Span]:
        if not summary.finite:
            return []
        if single := self._single(summary):
            return [(doc.MUTED, single)]
        if isinstance(summary.min, bool):
            return [
                (doc.MUTED, f"{wording.share(summary.finite - (summary.zeros or 0), summary.finite)} True")
            ]
        low, high = self._ends(summary)
        if summary.histogram is None or summary.finite < 2 * _BINS:
            return [(doc.MUTED, f"{low} to {high}")]
        bars = statistics.sparkline(summary.histogram, _BINS)
        return [(doc.MUTED, f"{low} "), (doc.SPARK, bars), (doc.MUTED, f" {high}")]

    def _single(self, summary: Summary) -> str | None:
        words = statistics.constant(summary, self.precision)
        if words and statistics.total(summary) == 1:
            return words.removeprefix("all ").replace("zero", "0")
        return words

    def _ends(self, summary: Summary) -> list[str]:
        return figures([summary.min, summary.max], self.precision)


def amount(summary: Summary) -> str:
    """`all NaN`, `49.8% NaN` or `2 -Inf`."""
    total = statistics.total(summary)
    parts = []
    for kind, (number, _) in summary.nonfinite.items():
        share = f"{number:,} " if number < 10 or number < total / 1000 else f"{wording.share(number, total)} "
        parts.append(("all " * (total > 1) if number == total else share) + statistics.NONFINITE_NAMES[kind])
    return " + ".join(parts)


def kind_of(cause: Cause) -> str:
    return "NaN" if cause.is_nan else "Inf"


def short_name(cause: Cause) -> str:
    place = cause.place
    if isinstance(place, Operator):
        # `div_1` tells more than `div`, but `%7` tells less.
        label, name = place.label or place.type, cause.value.variable.name
        return name if name.startswith(label) and name[len(label) :].strip("_").isdigit() else label
    return place.name if len(place.name) <= 24 else ".".join(place.name.split(".")[-2:])


def turns(iteration: Iteration) -> str:
    return " in ".join(f"iteration {number} of {op.label or op.type}" for op, number in reversed(iteration))


def _gravity(reading: Reading, step: Step) -> tuple[bool, bool, bool]:
    blamed = [cause for cause in reading.causes if cause.blamed]
    return any(cause.step is step for cause in blamed), bool(blamed), reading.summary is not None
