import numpy as np
import pytest
import trace_contract as contract
from support import need
from trace_contract import assert_brought_by, assert_healthy, assert_made_by, assert_raised_by, first_line

import nbdisplay as nd

paddle = need("paddle")
programs = need("paddle_programs")
nn, static, building = paddle.nn, paddle.static, programs.building
X = contract.weights()[1]
pytestmark = pytest.mark.filterwarnings("ignore")


class Layer(nn.Layer):
    def __init__(self, planted):
        super().__init__()
        self.activation = paddle.sqrt if planted else paddle.tanh
        for name in ("q", "k", "v", "up", "down"):
            setattr(self, name, nn.Linear(contract.WIDTH, contract.WIDTH))

    def forward(self, x):
        mask = paddle.triu(paddle.full([contract.LENGTH, contract.LENGTH], float("-inf")), 1)
        scores = paddle.matmul(self.q(x), self.k(x), transpose_y=True) + mask
        x = x + nn.functional.softmax(scores) @ self.v(x)
        return x + self.down(self.activation(self.up(x)))


class Transformer(nn.Layer):
    def __init__(self, planted=False):
        super().__init__()
        paddle.seed(0)
        self.layers = nn.Sequential(*[Layer(planted and at == 2) for at in range(contract.LAYERS)])

    def forward(self, x):
        return self.layers(x)


def start():
    static.Executor().run(static.default_startup_program())


@pytest.fixture(autouse=True)
def own_scope():
    with static.scope_guard(static.Scope()):
        yield
    assert paddle.in_dynamic_mode()


def test_planted_nan():
    def trace_of(planted):
        model, x = Transformer(planted), paddle.to_tensor(X)
        return nd.trace(model, x), model(x)

    contract.assert_finds_the_planted_nan(trace_of)


@pytest.mark.parametrize("planted", [False, True])
def test_planted_nan_in_a_static_program(planted):
    with building() as main:
        y = Transformer(planted)(static.data("x", [-1, contract.LENGTH, contract.WIDTH]))
        start()
        before = str(main)
        trace = nd.trace(main, x=X)
        assert str(main) == before
        [expected] = static.Executor().run(main, {"x": X}, [y])
    assert_made_by(trace, "sqrt") if planted else assert_healthy(trace, expected)


def test_legacy_program_that_overwrites_a_variable():
    with building(legacy=True) as main:
        hidden = static.nn.fc(static.data("x", [-1, 4]), 9)
        for kind in ("abs", "log", "sqrt", "exp"):
            main.global_block().append_op(type=kind, inputs={"X": hidden}, outputs={"Out": hidden})
        start()
    trace = nd.trace(main, feed={"x": np.full((2, 4), 0.01, "f")}, fetch_list=[hidden])
    assert_made_by(trace, "sqrt")
    assert np.isnan(trace.outputs[0]).all()


def test_bad_weight_and_bad_input():
    model, x = Transformer(), X.copy()
    weight = model.layers[2].up.weight.numpy()
    weight[3, 4] = np.nan
    model.layers[2].up.weight.set_value(weight)
    assert_brought_by(nd.trace(model, paddle.to_tensor(x)), "layers.2.up.weight")
    x[0, 0, 0] = np.nan
    assert_brought_by(nd.trace(model, x=x), "x")


def test_branches_and_loops():
    with building() as main:
        x, turns = static.data("x", [-1]), static.data("turns", [1])
        y = static.nn.cond(x.mean() > 0, lambda: x + 19, lambda: paddle.sqrt(x))
        y = static.nn.while_loop(
            lambda i, v: i < turns, lambda i, v: [i + 1, v.log()], [paddle.zeros([1]), y]
        )[1]
    ones = np.ones(2, "f")
    assert_healthy(nd.trace(main, ones, [2], fetch_list=[y]), np.log(np.log(ones * 20)))
    assert_made_by(nd.trace(main, -ones, [2]), "sqrt")
    trace = nd.trace(main, ones, [9])
    assert_made_by(trace, "log")
    assert "iteration 4 of while" in first_line(trace) and "not run" in nd.to_text(trace, full=True)


