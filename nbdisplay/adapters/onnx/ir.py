"""The objects of `onnx_ir`. They are written out as a skeleton, and then read as any model is.

The library's own serialiser will not do: it copies every weight, runs lazy tensors and renames tensors.
"""

from typing import Any

import onnx
import onnx_ir
from onnx_ir import serde

from ...model.program import Operator, Program, Variable
from ...model.tensor import Tensor
from .. import Adapter, find
from ..shared.fetched import FetchedValues
from ..shared.spelling import Names
from . import graphs, tensors
from .skeleton import Skeleton, is_small

_KIND = onnx_ir.AttributeType


def read_model(source: Any) -> Program:
    writer = _Writer()
    model = writer.skeleton.model
    model.ir_version = source.ir_version
    _write_opsets(source.opset_imports, model)
    writer.graph(source.graph, model.graph)
    for function in source.functions.values():
        writer.function(function, model.functions.add())
    return graphs.read_skeleton(writer.skeleton, _read_any)


def read_graph(source: Any) -> Program:
    writer = _Writer()
    _write_opsets(source.opset_imports, writer.skeleton.model)
    writer.graph(source, writer.skeleton.model.graph)
    return graphs.read_skeleton(writer.skeleton, _read_any)


def read_function(source: Any) -> Program:
    writer, function = _Writer(), onnx.FunctionProto()
    writer.function(source, function)
    return graphs.read_function(function, writer.skeleton.reader(_read_any))


def read_node(source: Any) -> Operator:
    writer = _Writer()
    if source.graph is not None:
        _write_opsets(source.graph.opset_imports, writer.skeleton.model)
    operands = [value for value in dict.fromkeys(source.inputs) if value is not None]
    constants = [value for value in operands if value.is_initializer()]
    writer.body(writer.skeleton.model.graph, operands, constants, [source], ())
    return graphs.read_skeleton(writer.skeleton, _read_any).blocks[0].ops[0]


def read_value(source: Any) -> Variable:
    writer = _Writer()
    writer.body(writer.skeleton.model.graph, [source], [source], (), ())
    [variable] = graphs.read_skeleton(writer.skeleton, _read_any).blocks[0].vars.values()
    return variable


def read_tensor(source: Any) -> Tensor:
    dims = [dim if isinstance(dim, int) else -1 for dim in source.shape]
    tensor = tensors.describe(f"onnx_ir.{type(source).__name__}", dims, int(source.dtype))
    if isinstance(source, onnx_ir.ExternalTensor):
        tensor.absence, tensor.location = "external", str(source.location)
    elif tensor.size is None:
        tensor.absence = "abstract"
    elif isinstance(source, onnx_ir.StringTensor):
        tensor.values = FetchedValues(dims, lambda: tensors.strings(source.string_data(), dims), False)
    elif isinstance(source, onnx_ir.LazyTensor):
        tensor.values = FetchedValues(dims, source.numpy, tensor.dtype != "string")
        tensor.values.place = "deferred"
    elif not isinstance(source, onnx_ir.PackedTensor) and (held := _read_held(source.raw)):
        tensor.values, tensor.absence, tensor.location = held.values, held.absence, held.location
        tensor.identity = held.identity
    else:
        tensor.values = FetchedValues(dims, source.numpy, tensor.dtype != "string")
    return tensor


def _read_held(raw: Any) -> Tensor | None:
    """A wrapped TensorProto or framework's tensor is read by its own adapter, in place."""
    match = find(type(raw))
    held = match.adapter.read(raw) if match else None
    return held if isinstance(held, Tensor) else None


def _read_any(source: Any) -> Tensor:
    return tensors.read_tensor(source) if type(source) is onnx.TensorProto else read_tensor(source)


def _write_opsets(opsets: Any, target: Any) -> None:
    for domain, version in opsets.items():
        target.opset_import.add(domain=domain, version=version)


