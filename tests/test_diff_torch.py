"""nd.diff on PyTorch's tensors, models and programs."""

import copy
import gc
import operator
import weakref

import numpy as np
import pytest
from support import Page, need
from torch_programs import exported, torch

import nbdisplay as nd

nn = torch.nn
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def model(layers=6, activation=nn.GELU, eps=1e-5):
    torch.manual_seed(0)
    blocks = [nn.Sequential(nn.LayerNorm(8, eps), nn.Linear(8, 8), activation()) for _ in range(layers)]
    return nn.Sequential(*blocks).eval()


def export(module):
    return torch.export.export(module, (torch.ones(2, 5, 8),))


@pytest.fixture(scope="module")
def program():
    return export(model())


def test_decompositions_are_grouped(program):
    diff = nd.diff(program, program.run_decompositions())
    text = str(diff)
    assert "~ layer_norm → native_layer_norm + getitem ×6" in text
    assert "~ linear → view + permute + addmm + view ×6" in text
    assert "1 … 5 edited like 0" in text
    assert [op.label for op in diff.matches] == ["gelu"] * 6 and not diff.changed
    assert diff.weights.equal and len(diff.weights.entries) == 24
    part = nd.to_text(diff, scope="3")
    assert "3.1.weight" in part and "2.1.weight" not in part
    Page(nd.to_html(diff)).assert_within_budget()


def test_edits_to_a_model(program):
    assert nd.diff(program, export(model())).equal
    diff = nd.diff(program, export(model(activation=nn.ReLU, eps=1e-3)))
    assert "~ gelu → relu ×6" in str(diff) and "~ layer_norm: constant 1e-05 → 0.001 ×6" in str(diff)
    diff = nd.diff(program, export(model(7)))
    assert ([op.scope for op in diff.added], diff.removed, diff.changed) == (["6.0", "6.1", "6.2"], [], [])
    assert len(diff.added_vars) == 4


def test_the_same_code_with_other_weights_is_not_equal(program):
    trained = model()
    trained[4][1].weight.data[2, 3] += 1
    other = export(trained)
    diff = nd.diff(program, other)
    assert diff.same_structure and not diff.equal and diff.weights.differing == ["4.1.weight"]
    assert str(diff).startswith("Different  the same 18 ops · 1 of 24 weights changed")
    assert nd.diff(program, other, atol=2).equal

    before, watched = nd.to_html(diff), weakref.ref(trained[4][1].weight)
    trained[4][1].weight.data.zero_()
    del trained, other
    export(nn.Identity())  # PyTorch holds on to the latest model that it exported.
    gc.collect()
    assert nd.to_html(diff) == before and watched() is None


def test_weights_without_data_are_counted():
    traced = [torch.fx.symbolic_trace(each) for each in (model(2), model(2).to("meta"))]
    assert "8 weights not compared" in str(nd.diff(*traced))


def test_swapped_operands_and_branches():
    x, y = torch.ones(3), torch.ones(3)
    diff = nd.diff(exported(lambda x, y: x - y, x, y), exported(lambda x, y: y - x, x, y))
    assert "sub(x → y, y → x)" in str(diff)
    assert nd.diff(exported(lambda x, y: x - y, x, y), exported(lambda y, x: y - x, x, y)).equal
    assert not nd.diff(exported(lambda x, y: x - y, x, y), exported(lambda y, x: x - y, x, y)).equal

    def returning(order):
        return exported(lambda x: (x.sin(), x.cos())[::order], x)

    assert "~ return sin → cos, cos → sin" in str(nd.diff(returning(1), returning(-1)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.complex64])
def test_tolerances_are_those_of_assert_close(dtype):
    torch.manual_seed(0)
    a = torch.randn(4000, dtype=dtype)
    b = (a * (1 + torch.logspace(-9, -1, 4000))).to(dtype)
    diff = nd.diff(a, b)
    with pytest.raises(AssertionError, match=f"Mismatched elements: {diff.mismatches} / 4000"):
        torch.testing.assert_close(a, b)


def test_across_frameworks():
    jnp = need("jax.numpy")
    a = np.random.default_rng(0).standard_normal((30, 40), np.float32)
    tensor = torch.tensor(a, requires_grad=True)
    assert nd.diff(tensor, jnp.asarray(a)).max_abs_error == 0
    assert nd.diff(tensor.bfloat16(), jnp.asarray(a, jnp.bfloat16)).max_abs_error == 0
    assert nd.diff(a, tensor.bfloat16()).equal and nd.diff(tensor.to_sparse(), a).equal
    assert "equal after rounding a to bfloat16" in str(nd.diff(a, tensor.bfloat16().float()))
    diff = nd.diff(tensor.to("meta"), a)
    assert not diff.equal and str(diff).startswith("Not compared  a: no data")


def test_models_by_key():
    a = model(2)
    b = copy.deepcopy(a)
    assert nd.diff(a, b).equal and nd.diff(a, b.state_dict()).equal
    b[1][1].bias.data += 1
    b[0][2] = nn.ReLU()
    diff = nd.diff(a, b)
    assert diff.differing == ["0.2", "1.1.bias"]
    assert "GELU(approximate='none') → ReLU()" in str(diff)


@pytest.mark.parametrize("layer", [nn.Dropout, lambda: nn.BatchNorm1d(8)])
@pytest.mark.parametrize("read", [lambda module: module, torch.fx.symbolic_trace])
def test_training_and_evaluation_differ(layer, read):
    trained = nn.Sequential(nn.ReLU(), layer())
    diff = nd.diff(read(trained), read(copy.deepcopy(trained).eval()))
    assert not diff.equal and len(diff.changed) == 1
    assert "train → eval" in str(diff) or "training=True → False" in str(diff)


def test_only_the_outermost_layer_in_another_mode_is_listed():
    a, b = model(), model()
    b[2].train()
    assert nd.diff(a, b).changed == ["2 (mode)"] and nd.diff(a.state_dict(), b).equal


def test_clamping_from_below_is_not_clamping_from_above():
    x = torch.ones(2)
    assert not nd.diff(nd.program(lambda x: x.clamp(0), x), nd.program(lambda x: x.clamp(max=0), x)).equal


def dynamo_graph(function):
    graphs = []
    torch._dynamo.reset()
    torch.compile(function, backend=lambda graph, _: graphs.append(graph) or graph)(torch.ones(2))
    return graphs[0]


@pytest.mark.parametrize(
    "act",
    [
        lambda y: nn.functional.relu(y, inplace=True),
        lambda y: operator.setitem(y, 0, 5),
        lambda y: operator.iadd(y, 1),
        lambda y: torch.neg(y, out=y),
    ],
)
def test_reading_before_a_write_is_not_reading_after_it(act):
    def before(x):
        y = x + 1
        return y.sum(), act(y)

    def after(x):
        y = x + 1
        done = act(y)
        return y.sum(), done

    assert not nd.diff(dynamo_graph(before), dynamo_graph(after)).equal


@pytest.mark.parametrize("mode", [torch.no_grad, lambda: torch.autocast("cpu")])
def test_an_op_that_moved_into_a_mode_has_changed(mode):
    def outside(x):
        a = x.sin()
        with mode():
            return a, x.cos()

    def inside(x):
        with mode():
            return x.sin(), x.cos()

    assert not nd.diff(dynamo_graph(outside), dynamo_graph(inside)).equal
