"""The view of a comparison of two tensors."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ... import document as doc
from ...analysis.diff.tensor_diff import distance, relative
from ...analysis.tensors.statistics import Scanner
from ...document import Cell, Document, Fold, Gallery, Line, Node, Preformatted, Rich, Span, Table
from ...model.diff import Hint, Pair, TensorDiff, Window
from ...model.tensor import Tensor
from ...settings import Options
from .. import lay_out, wording
from ..tensors import values
from ..tensors.numbers import MASKED, cell_texts, figure, item_text
from ..tensors.tensor import unread

EQUAL, DIFFERENT, UNKNOWN = (doc.ADDED, "Equal"), (doc.ALERT, "Different"), (doc.BADGE, "Not compared")
GAP = (doc.PLAIN, "  ")
_NAMES = {"nan": "NaN", "inf": "Inf", "masked": "masked"}
_MARK = "~"


@lay_out.register
def tensor_diff_document(diff: TensorDiff, options: Options, scanner: Scanner) -> Document:
    word = EQUAL if diff.equal else UNKNOWN if _reason(diff) else DIFFERENT
    nodes = [Line([word, GAP, *verdict(diff, options)]), *_sides(diff), *details(diff, options)]
    return Document(nodes, wording.line_width(options), bounded=not options.full)


def type_span(tensor: Tensor) -> Span:
    return doc.TYPE, wording.tensor_type(wording.short_dtype(tensor.dtype), tensor.shape)


def _sides(diff: TensorDiff) -> Iterator[Line]:
    for name, side in (("a", diff.a), ("b", diff.b)):
        words = " · ".join(filter(None, [side.kind, side.device]))
        kind = (doc.TYPE, wording.tensor_type(side.dtype, side.shape))
        yield Line([(doc.TITLE, name), GAP, kind, (doc.MUTED, f"  {words}")])


def _reason(diff: TensorDiff) -> str:
    """Why tensors that may be equal were not compared."""
    sizes = diff.a.size, diff.b.size
    if diff.mismatches is not None or (None not in sizes and diff.a.shape != diff.b.shape):
        return ""
    sides = (("a", diff.a), ("b", diff.b))
    return (
        " · ".join(f"{name}: {unread(side, Scanner(True))}" for name, side in sides if side.absence)
        or "no data"
    )


def verdict(diff: TensorDiff, options: Options) -> list[Span]:
    """What follows the word that says whether they are equal."""
    if reason := _reason(diff):
        return [(doc.PLAIN, reason)]
    size = diff.a.size or 0
    if diff.mismatches is None:
        spans = [(doc.PLAIN, f"shapes {_shape(diff.a.shape)} and {_shape(diff.b.shape)}")]
    elif diff.mismatches:
        share = (doc.MUTED, f" ({wording.share(diff.mismatches, size)})" * (size > 1))
        spans = [(doc.PLAIN, f"{diff.mismatches:,} of {wording.counted(size, 'value')}"), share]
    else:
        how = "within tolerance" if diff.max_abs_error else "exactly"
        spans = [(doc.PLAIN, f"{wording.counted(size, 'value')}, {how}")]
        if diff.a.dtype != diff.b.dtype:
            spans += [GAP, (doc.BADGE, f"{diff.a.dtype} and {diff.b.dtype}")]
        if diff.shared_nans:
            spans += [GAP, (doc.ALERT, f"{diff.shared_nans:,} NaN in both")]
    return [*spans, *findings(diff, options)]


def findings(diff: TensorDiff, options: Options, places: bool = True) -> list[Span]:
    """Badges for disagreements and hints, each after a gap."""
    spans: list[Span] = []
    for (kind, side), (number, first) in sorted(
        diff.disagreements.items(), key=lambda each: each[0][0] != "nan"
    ):
        text = f"{number:,} {_NAMES[kind]} " + ("of opposite sign" if side == "both" else f"only in {side}")
        if places and first:
            text += f"{' at' if number == 1 else ', first at'} {wording.index(first)}"
        spans += [GAP, (doc.ALERT, text)]
    for hint in diff.hints:
        spans += [GAP, (doc.BADGE, _hint_text(hint, options))]
    return spans


def _shape(shape: Any) -> str:
    return wording.tensor_type("", shape)


def _hint_text(hint: Hint, options: Options) -> str:
    kind, detail, side = hint
    other = "b" if side == "a" else "a"
    if kind in ("factor", "offset"):
        number = (
            str(detail).strip("()") if isinstance(detail, complex) else figure(detail, options.precision + 3)
        )
        if kind == "offset":
            return f"equal up to an offset: b = a + {number}".replace("+ -", "- ")
        if detail == -1:
            return "equal up to the sign: b = -a"
        return f"equal up to a factor of {number}: {other} = {number} × {side}"
    if kind == "transpose":
        return "equal after transpose" + (f": b = a.transpose{detail}" if len(detail) > 2 else "")
    if kind == "crop":
        return f"equal where they overlap: {other} = {side}{wording.index([f':{n}' for n in detail])}"
    return {
        "reshape": "equal after reshape",
        "broadcast": f"equal after broadcasting {side}",
        "flip": f"equal after reversing axis {detail}",
        "shift": f"equal after a shift along axis {detail}: {other}[i] = {side}[i + 1]",
        "conjugate": "equal after conjugation",
        "rounded": f"equal after rounding {side} to {detail}",
    }[kind]


def details(diff: TensorDiff, options: Options) -> Iterator[Node]:
    if diff.mismatches is None or not (diff.mismatches or diff.max_abs_error):
        return
    if diff.max_abs_error is not None:
        yield from _errors(diff, options)
    if diff.region and diff.mismatches > 1:
        parts = [_slice(part, length) for part, length in zip(diff.region, diff.a.shape or ())]
        # A box that is nearly the whole tensor says nothing.
        if 2 * np.prod([len(part) for part in diff.region], dtype=float) <= (diff.a.size or 0):
            yield Line([(doc.MUTED, "all mismatches are in "), (doc.PLAIN, wording.index(parts))])
    if diff.heatmap:
        yield Rich(partial(_heatmap, *diff.heatmap))
    is_whole = diff.window is not None and diff.window.a.size == diff.a.size
    if diff.worst and not is_whole:
        yield _worst(diff, options)
    if diff.window:
        tables, texts = _windows(diff.window, diff.a.shape or (), options)
        if is_whole:
            yield Rich(lambda: tables, texts)
        else:
            head = Line([(doc.MUTED, f"values around {wording.index(diff.worst[0].at)}")])
            fold = Fold(head, lambda: [Rich(lambda: tables, texts)], options.full)
            yield fold if options.full else Rich(lambda: [Fold(head, lambda: tables)])


def _errors(diff: TensorDiff, options: Options) -> Iterator[Line]:
    spans: list[Span] = []
    largest = (
        ("abs", diff.max_abs_error, diff.max_abs_index),
        ("rel", diff.max_rel_error, diff.max_rel_index),
    )
    for label, error, at in largest:
        if error:
            text = figure(error, options.precision) + (f" at {wording.index(at)}" if at else "")
            spans += [
                (doc.MUTED, f"max {label} " + "error " * (not spans)),
                (doc.PLAIN, text),
                (doc.MUTED, " · "),
            ]
    rtol, atol = diff.tolerance
    yield Line([*spans, (doc.MUTED, f"rtol={rtol:g} atol={atol:g}")])


def _slice(part: range, length: int) -> str:
    return ":" if len(part) == length else str(part.start) if len(part) == 1 else f"{part.start}:{part.stop}"


def _heatmap(pooled: Any, summary: Any) -> list[Node]:
    from ..tensors.pictures import heatmap  # Text never loads Pillow.

    return [Line([(doc.MUTED, "|a - b|")]), *heatmap(pooled, summary)]


def value_text(value: Any) -> str:
    """With the digits that it takes to read it back."""
    if value is np.ma.masked:
        return MASKED
    if isinstance(value, np.str_ | np.bytes_):
        return item_text(value.item())
    return str(value).strip("()") if isinstance(value, np.generic) else item_text(value)


def _worst(diff: TensorDiff, options: Options) -> Rich:
    rows = [
        ["worst" if (diff.mismatches or 0) > len(diff.worst) else "at", "a", "b", "abs error", "rel error"]
    ]
    rows += [_worst_row(pair, options) for pair in diff.worst]
    if not any(row[3] for row in rows[1:]):
        rows = [row[:3] for row in rows]
    rows = [[doc.printable(text) for text in row] for row in rows]
    widths = [max(map(doc.columns, column)) for column in zip(*rows)]
    lines = []
    for first, *others in rows:
        cells = [" " * (width - doc.columns(text)) + text for text, width in zip(others, widths[1:])]
        lines.append("  ".join([first.ljust(widths[0]), *cells]).rstrip())
    table = Table(
        [
            [Cell((doc.ALERT if text in ("nan", "inf", "-inf") else doc.PLAIN, text)) for text in row]
            for row in rows
        ]
    )
    return Rich(lambda: [Gallery([table])], [Preformatted("\n".join(lines), values.NONFINITE)])


def _worst_row(pair: Pair, options: Options) -> list[str]:
    is_measured = all(
        isinstance(each, np.generic) and each.dtype.kind in "biufc" and np.isfinite(each) for each in pair[1:]
    )
    errors = [distance(pair), relative(pair)] if is_measured else [None, None]
    texts = ["" if each is None else figure(each, options.precision) for each in errors]
    return [wording.index(pair.at), value_text(pair.a), value_text(pair.b), *texts]


def _windows(window: Window, shape: Sequence[int], options: Options) -> tuple[list[Node], list[Node]]:
    """The values of both sides, as tables and as text. Mismatches are marked."""
    kept = [axis for axis, part in enumerate(window.indices) if len(part) > 1] or [len(shape) - 1]
    parts = [(window.indices[axis], shape[axis]) for axis in kept]
    axes: list[values.Axis] = [[*[None] * (p.start > 0), *p, *[None] * (p.stop < n)] for p, n in parts]
    where = wording.index([_slice(part, length) for part, length in zip(window.indices, shape)])
    where = "" if window.a.size == np.prod(shape, dtype=float) else where
    width = wording.line_width(options)
    tables, texts = [], []
    for name, own in zip("ab", _texts(window, options)):
        array = getattr(window, name).reshape([len(part) for part, _ in parts])
        marked = [_MARK * differs + text for differs, text in zip(window.differs.ravel().tolist(), own)]
        shown = values.Excerpt([length for _, length in parts], axes, array, marked)
        gallery = values.tables(shown, width)[0]
        table = gallery.items[0] if isinstance(gallery, Gallery) else None
        assert isinstance(table, Table)
        rows = [[_marked(cell) for cell in row] for row in table.rows]
        rows[0][0] = Cell((doc.TITLE, name))
        tables.append(table._replace(rows=rows))
        label, block = f"{name}{where}  ", values.brackets(shown, width - len(where) - 3)
        texts.append(block._replace(text=label + block.text.replace("\n", "\n" + " " * len(label))))
    return [Gallery(tables)], list(texts)


def _texts(window: Window, options: Options) -> list[list[str]]:
    """With enough digits for each mismatch to show."""
    differs = np.flatnonzero(window.differs).tolist()
    for precision in range(options.precision, max(options.precision, 17) + 1):
        a, b = (cell_texts(side, options._replace(precision=precision)) for side in (window.a, window.b))
        if not any(_read_alike(a[at], b[at]) for at in differs):
            break
    return [a, b]


def _read_alike(a: str, b: str) -> bool:
    """`1` and `1.0000` do."""
    return a == b or ("." in a + b and not {a, b} & {MASKED, "True", "False"} and complex(a) == complex(b))


def _marked(cell: Cell) -> Cell:
    role, text = cell.content
    assert isinstance(role, str) and isinstance(text, str)
    return Cell((doc.CHANGED if text.startswith(_MARK) and role != doc.ALERT else role, text))
