"""Runs single ONNX nodes on onnxruntime."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_HEAVY = re.compile("MatMul|Gemm|Conv|Attention|Einsum")
_NARROW = re.compile(r"tensor\((bfloat16|float[48]e\w+|u?int[24])\)")
_QUIET = 4
"""The log level at which onnxruntime raises its errors without also printing them."""


class Kernels:
    """Nodes that differ only in their names share a session."""

    def __init__(self, model: Any) -> None:
        try:
            import onnxruntime
        except ModuleNotFoundError:
            raise ModuleNotFoundError(
                "tracing an ONNX model needs onnxruntime: pip install onnxruntime"
            ) from None
        self._runtime = onnxruntime
        self._frame = onnx.ModelProto(ir_version=max(model.ir_version, 4), opset_import=model.opset_import)
        self._kernels: dict[bytes, tuple[Any, dict[int, Any]]] = {}

    def run(self, node: Any, operands: Mapping[str, Any]) -> list[Any]:
        """The node's results, but for those that it leaves unnamed."""
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            return [numpy_helper.to_array(node.attribute[0].t)]
        model = onnx.ModelProto()
        model.CopyFrom(self._frame)
        graph, feed = model.graph, {}
        # A subgraph knows the values around it by name, and a random node has a state of its own.
        is_unique = any(each.type == each.GRAPH or each.name == "seed" for each in node.attribute)
        outputs = [name for name in node.output if name]
        names = {name: name if is_unique else f"v{at}" for at, name in enumerate([*operands, *outputs])}
        lone = graph.node.add(op_type=node.op_type, domain=node.domain, attribute=node.attribute)
        lone.input.extend([names.get(name, "") for name in node.input])
        lone.output.extend([names.get(name, "") for name in node.output])
        for name, value in operands.items():
            array = numpy_helper.to_array(value) if type(value) is onnx.TensorProto else value
            if type(value) is onnx.SparseTensorProto:
                graph.sparse_initializer.append(value)
                graph.sparse_initializer[-1].values.name = names[name]
            elif isinstance(array, np.ndarray) and array.dtype.isbuiltin == 2:
                # onnxruntime takes no array of a type that NumPy itself lacks, such as int4.
                graph.initializer.append(numpy_helper.from_array(array, names[name]))
            else:
                graph.input.append(helper.make_value_info(names[name], _type_of(array)))
                feed[names[name]] = array
        for name in outputs:
            graph.output.add(name=names[name])
        key = model.SerializeToString()
        session, narrow = kernel = self._kernels.get(key) or self._kernel(model)
        if not (graph.initializer or graph.sparse_initializer):
            self._kernels[key] = kernel
        results = session.run(None, feed)
        return [each.astype(narrow[at]) if at in narrow else each for at, each in enumerate(results)]

    def _kernel(self, model: Any) -> tuple[Any, dict[int, Any]]:
        """A session, and the results that it widens: it returns no bfloat16, say, as an array."""
        session, narrow = self._session(model), {}
        for at, (result, output) in enumerate(zip(session.get_outputs(), model.graph.output)):
            if match := _NARROW.fullmatch(result.type):
                narrow[at] = helper.tensor_dtype_to_np_dtype(
                    onnx.TensorProto.DataType.Value(match[1].upper())
                )
                wide = f"{output.name}/wide"
                model.graph.node.append(
                    helper.make_node("Cast", [output.name], [wide], to=onnx.TensorProto.FLOAT)
                )
                output.name = wide
        return self._session(model) if narrow else session, narrow

    def _session(self, model: Any) -> Any:
        options = self._runtime.SessionOptions()
        options.graph_optimization_level = self._runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _QUIET
        # Each session would keep an arena and a busy pool of threads of its own.
        options.enable_cpu_mem_arena = False
        options.intra_op_num_threads = 0 if _HEAVY.search(model.graph.node[0].op_type) else 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return self._runtime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )


def names_read(node: Any) -> list[str]:
    """Its operands, then what its subgraphs take from around it."""
    names = [name for name in node.input if name]
    for graph in [each.g for each in node.attribute if each.type == each.GRAPH]:
        own = {each.name for each in [*graph.input, *graph.initializer]}
        own.update(name for inner in graph.node for name in inner.output)
        used = [
            *[name for inner in graph.node for name in names_read(inner)],
            *[each.name for each in graph.output],
        ]
        names += [name for name in used if name not in own]
    return list(dict.fromkeys(names))


def _type_of(value: Any) -> Any:
    if isinstance(value, list):
        return helper.make_sequence_type_proto(_type_of(value[0] if value else np.empty(0, np.float32)))
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(np.asarray(value).dtype), None)