class _Writer:
    def __init__(self) -> None:
        self.skeleton = Skeleton()
        self._distinct = Names()
        self._names: dict[Any, str] = {None: ""}

    def name(self, value: Any) -> str:
        """Values are told apart by identity here, and may have the same name or none."""
        if value not in self._names:
            is_skipped = value.name == "" and not value.uses() and not value.is_graph_output()
            self._names[value] = "" if is_skipped else self._distinct.claim(value.name or "unnamed")
        return self._names[value]

    def graph(self, source: Any, target: Any) -> None:
        target.name = source.name or ""
        self.body(target, source.inputs, source.initializers.values(), source, source.outputs)

    def body(self, target: Any, inputs: Any, initializers: Any, nodes: Any, outputs: Any) -> None:
        for value in inputs:
            self._describe(value, target.input)
        for value in initializers:
            if value.const_value is None:
                self._describe(value, target.value_info)
            else:
                self._tensor(value.const_value, target.initializer.add(name=self.name(value)))
        self._nodes(nodes, target)
        for value in outputs:
            self._describe(value, target.output)

    def function(self, source: Any, target: Any) -> None:
        target.name, target.domain, target.overload = source.name, source.domain, source.overload
        _write_opsets(source.opset_imports, target)
        target.input.extend(map(self.name, source.inputs))
        self._describe_known(source.inputs, target.value_info)
        for attribute in source.attributes.values():
            if attribute.value is None:
                target.attribute.append(attribute.name)
            else:
                self._attribute(attribute, target.attribute_proto.add())
        self._nodes(source, target)
        target.output.extend(map(self.name, source.outputs))

    def _describe(self, value: Any, infos: Any) -> None:
        info = infos.add(name=self.name(value))
        if value.type is not None:
            serde.serialize_type_into(info.type, value.type)
        elif value.shape is not None:
            info.type.tensor_type.SetInParent()
        if value.shape is not None:
            serde.serialize_shape_into(info.type, value.shape)

    def _describe_known(self, values: Any, infos: Any) -> None:
        for value in values:
            if value.type is not None or value.shape is not None:
                self._describe(value, infos)

    def _nodes(self, nodes: Any, target: Any) -> None:
        # Named first, so that an outer value keeps its name when a subgraph has one like it.
        results = [list(map(self.name, source.outputs)) for source in nodes]
        for source, outputs in zip(nodes, results):
            node = target.node.add(
                op_type=source.op_type,
                domain=source.domain,
                overload=source.overload,
                name=source.name,
                doc_string=source.doc_string,
                input=map(self.name, source.inputs),
                output=outputs,
            )
            for key, text in source.metadata_props.items():
                node.metadata_props.add(key=key, value=text)
            for attribute in source.attributes.values():
                self._attribute(attribute, node.attribute.add())
            self._describe_known(source.outputs, target.value_info)

    def _attribute(self, source: Any, target: Any) -> None:
        target.name, target.type = source.name, int(source.type)
        if source.is_ref():
            target.ref_attr_name = source.ref_attr_name
        elif source.type == _KIND.GRAPH:
            self.graph(source.value, target.g)
        elif source.type == _KIND.TENSOR:
            self._tensor(source.value, target.t)
        elif source.type == _KIND.GRAPHS:
            for graph in source.value:
                self.graph(graph, target.graphs.add())
        elif source.type == _KIND.TENSORS:
            for tensor in source.value:
                self._tensor(tensor, target.tensors.add())
        else:
            serde.serialize_attribute_into(target, source)

    def _tensor(self, source: Any, target: Any) -> None:
        dims = [dim if isinstance(dim, int) else -1 for dim in source.shape]
        # Inference needs the values of shapes, axes, scales and ranges.
        if is_small(dims) and _is_at_hand(read_tensor(source)):
            target.dims.extend(dims)
            target.data_type, target.raw_data = int(source.dtype), source.tobytes()
        else:
            self.skeleton.stand_in(target, source, dims, int(source.dtype))


def _is_at_hand(tensor: Tensor) -> bool:
    if tensor.absence or tensor.dtype == "string":
        return False
    return tensor.values is None or tensor.values.place == "memory"


_TENSOR = Adapter("tensors", read_tensor, family=True)
ADAPTERS = {
    onnx_ir.Model: Adapter("programs", read_model),
    onnx_ir.Graph: Adapter("programs", read_graph),
    onnx_ir.GraphView: Adapter("programs", read_graph),
    onnx_ir.Function: Adapter("programs", read_function),
    onnx_ir.Node: Adapter("programs", read_node),
    onnx_ir.Value: Adapter("programs", read_value),
    onnx_ir.Tensor: _TENSOR,
    onnx_ir.ExternalTensor: _TENSOR,
    onnx_ir.LazyTensor: _TENSOR,
    onnx_ir.PackedTensor: _TENSOR,
    onnx_ir.StringTensor: _TENSOR,
    onnx_ir.TensorProtoTensor: _TENSOR,
}
