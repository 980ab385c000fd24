"""Writes a document for a terminal."""

import re
from collections.abc import Iterable, Sequence

from .. import document as doc
from ..document import Document, Fold, Indented, Line, Node, Preformatted, Rich, Span, columns, line_text

# The terminal's own 16 colours, which its theme keeps readable.
_COLOURS = {
    doc.TITLE: "1",
    doc.MUTED: "2",
    doc.ASIDE: "2",
    doc.KEYWORD: "35",
    doc.OP: "1;34",
    doc.TYPE: "32",
    doc.PARAM: "35",
    doc.LITERAL: "33",
    doc.SPARK: "34",
    doc.BADGE: "36",
    doc.ALERT: "1;31",
    doc.ADDED: "1;32",
    doc.REMOVED: "1;31",
    doc.CHANGED: "1;4;33",
}
_BREAKS = re.compile(r", | · | = |  +")
_SOLID = (doc.ALERT, doc.BADGE, doc.SPARK)
_HANG = 4


def render_text(document: Document, colour: bool = False) -> str:
    writer = _Writer(document.width, colour)
    writer.write(document.nodes, 0)
    writer.write(document.footer, 0)
    return "\n".join(writer.lines)


def _paint(role: str, text: str) -> str:
    return f"\x1b[{_COLOURS[role]}m{text}\x1b[0m" if role in _COLOURS and text else text


class _Writer:
    def __init__(self, width: int | None, colour: bool) -> None:
        self.lines: list[str] = []
        self.width = width
        self.colour = colour

    def write(self, nodes: Iterable[Node], indent: int) -> None:
        margin, add = " " * indent, self.lines.append
        bare = self.width is None and not self.colour
        for node in nodes:
            if type(node) is Line:
                if bare and not node.note:
                    add(margin + line_text(spans) if (spans := node.spans) else "")
                else:
                    self._line(margin, node.spans, node.note, node.tone)
            elif type(node) is Rich:
                self.write(node.plain, indent)
            elif type(node) is Preformatted:
                text = margin + node.text.replace("\n", "\n" + margin) if indent else node.text
                if self.colour and node.alerts:
                    text = re.sub(node.alerts, lambda match: _paint(doc.ALERT, match[0]), text)
                add(text)
            elif type(node) is Fold:
                self._fold(node, indent)
            elif type(node) is Indented:
                self.write(node.body, indent + 2)

    def _fold(self, fold: Fold, indent: int) -> None:
        spans, margin = fold.head.spans, " " * indent
        if not (fold.open and fold.tail):
            margin = margin[2:] + ("▾ " if fold.open else "▸ ")
        if fold.tail and not fold.open:
            spans = [*spans, (doc.PLAIN, f" … {fold.tail}")]
        self._line(margin, spans, fold.head.note, fold.head.tone)
        if fold.open:
            self.write(fold.stream(), indent + fold.step)
            if fold.tail:
                self.lines.append(" " * indent + fold.tail)

    def _line(self, margin: str, spans: Sequence[Span], note: Sequence[Span], tone: str) -> None:
        if self.colour and tone == doc.MUTED:
            spans = [(role if role == doc.VERBATIM else tone, text) for role, text in spans]
        text = line_text(spans)
        start = 0
        for stop in self._breaks(spans, text, len(margin)):
            self.lines.append(margin + self._styled(spans, text, start, len(text[:stop].rstrip())))
            margin = margin if start else " " * (len(margin) + _HANG)
            start = stop
        line = margin + self._styled(spans, text, start, len(text)) if text else ""
        if note:
            note_text = line_text(note)
            gap = (self.width or 0) - len(margin) - columns(text[start:]) - columns(note_text)
            if gap < 2 and self.width:
                self.lines.append(line)
                if note[0][0] == doc.ASIDE:
                    return
                line, gap = "", max(0, self.width - columns(note_text))
            line += " " * max(gap, 2) + self._styled(note, note_text, 0, len(note_text))
        self.lines.append(line)

    def _breaks(self, spans: Sequence[Span], text: str, indent: int) -> list[int]:
        """Where continuation lines start: after the last separator that fits."""
        if (
            self.width is None
            or (len(text) + indent) * 2 <= self.width
            or columns(text) + indent <= self.width
        ):
            return []
        breaks: list[int] = []
        start = last = 0
        solid = "".join(
            [
                "x" * len(part) if span[0] in _SOLID else part
                for span in spans
                for part in [doc.span_text(span)]
            ]
        )
        stops = [match.end() for match in _BREAKS.finditer(solid) if not _in_type(text, match.start())]
        for stop in [*stops, len(text)]:
            room = self.width - indent - (_HANG if breaks else 0)
            if last > start and columns(text[start:stop].rstrip()) > room:
                breaks.append(start := last)
            last = stop
        return breaks

    def _styled(self, spans: Sequence[Span], text: str, start: int, stop: int) -> str:
        if not self.colour:
            return text[start:stop]
        parts, position = [], 0
        for span in spans:
            part = doc.span_text(span)
            parts.append(_paint(span[0], part[max(start - position, 0) : max(stop - position, 0)]))
            position += len(part)
        return "".join(parts)


def _in_type(text: str, position: int) -> bool:
    """Whether `position` is inside a short bracket, such as a shape, which reads badly when split."""
    opened = text.rfind("[", max(0, position - 32), position)
    return opened >= 0 and 0 <= text.find("]", opened) - position < 32
