"""fx graphs and exported programs, with PyTorch's own nodes as the oracle."""

import functools
import re
import subprocess
import sys
from pathlib import Path

import program_contract
import pytest
from support import Page, need
from torch_programs import exported, exported_transformer

import nbdisplay as nd

torch = need("torch")
nn, fx = torch.nn, torch.fx
THIS_FILE = Path(__file__).name


def calls(graph_module):
    graphs = [each.graph for each in graph_module.modules() if isinstance(each, fx.GraphModule)]
    return [node for graph in graphs for node in graph.nodes if node.op.startswith("call")]


def check(source):
    """The contract, and that each op has its node's operands, type and module."""
    from nbdisplay.adapters.torch.programs import Reader

    reader = Reader(source)
    nodes = calls(getattr(source, "graph_module", source))
    for node in nodes:
        op = reader.operators[node]
        if isinstance(node.target, torch._ops.OpOverload):
            assert op.type == str(node.target)
        tensors = {reader.variables[each] for each in node.all_input_nodes if each in reader.variables}
        assert tensors == set(op.reads()) if node.op != "call_module" else tensors <= set(op.reads())
        assert set(node.kwargs) <= {*op.attrs, *op.inputs}
        if isinstance(example := node.meta.get("val"), torch.Tensor):
            (made,) = op.writes()
            assert list(map(str, made.shape)) == list(map(str, example.shape))
            assert f"torch.{made.dtype}" == str(example.dtype)
    names = [name for block in reader.program.blocks for name in block.vars]
    assert len(names) == len(set(names))
    return program_contract.check(source, [reader.operators[node].type for node in nodes])


@functools.cache
def gpt2():
    return exported_transformer("gpt2", 12)


def stack(*layers, shape=(2, 4)):
    return torch.export.export(nn.Sequential(*layers), (torch.ones(shape),))


class Layer(nn.Module):
    def __init__(self, slope=0.1, width=8):
        super().__init__()
        self.up, self.act, self.down = nn.Linear(4, width), nn.LeakyReLU(slope), nn.Linear(width, 4)

    def forward(self, x):
        return x + self.down(self.act(self.up(x)))


def test_gpt2_fits_a_terminal_with_its_layers_folded():
    check(gpt2())
    for width in (80, 100, 140):
        text = nd.to_text(gpt2(), linewidth=width)
        assert len(text.splitlines()) <= 60
        assert "h.0 … h.11 GPT2Block ×12" in text
        assert "h.1 … h.11 same as h.0" in text
    assert text.startswith("GPT2LMHeadModel  torch.export")
    assert re.search(r"attn GPT2Attention → f32\[2, 16, 32\] +\d+ ops · 4,224 params", text)
    assert "transformer.h.0.ln_1.weight" in text and "p_transformer" not in text
    assert re.search(r"▸ ops 0:\d\d ", text), "the mask's set-up is folded"


def test_tied_weights_count_once():
    total = sum(each.numel() for each in set(gpt2().state_dict.values()))
    assert f"{total:,} params" in nd.to_text(gpt2()).splitlines()[0]
    assert "tied to transformer.wte.weight" in Page(nd.to_html(gpt2())).text


def test_a_scope_shows_its_nodes_and_no_others():
    scope = "transformer.h.0.attn"
    text = nd.to_text(gpt2(), scope=scope)
    inside = {
        node.name
        for node in calls(gpt2().graph_module)
        if scope in [path for path, _ in node.meta["nn_module_stack"].values()]
    }
    assert set(re.findall(r"^ +(\w+) : .* =(?: |$)", text, re.MULTILINE)) == inside
    assert "▸" not in text
    with pytest.raises(ValueError, match=r"did you mean 'transformer\.h\.0\.attn'"):
        nd.to_text(gpt2(), scope="transformer.h.0.atn")


def test_a_list_of_layers_is_a_scope():
    text = nd.to_text(gpt2(), scope="transformer.h", depth=1)
    assert "h.0 … h.11 GPT2Block ×12" in text


@pytest.mark.parametrize(
    ("kind", "folded"),
    [
        ("llama", "layers.0 … layers.2 LlamaDecoderLayer ×3"),
        ("mixtral", "layers.0 … layers.2 MixtralDecoderLayer ×3"),
        # Only the first block of T5 has a position bias.
        ("t5", "block.1 … block.2 T5Block ×2"),
        ("vit", "ViTLayer ×3"),
    ],
)
def test_other_transformers(kind, folded):
    program = exported_transformer(kind)
    check(program)
    text = nd.to_text(program, depth=2)
    assert folded in text
    assert len(nd.to_text(program).splitlines()) <= 60


