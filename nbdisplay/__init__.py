"""Readable ML programs and tensors, in Jupyter and in the terminal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .hosts.api import program, register, show, summarize, to_html, to_text
    from .hosts.extension import load_ipython_extension, unload_ipython_extension
    from .model.program import Block, Operator, Program, Variable
    from .settings import options, set_options

__version__ = "0.1.0"
__all__ = [
    "Block",
    "Operator",
    "Program",
    "Variable",
    "load_ipython_extension",
    "options",
    "program",
    "register",
    "set_options",
    "show",
    "summarize",
    "to_html",
    "to_text",
    "unload_ipython_extension",
]

# Names load on first use, so that `%load_ext nbdisplay` pays for neither NumPy nor Jinja.
_HOMES = {
    "hosts.api": ("program", "register", "show", "summarize", "to_html", "to_text"),
    "hosts.compare": ("diff",),
    "hosts.explorer": ("explore",),
    "hosts.files": ("load",),
    "hosts.tracing": ("trace",),
    "hosts.extension": ("load_ipython_extension", "unload_ipython_extension"),
    "model.program": ("Block", "Operator", "Program", "Variable"),
    "settings": ("options", "set_options"),
}


def __getattr__(name: str) -> Any:
    if name == "debug":
        return import_module(f"{__name__}.debug")
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"{__name__}.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
