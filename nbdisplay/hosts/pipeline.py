"""From any object to its document, and from a document to each medium."""

import gc
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .. import settings
from ..adapters.reader import read as read
from ..analysis.tensors.statistics import Scanner
from ..document import Document
from ..layout import lay_out
from ..layout.budget import fit
from ..render.text import render_text
from ..surroundings import wants_colour
from .progress import ProgressBar

T = TypeVar("T")


def view_of(obj: Any, given: Mapping[str, Any], render: Callable[[Document], T]) -> T:
    """What `render` makes of the document of `obj`."""
    chosen = settings.chosen(given)
    # A scan of any size may run others' code for long, and needs the collector.
    with collector_paused(chosen.get("stats") is not True):
        return render(_document_of(obj, chosen))


class collector_paused:
    """For work that makes many small objects which all stay alive, and would be rescanned in vain."""

    def __init__(self, pause: bool = True) -> None:
        self._pause = pause and gc.isenabled()

    def __enter__(self) -> None:
        if self._pause:
            gc.disable()

    def __exit__(self, *_: object) -> None:
        if self._pause:
            gc.enable()


def document_of(obj: Any, given: Mapping[str, Any]) -> Document:
    return _document_of(obj, settings.chosen(given))


def _document_of(obj: Any, chosen: Mapping[str, Any]) -> Document:
    model = read(obj, bounded=not (chosen.get("full") or chosen.get("scope") or chosen.get("stats") is True))
    if inherited := getattr(model, "print_options", None):
        chosen = {**inherited, **chosen}
    options = settings.Options(**chosen)
    return lay_out(model, options, Scanner(options.stats, ProgressBar("scanning")))


def as_html(document: Document) -> str:
    from ..render.html import render_html  # A terminal never loads Jinja.

    return render_html(fit(document))


def as_screen_text(document: Document) -> str:
    return render_text(document, colour=wants_colour())
