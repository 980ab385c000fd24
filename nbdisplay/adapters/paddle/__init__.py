"""Paddle: tensors, and programs in the legacy IR and in PIR."""

from typing import Any

import paddle
from paddle.base import framework

from ...model.tree import Tree
from .. import Adapter
from ..shared.modules import layer
from . import legacy, pir
from .tensors import read_tensor


def read_layer(source: Any) -> Tree:
    members = source._parameters.items(), source._buffers.items(), source._sub_layers.items()
    return layer(type(source).__name__, source.extra_repr, source.training, *members)


_TENSOR = Adapter("tensors", read_tensor)
ADAPTERS = {
    paddle.nn.Layer: Adapter("modules", read_layer, family=True),
    paddle.Tensor: _TENSOR,
    framework.EagerParamBase: _TENSOR,
    framework.Program: Adapter("programs", legacy.read_program),
    framework.Block: Adapter("programs", legacy.read_block),
    framework.Operator: Adapter("programs", legacy.read_operator),
    framework.Variable: Adapter("programs", legacy.read_variable),
    framework.Parameter: Adapter("programs", legacy.read_variable),
}
# Paddle 2.6 holds an unfinished PIR under other names.
if hasattr(paddle.pir, "Value") and not hasattr(paddle.pir, "OpResult"):
    ADAPTERS |= {
        paddle.pir.Program: Adapter("programs", pir.read_program),
        paddle.pir.Block: Adapter("programs", pir.read_block),
        paddle.pir.Operation: Adapter("programs", pir.read_operator),
        paddle.pir.Value: Adapter("programs", pir.read_value),
    }
