"""The public functions."""

from collections.abc import Callable
from typing import Any

from .. import adapters
from ..analysis.tensors import statistics
from ..document import Document
from ..model.program import Program
from ..model.summary import Summary
from ..model.tensor import Tensor
from ..render.text import render_text
from ..surroundings import ipython_shell, wants_colour
from .pipeline import as_html, read, view_of
from .progress import ProgressBar

_REGISTERED_KINDS = ("tensors", "containers", "programs")


class View:
    """A finished view. It holds text only, so keeping it does not keep the object alive."""

    __slots__ = ("_html", "_screen_text", "_text")

    def __init__(self, document: Document) -> None:
        self._text = render_text(document)
        self._screen_text = render_text(document, colour=True) if wants_colour() else self._text
        self._html = None if _in_text_only_shell() else as_html(document)

    def _repr_html_(self) -> str | None:
        return self._html

    def _mime_(self) -> tuple[str, str]:
        """For marimo, which would put a view with a script in a frame of its own."""
        from ..render.html import without_script

        return ("text/html", without_script(self._html)) if self._html else ("text/plain", self._text)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        for position, line in enumerate(self._screen_text.split("\n")):
            if position:
                printer.break_()
            printer.text(line)

    def __repr__(self) -> str:
        return self._text


def _in_text_only_shell() -> bool:
    shell = ipython_shell()
    return shell is not None and "text/html" not in shell.display_formatter.active_types


def show(obj: Any, **options: Any) -> View:
    """A view of `obj` that displays itself, with or without the extension."""
    return view_of(obj, options, View)


def to_text(obj: Any, **options: Any) -> str:
    """What a terminal shows, without colour."""
    return view_of(obj, options, render_text)


def to_html(obj: Any, **options: Any) -> str:
    """A self-contained HTML fragment."""
    return view_of(obj, options, as_html)


def summarize(tensor: Any) -> Summary:
    """Exact statistics of the finite, unmasked values, however many there are."""
    model = read(tensor)
    if not isinstance(model, Tensor):
        raise TypeError(f"summarize() takes a tensor, not a {type(tensor).__name__}")
    return statistics.summarize(model, ProgressBar("scanning"))


def register(cls: type, adapter: Callable[[Any], Any], kind: str = "tensors") -> None:
    """Show instances of `cls` as what `adapter` makes of them: an array, a container, or an `nd.Program`.

    `kind` is what the `auto` option counts them as.
    """
    if not isinstance(cls, type) or not callable(adapter):
        raise TypeError("register() takes a class, and a function of one of its instances")
    if kind not in _REGISTERED_KINDS:
        raise ValueError(f"kind must be one of {', '.join(map(repr, _REGISTERED_KINDS))}, not {kind!r}")
    adapters.registered[cls] = adapters.Adapter(kind, adapter)


def program(obj: Any, *inputs: Any, **named_inputs: Any) -> Program:
    """A framework's program as an `nd.Program`: a copy, which later changes to `obj` do not reach.

    A model or a function is run on the example inputs by its framework's own exporter.
    """
    if callable(obj) and (inputs or named_inputs):
        capture = adapters.job_for("capture", obj, inputs, named_inputs)
        return program(capture.capture(obj, inputs, named_inputs))
    model = read(obj) if not callable(obj) or adapters.kind_of(obj) == "programs" else None
    if not isinstance(model, Program):
        hint = "; a model or a function needs example inputs" if callable(obj) else ""
        raise TypeError(f"program() takes a whole program, not a {type(obj).__name__}{hint}")
    if inputs or named_inputs:
        raise TypeError(f"a {type(obj).__name__} is a program already, and takes no example inputs")
    return model
