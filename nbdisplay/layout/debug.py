"""What the debug ops say: a print, a failed assertion, and what a compiler knows of a value."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import document as doc
from ..analysis.tensors.statistics import Scanner
from ..document import Document, Indented, Line, Node, Rich, Span
from ..model.debug import Site, Symbol, Unsized, leaves
from ..model.program import Verbatim
from ..model.summary import Summary
from ..model.tensor import Array, Tensor
from ..settings import Options
from . import wording
from .tensors import statistics, values
from .tensors.numbers import FEW, cell_texts, scalar_text
from .tensors.tensor import inline_values, is_readable, unread

_BRACKETS: dict[type, tuple[str, str]] = {list: ("[", "]"), tuple: ("(", ")"), dict: ("{", "}")}
_UNKNOWN = "UnknownValue"
_MARGIN = 2

_View = tuple[list[Span], list[Node]]
"""What goes on the current line, and what goes under it."""


def print_document(items: Sequence[Any], summarize: int, options: Options) -> Document:
    """It keeps no reference to the tensors' memory, which their program may reuse at once."""
    scanner = Scanner(options.stats)
    if summarize < 0:
        options = options._replace(threshold=sys.maxsize, full=True)
    else:
        options = options._replace(threshold=0, edgeitems=summarize, full=False)
    return Document(_flow(items, lambda tensor: _edges(tensor, options, scanner)))


def failure_document(site: Site, data: Sequence[Any], summarize: int, options: Options) -> Document:
    scanner = Scanner(options.stats)
    nodes = _flow(data, lambda tensor: _first_entries(tensor, summarize, options, scanner)) if data else []
    return Document([Line([(doc.PLAIN, site.failure())]), *nodes])


def latest_document(document: Document, site: Site, count: int, kept: int) -> Document:
    note = f"{site.place} has printed {count:,} times: the first {kept} are above, and this is the latest"
    return replace(document, nodes=[Line([(doc.BADGE, note)]), *document.nodes])


def _flow(items: Sequence[Any], view_of: Callable[[Tensor], _View]) -> list[Node]:
    """Values side by side, as Python prints them. One that takes several lines ends its line."""
    nodes: list[Node] = []
    line: list[Span] = []
    for item in items:
        spans, below = ([(doc.VERBATIM, item)], []) if isinstance(item, str) else _view(item, view_of)
        line += [(doc.PLAIN, " "), *spans] if line else spans
        if below:
            nodes += [Line(line), *below]
            line = []
    return [*nodes, Line(line)] if line or not nodes else nodes


def _view(value: Any, view_of: Callable[[Tensor], _View]) -> _View:
    if isinstance(value, Tensor):
        spans, below = view_of(value)
        return spans, [Indented(below)] if below else []
    if type(value) not in _BRACKETS:
        return [(doc.PLAIN, _spelled(value))], []
    opening, closing = _BRACKETS[type(value)]
    keyed = isinstance(value, dict)
    labels = [[(doc.MUTED, f"{_spelled(key)}: ")] if keyed else [] for key in value]
    views = [_view(each, view_of) for each in (value.values() if keyed else value)]
    tensors = sum(isinstance(each, Tensor) and each.shape != () for each in leaves(value))
    if tensors > 2 or any(below for _, below in views):
        rows = [
            node for label, (spans, below) in zip(labels, views) for node in (Line(label + spans), *below)
        ]
        return [(doc.PLAIN, opening)], [Indented(rows), Line([(doc.PLAIN, closing)])]
    inside = [
        span for label, (spans, _) in zip(labels, views) for span in ((doc.PLAIN, ", "), *label, *spans)
    ]
    comma = "," if type(value) is tuple and len(value) == 1 else ""
    return [(doc.PLAIN, opening), *inside[1:], (doc.PLAIN, comma + closing)], []


def _spelled(value: Any) -> str:
    return str(value) if isinstance(value, Verbatim) else repr(value)


def _type(tensor: Tensor) -> Span:
    return doc.TYPE, wording.tensor_type(tensor.dtype, tensor.shape)


