"""Where an fx node came from: its module and its line of code."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from ...model.source import Frame, parse_traceback
from ..shared.frames import user_frame

# Dynamo spells `h.0` as `L['self']._modules['h'][0]`, and a slice of a ModuleList leaves its mark.
_ROOT = re.compile(r"^(L\['(self|fn)'\]|L__self___?|[LG](?=\['))")
_NOISE = re.compile(r"\b_modules\b|slice\(.*?\)")
_FILLER = "_empty_nn_module_stack_from_metadata_hook"
_SEPARATORS = re.compile(r"[.\[\]']+")


class Scopes:
    def __init__(self, classes: dict[str, str]) -> None:
        self._classes = classes
        self._known: dict[tuple[Any, ...], str] = {}
        self._latest: tuple[Any, str] = None, ""

    def read(self, stack: Mapping[str, tuple[str, Any]]) -> str:
        """The scope of an `nn_module_stack`. A module that is shared goes under the one that called it."""
        if stack == self._latest[0]:
            return self._latest[1]
        key = tuple(stack.values())
        scope = self._known.get(key)
        if scope is None:
            scope = caller = ""
            for spelling, cls in key:
                path = caller if spelling == _FILLER else dotted(spelling)
                if path != caller:
                    is_child = not caller or path.startswith(f"{caller}.")
                    step = path[len(caller) :].lstrip(".") if is_child else path.rpartition(".")[2]
                    scope, caller = ".".join(filter(None, (scope, step))), path
                if spelling != _FILLER:
                    self._classes.setdefault(
                        scope, getattr(cls, "__name__", None) or str(cls).rpartition(".")[2]
                    )
            self._known[key] = scope
        self._latest = stack, scope
        return scope


@lru_cache(4096)
def dotted(path: str) -> str:
    path = _ROOT.sub("", path)
    return ".".join(filter(None, _SEPARATORS.split(_NOISE.sub("", path))))


@lru_cache(4096)
def read_stack_trace(trace: str) -> tuple[Sequence[Frame], Frame | None]:
    frames = parse_traceback(trace.splitlines())
    # PyTorch's own passes sign their nodes with a relative path.
    return frames, user_frame([frame for frame in frames if not frame.file.startswith("torch/")])
