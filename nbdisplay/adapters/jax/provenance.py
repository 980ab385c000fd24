"""Where a jaxpr's equations came from: their scope, their phase and their line of code."""

from collections.abc import Sequence
from typing import Any

from ...model.program import Operator
from ...model.source import Frame
from ..shared.frames import is_user_file
from ..shared.name_scopes import shared_start

Origin = tuple[Sequence[Frame], Frame | None, str, str]
"""The user's frames, outermost first; the innermost of them; the scope; and the phase."""


def origin_of(traceback: Any, stack: tuple[Any, ...]) -> Origin:
    """`stack` is a name stack, such as `transpose(jvp(block))/attn`."""
    frames = [
        Frame(code.co_filename, traceback.code_addr2line(code, at), code.co_name, None)
        for code, at in (zip(*traceback.raw_frames()) if traceback else ())
        if is_user_file(code.co_filename)
    ]
    names = [each.name for each in stack if type(each).__name__ == "Scope"]
    # `einsum` names a scope after its subscripts, whose dots are no levels.
    scopes = [name.replace("...", "…").replace("/", ".") for name in names]
    transforms = {each.name for each in stack if type(each).__name__ == "Transform"}
    phase = "backward" if "transpose" in transforms else "forward" if "jvp" in transforms else ""
    return tuple(reversed(frames)), frames[0] if frames else None, ".".join(scopes), phase


def settle_phases(ops: Sequence[Operator]) -> None:
    """Only a gradient has phases. What follows its last transposed op is the update."""
    backward = [position for position, op in enumerate(ops) if op.phase == "backward"]
    phase = "forward" if backward else ""
    for position, op in enumerate(ops):
        if backward:
            phase = op.phase or ("optimizer" if position > backward[-1] else phase)
        op.phase = phase


def scope_by_function(ops: Sequence[Operator], callstacks: Sequence[Sequence[Frame]]) -> None:
    """With no `named_scope`, the user's own functions are the scopes."""
    paths = {id(stack): [frame.function for frame in stack] for stack in callstacks if stack}
    shared = len(shared_start(list(paths.values())))
    scopes = {key: ".".join(filter(str.isidentifier, path[shared:])) for key, path in paths.items()}
    if any(scopes.values()):
        for op in ops:
            op.scope = scopes.get(id(op.callstack), "")
