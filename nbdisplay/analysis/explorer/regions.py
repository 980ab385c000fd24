"""Reads a part of a tensor and nothing else, and decides how large a part is quick to read."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from ...model.held import Held, piece_of
from ...model.summary import Occurrences, Summary
from ...model.tensor import Array, Index, Piece, Tensor, Values, boxes
from ..tensors.pooling import Pooled, pool
from ..tensors.statistics import summarize
from .slicing import Box, Place

T = TypeVar("T")

PAGE_ROWS, PAGE_COLUMNS = 16, 8
_WIDEST_PAGE = 10
_PART_VALUES = 2**22
_WINDOW_VALUES = {"memory": 2**22, "device": 2**20, "disk": 2**18, "deferred": 2**18}
# Work is counted in the values that could be scanned in the same time.
_MOST_WORK = 2**23
_CHUNK_WORK = 2**17
_LINES = {"memory": (64, 8), "disk": (4096, 2**13)}
"""The bytes that come with any one value, and the work of fetching them."""


def size_of(box: Box) -> int:
    return math.prod(map(len, box))


def read(values: Values, box: Box) -> Array:
    taken = values.take([kept if kept.step > 0 else kept[::-1] for kept in box])
    return taken[tuple(slice(None, None, 1 if kept.step > 0 else -1) for kept in box)]


class Region(Values):
    """A lazy view of a box of other values. Its own indices count from the box's first corner."""

    def __init__(self, values: Values, box: Box) -> None:
        self.values, self.box = values, box
        self.cost, self.place, self.numeric = size_of(box), values.place, values.numeric

    def index_of(self, position: Sequence[int]) -> Index:
        return tuple(kept[at] for kept, at in zip(self.box, position))

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        spans = tuple(kept[each[0] : each[-1] + 1] for kept, each in zip(self.box, indices))
        return Held(read(self.values, spans)).take([[at - each[0] for at in each] for each in indices])

    def parts(self) -> Iterator[tuple[float, Box]]:
        """Boxes of its own indices in row-major order, cut between a store's chunks, and the share done."""
        chunks = self.values.chunks or [1] * len(self.box)
        # A step leaves fewer of our indices in each chunk.
        grain = [max(1, chunk // abs(kept.step)) for chunk, kept in zip(chunks, self.box)]
        leads = [kept.start % size if kept.step == 1 else 0 for kept, size in zip(self.box, grain)]
        grid = [-(-(lead + len(kept)) // size) for lead, kept, size in zip(leads, self.box, grain)]
        done = 0
        for cells in boxes(grid, max(1, _PART_VALUES // math.prod(chunks))):
            part = tuple(
                range(max(cell.start * size - lead, 0), min(cell.stop * size - lead, len(kept)))
                for cell, size, lead, kept in zip(cells, grain, leads, self.box)
            )
            done += size_of(part)
            yield done / self.cost, part

    def piece(self, part: Box) -> Piece:
        box = tuple(kept[each.start : each.stop] for kept, each in zip(self.box, part))
        return piece_of(read(self.values, box), tuple(each.start for each in part))

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        return ((done, work([self.piece(part)])) for done, part in self.parts())


def page_sizes(place: Place) -> list[int]:
    """How many indices of each axis in sight one table shows. A vector is wrapped into rows."""
    if place.down is None or place.across is None:
        return [PAGE_ROWS * PAGE_COLUMNS] * len(place.axes)
    width = len(place.selected[place.across])
    return [PAGE_ROWS, width if width <= _WIDEST_PAGE else PAGE_COLUMNS]


def paged_axes(place: Place) -> list[int]:
    return [axis for axis, size in zip(place.axes, page_sizes(place)) if len(place.selected[axis]) > size]


def turned(place: Place, down: int, across: int) -> Place:
    """Some pages further down and across. It stops at the last page."""
    steps = [down, across] if place.down is not None else [down + across]
    for axis, size, pages in zip(place.axes, page_sizes(place), steps):
        last = (len(place.selected[axis]) - 1) // size
        if 0 <= place.position(axis) // size + pages <= last:
            place = place.moved(axis, pages * size)
    return place


def window_box(values: Values, place: Place) -> Box:
    """The whole slice if that is quick to read, else a block of whole pages that holds the cursor."""
    plane, most = place.plane, _WINDOW_VALUES[values.place]
    lengths = [len(plane[axis]) for axis in place.axes]

    def measure(sizes: Sequence[int]) -> tuple[int, int]:
        # At the first corner, so that the size stays the same as the cursor moves.
        box = place.at([kept[0] for kept in plane]).block(sizes)
        return size_of(box), _work(values, box)

    sizes = page_sizes(place)
    # More of the chunks that one page needs anyway costs nothing.
    allowed = max(_MOST_WORK, measure(sizes)[1])
    if size_of(plane) <= most and _work(values, plane) <= allowed:
        return plane
    while True:
        short = sorted((at for at, size in enumerate(sizes) if size < lengths[at]), key=sizes.__getitem__)
        for at in short:
            doubled = [size * 2 if each == at else size for each, size in enumerate(sizes)]
            size, work = measure(doubled)
            if size <= most and work <= allowed:
                sizes = doubled
                break
        else:
            return place.block(sizes)


def _work(values: Values, box: Box) -> int:
    """Of fetching a box, from a store's chunks, a file's pages or the memory's cache lines."""
    if (chunk := math.prod(values.chunks)) > 1:
        touched = [
            min(len(kept), abs(kept[-1] // length - kept[0] // length) + 1)
            for kept, length in zip(box, values.chunks)
        ]
        return math.prod(touched) * (chunk + _CHUNK_WORK)
    if not values.strides or values.place not in _LINES:
        return 0
    line, work = _LINES[values.place]
    lines, reach = 1, 0
    for stride, length in sorted((abs(s * kept.step), len(kept)) for s, kept in zip(values.strides, box)):
        if stride <= line:
            reach += stride * (length - 1)
        else:
            lines *= length
    # Lines that follow each other are fetched ahead, and cost little.
    return lines * work + reach * lines // line * (work // 16)


class Window(NamedTuple):
    box: Box
    axes: list[int]
    array: Array
    """With only the axes in sight, rows first."""
    summary: Summary | None
    """The places in it are the tensor's own indices."""
    pooled: Pooled | None

    def part(self, box: Box) -> Array:
        cuts = []
        for axis in self.axes:
            first = self.box[axis].index(box[axis][0])
            cuts.append(slice(first, first + len(box[axis])))
        return self.array[tuple(cuts)]


def read_window(tensor: Tensor, box: Box, axes: list[int], measured: bool) -> Window:
    assert tensor.values is not None
    hidden = [axis for axis in range(len(box)) if axis not in axes]
    array = read(tensor.values, box).transpose(*hidden, *axes).reshape([len(box[axis]) for axis in axes])
    if not (measured and tensor.values.numeric and array.size > 1):
        return Window(box, axes, array, None, None)
    held = Held(array if array.flags.c_contiguous else array.copy())
    summary = summarize(Tensor("", array.shape, tensor.dtype, held))
    for kind, (number, first) in summary.nonfinite.items():
        within = dict(zip(axes, first))
        index = tuple(kept[within.get(axis, 0)] for axis, kept in enumerate(box))
        summary.nonfinite[kind] = Occurrences(number, index)
    return Window(box, axes, held.array, summary, pool(held, summary))
