"""ONNX's protos and onnx_ir's objects, with ONNX's own node lists, inference and decoding as the oracle."""

import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from program_contract import check
from support import Page, need

import nbdisplay as nd

onnx = need("onnx")
oh, nh, TP = onnx.helper, onnx.numpy_helper, onnx.TensorProto

BRANCHES = """g (bool c, float[2] x) => (float[2] y) <float[2] k = {5, 6}> {
    y = If(c) <else_branch = e () => (float[2] a) { a = Neg(x) },
               then_branch = t () => (float[2] a) { a = Add(x, k) }>
}"""
LOOP = """g (int64 n, float[3] x) => (float[3] y) {
    y = Loop(n, "", x) <body = b (int64 i, bool go, float[3] v) => (bool on, float[3] w) {
        on = Identity(go)
        t = Mul(v, x)
        w = Relu(t)
    }>
}"""
FUNCTIONS = """g (float[2, 4] x) => (float[2, 4] y) { h = local.Twice(x) y = local.Twice(h) }
<domain: "local", opset_import: ["": 21, "local": 1]>
Twice (x) => (z) { t = local.Leak <slope = 0.25> (x) z = Add(t, t) }
<domain: "local", opset_import: ["": 21]>
Leak <slope, floor: float = 1.5> (x) => (z) { z = LeakyRelu <alpha: float = @slope> (x) }
<domain: "local", opset_import: ["": 21]>
Unused <gain: float = 2.0> (x) => (z) { z = Elu <alpha: float = @gain> (x) }"""
CONTAINERS = """g (seq(float[2]) s, optional(seq(int64[N])) o, map(int64, float[]) m) => (float[2] y) {
    i = Constant <value_int = 0> ()
    y = SequenceAt(s, i)
}"""
TEXTS = {"branches": BRANCHES, "loop": LOOP, "functions": FUNCTIONS, "containers": CONTAINERS}
DTYPES = sorted(set(oh.get_all_tensor_dtypes()) - {TP.STRING})


def model(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "local": 1]> {text}')


def holding(*tensors, **more):
    return oh.make_graph([], "g", [], [], list(tensors), **more)


def nodes_in(nodes):
    for node in nodes:
        yield node
        for attribute in node.attribute:
            for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from nodes_in(graph.node)


def op_types(proto):
    nodes = [node for body in (proto.graph, *proto.functions) for node in nodes_in(body.node)]
    return [f"{node.domain}.{node.op_type}" if node.domain else node.op_type for node in nodes]


def values_of(source):
    return {name: value for block in nd.program(source).blocks for name, value in block.vars.items()}


@pytest.mark.parametrize("name", TEXTS)
def test_contract(name):
    proto = model(TEXTS[name])
    before = proto.SerializeToString()
    program = check(proto, op_types(proto))
    names = [name for block in program.blocks for name in block.vars]
    assert len(names) == len(set(names))
    assert proto.SerializeToString() == before


@pytest.mark.slow
def test_every_backend_model_renders_whole():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    assert len(cases) > 1000
    for position, case in enumerate(cases):
        graph, program = case.model.graph, nd.program(case.model)
        text = nd.to_text(program)
        assert sum(len(block.ops) for block in program.blocks) == len(op_types(case.model)), case.name
        assert all(each.name in text for each in graph.output), case.name
        for node, op in zip(graph.node, program.blocks[0].ops):
            assert [value.name if value else "" for value in op.inputs[""]] == node.input, case.name
            assert [value.name if value else "" for value in op.outputs[""]] == node.output, case.name
            assert op.attrs.keys() >= {attribute.name for attribute in node.attribute}, case.name
        if position % 40 == 0:
            check(case.model, op_types(case.model))


def test_branches_nest_and_see_outer_values():
    root, then, otherwise = nd.program(model(BRANCHES)).blocks
    assert list(root.ops[0].blocks) == [then, otherwise]
    assert (then.label, otherwise.label) == ("then", "else")
    assert then.ops[0].reads() == [root.vars["x"], root.vars["k"]]
    assert otherwise.ops[0].reads() == [root.vars["x"]]
    assert then.results[0].name != otherwise.results[0].name


