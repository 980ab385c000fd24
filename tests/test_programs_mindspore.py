"""MindIR, with the nodes of `mindspore.export`'s own file as the oracle, and capturing."""

import gc
import weakref
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from program_contract import check
from support import need

import nbdisplay as nd

ms = need("mindspore")
pb = need("mindspore.train.mind_ir_pb2")
nn, ops, A = ms.nn, ms.ops, pb.AttributeProto

X, N = ms.Tensor(np.ones((2, 4), "f4")), ms.Tensor([0])
TABLE = ms.Tensor(np.arange(16, dtype="f4").reshape(4, 4))


class Layers(nn.Cell):
    def __init__(self, count=3):
        super().__init__()
        self.blocks = nn.CellList([nn.SequentialCell(nn.Dense(4, 4), nn.ReLU()) for _ in range(count)])
        self.norm = nn.BatchNorm1d(4)
        self.drop = nn.Dropout(p=0.5)

    def construct(self, x, scale=2.0):
        for block in self.blocks:
            x = block(x)
        return self.drop(self.norm(x)) * scale


class Control(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc = nn.Dense(4, 4)

    def construct(self, x, n):
        h = self.fc(x)
        if h.sum() > 0:  # noqa: SIM108
            h = ops.tanh(h)
        else:
            h = h * 0.5
        while n < 3:
            h = self.fc(h)
            n = n + 1
        return h, n


class Gradient(nn.Cell):
    def __init__(self):
        super().__init__()
        self.net = Layers(1)
        self.weights = ms.ParameterTuple(self.net.trainable_params())

    def construct(self, x):
        return ms.grad(self.net, None, self.weights)(x, 2.0)


class Choice(nn.Cell):
    def __init__(self):
        super().__init__()
        self.options = nn.CellList([nn.Tanh(), nn.Dense(4, 4)])

    def construct(self, x, index):
        return self.options[index](x)


def magnitude(x):
    return x if x.sum() > 0 else -x


def with_constants(x):
    return ops.matmul(x, TABLE).reshape(4, 2).astype(ms.float16)


def scaled(x, by):
    return x * by


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """MindSpore writes a report into the current folder when it cannot compile."""
    monkeypatch.chdir(tmp_path)


def exported(net, *inputs):
    ms.export(net, *inputs, file_name="net", file_format="MINDIR")
    with open("net.mindir", "rb") as file:
        return pb.ModelProto.FromString(file.read())


def nodes_of(proto):
    return [
        node for graph in (proto.graph, *proto.functions) for node in graph.node if node.op_type != "Constant"
    ]


def op_types(proto):
    primitives = {f"REF::{each.name}": each.op_type for each in proto.primitives}
    called = [primitives.get(node.op_type, node.op_type) for node in nodes_of(proto)]
    return ["call" if name.startswith("REF::") else name for name in called]


@pytest.mark.parametrize(
    ("make", "inputs"), [(Layers, [X]), (Control, [X, N]), (Gradient, [X]), (lambda: with_constants, [X])]
)
def test_contract(make, inputs):
    net = make()
    proto = exported(net, *inputs)
    program = check(proto, op_types(proto))
    check(nd.program(net, *inputs), op_types(proto))
    names = [name for block in program.blocks for name in block.vars]
    assert len(names) == len(set(names))
    assert not any("CNode" in name or ":" in name for name in names)
    operands = sum(len(op.inputs[""]) - (op.type == "call") for block in program.blocks for op in block.ops)
    assert operands == sum(len(node.input) for node in nodes_of(proto))


def test_subgraphs_nest_under_the_calls_that_run_them():
    program = nd.program(exported(Control(), X, N))
    branch, loop = [op for op in program.blocks[0].ops if op.blocks]
    assert [(body.label, body.ops[0].type) for body in branch.blocks] == [("then", "Tanh"), ("else", "Muls")]
    [header] = loop.blocks
    body, rest = next(op.blocks for op in header.ops if op.blocks)
    assert (header.label, body.label, rest.label) == ("while", "do", "after")
    assert any(header in op.blocks for op in body.ops)
    assert [member.shape for member in loop.writes()[0].members] == [(2, 4), (1,)]
    assert str(program).count("LessScalar(") == 1


def test_parameters_have_their_names_and_values():
    net = Layers()
    for program in (nd.program(exported(net, X)), nd.program(net, X)):
        assert program.name == "Layers"
        variables = program.blocks[0].vars
        for weight in net.get_parameters():
            assert np.array_equal(variables[weight.name].data, weight.asnumpy())
    assert variables["norm.gamma"].trainable and not variables["norm.moving_mean"].trainable


def test_layers_fold_by_their_cells():
    program = nd.program(Layers(30), X)
    root = program.blocks[0]
    assert [op.scope for op in root.ops if op.type == "MatMul"] == [f"blocks.{n}.0" for n in range(30)]
    assert root.scope_classes["blocks.0.0"] == "Dense"
    assert "blocks.0 … blocks.29 SequentialCell ×30" in nd.to_text(program)


def test_layers_that_share_a_function_keep_their_own_scopes():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 3)
    text = nd.to_text(nd.program(encoder, X[None]))
    assert "layers.0 … layers.2 TransformerEncoderLayer ×3" in text


