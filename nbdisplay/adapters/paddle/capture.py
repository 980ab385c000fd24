"""Captures a layer or a function with `to_static`.

Paddle records only class names, if any, and numbers the parameters (`linear_0.w_0`). Hooks on the layers
mark each op with its attribute path, and parameters get the names that `state_dict` has for them.
"""

import inspect
import linecache
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import paddle
from paddle.base import framework
from paddle.jit.dy2static import program_translator
from paddle.static import InputSpec

from ...model.program import Program
from ..shared.callables import layers_used, name_of
from ..shared.restoring import left_as_found
from ..shared.spelling import Names
from . import legacy, pir
from .tensors import read_tensor

_IS_V2 = paddle.__version__.startswith("2.")


def capture(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any]) -> Any:
    if isinstance(obj, paddle.jit.TranslatedLayer):
        return obj.program()
    return staged(obj, inputs, named_inputs)[0]


def staged(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any]) -> tuple[Program, Any]:
    """The program, and the `ConcreteProgram` that it was read from."""
    if _IS_V2 and "numpy.random" not in sys.modules:
        raise RuntimeError("Paddle 2 would crash here: restart, and import numpy.random before paddle")
    is_layer = isinstance(obj, paddle.nn.Layer)
    _, function = program_translator.unwrap_decorators(obj.forward if is_layer else obj)
    target = obj if is_layer else function
    layers = {
        path: layer
        for name, root in layers_used(target, paddle.nn.Layer).items()
        for path, layer in root.named_sublayers(name, include_self=True)
    }
    bound = inspect.signature(function).bind(*inputs, **named_inputs)
    bound.arguments.update({name: input_specs(name, given) for name, given in bound.arguments.items()})
    marker = _Marker()
    with left_as_found(layers.values()), _paddle_left_as_found(), marker.marking(layers):
        if _is_convertible(function) and not bound.kwargs:
            traced = paddle.jit.to_static(function, full_graph=True)
            concrete, _ = traced.get_concrete_program(*bound.args, with_hook=is_layer)
        else:
            traced = paddle.jit.to_static(_call, full_graph=True)
            concrete, _ = traced.get_concrete_program(target, bound.args, bound.kwargs)

    program = marker.read(concrete)
    program.name = name_of(target)
    classes = {path: type(layer).__name__ for path, layer in layers.items()}
    for block in program.blocks:
        block.scope_classes = classes
    weights = concrete.parameters[0] if isinstance(concrete.parameters, tuple) else concrete.parameters
    _name_weights(program, weights, layers)
    return program, concrete


def _is_convertible(function: Any) -> bool:
    """`to_static` rewrites the source of a plain function, or of a layer's method."""
    if inspect.ismethod(function) and isinstance(function.__self__, paddle.nn.Layer):
        function = function.__func__
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        return False
    code = inspect.unwrap(function).__code__
    if _IS_V2 and set(code.co_freevars) - {"__class__"}:
        return False  # Paddle 2 drops a closure's variables.
    is_paddles = function.__module__.partition(".")[0] == "paddle"
    return bool(linecache.getlines(code.co_filename)) and not is_paddles


def _call(target: Any, inputs: Any, named_inputs: Any) -> Any:
    return target(*inputs, **named_inputs)


def input_specs(name: str, given: Any) -> Any:
    """Only the type of an input counts. Its own name holds a counter, so the argument's is used."""
    if type(given) is dict:
        return {key: input_specs(f"{name}.{key}", each) for key, each in given.items()}
    if type(given) in (list, tuple):
        return type(given)(input_specs(f"{name}.{position}", each) for position, each in enumerate(given))
    if isinstance(given, np.ndarray):
        return InputSpec(given.shape, given.dtype.name, name, stop_gradient=True)
    if isinstance(given, InputSpec):
        return InputSpec(given.shape, given.dtype, given.name or name, given.stop_gradient)
    if isinstance(given, paddle.Tensor):
        return InputSpec(given.shape, given.dtype, name, given.stop_gradient)
    return given


