"""Which of a tensor's values to show, and how: nested brackets for text, tables for a page."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ... import document as doc
from ...document import Cell, Fold, Gallery, Line, Node, Preformatted, Table, columns
from ...model.tensor import Array, Index, Values
from ...settings import Options
from ..wording import counted
from .numbers import MASKED, cell_texts

Axis = list[int | None]
"""The indices shown along an axis; None stands for a gap."""

NONFINITE = r"[-+]?\b(?:nan|inf)j?\b"
_CELLS = 2000
_MOST_CELLS = 1_000_000
_MOST_TABLE_CELLS = 2500
_CELLS_IN_SIGHT = 110
_GAP = "..."


class Excerpt(NamedTuple):
    shape: Sequence[int]
    axes: list[Axis]
    values: Array
    texts: list[str]


def excerpt(values: Values, shape: Sequence[int], options: Options, focus: Index | None = None) -> Excerpt:
    """The edge items, and those around `focus`. Reads nothing else."""
    axes = _axes(shape, options, focus)
    shown = values.take([_shown(axis, length) for axis, length in zip(axes, shape)])
    return Excerpt(shape, axes, shown, cell_texts(shown, options))


def _shown(axis: Axis, length: int) -> Sequence[int]:
    return [each for each in axis if each is not None] if None in axis else range(length)


def _axes(shape: Sequence[int], options: Options, focus: Index | None) -> list[Axis]:
    edge, size = options.edgeitems, math.prod(shape)
    cap = max(_CELLS, options.threshold, 4 * edge * edge)
    cap = cap if options.full else min(cap, _MOST_CELLS)
    if size <= min(options.threshold, cap):
        return [list(range(length)) for length in shape]
    if focus is None and (2 * edge) ** len(shape) <= cap:
        return [[*range(edge), None, *range(n - edge, n)] if n > 2 * edge else [*range(n)] for n in shape]
    places: Sequence[int | None] = focus or [None] * len(shape)
    last = len(shape) - 2
    kept = [_edges(length, edge, at, axis >= last) for axis, (length, at) in enumerate(zip(shape, places))]
    # Past the cap, the leading axes give way first: to one item at each end, then to one in all.
    for edge_left in (1, 0):
        for axis in range(len(shape) if edge_left == 0 else max(last, 0)):
            if math.prod(map(len, kept)) <= cap:
                break
            if axis >= last:
                kept[axis] = _edges(
                    shape[axis], int(cap ** (1 / min(len(shape), 2))) // 2 - 2, places[axis], True
                )
            else:
                kept[axis] = _edges(shape[axis], edge_left, places[axis], False) or [0]
    return [_with_gaps(indices, length) for indices, length in zip(kept, shape)]


def _edges(length: int, edge: int, focus: int | None, neighbours: bool) -> list[int]:
    if length <= 2 * edge:
        return list(range(length))
    indices = [*range(edge), *range(length - edge, length)]
    if focus is None or focus in indices:
        return indices
    return sorted({*indices, *range(max(focus - neighbours, 0), min(focus + neighbours + 1, length))})


def _with_gaps(indices: list[int], length: int) -> Axis:
    axis: Axis = []
    expected = 0
    for each in indices:
        axis += (each,) if each == expected else (None, each)
        expected = each + 1
    return axis if expected == length else [*axis, None]


def one_line(shown: Excerpt) -> str:
    form = "%s"
    for axis in reversed(shown.axes):
        form = f"[{', '.join([_GAP if each is None else form for each in axis])}]"
    return form % tuple(shown.texts)


def brackets(shown: Excerpt, width: int) -> Preformatted:
    """Nested brackets, aligned and wrapped. One format string is built by axis, then filled at once."""
    texts, axes = shown.texts, shown.axes
    if not texts:
        return Preformatted(f"[{_GAP}]")
    if shown.values.dtype.kind in "biufc":
        size = max(map(len, texts))
        form = f"%{size}s"
    else:
        size, form = max(map(columns, texts)), "%s"
        texts = [" " * (size - columns(text)) + text for text in texts]
    rank = len(axes)
    # Trailing axes of length 1 stay on the row, or each value would take a paragraph.
    while rank > 1 and shown.shape[rank - 1] == 1:
        rank, form, size = rank - 1, f"[{form}]", size + 2
    form = _row(axes[rank - 1], form, size, rank, width)
    for depth in range(rank - 1, 0, -1):
        separator = (",\n" if depth == rank - 1 else ",\n\n") + " " * depth
        form = f"[{separator.join([_GAP if each is None else form for each in axes[depth - 1]])}]"
    return Preformatted(form % tuple(texts), NONFINITE if shown.values.dtype.kind in "fc" else "")


def _row(axis: Axis, form: str, size: int, indent: int, width: int) -> str:
    gaps = axis.count(None)
    items = [_GAP if each is None else form for each in axis] if gaps else [form] * len(axis)
    room = width - 2 * indent + 1
    if (len(items) - gaps) * (size + 2) + gaps * (len(_GAP) + 2) <= room:
        return f"[{', '.join(items)}]"
    step = max(1, room // (max(size, len(_GAP) if gaps else 0) + 2))
    lines = [", ".join(items[start : start + step]) for start in range(0, len(items), step)]
    return "[" + (",\n" + " " * indent).join(lines) + "]"


def tables(shown: Excerpt, width: int, focus: Index | None = None) -> list[Node]:
    """One table for each index of the leading axes. The first few, or the one with `focus`, are in sight."""
    shape, axes = shown.shape, shown.axes
    if not shown.texts or len(shown.texts) > _MOST_TABLE_CELLS:
        return [brackets(shown, width)]
    cells: Array = np.fromiter(_cells(shown), object).reshape(shown.values.shape)
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]
    if len(long_axes) < 2 and len(shape) != 2:
        return [Gallery([_vector_table(axes[(long_axes or [0])[0]], cells.ravel().tolist())])]
    down, across = long_axes[-2:] if len(long_axes) > 1 else (0, 1)
    leading = [axis for axis in range(len(shape)) if axis not in (down, across)]
    cells = cells.transpose(*leading, down, across).reshape(-1, cells.shape[down], cells.shape[across])
    slices: dict[Index, Table] = {}
    for fixed, matrix in zip(
        itertools.product(*([i for i in axes[a] if i is not None] for a in leading)), cells
    ):
        at = dict(zip(leading, fixed))
        corner = f"[{', '.join(str(at.get(axis, ':')) for axis in range(len(shape)))}]" if leading else ""
        slices[fixed] = _matrix_table(corner, axes[down], axes[across], matrix.tolist())
    first = list(slices)[: max(1, _CELLS_IN_SIGHT // cells[0].size)][:6]
    if focus and (flagged := tuple(focus[axis] for axis in leading)) not in first:
        first = [flagged]
    nodes: list[Node] = [Gallery([slices.pop(fixed) for fixed in first])]
    others = math.prod([shape[axis] for axis in leading]) - len(first)
    if others and not slices:
        nodes.append(Line([(doc.MUTED, f"{counted(others, 'more slice')} not shown")]))
    elif others:
        label = counted(others, "more slice")
        label = label if len(slices) == others else f"{len(slices)} of {label}"
        rest = [Gallery(list(slices.values()))]
        nodes.append(Fold(Line([(doc.MUTED, label)]), lambda: rest))
    return nodes


def _cells(shown: Excerpt) -> list[Cell]:
    values, texts = shown.values, shown.texts
    if values.dtype.kind not in "biufc":
        return [Cell((doc.PLAIN, text)) for text in texts]
    with np.errstate(all="ignore"):
        flat = np.ma.filled(values, 0).ravel()
        finite = np.isfinite(flat)
        sizes = np.where(finite, np.abs(flat) if flat.dtype.kind == "c" else flat, 0).astype(np.float64)
        tints = np.nan_to_num(sizes / (np.abs(sizes).max() or 1))
    if tints.min() == tints.max():
        tints[:] = 0
    cells = []
    for text, tint, fine in zip(texts, tints.round(2).tolist(), finite.tolist()):
        role = doc.ALERT if not fine else doc.MUTED if text in ("0", "False", MASKED) else doc.PLAIN
        cells.append(Cell((role, text), tint))
    return cells


def _label(index: int | None, gap: str) -> Cell:
    return Cell((doc.PLAIN, gap if index is None else str(index)))


_BLANK = Cell((doc.PLAIN, ""))


def _spread(axis: Axis, cells: list[Cell]) -> list[Cell]:
    remaining = iter(cells)
    return [_BLANK if each is None else next(remaining) for each in axis]


def _matrix_table(corner: str, down: Axis, across: Axis, matrix: list[list[Cell]]) -> Table:
    rows = [[Cell((doc.PLAIN, corner)), *(_label(each, "…") for each in across)]]
    remaining = iter(matrix)
    for each in down:
        rows.append([_label(each, "⋮"), *(() if each is None else _spread(across, next(remaining)))])
    return Table(rows)


def _vector_table(axis: Axis, cells: list[Cell]) -> Table:
    if None in axis:
        return Table([[_BLANK, *(_label(each, "…") for each in axis)], [_BLANK, *_spread(axis, cells)]])
    # A whole vector runs in rows of ten, so that an index is its row plus its column.
    header = [_BLANK, *(Cell((doc.PLAIN, f"+{step}")) for step in range(min(10, len(cells))))]
    return Table(
        [header, *([_label(start, ""), *cells[start : start + 10]] for start in range(0, len(cells), 10))]
    )
