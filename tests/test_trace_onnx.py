import tracemalloc

import numpy as np
import pytest
import trace_contract as contract
from hypothesis import given, settings
from hypothesis import strategies as st
from support import need
from trace_contract import assert_brought_by, assert_healthy, assert_made_by, assert_raised_by, first_line

import nbdisplay as nd

onnx, runtime = need("onnx"), need("onnxruntime")
helper, from_array = need("onnx.helper"), need("onnx.numpy_helper").from_array


def parsed(text):
    return need("onnx.parser").parse_model(f'<ir_version: 10, opset_import: ["" : 21, "my" : 1]>\n{text}')


def ordinary(model, **feed):
    return runtime.InferenceSession(model.SerializeToString()).run(None, feed)


def transformer(planted=False, layers=None):
    nodes, value = [], "x"
    stored = [from_array(np.triu(np.full((contract.LENGTH,) * 2, -np.inf, "f"), 1), "causal")]
    for number, weights in enumerate(layers or contract.weights()[0]):

        def add(op, *operands, number=number, **attrs):
            name = f"/layers.{number}/{op}_{len(nodes)}"
            nodes.append(helper.make_node(op, operands, [f"t{len(nodes)}"], name, **attrs))
            return nodes[-1].output[0]

        p = {name: f"layers.{number}.{name}" for name in weights}
        stored += [from_array(array, p[name]) for name, array in weights.items()]
        keys = add("Transpose", add("MatMul", value, p["k"]), perm=[0, 2, 1])
        scores = add("Add", add("MatMul", add("MatMul", value, p["q"]), keys), "causal")
        value = add("Add", value, add("MatMul", add("Softmax", scores), add("MatMul", value, p["v"])))
        hidden = add("Sqrt" if planted and number == 2 else "Tanh", add("MatMul", value, p["up"]))
        value = add("Add", value, add("MatMul", hidden, p["down"]))
    x, y = (
        helper.make_tensor_value_info(name, 1, ["N", contract.LENGTH, contract.WIDTH])
        for name in ("x", value)
    )
    graph = helper.make_graph(nodes, "transformer", [x], [y], stored)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


X = contract.weights()[1]


@pytest.mark.parametrize("form", ["proto", "onnx_ir", "file"])
def test_planted_nan(form, tmp_path):
    def trace_of(planted):
        model, expected = transformer(planted), ordinary(transformer(planted), x=X)[0]
        if form == "file":
            onnx.save(
                model, path := tmp_path / f"{planted}.onnx", save_as_external_data=True, size_threshold=0
            )
            with pytest.raises(ValueError, match="external file"):
                nd.trace(model, X)
            return nd.trace(path, {"x": X}), expected
        before = model.SerializeToString()
        trace = nd.trace(model if form == "proto" else need("onnx_ir").from_proto(model), X)
        assert model.SerializeToString() == before
        return trace, expected

    contract.assert_finds_the_planted_nan(trace_of)


def test_bad_weight_and_bad_input():
    layers, x = contract.weights()
    layers[2]["up"][3, 4] = np.nan
    trace = nd.trace(transformer(layers=layers), x)
    assert_brought_by(trace, "layers.2.up")
    assert "[3, 4], read by MatMul in layers.2" in first_line(trace)
    x[0, 1, 2] = np.nan
    assert_brought_by(nd.trace(transformer(), x=x), "x")


LOOP = """
looping (float[2] x, int64 turns, bool flag) => (float[2] y, float[N, 2] seen) <float one = {1}> {
    start = If(flag) <
        then_branch = a () => (float[2] same) { same = Identity(x) },
        else_branch = b () => (float[2] root) { flipped = Neg(x)  root = Sqrt(flipped) }>
    y, seen = Loop(turns, , start) <
        body = c (int64 i, bool on, float[2] v) => (bool go, float[2] w, float[2] u) {
            go = Identity(on)  u = Log(v)  w = Mul(u, one) }>
}"""


def test_branches_and_loops():
    model, x = parsed(LOOP), np.full(2, 20, "f")
    for turns in (0, 3):
        trace = nd.trace(model, x, turns, True)
        assert_healthy(trace)
        expected = ordinary(model, x=x, turns=np.array(turns), flag=np.array(True))
        for ours, theirs in zip(trace.outputs, expected, strict=True):
            np.testing.assert_array_equal(ours, theirs)
    assert_made_by(nd.trace(model, x, 1, False), "Sqrt")
    trace = nd.trace(model, x, 9, True)
    assert_made_by(trace, "Log")
    assert "iteration 4 of Loop" in first_line(trace)


