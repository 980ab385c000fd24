"""The rows of a container's table: a name, a type, and the values or their statistics, in columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from ... import document as doc
from ...analysis.grouping import Leaf
from ...analysis.tensors.statistics import Scanner
from ...document import Fold, Line, Node, Preformatted, Rich, Span, columns, line_text, printable
from ...model.summary import Summary
from ...model.tensor import Tensor
from ...model.tree import Other, Tree
from ...settings import Options
from .. import wording
from ..tensors import statistics, values
from ..tensors.numbers import figure
from ..tensors.tensor import is_readable, tensor_body, traits, unread, value_spans, verbatim
from .inline import inline, is_small, lines_of

_LONGEST_NAME = 200
_WIDEST_NAMES, _WIDEST_TYPES = 44, 28
_SPARK = 8
_ROOM, _DRAWER_ROOM = 60, 2000
_VALUES_IN_DRAWER = 128


@dataclass(slots=True)
class Rows:
    options: Options
    scanner: Scanner
    width: int
    shared: frozenset[str]
    """The traits that the first line states for all."""
    _names: int = 0
    _types: int = 0
    _figures: tuple[int, ...] = (0, 0, 0)

    def align(self, placed: Iterable[tuple[Leaf, int]]) -> None:
        """Size the columns for these leaves, each with its indent."""
        for leaf, indent in placed:
            name = indent + columns(_name(leaf))
            self._names = max(self._names, name if name <= _WIDEST_NAMES else 0)
            if isinstance(leaf.item, Tensor):
                self._types = max(self._types, min(len(_type(leaf.item)), _WIDEST_TYPES))
                if leaf.summary and _has_range(leaf.summary) and not is_small(leaf.item):
                    self._figures = tuple(map(max, self._figures, map(len, _figures(leaf.summary))))

    def _label(self, leaf: Leaf, indent: int) -> Span:
        name = _name(leaf)
        return doc.PLAIN, f"{name}{' ' * max(self._names - indent - columns(name), 0)}  "

    def unfolded(self, leaf: Leaf, indent: int) -> list[Node]:
        """For a value whose repr has several lines: a row that opens to them."""
        if not isinstance(leaf.item, Other) or (text := lines_of(leaf.item)) is None:
            return []
        head = Line([self._label(leaf, indent), (doc.TYPE, type(leaf.item.value).__name__)], unit="entry")
        return [Fold(head, lambda: [verbatim(text)], open=self.options.full)]

    def row(self, leaf: Leaf, indent: int, with_values: bool = False) -> list[Node]:
        item, spans = leaf.item, [self._label(leaf, indent)]
        if not isinstance(item, Tensor):
            shown = inline(item, self.options, _DRAWER_ROOM if self.options.full else _ROOM)
            whole = line_text(inline(item, self.options, _DRAWER_ROOM))
            drawer = None if whole == line_text(shown) else lambda: [Preformatted(whole)]
            if leaf.summary and isinstance(item, Tree):
                shown += [(doc.PLAIN, "  "), (doc.ALERT, f"{leaf.summary.nans:,} NaN")]
            return [Line([*spans, *shown], unit="entry", drawer=drawer)]

        spans.append((doc.TYPE, _type(item).ljust(self._types)))
        if content := self._content(leaf, item):
            spans += [(doc.PLAIN, "  "), *content]
        for badge in self.badges(leaf):
            spans += [(doc.PLAIN, "  "), badge]
        notes = [word for word in traits(item) if word not in self.shared]
        if (
            "complex" in item.dtype
            and leaf.summary
            and _has_range(leaf.summary)
            and not self._is_inline(item)
        ):
            notes.insert(0, "magnitudes")
        spans += [(doc.MUTED, "  " + " · ".join(notes))] if notes else []
        spans += statistics.alerts(leaf.summary) if leaf.summary and not leaf.tied_to else []
        line = Line([*spans[:-1], (spans[-1][0], spans[-1][1].rstrip())], unit="entry")
        if leaf.tied_to or not is_readable(item, self.scanner) or self._is_inline(item):
            return [line]
        if with_values and item.own_repr is None:
            return [Fold(line, partial(self._edge_items, item, indent + 2), open=True)]
        if leaf.is_flagged or item.own_repr is not None:
            return [line._replace(drawer=partial(self._table, leaf, item))]
        return [line._replace(drawer=partial(self._edge_items, item, 0))]

    def badges(self, leaf: Leaf) -> list[Span]:
        assert isinstance(leaf.item, Tensor)
        words = [f"tied to {leaf.tied_to.path}"] if leaf.tied_to else []
        words += ["frozen"] if leaf.role == "param" and not leaf.item.requires_grad else []
        words += ["buffer"] if leaf.role == "buffer" else []
        return [(doc.BADGE, wording.clipped(word, _LONGEST_NAME)) for word in words]

    def _is_inline(self, tensor: Tensor) -> bool:
        return is_small(tensor) and len(line_text(value_spans(tensor, self.options))) <= _ROOM

    def _content(self, leaf: Leaf, tensor: Tensor) -> list[Span]:
        summary = leaf.summary
        if leaf.tied_to:
            return []
        if tensor.own_repr is not None:
            return [(doc.PLAIN, wording.clipped(" ".join(tensor.own_repr.split()), _ROOM))]
        if self._is_inline(tensor):
            return value_spans(tensor, self.options)
        if summary is None:
            reason = unread(tensor, self.scanner)
            return [(doc.MUTED, reason)] if reason and reason not in self.shared else []
        if not _has_range(summary):
            return [(doc.PLAIN, statistics.in_words(summary, 3))]
        low, high, mean, std = _figures(summary)
        spark = statistics.sparkline(summary.histogram, _SPARK) if summary.histogram else ""
        return [
            (doc.PLAIN, f"{low:>{self._figures[0]}} "),
            (doc.SPARK, spark.ljust(_SPARK)),
            (doc.PLAIN, f" {high:<{self._figures[1]}}  μ {mean:<{self._figures[2]}}  σ {std}"),
        ]

    def _edge_items(self, tensor: Tensor, indent: int) -> list[Node]:
        assert tensor.values is not None and tensor.shape is not None
        options = self.options._replace(threshold=min(self.options.threshold, _VALUES_IN_DRAWER))
        if len(tensor.shape) > 2:
            options = options._replace(edgeitems=min(options.edgeitems, 2))
        return [values.brackets(values.excerpt(tensor.values, tensor.shape, options), self.width - indent)]

    def _table(self, leaf: Leaf, tensor: Tensor) -> list[Node]:
        nodes = tensor_body(tensor, leaf.summary, self.options, self.scanner, self.width)
        return [Rich(lambda: nodes)]


def _name(leaf: Leaf) -> str:
    name = printable(wording.clipped(leaf.name, _LONGEST_NAME))
    return name if name and name == name.strip() else f"'{name}'"


def _type(tensor: Tensor) -> str:
    return wording.tensor_type(wording.short_dtype(tensor.dtype), tensor.shape)


def _has_range(summary: Summary) -> bool:
    return bool(summary.finite) and not statistics.is_enumerated(summary) and summary.min != summary.max


def _figures(summary: Summary) -> list[str]:
    return [*statistics.range_and_mean(summary, 3), figure(summary.std, 3)]
