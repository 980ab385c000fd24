"""Plans a heatmap: which axes make a tile, how the tiles are arranged, and how far each axis shrinks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_WIDTH, _HEIGHT, _LONE_HEIGHT = 760, 330, 230
_LARGEST_CELL = 14
_SHORT_SIDE = 160
_MOST_CELLS = 30_000


class Tiling(NamedTuple):
    factors: list[int]
    """How many indices of each axis share a cell."""
    leading: list[int]
    """The axes that count tiles."""
    inner: list[int]
    """The one or two axes of a tile."""
    rows: int
    columns: int
    height: int
    width: int
    """Of a tile, in pixels."""
    gap: int


def plan(shape: Sequence[int]) -> Tiling:
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    leading, inner = axes[:-2], axes[-2:]
    down, across = [1, *(shape[axis] for axis in inner)][-2:]
    factors = [1] * len(shape)
    gap = 0 if not leading else 2 if max(down, across) < 8 else 4
    most_rows, most_columns = (
        room // (min(3 * side, 22) + gap) for room, side in ((_HEIGHT, down), (_WIDTH, across))
    )

    def scale_in(rows: int, columns: int) -> float:
        return min((_WIDTH / columns - gap) / across, (_HEIGHT / rows - gap) / down, _LARGEST_CELL)

    rows = columns = 1
    if len(leading) == 1:
        tiles = _shrink(shape, leading[0], most_rows * most_columns, factors)
        fitting = range(-(-tiles // most_rows), min(tiles, most_columns) + 1)
        columns = max(fitting, key=lambda columns: (scale_in(-(-tiles // columns), columns), columns))
        rows = -(-tiles // columns)
    elif leading:
        columns = _shrink(shape, leading[-1], most_columns, factors)
        for axis in reversed(leading[:-1]):
            rows *= _shrink(shape, axis, most_rows // rows, factors)

    scale = min(scale_in(rows, columns), _LONE_HEIGHT / down)
    scale = math.floor(scale) if scale >= 2 else scale
    # A thin tile is stretched, or it would be a line.
    height, width = (
        max(round(side * scale), min(room - gap, _SHORT_SIDE, side * _LARGEST_CELL) if is_thin else 1)
        for side, room, is_thin in (
            (down, _HEIGHT // rows, down * 2 < across and scale < 1),
            (across, _WIDTH // columns, across * 2 < down and scale < 1),
        )
    )
    pixels = [height, width][-len(inner) :]
    coarseness = 1.0 if scale >= 1 or len(inner) == 1 else 1.5
    while True:
        cells = [
            _shrink(shape, axis, max(1, int(room / coarseness)), factors) for axis, room in zip(inner, pixels)
        ]
        if math.prod(cells) * rows * columns <= _MOST_CELLS:
            return Tiling(factors, leading, inner, rows, columns, height, width, gap)
        coarseness *= 1.2


def _shrink(shape: Sequence[int], axis: int, most: int, factors: list[int]) -> int:
    """Set the axis's factor so that it has at most `most` cells, and say how many it has."""
    factors[axis] = -(-shape[axis] // most)
    return -(-shape[axis] // factors[axis])
