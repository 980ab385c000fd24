import copy
import math
import random
import weakref

import pytest
import trace_contract as contract
from hypothesis import given, settings
from hypothesis import strategies as st
from support import need
from torch_programs import exported, module, transformer
from trace_contract import assert_brought_by, assert_healthy, assert_made_by, assert_raised_by, first_line

import nbdisplay as nd
from nbdisplay.hosts import progress

torch = need("torch")
nn, INF, NAN = torch.nn, math.inf, math.nan
FORMS = ["eager", "exported", "decomposed", "fx"]


def in_form(form, model, *inputs):
    if form == "fx":
        return torch.fx.symbolic_trace(model)
    model = model if isinstance(model, nn.Module) else module(model)
    if form == "eager":
        return model
    program = torch.export.export(model, tuple(each.clone() for each in inputs))
    return program.run_decompositions() if form == "decomposed" else program


class Layer(nn.Module):
    def __init__(self, planted):
        super().__init__()
        self.planted = planted
        for name in ("q", "k", "v", "up", "down"):
            setattr(self, name, nn.Linear(contract.WIDTH, contract.WIDTH))
        self.register_buffer("future", torch.ones(contract.LENGTH, contract.LENGTH).triu(1).bool())

    def forward(self, x):
        scores = (self.q(x) @ self.k(x).transpose(1, 2)).masked_fill(self.future, -INF)
        x = x + scores.softmax(-1) @ self.v(x)
        hidden = self.up(x)
        return x + self.down(hidden.sqrt() if self.planted else hidden.relu())


class Transformer(nn.Module):
    def __init__(self, planted=False):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(*[Layer(planted and at == 2) for at in range(contract.LAYERS)])

    def forward(self, x):
        return self.layers(x)


def batch():
    return torch.from_numpy(contract.weights()[1])


@pytest.mark.parametrize("form", FORMS)
def test_planted_nan(form):
    def trace_of(planted):
        model = Transformer(planted)
        trace = nd.trace(in_form(form, model, batch()), batch())
        assert not planted or form == "fx" or "hidden.sqrt()" in trace.origin.source.read_code()
        return trace, model(batch())

    contract.assert_finds_the_planted_nan(trace_of)


@pytest.mark.parametrize("kind", ["gpt2", "llama", "mixtral"])
def test_real_models_are_healthy_and_unchanged(kind):
    model, inputs = transformer(kind)
    trace = nd.trace(model, **inputs)
    assert_healthy(trace)
    assert torch.equal(trace.outputs[0], model(**inputs)[0])


def test_t5_takes_the_log_of_zero_and_drops_it():
    model, inputs = transformer("t5", layers=1)
    trace = nd.trace(model, **inputs)
    assert_made_by(trace, "log", "encoder.block.0", "Inf")
    assert "It does not reach the outputs." in str(trace)


def test_stock_encoder_with_its_fast_path_and_a_mask():
    torch.manual_seed(0)
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    mask, padding = nn.Transformer.generate_square_subsequent_mask(6), torch.arange(6).expand(2, 6) > 3
    for named in ({"mask": mask}, {"src_key_padding_mask": padding}):
        for mode in (torch.enable_grad, torch.no_grad, torch.inference_mode):
            with mode():
                assert_healthy(nd.trace(model, batch(), **named), model(batch(), **named))


@pytest.mark.parametrize("form", ["eager", "exported", "fx"])
def test_bad_weight_and_bad_input(form):
    model = Transformer()
    program = in_form(form, model, batch())
    spoiled = batch()
    spoiled[1, 2, 3] = NAN
    trace = nd.trace(program, x=spoiled)
    assert_brought_by(trace, "x")
    assert "[1, 2, 3]" in first_line(trace)
    for bad in (NAN, INF):
        model.layers[2].up.weight.data[3, 4] = bad
        trace = nd.trace(program, batch())
        assert_brought_by(trace, "layers.2.up.weight")
        assert "[3, 4]" in first_line(trace)


def test_weights_are_scanned_only_under_suspicion():
    trace = nd.trace(Transformer(), batch())
    assert [
        variable.name for variable, each in trace.given.items() if each.summary and variable.is_parameter
    ] == []


