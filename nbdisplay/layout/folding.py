"""Decides which folds start open."""

from collections.abc import Iterable, Sequence

from .. import document as doc
from ..document import Fold, Indented, Line, Node, Preformatted, Rich

SCREEN = 52
"""The lines that an outline aims to stay within."""


def open_to_fit(nodes: Sequence[Node], width: int, lines: int = SCREEN) -> None:
    """Open the folds that hold the most, while what they show fits."""
    lines -= _height(nodes, width)
    waiting = list(_closed(nodes))
    while waiting and lines > 0:
        fold = max(waiting, key=lambda each: each.count)
        waiting.remove(fold)
        if not fold.minor and (more := _height(fold.body, width) + bool(fold.tail)) <= lines:
            fold.open = True
            lines -= more
            waiting += _closed(fold.body)


def open_to_depth(nodes: Sequence[Node], depth: int) -> None:
    level = list(_closed(nodes))
    for _ in range(depth):
        if not level:
            break
        for fold in level:
            fold.open = True
        level = [inner for fold in level for inner in _closed(fold.body)]


def has_closed(nodes: Sequence[Node]) -> bool:
    return any(True for _ in _closed(nodes))


def _closed(nodes: Iterable[Node]) -> Iterable[Fold]:
    """The closed folds that are in sight."""
    for node in nodes:
        if isinstance(node, Fold) and not node.open:
            yield node
        elif isinstance(node, Fold | Indented):
            yield from _closed(node.body)


def _height(nodes: Iterable[Node], width: int) -> int:
    height = 0
    for node in nodes:
        if isinstance(node, Line):
            # Allow for the indent, and for a wrap that comes early.
            text = doc.line_text([*node.spans, *(span for span in node.note if span[0] != doc.ASIDE)])
            height += 1 + (len(text) + 12) // max(width - 12, 1)
        elif isinstance(node, Fold):
            height += _height([node.head], width)
            height += _height(node.body, width) + bool(node.tail) if node.open else 0
        elif isinstance(node, Indented):
            height += _height(node.body, width)
        elif isinstance(node, Rich):
            height += _height(node.plain, width)
        elif isinstance(node, Preformatted):
            height += node.text.count("\n") + 1
    return height