def test_a_choice_among_cells_and_a_conditional_expression():
    [call] = [op for op in nd.program(Choice(), X, ms.Tensor(1, ms.int32)).blocks[0].ops if op.blocks]
    assert (call.type, sorted(body.label for body in call.blocks)) == ("call", ["Dense", "Tanh"])
    assert [block.label for block in nd.program(magnitude, X).blocks] == ["", "then", "else"]


def test_constants_stand_where_they_are_used():
    program = nd.program(with_constants, X)
    assert "(4, 2))" in str(program) and ", f16)" in str(program)
    [table] = [value for value in program.blocks[0].vars.values() if value.is_constant]
    assert np.array_equal(table.data, TABLE.asnumpy())


def test_unknown_sizes_and_ranks():
    for shape, expected in [([None, 4], (None, 4)), (None, None)]:
        program = nd.program(ops.tanh, ms.Tensor(shape=shape, dtype=ms.float32))
        assert program.blocks[0].results[0].shape == expected


def holding(**fields):
    proto = pb.ModelProto(graph={"name": "g", "parameter": [{"name": "g:w", **fields}]})
    assert "w : " in nd.to_text(proto)
    return nd.program(proto).blocks[0].vars["w"].data


@pytest.mark.parametrize(
    "dtype", ["float16", "bfloat16", "float64", "int8", "int64", "uint8", "bool_", "complex64"]
)
def test_parameters_of_every_dtype(dtype):
    weight = ms.Parameter(ms.Tensor([1, 0, 1], getattr(ms, dtype)), "w")
    name = {"float64": "DOUBLE", "bool_": "BOOL"}.get(dtype, dtype.upper())
    data = holding(dims=[3], data_type=pb.TensorProto.DataType.Value(name), raw_data=weight.get_bytes())
    assert (data.dtype, np.array(data).tolist()) == (dtype.rstrip("_"), [1, 0, 1])


@pytest.mark.parametrize(
    ("fields", "absence"),
    [
        ({}, "abstract"),
        ({"raw_data": b"abc"}, "damaged"),
        ({"raw_data": b"abc", "compression_type": pb.TensorProto.FSE}, "opaque"),
        ({"external_data": {"location": "data_0"}}, "external"),
    ],
)
def test_a_parameter_without_readable_data_says_so(fields, absence):
    assert holding(dims=[3], data_type=1, **fields).absence == absence


def old_model(*attributes):
    """As MindSpore 1 wrote it: no table of primitives, and each attribute's layout in `ref_attr_name`."""
    types = {"ref_attr_name": "shape:Tuple[shape1,shape2,],", "tensors": [{"dims": [2], "data_type": 1}] * 2}
    graph = {
        "name": "4_construct_wrapper.9",
        "input": [{"name": "4_construct_wrapper.9:x", "tensor": [{"dims": [4], "data_type": 1}]}],
        "node": [
            {"op_type": "Constant", "output": ["u"], "attribute": [{"ref_attr_name": "Monad:UMonad"}]},
            {
                "op_type": "Split",
                "input": ["4_construct_wrapper.9:x", "u"],
                "output": ["4_construct_wrapper.9:[CNode]3:1"],
                "domain": "Default/head-Head/Split-op0",
                "attribute": [types, *attributes],
            },
        ],
    }
    return pb.ModelProto(graph=graph)