def test_code_that_cannot_be_exported_runs_once():
    calls = []

    def shrink(x):
        calls.append(1)
        while x.abs().max().item() > 1:
            x = x - 2
        return {"size": len(x[x < 5]), "log": x.log()}

    trace = nd.trace(shrink, torch.tensor([4.5, 3.5]))
    assert_made_by(trace, "log")
    assert calls == [1] and trace.outputs["size"] == 2


def test_nan_born_in_the_gradient():
    class Norm(nn.Module):
        def forward(self, x):
            return (x * 0).pow(2).sum().sqrt()

    model = nn.Sequential(nn.Linear(3, 3), Norm())
    optimizer = torch.optim.Adam(model.parameters())

    def step():
        model(torch.ones(2, 3)).backward()
        optimizer.step()

    trace = nd.trace(step)
    assert_made_by(trace, "div", "model.1", "Inf")
    assert trace.origin.phase == "backward" and "sqrt()" in trace.origin.source.read_code()
    assert "backward pass of sqrt" in first_line(trace)
    assert "model.0.weight.grad (all NaN)" in nd.to_text(trace, linewidth=400)
    assert model[0].weight.isnan().all(), "what a function does lasts"


def test_custom_backward_and_checkpoint():
    class Broken(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, grad: (-grad).log())

    def step(x):
        torch.utils.checkpoint.checkpoint(
            lambda x: Broken.apply(x).exp(), x, use_reentrant=False
        ).sum().backward()

    need("torch.utils.checkpoint")
    trace = nd.trace(step, torch.ones(2, requires_grad=True))
    assert_made_by(trace, "log")
    assert "backward pass of Broken" in first_line(trace)


@pytest.mark.parametrize("form", ["eager", "exported", "fx"])
def test_in_place_ops_and_writes_through_views(form):
    def forward(x):
        y = x * 2
        y[1].sub_(10)
        y[1].log_()
        return y.exp()

    trace = nd.trace(in_form(form, forward, torch.ones(2, 3)), torch.ones(2, 3))
    assert_made_by(trace, "log_")
    assert "(all -8)" in first_line(trace)
    assert [step.state for op, step in trace.steps.items() if "exp" in op.type] == ["carries"]


def test_a_value_that_is_repaired_in_place_is_not_carried_on():
    def forward(x):
        y = x.log()
        y[0] = 1.0
        return y + 1

    trace = nd.trace(forward, torch.tensor([-1.0, 2.0]))
    assert_made_by(trace, "log")
    assert "does not reach the outputs" in nd.to_text(trace)
    assert list(trace.steps.values())[-1].state == "finite"


def test_the_nan_that_matters_is_named_beside_the_first():
    trace = nd.trace(lambda x: torch.where(x > 0, x.log(), x).sqrt(), torch.tensor([-1.0, 2.0]))
    assert_made_by(trace, "log")
    assert "The NaN that does is made by sqrt" in nd.to_text(trace, linewidth=400)


@pytest.mark.parametrize("form", ["eager", "exported"])
def test_control_flow(form):
    from torch._higher_order_ops import map as map_rows
    from torch._higher_order_ops import scan, while_loop

    def forward(x, turns):
        x = torch.cond(x.sum() > 0, lambda x: x + 19, lambda x: x.sqrt(), (x,))
        x = scan(lambda total, row: (total + row, row.clone()), torch.zeros(3), map_rows(torch.clone, x))[1]
        return while_loop(lambda i, v: i < turns, lambda i, v: (i + 1, v.log()), (torch.tensor(0), x))[1]

    x = torch.ones(2, 3)
    program = in_form(form, forward, x, torch.tensor(2))
    trace = nd.trace(program, x, torch.tensor(2))
    assert_healthy(trace, (x + 19).log().log())
    assert_made_by(nd.trace(program, -x, torch.tensor(2)), "sqrt")
    trace = nd.trace(program, x, torch.tensor(9))
    assert_made_by(trace, "log")
    assert form == "eager" or ("iteration 4 of while_loop" in first_line(trace) and "not run" in str(trace))


