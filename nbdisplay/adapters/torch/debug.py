"""Hosts the debug ops in PyTorch, as custom operators with an ordered effect, which no pass removes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from ...model.debug import ASSERT, IN_BRANCH, PRINT, TIMESTAMP, Call, Symbol
from ...model.tensor import Tensor
from ..shared.debug_host import Callback, DebugHost
from .tensors import dtype_name, read_tensor

_NUMBERS = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}


class Host(DebugHost):
    def __init__(self, callback: Callback) -> None:
        super().__init__(callback)

        def run(call: str, operands: Sequence[Any]) -> None:
            callback(call, operands)

        def read_clock(call: str, operands: Sequence[Any]) -> Any:
            return _time(callback(call, operands))

        for suffix in ("", IN_BRANCH):
            _define(PRINT + suffix, run, "()").register_fake(lambda *_: None)
            _define(ASSERT + suffix, run, "()").register_fake(lambda *_: None)
            _define(TIMESTAMP + suffix, read_clock, "Tensor").register_fake(lambda *_: _time(0))

    def symbol(self, value: Any) -> Symbol | None:
        if isinstance(value, torch.Tensor):
            return Symbol(read_tensor(value), value)
        if isinstance(value, torch.fx.Proxy):
            return Symbol(Tensor("Proxy", None, "", absence="traced"), value)
        if dtype := _NUMBERS.get(type(value)):
            return Symbol(Tensor("", (), dtype_name(dtype), absence="traced"), value, is_number=True)
        return None

    def is_compiling(self) -> bool:
        if torch.jit.is_tracing():
            raise TypeError("torch.jit.trace cannot record the debug ops: use torch.export or torch.compile")
        return get_proxy_mode() is not None

    def stage(self, call: Call, operands: Sequence[Any]) -> Any:
        tensors = [
            torch.scalar_tensor(each, dtype=_NUMBERS[type(each)]) if type(each) in _NUMBERS else each
            for each in operands
        ]
        return call_op(call.op, call.encode(), tensors)


def call_op(name: str, call: str, tensors: Sequence[Any]) -> Any:
    if torch._C._are_functorch_transforms_active():
        # `torch.func.grad` refuses a custom operator, unless it has nothing to differentiate.
        tensors = [each.detach() for each in tensors]
    return getattr(torch.ops.nbdisplay, name)(call, tensors)


def _time(seconds: float) -> Any:
    return torch.full((), seconds, dtype=torch.float64, device="cpu")


def _define(name: str, kernel: Any, returns: str) -> Any:
    schema = f"(str call, Tensor[] operands) -> {returns}"
    # Without the tag, a call whose operands are all constants also runs while it is traced.
    tags = [torch.Tag.nondeterministic_seeded]
    op = torch.library.custom_op(f"nbdisplay::{name}", kernel, mutates_args=(), schema=schema, tags=tags)
    if name.endswith(IN_BRANCH):
        torch.fx.node.has_side_effect(getattr(torch.ops.nbdisplay, name).default)
    else:
        op.register_effect(torch.library.EffectType.ORDERED)

    def each_row(info: Any, axes: Any, call: str, operands: Sequence[Any]) -> tuple[None, None]:
        for row in range(info.batch_size):
            op(
                call,
                [each if axis is None else each.select(axis, row) for each, axis in zip(operands, axes[1])],
            )
        return None, None

    op.register_vmap(each_row)
    return op