def test_loop_body_has_arguments_and_types():
    root, body = nd.program(model(LOOP)).blocks
    assert [value.name for value in body.args] == ["i", "go", "v"]
    assert root.ops[0].inputs[""][1] is None
    assert (body.vars["t"].dtype, body.vars["t"].shape) == ("float32", (3,))


def test_a_function_is_shown_once_with_its_types():
    proto = model(FUNCTIONS)
    root, twice, leak, unused = nd.program(proto).blocks
    assert [list(op.blocks) for op in root.ops] == [[twice], [twice]]
    assert twice.ops[0].attrs == {"slope": 0.25, "floor": 1.5}
    assert leak.results[0].shape == (2, 4)
    assert unused.parent is None
    text = nd.to_text(proto)
    assert text.count("LeakyRelu(") == 1
    assert "alpha=@slope" in text and "function local.Unused<gain=2>" in text


def test_a_function_called_with_different_types_claims_none():
    text = FUNCTIONS.replace(
        "(float[2, 4] x) => (float[2, 4] y)", "(float[2, 4] x, float[5] v) => (float[5] y)"
    )
    root, twice, leak, _ = nd.program(model(text.replace("Twice(h)", "Twice(v)"))).blocks
    assert root.vars["h"].shape == (2, 4)
    assert all(value.shape is None for block in (twice, leak) for value in block.vars.values())


@pytest.mark.parametrize(("depth", "calls", "last"), [(1500, 1, "Neg"), (40, 2, "Neg"), (2, 1, "local.F0")])
def test_long_doubling_and_circular_chains_of_functions(depth, calls, last):
    def function(level):
        callee = f"local.F{level + 1}" if level < depth - 1 else last
        body = f"z = {callee}(x)" if calls == 1 else f"t = {callee}(x) z = {callee}(t)"
        return f'<domain: "local", opset_import: ["": 21, "local": 1]> F{level} (x) => (z) {{ {body} }}'

    proto = model("g (float[2] x) => (float[2] y) { y = local.F0(x) }" + "".join(map(function, range(depth))))
    assert len(nd.program(proto).blocks) == depth + 1
    assert "F0(" in nd.to_text(proto)


def test_intermediate_shapes_are_inferred_on_a_copy():
    proto = model("g (float[B,6] x) => (float[6,B] y) { h = Relu(x) y = Transpose(h) }")
    assert "h : f32[B, 6] = Relu(x)" in nd.to_text(proto)
    assert "h : f32[B, 6] = Relu(x)" in nd.to_text(proto.graph)
    assert not proto.graph.value_info


def test_sizes_that_inference_cannot_know_are_unknown():
    values = values_of(model("g (float[4] x) => (float[?, ?] y) { i = NonZero(x) y = Cast <to = 1> (i) }"))
    assert values["i"].shape == (1, None)


@pytest.mark.parametrize("opset", [11, 13])
def test_a_computed_reshape_keeps_its_rank_and_constant_sizes_in_an_old_opset(opset):
    proto = model("""g (float[B, 12] x, int64[0] none, int64[1] k) => (y)
        <int64[1] first = {0}, int64[1] k = {2}, int64[1] rest = {-1}, int64[2] pair = {3, 4}> {
        three = Constant <value = int64[1] {3}> ()
        dims = Shape(x)
        batch = Gather(dims, first)
        split = Concat <axis = 0> (batch, three, k, rest)
        heads = Reshape(x, split)
        turned = Transpose <perm = [1, 0, 2, 3]> (heads)
        again = Shape(turned)
        copy = Reshape(x, again)
        uneven = Concat <axis = 0> (none, pair, batch)
        other = Reshape(copy, uneven)
        y = Neg(other)
    }""")
    proto.opset_import[0].version = opset
    shapes = {"heads": (None, 3, None, None), "turned": (3, None, None, None), "copy": (None,) * 4}
    shapes["other"] = (None,) * 3
    assert {name: values_of(proto)[name].shape for name in shapes} == shapes
    run = need("onnx.reference").ReferenceEvaluator(proto).run
    inputs = {"x": np.ones((5, 12), "f"), "none": np.zeros(0, int), "k": np.array([4])}
    for shape, array in zip(shapes.values(), run(list(shapes), inputs)):
        assert all(dim in (None, size) for dim, size in zip(shape, array.shape, strict=True))