def test_scan_says_that_its_values_are_hidden():
    model = parsed("""scanning (float[3, 2] xs, float[2] scale) => (float[3, 2] ys) {
        ys = Scan(xs) <num_scan_inputs = 1,
            body = b (float[2] x) => (float[2] y) { s = Mul(x, scale) y = Log(s) }>
    }""")
    trace = nd.trace(model, -np.ones((3, 2), "f"), np.ones(2, "f"))
    assert_made_by(trace, "Scan")
    assert "somewhere inside it" in first_line(trace) and "values inside are hidden" in str(trace)


def test_functions_sequences_and_narrow_weights():
    model = parsed("""mixed (float[2, 2] x) => (float[2, 2] y) <int4[2] w = {1, -2}, float scale = {0.5}> {
        parts = SplitToSequence(x)
        joined = ConcatFromSequence <axis = 0> (parts)
        wide = DequantizeLinear(w, scale)
        first = my.Root(joined)
        shifted = Add(first, wide)
        y = my.Root(shifted)
    }
    <domain: "my", opset_import: ["" : 21]> Root (a) => (b) { b = Sqrt(a) }""")
    model.graph.initializer[0].CopyFrom(helper.make_tensor("w", onnx.TensorProto.INT4, [2], [1, -2]))
    x = np.full((2, 2), 4, "f")
    assert_healthy(nd.trace(model, x), ordinary(model, x=x)[0])
    assert_made_by(nd.trace(model, x / 16), "Sqrt")


def test_masks_and_float16_overflow():
    model = parsed("""half (float[2] x, float[2] mask) => (float16[2] y) {
        masked = Add(x, mask)  narrow = Cast <to = 10> (masked)
        square = Mul(narrow, narrow)  y = Tanh(square)
    }""")
    x, mask = np.ones(2, "f"), np.array([0, -np.inf], "f")
    assert_healthy(nd.trace(model, x, mask))
    assert_made_by(nd.trace(model, x * 300, x * 0), "Mul", kind="Inf")
    assert_made_by(nd.trace(model, x * 1e5, mask), "Cast", kind="Inf")


def test_types_that_numpy_lacks():
    model = parsed("""narrow (float[2] x) => (float[2] y) {
        half = Cast <to = 16> (x)  byte = Cast <to = 17, saturate = 0> (half)  y = Cast <to = 1> (byte)
    }""")
    x = np.array([1.1, 300], "f")
    assert_healthy(nd.trace(model, x), ordinary(model, x=x)[0])
    assert nd.trace(model, x * 9).origin.writes()[0].name == "byte"


def test_an_op_that_raises(capfd):
    model = parsed("picking (float[3] x, int64[1] i) => (float[1] y) { e = Exp(x)  y = Gather(e, i) }")
    assert_raised_by(nd.trace(model, np.ones(3, "f"), [7]), "Gather", after="Exp")
    unknown = parsed("odd (float[3] x) => (float[3] y) { e = Exp(x)  y = my.Unknown(e) }")
    assert_raised_by(nd.trace(unknown, np.ones(3, "f")), "Unknown", after="Exp")
    assert capfd.readouterr().err == ""


def test_wrong_inputs_name_what_is_expected():
    for inputs, named in [
        ((), {}),
        ((X[0],), {}),
        ((X.astype("d"),), {}),
        ((), {"ids": X}),
        ((X,), {"x": X}),
    ]:
        with pytest.raises((TypeError, ValueError), match=r"takes x: float32\[N, 6, 8\]"):
            nd.trace(transformer(), *inputs, **named)
    with pytest.raises(TypeError, match="whole ONNX model"):
        nd.trace(transformer().graph, X)


def chain(ops, length="N"):
    body = "  ".join(f"v{at + 1} = {op}(v{at})" for at, op in enumerate(ops))
    return parsed(f"chain (float[{length}] v0) => (float[{length}] v{len(ops)}) {{ {body} }}")


def test_only_summaries_are_kept():
    contract.assert_keeps_nothing(lambda: np.ones(3, "f"), lambda x: nd.trace(chain(["Sin"]), x))
    x, model = np.linspace(0, 1, 2**18, dtype="f"), chain(["Sin"] * 40)
    tracemalloc.start()
    nd.trace(model, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * x.nbytes


@settings(max_examples=40)
@given(
    st.lists(
        st.sampled_from(["Sqrt", "Log", "Exp", "Neg", "Reciprocal", "Identity"]), min_size=1, max_size=6
    ),
    st.lists(st.integers(-2, 9), min_size=2, max_size=2),
)
def test_the_origin_ends_the_shortest_part_that_is_not_finite(ops, numbers):
    x = np.array(numbers, "f")
    trace = nd.trace(chain(ops), x)
    bad = [at for at in range(len(ops)) if not np.isfinite(ordinary(chain(ops[: at + 1]), v0=x)[0]).all()]
    assert trace.origin is (trace.program.blocks[0].ops[bad[0]] if bad else None)
