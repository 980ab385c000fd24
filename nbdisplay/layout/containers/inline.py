"""A small container, or a small tensor, on one line."""

from ... import document as doc
from ...analysis.grouping import is_nan
from ...document import Span, line_text
from ...model.tensor import Tensor
from ...model.tree import Other, Tree, Unvisited
from ...settings import Options
from .. import wording
from ..tensors.numbers import FEW, item_text, own_repr
from ..tensors.tensor import traits, value_spans

_BRACKETS = {"dict": "{}", "list": "[]", "tuple": "()", "fields": "()", "module": "()"}
_UNVISITED = {
    "cycle": "<cycle to {}>",
    "shared": "<same as {}>",
    "depth": "<{kind}, nested too deep to show>",
}


def is_small(tensor: Tensor) -> bool:
    values = tensor.values
    is_at_hand = values is not None and values.place != "deferred"
    return is_at_hand and 0 < (tensor.size or 0) <= FEW and tensor.own_repr is None


def lines_of(item: Tensor | Tree | Other | Unvisited) -> str | None:
    """A repr of several lines, such as a data frame's, which would make no sense on one."""
    if not isinstance(item, Other) or isinstance(item.value, str | bytes):
        return None
    text = own_repr(item.value)
    return text if "\n" in text.strip() else None


def inline(item: Tensor | Tree | Other | Unvisited, options: Options, room: int) -> list[Span]:
    """In Python's own notation. Entries past about `room` characters are counted."""
    if isinstance(item, Other):
        return [(doc.ALERT if is_nan(item) else doc.PLAIN, item_text(item.value, max(room, 24)))]
    if isinstance(item, Unvisited):
        return [(doc.MUTED, _UNVISITED[item.reason].format(item.path or "the top", kind=item.kind))]
    if isinstance(item, Tensor):
        notes = [word for word in traits(item) if word != "cpu"]
        return [
            (doc.TYPE, wording.tensor_type(wording.short_dtype(item.dtype), item.shape)),
            (doc.PLAIN, " "),
            *value_spans(item, options),
            (doc.MUTED, f" ({', '.join(notes)})" if notes else ""),
        ]
    opening, closing = tuple(_BRACKETS[item.syntax])
    if item.kind != item.syntax:
        is_call = item.syntax in ("fields", "module")
        opening, closing = (f"{item.kind}(", ")") if is_call else (f"{item.kind}({opening}", f"{closing})")
    spans: list[Span] = [(doc.PLAIN, opening)]
    shown = 0
    for name, member, _, quoted in item.entries:
        if room <= 0:
            break
        key = {"dict": f"{item_text(name) if quoted else name}: ", "list": "", "tuple": ""}.get(
            item.syntax, f"{name}="
        )
        part = [(doc.PLAIN, (", " if shown else "") + key), *inline(member, options, room - len(key))]
        room -= len(line_text(part))
        spans += part
        shown += 1
    if left := len(item.entries) + item.omitted - shown:
        spans.append((doc.MUTED, f"{', ' if shown else ''}… {left:,} more"))
    return [
        *spans,
        (doc.PLAIN, f",{closing}" if item.syntax == "tuple" and shown == 1 and not left else closing),
    ]
