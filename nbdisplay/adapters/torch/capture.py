"""Captures a module or a function with `torch.export`."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch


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
        for name, used in _objects_used_by(function).items():
            if isinstance(used, torch.nn.Module):
                module._modules[name] = used
    has_no_signature = inspect.isbuiltin(function)
    module.forward = (lambda *inputs, **named: function(*inputs, **named)) if has_no_signature else function
    return module


def _objects_used_by(function: Any) -> dict[str, Any]:
    if isinstance(function, functools.partial):
        given = {f"arg{position}": each for position, each in enumerate(function.args)}
        return {**_objects_used_by(function.func), **given, **function.keywords}
    if not inspect.isfunction(function):
        return {}
    found = inspect.getclosurevars(function)
    return {**found.globals, **found.nonlocals}
