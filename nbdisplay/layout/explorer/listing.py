"""What the explorer's lists have in common: one line for each item, and more for the one that is picked."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ... import document as doc
from ...analysis.explorer.catalog import Catalog, Query
from ...analysis.tensors.statistics import Progress
from ...document import Line, Node
from ...model.tensor import Array, Tensor
from .. import wording

_BAR = 20
STATIC_NOTE = Line([(doc.MUTED, "a static view: the explorer needs a running kernel and ipywidgets")])


class Member(NamedTuple):
    """A tensor that can be opened."""

    tensor: Tensor
    title: str
    expression: str


class Neighbours(NamedTuple):
    title: str
    items: Sequence[object]
    """For `Listing.neighbour`."""


class Row(NamedTuple):
    line: Line
    target: int | Member | None
    """Where a click on it leads: to an item of the list, or into a tensor."""


class Listing(ABC):
    catalog: Catalog
    noun: str
    kind_noun = ""
    """What the catalog's kinds are called."""
    hint = ""
    """For the empty search box."""
    has_neighbours = False

    @abstractmethod
    def header(self) -> Sequence[Node]: ...

    @abstractmethod
    def lines(self, numbers: Sequence[int], query: Query) -> Sequence[Line]: ...

    @abstractmethod
    def details(self, number: int) -> Sequence[Node] | Member: ...

    def first_pick(self) -> int | None:
        """The item to open on, if one stands out."""
        return None

    def neighbours(self, number: int) -> Sequence[Neighbours]:
        return ()

    def neighbour(self, item: object) -> Row:
        raise TypeError(f"a {self.noun} has no neighbours")

    def due(self, query: Query, numbers: Array) -> Sequence[int]:
        """The items that must be scanned before these can be arranged."""
        return ()

    def wanted(self, numbers: Sequence[int]) -> Sequence[int]:
        """The items of a page whose lines would say more after a scan."""
        return ()

    def scan(self, numbers: Sequence[int], progress: Progress) -> None:
        raise TypeError(f"a {self.noun} cannot be scanned")

    def count(self, matches: int) -> Line:
        whole = wording.counted(self.catalog.size, self.noun)
        if not matches and self.catalog.size:
            return Line([(doc.BADGE, f"no match among {whole}")])
        return Line([(doc.MUTED, whole if matches == self.catalog.size else f"{matches:,} of {whole}")])


def counted_choices(counts: Mapping[str, int]) -> list[tuple[str, str]]:
    return [(f"{doc.printable(wording.clipped(name, 60))} ({n:,})", name) for name, n in counts.items()]


def heading(title: str, count: int) -> Line:
    return Line([(doc.TITLE, title), (doc.MUTED, f" {count:,}" if count else " none")])


def columns(lines: Sequence[Line]) -> tuple[list[Line], list[Line]]:
    """The lines and their margins apart, so that a narrow pane can cut each on its own."""
    code = [Line(line.spans, tone=line.tone) for line in lines]
    notes = [Line(line.note, tone=line.tone) for line in lines]
    return code, notes if any(line.note for line in lines) else []


def message(text: str, is_error: bool = False) -> Line:
    return Line([(doc.ALERT if is_error else doc.PLAIN, wording.clipped(text, 300))])


def progress_line(label: str, done: float) -> Line:
    bar = f"{'█' * int(done * _BAR):░<{_BAR}}"
    return Line([(doc.SPARK, bar), (doc.MUTED, f" {int(done * 100)}% {label}")])
