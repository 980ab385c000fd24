"""`nd.program(layer, *inputs)` in Paddle, with `to_static`'s own program as the oracle."""

import gc
import random
import weakref
from functools import partial

import numpy as np
import pytest
from program_contract import check
from support import need

import nbdisplay as nd

paddle = need("paddle")
nn = paddle.nn
pytestmark = pytest.mark.filterwarnings("ignore")

X = paddle.ones([2, 4])


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.norm = nn.BatchNorm1D(4)
        self.blocks = nn.LayerList(
            [nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Dropout()) for _ in range(3)]
        )
        self.register_buffer("shift", paddle.ones([4]))
        self.seen = []

    def forward(self, x, scale=2.0):
        h = self.norm(self.fc(x)) + self.shift
        for block in self.blocks:
            h = block(h)
        self.last = h
        self.seen.append(random.random() + np.random.rand())
        if h.sum() > 0:  # noqa: SIM108
            h = self.fc(h)
        else:
            h = h * scale
        return h


class Failing(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc = nn.Conv2D(5, 3, 1)

    def forward(self, x):
        return self.fc(x)


SHARED = nn.Linear(4, 4)
GAIN = 2.0


def residual(a, *, b):
    return SHARED(a) + b


def amplified(a):
    return a * GAIN


def ops_of(program):
    return [op for block in program.blocks for op in block.ops]


def paddles_op_types(main):
    if hasattr(main, "current_block"):
        return [op.type for block in main.blocks for op in block.ops]

    def within(block):
        for op in block.ops:
            yield op.name()
            for body in op.blocks() if op.num_regions() else ():
                yield from within(body)

    return list(within(main.global_block()))


def state_of(net):
    layers = net.sublayers(include_self=True)
    return (
        {name: (id(each), each.numpy().tobytes()) for name, each in net.state_dict().items()},
        [{name: (id(value), repr(value)) for name, value in vars(layer).items()} for layer in layers],
        paddle.in_dynamic_mode(),
    )


def test_the_program_is_the_one_that_to_static_builds():
    net = Net()
    traced = paddle.jit.to_static(net.forward, full_graph=True)
    concrete, _ = traced.get_concrete_program(X)
    program = check(nd.program(Net(), X), paddles_op_types(concrete.main_program))
    assert (program.name, len(program.blocks)) == ("Net", 3)
    assert [value.shape for value in program.blocks[0].results] == [(2, 4)]


def test_scopes_are_attribute_paths_with_classes():
    program = nd.program(Net(), X)
    products = [(block, op) for block in program.blocks for op in block.ops if "matmul" in op.type]
    assert [op.scope for _, op in products] == ["fc", "blocks.0.0", "blocks.1.0", "blocks.2.0", "fc"]
    assert {block.scope_classes[op.scope] for block, op in products} == {"Linear"}
    assert {op.source.file for _, op in products} == {__file__}
    assert next(op for op in ops_of(program) if "greater" in op.type).scope == ""


def test_weights_have_their_state_dict_names_and_values():
    net = Net()
    variables = nd.program(net, X).blocks[0].vars
    for name, weight in net.state_dict().items():
        assert np.array_equal(variables[name].data, weight.numpy())
    assert variables["fc.weight"].trainable and not variables["norm._mean"].trainable
    assert not variables["shift"].is_parameter


def test_resnet_folds_to_one_screen():
    text = nd.to_text(nd.program(paddle.vision.models.resnet18(), paddle.ones([1, 3, 32, 32])))
    assert "layer1.0 … layer1.1 BasicBlock ×2" in text
    assert len(text.splitlines()) <= 60


def test_capturing_changes_nothing():
    def draws(between):
        paddle.seed(0)
        random.seed(0)
        np.random.seed(0)
        between()
        return net(X).numpy().tolist(), net.seen.pop()

    net = Net()
    before, name = state_of(net), paddle.utils.unique_name.generate("tmp")
    nd.program(net, X)
    assert state_of(net) == before
    assert (
        int(paddle.utils.unique_name.generate("tmp").rpartition("_")[2]) == int(name.rpartition("_")[2]) + 1
    )
    assert draws(lambda: nd.program(net, X)) == draws(lambda: None)


def test_a_failure_is_paddles_own_and_changes_nothing():
    net = Failing()
    before = state_of(net)
    with pytest.raises(ValueError, match="In transformed code"):
        nd.program(net, X)
    assert state_of(net) == before
    assert {op.scope for op in ops_of(nd.program(amplified, X))} == {""}
    with pytest.raises(TypeError, match="nope"):
        nd.program(net, X, nope=1)


def test_static_mode_and_its_program_are_kept():
    net = Net()
    paddle.enable_static()
    try:
        before = str(paddle.static.default_main_program())
        assert "fc.weight" in str(nd.program(net, paddle.static.InputSpec([None, 4])))
        assert not paddle.in_dynamic_mode()
        assert str(paddle.static.default_main_program()) == before
    finally:
        paddle.disable_static()


def test_the_layer_is_not_kept_alive():
    net = Net()
    alive, program = weakref.ref(net), nd.program(net, X)
    del net
    gc.collect()
    assert alive() is None
    assert "fc.weight" in str(program)


def test_each_capture_is_fresh_and_equal_ones_read_the_same(monkeypatch):
    net = Net()
    assert str(nd.program(net, X)) == str(nd.program(net, paddle.zeros([2, 4])))
    assert "is_test=True" not in str(nd.program(net, X))
    net.eval()
    assert "is_test=True" in str(nd.program(net, X))
    assert "2.0" in str(nd.program(amplified, X))
    monkeypatch.setitem(globals(), "GAIN", 7.0)
    assert "7.0" in str(nd.program(amplified, X))


@pytest.mark.parametrize(
    ("given", "shape"),
    [(X, (2, 4)), (np.ones((3, 4), "f4"), (3, 4)), (paddle.static.InputSpec([None, 4]), (None, 4))],
)
def test_kinds_of_input(given, shape):
    program = nd.program(Net(), x=given, scale=3.5)
    assert program.blocks[0].vars["x"].shape == shape
    assert "3.5" in str(program)


def test_kinds_of_callable():
    local = nn.Linear(4, 2)

    def closure(a):
        return local(a)

    for function, expected in [
        (lambda a: paddle.tanh(a), "tanh(a)"),
        (paddle.tanh, "tanh(x)"),
        (closure, "local.weight"),
        (partial(residual, b=1.5), "SHARED.weight"),
        (local, "(input, weight"),
        (Net().forward, "blocks.2.0.weight"),
        (paddle.jit.to_static(Net()), "blocks.2.0.weight"),
        (paddle.jit.to_static(amplified), "scale(a"),
    ]:
        assert expected in str(nd.program(function, X))
    assert {"a", "b"} <= nd.program(residual, X, b=X).blocks[0].vars.keys()
    assert {"xs.0", "xs.1"} <= nd.program(lambda xs: paddle.concat(xs), [X, X]).blocks[0].vars.keys()


def test_the_users_hooks_run_and_stay():
    net = nn.Sequential(nn.Linear(4, 4))
    net.register_forward_post_hook(lambda layer, inputs, output: paddle.exp(output))
    assert "exp(" in str(nd.program(net, X))
    assert len(net._forward_post_hooks) == 1 and not net[0]._forward_post_hooks


def test_a_saved_layer_gives_its_program(tmp_path):
    paddle.jit.save(nn.Linear(4, 2), str(tmp_path / "net"), [paddle.static.InputSpec([None, 4])])
    assert "matmul" in str(nd.program(paddle.jit.load(str(tmp_path / "net")), X))
