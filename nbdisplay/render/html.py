"""Writes a document as a self-contained HTML fragment.

Whatever reading needs is in the markup and its inline styles, which survive an untrusted notebook.
The style sheets add colour, and the script adds search.
"""

import base64
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from html import escape
from typing import Any

from markupsafe import Markup

from .. import document as doc
from ..document import (
    Bars,
    Cell,
    Document,
    Fold,
    Gallery,
    Indented,
    Line,
    Node,
    Picture,
    Preformatted,
    Span,
    Table,
)
from . import assets

_BADGE = "padding:0 .4em;border-radius:4px;white-space:pre;background:rgba({},.18)"
_TINTS = {doc.ALERT: "229,72,77", doc.ADDED: "46,160,67", doc.REMOVED: "229,72,77", doc.CHANGED: "210,153,34"}
_TONES = {role: f";background:rgba({tint},.1)" for role, tint in _TINTS.items()}
_TONES |= {doc.PLAIN: "", doc.MUTED: ";opacity:.7"}
_TAGS = {
    **{role: (f'<b style="background:rgba({tint},.3)">', "</b>") for role, tint in _TINTS.items()},
    **{role: (f'<span class="nbd-{role}">', "</span>") for role in (doc.MUTED, doc.KEYWORD, doc.TYPE)},
    **{role: (f'<span class="nbd-{role}">', "</span>") for role in (doc.PARAM, doc.LITERAL)},
    doc.SPARK: ('<span style="color:#5b8def">', "</span>"),
    doc.TITLE: ("<b>", "</b>"),
    doc.OP: ('<b class="nbd-op">', "</b>"),
    doc.BADGE: (f'<span style="{_BADGE.format("128,128,128")}">', "</span>"),
    doc.ALERT: (f'<b class="nbd-alert" style="color:#e5484d;{_BADGE.format("229,72,77")}">', "</b>"),
}
_NOTE = '<span class="nbd-note" style="float:right">  '


def render_html(document: Document) -> str:
    """`document` has been fitted to a page, so it holds no `Rich` node."""
    writer = _Writer()
    body = writer.write(document.nodes, outermost=True)
    if document.searchable:
        writer.sheets.add("search")
    style = "".join(assets.minified(f"{name}.css") for name in ("base", *sorted(writer.sheets)))
    script = assets.minified("keys.js") + assets.minified("search.js") if document.searchable else ""
    return str(_macros().frame(body, Markup(style), Markup(script)))


def without_script(fragment: str) -> str:
    # Users' text is escaped, so the only such tag is our own.
    return re.sub("<script>.*</script>", "", fragment, flags=re.DOTALL)


def _spans(spans: Sequence[Span]) -> str:
    parts = []
    for span in spans:
        role, text = span
        if not text.isprintable() or "<" in text or ">" in text or "&" in text:
            text = escape(doc.span_text(span), quote=False)
        tags = _TAGS.get(role)
        parts.append(f"{tags[0]}{text}{tags[1]}" if tags else text)
    return "".join(parts)


def _line(line: Line) -> Markup:
    """The one place where code is escaped and joined: a Jinja loop costs eight times as much."""
    code = _spans(line.spans) or " "
    return Markup(f"{code}{_NOTE}{_spans(line.note)}</span>" if line.note else code)


def _row(cells: Sequence[Cell], numeric: bool, is_header: bool) -> Markup:
    """Cells are as many as spans, so they too are joined here."""
    style = "padding:0 8px" if numeric else "padding:0 16px 0 0;text-align:left;vertical-align:bottom"
    parts: list[str] = []
    for content, tint in cells:
        inner = _macros().bars(content) if isinstance(content, Bars) else _spans((content,))
        if is_header or (numeric and not parts):
            parts.append(f'<th style="{style};font-weight:normal">{inner}</th>')
        else:
            parts.append(f'<td style="{style}{_tint(tint)}">{inner}</td>')
    return Markup("".join(parts))


@lru_cache(256)
def _tint(tint: float) -> str:
    hue = "66,133,244" if tint > 0 else "240,130,40"
    return f";background:rgba({hue},{0.45 * abs(tint):.2f})" if tint else ""


class _Writer:
    def __init__(self) -> None:
        self.macros = _macros()
        self.sheets: set[str] = set()

    def write(self, nodes: Iterable[Node], outermost: bool = False) -> Markup:
        return Markup("".join([self._node(node, outermost) for node in nodes]))

    def _node(self, node: Node, outermost: bool) -> str:
        macros = self.macros
        if isinstance(node, Line):
            if node.drawer is None:
                return f'<div style="clear:both{_TONES[node.tone]}">{_line(node)}</div>'
            self.sheets.add("folds")
            return str(macros.drawer(_line(node), _TONES[node.tone], self.write(node.drawer()), outermost))
        if isinstance(node, Fold):
            self.sheets.add("folds")
            head, tone = _line(node.head), _TONES[node.head.tone]
            return str(macros.fold(node, head, tone, self.write(node.body), outermost))
        if isinstance(node, Indented):
            return str(macros.indented(self.write(node.body)))
        if isinstance(node, Preformatted):
            return str(macros.preformatted(node.text))
        if isinstance(node, Table):
            self.sheets.add("tables")
            return str(
                macros.table(node, [_row(row, node.numeric, not at) for at, row in enumerate(node.rows)])
            )
        if isinstance(node, Picture):
            return str(macros.picture(node, base64.b64encode(node.data).decode()))
        assert isinstance(node, Gallery), node
        return str(macros.gallery(self.write(node.items), node.tight))


@cache
def _macros() -> Any:
    return assets.template("view.html").module
