"""How much there is to scan in a whole model."""

from typing import Any

from ...model.program import Program
from ...model.tensor import Tensor
from ...model.tree import Tree
from . import statistics


def fits_default_scan(model: Any) -> bool:
    """Whether all of its values are within what one display scans unasked."""
    items = [model]
    if isinstance(model, Tree):
        items = [entry.item for _, entry in model.leaves()]
    elif isinstance(model, Program):
        items = [variable.data for block in model.blocks for variable in block.vars.values()]
    tensors = {item for item in items if isinstance(item, Tensor)}
    return sum(tensor.values.cost for tensor in tensors if tensor.values) <= statistics.AUTO_LIMIT
