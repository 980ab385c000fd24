"""Wraps a heatmap or a table in what its script needs to turn a click into an index."""

from collections.abc import Sequence
from html import escape

from ...analysis.explorer.regions import PAGE_COLUMNS, Window
from ...analysis.explorer.slicing import Box, Place
from ...document import Node
from ...layout.explorer.slice_page import heatmap_axes
from ...render import assets
from .kit import html

Side = tuple[int, range] | None
"""An axis, and its indices along one side of a figure."""


def heatmap(nodes: Sequence[Node], window: Window, page: Box) -> str:
    """The style sheet outlines the page on it."""
    sides = [None if axis is None else (axis, window.box[axis]) for axis in heatmap_axes(window)]
    outline = ""
    for side, edge, extent in zip(sides, ("top", "left"), ("height", "width")):
        kept, shown = (side[1], page[side[0]]) if side else (range(1), range(1))
        outline += f"--{edge}:{kept.index(shown[0]) / len(kept):.3%};--{extent}:{len(shown) / len(kept):.3%};"
    look = f'class="nbd-map{" nbd-outlined" * (page != window.box)}" style="{outline}"'
    return _wrapped(nodes, window.box, sides, look) if nodes else ""


def table(nodes: Sequence[Node], place: Place, page: Box) -> str:
    sides = [(axis, page[axis]) for axis in place.axes]
    if place.down is None:
        sides.insert(0, (sides[0][0], sides[0][1][::PAGE_COLUMNS]))
    return _wrapped(nodes, page, sides, "")


def _wrapped(nodes: Sequence[Node], box: Box, sides: Sequence[Side], look: str) -> str:
    down, across = (f"{side[0]},{side[1].step},{len(side[1])}" if side else "" for side in sides)
    corner = ",".join(str(kept[0]) for kept in box)
    data = f'data-corner="{corner}" data-down="{down}" data-across="{across}"'
    return f'<div {look} {data} onclick="{escape(assets.source("explorer_click.js"))}">{html(nodes)}</div>'
