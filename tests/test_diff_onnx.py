"""nd.diff on ONNX models."""

import numpy as np
import pytest
from support import need

import nbdisplay as nd

onnx = need("onnx")
helper = onnx.helper


def network(layers=4, prefix="", shape=(-1, 8), seed=0):
    """Each layer has a needless Identity, and a MatMul and an Add that can be fused."""
    rng = np.random.default_rng(seed)
    weights, nodes, x = {f"{prefix}shape": np.array(shape)}, [], "x"
    for layer in range(layers):
        w, b, i, m, s, y = (f"{prefix}{name}{layer}" for name in "wbimsy")
        weights |= {w: rng.standard_normal((8, 8), np.float32), b: rng.standard_normal(8, np.float32)}
        nodes += [
            helper.make_node("Identity", [x], [i], name=i),
            helper.make_node("MatMul", [i, w], [m], name=m),
            helper.make_node("Add", [m, b], [s], name=s),
            helper.make_node("Tanh", [s], [x := y], name=y),
        ]
    nodes.append(helper.make_node("Reshape", [x, f"{prefix}shape"], ["out"]))
    initializers = [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()]
    np.random.default_rng(len(prefix)).shuffle(initializers)
    inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [4, 8])]
    outputs = [helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, [None, None])]
    graph = helper.make_graph(nodes, "net", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def test_renamed_and_shuffled_weights_are_paired_by_their_use():
    diff = nd.diff(network(), network(prefix="net/"))
    assert diff.equal and "w2 → net/w2" in diff.weights.entries
    diff = nd.diff(network(), network(prefix="net/", seed=1))
    assert diff.same_structure and not diff.equal and len(diff.weights.differing) == 8


def test_a_declared_constant_is_part_of_its_op():
    diff = nd.diff(network(), network(shape=(4, -1)))
    assert [(change.b.type, change.parts[0].kind) for change in diff.changed] == [("Reshape", "constant")]
    assert "i64[2]([-1, 8]) → i64[2]([4, -1])" in str(diff)


def test_the_optimizer():
    optimizer, rewriter = need("onnxscript.optimizer"), need("onnxscript.rewriter")
    rules = need("onnxscript.rewriter.rules.common")
    optimized = optimizer.optimize(network(shape=(2, 16)))
    diff = nd.diff(network(shape=(2, 16)), optimized)
    assert [op.type for op in diff.removed] == ["Identity"] * 4 and not diff.added
    assert "- Identity ×4" in str(diff) and diff.weights.equal
    fused = rewriter.rewrite(optimized, [rules.matmul_add_to_gemm_rule])
    assert "~ MatMul + Add → Gemm ×4" in str(nd.diff(optimized, fused))
    assert "Gemm ×4" in str(nd.diff(network(shape=(2, 16)), fused))


def parsed(graph, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {graph}')


def test_another_opset_is_a_difference():
    graph = "g (float[2, 3, 4] x) => (float[2, 3, 4] y) { y = Softmax(x) }"
    diff = nd.diff(parsed(graph, 11), parsed(graph, 13))
    assert not diff.equal and str(diff).startswith("Different  opset 11 → 13")


def test_a_lower_bound_is_not_an_upper_bound():
    graph = "g (float[2] x, float z) => (float[2] y) { y = Clip(x, %s) }"
    assert not nd.diff(parsed(graph % "z"), parsed(graph % ", z")).equal


@pytest.mark.parametrize("size", [1, 16, 17, 4096])
def test_constants_are_compared_exactly(size):
    graph = f"g () => (float[{size}] y) {{ y = Constant<value = float[{size}] {{%s}}>() }}"
    a, b = (parsed(graph % ", ".join([value] * size)) for value in ("1e-6", "1e-9"))
    assert not nd.diff(a, b).equal
    assert nd.diff(a, b, atol=1e-5).equal == (size > 16)


def test_a_one_value_initializer_is_a_constant_unless_it_is_named_as_a_weight():
    graph = "g (float[2] x) => (float[2] y) <float[1] %s = {2}> { y = Pow(x, %s) }"
    for name, is_weight in (("exponent", False), ("head_bias", True)):
        value = nd.program(parsed(graph % (name, name))).blocks[0].vars[name]
        assert (value.is_parameter, value.is_constant) == (is_weight, not is_weight)


def test_weights_are_not_called_frozen_where_the_format_does_not_say():
    weights = ", ".join(f"float[2] w{at} = {{1, 2}}" for at in range(120))
    text = nd.to_text(parsed(f"g (float[2] x) => (float[2] y) <{weights}> {{ y = Add(x, w0) }}"), depth=5)
    assert "w119" in text and "frozen" not in text


def test_a_large_weight_is_copied_out_a_fixed_number_of_times(monkeypatch):
    from nbdisplay.adapters.onnx import tensors

    copies, to_array = [], tensors._to_array
    monkeypatch.setattr(tensors, "_to_array", lambda source: copies.append(1) or to_array(source))
    weight = np.random.default_rng(0).random((2000, 1000), np.float32)
    a, b = map(onnx.numpy_helper.from_array, (weight, weight + 1))
    assert nd.diff(a, b).mismatches == weight.size and len(copies) <= 4