def test_gradients_through_an_eager_branch():
    layer = nn.Linear(3, 3)

    def step(x):
        torch.cond(x.sum() > 0, lambda x: layer(x).sin(), lambda x: layer(x).cos(), (x,)).sum().backward()

    x = torch.ones(2, 3, requires_grad=True)
    assert_healthy(nd.trace(step, x))
    expected = torch.autograd.grad(layer(x).sin().sum(), [x, layer.weight])
    assert torch.allclose(x.grad, expected[0]) and torch.allclose(layer.weight.grad, expected[1])


def test_compiled_code_is_seen_into_and_still_compiles():
    graphs = []
    compiled = torch.compile(lambda x: x.sin().log(), backend=lambda graph, _: graphs.append(graph) or graph)
    assert_made_by(nd.trace(compiled, -torch.ones(2)), "log")
    compiled(torch.ones(2))
    assert len(graphs) == 1


@pytest.mark.parametrize("form", ["eager", "exported", "decomposed"])
def test_debug_ops_fire_once(form, capfd):
    def noisy(x):
        nd.debug.print("heard", x)
        return x.log()

    program = in_form(form, noisy, torch.ones(2))
    capfd.readouterr()
    assert_made_by(nd.trace(program, -torch.ones(2)), "log")
    assert "".join(capfd.readouterr()).count("heard") == 1


def test_masks():
    x, mask = torch.ones(2, 2), torch.tensor([[0, -INF], [0, 0]])
    assert_healthy(nd.trace(lambda x, mask: (x + mask).softmax(-1), x, mask))
    assert_healthy(nd.trace(lambda x: (x + torch.full((2, 2), -INF).triu(1)).softmax(-1), x))
    assert_healthy(nd.trace(lambda x: (x + torch.tensor([0, -INF])).softmax(-1), x))
    assert_healthy(nd.trace(lambda x: torch.where(x > 0, x, torch.full_like(x, NAN)), x))
    assert_brought_by(nd.trace(lambda x, mask: x + mask, x, mask), "mask")
    assert_brought_by(nd.trace(lambda x, mask: ((x + mask) * 0).argmax(), x, mask), "mask")
    assert_made_by(nd.trace(lambda x: x.masked_fill(x > 0, -INF) + 1, x), "masked_fill", kind="Inf")
    assert_made_by(nd.trace(lambda x: (x * NAN).argmax(), x), "mul")
    trace = nd.trace(lambda x: x.masked_fill(x > 0, -INF).softmax(-1), x)
    assert_made_by(trace, "softmax")
    assert "written by masked_fill" in str(trace)


def test_float16_overflow_is_blamed_even_if_it_goes_away():
    x, mask = torch.tensor([300.0, 2.0]).half(), torch.tensor([0, -INF]).half()
    trace = nd.trace(lambda x: (x * x).sigmoid(), x)
    assert_made_by(trace, "mul", kind="Inf")
    assert "65504" in str(trace)
    assert_made_by(nd.trace(lambda x, mask: (x + mask).exp().sigmoid(), x, mask), "exp", kind="Inf")


@pytest.fixture
def poisoned_memory():
    """Makes `torch.empty` return NaN."""
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("form", ["eager", "exported"])
def test_scratch_memory_is_never_blamed(form, poisoned_memory):
    def filled(x):
        buffer = torch.empty(2, 3)
        buffer[0] = x
        spare = buffer * 2
        buffer[1] = x
        return torch.addmm(torch.empty(2, 2), buffer, buffer.T, beta=0) + spare[0, 0]

    x = torch.ones(3)
    assert torch.empty(1).isnan()
    assert_healthy(nd.trace(in_form(form, filled, x), x), filled(x))
    trace = nd.trace(in_form(form, lambda x: torch.empty_like(x) + x, x), x)
    assert_healthy(trace)
    assert "Uninitialised memory reaches the outputs" in str(trace)
    assert_made_by(nd.trace(in_form(form, lambda x: (-torch.empty(3).copy_(x)).sqrt(), x), x), "sqrt")


