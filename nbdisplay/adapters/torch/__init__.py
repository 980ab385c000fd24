"""PyTorch: tensors, modules, and fx and exported programs."""

from typing import Any

import torch

from ...model.tree import Tree
from .. import Adapter
from ..modules import layer
from . import programs
from .tensors import read_tensor


def read_module(source: Any) -> Tree:
    members = source._parameters.items(), source._buffers.items(), source._modules.items()
    kind = getattr(source, "original_name", None) if isinstance(source, torch.jit.ScriptModule) else None
    return layer(
        kind or source._get_name(), source.extra_repr(), getattr(source, "training", False), *members
    )


ADAPTERS = {
    torch.nn.Module: Adapter("modules", read_module, family=True),
    torch.Tensor: Adapter("tensors", read_tensor, family=True),
    **programs.ADAPTERS,
}