@contextmanager
def _paddle_left_as_found() -> Iterator[None]:
    cache, generators = program_translator._FUNCTION_CACHE, paddle.get_rng_state()
    # A converted function keeps the globals that it first saw, which a notebook goes on changing.
    converted, cache._converted_static_func_caches = cache._converted_static_func_caches, {}
    try:
        with paddle.utils.unique_name.guard():
            yield
    finally:
        cache._converted_static_func_caches = converted
        paddle.set_rng_state(generators)


class _Marker:
    """PIR stamps each new op with the current chunk id, and the legacy IR with the current name scope."""

    def __init__(self) -> None:
        self._is_pir = framework.use_pir_api() if hasattr(framework, "use_pir_api") else False
        self._paths: list[str] = []
        self._outer: list[Any] = []

    @contextmanager
    def marking(self, layers: Mapping[str, Any]) -> Iterator[None]:
        with ExitStack() as undo:
            undo.callback(self._set, self._get())
            for path, layer in layers.items():
                if path:
                    self._paths.append(path)
                    mark = (
                        len(self._paths) - 1
                        if self._is_pir
                        else framework.NameScope(path, framework.NameScope())
                    )
                    undo.callback(
                        layer.register_forward_pre_hook(lambda *_, mark=mark: self._enter(mark)).remove
                    )
                    undo.callback(layer.register_forward_post_hook(lambda *_: self._leave()).remove)
            yield

    def _enter(self, mark: Any) -> None:
        self._outer.append(self._get())
        self._set(mark)

    def _leave(self) -> None:
        self._set(self._outer.pop())

    def _get(self) -> Any:
        return paddle.base.core.pir.get_chunk_id() if self._is_pir else framework._name_scope

    def _set(self, mark: Any) -> None:
        if self._is_pir:
            paddle.base.core.pir.set_chunk_id(mark)
        else:
            framework._name_scope = mark

    def read(self, concrete: Any) -> Program:
        outputs = paddle.utils.flatten(concrete.outputs) if concrete.outputs is not None else []
        if not self._is_pir:
            program = legacy.read_program(concrete.main_program)
            root = program.blocks[0]
            root.results = [
                root.var(each.name) if isinstance(each, framework.Variable) else each for each in outputs
            ]
            return program
        reader = pir.Reader(concrete.main_program)
        for op in [op for block in reader.program.blocks for op in block.ops]:
            mark = op.attrs.pop("chunk_id", -1)
            op.scope = self._paths[mark] if 0 <= mark < len(self._paths) and not op.declares else ""
        reader.program.blocks[0].results = [
            reader.variables[each.id] if isinstance(each, paddle.pir.Value) else each for each in outputs
        ]
        return reader.program


def _name_weights(program: Program, weights: Sequence[Any], layers: Mapping[str, Any]) -> None:
    paths: dict[str, str] = {}
    for path, layer in layers.items():
        for name, weight in [*layer._parameters.items(), *layer._buffers.items()]:
            if weight is not None:
                paths.setdefault(weight.name, f"{path}.{name}" if path else name)
    by_name = {weight.name: weight for weight in weights}
    names = Names()
    for name in {name for block in program.blocks for name in block.vars} - paths.keys():
        names.claim(name)
    # PIR declares parameters last to first; they are listed as the layer has them.
    order = {name: position for position, name in enumerate(paths)}
    for block in program.blocks:
        variables = sorted(block.vars.values(), key=lambda variable: order.get(variable.name, -1))
        for variable in variables:
            if (weight := by_name.get(variable.name)) is not None:
                variable.data = data = read_tensor(weight)
                variable.is_parameter = data.is_parameter
                variable.trainable = data.is_parameter and data.requires_grad
            if variable.name in paths:
                variable.name = names.claim(paths[variable.name])
        block.vars = {variable.name: variable for variable in variables}
