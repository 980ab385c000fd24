"""The view of one tensor: a header, statistics, and values."""

import re

from ... import document as doc
from ...analysis.tensors.statistics import Scanner
from ...document import Document, Line, Node, Preformatted, Rich, Span, printable
from ...model.summary import Summary
from ...model.tensor import Tensor
from ...settings import Options
from .. import wording
from . import statistics, values
from .numbers import FEW, scalar_text

_ABSENCES = {
    "uninitialised": "not initialised yet",
    "meta": "no data: a meta tensor",
    "fake": "no data: a fake tensor",
    "traced": "no data: it is being traced",
    "deleted": "no data: deleted or donated",
    "external": "stored in {}",
    "opaque": "opaque values",
    "abstract": "no data: only a shape and a type",
    "unsized": "not computed: its chunk sizes are unknown",
    "remote": "no data: held by other processes",
    "pickled": "not read: unpickling it could run code",
    "damaged": "no data: what is stored does not fit its shape",
}
_NOT_SCANNED = {
    "memory": "not scanned: too large",
    "device": "not scanned: too large",
    "disk": "not scanned: on disk",
    "deferred": "not computed",
}
_LONGEST_REPR = 20_000


def tensor_document(tensor: Tensor, options: Options, scanner: Scanner) -> Document:
    width = wording.line_width(options)
    size = tensor.size
    if (line := brief_line(tensor, options, scanner)) is not None:
        # A short vector stays on one line unless the user set a width.
        return Document([Line(line)], options.linewidth, brief=True)
    summary = scanner.summarize(tensor) if size and size > FEW else None
    nodes: list[Node] = [Line(_header(tensor, summary, scanner))]
    if tensor.grad is not None:
        nodes.append(_gradient_line(tensor.grad, options, scanner))
    nodes += tensor_body(tensor, summary, options, scanner, width)
    return Document(nodes, width, bounded=not options.full)


def _gradient_line(grad: Tensor, options: Options, scanner: Scanner) -> Line:
    spans: list[Span] = [(doc.KEYWORD, "grad"), (doc.PLAIN, " ")]
    if is_readable(grad, scanner) and (shown := inline_values(grad, options)):
        return Line([*spans, *shown])
    summary = scanner.summarize(grad) if grad.size else None
    if summary is None:
        return Line([*spans, (doc.MUTED, unread(grad, scanner))])
    return Line([*spans, *statistics.one_line(summary, options.precision), *statistics.alerts(summary)])


def summary_document(summary: Summary, options: Options, scanner: Scanner) -> Document:
    header = [(doc.TYPE, wording.tensor_type(summary.dtype, summary.shape)), *statistics.alerts(summary)]
    nodes = [Line(header), *statistics.statistics(summary, options.precision)]
    return Document(nodes, wording.line_width(options))


def tensor_body(
    tensor: Tensor, summary: Summary | None, options: Options, scanner: Scanner, width: int
) -> list[Node]:
    nodes = statistics.statistics(summary, options.precision, tensor.stored is not None) if summary else []
    if tensor.own_repr is not None:
        return [*nodes, verbatim(tensor.own_repr)]
    if not is_readable(tensor, scanner):
        return nodes
    assert tensor.values is not None and tensor.shape is not None
    is_constant = summary and summary.min == summary.max and summary.finite == tensor.size
    if (
        is_constant
        and (tensor.size or 0) > options.threshold
        and not (options.full or "complex" in tensor.dtype)
    ):
        return nodes
    focus = next((each.first for each in summary.nonfinite.values()), None) if summary else None
    shown = values.excerpt(tensor.values, tensor.shape, options, focus)

    def on_a_page() -> list[Node]:
        tables = values.tables(shown, width, focus)
        # Where one table shows every value, its tints are the picture.
        is_in_sight = len(tables) == 1 and len(shown.texts) == tensor.size
        if tensor.values is None or summary is None or is_in_sight or not _has_contrast(summary):
            return tables
        from .pictures import picture  # Text never loads the imaging library.

        return picture(tensor.values, summary, tables)

    return [*nodes, Rich(on_a_page, [values.brackets(shown, width)])]


def verbatim(text: str) -> Preformatted:
    """An object's own repr, line for line."""
    return Preformatted("\n".join(map(printable, wording.clipped(text, _LONGEST_REPR).splitlines())))


