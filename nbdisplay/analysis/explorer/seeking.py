"""Finds the next NaN or Inf of a tensor, and where its minimum or maximum lies."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...model.tensor import Array, Index, Piece, Values
from ..tensors.distribution import real_valued
from ..tensors.statistics import Progress
from .regions import Region, size_of
from .slicing import Box

QUICK = 2**24
"""Up to this many values in memory are searched at once."""


class Extreme(NamedTuple):
    value: Any
    at: Index


def is_quick(values: Values) -> bool:
    return values.place in ("memory", "device") and values.cost <= QUICK


def next_nonfinite(values: Values, shape: Index, after: Index, progress: Progress) -> Index | None:
    """The first NaN or Inf past `after` in row-major order, or else the first of all."""
    # A sparse or broadcast tensor has far fewer values to scan than to walk through.
    if is_quick(values) or values.cost < math.prod(shape):
        found: list[Index] = []
        for done, batch in values.scan(partial(_around, after=after)):
            found += batch
            progress(done)
        if not found or not values.repeated_axes:
            return min(found, key=lambda index: (index <= after, index), default=None)
    whole = Region(values, tuple(map(range, shape)))
    read, best = 0, None
    for start in (after, None):
        for _, part in whole.parts():
            first, last = (tuple(each[end] for each in part) for end in (0, -1))
            # Chunks that lie side by side share rows, so a later one may hold an earlier index.
            if (best is not None and first > best) or (start is None and first > after):
                break
            if start is not None and last <= start:
                continue
            hit = _first_bad(whole.piece(part), start)
            best = min([each for each in (best, hit) if each is not None], default=None)
            read += size_of(part)
            progress(min(read / whole.cost, 1))
        if best is not None:
            break
    return best


def _around(pieces: Iterable[Piece], after: Index) -> list[Index]:
    """Of each piece, the first bad index and the first past `after`."""
    found: list[Index | None] = []
    for piece in map(_on_host, pieces):
        if (first := _first_bad(piece, None)) is not None:
            found += [first] if first > after else [first, _first_bad(piece, after)]
    return [index for index in found if index is not None]


def _on_host(piece: Piece) -> Piece:
    return piece._replace(values=piece.engine.to_host(piece.values), engine=None) if piece.engine else piece


def _first_bad(piece: Piece, after: Index | None) -> Index | None:
    fine = np.isfinite(piece.values)
    if fine.all():
        return None
    flat = np.ravel(fine if piece.mask is None else fine | piece.mask)
    skipped = 0 if after is None else bisect_right(range(flat.size), after, key=piece.index_of)
    rest = flat[skipped:]
    return None if rest.all() else piece.index_of(skipped + int(rest.argmin()))


def extreme(values: Values, shape: Index, box: Box, largest: bool, progress: Progress) -> Extreme | None:
    """The first of the largest or smallest finite values in a box. Complex values count by magnitude."""
    region = Region(values, box)
    is_whole = box == tuple(map(range, shape))
    found: list[Extreme] = []
    for done, batch in (values if is_whole else region).scan(partial(_extremes, largest=largest)):
        found += batch
        progress(done)
    if is_whole and values.implicit_zeros:
        found.append(Extreme(0, _first_unstored(values, shape)))
    if not found:
        return None
    value = (max if largest else min)(each.value for each in found)
    return Extreme(value, region.index_of(min(each.at for each in found if each.value == value)))


def _extremes(pieces: Iterable[Piece], largest: bool) -> list[Extreme]:
    found = []
    pick: Any = np.argmax if largest else np.argmin
    for piece in map(_on_host, pieces):
        with np.errstate(all="ignore"):
            flat = np.ravel(real_valued(piece.values))
        if not flat.size:
            continue
        at = int(pick(flat))
        if piece.mask is not None or not np.isfinite(flat[at]):
            kept = np.flatnonzero(np.isfinite(flat) & (piece.mask is None or ~np.ravel(piece.mask)))
            if not kept.size:
                continue
            at = int(kept[pick(flat[kept])])
        found.append(Extreme(flat[at].item(), piece.index_of(at)))
    return found


def _first_unstored(values: Values, shape: Index) -> Index:
    """A sparse tensor's values come in index order, so its first gap is where they fall out of step."""
    batches = values.scan(lambda pieces: [piece.coords for piece in pieces if piece.coords is not None])
    stored: Array = np.hstack([np.empty((len(shape), 0), np.int64), *(c for _, b in batches for c in b)])

    def unravelled(position: int) -> Index:
        return tuple(position // math.prod(shape[axis + 1 :]) % length for axis, length in enumerate(shape))

    positions = range(stored.shape[1])
    return unravelled(bisect_right(positions, False, key=lambda at: tuple(stored[:, at]) != unravelled(at)))
