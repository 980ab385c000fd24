"""Captures a cell or a function as MindIR, as `mindspore.export` does, but writes no weights."""

import inspect
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import mindspore
import numpy as np
from mindspore import context, nn
from mindspore.train import mind_ir_pb2, serialization

from ...model.program import Program
from ..shared.callables import layers_used, name_of
from ..shared.restoring import left_as_found
from .programs import read_model
from .tensors import read_tensor

_PHASE = "export.mindir"


def capture(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any]) -> Program:
    if isinstance(obj, partial):
        return capture(obj.func, (*obj.args, *inputs), {**obj.keywords, **named_inputs})
    if getattr(obj, "__name__", "") == "construct" and isinstance(getattr(obj, "__self__", None), nn.Cell):
        obj = obj.__self__
    given = _in_order(obj.construct if isinstance(obj, nn.Cell) else obj, inputs, named_inputs)
    tensors = [mindspore.Tensor(each) if isinstance(each, np.ndarray) else each for each in given]
    roots = layers_used(obj, nn.Cell).values()
    syntax_level = context._context().get_param(context.ms_ctx_param.jit_syntax_level)
    with left_as_found([cell for root in roots for _, cell in root.cells_and_names()]):
        # MindIR cannot hold the calls back into Python that the laxer levels allow.
        context._context().set_jit_syntax_level(mindspore.STRICT)
        try:
            encoded, weights = _compile(obj, tensors)
        finally:
            context._context().set_jit_syntax_level(syntax_level)

    program = read_model(mind_ir_pb2.ModelProto.FromString(encoded))
    program.name = name_of(obj)
    weights |= {each.name: each for root in roots for each in root.get_parameters()}
    for variable in program.blocks[0].vars.values():
        if variable.is_parameter and variable.dtype and (weight := weights.get(variable.name)) is not None:
            variable.data = read_tensor(weight)
            variable.trainable = variable.data.requires_grad
    return program


def _in_order(function: Any, inputs: Sequence[Any], named: Mapping[str, Any]) -> tuple[Any, ...]:
    bound = inspect.signature(function).bind(*inputs, **named)
    if bound.kwargs:
        bound.apply_defaults()
    if unplaced := [name for name in bound.kwargs if name in named]:
        raise TypeError(f"MindSpore's exporter takes no keyword-only input, such as {unplaced[0]!r}")
    return bound.args


def _calling(primitive: Any) -> Any:
    def call(*inputs: Any) -> Any:
        return primitive(*inputs)

    return call


def _compile(obj: Any, inputs: Sequence[Any]) -> tuple[bytes, dict[str, Any]]:
    if isinstance(obj, nn.Cell):
        executor = serialization._executor
        # Compiling ends by running the initialisers that the user deferred.
        vars(obj)["init_parameters_data"] = lambda auto_parallel_mode: {}
        phase, is_new = executor.compile(obj, *inputs, phase=_PHASE, do_convert=False)
    else:
        obj = obj if inspect.isroutine(obj) else _calling(obj)
        executor = serialization._JitExecutor(obj, time.time_ns())
        phase, is_new = executor.compile(obj.__name__, *inputs, phase=_PHASE), True
    try:
        weights = {} if isinstance(obj, nn.Cell) else executor._graph_executor.get_params(phase)
        return executor._get_func_graph_proto(obj, phase, "mind_ir"), dict(weights)
    finally:
        if is_new:
            executor._graph_executor.del_net_res(obj, {phase})
