"""Shows prints in a notebook, without letting a loop flood it."""

import threading
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

from ..document import Document
from ..layout.budget import fit
from ..layout.debug import latest_document
from ..model.debug import Site
from ..render.text import render_text
from ..surroundings import in_kernel, ipython_shell

MOST_VIEWS = 20
"""From one call site in one cell. After these, one output updates in place."""
_UPDATE_SECONDS = 0.2


class _Outputs:
    """What the running cell has shown."""

    def __init__(self, shell: Any) -> None:
        self.waits: dict[Callable[[], None], None] = {}
        self._counts: Counter[Site] = Counter()
        self._handles: dict[Site, Any] = {}
        self._pending: dict[Site, Document] = {}
        self._timer: threading.Timer | None = None
        self._lock = threading.RLock()
        shell.events.register("post_execute", self._end_cell)

    def show(self, document: Document, site: Site) -> None:
        from IPython.display import display

        with self._lock:
            self._counts[site] += 1
            if self._counts[site] <= MOST_VIEWS:
                display(_bundle(document), raw=True)
            elif site not in self._handles:
                self._handles[site] = display(self._latest(document, site), raw=True, display_id=True)
            else:
                # Updates are messages too: thousands a second would choke the page.
                self._pending[site] = document
                if self._timer is None:
                    self._timer = threading.Timer(_UPDATE_SECONDS, self._update)
                    self._timer.daemon = True
                    self._timer.start()

    def _latest(self, document: Document, site: Site) -> dict[str, str]:
        return _bundle(latest_document(document, site, self._counts[site], MOST_VIEWS))

    def _update(self) -> None:
        with self._lock:
            for site, document in self._pending.items():
                self._handles[site].update(self._latest(document, site), raw=True)
            self._pending.clear()
            self._timer = None

    def _end_cell(self) -> None:
        # Prints that are still on their way belong to this cell.
        for wait in list(self.waits):
            wait()
        with self._lock:
            self._update()
            self._counts.clear()
            self._handles.clear()


def _bundle(document: Document) -> dict[str, str]:
    from ..render.html import render_html  # A terminal never loads Jinja.

    return {"text/plain": render_text(document), "text/html": render_html(fit(document))}


_outputs_of = cache(_Outputs)
_first_use = threading.Lock()


def _outputs() -> _Outputs | None:
    with _first_use:
        return _outputs_of(ipython_shell()) if in_kernel() else None


def show(document: Document, site: Site) -> bool:
    """False if there is no notebook to show it in."""
    if outputs := _outputs():
        outputs.show(document, site)
    return outputs is not None


def before_cell_ends(wait: Callable[[], None]) -> None:
    if outputs := _outputs():
        outputs.waits[wait] = None
