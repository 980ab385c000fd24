"""A copy of a model without its weights, which shape inference can work on."""

import math
from functools import lru_cache
from typing import Any

import onnx
from onnx import defs

from ...model.tensor import Tensor
from .tensors import TensorReader

_A = onnx.AttributeProto
_HEAVY = frozenset({_A.TENSOR, _A.TENSORS, _A.GRAPH, _A.GRAPHS, _A.SPARSE_TENSOR, _A.SPARSE_TENSORS})
_HOLDERS = frozenset({"GraphProto", "FunctionProto", "AttributeProto", "TensorProto", "SparseTensorProto"})
_LARGEST_COPIED = 1024
"""Inference reads the values of small tensors, such as the shape given to Reshape."""
_KEY = "nbdisplay.tensor"


def is_small(dims: Any) -> bool:
    return bool(0 <= math.prod(dims) <= _LARGEST_COPIED)


class Skeleton:
    """Large tensors become stand-ins, which look external and point to the originals kept here."""

    def __init__(self) -> None:
        self.model = onnx.ModelProto()
        self._originals: list[Any] = []

    def stand_in(self, target: Any, original: Any, dims: Any, data_type: int) -> None:
        target.dims.extend(dims)
        target.data_type, target.data_location = data_type, target.EXTERNAL
        target.external_data.add(key=_KEY, value=str(len(self._originals)))
        self._originals.append(original)

    def reader(self, read: TensorReader) -> TensorReader:
        """`read`, for the skeleton's tensors."""

        def read_original(tensor: Any) -> Tensor:
            entries = tensor.external_data
            return read(
                self._originals[int(entries[0].value)] if entries and entries[0].key == _KEY else tensor
            )

        return read_original

    def copy(self, source: Any, target: Any) -> None:
        """Copy a model, a graph, a function, or any part of one."""
        kind = type(source)
        if kind is onnx.TensorProto:
            self._copy_tensor(source, target)
            return
        target.SetInParent()
        for field, value in source.ListFields():
            name = field.name
            if name == "node":
                self._copy_nodes(value, target.node)
            elif name == "training_info":
                continue
            elif field.message_type is None or field.message_type.name not in _HOLDERS:
                _copy_field(target, name, value)
            elif hasattr(value, "add"):
                for each in value:
                    self.copy(each, getattr(target, name).add())
            else:
                self.copy(value, getattr(target, name))

    def _copy_nodes(self, nodes: Any, target: Any) -> None:
        run: list[Any] = []
        for node in nodes[:]:
            if _may_hold_tensors(node.op_type) and any(each.type in _HEAVY for each in node.attribute):
                target.extend(run)
                run.clear()
                self.copy(node, target.add())
            else:
                run.append(node)
        target.extend(run)

    def _copy_tensor(self, source: Any, target: Any) -> None:
        dims = source.dims[:]
        if is_small(dims) and not source.external_data:
            target.CopyFrom(source)
        else:
            target.name = source.name
            self.stand_in(target, source, dims, source.data_type)


@lru_cache(1024)
def _may_hold_tensors(op_type: str) -> bool:
    """Asking the schema once is quicker than looking through every node's attributes."""
    if not defs.has(op_type):
        return True
    return any(int(each.type) in _HEAVY for each in defs.get_schema(op_type).attributes.values())


def _copy_field(target: Any, name: str, value: Any) -> None:
    if hasattr(value, "extend"):
        getattr(target, name).extend(value)
    elif hasattr(value, "CopyFrom"):
        getattr(target, name).CopyFrom(value)
    else:
        setattr(target, name, value)
