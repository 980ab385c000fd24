"""A debug op under TorchDynamo, which reads `traced_call` and never runs it.

The op's own Python runs outside the tracer, on fake tensors. That leaves a constant string for the graph.
"""

import dataclasses
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch._dynamo.comptime import comptime
from torch._dynamo.symbolic_convert import InstructionTranslator

from ...model.debug import IN_BRANCH, Symbol, map_leaves
from ...model.program import Verbatim
from ..shared.debug_host import Position, Rehearsal
from .debug import call_op

_CONTROL_FLOW = ("cond", "while_loop", "scan", "map_impl")
_handover = threading.local()


def traced_call(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if not _is_inlined():
        return untraced_call(op, args, kwargs)
    found: list[Any] = []
    shape = _outline((args, kwargs), found)
    comptime(_take_examples)
    name, text, positions, result = _rehearse(op, shape)
    if not name:
        # A copy: Dynamo cannot guard on the constant itself, as it would if that went to another op.
        return f"{result}"
    return call_op(name, text, [_as_tensor(found[each]) for each in positions])


def _outline(value: Any, found: list[Any]) -> Any:
    """`value` as a constant: its tensors and numbers go to `found`, and leave their positions behind."""
    if isinstance(value, (torch.Tensor, int, float, np.ndarray, np.number)):
        found.append(value if isinstance(value, (torch.Tensor, int, float)) else torch.as_tensor(value))
        return len(found) - 1
    if isinstance(value, (list, tuple)):
        items = [_outline(each, found) for each in value]
        return items if isinstance(value, list) else tuple(items)
    if hasattr(type(value), "__dataclass_fields__"):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _outline(each, found) for key, each in value.items()}
    # Any other object goes by its text, in a wrapper that tells it from a string.
    return value if value is None or isinstance(value, str) else frozenset([str(value)])


def _as_tensor(value: Any) -> Any:
    """A number that varies is an operand. As a constant, each new value would cost a recompilation."""
    if isinstance(value, torch.Tensor):
        return value
    if isinstance(value, float):
        # Of the ways to make this tensor, only arithmetic keeps the number symbolic.
        return torch.ones((), dtype=torch.float64) * value
    return torch.scalar_tensor(value, dtype=torch.bool if isinstance(value, bool) else torch.int64)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def untraced_call(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Having given up on the calling code, Dynamo would still compile each function that the op calls."""
    return op.function(*args, **kwargs)


def _caller() -> Any:
    """The tracer's frame for the code that called the op."""
    frame = InstructionTranslator.current_tx().output.current_tx
    while frame is not None and frame.f_globals.get("__name__", "").startswith("nbdisplay."):
        frame = frame.parent
    return frame


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _is_inlined() -> bool:
    """False if Dynamo gave up on the calling code, and now tries to compile the op by itself."""
    return _caller() is not None


def _take_examples(context: Any) -> None:
    _handover.examples = [
        each.node.meta["example_value"] if isinstance(each, torch.fx.Proxy) else each
        for each in context.get_local("found").as_proxy()
    ]


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _rehearse(op: Any, shape: Any) -> tuple[str, str, tuple[int, ...], Any]:
    examples, host = vars(_handover).pop("examples"), op.host_of("torch")

    def stand_in(leaf: Any) -> Any:
        if type(leaf) is frozenset:
            return Verbatim(*leaf)
        if type(leaf) is not int:
            return leaf
        symbol = host.symbol(examples[leaf])
        return Symbol(symbol.tensor, leaf, symbol.is_number) if symbol else examples[leaf]

    args, kwargs = map_leaves(stand_in, shape)
    # A keyword such as `summarize` may have been made symbolic. Reading it pins it to its present value.
    for name, value in kwargs.items():
        if name in ("summarize", "first_n") and isinstance(value, Symbol) and value.is_number:
            kwargs[name] = int(examples[value.source])
    frame = _caller()
    instruction = frame.current_instruction
    column = instruction.positions.col_offset if instruction.positions else instruction.offset
    position = Position(frame.f_code.co_filename, frame.lineno, column or 0)
    rehearsal = Rehearsal(position, torch._guards.CompileContext.current_compile_id())
    result = rehearsal.run(op.function, args, kwargs)
    call = rehearsal.call
    if call is None:
        return "", "", (), result
    return call.op + IN_BRANCH * _is_in_branch(), call.encode(), rehearsal.operands, None


def _is_in_branch() -> bool:
    tracers = InstructionTranslator.current_tx().output.tracers
    return any(name in str(each.source_target) for each in tracers for name in _CONTROL_FLOW)
