import warnings

import numpy as np
import pytest
from support import Page, assert_statistics, need
from tensor_contract import TensorContract, values_of

import nbdisplay as nd

torch = need("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


class TestTorch(TensorContract):
    def make(self, array):
        return torch.tensor(array)


class TestReducedWhereItLives(TensorContract):
    """The route that a GPU tensor takes, run by PyTorch on the CPU."""

    @pytest.fixture(autouse=True)
    def as_on_a_device(self, monkeypatch):
        from nbdisplay.adapters.torch import tensors

        monkeypatch.setattr(tensors, "_dense_values", tensors.device_values)

    def make(self, array):
        return torch.tensor(array)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
class TestCuda(TensorContract):
    def make(self, array):
        return torch.tensor(array, device="cuda")


def ramp():
    return torch.linspace(-4, 4, 6000).reshape(20, 30, 10)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ramp().bfloat16(),
        lambda: ramp().bfloat16().permute(2, 0, 1),
        lambda: ramp().to(torch.float8_e5m2),
        lambda: ramp().to(torch.float8_e4m3fn).T,
        lambda: ramp().permute(2, 0, 1)[:, ::2, 1::3],
        lambda: torch.complex(ramp(), ramp() * 2).conj(),
        lambda: torch.complex(ramp(), ramp() * 2).conj().imag,
        lambda: torch.complex(ramp().half(), ramp().half()),
        lambda: torch.quantize_per_tensor(ramp(), 0.1, 3, torch.qint8),
        lambda: torch.quantize_per_tensor(ramp(), 0.5, 8, torch.quint4x2),
        lambda: torch.quantize_per_channel(
            ramp(), torch.rand(20) + 0.1, torch.zeros(20).long(), 0, torch.qint8
        ),
        lambda: torch.quantize_per_channel(
            ramp().expand(2, *ramp().shape), torch.rand(20) + 0.1, torch.rand(20) * 200, 1, torch.quint8
        ),
        lambda: ramp().relu().to_sparse(),
        lambda: ramp().relu().to_sparse(1),
        lambda: ramp()[10].relu().to_sparse_csr(),
        lambda: ramp()[10].relu().to_sparse_csc(),
        lambda: ramp()[10].relu().to_sparse_bsr((2, 2)),
        lambda: torch.sparse_coo_tensor([[3, 1, 3]], [1.0, 2.0, 4.0], (40,)),
        lambda: ramp().to_mkldnn(),
        lambda: ramp().requires_grad_() * 2,
    ],
)
def test_every_dtype_and_layout_has_the_values_that_torch_gives(make):
    tensor = make()
    plain = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    array = plain.to(torch.complex64 if plain.is_complex() else torch.float32).numpy(force=True)
    assert_statistics(nd.summarize(tensor), array)
    assert values_of(nd.to_text(tensor)) == values_of(nd.to_text(array))
    assert str(tensor.dtype).removeprefix("torch.") in Page(nd.to_html(tensor)).text


def test_float16_with_nan():
    summary = nd.summarize(torch.tensor([200.0, 600.0, torch.nan], dtype=torch.float16).repeat(5000))
    assert (summary.mean, summary.std, summary.nans) == (400, 200, 5000)


def test_a_huge_expanded_view_is_exact():
    text = nd.to_text(torch.tensor([1.5], dtype=torch.float16).expand(200_000, 200_000))
    assert text == "torch.Tensor float16[200000, 200000] 2 B · cpu · broadcast\nall 1.5"


def test_a_sparse_tensor_is_never_made_dense():
    assert "sparse csr · 40 stored of 1,600" in nd.to_text(torch.eye(40).to_sparse_csr())
    huge = torch.sparse_coo_tensor([[5, 10**6], [7, 9]], [2.0, torch.nan], (10**7, 10**7))
    assert "1 NaN at [1000000, 9]" in Page(nd.to_html(huge)).text


def test_a_nested_tensor_counts_only_its_members():
    for layout in (torch.strided, torch.jagged):
        nested = torch.nested.nested_tensor([torch.ones(9, 3), torch.full((3, 3), 5.0)], layout=layout)
        assert nd.summarize(nested).mean == 2
        assert "nested" in nd.to_text(nested) and "--" in nd.to_text(nested)