def _has_contrast(summary: Summary) -> bool:
    kinds = len(summary.nonfinite) + bool(summary.masked) + bool(summary.finite)
    # A picture is made of doubles, which cannot tell apart huge integers that lie close together.
    return kinds > 1 or float(summary.min or 0) != float(summary.max or 0)


def is_readable(tensor: Tensor, scanner: Scanner) -> bool:
    """Whether it has values, and showing some would start no computation that was not asked for."""
    if tensor.values is None or 0 in (tensor.shape or ()):
        return False
    return tensor.values.place != "deferred" or scanner.stats is True


def brief_line(tensor: Tensor, options: Options, scanner: Scanner) -> list[Span] | None:
    """The whole view, if the tensor is a scalar, a short vector, or has nothing to show."""
    if tensor.own_repr is not None or tensor.grad is not None:
        return None
    spans: list[Span] = [(doc.TYPE, wording.tensor_type(tensor.dtype, tensor.shape)), (doc.PLAIN, " ")]
    if not is_readable(tensor, scanner):
        spans.append((doc.MUTED, unread(tensor, scanner)))
    elif (shown := inline_values(tensor, options)) is not None:
        spans += shown
    else:
        return None
    if tensor.kind != "ndarray":
        spans.append((doc.MUTED, "  " + " · ".join([tensor.kind, *traits(tensor)])))
    return spans


def inline_values(tensor: Tensor, options: Options) -> list[Span] | None:
    """The values of a readable scalar or short vector."""
    return None if len(tensor.shape or ()) > 1 or (tensor.size or 0) > FEW else value_spans(tensor, options)


def value_spans(tensor: Tensor, options: Options) -> list[Span]:
    """The values of a small, readable tensor, on one line."""
    assert tensor.values is not None and tensor.shape is not None
    if tensor.shape:
        text = values.one_line(values.excerpt(tensor.values, tensor.shape, options))
    else:
        text = scalar_text(tensor.values.take(()), options)
    if not tensor.values.numeric or "n" not in text:
        return [(doc.PLAIN, text)]
    parts = re.split(f"({values.NONFINITE})", text)
    return [(doc.ALERT if position % 2 else doc.PLAIN, part) for position, part in enumerate(parts)]


def unread(tensor: Tensor, scanner: Scanner) -> str:
    """Why a tensor has no statistics, where that is not plain to see."""
    if tensor.absence:
        return _ABSENCES[tensor.absence].format(tensor.location)
    if tensor.size == 0:
        return "empty"
    if tensor.values is None or (not tensor.values.numeric and tensor.values.place != "deferred"):
        return ""
    if scanner.stats == "auto":
        return f"{_NOT_SCANNED[tensor.values.place]} (stats=True does)"
    return "not computed" if tensor.values.place == "deferred" else "not scanned"


def traits(tensor: Tensor) -> list[str]:
    words = [tensor.device, tensor.layout]
    if tensor.stored is not None and tensor.size:
        words.append(f"{tensor.stored:,} stored of {tensor.size:,}")
    if tensor.values is not None and tensor.values.repeated_axes and tensor.values.cost < (tensor.size or 0):
        words.append("broadcast")
    if tensor.grad_fn:
        words.append(f"grad_fn={tensor.grad_fn}")
    elif tensor.requires_grad:
        words.append("requires grad")
    return [word for word in words if word]


def _header(tensor: Tensor, summary: Summary | None, scanner: Scanner) -> list[Span]:
    words = traits(tensor)
    if tensor.nbytes is not None:
        words.insert(0, wording.byte_size(tensor.nbytes))
    spans = [
        (doc.TITLE, tensor.kind),
        (doc.PLAIN, " "),
        (doc.TYPE, wording.tensor_type(tensor.dtype, tensor.shape)),
        (doc.MUTED, " " + " · ".join(words) if words else ""),
    ]
    if summary:
        return spans + statistics.alerts(summary)
    small = 0 < (tensor.size or 0) <= FEW and is_readable(tensor, scanner)
    reason = "" if small else unread(tensor, scanner)
    return [*spans, (doc.PLAIN, "  "), (doc.BADGE, reason)] if reason else spans