def test_a_bare_graph_is_inferred_under_an_opset_that_it_fits():
    text = "g (float[2, 3] x) => (y) { h = ReduceMean <axes = [1], keepdims = 0> (x) y = Neg(h) }"
    assert values_of(onnx.parser.parse_graph(text))["h"].shape == (2,)


def test_unknown_rank_scalar_unknown_size_and_zero_differ():
    shapes = {"unk": None, "scalar": [], "dyn": [None], "zero": [0]}
    inputs = [oh.make_tensor_value_info(name, 1, shape) for name, shape in shapes.items()]
    text = nd.to_text(oh.make_graph([], "g", inputs, []))
    assert all(line in text for line in ("unk : f32[...]", "scalar : f32[]", "dyn : f32[?]", "zero : f32[0]"))


def test_container_types():
    text = nd.to_text(model(CONTAINERS))
    for line in ("s : sequence f32[2]", "o : optional sequence i64[N]", "m : map<int64> f32[...]"):
        assert line in text


def test_each_kind_of_proto_shows_alone():
    proto = model(FUNCTIONS)
    for part in (proto.graph, proto.graph.node[0], proto.functions[0]):
        nd.to_text(part)
    assert proto == model(FUNCTIONS)
    assert nd.to_text(oh.make_node("Cast", ["x"], ["y"], to=TP.FLOAT16)) == "y : f16[...] = Cast(x, to=f16)"
    assert "Add(x, k)" in nd.to_text(model(BRANCHES).graph.node[0])
    assert "function local.Leak<slope, floor=1.5>" in nd.to_text(proto.functions[1])
    assert nd.to_text(proto.graph.input[0]) == "var x : f32[2, 4]"
    assert nd.to_text(nh.from_array(np.float16([0.25, 3]))).startswith("float16[2] [0.25, 3")


def test_every_kind_of_attribute_is_kept():
    sparse = oh.make_sparse_tensor(nh.from_array(np.float32([7])), nh.from_array(np.int64([2])), [4])
    given = {
        "f": 0.1,
        "i": 2**62,
        "s": "é<b>",
        "raw": b"\xff",
        "fs": [0.1, 2.5],
        "ns": [1, 2],
        "ss": ["a", "b"],
    }
    node = oh.make_node(
        "Odd", [], ["y"], domain="mine", t=nh.from_array(np.int64([3, 4])), sp=sparse, **given,
        tp=oh.make_sequence_type_proto(oh.make_tensor_type_proto(1, [2, None])),
        gs=[holding(), holding()],
    )  # fmt: skip
    [op] = check(oh.make_graph([node], "g", [], []), ["mine.Odd"]).blocks[0].ops
    assert {name: op.attrs[name] for name in ("i", "s", "raw", "ns", "ss")}.items() <= given.items()
    assert np.array(op.attrs["sp"]).tolist() == [0, 0, 7, 0]
    assert len(op.blocks) == 2
    for spelled in ("mine.Odd(", "f=0.1,", "fs=[0.1, 2.5]", "[3, 4]", "tp=sequence float32[2, ?]"):
        assert spelled in str(op)


def test_an_invalid_graph_still_reads():
    nodes = [
        oh.make_node("Relu", ["later"], ["y"]),
        oh.make_node("NoSuchOp", ["nowhere"], ["later"]),
        oh.make_node("Concat", [], ["y"]),
    ]
    proto = oh.make_model(oh.make_graph(nodes, "g", [], [oh.make_empty_tensor_value_info("y")]))
    first, second, third = check(proto, op_types(proto)).blocks[0].ops
    assert first.reads() == second.writes()
    assert first.writes()[0].name != third.writes()[0].name
    assert "0 ops" in nd.to_text(onnx.ModelProto())


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("code", DTYPES, ids=TP.DataType.Name)
@pytest.mark.parametrize("size", [5, 1500])
def test_initializers_of_every_dtype(code, raw, size):
    dtype = oh.tensor_dtype_to_np_dtype(code)
    numbers = np.resize([1, 0.5, 1, 2, 1] if "float" in dtype.name else [1, 0, 1, 1, 0], size)
    array = numbers.astype(dtype)
    proto = nh.from_array(array, "w") if raw else oh.make_tensor("w", code, [size], array)
    data = values_of(holding(proto))["w"].data
    assert data.dtype == dtype.name
    assert np.array(data).tolist() == numbers.tolist()
    assert nd.summarize(proto).mean == pytest.approx(numbers.mean())
    assert not raw or data.nbytes == len(proto.raw_data)


