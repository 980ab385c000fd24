"""Readable ML programs and tensors, in Jupyter and in the terminal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import debug
    from .hosts.api import program, register, show, summarize, to_html, to_text
    from .hosts.compare import diff
    from .hosts.explorer import explore
    from .hosts.extension import load_ipython_extension, unload_ipython_extension
    from .hosts.files import load
    from .hosts.tracing import trace
    from .model.program import Block, Operator, Program, Variable
    from .settings import options, set_options

__version__ = "0.1.0"
__all__ = [
    "Block", "Operator", "Program", "Variable", "debug", "diff", "explore", "load", "load_ipython_extension",
    "options", "program", "register", "set_options", "show", "summarize", "to_html", "to_text", "trace",
    "unload_ipython_extension",
]  # fmt: skip

# Names load on first use, so that `%load_ext nbdisplay` pays for neither NumPy nor Jinja.
_HOMES = {
    "hosts.api": ("program", "register", "show", "summarize", "to_html", "to_text"),
    "hosts.compare": ("diff",),
    "hosts.explorer": ("explore",),
    "hosts.extension": ("load_ipython_extension", "unload_ipython_extension"),
    "hosts.files": ("load",),
    "hosts.tracing": ("trace",),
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
