"""Where each node came from: its module, that module's class, and the user's line."""

import ast
import re
from collections.abc import Sequence
from functools import lru_cache

from ...model.program import Operator
from ...model.source import Frame, parse_traceback
from ..shared.frames import user_frame

_SCOPES, _CLASSES = "pkg.torch.onnx.name_scopes", "pkg.torch.onnx.class_hierarchy"
_STACK = "pkg.torch.onnx.stack_trace"
_SCRIPT_FRAME = re.compile(r"^(.+)\((\d+)\): (\S+)$", re.MULTILINE)


class Provenance:
    """Reads each distinct note once: the nodes of a module share theirs."""

    def __init__(self, classes: dict[str, str]) -> None:
        self.classes = classes
        self._stacks: dict[str, tuple[Sequence[Frame], Frame | None]] = {}

    def read_metadata(self, op: Operator, metadata: dict[str, str]) -> bool:
        """Takes what it reads out of `metadata`. Returns whether that gave the op's scope."""
        if stack := metadata.pop(_STACK, ""):
            self.read_stack(op, stack)
        scopes, classes = _listed(metadata.get(_SCOPES, "")), _listed(metadata.get(_CLASSES, ""))
        if not scopes:
            return False
        # The last entry is the ATen op that the node stands for, not a module.
        op.scope = scopes[-2] if len(scopes) > 1 else ""
        if op.scope not in self.classes:
            self.classes.update({path: name.rpartition(".")[2] for path, name in zip(scopes[:-1], classes)})
        for key in (_SCOPES, _CLASSES, "namespace"):
            metadata.pop(key, None)
        return True

    def read_stack(self, op: Operator, text: str) -> bool:
        """Returns whether `text` is a call stack, in Python's format or in TorchScript's."""
        if text not in self._stacks:
            frames = parse_traceback(text.splitlines()) or tuple(
                Frame(file, int(line), function) for file, line, function in _SCRIPT_FRAME.findall(text)[::-1]
            )
            self._stacks[text] = frames, user_frame(frames)
        if not self._stacks[text][0]:
            return False
        op.callstack, op.source = self._stacks[text]
        return True


@lru_cache(64)
def _listed(text: str) -> tuple[str, ...]:
    try:
        items = ast.literal_eval(text) if text else ()
    except (ValueError, SyntaxError, TypeError):
        return ()
    return tuple(map(str, items)) if isinstance(items, list) else ()


def scope_in_name(name: str) -> str:
    """TorchScript's `/layer1/layer1.0/conv1/Conv`, or TensorFlow's `model/dense/MatMul`."""
    # A fused node lists all that it came from.
    return _dotted(name.partition(";")[0].rpartition("/")[0])


@lru_cache(1024)
def _dotted(path: str) -> str:
    levels: list[str] = []
    for level in filter(None, path.split("/")):
        if levels and level.startswith(f"{levels[-1]}."):
            levels.pop()
        levels.append(level)
    return ".".join(levels)
