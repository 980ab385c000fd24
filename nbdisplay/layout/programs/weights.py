"""What a program's view says of the data that its parameters and constants hold."""

from collections.abc import Hashable, Iterable

from ... import document as doc
from ...analysis.tensors.statistics import SCAN_OVERHEAD, Scanner
from ...document import Span
from ...model.program import Variable
from ...model.summary import Summary
from ...model.tensor import Tensor, size_of_shape
from ...settings import Options
from .. import wording
from ..tensors import statistics
from ..tensors.tensor import is_readable, unread, value_spans

_QUICK = 2**25
_MOST_SCANS = 4000
_LISTED = 8


class Weights:
    """Scans each tensor at most once, and only when something is to be said of it."""

    def __init__(self, values: Iterable[Variable], options: Options, scanner: Scanner) -> None:
        self.values = [value for value in values if value.data is not None]
        self.options = options
        self.scanner = scanner
        self._summaries: dict[Variable, Summary | None] = {}
        first: dict[Hashable, Variable] = {}
        self._originals = {value: first.setdefault(_identity(value), value) for value in self.values}
        self._scannable = [
            value for value in first.values() if (held := _data(value).values) and held.numeric and held.cost
        ]
        unlimited = scanner.stats is True or options.full
        self._allowed = set(self._scannable if unlimited else self._scannable[:_MOST_SCANS])

    def distinct(self, values: Iterable[Variable]) -> list[Variable]:
        """One of each set of tied weights."""
        return list({self._originals.get(value, value): value for value in values}.values())

    def is_quick(self) -> bool:
        """Whether scanning them all would go unnoticed."""
        held = [_data(value).values for value in self._scannable]
        return sum(values.cost + SCAN_OVERHEAD for values in held if values) <= _QUICK

    def verdict(self, scan: bool) -> list[Span]:
        """For the first line: which hold a NaN or an Inf, and how many were not looked at."""
        if scan:
            due = [each for each in self._scannable if each in self._allowed and each not in self._summaries]
            self._summaries.update(zip(due, self.scanner.summarize_all([_data(each) for each in due])))
        summaries = [self._summaries.get(each) for each in self._scannable]
        spans: list[Span] = []
        bad = [(value, each) for value, each in zip(self._scannable, summaries) if each and each.nonfinite]
        # An attention mask is infinite on purpose, so a NaN is named first, and a parameter before a buffer.
        bad.sort(key=lambda pair: (not pair[1].nans, not pair[0].is_parameter))
        if bad:
            (value, summary), rest = bad[0], len(bad) - 1
            text = f"{'NaN' if summary.nans else 'Inf'} in {value.name}"
            spans += [(doc.PLAIN, "  "), (doc.ALERT, f"{text}; {rest:,} more not finite" if rest else text)]
        skipped = sum(each is None for each in summaries)
        if skipped and self.scanner.stats is not False:
            which = "weights" if skipped == len(summaries) else wording.counted(skipped, "weight")
            spans += [(doc.PLAIN, "  "), (doc.BADGE, f"{which} not scanned (stats=True does)")]
        return spans

    def describe(self, value: Variable) -> tuple[list[Span], list[Span]]:
        """What must stand beside a declaration, and the statistics, which may go in its margin."""
        data = value.data
        if data is None:
            return [], []
        original = self._originals.get(value, value)
        if original is not value and not value.is_constant:
            return [(doc.PLAIN, "  "), (doc.BADGE, f"tied to {original.name}")], []
        if self.scanner.stats is False and data.values is not None and not value.is_constant:
            return [], []
        if is_readable(data, self.scanner) and (shown := short_values(data, self.options)):
            return [(doc.PLAIN, " = "), *shown], []
        summary = self._summary(original)
        if summary is not None:
            return statistics.alerts(summary), statistics.one_line(summary, min(self.options.precision, 3))
        if data.values is not None and (self.scanner.stats is False or not data.values.numeric):
            return [], []
        reason = unread(data, self.scanner)
        return [(doc.MUTED, f"  {reason}")] if reason else [], []

    def _summary(self, value: Variable) -> Summary | None:
        if value not in self._summaries:
            self._summaries[value] = self.scanner.summarize(_data(value)) if value in self._allowed else None
        return self._summaries[value]


def short_values(data: Tensor, options: Options, most: int = _LISTED) -> list[Span] | None:
    """The values of a tensor that has at most `most`, on one line."""
    if data.values is None or data.shape is None or data.values.place == "deferred":
        return None
    if not 0 < (data.size or 0) <= most:
        return None
    return value_spans(data, options)


def _data(value: Variable) -> Tensor:
    assert value.data is not None
    return value.data


def _identity(value: Variable) -> Hashable:
    data = value.data
    if data is None:
        return value
    return data.identity() if data.identity and data.size else data


def count_values(values: Iterable[Variable]) -> int:
    """Tied weights count once."""
    return sum({_identity(value): size_of(value) for value in values}.values())


def size_of(value: Variable) -> int:
    return size_of_shape(value.shape) or 0
