"""Where an eager op is: its module and its line, or for a gradient those of the forward op."""

import sys
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple

import torch

from ...model.source import Frame
from ..shared.frames import is_user_file
from .provenance import Scopes

_MODULE_CALL = torch.nn.Module._call_impl.__code__


class Place(NamedTuple):
    scope: str = ""
    callstack: Sequence[Frame] = ()
    phase: str = "forward"
    gradient_of: str = ""


class Whereabouts:
    """Reads the Python stack. Hooks would do too, but they make some modules take another path."""

    def __init__(self, roots: Mapping[str, Any], classes: dict[str, str]) -> None:
        self.names: dict[int, tuple[Any, str]] = {}
        """The weights of the modules met so far, by identity."""
        self.outermost: FrameType | None = None
        self._scopes = Scopes(classes)
        self._paths: dict[int, tuple[Any, str]] = {}
        self._forward: dict[int, Place] = {}
        self._stacks: dict[tuple[Any, ...], tuple[Frame, ...]] = {}
        for name, module in roots.items():
            self._meet(module, name)

    def here(self, label: str) -> Place:
        modules, lines, phase = [], [], "forward"
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self.outermost:
            code = frame.f_code
            if code is _MODULE_CALL:
                modules.append(frame.f_locals["self"])
            elif is_user_file(code.co_filename):
                lines.append((code.co_filename, frame.f_lineno, code.co_name))
            elif code.co_name == "_engine_run_backward":
                break
            elif code.co_name == "step" and "optim" in code.co_filename:
                phase = "optimizer"
            frame = frame.f_back
        path, stack_of_modules = "", {}
        for module in reversed(modules):
            if id(module) not in self._paths:
                self._meet(module, ".".join(filter(None, (path, type(module).__name__))))
            path = self._paths[id(module)][1]
            stack_of_modules[path] = path, type(module)
        scope = self._scopes.read(stack_of_modules)
        key = tuple(lines)
        if key not in self._stacks:
            self._stacks[key] = tuple([Frame(*line, None) for line in reversed(lines)])
        stack = self._stacks[key]

        node = torch._C._current_autograd_node()
        if node is None or modules:
            # Autograd has just made this op's node, if it has one.
            number = torch.autograd._get_sequence_nr() - 1
            self._forward.setdefault(number, Place(scope, stack, "backward", label))
            return Place(scope, stack, phase if node is None else "backward")
        forward = self._forward.get(node._sequence_nr(), Place(phase="backward"))
        if isinstance(node, torch.autograd.function.BackwardCFunction):
            forward = forward._replace(gradient_of=node.name().removesuffix("Backward"))
        return forward._replace(callstack=stack) if stack else forward

    def _meet(self, root: Any, name: str) -> None:
        for path, module in root.named_modules(prefix=name):
            if id(module) not in self._paths:
                self._paths[id(module)] = module, path
                for key, held in [
                    *module._parameters.items(),
                    *module._buffers.items(),
                    *vars(module).items(),
                ]:
                    if isinstance(held, torch.Tensor):
                        self.names.setdefault(id(held), (held, f"{path}.{key}" if path else key))
