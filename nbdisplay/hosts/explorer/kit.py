"""Makes an explorer's widgets, and closes them all."""

from collections.abc import Sequence
from threading import RLock
from typing import Any

import ipywidgets

from ...document import Document, Node
from ..pipeline import as_html
from .jobs import Job

Widget = Any


def html(nodes: Sequence[Node]) -> str:
    return as_html(Document(nodes)) if nodes else ""


def mark(widget: Widget, name: str, wanted: bool) -> None:
    (widget.add_class if wanted else widget.remove_class)(f"nbd-{name}")


def reveal(widget: Widget, wanted: object) -> None:
    mark(widget, "hidden", not wanted)


def offer(widget: Widget, choices: Sequence[tuple[str, Any]], index: int | None) -> None:
    """Give a dropdown or a set of radio buttons its choices, and say which is chosen."""
    with widget.hold_sync():
        if tuple(widget.options) != tuple(choices):
            widget.options = tuple(choices)
        widget.index = index


class Kit:
    def __init__(self) -> None:
        # Sizes are in the style sheet, so all widgets share one layout, and those of a class one style.
        self.layout = ipywidgets.Layout()
        self.lock = RLock()
        self.is_deaf = True
        """Set while the code sets controls, whose handlers must then stay quiet."""
        self.jobs: list[Job] = []
        self._styles: dict[type, Widget] = {}
        self._made: list[Widget] = []

    def make(self, cls: type, classes: str = "", **traits: Any) -> Widget:
        if cls in self._styles:
            traits["style"] = self._styles[cls]
        widget = cls(layout=self.layout, _dom_classes=[f"nbd-{name}" for name in classes.split()], **traits)
        if widget.has_trait("style"):
            self._styles[cls] = widget.style
        self._made.append(widget)
        return widget

    def box(self, classes: str, *children: Widget) -> Widget:
        return self.make(ipywidgets.Box, classes, children=children)

    def page(self, classes: str = "") -> Widget:
        return self.make(ipywidgets.HTML, classes)

    def wait(self) -> None:
        while running := [job for job in self.jobs if job.is_running and not job.is_cancelled]:
            running[0].join()

    def close(self) -> None:
        with self.lock:
            jobs, self.jobs, self.is_deaf = self.jobs, [], True
            for job in jobs:
                job.is_cancelled = True
            for widget in [*reversed(self._made), *self._styles.values(), self.layout]:
                # A handler holds its pane, and so the object, for anyone who still holds the widget.
                widget.unobserve_all()
                if isinstance(widget, ipywidgets.Button):
                    widget._click_handlers.callbacks.clear()
                widget.close()
            self._made, self._styles = [], {}
        for job in jobs:
            job.join(timeout=1)