def test_strings_keep_their_bytes():
    proto = TP(name="w", data_type=TP.STRING, dims=[3], string_data=[b"<i>a", b"z\0", b"\xff"])
    assert np.array(values_of(holding(proto))["w"].data).tolist() == ["<i>a", "z\0", b"\xff"]
    assert "i" not in Page(nd.to_html(holding(proto))).tags


def test_small_weights_show_their_values_and_large_ones_a_summary():
    assert "f16[2] = [0.25, 3" in nd.to_text(holding(nh.from_array(np.float16([0.25, 3]), "w")))
    text = nd.to_text(holding(nh.from_array(np.ones((500, 500), "f4"), "w")))
    assert "w : f32[500, 500]" in text and "all 1" in text and len(text) < 400


def test_shapes_and_scales_are_constants_and_not_parameters():
    proto = model(
        "g (float[6] x) => (y) <int64[2] s = {2, 3}, float k = {0.5}, float[3] w = {1, 2, 3}>"
        "{ h = Reshape(x, s) t = Mul(h, k) y = Add(t, w) }"
    )
    assert [name for name, value in values_of(proto).items() if value.is_parameter] == ["w"]
    assert "h : f32[2, 3] = Reshape(x, s=[2, 3])" in nd.to_text(proto)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(indices):
    sparse = oh.make_sparse_tensor(
        nh.from_array(np.float32([4, -2]), "w"), nh.from_array(np.int64(indices)), [2, 3]
    )
    value = values_of(holding(sparse_initializer=[sparse]))["w"]
    assert (value.type, value.data.stored) == ("sparse", 2)
    assert np.array(value.data).tolist() == [[0, 4, 0], [0, 0, -2]]
    assert nd.summarize(sparse).zeros == 4


def test_a_huge_sparse_tensor_is_never_made_dense():
    sparse = oh.make_sparse_tensor(nh.from_array(np.float32([4])), nh.from_array(np.int64([7])), [10**6] * 2)
    assert nd.summarize(sparse).max == 4


@pytest.mark.parametrize("exists", [False, True])
def test_external_files_are_named_and_not_read(tmp_path, monkeypatch, exists):
    monkeypatch.chdir(tmp_path)
    if exists:
        np.ones(8, "f4").tofile("absent.bin")
    where = [{"key": "location", "value": "absent.bin"}]
    proto = TP(name="w", data_type=1, dims=[8], data_location=1, external_data=where)
    for source in (proto, holding(proto), need("onnx_ir").from_proto(holding(proto))):
        assert "stored in absent.bin" in nd.to_text(source, stats=True)
    assert values_of(holding(proto))["w"].data.values is None


@pytest.mark.parametrize(
    ("fields", "absence"),
    [
        ({"data_type": 1}, "abstract"),
        ({"data_type": 1, "raw_data": b"abc"}, "damaged"),
        ({"data_type": 1, "float_data": [1, 2]}, "damaged"),
        ({"data_type": 99, "raw_data": b"abc"}, "opaque"),
    ],
)
def test_a_tensor_without_readable_data_says_so(fields, absence):
    graph = holding(TP(name="w", dims=[3], **fields))
    assert values_of(graph)["w"].data.absence == absence
    assert "w : " in nd.to_text(graph)


def test_a_large_tensor_that_is_cut_short_is_named_when_it_is_read():
    graph = holding(TP(name="w", dims=[5000], data_type=1, raw_data=bytes(400)))
    assert "w : f32[5000]" in nd.to_text(graph, stats=False)
    with pytest.raises(ValueError, match=r"'w' does not fit its shape \[5000\]"):
        nd.to_text(graph)