@pytest.mark.parametrize("odd", [Layer(slope=0.2), Layer(width=9)])
@pytest.mark.parametrize("capture", [stack, lambda *layers: fx.symbolic_trace(nn.Sequential(*layers))])
def test_a_layer_that_differs_stands_alone(odd, capture):
    text = nd.to_text(capture(Layer(), Layer(), odd, Layer(), Layer(), Layer()), depth=0)
    assert "0 … 1 Layer ×2" in text and "▸ 2 Layer" in text and "3 … 5 Layer ×3" in text


def test_cond_nests_both_branches():
    source = exported(
        lambda x: torch.cond(x.sum() > 1, lambda t: t.tanh(), lambda t: t.exp(), (x,)), torch.ones(3)
    )
    for each in (source, source.graph_module):
        (cond,) = [op for op in check(each).blocks[0].ops if op.blocks]
        assert [[op.label for op in body.ops] for body in cond.blocks] == [["tanh"], ["exp"]]
    assert nd.to_text(source.graph).splitlines()[1:] == nd.to_text(source).splitlines()[1:]


def looping(x):
    loop = torch._higher_order_ops.while_loop
    return loop(lambda i, v: i < 3, lambda i, v: (i + 1, v.sin()), (torch.tensor(0), x))[1]


def mapping(x):
    return torch._higher_order_ops.map(lambda row: row.sin(), x)


def without_gradients(x):
    with torch.no_grad():
        y = x.sin()
    with torch.autocast("cpu"):
        return y @ x.T


def nested(x):
    def inner(t):
        return torch.cond(t.max() > 0, lambda u: u.sin(), lambda u: u.cos(), (t,))

    return torch.cond(x.sum() > 0, inner, lambda t: t.neg(), (x,))


@pytest.mark.parametrize("forward", [looping, mapping, without_gradients, nested])
def test_higher_order_ops_nest_their_bodies(forward):
    program = check(exported(forward, torch.ones(2, 3)))
    assert any(op.label == "sin" for block in program.blocks[1:] for op in block.ops)


def test_symbolic_shapes_add_no_guard():
    dynamic = ({0: torch.export.Dim("batch")},)
    source = exported(lambda x: x.reshape(x.shape[0] * 3).nonzero(), torch.ones(4, 3), dynamic_shapes=dynamic)
    batch = next(iter(source.graph.nodes)).meta["val"].shape[0]
    guards = list(batch.node.shape_env.guards)
    text = str(check(source))
    assert f"x : f32[{batch}, 3]" in text and f"f32[3*{batch}]" in text and "i64[u0, 1]" in text
    assert batch.node.shape_env.guards == guards


def test_decomposed_training_step_keeps_buffers_and_tuples():
    source = stack(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), shape=(2, 3, 8, 8)).run_decompositions()
    block = check(source).blocks[0]
    assert block.var("0.weight").is_parameter and not block.var("1.running_mean").is_parameter
    assert len(block.results) == len(source.graph_signature.output_specs)
    assert "(f32[2, 4, 6, 6], f32[4] ×4)" in str(block)


def test_symbolic_trace_keeps_every_kind_of_operand():
    def forward(a, b=2):
        return {"y": torch.add(a[..., 1 : a.size(0)], other=b, alpha=0.5).to(torch.float16)}

    text = str(check(fx.symbolic_trace(forward)))
    assert "getitem(a, (..., 1:size))" in text
    assert "add(getitem, other=b, alpha=0.5)" in text
    assert "to(add, f16)" in text and "return {'y': to}" in text


def test_a_leaf_module_shows_its_weights_and_unusual_settings():
    traced = fx.symbolic_trace(nn.Sequential(nn.Conv2d(3, 4, 3, stride=2), nn.ReLU()))
    text = nd.to_text(traced, full=True)
    assert "Conv2d(input_1, 0.weight, 0.bias, in_channels=3" in text
    assert "stride=(2, 2)" in text and "dilation" not in text
    assert "dilation=(1, 1)" in check(traced).to_string()


def test_types_from_shape_propagation_make_fx_and_dynamo():
    from torch.fx.experimental.proxy_tensor import make_fx
    from torch.fx.passes.shape_prop import ShapeProp

    model, x = nn.Sequential(Layer(), Layer()), torch.ones(2, 4)
    traced = fx.symbolic_trace(model)
    ShapeProp(traced).propagate(x)
    graphs = [traced, make_fx(model)(x), torch.export.export(model, (x,)).module()]
    torch.compile(model, backend=lambda graph, inputs: graphs.append(graph) or graph)(x)
    assert len(graphs) == 4
    for graph in graphs:
        assert ": f32[2, 8] = " in str(check(graph))
    assert {op.scope for op in nd.program(graphs[3]).blocks[0].ops} >= {"0.up", "1.down"}


def test_a_graph_with_no_module_and_an_empty_one():
    graph = fx.Graph()
    assert "0 ops" in nd.to_text(graph)
    graph.output(graph.call_module("fc", (graph.placeholder("x"), graph.get_attr("w"))))
    assert "fc = fc(x, w)" in nd.to_text(graph)