def test_a_tensor_without_data_says_why():
    lazy = torch.nn.LazyConv1d(2, 3).weight
    assert "not initialised" in nd.to_text(lazy) and torch.nn.parameter.is_lazy(lazy)
    assert nd.to_text(torch.empty(3, 9, device="meta")).startswith("float32[3, 9] no data: a meta tensor")
    with torch._subclasses.FakeTensorMode():
        assert "fake tensor" in nd.to_text(torch.ones(3, 9))
    seen = []
    torch.vmap(lambda row: seen.append(nd.to_text(row)) or row)(torch.ones(2, 30))
    assert seen[0].startswith("float32[30] no data: it is being traced")
    freed = torch.ones(99)
    freed.untyped_storage().resize_(0)
    assert "deleted" in nd.to_text(freed)
    assert "int4[30] opaque" in nd.to_text(torch.zeros(30, dtype=torch.int4))


def test_autograd_is_described_and_left_alone():
    weight = torch.nn.Parameter(torch.arange(30.0))
    loss = (weight.sqrt()).sum()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "grad_fn=SumBackward0" in nd.to_text(loss)
    assert "requires grad" in nd.to_text(weight) and "\ngrad " not in nd.to_text(weight)
    loss.backward()
    line = nd.to_text(weight).split("\n")[1]
    assert line.startswith("grad min 0.09285") and "max 0.5" in line and line.endswith("1 +Inf at [0]")
    assert weight._version == 0


def test_looking_leaves_the_rng_the_storage_and_the_compiler_alone():
    tensor, state = torch.arange(500_000.0), torch.get_rng_state()
    nd.show(tensor)
    assert torch.equal(state, torch.get_rng_state())
    tensor.resize_(600_000)
    assert repr(torch.ones(1)) == "tensor([1.])"
    assert (
        torch.compile(lambda x: x.sin() + 1, backend="aot_eager", fullgraph=True)(torch.zeros(3)).sum() == 3
    )


def test_torch_print_options_apply():
    torch.set_printoptions(precision=2)
    try:
        assert "[0.33, 0.67]" in nd.to_text(torch.tensor([1 / 3, 2 / 3]))
        assert "0.3333" in nd.to_text(np.array([1 / 3, 2 / 3]))
    finally:
        torch.set_printoptions(profile="default")


def indirect():
    """Tensors that are read through PyTorch's own ops, and one that is not."""
    return {
        "plain": ramp(),
        "conjugated": torch.complex(ramp(), ramp()).conj(),
        "sparse": ramp()[10].relu().to_sparse_csr(),
        "quantized": torch.quantize_per_tensor(ramp(), 0.1, 3, torch.qint8),
        "nested": torch.nested.nested_tensor([torch.ones(30), torch.zeros(2)]),
        "float8": ramp().to(torch.float8_e4m3fnuz),
    }


@pytest.mark.parametrize("as_on_a_device", [False, True])
def test_active_modes_neither_see_nor_change_a_view(as_on_a_device, monkeypatch):
    from torch.utils._python_dispatch import TorchDispatchMode

    from nbdisplay.adapters.torch import tensors as adapter

    seen = []

    def record(self, op, types, args=(), kwargs=None):
        seen.append(op)
        return op(*args, **kwargs or {})

    tensors = {"plain": ramp()} if as_on_a_device else indirect()
    if as_on_a_device:
        monkeypatch.setattr(adapter, "_dense_values", adapter.device_values)
    dispatch = type("Dispatch", (TorchDispatchMode,), {"__torch_dispatch__": record})
    function = type("Function", (torch.overrides.TorchFunctionMode,), {"__torch_function__": record})
    with torch._subclasses.FakeTensorMode(), torch.device("meta"):
        faked = nd.to_html(tensors)
        assert torch.ones(1).is_meta
    with dispatch(), function():
        assert nd.to_html(tensors) == faked and not seen
        torch.ones(1)
    assert len(seen) == 2, "both modes are still on"
    assert faked == nd.to_html(tensors)


def test_a_view_made_under_a_tracer_or_a_transform_is_the_same_and_leaves_no_op():
    tensors, views = indirect(), []

    def loss(x):
        views.append(nd.to_text(tensors))
        return x.sum()

    traced = torch.jit.trace(loss, torch.ones(3), check_trace=False)
    assert [node.kind() for node in traced.graph.nodes() if "aten" in node.kind()] == ["aten::sum"]
    assert torch.func.grad(loss)(torch.zeros(3)).tolist() == [1, 1, 1]
    assert views == [nd.to_text(tensors)] * 2


def test_a_sparse_tensor_has_its_size_and_a_zero_tensor_its_zeros():
    assert "float32[40, 40] 800 B" in nd.to_text(torch.eye(40).to_sparse())
    assert "float32[40, 40] 808 B" in nd.to_text(torch.eye(40).to_sparse_csc())
    assert "counts 0 ×1,560 (97.5%) · 1 ×40 (2.5%)" in nd.to_text(torch.eye(40).to_sparse())
    assert nd.summarize(torch._efficientzerotensor(5, 6)).zeros == 30
