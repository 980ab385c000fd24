"""ONNX: its protobuf messages, and the objects of `onnx_ir`."""

from importlib import import_module
from typing import Any

import onnx

from .. import Adapter
from . import graphs, tensors, value_types


class _Adapters(dict[type, Adapter]):
    """`onnx_ir` is a separate package, so its adapters load only when one of its classes is asked for."""

    def get(self, cls: type, default: Any = None) -> Any:
        if cls.__module__.partition(".")[0] == "onnx_ir":
            return import_module(f"{__name__}.ir").ADAPTERS.get(cls, default)
        return super().get(cls, default)


ADAPTERS = _Adapters(
    {
        onnx.ModelProto: Adapter("programs", graphs.read_model),
        onnx.GraphProto: Adapter("programs", graphs.read_graph),
        onnx.FunctionProto: Adapter("programs", graphs.read_function),
        onnx.NodeProto: Adapter("programs", graphs.read_node),
        onnx.ValueInfoProto: Adapter("programs", value_types.read_value_info),
        onnx.TensorProto: Adapter("tensors", tensors.read_tensor),
        onnx.SparseTensorProto: Adapter("tensors", tensors.read_sparse),
    }
)