def test_each_op_has_the_users_line():
    program = nd.program(Layer(), torch.ones(2, 4))
    line = Layer.forward.__code__.co_firstlineno + 1
    assert {(Path(op.source.file).name, op.source.line) for op in program.blocks[0].ops} == {
        (THIS_FILE, line)
    }
    assert f"{THIS_FILE}:{line}" in nd.to_text(program)
    assert str(Path(__file__).parent) not in nd.to_html(program)


def test_a_shared_module_goes_under_its_caller():
    first, second = Layer(), Layer()
    second.act = first.act
    assert "0 … 1 Layer ×2" in nd.to_text(stack(first, second), depth=0)


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: lambda x: m(x), lambda m: m.forward, torch.compile])
def test_capture_leaves_the_model_and_the_generator_alone(wrap):
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout())
    before = {name: each.clone() for name, each in model.state_dict().items()}
    state = torch.get_rng_state()
    assert "1.running_mean" in nd.to_html(nd.program(wrap(model), torch.ones(2, 4)))
    assert torch.equal(state, torch.get_rng_state()) and model.training
    assert all(torch.equal(each, before[name]) for name, each in model.state_dict().items())


def test_capture_of_functions_and_methods():
    def scaled(a, *, by):
        return a * by

    text = str(nd.program(scaled, torch.ones(2), by=torch.ones(1)))
    assert text.startswith("scaled") and "mul(a, by)" in text
    (op,) = nd.program(scaled, torch.ones(2), by=2).blocks[0].ops
    assert op.source.line == scaled.__code__.co_firstlineno + 1
    assert "mul(a, 3)" in str(nd.program(functools.partial(scaled, by=3), torch.ones(2)))

    assert "sin(" in str(nd.program(torch.sin, torch.ones(2)))

    class Coder(Layer):
        def encode(self, x):
            return self.up(x)

    for method in (Coder().encode, Coder().forward):
        assert nd.program(method, torch.ones(4)).blocks[0].var("up.weight").is_parameter
    with pytest.raises(TypeError, match="already"):
        nd.program(stack(Layer()), torch.ones(2))


def test_weights_show_a_summary_and_a_nan_is_on_the_first_line():
    model = nn.Sequential(*[Layer() for _ in range(30)])
    with torch.no_grad():
        model[7].up.weight[3, 1] = torch.nan
    source = torch.export.export(model, (torch.ones(2, 4),))
    assert "NaN in 7.up.weight" in "".join(nd.to_text(source).splitlines()[:2])
    assert "1 NaN at [3, 1]" in Page(nd.to_html(source)).text
    assert f"std {model[0].up.weight.std(correction=0):.3g}" in nd.to_text(source, scope="0")
    assert "NaN" not in nd.to_text(source, stats=False)


def test_a_model_on_the_meta_device():
    with torch.device("meta"):
        source = stack(Layer())
    assert "0.up.weight : f32[8, 4]  no data: a meta tensor" in str(check(source))


def test_a_graph_module_is_a_program_to_the_extension():
    from nbdisplay import adapters

    match = adapters.find(type(fx.symbolic_trace(Layer())))
    assert match.adapter.kind == "programs" and not match.own_repr


@pytest.mark.slow
def test_showing_a_tensor_imports_no_more_of_torch():
    code = (
        "import sys, torch, nbdisplay; before = set(sys.modules); nbdisplay.to_text(torch.ones(30));"
        "print([name for name in set(sys.modules) - before if name.startswith(('torch', 'sympy'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(4)

    def forward(self, x):
        y = self.norm(x)
        return y, {"loss": y.sum(), "parts": [y.min(), None]}


def test_results_are_named_after_their_keys_and_the_buffers_that_they_replace():
    program = torch.export.export(Counting(), (torch.ones(2, 4),)).run_decompositions()
    text = nd.to_text(program, full=True)
    for value, buffer in program.graph_signature.buffers_to_mutate.items():
        assert f"{buffer}={value}," in text
    assert re.search(r", getitem, 1\.loss=sum_1, 1\.parts\.0=\w+, 1\.parts\.1=None\n", text)
    assert "norm BatchNorm1d → f32[2, 4]" in text, "not the type of a by-product"


def test_details_give_the_range_of_a_dynamic_size():
    batch = torch.export.Dim("batch", min=3, max=64)
    program = torch.export.export(nn.ReLU(), (torch.ones(4, 2),), dynamic_shapes=({0: batch},))
    (symbol,) = program.range_constraints
    assert f"{symbol}=3..64" in nd.to_text(program, details=True)


def test_traced_layers_with_unlike_tensor_constants_do_not_fold():
    class Scale(nn.Module):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor

        def forward(self, x):
            return (x * torch.tensor([self.factor, 1.0])).relu()

    traced = fx.symbolic_trace(nn.Sequential(*[Scale(3.0 if at == 30 else 2.0) for at in range(60)]))
    text = nd.to_text(traced)
    assert "×30" in text and "×29" in text
