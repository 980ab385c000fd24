"""A summary in words: alerts, the line of statistics, and the histogram."""

from itertools import pairwise
from typing import Any

import numpy as np

from ... import document as doc
from ...document import Bars, Cell, Line, Node, Rich, Span, Table
from ...model.summary import NAN, NEGINF, POSINF, Histogram, Summary
from .. import wording
from .numbers import figure, figures

NONFINITE_NAMES = {NAN: "NaN", POSINF: "+Inf", NEGINF: "-Inf"}
_LEVELS = "▁▂▃▄▅▆▇█"


def alerts(summary: Summary, places: bool = True) -> list[Span]:
    """One badge for each kind of non-finite value, each after a gap."""
    spans: list[Span] = []
    for kind, (number, first) in summary.nonfinite.items():
        text = f"{number:,} {NONFINITE_NAMES[kind]}"
        if not summary.finite and len(summary.nonfinite) == 1 and not summary.masked:
            text = f"all {NONFINITE_NAMES[kind]}" if number > 1 else NONFINITE_NAMES[kind]
        elif places:
            text += f"{' at' if number == 1 else ', first at'} {wording.index(first)}"
        spans += [(doc.PLAIN, "  "), (doc.ALERT, text)]
    return spans


def sparkline(histogram: Histogram, bins: int = 16) -> str:
    """A blank is an empty bin; any other has a bar."""
    counts = histogram.counts
    step = -(-len(counts) // bins)
    merged = [sum(counts[start : start + step]) for start in range(0, len(counts), step)]
    most = max(merged)
    return "".join([_LEVELS[(count * len(_LEVELS) - 1) // most] if count else " " for count in merged])


def constant(summary: Summary, precision: int) -> str | None:
    """Words for a tensor whose finite values are all the same."""
    if summary.finite == 0 or summary.min != summary.max:
        return None
    value = (
        "zero" if summary.min == 0 and summary.min is not False else _value(summary, summary.min, precision)
    )
    value = f"of magnitude {value}" if "complex" in summary.dtype and summary.min else value
    return f"{'the rest' if summary.nonfinite or summary.masked else 'all'} {value}"


def _value(summary: Summary, value: Any, precision: int) -> str:
    """A value that occurs: rounded only if that does not make it look like a rounder one."""
    text = figure(value, precision)
    if isinstance(value, float) and len(text.lstrip("-0.").partition("e")[0].replace(".", "")) < precision:
        return text if float(text) == value else str(value if "64" in summary.dtype else np.float32(value))
    return text


def counts(summary: Summary, precision: int) -> list[tuple[str, str]]:
    """Each frequent value with how often it occurs. A dominant zero is left to `zeros`."""
    frequent = summary.frequent
    if not frequent or (len(frequent) == 1 and frequent[0][0] == 0):
        return []
    texts = [_value(summary, value, precision) for value, _ in frequent]
    if len(set(texts)) < len(texts):
        texts = [str(value) for value, _ in frequent]
    if "complex" in summary.dtype:
        texts = [f"|z|={text}" for text in texts]
    return [
        (text, f"×{number:,} ({wording.share(number, total(summary))})")
        for text, (_, number) in zip(texts, frequent)
    ]


def in_words(summary: Summary, precision: int) -> str:
    """For a tensor with no range to show: its one value, or the counts of its few."""
    if summary.min == summary.max:
        words = [constant(summary, precision) or ""]
    else:
        words = [f"{text} {number.partition(' ')[0]}" for text, number in counts(summary, precision)]
    return " · ".join(filter(None, [*words, f"{summary.masked:,} masked" if summary.masked else ""]))


def total(summary: Summary) -> int:
    return summary.finite + summary.masked + (summary.nans or 0) + (summary.infs or 0)


def is_enumerated(summary: Summary) -> bool:
    """Whether the counts cover every finite value."""
    return sum(number for _, number in summary.frequent) == summary.finite


def statistics(summary: Summary, precision: int, stored_only: bool = False) -> list[Node]:
    if not summary.finite or summary.min == summary.max:
        words = in_words(summary, precision)
        return [Line([(doc.PLAIN, words)])] if words else []
    frequent = counts(summary, precision)
    nodes: list[Node] = []
    if not isinstance(summary.min, bool):
        facts = _facts(summary, precision)
        histogram = None if is_enumerated(summary) else summary.histogram
        caveats = ["stored values"] * stored_only + ["sampled"] * bool(histogram and histogram.sampled)
        caption = ", ".join(caveats)
        nodes.append(Rich(lambda: [_table(facts, histogram, caption)], [_line(facts, histogram, caption)]))
    elif summary.masked:
        frequent.append(("masked", f"×{summary.masked:,}"))
    if frequent:
        spans: list[Span] = []
        for text, number in frequent:
            spans += [(doc.MUTED, " · "), (doc.PLAIN, text), (doc.MUTED, f" {number}")]
        nodes.append(Line([(doc.MUTED, "counts "), *spans[1:]]))
    return nodes


def one_line(summary: Summary, precision: int) -> list[Span]:
    if not summary.finite or summary.min == summary.max or is_enumerated(summary):
        return [(doc.PLAIN, in_words(summary, precision))]
    caption = "sampled" if summary.histogram and summary.histogram.sampled else ""
    return list(_line(_facts(summary, precision), summary.histogram, caption).spans)


def range_and_mean(summary: Summary, precision: int) -> list[str]:
    """An extreme that only rounds to a short number keeps its zeros: `max 1` is exactly 1."""
    low, high, mean = figures([summary.min, summary.max, summary.mean or 0.0], precision)
    return [_padded(low, summary.min, precision), _padded(high, summary.max, precision), mean]


def _padded(text: str, value: Any, precision: int) -> str:
    mantissa, mark, exponent = text.partition("e")
    missing = precision - len(mantissa.lstrip("-0.").replace(".", ""))
    if missing <= 0 or type(value) is not float or float(text) == value:
        return text
    if 1e-37 < abs(value) < 1e38 and float(np.float32(text)) == value:
        return text
    return f"{mantissa}{'' if '.' in mantissa else '.'}{'0' * missing}{mark}{exponent}"


def _facts(summary: Summary, precision: int) -> list[tuple[str, str]]:
    low, high, mean = range_and_mean(summary, precision)
    bar = "|{}|" if "complex" in summary.dtype else "{}"
    facts = [("min", low), ("max", high), ("mean", mean), ("std", figure(summary.std, precision))]
    facts = [(bar.format(label), text) for label, text in facts]
    if summary.zeros and not is_enumerated(summary):
        rare = summary.zeros < total(summary) / 1000
        facts.append(
            ("zeros", f"{summary.zeros:,}" if rare else wording.share(summary.zeros, total(summary)))
        )
    return [*facts, ("masked", f"{summary.masked:,}")] if summary.masked else facts


def _line(facts: list[tuple[str, str]], histogram: Histogram | None, caption: str) -> Line:
    spans: list[Span] = []
    for position, (label, text) in enumerate(facts):
        lead = " · " if position else ""
        if position == 1 and histogram:
            spans += [(doc.PLAIN, " "), (doc.SPARK, sparkline(histogram))]
            lead = " "
        spans += [(doc.MUTED, f"{lead}{label} "), (doc.PLAIN, text)]
    if histogram and caption:
        spans.append((doc.MUTED, f" · histogram: {caption}"))
    return Line(spans)


def _table(facts: list[tuple[str, str]], histogram: Histogram | None, caption: str) -> Table:
    labels = [Cell((doc.PLAIN, label)) for label, _ in facts]
    figures = [Cell((doc.PLAIN, text)) for _, text in facts]
    if histogram:
        labels.insert(1, Cell((doc.PLAIN, caption)))
        figures.insert(1, Cell(_bars(histogram)))
    return Table([labels, figures], numeric=False)


def _bars(histogram: Histogram) -> Bars:
    counts, low, high, sampled = histogram
    most, size, bins = max(counts), sum(counts), len(counts)
    if isinstance(low, int):
        width = -((low - high - 1) // bins)
        spans = [(start, min(start + width - 1, high)) for start in range(low, high + 1, width)]
        ranges = [str(start) if start == stop else f"{start} to {stop}" for start, stop in spans]
    else:
        edges = figures([low, high, *(low * (1 - i / bins) + high * (i / bins) for i in range(1, bins))], 3)
        edges.append(edges.pop(1))
        ranges = [f"{start} to {stop}" for start, stop in pairwise(edges)]
    amounts = [f"{wording.share(count, size)} of a sample" if sampled else f"{count:,}" for count in counts]
    return Bars(
        [count / most for count in counts], [f"{span}: {amount}" for span, amount in zip(ranges, amounts)]
    )
