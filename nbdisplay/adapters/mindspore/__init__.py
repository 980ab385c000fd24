"""MindSpore: tensors, cells and MindIR."""

import mindspore

from .. import Adapter
from . import programs
from .tensors import read_tensor

ADAPTERS = {
    mindspore.Tensor: Adapter("tensors", read_tensor, family=True),
    **programs.ADAPTERS,
}
