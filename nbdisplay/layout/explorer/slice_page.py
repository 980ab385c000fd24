"""The explorer's page for a tensor: an expression, statistics, a heatmap and one table of values."""

import keyword
from collections.abc import Sequence

from ... import document as doc
from ...analysis.explorer.regions import PAGE_COLUMNS, Window, size_of
from ...analysis.explorer.seeking import Extreme
from ...analysis.explorer.slicing import Box, Place
from ...document import Cell, Gallery, Line, Node, Picture, Span, Table
from ...model.tensor import Array, Index, Tensor
from ...model.tree import Entry, Tree
from ...settings import Options
from .. import wording
from ..tensors import pictures, statistics, values
from ..tensors.numbers import cell_texts, scalar_text
from ..tensors.tensor import traits

_BLANK = Cell((doc.PLAIN, ""))


def title(text: str) -> Line:
    return Line([(doc.TITLE, wording.clipped(text, 200))])


def header(tensor: Tensor, name: str = "") -> Line:
    words = ([wording.byte_size(tensor.nbytes)] if tensor.nbytes is not None else []) + traits(tensor)
    return Line([
        *title(name or tensor.kind).spans,
        (doc.PLAIN, " "),
        (doc.TYPE, wording.tensor_type(tensor.dtype, tensor.shape)),
        (doc.MUTED, " " + " · ".join(words)),
    ])  # fmt: skip


def _range_text(kept: range, length: int) -> str:
    """An end that goes without saying is left out."""
    start = "" if kept[0] == (0 if kept.step > 0 else length - 1) else kept[0]
    stop = kept[-1] + (1 if kept.step > 0 else -1) if 0 <= kept[-1] + kept.step < length else ""
    start = 0 if start == "" and stop != "" and kept.step > 0 else start
    return f"{start}:{stop}" if kept.step == 1 else f"{start}:{stop}:{kept.step}"


def slice_text(place: Place) -> str:
    """What to type to come back to this place."""
    parts = [
        _range_text(kept, length) if axis in place.axes or kept != range(length) else str(at)
        for axis, (kept, length, at) in enumerate(zip(place.selected, place.shape, place.cursor))
    ]
    return ", ".join(parts)


def index_text(index: Index) -> str:
    return ", ".join(map(str, index))


def expression(name: str, place: Place, box: Box) -> str:
    """Python for the values of a box, laid out as the table has them."""
    parts = [
        _range_text(kept, length) if axis in place.axes else str(kept[0])
        for axis, (kept, length) in enumerate(zip(box, place.shape))
    ]
    return f"{name}[{', '.join(parts)}]{'' if place.axes == sorted(place.axes) else '.T'}"


def expression_line(name: str, place: Place) -> Line:
    return Line([(doc.PLAIN, expression(name, place, place.plane))])


def member_expression(name: str, route: Sequence[tuple[Tree, Entry]]) -> str:
    """Python for a member of a container or a model."""
    for tree, entry in route:
        key = entry.name
        if tree.syntax in ("dict", "list", "tuple") or not entry.quoted:
            name += f"[{key!r}]" if entry.quoted else f"[{key}]"
        elif key.isidentifier() and not keyword.iskeyword(key):
            name += f".{key}"
        else:
            name = f"{name}[{key}]" if key.isdecimal() else f"getattr({name}, {key!r})"
    return name


def axis_label(place: Place, axis: int) -> str:
    return f"axis {axis} ({place.shape[axis]:,})"


def slider_label(place: Place, axis: int) -> str:
    names = {} if place.down is None else {place.down: "row", place.across: "column"}
    return names.get(axis, f"axis {axis}")


def overview(name: str, place: Place, window: Window, options: Options) -> list[Node]:
    """The statistics, after a line that says what they cover."""
    if window.summary is None:
        return []
    size, whole = size_of(window.box), size_of(place.plane)
    spans: list[Span]
    if size == whole:
        spans = [(doc.MUTED, f"statistics and heatmap of the whole slice, {size:,} values")]
    else:
        spans = [
            (doc.MUTED, "statistics and heatmap of the window "),
            (doc.PLAIN, expression(name, place, window.box)),
            (doc.MUTED, f", {size:,} of the slice's {whole:,} values"),
        ]
    line = Line([*spans, *statistics.alerts(window.summary)])
    return [line, *statistics.statistics(window.summary, options.precision)]


