"""PyTorch: tensors, modules, and fx and exported programs."""

import torch

from .. import Adapter
from . import programs
from .tensors import read_tensor

ADAPTERS = {
    torch.Tensor: Adapter("tensors", read_tensor, family=True),
    **programs.ADAPTERS,
}
