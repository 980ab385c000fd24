"""Decides which folds start open."""

from collections.abc import Iterable, Iterator, Sequence

from .. import document as doc
from ..document import Fold, Indented, Line, Node, Preformatted, Rich

SCREEN = 52
"""The lines that an outline aims to stay within."""


def open_to_fit(nodes: Sequence[Node], width: int, lines: int = SCREEN, least: float = 0.0) -> None:
    """Open the folds that stand for the most, while what they show fits.

    The first of twelve equal layers stands for them all, so it opens before anything beside them.
    A fold with less than the share `least` of the whole stays closed.
    """
    lines -= _height(nodes, width, 0)
    waiting = list(_shares(nodes, 1.0, 0))
    while waiting and lines > 0:
        share, indent, fold = choice = max(waiting, key=lambda each: each[0])
        if share < least:
            break
        waiting.remove(choice)
        if (
            indent <= width // 3
            and (more := _height(fold.body, width, indent, lines) + bool(fold.tail)) <= lines
        ):
            fold.open = True
            lines -= more
            waiting += _shares(fold.body, share, indent)
        elif least:
            # A detail that is open beside a main part that is not would only distract.
            least = max(least, share / 2)


def _shares(nodes: Sequence[Node], share: float, indent: int) -> Iterator[tuple[float, int, Fold]]:
    """Each fold that may open, with its share of the whole and the indent of its body."""
    folds = [node for node in nodes if isinstance(node, Fold) and not node.minor]
    loose = sum(isinstance(node, Line) and node.unit == "op" for node in nodes)
    total = max(loose + sum(fold.count for fold in folds), 1)
    for fold in folds:
        if fold.open:
            yield from _shares(fold.body, share * fold.count / total, indent + fold.step)
        else:
            yield share * fold.count / total, indent + fold.step, fold
    for node in nodes:
        if isinstance(node, Indented):
            yield from _shares(node.body, share, indent + 2)


def open_to_depth(nodes: Sequence[Node], depth: int) -> None:
    """Minor folds, such as the list of parameters, count as the deepest level."""
    level = list(_closed(nodes))
    for _ in range(depth):
        if not level:
            break
        opening = [fold for fold in level if not fold.minor] or level
        for fold in opening:
            fold.open = True
        level = list(_closed(level))


def closed_folds(nodes: Sequence[Node]) -> list[Fold]:
    """The closed folds that are in sight."""
    return list(_closed(nodes))


def has_closed(nodes: Sequence[Node]) -> bool:
    return any(True for _ in _closed(nodes))


def _closed(nodes: Iterable[Node]) -> Iterable[Fold]:
    for node in nodes:
        if isinstance(node, Fold) and not node.open:
            yield node
        elif isinstance(node, Fold | Indented):
            yield from _closed(node.body)


def _height(nodes: Iterable[Node], width: int, indent: int, most: int = SCREEN * 100) -> int:
    """About how many lines of text they take. Counting stops past `most`."""
    height = 0
    for node in nodes:
        if isinstance(node, Line):
            text = doc.line_text([*node.spans, *(span for span in node.note if span[0] != doc.ASIDE)])
            over = indent + len(text) + 2 * bool(node.note) - width
            # A line breaks at a separator, so the lines of a wrapped one are not full.
            height += 1 if over <= 0 else 2 + (over + 8) // max(width - indent - 16, 1)
        elif isinstance(node, Fold):
            height += _height([node.head], width, indent + (0 if node.open or not node.tail else 4))
            height += _height(node.body, width, indent + node.step) + bool(node.tail) if node.open else 0
        elif isinstance(node, Indented):
            height += _height(node.body, width, indent + 2)
        elif isinstance(node, Rich):
            height += _height(node.plain, width, indent)
        elif isinstance(node, Preformatted):
            height += node.text.count("\n") + 1
        if height > most:
            break
    return height


def how_to_open(scope: str) -> list[Node]:
    """The footer of a text with closed folds. `scope` is an example, if there is one."""
    example = f'scope="{scope}", ' if scope else ""
    return [Line([(doc.MUTED, f"▸ opens with nd.show(…, {example}depth=N or full=True)")])]
