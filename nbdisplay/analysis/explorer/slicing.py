"""A place in a tensor: which indices are selected, which axes are in sight, and where the cursor is."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...model.tensor import Index

Box = tuple[range, ...]
"""Some indices along each axis, in the order in which they are shown."""

_INTEGER = re.compile(r"[-+]?\s*[0-9](?:_?[0-9]){0,30}")
_BRACKETED = re.compile(r"[^:,]*\[(.*)\](?:\.T)?|\((.*)\)", re.DOTALL)
_LONGEST = 2000


class Place(NamedTuple):
    shape: Index
    selected: Box
    cursor: Index
    """Always among the selected indices."""
    down: int | None
    across: int | None
    """The axes of the table's rows and columns. A vector has only `across`, and a scalar neither."""

    @property
    def axes(self) -> list[int]:
        return [axis for axis in (self.down, self.across) if axis is not None]

    @property
    def others(self) -> list[int]:
        """The axes that are out of sight, and have more than one index to choose from."""
        return [axis for axis, kept in enumerate(self.selected) if axis not in self.axes and len(kept) > 1]

    @property
    def plane(self) -> Box:
        """The slice: all that is selected along the axes in sight, at the cursor's index on the others."""
        return tuple(
            kept if axis in self.axes else range(at, at + 1)
            for axis, (kept, at) in enumerate(zip(self.selected, self.cursor))
        )

    def position(self, axis: int) -> int:
        """How many selected indices come before the cursor."""
        return self.selected[axis].index(self.cursor[axis])

    def block(self, sizes: Sequence[int]) -> Box:
        """The part of the slice that holds the cursor, if each axis in sight is cut into parts this long."""
        box = list(self.plane)
        for axis, size in zip(self.axes, sizes):
            start = self.position(axis) // size * size
            box[axis] = box[axis][start : start + size]
        return tuple(box)

    def at(self, index: Sequence[int]) -> Place:
        """With the cursor there. An axis whose selection lacks the index is selected whole."""
        selected = [kept if at in kept else range(n) for kept, at, n in zip(self.selected, index, self.shape)]
        return self._replace(selected=tuple(selected), cursor=tuple(index))

    def moved(self, axis: int, steps: int) -> Place:
        kept = self.selected[axis]
        at = kept[min(max(self.position(axis) + steps, 0), len(kept) - 1)]
        return self._replace(cursor=(*self.cursor[:axis], at, *self.cursor[axis + 1 :]))

    def slid(self, axis: int, index: int) -> Place:
        """At the selected index that is nearest to `index`."""
        return self.moved(axis, round((index - self.cursor[axis]) / self.selected[axis].step))

    def with_rows(self, axis: int | None) -> Place:
        if axis != self.across:
            return self._replace(down=axis)
        return self._replace(down=axis, across=self._spare(axis) if self.down is None else self.down)

    def with_columns(self, axis: int) -> Place:
        return self._replace(down=self.across if axis == self.down else self.down, across=axis)

    def _spare(self, taken: int | None) -> int:
        return [axis for axis in (*range(len(self.shape)), *self.others) if axis != taken][-1]

    def sliced(self, text: str) -> Place:
        """An integer puts the cursor on its axis out of sight. With nothing but integers, it only moves."""
        parts = parse_slice(text, self.shape)
        free = [axis for axis, part in enumerate(parts) if isinstance(part, range)]
        cursor = [
            part if isinstance(part, int) else at if part == kept else part[0]
            for part, kept, at in zip(parts, self.selected, self.cursor)
        ]
        if not free:
            return self.at(cursor)
        selected = tuple(part if isinstance(part, range) else range(n) for part, n in zip(parts, self.shape))
        is_kept = set(self.axes) <= set(free) and len(self.axes) == min(len(free), 2)
        down, across = (self.down, self.across) if is_kept else _last_two(free, selected)
        return Place(self.shape, selected, tuple(cursor), down, across)

    def jumped(self, text: str) -> Place:
        """`text` is a whole index, or only a row and a column."""
        items = _items(text)
        axes = range(len(self.shape)) if len(items) == len(self.shape) else self.axes
        if len(items) != len(axes):
            short = f", or {len(self.axes)} for the axes in sight" if len(self.axes) < len(self.shape) else ""
            raise ValueError(f"an index needs a number for each axis: {len(self.shape)} of them{short}")
        index = list(self.cursor)
        for axis, item in zip(axes, items):
            index[axis] = _index(item, axis, self.shape[axis])
        return self.at(index)


def start(shape: Sequence[int]) -> Place:
    whole = tuple(map(range, shape))
    return Place(tuple(shape), whole, (0,) * len(shape), *_last_two(range(len(shape)), whole))


def _last_two(axes: Sequence[int], selected: Box) -> list[int | None]:
    """Axes with one index are shown only for lack of others."""
    chosen: list[int | None] = [*sorted(sorted(axes, key=lambda axis: len(selected[axis]) > 1)[-2:])]
    return [None, None, *chosen][-2:]


def parse_slice(text: str, shape: Sequence[int]) -> list[int | range]:
    """NumPy's basic indexing, for each axis: integers, `start:stop:step` and `...`. Nothing is evaluated."""
    items = _items(text)
    if items.count("...") > 1:
        raise ValueError("a slice can have only one ...")
    given = len(items) - items.count("...")
    if given > len(shape):
        raise ValueError(f"too many indices: {given}, for a tensor of rank {len(shape)}")
    gap = items.index("...") if "..." in items else len(items)
    items[gap : gap + 1] = [":"] * (len(shape) - given)
    return [
        (_range if ":" in item else _index)(item, axis, length)
        for axis, (item, length) in enumerate(zip(items, shape))
    ]


def _items(text: str) -> list[str]:
    if len(text) > _LONGEST:
        raise ValueError(f"that is too long for an index: {len(text):,} characters")
    text = text.strip()
    if match := _BRACKETED.fullmatch(text):
        text = (match[1] or match[2] or "").strip()
    return [item.strip() for item in text.removesuffix(",").split(",")] if text else []


def _integer(text: str) -> int:
    if not _INTEGER.fullmatch(text):
        raise ValueError(f"{text!r} is not a whole number; use integers, start:stop:step and ...")
    return int("".join(text.split()))


def _index(text: str, axis: int, length: int) -> int:
    at = _integer(text)
    if not -length <= at < length:
        raise ValueError(f"index {at} is out of bounds for axis {axis}, of length {length}")
    return at % length


def _range(text: str, axis: int, length: int) -> range:
    bounds = [None if each.strip() in ("", "None") else _integer(each.strip()) for each in text.split(":")]
    if len(bounds) > 3:
        raise ValueError(f"{text!r} has too many colons; a range is start:stop:step")
    if bounds[2:] == [0]:
        raise ValueError(f"the step of {text!r} cannot be zero")
    kept = range(length)[slice(*bounds)]
    if not kept:
        raise ValueError(f"{text!r} selects nothing along axis {axis}, of length {length}")
    return kept if len(kept) > 1 else range(kept[0], kept[0] + 1)
