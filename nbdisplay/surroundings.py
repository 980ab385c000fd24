"""Where the output goes: a terminal, an IPython shell or a kernel. Asking imports nothing."""

import os
import sys
from typing import Any


def at_terminal() -> bool:
    stream = sys.stdout
    return hasattr(stream, "isatty") and not getattr(stream, "closed", False) and stream.isatty()


def wants_colour() -> bool:
    return at_terminal() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def ipython_shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def in_kernel() -> bool:
    return hasattr(ipython_shell(), "kernel")