def test_the_encoding_of_mindspore_1():
    proto = old_model(
        {"name": "on", "ref_attr_name": "scalar:value0", "type": A.BOOL, "i": 1},
        {"name": "rate", "ref_attr_name": "scalar:value0", "type": A.FLOAT, "f": 0.1},
        {"name": "to", "ref_attr_name": "type:value0", "type": A.TENSORS, "tensors": [{"data_type": 10}]},
    )
    [op] = check(proto, ["Split"]).blocks[0].ops
    assert str(op) == "split : (f32[2] ×2) = Split(x, U, on=True, rate=0.1, to=f16)"
    assert op.scope == "head"


@given(
    st.recursive(st.integers(-9, 9), lambda inner: st.lists(inner) | st.lists(inner).map(tuple), max_leaves=8)
)
def test_nested_attributes_in_both_encodings(value):
    def new(item):
        if isinstance(item, int):
            return {"type": A.INT64, "i": item}
        return {"type": A.LIST if isinstance(item, list) else A.TUPLE, "values": list(map(new, item))}

    def old(item):
        if isinstance(item, int):
            flat.append(item)
            return f"value{len(flat)},"
        return f"{type(item).__name__.title()}[{''.join(map(old, item))}],"

    flat = []
    proto = old_model(
        {"name": "new", **new(value)},
        {"name": "old", "ref_attr_name": f"scalar:{old(value)}", "type": A.INT64, "ints": flat},
    )
    assert nd.program(proto).blocks[0].ops[0].attrs == {"new": value, "old": value}


def state_of(net):
    return (
        [(id(each), each.has_init or each.asnumpy().tobytes()) for each in net.get_parameters()],
        [{name: repr(value) for name, value in vars(cell).items()} for _, cell in net.cells_and_names()],
        [ms.get_context(name) for name in ("mode", "jit_syntax_level")],
        np.random.get_state()[1].tobytes(),
        ms.get_rng_state().asnumpy().tobytes(),
    )


def test_capturing_changes_nothing_and_leaves_no_file(tmp_path):
    net = Layers().set_train()
    before = state_of(net)
    assert "Dropout(" in str(nd.program(net, X))
    assert state_of(net) == before
    assert not list(tmp_path.iterdir())
    assert "Dropout(" not in str(nd.program(net.set_train(False), X))
    assert net(X).shape == (2, 4)


def test_deferred_initialisers_do_not_run():
    with nn.utils.no_init_parameters():
        net = Layers()
    assert "not initialised yet" in nd.to_text(nd.program(net, X))
    assert all(weight.has_init for weight in net.get_parameters())


def test_a_failure_is_mindspores_own_and_changes_nothing():
    net = Layers()
    before = state_of(net)
    with pytest.raises(ValueError, match="MatMul"):
        nd.program(net, ms.Tensor(np.ones((2, 5), "f4")))
    assert state_of(net) == before


def test_the_cell_is_not_kept_alive():
    net = Layers()
    alive = weakref.ref(net)
    nd.program(net, X)
    del net
    gc.collect()
    assert alive() is None


def test_capturing_twice_gives_the_same_bytes():
    net = Control()
    assert nd.to_html(nd.program(net, X, N)) == nd.to_html(nd.program(net, X, N))


def test_kinds_of_callable_and_of_input():
    assert "3.5" in str(nd.program(Layers(), x=X.asnumpy(), scale=3.5))
    for function, expected in [
        (Layers().construct, "blocks.0.0.weight"),
        (ms.jit(with_constants), "Reshape("),
        (partial(scaled, by=1.5), "1.5"),
        (ops.ReLU(), "ReLU("),
    ]:
        assert expected in str(nd.program(function, X))
