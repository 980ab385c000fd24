"""Paddle: tensors, and programs in the legacy IR and in PIR."""

import paddle
from paddle.base import framework

from .. import Adapter
from . import legacy, pir
from .tensors import read_tensor

_TENSOR = Adapter("tensors", read_tensor)
ADAPTERS = {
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