def test_a_training_program_leaves_its_weights_and_finds_a_bad_gradient():
    with building() as main:
        layer, x = nn.Linear(4, 3, bias_attr=False), static.data("x", [-1, 4])
        loss = paddle.sqrt(paddle.square(nn.BatchNorm1D(3)(layer(x))).sum())
        paddle.optimizer.Adam(0.1).minimize(loss)
        start()

        def state():
            names = [each.name for each in main.global_block().all_parameters()]
            return {
                name: np.array(static.global_scope().find_var(name).get_tensor()).tolist() for name in names
            }

        before, batch = state(), X[0, :, :4].copy()
        trace = nd.trace(main, batch)
        assert not nd.trace(main, batch * 0).healthy and "backward pass" in first_line(
            nd.trace(main, batch * 0)
        )
        assert state() == before and len(before) >= 3
        assert_healthy(trace, static.Executor().run(main, {"x": batch}, [loss])[0])


def test_a_layer_and_the_modes_are_left_as_they_were():
    model, x = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1D(8), nn.Dropout()), paddle.to_tensor(X[0])
    before = {name: value.numpy() for name, value in model.state_dict().items()}
    paddle.seed(1)
    with paddle.no_grad():
        trace = nd.trace(model, x)
        assert not paddle.is_grad_enabled()
    assert all(np.array_equal(value, before[name]) for name, value in model.state_dict().items())
    assert_healthy(trace, model(x))


def test_functions_masks_overflow_and_scratch():
    x, mask, calls = paddle.ones([2]), paddle.to_tensor([0, -np.inf], "float32"), []

    def both(x, mask):
        calls.append(1)
        return {"probabilities": nn.functional.softmax(x + mask), "parts": paddle.split(x, 2)}

    trace = nd.trace(both, x, mask=mask)
    assert_healthy(trace)
    assert calls == [1] and trace.outputs["parts"][1].item() == 1
    assert_brought_by(nd.trace(lambda x, mask: paddle.concat([x, mask]), x, mask), "mask")
    assert_made_by(nd.trace(lambda x: (x * 1e5).astype("float16"), x), "cast", kind="Inf")
    assert_healthy(nd.trace(lambda x: x / paddle.empty([2]), x))


def test_debug_ops_fire_once(capfd):
    def noisy(x):
        nd.debug.print("first", x)
        nd.debug.print("second", x.exp())
        return x.log()

    assert_made_by(nd.trace(noisy, -paddle.ones([2])), "log")
    printed = "".join(capfd.readouterr())
    assert printed.count("first") == printed.count("second") == 1


def test_stock_layers():
    x = paddle.to_tensor(X)
    encoder, lstm = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, dropout=0), 2), nn.LSTM(8, 4)
    mask = paddle.triu(paddle.full([contract.LENGTH] * 2, -np.inf), 1)
    assert_healthy(nd.trace(encoder, x, src_mask=mask), encoder(x, mask))
    np.testing.assert_allclose(nd.trace(lstm, x).outputs[1][0], lstm(x)[1][0], rtol=1e-5, atol=1e-6)


def test_a_saved_layer(tmp_path):
    model = Transformer(planted=True)
    paddle.jit.save(
        model, str(tmp_path / "m"), [static.InputSpec([None, contract.LENGTH, contract.WIDTH], name="x")]
    )
    trace = nd.trace(paddle.jit.load(str(tmp_path / "m")), paddle.to_tensor(X))
    assert_made_by(trace, "sqrt")
    assert trace.outputs.shape == list(X.shape)


def test_an_op_that_raises():
    with building() as main:
        paddle.exp(static.data("x", [-1, 4])) @ static.data("w", [-1, 2]) + 1
    trace = nd.trace(main, np.ones((2, 4), "f"), np.ones((3, 2), "f"))
    assert_raised_by(trace, "matmul", after="exp")
    assert "File " not in str(trace)
    trace = nd.trace(nn.Linear(4, 2), paddle.ones([2, 3]))
    assert first_line(trace).startswith("ValueError  raised") and "File " not in str(trace)


def test_wrong_inputs_name_what_is_expected():
    with building() as main:
        nn.Linear(4, 2)(static.data("x", [-1, 4]))
    for inputs in [(), (np.ones((2, 5), "f"),), (np.ones((2, 4)),)]:
        with pytest.raises((TypeError, ValueError), match=r"takes x: float32\[\?, 4\]"):
            nd.trace(main, *inputs)
    with pytest.raises(ValueError, match="startup program"):
        nd.trace(main, np.ones((2, 4), "f"))
    with pytest.raises(TypeError, match=r"Transformer takes \(x\)"):
        nd.trace(Transformer())


def test_only_summaries_are_kept():
    with building() as main:
        paddle.sin(static.data("x", [-1]))
    contract.assert_keeps_nothing(lambda: np.ones(3, "f"), lambda x: nd.trace(main, x))
