"""Finds the user's own line in a call stack."""

import os
import re
import sys
import sysconfig
from collections.abc import Sequence
from functools import lru_cache

from ...model.source import Frame

_TOOLS = (
    "paddle|torch|jax|jaxlib|mindspore|onnxscript|numpy|flax|equinox|haiku|optax|jaxtyping"
    "|nbdisplay|IPython|ipykernel|decorator|wrapt|_pytest|pluggy"
)
_TOOL_FILE = re.compile(rf"-packages/({_TOOLS})(/|\.py)|^<(frozen|string|decorator|eval_with_key)")
# A model zoo is model code, though it ships inside the framework.
_ZOO_FILE = re.compile(r"/paddle/vision/models/")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_OWN_PACKAGE = __file__.rsplit("adapters", 1)[0]


@lru_cache(4096)
def is_user_file(path: str) -> bool:
    if path.startswith(_OWN_PACKAGE) or (path.startswith(_STANDARD_LIBRARY) and "-packages" not in path):
        return False
    is_tool = path.startswith(_tool_folders())
    path = path.replace("\\", "/")
    return not (is_tool or _TOOL_FILE.search(path)) or bool(_ZOO_FILE.search(path))


def _tool_folders() -> tuple[str, ...]:
    """A framework may be installed anywhere: in a checkout, say, or with `pip --target`."""
    modules = [sys.modules.get(name) for name in _TOOLS.split("|")]
    return tuple([folder + os.sep for module in modules for folder in getattr(module, "__path__", ())])


def user_frame(frames: Sequence[Frame]) -> Frame | None:
    """The innermost frame outside the frameworks, of frames listed outermost first."""
    return next((frame for frame in reversed(frames) if is_user_file(frame.file)), None)