def heatmap(window: Window) -> list[Node]:
    if window.summary is None or window.pooled is None:
        return []
    picture, legend = pictures.heatmap(window.pooled, window.summary)
    assert isinstance(picture, Gallery) and isinstance(legend, Gallery)
    image, caption = picture.items[0], legend.items[0]
    assert isinstance(image, Picture) and isinstance(caption, Line)
    # The caption numbers the window's own axes, and the controls name the tensor's.
    pooling = doc.line_text(caption.spans).removesuffix(" ·").split(" · ")[1:]
    notes = [Line([(doc.MUTED, words)]) for words in pooling]
    is_flat = window.summary.min == window.summary.max and window.summary.finite == window.array.size
    key: list[Node] = [] if is_flat else [legend._replace(items=legend.items[1:]), *notes]
    return [Gallery([image._replace(alt="heatmap")]), *key]


def heatmap_axes(window: Window) -> list[int | None]:
    """The axes that run down and across the picture. A lone column is drawn as a row."""
    long: list[int | None] = [axis for axis in window.axes if len(window.box[axis]) > 1]
    return [None, None, *long][-2:]


def table(name: str, place: Place, window: Window, page: Box, options: Options) -> list[Node]:
    """One page of values under their real indices, and then the value at the cursor in full."""
    shown = window.part(page)
    assert place.across is not None
    across = page[place.across]
    column = across.index(place.cursor[place.across])
    if place.down is None:
        rows = _wrapped(_grid(shown.reshape(1, -1), range(1), across, options)[1][1:], across)
        row, column = divmod(column, PAGE_COLUMNS)
    else:
        rows = _grid(shown, page[place.down], across, options)
        row = page[place.down].index(place.cursor[place.down])
    for down, along in ((row + 1, column + 1), (row + 1, 0), (0, column + 1)):
        cell = rows[down][along]
        if isinstance(cell.content[1], str) and cell.content[0] != doc.ALERT:
            rows[down][along] = cell._replace(content=(doc.CHANGED, cell.content[1]))
    value = window.part(tuple(range(at, at + 1) for at in place.cursor)).reshape(())
    at_cursor = [
        (doc.MUTED, f"{name}{wording.index(place.cursor)} = "),
        (doc.PLAIN, scalar_text(value, options)),
    ]
    return [Gallery([Table(rows)]), Line(at_cursor)]


def _grid(shown: Array, down: range, across: range, options: Options) -> list[list[Cell]]:
    excerpt = values.Excerpt(shown.shape, [list(down), list(across)], shown, cell_texts(shown, options))
    gallery = values.tables(excerpt, wording.line_width(options))[0]
    assert isinstance(gallery, Gallery) and isinstance(gallery.items[0], Table)
    return [list(row) for row in gallery.items[0].rows]


def _wrapped(cells: Sequence[Cell], indices: range) -> list[list[Cell]]:
    """A vector in rows, so that an index is its row's plus its column's."""
    offsets = [Cell((doc.PLAIN, f"{at - indices[0]:+}")) for at in indices[:PAGE_COLUMNS]]
    rows = [
        [Cell((doc.PLAIN, str(indices[start]))), *cells[start : start + PAGE_COLUMNS]]
        for start in range(0, len(cells), PAGE_COLUMNS)
    ]
    return [[_BLANK, *offsets], *rows]


def nonfinite_found(before: Index, index: Index | None) -> str:
    if index is None:
        return "the tensor has no NaN or Inf"
    if index == before:
        return "this is the only NaN or Inf"
    return f"{'no more after that: the first' if index < before else 'the next'} is at {wording.index(index)}"


def extreme_found(covered: str, largest: bool, found: Extreme | None, tensor: Tensor) -> str:
    if found is None:
        return f"{covered} has no finite value"
    what = ("maximum" if largest else "minimum") + " magnitude" * ("complex" in tensor.dtype)
    return f"the {what} of {covered} is at {wording.index(found.at)}"
