"""What a view says, in a form that either medium can write: lines of spans, folds, tables, pictures."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wcwidth import wcswidth

Span = tuple[str, str]
"""A role and its text."""

PLAIN = ""
TITLE = "title"
MUTED = "muted"
ASIDE = "aside"
"""A note that text leaves out if the margin has no room for it."""
KEYWORD = "keyword"
OP = "op"
TYPE = "type"
PARAM = "param"
LITERAL = "literal"
SPARK = "spark"
BADGE = "badge"
ALERT = "alert"
ADDED = "added"
REMOVED = "removed"
CHANGED = "changed"
VERBATIM = "verbatim"
"""Plain text that keeps its tabs and line breaks."""


class Line(NamedTuple):
    spans: Sequence[Span]
    note: Sequence[Span] = ()
    """For the right margin."""
    unit: str = ""
    """What it counts as when it is left out, such as "op"."""
    drawer: Callable[[], Sequence[Node]] | None = None
    """Details that a click reveals. Text leaves them out."""
    tone: str = PLAIN
    """For the whole line: a tint (ALERT, ADDED, REMOVED or CHANGED), or MUTED to dim it."""


@dataclass(slots=True, eq=False)
class Fold:
    """A line that opens to more. Its body is made only when it is needed."""

    head: Line
    make_body: Callable[[], Iterable[Node]]
    open: bool = False
    tail: str = ""
    """The line that ends it, if it is a block of code."""
    count: int = 0
    unit: str = ""
    minor: bool = False
    """It opens only on request, and is the first to lose its colours."""
    _body: Sequence[Node] | None = None

    @property
    def body(self) -> Sequence[Node]:
        if self._body is None:
            self._body = list(self.make_body())
        return self._body

    def stream(self) -> Iterable[Node]:
        """The body, which is not kept if it has yet to be made."""
        return self.make_body() if self._body is None else self._body

    @property
    def step(self) -> int:
        """How far the body is indented."""
        return 4 if self.tail else 2


class Indented(NamedTuple):
    """Leaves room on the left for the markers of folds."""

    body: Sequence[Node]


class Preformatted(NamedTuple):
    """Lines that are already aligned and safe to print."""

    text: str
    alerts: str = ""
    """A pattern for the words to highlight."""


class Bars(NamedTuple):
    heights: Sequence[float]
    """From 0 to 1."""
    labels: Sequence[str]


class Cell(NamedTuple):
    content: Span | Bars
    tint: float = 0.0
    """From -1 to 1."""


class Table(NamedTuple):
    """The first row is the header."""

    rows: Sequence[Sequence[Cell]]
    numeric: bool = True
    """Right-aligned, with the first column as a header too."""


class Picture(NamedTuple):
    data: bytes
    width: int
    height: int
    alt: str
    format: str = "png"


class Gallery(NamedTuple):
    """Items that sit side by side, as many as fit."""

    items: Sequence[Table | Picture | Line]
    tight: bool = False


class Rich(NamedTuple):
    """One content in two forms: one for a page, made on demand, and one for text."""

    make: Callable[[], Sequence[Node]]
    plain: Sequence[Node] = ()


Node = Line | Fold | Indented | Preformatted | Table | Picture | Gallery | Rich


@dataclass(slots=True)
class Document:
    nodes: Sequence[Node]
    width: int | None = None
    """Where text wraps and its margin lies. With None, it has neither."""
    footer: Sequence[Node] = ()
    """For text only: how to open what a page opens with a click."""
    count: int = 0
    """About how many lines it has with every fold open."""
    bounded: bool = True
    brief: bool = False
    """Whether text serves a notebook as well as a page would."""
    searchable: bool = False


def unfolded(nodes: Iterable[Node], indent: int = 0) -> Iterator[tuple[str, str]]:
    """The text and the unit of each line, with every fold open and no margin."""
    margin = " " * indent
    for node in nodes:
        if isinstance(node, Line):
            yield margin + line_text(node.spans), node.unit
        elif isinstance(node, Fold):
            yield margin + line_text(node.head.spans), node.head.unit
            yield from unfolded(node.stream(), indent + node.step)
            if node.tail:
                yield margin + node.tail, ""
        elif isinstance(node, Indented):
            yield from unfolded(node.body, indent + 2)
        elif isinstance(node, Preformatted):
            yield from ((margin + line, "") for line in node.text.split("\n"))
        elif isinstance(node, Rich):
            yield from unfolded(node.plain, indent)


def line_text(spans: Sequence[Span]) -> str:
    text = "".join([span[1] for span in spans])
    return text if text.isprintable() else "".join([span_text(span) for span in spans])


def span_text(span: Span) -> str:
    role, text = span
    return _CONTROLS_BUT_BREAKS.sub(_escape, text) if role == VERBATIM else printable(text)


_UNSAFE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_CONTROLS = re.compile(f"[\t\n{_UNSAFE}]")
_CONTROLS_BUT_BREAKS = re.compile(f"[{_UNSAFE}]")


def printable(text: str) -> str:
    """Spell out the characters that would move a cursor, reorder text or fail to encode."""
    return text if text.isprintable() else _CONTROLS.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def columns(text: str) -> int:
    """The width of printable text in a terminal."""
    return len(text) if text.isascii() else max(int(wcswidth(text)), 0)