def test_weights_are_not_copied_wherever_they_are():
    weight = nh.from_array(np.ones((1000, 1000), "f4"), "w")
    result = [oh.make_empty_tensor_value_info("t")]
    branch = oh.make_graph([oh.make_node("Neg", ["w"], ["t"])], "b", [], result, [weight])
    nodes = [
        oh.make_node("Constant", [], ["k"], value=weight),
        oh.make_node("If", ["c"], ["y"], then_branch=branch, else_branch=branch),
    ]
    proto = oh.make_model(
        oh.make_graph(nodes, "g", [oh.make_tensor_value_info("c", TP.BOOL, [])], [], [weight])
    )
    for source in (proto, need("onnx_ir").from_proto(proto)):
        nd.program(source)
        tracemalloc.start()
        values = values_of(source)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 500_000
        assert values["k"].shape == values["y"].shape == (1000, 1000)


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("/layer1/layer1.0/conv1/Conv", "layer1.0.conv1"),
        ("/transformer/h.0/attn/MatMul", "transformer.h.0.attn"),
        ("model/dense/MatMul;model/dense/BiasAdd", "model.dense"),
        ("/Add", ""),
        ("Relu_3", ""),
    ],
)
def test_scopes_are_recovered_from_node_names(name, scope):
    graph = oh.make_graph([oh.make_node("Relu", ["x"], ["y"], name)], "g", [], [])
    assert nd.program(graph).blocks[0].ops[0].scope == scope


def test_scopes_are_recovered_from_the_names_of_weights():
    names = ["body.0.weight", "body.1.weight"]
    nodes = [oh.make_node("Mul", [f"x{n}", name], [f"x{n + 1}"]) for n, name in enumerate(names)]
    graph = oh.make_graph(nodes, "g", [], [], [nh.from_array(np.float32([1, 2]), name) for name in names])
    assert [op.scope for op in nd.program(graph).blocks[0].ops] == ["body.0", "body.1"]


def test_a_call_stack_in_a_doc_string_gives_the_source_line():
    stack = "/env/site-packages/torch/nn/functional.py(9): relu\n/home/me/net.py(41): forward\n"
    graph = oh.make_graph([oh.make_node("Relu", ["x"], ["y"], doc_string=stack)], "g", [], [])
    assert "net.py:41" in nd.to_text(graph)
    assert "/home/me" not in nd.to_html(graph)


@pytest.fixture(scope="module")
def gpt2():
    torch, transformers = need("torch"), need("transformers")

    config = transformers.GPT2Config(n_layer=3, n_embd=8, n_head=2, n_positions=8, use_cache=False)

    class GPT(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.transformer = transformers.GPT2Model(config)
            for weight in self.parameters():
                torch.nn.init.normal_(weight)

        def forward(self, ids, mask):
            return self.transformer(ids, attention_mask=mask)[0]

    torch.manual_seed(0)
    return GPT().eval(), (torch.ones(2, 5, dtype=torch.long), torch.ones(2, 5, dtype=torch.long))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [True, False])
def test_gpt2_from_both_torch_exporters(gpt2, dynamo, tmp_path):
    need("onnxscript")
    need("torch").onnx.export(*gpt2, tmp_path / "gpt.onnx", dynamo=dynamo, verbose=False)
    proto = onnx.load(tmp_path / "gpt.onnx")
    root = check(proto, op_types(proto)).blocks[0]
    text = nd.to_text(proto)
    # Dynamo works out the attention mask once, inside the first layer.
    assert ("h.1 … h.2 GPT2Block ×2" if dynamo else "h.0 … h.2 ×3") in text
    assert len(text.splitlines()) <= 60
    assert "Softmax(" in nd.to_text(proto, scope="transformer.h.1.attn")
    assert "site-packages" not in nd.to_html(proto)
    if dynamo:
        [softmax, *_] = [op for op in root.ops if op.type == "Softmax"]
        assert root.scope_classes[softmax.scope] == "GPT2Attention"
        assert "transformers" in softmax.source.file
    assert str(nd.program(need("onnx_ir").from_proto(proto))) == str(nd.program(proto))


@pytest.mark.parametrize("name", ["branches", "loop", "functions"])
def test_onnx_ir_reads_as_its_proto_does(name):
    proto = model(TEXTS[name].replace("(float[2] a) { a = Neg", "(float[2] b) { b = Neg"))
    converted = need("onnx_ir").from_proto(proto)
    before = str(converted)
    assert str(check(converted, op_types(proto))) == str(nd.program(proto))
    assert str(converted) == before


