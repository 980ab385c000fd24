"""An ONNX model as text, against `onnx_ir`'s printer.

The model is a chain of 10,000 named nodes, most with attributes, and only its input has a type. Our time
includes inferring and printing every other type, which the peer does not do. In the rows that say so, each
of the 2,000 layers has a weight of its own, where otherwise they share one; the peer prints no statistics.
"""

import numpy as np
import onnx
import onnx_ir
from harness import best_times, faster
from onnx import helper, numpy_helper

import nbdisplay as nd


def chain(layers, own_weights=False):
    nodes, weights, value = [], [], "x"
    rng = np.random.default_rng(0)
    for layer in range(layers):
        if own_weights or not weights:
            weights.append(numpy_helper.from_array(rng.standard_normal((64, 64), "float32"), f"w{layer}"))
        steps = [
            ("MatMul", [weights[-1].name], {}),
            ("Add", [value], {}),
            ("LeakyRelu", [], {"alpha": 0.1}),
            ("Transpose", [], {"perm": [0, 1]}),
            ("Softmax", [], {"axis": -1}),
        ]
        for op_type, others, attributes in steps:
            result = f"{op_type.lower()}{layer}"
            nodes.append(helper.make_node(op_type, [value, *others], [result], f"n_{result}", **attributes))
            value = result
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", 64]) for name in ("x", value))
    return helper.make_model(helper.make_graph(nodes, "chain", [x], [y], weights))


def _row(work, model, least=None, **options):
    times = best_times(
        lambda: nd.to_text(model, full=True, **options), lambda: str(onnx_ir.from_proto(model))
    )
    return faster(work, "`str(onnx_ir.from_proto(m))`", times, least)


def rows():
    model = chain(2_000)
    yield _row("`to_text(p, full=True)`, 10,000 ops: ONNX", model, 2)
    yield _row("the same, with every type in the model", onnx.shape_inference.infer_shapes(model), 2)
    weighted = chain(2_000, own_weights=True)
    yield _row("the same, with 2,000 weights and `stats=False`", weighted, stats=False)
    yield _row("the same, with 2,000 weights and their statistics", weighted)
    yield _row("the same, 10 ops", chain(2))
