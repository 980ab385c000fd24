"""PyTorch: tensors, modules, and fx and exported programs."""

from typing import Any

import torch

from ...model.tree import Tree
from .. import Adapter
from ..shared.modules import Members, layer
from . import programs
from .tensors import read_tensor

# Their `extra_repr` only repeats their class, or lists their members.
_SELF_EVIDENT = (torch.jit.ScriptModule, torch.nn.ParameterList, torch.nn.ParameterDict)


def read_module(source: Any) -> Tree:
    members = (
        [*source._parameters.items(), *_packed(source)],
        source._buffers.items(),
        source._modules.items(),
    )
    kind = getattr(source, "original_name", None) if isinstance(source, torch.jit.ScriptModule) else None
    describe = str if isinstance(source, _SELF_EVIDENT) else source.extra_repr
    return layer(kind or source._get_name(), describe, getattr(source, "training", False), *members)


def _packed(source: Any) -> Members:
    """A quantized layer keeps its weights in a kernel's own format, and not among its parameters."""
    attributes = vars(source)
    if isinstance(attributes.get("_packed_params"), torch.ScriptObject) and hasattr(source, "_weight_bias"):
        return zip(("weight", "bias"), source._weight_bias())
    if "_packed_weight" in attributes and hasattr(source, "_weight"):
        return [("weight", source._weight())]
    if "_all_weight_values" in source._modules and hasattr(source, "_weight_bias"):
        return [member for group in source._weight_bias().values() for member in group.items()]
    return ()


ADAPTERS = {
    torch.nn.Module: Adapter("modules", read_module, family=True),
    torch.Tensor: Adapter("tensors", read_tensor, family=True),
    **programs.ADAPTERS,
}