def test_each_kind_of_onnx_ir_object_shows_alone():
    ir = need("onnx_ir")
    converted = ir.from_proto(model(FUNCTIONS))
    graph = ir.from_proto(model(BRANCHES)).graph
    assert "Add(x, k)" in nd.to_text(graph) and "Add(x, k)" in nd.to_text(graph[0])
    assert "If(c)" in nd.to_text(ir.GraphView(graph.inputs, graph.outputs, nodes=list(graph)))
    assert "alpha=@slope" in nd.to_text(converted.functions["local", "Leak", ""])
    assert nd.to_text(graph.inputs[1]) == "var x : f32[2]"
    assert "k : f32[2]" in nd.to_text(graph.initializers["k"])


def test_onnx_ir_values_with_one_name_or_none_stay_apart():
    ir = need("onnx_ir")
    values = [ir.Value(name="x"), ir.Value(name="x"), ir.Value()]
    assert nd.to_text(ir.Node("", "Sum", values)) == "unnamed%1 = Sum(x, x%1, unnamed)"
    assert [value.name for value in values] == ["x", "x", None]


def test_onnx_ir_tensors():
    ir, torch = need("onnx_ir"), need("torch")
    numbers = [1, -2, 3]
    packed = np.frombuffer(nh.from_array(np.array(numbers, ir.DataType.INT4.numpy())).raw_data, np.uint8)
    for tensor in (
        ir.tensor(np.float16(numbers)),
        ir.tensor(torch.tensor(numbers, dtype=torch.bfloat16)),
        ir.tensor(nh.from_array(np.int8(numbers))),
        ir.Tensor(np.array(numbers, ir.DataType.BFLOAT16.numpy()).view("u2"), ir.DataType.BFLOAT16),
        ir.PackedTensor(packed, ir.DataType.INT4, shape=[3]),
    ):
        summary = nd.summarize(tensor)
        assert (summary.min, summary.max) == (-2, 3)
    assert "'b'" in nd.to_text(ir.StringTensor([b"a", b"b"], shape=ir.Shape([2])))


def test_a_lazy_onnx_ir_tensor_is_not_computed_or_renamed():
    ir = need("onnx_ir")
    lazy = ir.LazyTensor(lambda: 1 / 0, ir.DataType.FLOAT, ir.Shape([3]))
    weight = ir.Value(name="w", const_value=lazy)
    lazy.name = "own"
    assert "not computed" in nd.to_text(ir.Graph([], [], nodes=[], initializers=[weight]))
    assert lazy.name == "own"


@pytest.mark.slow
def test_protos_do_not_load_onnx_ir():
    code = (
        "import sys, onnx, nbdisplay; nbdisplay.to_text(onnx.ModelProto()); print('onnx_ir' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@settings(max_examples=40)
@given(st.data())
def test_random_graphs_keep_their_wiring_and_have_the_shapes_that_running_gives(data):
    from onnx.reference import ReferenceEvaluator

    shape = data.draw(st.lists(st.integers(1, 3), min_size=1, max_size=3))
    names = data.draw(
        st.lists(st.text("ab%/.<é", min_size=1, max_size=3), min_size=2, max_size=8, unique=True)
    )
    kinds = [
        ("Relu", 1, {}),
        ("Add", 2, {}),
        ("Transpose", 1, {}),
        ("Concat", 2, {"axis": 0}),
        ("Flatten", 1, {}),
    ]
    nodes = []
    for made, name in enumerate(names[1:], 1):
        kind, arity, attributes = data.draw(st.sampled_from(kinds))
        nodes.append(
            oh.make_node(kind, [data.draw(st.sampled_from(names[:made]))] * arity, [name], **attributes)
        )
    inputs, outputs = (
        [oh.make_tensor_value_info(names[0], 1, shape)],
        [oh.make_empty_tensor_value_info(names[-1])],
    )
    proto = oh.make_model(oh.make_graph(nodes, "g", inputs, outputs))
    actual = ReferenceEvaluator(proto).run(None, {names[0]: np.ones(shape, "f4")}, intermediate=True)
    for node, op in zip(nodes, check(proto, op_types(proto)).blocks[0].ops):
        assert [value.name for value in op.reads()] == node.input
        assert op.writes()[0].shape == actual[node.output[0]].shape
