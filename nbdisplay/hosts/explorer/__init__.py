"""`nd.explore`."""

import sys
from collections.abc import Mapping
from html import escape
from typing import Any

import ipywidgets
from IPython.display import display

from ... import settings
from ...layout.explorer.leaf_listing import EntryListing, LeafListing
from ...layout.explorer.listing import STATIC_NOTE, Listing, Member
from ...layout.explorer.op_listing import DiffListing, ProgramListing
from ...layout.explorer.trace_listing import TraceListing
from ...model.diff import ProgramDiff, TreeDiff
from ...model.displayable import Displayable
from ...model.program import Block, Program
from ...model.tensor import Tensor
from ...model.trace import Trace
from ...model.tree import Tree
from ...render import assets
from ...surroundings import in_kernel
from ..api import View
from ..pipeline import as_html, read, view_of
from .kit import Kit, html
from .lists import ListPane
from .tensors import TensorPane

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def explore(obj: Any, **options: Any) -> "Explorer":
    """A live widget for a tensor, a program, a trace, a diff, a container or a model.

    It holds `obj` until its `close()` is called.
    """
    chosen = settings.chosen(options)
    model = read(obj)
    # The expressions to copy start with the name that the object has in the notebook, if it has one.
    names = [name for name, each in list(sys._getframe(1).f_globals.items()) if each is obj]
    code = next((name for name in reversed(names) if not name.startswith("_")), "x")
    if isinstance(model, Program) and model is not obj:
        code = f"nd.program({code})"
    elif model is obj and isinstance(model, Tensor):
        code = f"np.asarray({code})"
    return Explorer(model, code, chosen)


def _listing(model: Any, code: str, options: settings.Options) -> Listing | None:
    if isinstance(model, Program | Block):
        return ProgramListing(model, code, options)
    if isinstance(model, Tree):
        return LeafListing(model, code, options)
    if isinstance(model, ProgramDiff):
        return DiffListing(model, options)
    if isinstance(model, TreeDiff):
        return EntryListing(model, options)
    if isinstance(model, Trace):
        return TraceListing(model, code, options)
    return None


class Explorer(ipywidgets.VBox):  # type: ignore[misc]
    """`pane` holds the controls."""

    def __init__(self, model: Displayable, code: str, chosen: Mapping[str, Any]) -> None:
        self._kit = kit = Kit()
        self._model: Displayable | None = model
        # Here a scope is only the first search, which need not name anything.
        self._chosen = {**chosen, "scope": None}
        self._view: View | None = None
        self.pane: TensorPane | ListPane | None = None
        try:
            options = settings.Options(**{**(getattr(model, "print_options", None) or {}), **chosen})
            sheet = kit.page("sheet")
            keys, style = assets.source("explorer_keys.js"), assets.source("explorer.css")
            sheet.value = f'<style onload="{escape(keys)}">{style}</style>'
            with kit.lock:
                children = [sheet, self._body(model, code, options)]
                kit.is_deaf = False
            super().__init__(children, layout=kit.layout, _dom_classes=["nbd-explorer", "mathjax_ignore"])
        except BaseException:
            self.close()
            raise

    def _body(self, model: Displayable, code: str, options: settings.Options) -> Any:
        if isinstance(model, Tensor):
            self.pane = TensorPane(self._kit, options)
            self.pane.open(Member(model, "", code))
        elif listing := _listing(model, code, options):
            self.pane = ListPane(self._kit, listing, options)
            self.pane.start()
        else:
            # It has no more to it than its ordinary view shows.
            return self._kit.make(ipywidgets.HTML, value=view_of(model, self._chosen, as_html))
        return self.pane.widget

    def wait(self) -> None:
        """Return once any search or scan in progress has ended, and its result is shown."""
        self._kit.wait()

    def close(self) -> None:
        """Stop any search, close every widget, and let go of the object."""
        if vars(self).get("_model") is not None:
            self._model = self._view = self.pane = None
            self._kit.close()
        super().close()

    def _static(self) -> View | None:
        if self._view is None and self._model is not None:
            self._view = view_of(self._model, self._chosen, View)
        return self._view

    def _ipython_display_(self, **kwargs: Any) -> None:
        """Two outputs: reopened without its kernel, a notebook shows nothing else from a widget's own."""
        self._view = None  # The values may have changed since it was last shown.
        view = self._static()
        page = view and view._repr_html_()
        if view is None or not page or not in_kernel():
            display(view or {"text/plain": repr(self)}, raw=view is None)
            return
        display({"text/plain": "nd.explore", _WIDGET_VIEW: self.get_view_spec()}, raw=True)
        sheet = f"<style>{assets.source('explorer_static.css')}</style>"
        page = f'<div class="nbd-static">{sheet}{page}{html([STATIC_NOTE])}</div>'
        display({"text/plain": repr(view), "text/html": page}, raw=True)

    def __repr__(self) -> str:
        return "<closed explorer>" if self._model is None else repr(self._static())