@pytest.mark.parametrize("form", ["eager", "exported", "fx"])
def test_an_op_that_raises(form):
    x, index = torch.ones(3), torch.tensor([1])
    program = in_form(form, lambda x, index: x.exp().index_select(0, index) + 1, x, index)
    trace = nd.trace(program, x, index + 7)
    assert_raised_by(trace, "index_select", after="exp")
    assert "out of range" in str(trace)


def test_an_error_between_ops_and_one_that_is_caught():
    def failing(x):
        raise KeyError(f"{x.log().sum()}")

    def forgiving(x):
        with pytest.raises(RuntimeError):
            x @ torch.ones(5)
        return x + 1

    trace = nd.trace(failing, -torch.ones(2))
    assert isinstance(trace.error, KeyError) and "log" in trace.origin.type
    assert ", after " in first_line(trace) and "raise KeyError" in str(trace) and "First NaN" in str(trace)
    assert_healthy(nd.trace(forgiving, torch.ones(2)))


class Restless(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(5, 4, max_norm=0.5)
        self.norm, self.drop = nn.BatchNorm1d(4), nn.Dropout()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, ids):
        self.calls.add_(1)
        return self.drop(self.norm(self.embed(ids))), self.calls


@pytest.mark.parametrize("form", FORMS)
def test_a_module_or_program_is_left_as_it_was(form):
    ids, model = torch.arange(4), Restless()
    if form == "decomposed":
        model.embed.max_norm = None
    program = in_form(form, model, ids)
    runnable = program if isinstance(program, nn.Module) else program.module()
    before, generator = copy.deepcopy(runnable.state_dict()), torch.get_rng_state()
    trace = nd.trace(program, ids)
    assert_healthy(trace)
    assert all(torch.equal(value, before[name]) for name, value in runnable.state_dict().items())
    assert torch.equal(generator, torch.get_rng_state())
    assert all(map(torch.equal, trace.outputs, runnable(ids)))


def test_gradients_attributes_and_other_generators_are_left_too():
    class Learner(nn.Linear):
        seen = 0

        def forward(self, x):
            self.seen += random.random()
            self.weight.data = self.weight.data.clamp(-0.1, 0.1)
            super().forward(x).sum().backward()
            raise RuntimeError("late")

    model = Learner(3, 3)
    model.weight.grad = grad = torch.ones(3, 3)
    weight, state = model.weight.clone(), random.getstate()
    assert str(nd.trace(model, torch.ones(3)).error) == "late"
    assert model.weight.grad is grad and grad.eq(1).all() and model.bias.grad is None
    assert torch.equal(model.weight, weight) and model.seen == 0 and random.getstate() == state
    with pytest.raises(ValueError, match="lazy"):
        nd.trace(nn.LazyLinear(2), torch.ones(3))


@pytest.mark.parametrize("form", ["eager", "exported"])
def test_only_summaries_are_kept(form):
    program = in_form(form, lambda x: x.exp().sin().cos() + 1, torch.ones(3))
    contract.assert_keeps_nothing(lambda: torch.ones(3), lambda x: nd.trace(program, x))


def test_values_are_freed_during_the_run():
    def forward(x):
        y = x.exp()
        storage = weakref.ref(y.untyped_storage())
        y = y.sin()
        return storage() is None

    assert nd.trace(forward, torch.ones(3)).outputs is True


def test_wrong_inputs_name_what_is_expected():
    program = exported(lambda ids, mask: ids * mask, torch.ones(2, 3, dtype=torch.long), torch.ones(3))
    expected = r"ids: int64\[2, 3\], mask: float32\[3\]"
    ids = torch.ones(2, 3).long()
    for inputs, named in [
        ((ids,), {}),
        ((ids, ids), {}),
        ((ids,), {"msk": ids}),
        ((ids, 1, 2), {}),
        ((ids, "a"), {}),
    ]:
        with pytest.raises((TypeError, ValueError), match=expected):
            nd.trace(program, *inputs, **named)
    nested = exported(lambda pair: pair[0] + pair[1], [torch.ones(2), torch.ones(2)])
    assert_healthy(nd.trace(nested, [torch.ones(2), torch.ones(2)]), torch.full((2,), 2.0))
    with pytest.raises(ValueError, match=r"pair_0: float32\[2\]"):
        nd.trace(nested, torch.ones(2))
    with pytest.raises(TypeError, match=r"Transformer takes \(x\)"):
        nd.trace(Transformer())
    for obj, words in [(nd.program(program), "description"), (ids, "not a Tensor"), ("m.pt2", ".onnx")]:
        with pytest.raises(TypeError, match=words):
            nd.trace(obj, ids)


