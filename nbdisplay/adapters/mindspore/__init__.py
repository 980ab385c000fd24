"""MindSpore: tensors, cells and MindIR."""

from typing import Any

import mindspore

from ...model.tree import Tree
from .. import Adapter
from ..shared.modules import layer
from . import programs
from .tensors import read_tensor


def read_cell(source: Any) -> Tree:
    params = [*source._params.items()]
    params += [
        (f"{name}.{at}", each) for name, group in source._params_list.items() for at, each in enumerate(group)
    ]
    members = params, source._buffers.items(), source._cells.items()
    return layer(type(source).__name__, source.extend_repr, source.training, *members)


ADAPTERS = {
    mindspore.nn.Cell: Adapter("modules", read_cell, family=True),
    mindspore.Tensor: Adapter("tensors", read_tensor, family=True),
    **programs.ADAPTERS,
}
