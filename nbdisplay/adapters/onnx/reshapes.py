"""Before opset 14, ONNX's inference loses the rank at a Reshape whose target is computed.

Exporters compute one for each dynamic size, so most of such a model would have no shapes.
"""

from typing import Any

import numpy as np

from .tensors import read_tensor

FOLLOWED_FROM_OPSET = 14
_HIGHEST_RANK = 64


def declare_reshaped(graph: Any) -> bool:
    """Give each such result its rank, and the sizes that are constants. Returns whether there was one."""
    types = {info.name: info.type.tensor_type for info in (*graph.input, *graph.value_info)}
    makers = {name: node for node in graph.node if not node.domain for name in node.output}
    # An initializer that is also an input is only a default.
    inputs = {info.name for info in graph.input}
    constants = {each.name: each for each in graph.initializer if each.name not in inputs}
    lengths = {name: each.dims[0] for name, each in constants.items() if len(each.dims) == 1}
    lengths |= {name: each.shape.dim[0].dim_value for name, each in types.items() if len(each.shape.dim) == 1}

    def size_in(name: str) -> int | None:
        maker = makers.get(name)
        if maker is not None and maker.op_type == "Unsqueeze" and maker.input:
            maker = makers.get(name := maker.input[0])
        is_literal = maker is not None and maker.op_type == "Constant" and len(maker.attribute) == 1
        source = maker.attribute[0].t if maker is not None and is_literal else constants.get(name)
        tensor = None if source is None else read_tensor(source)
        if tensor is None or tensor.values is None or (tensor.size, tensor.dtype) != (1, "int64"):
            return None
        # 0 and -1 stand for sizes that are worked out.
        return size if (size := int(np.asarray(tensor).item())) > 0 else None

    found = False
    for name, node in makers.items():
        if node.op_type != "Reshape" or len(node.input) != 2 or name not in types:
            continue
        result, rank = types[name], lengths.get(node.input[1], 0)
        if not result.HasField("shape") and 0 < rank <= _HIGHEST_RANK:
            joined = makers.get(node.input[1])
            parts = joined.input if joined is not None and joined.op_type == "Concat" else ()
            is_itemised = len(parts) == rank and all(lengths.get(part) == 1 for part in parts)
            for size in map(size_in, parts) if is_itemised else [None] * rank:
                result.shape.dim.add(dim_value=size)
            found = True
    return found
