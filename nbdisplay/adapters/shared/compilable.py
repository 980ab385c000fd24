"""Makes a function callable from code that a compiler reads instead of running.

TorchDynamo, Paddle's `to_static` and MindSpore's `jit` would each try to compile the function's own
body. Each first looks for marks on what it is about to call. The marks here need no import, and load
the framework's adapter when they are read, so the order of the user's imports does not matter.
"""

import sys
from collections.abc import Callable
from functools import update_wrapper
from types import FrameType, SimpleNamespace
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# With these, `full_graph=True` runs the op as it is. Paddle's other mode, SOT, breaks its graph there.
_PADDLE_MARKS = {
    "__jst_not_to_static": SimpleNamespace(not_convert=True),
    "___jit_transform_options___": SimpleNamespace(
        need_transform=lambda mode: mode.name == "SOT", need_capture_control_flow=lambda: False
    ),
}


def _under_dynamo(op: "Compilable[..., Any]") -> bool:
    """Dynamo calls this while it traces, and takes the result for a constant."""
    if sys._getframe(1).f_code is _CALL:
        return False
    op.host_of("torch")
    return True


vars(_under_dynamo)["_dynamo_marked_constant"] = True


def _package_of(asker: FrameType | None) -> str:
    # MindSpore reads branches on threads of its own, which have no Python frame.
    return str(asker.f_globals.get("__name__")).partition(".")[0] if asker else "mindspore"


class Compilable(Generic[P, R]):
    __ms_class__ = True

    def __init__(self, function: Callable[P, R], host_of: Callable[[str], Any]) -> None:
        update_wrapper(self, function)
        self.function, self.host_of = function, host_of
        vars(self).update(_PADDLE_MARKS)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if _under_dynamo(self):
            from ..torch.dynamo import traced_call

            result: R = traced_call(self, args, kwargs)
        elif "torch._dynamo" in sys.modules:
            from ..torch.dynamo import untraced_call

            result = untraced_call(self, args, kwargs)
        else:
            result = self.function(*args, **kwargs)
        return result

    def __getattribute__(self, name: str) -> Any:
        # Python finds `__call__` on the class. Compilers ask the instance, for each call that they read.
        if name == "__call__":
            asker = _package_of(sys._getframe().f_back)
            if asker == "mindspore":
                return self.host_of(asker).graph_function(self.function)
            if asker == "paddle":
                self.function = self.host_of(asker).untranslated(self.function)
        return object.__getattribute__(self, name)

    def __reduce__(self) -> str:
        """Copied and pickled by name, as a function is."""
        return self.function.__name__

    def __repr__(self) -> str:
        return f"<debug op {self.function.__name__}>"


_CALL = Compilable.__call__.__code__
