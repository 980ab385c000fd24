"""Scales a tensor down for a picture. Each cell keeps its largest magnitude, so no outlier is lost."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...model.summary import NEGINF, Summary
from ...model.tensor import Array, Index, Piece, Values
from . import tiling
from .distribution import real_valued

_Patch = tuple[str, Any, Array]
"""Which grid it belongs to, where, and its cells."""
_SHORT_RUN = 32
_Reduce = Callable[[Any, int], Any]


class Pooled(NamedTuple):
    cells: Array
    """NaN if the cell holds a NaN, else infinite if it holds an infinity."""
    absent: Array
    """True where every value is masked."""


def pool(values: Values, summary: Summary) -> Pooled:
    """The cells of a heatmap. `summary` is that of `values`, of which there are at least two."""
    shape = summary.shape
    assert shape is not None
    factors = tiling.plan(shape).factors
    signed = (summary.min or 0) < 0 or NEGINF in summary.nonfinite
    size = [-(-length // factor) for length, factor in zip(shape, factors)]
    scanned = [1 if axis in values.repeated_axes else length for axis, length in enumerate(size)]
    grids = {name: np.full(scanned, -np.inf) for name in ("high", "low", "seen", "nan", "inf")}
    with np.errstate(all="ignore"):
        for _, patches in values.scan(partial(_pool_pieces, factors=tuple(factors), signed=signed)):
            for name, where, cells in patches:
                if isinstance(where[0], slice):
                    np.maximum(grids[name][where], cells, out=grids[name][where])
                else:
                    np.maximum.at(grids[name], where, cells)
        absent = grids["seen"] <= 0
        cells = np.where(grids["low"] > grids["high"], -grids["low"], grids["high"])
    cells[absent] = 0
    cells[grids["inf"] > 0] = np.inf
    cells[grids["nan"] > 0] = np.nan
    absent &= not values.implicit_zeros
    return Pooled(np.broadcast_to(cells, size), np.broadcast_to(absent, size))


def _pool_pieces(pieces: Iterable[Piece], factors: Index, signed: bool) -> list[_Patch]:
    with np.errstate(all="ignore"):
        return [patch for piece in pieces for patch in _patches(piece, factors, signed)]


def _patches(piece: Piece, factors: Index, signed: bool) -> Iterator[_Patch]:
    axes = [axis for axis, factor in enumerate(factors) if factor > 1]
    if piece.coords is not None:
        cells = tuple(row // factor for row, factor in zip(piece.coords, factors))
        stored = real_valued(piece.values).astype(np.float64)
        yield from (("high", cells, stored), ("low", cells, -stored), ("seen", cells, np.ones(stored.shape)))
    elif engine := piece.engine:
        box = engine.cast(engine.abs(piece.values) if engine.kind == "c" else piece.values, engine.float_type)
        # A device's maximum may skip NaN, so the marks are pooled apart.
        layers = {"high": box, "low": -box, "nan": box != box, "inf": engine.abs(box) == math.inf}
        for name, layer in layers.items():
            layer = engine.cast(layer, engine.float_type)
            for where, part in _fold(layer, piece.origin, factors, axes, engine.largest):
                yield name, where, engine.to_host(part)
                yield "seen", where, np.ones(())
    else:
        box = real_valued(piece.values)
        # The slowest axis goes first: it reduces whole rows at a time.
        axes.sort(key=lambda axis: -abs(box.strides[axis]))
        fold = partial(_fold, origin=piece.origin, factors=factors, axes=axes)
        if piece.mask is not None:
            box = np.where(piece.mask, 0, box)
            yield from (("seen", *patch) for patch in fold(~piece.mask, reduce=partial(_along, np.maximum)))
        for where, part in fold(box, reduce=partial(_along, np.maximum)):
            yield "high", where, part.astype(np.float64)
            if piece.mask is None:
                yield "seen", where, np.ones(())
        if signed:
            for where, part in fold(box, reduce=partial(_along, np.minimum)):
                yield "low", where, -part.astype(np.float64)


def _along(ufunc: np.ufunc, box: Array, axis: int) -> Any:
    if box.shape[axis] > _SHORT_RUN:
        return ufunc.reduce(box, axis)
    # NumPy pays for each run that it reduces, so short ones are combined slice by slice.
    return functools.reduce(ufunc, np.moveaxis(box, axis, 0))


def _fold(
    box: Any, origin: Index, factors: Index, axes: Sequence[int], reduce: _Reduce
) -> Iterator[tuple[tuple[slice, ...], Any]]:
    """Reduce the box along `axes`: the cells that it covers whole at once, and those at its ends apart."""
    if not axes:
        starts = [start // factor for start, factor in zip(origin, factors)]
        yield tuple(slice(start, start + length) for start, length in zip(starts, box.shape)), box
        return
    axis, shape = axes[0], list(box.shape)
    factor, length = factors[axis], shape[axis]
    head = min(-origin[axis] % factor, length)
    tail = length - (length - head) % factor
    for start, stop in ((0, head), (head, tail), (tail, length)):
        if start < stop:
            split = [*shape[:axis], -1, min(factor, stop - start), *shape[axis + 1 :]]
            part = reduce(box[(slice(None),) * axis + (slice(start, stop),)].reshape(split), axis + 1)
            moved = (*origin[:axis], origin[axis] + start, *origin[axis + 1 :])
            yield from _fold(part, moved, factors, axes[1:], reduce)
