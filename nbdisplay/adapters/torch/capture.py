"""Captures a module or a function with `torch.export`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch


def capture(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any]) -> Any:
    if isinstance(obj, torch.export.ExportedProgram):
        raise TypeError("an ExportedProgram is a program already, and takes no example inputs")
    module = obj if isinstance(obj, torch.nn.Module) else _as_module(obj)
    return torch.export.export(module, tuple(inputs), dict(named_inputs))


def _as_module(function: Callable[..., Any]) -> Any:
    """The exporter takes only modules. Inputs keep the names that the function gives them."""
    name = getattr(function, "__name__", type(function).__name__)
    owner = getattr(function, "__self__", None)
    if isinstance(owner, torch.nn.Module) and name == "forward":
        return owner
    module = type(name, (torch.nn.Module,), {})()
    module.forward = function
    if isinstance(owner, torch.nn.Module):
        # Its weights are parameters, not constants.
        module.add_module("self", owner)
    return module