def _without_entries(tensor: Tensor, options: Options, scanner: Scanner) -> list[Span] | None:
    """A scalar reads as a bare number, since a compiler may turn either one into the other."""
    if not is_readable(tensor, scanner):
        return [_type(tensor), (doc.MUTED, f" {unread(tensor, scanner)}")]
    return inline_values(tensor, options) if tensor.shape == () else None


def _figures(summary: Summary | None, options: Options) -> _View:
    if summary is None:
        return [], []
    return statistics.alerts(summary), statistics.statistics(summary, options.precision)


def _edges(tensor: Tensor, options: Options, scanner: Scanner) -> _View:
    if spans := _without_entries(tensor, options, scanner):
        return spans, []
    assert tensor.values is not None and tensor.shape is not None
    whole = options.full or max(tensor.shape) <= 2 * options.edgeitems
    if whole and (spans := inline_values(tensor, options)):
        return [_type(tensor), (doc.PLAIN, " "), *spans], []
    summary = None if whole and math.prod(tensor.shape) <= FEW else scanner.summarize(tensor)
    alerts, nodes = _figures(summary, options)
    focus = summary.first_nonfinite if summary and options.edgeitems else None
    shown = values.excerpt(tensor.values, tensor.shape, options, focus)
    shown = shown._replace(values=shown.values.copy())
    width = wording.line_width(options) - _MARGIN
    nodes.append(Rich(lambda: values.tables(shown, width, focus), [values.brackets(shown, width)]))
    return [_type(tensor), *alerts], nodes


def _first_entries(tensor: Tensor, count: int, options: Options, scanner: Scanner) -> _View:
    if spans := _without_entries(tensor, options, scanner):
        return spans, []
    size = tensor.size or 0
    count = size if count < 0 else min(count, size)
    texts = cell_texts(_leading(tensor, count), options) + ["..."] * (count < size)
    alerts, nodes = _figures(scanner.summarize(tensor), options)
    return [_type(tensor), (doc.PLAIN, f" [{', '.join(texts)}]"), *alerts], nodes


def _leading(tensor: Tensor, count: int) -> Array:
    """The first values in row-major order, from the smallest box that holds them."""
    assert tensor.values is not None and tensor.shape is not None
    box: list[range] = []
    needed = max(count, 1)
    for length in reversed(tensor.shape):
        box.insert(0, range(min(length, needed)))
        needed = -(-needed // length)
    return np.ravel(tensor.values.take(box))[:count]


def description_document(items: Sequence[Any]) -> Document:
    return Document([Line([(doc.VERBATIM, " ".join(map(description, items)))])])


def description(value: Any) -> str:
    """In the notation of MindSpore's compile-time print."""
    if isinstance(value, Symbol):
        return _UNKNOWN if value.is_number else description(value.tensor)
    if isinstance(value, Tensor):
        dims = ["-2"] if value.shape is None else [str(n) if type(n) is int else "-1" for n in value.shape]
        return f"Tensor(shape:({', '.join(dims)}), dtype:{value.dtype or 'Any'}, value:{_known_value(value)})"
    if isinstance(value, Unsized):
        return _sequence(value.kind, f"{description(value.element)}......")
    if isinstance(value, list | tuple):
        return _sequence(type(value).__name__, ", ".join(map(description, value)))
    if isinstance(value, dict):
        return f"Dict{{{', '.join(f'{key}: {description(each)}' for key, each in value.items())}}}"
    if isinstance(value, int | float):
        return f"Scalar({str(value).lower()})"
    return str(value)


def _sequence(kind: str, inside: str) -> str:
    return f"List[{inside}]" if kind == "list" else f"Tuple({inside})"


def _known_value(tensor: Tensor) -> str:
    if tensor.size == 0 and not tensor.absence:
        return "[]"
    if not is_readable(tensor, Scanner(False)):
        return _UNKNOWN
    assert tensor.values is not None and tensor.shape is not None
    options = Options(threshold=FEW)
    if tensor.shape == ():
        return scalar_text(tensor.values.take(()), options)
    return values.one_line(values.excerpt(tensor.values, tensor.shape, options))
