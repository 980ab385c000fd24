"""Captures a module or a function with `torch.export`."""

import copy
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ..shared.callables import names_used


def capture(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any]) -> Any:
    if isinstance(obj, torch.export.ExportedProgram):
        raise TypeError("an ExportedProgram is a program already, and takes no example inputs")
    # What `torch.compile` wraps is the model.
    module = getattr(obj, "_orig_mod", obj) if isinstance(obj, torch.nn.Module) else _as_module(obj)
    return torch.export.export(module, tuple(inputs), dict(named_inputs))


def _as_module(function: Callable[..., Any]) -> Any:
    """The exporter takes only modules. Inputs keep the names that the function gives them."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, torch.nn.Module):
        # A shallow copy has the same weights under the same names.
        module = copy.copy(owner)
    else:
        module = type(getattr(function, "__name__", type(function).__name__), (torch.nn.Module,), {})()
        # The exporter names, and keeps from changing, only the weights and buffers that it is shown.
        for name, used in names_used(function).items():
            if isinstance(used, torch.nn.Module):
                module._modules[name] = used
    module.forward = _as_forward(function)
    return module


def _as_forward(function: Any) -> Any:
    """The exporter needs a signature, and records source lines only in functions named `forward`."""
    if inspect.isbuiltin(function):
        return lambda *inputs, **named: function(*inputs, **named)
    if inspect.ismethod(function):
        return types.MethodType(_as_forward(function.__func__), function.__self__)
    if not inspect.isfunction(function):
        return function
    code = function.__code__.replace(co_name="forward")
    twin = types.FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
    twin.__kwdefaults__ = function.__kwdefaults__
    vars(twin).update(vars(function))
    return twin