def test_unusual_tensors():
    x = torch.eye(3)
    assert_made_by(nd.trace(lambda x: (x.to_sparse() @ -x).bfloat16().sqrt(), x), "sqrt")
    assert_healthy(nd.trace(lambda x: torch.fft.fft(x).conj().abs()[:0], x))
    assert_made_by(nd.trace(torch.func.vmap(torch.func.grad(lambda v: v.sqrt().sum())), x), "div", kind="Inf")
    assert "no values to read" in first_line(nd.trace(torch.exp, x.to("meta")))


def test_a_long_run_shows_progress(monkeypatch):
    shown = []
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr(progress.ProgressBar, "_write", lambda self, text: shown.append(text))
    nd.trace(lambda x: x.exp().sin(), torch.ones(1))
    nd.trace(exported(lambda x: x.exp().sin(), torch.ones(1)), torch.ones(1))
    assert shown[0] == "tracing: 1 op" and shown[-2].endswith(" 50%") and shown[-1] == ""


STEPS = {
    "sqrt": torch.sqrt, "log": torch.log, "exp": torch.exp, "neg": torch.neg, "tanh": torch.tanh,
    "reciprocal": torch.reciprocal, "abs": torch.abs, "t": torch.t, "nan_to_num": torch.nan_to_num,
    "mm": lambda x: x @ x, "sub": lambda x: x - x, "mul_": lambda x: x.mul_(200), "flip": lambda x: x.flip(0),
}  # fmt: skip


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(sorted(STEPS)), min_size=1, max_size=8),
    st.lists(st.integers(-3, 9), min_size=4, max_size=4),
    st.sampled_from([torch.float16, torch.float32]),
)
def test_the_origin_is_the_first_op_whose_result_is_not_finite(names, numbers, dtype):
    def run(x, seen=None):
        for name in names:
            x = STEPS[name](x)
            if seen is not None:
                seen.append(x.clone())
        return x

    x, seen = torch.tensor(numbers, dtype=dtype).reshape(2, 2), []
    expected = run(x.clone(), seen)
    trace = nd.trace(run, x.clone())
    first = next((at for at, each in enumerate(seen) if not each.isfinite().all()), None)
    ops = trace.program.blocks[0].ops
    assert trace.origin is (None if first is None else ops[first])
    torch.testing.assert_close(trace.outputs, expected, rtol=0, atol=0, equal_nan=True)
    for op, value in zip(ops, seen, strict=True):
        summary = trace.steps[op].outputs[0].summary
        assert (summary.nans, summary.infs) == (value.isnan().sum(), value.isinf().sum())
    assert ("It reaches the outputs" in str(trace)) <= (not expected.isfinite().all())


KEEPS_MASK = {
    "neg": torch.neg,
    "t": torch.t,
    "add": lambda x: x + 1,
    "tanh": torch.tanh,
    "sub": lambda x: x - x,
}


@settings(max_examples=60)
@given(st.lists(st.sampled_from(sorted(KEEPS_MASK)), max_size=5), st.booleans())
def test_a_mask_is_blamed_exactly_if_it_does_harm(names, is_passed_in):
    def run(x, mask):
        x = x + mask if is_passed_in else x.masked_fill(x > 0, -INF)
        for name in names:
            x = KEEPS_MASK[name](x)
        return x

    x, mask = torch.eye(2), torch.tensor([0, -INF if is_passed_in else 0])
    trace = nd.trace(run, x, mask)
    assert trace.healthy == bool(run(x, mask).isfinite().all())
    assert trace.healthy or isinstance(trace.origin, nd.Variable) == is_passed_in
