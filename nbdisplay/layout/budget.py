"""Fits a document to a page: colours while they fit, then plain text, then a count of the rest.

Elements cost a browser time even inside a closed fold, so every fold's body is paid for.
What is in sight is paid for first, then closed folds from the outside in.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from .. import document as doc
from ..document import Bars, Document, Fold, Gallery, Indented, Line, Node, Picture, Preformatted, Rich, Table
from .wording import counted

MAX_ELEMENTS = 10_000
MAX_BYTES = 1_000_000

# Upper bounds on the markup around each part, and what is kept for the frame, its styles and its script.
_SPAN_BYTES, _BADGE_BYTES, _BOX_BYTES, _CELL_BYTES, _BAR_BYTES = 36, 140, 130, 110, 110
_FRAME_BYTES = 25_000
_TYPICAL_LINE_BYTES = 110
_CHUNK_LINES = 200
_BOXED = frozenset({doc.BADGE, doc.ALERT, doc.ADDED, doc.REMOVED, doc.CHANGED})

Cost = tuple[int, int]
"""Elements and bytes."""
_ELISION: Cost = (3, 400)
_CHUNK: Cost = (5, 4 * _BOX_BYTES)


def fit(document: Document) -> Document:
    """A copy with every body made and every `Rich` node resolved."""
    page = _Page(document)
    nodes = page.fill(document.nodes, None)
    while page.waiting or page.minor:
        source, body = (page.waiting or page.minor).popleft()
        body += page.fill(source.stream(), source)
    return replace(document, nodes=nodes)


class _Page:
    def __init__(self, document: Document) -> None:
        self.bounded = document.bounded
        self.elements = self.bytes = 0
        self.waiting: deque[tuple[Fold, list[Node]]] = deque()
        self.minor: deque[tuple[Fold, list[Node]]] = deque()
        # The longer the document, the less goes on colour: being complete matters more.
        spare = MAX_BYTES - _FRAME_BYTES - _TYPICAL_LINE_BYTES * document.count
        self.rich_bytes = max(spare - 50_000, 300_000)
        self.rich_elements = MAX_ELEMENTS - 1500

    def fill(self, nodes: Iterable[Node], owner: Fold | None) -> list[Node]:
        fitted: list[Node] = []
        shown = 0
        remaining = iter(nodes)
        for node in remaining:
            placed = self._place(node)
            if placed is None:
                fitted += self._as_text(chain([node], remaining), owner, shown)
                break
            fitted += placed
            if owner and isinstance(node, Line | Fold):
                line = node.head if isinstance(node, Fold) else node
                shown += line.unit == owner.unit
                shown += node.count if isinstance(node, Fold) and node.unit == owner.unit else 0
        return fitted

    def _place(self, node: Node) -> Sequence[Node] | None:
        """The node in full colour, or None if there is no room for that."""
        if isinstance(node, Rich):
            # All of the rich form or none: its tables and pictures have no text of their own.
            contents = _resolved(node)
            return contents if self._buy(_total(map(_cost, contents))) else None
        if isinstance(node, Indented):
            return [Indented(self.fill(node.body, None))] if self._buy((4, 600)) else None
        if isinstance(node, Fold):
            return self._place_fold(node)
        if isinstance(node, Line) and node.drawer and self._has_room(_cost(node)):
            contents = _resolved(Rich(node.drawer))
            if self._buy(_total([_cost(node), (1, _BOX_BYTES), *map(_cost, contents)])):
                return [node._replace(drawer=lambda: contents)]
        if not self._buy(_cost(node)):
            return None
        return [node._replace(drawer=None) if isinstance(node, Line) else node]

    def _place_fold(self, fold: Fold) -> Sequence[Node] | None:
        if not self._buy(_total([_cost(fold.head), (3, 2 * _BOX_BYTES), _ELISION])):
            return None
        body: list[Node] = []
        if fold.open:
            body += self.fill(fold.stream(), fold)
        else:
            (self.minor if fold.minor else self.waiting).append((fold, body))
        return [replace(fold, make_body=lambda: body, _body=body)]

    def _has_room(self, cost: Cost) -> bool:
        within_bytes = not self.bounded or self.bytes + cost[1] <= self.rich_bytes
        return within_bytes and self.elements + cost[0] <= self.rich_elements

    def _buy(self, cost: Cost) -> bool:
        if not self._has_room(cost):
            return False
        self.elements += cost[0]
        self.bytes += cost[1]
        return True

    def _as_text(self, nodes: Iterable[Node], owner: Fold | None, shown: int) -> list[Node]:
        lines = doc.unfolded(nodes)
        chunks: list[list[str]] = []
        complete = False
        while not self.bounded or self.elements + _CHUNK[0] <= MAX_ELEMENTS - 50:
            chunk, complete = self._take(lines)
            shown += sum(owner is not None and unit == owner.unit for _, unit in chunk)
            if chunk:
                chunks.append([text for text, _ in chunk])
            if complete or len(chunk) < _CHUNK_LINES:
                break
        fitted = self._chunks(chunks)
        if not complete:
            left = counted(owner.count - shown, f"more {owner.unit}") if owner and owner.unit else None
            left = left or counted(1 + sum(1 for _ in lines), "more line")
            fitted.append(Line([(doc.MUTED, f"… {left} left out; full=True shows everything")]))
        return fitted

    def _take(self, lines: Iterator[tuple[str, str]]) -> tuple[list[tuple[str, str]], bool]:
        """The next chunk, as far as it fits, and whether it is the last."""
        chunk: list[tuple[str, str]] = []
        for line in islice(lines, _CHUNK_LINES):
            size = _text_bytes(line[0]) + 1 + (0 if chunk else _CHUNK[1])
            if self.bounded and self.bytes + size > MAX_BYTES - _FRAME_BYTES:
                return chunk, False
            self.bytes += size
            self.elements += 0 if chunk else _CHUNK[0]
            chunk.append(line)
        return chunk, len(chunk) < _CHUNK_LINES

    def _chunks(self, chunks: list[list[str]]) -> list[Node]:
        if len(chunks) == 1 or not self.bounded:
            return [Preformatted("\n".join(chain.from_iterable(chunks)))] if chunks else []
        folds: list[Node] = []
        for position, chunk in enumerate(chunks):
            first = position * _CHUNK_LINES + 1
            head = Line([(doc.MUTED, f"lines {first:,} to {first + len(chunk) - 1:,} of the rest")])
            folds.append(Fold(head, list, _body=[Preformatted("\n".join(chunk))]))
        return folds


def _resolved(node: Node) -> Sequence[Node]:
    return [part for each in node.make() for part in _resolved(each)] if isinstance(node, Rich) else [node]


def _total(costs: Iterable[Cost]) -> Cost:
    elements = size = 0
    for more_elements, more_bytes in costs:
        elements += more_elements
        size += more_bytes
    return elements, size


def _text_bytes(text: str) -> int:
    """At most five bytes stand for a character that markup must escape."""
    escaped = text.count("<") + text.count(">") + text.count("&") + text.count("'") + text.count('"')
    return (len(text) if text.isascii() else len(text.encode())) + 4 * escaped


def _span_cost(spans: Sequence[doc.Span]) -> Cost:
    roles = [role for role, _ in spans if role]
    badges = sum(role in _BOXED for role in roles)
    return len(roles), _text_bytes(doc.line_text(spans)) + _SPAN_BYTES * len(roles) + _BADGE_BYTES * badges


def _cost(node: Node) -> Cost:
    if isinstance(node, Line):
        frame = (2, 90) if node.note else (1, 35)
        return _total([frame, (0, 45 if node.tone else 0), _span_cost([*node.spans, *node.note])])
    if isinstance(node, Preformatted):
        return 1, _BOX_BYTES + _text_bytes(node.text)
    if isinstance(node, Picture):
        return 1, 2 * _BOX_BYTES + len(node.data) * 4 // 3 + _text_bytes(node.alt)
    if isinstance(node, Gallery):
        return _total([(1, _BOX_BYTES), *map(_cost, node.items)])
    if isinstance(node, Table):
        cells = [cell.content for row in node.rows for cell in row]
        bars = [label for cell in cells if isinstance(cell, Bars) for label in ("", *cell.labels)]
        rows = len(node.rows)
        return _total([
            (2 + rows + len(cells), 2 * _BOX_BYTES + 45 * rows + _CELL_BYTES * len(cells)),
            _span_cost([cell for cell in cells if not isinstance(cell, Bars)]),
            (len(bars), _BAR_BYTES * len(bars) + _text_bytes("".join(bars))),
        ])  # fmt: skip
    assert isinstance(node, Fold), node
    return _total([_cost(node.head), (3, 2 * _BOX_BYTES), *map(_cost, node.body)])
