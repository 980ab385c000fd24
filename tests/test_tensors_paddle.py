import numpy as np
import pytest
from support import assert_statistics, need
from tensor_contract import TensorContract, values_of

import nbdisplay as nd

paddle = need("paddle")

from paddle_programs import building  # noqa: E402


class TestPaddle(TensorContract):
    def make(self, array):
        return paddle.to_tensor(array)

    def test_static_mode_stays_on_and_its_program_stays_empty(self):
        tensor = self.make(np.arange(2000.0))
        with building() as main:
            assert "max 1999" in nd.to_text(tensor) and "<img" in nd.to_html(tensor)
            assert not paddle.in_dynamic_mode() and not main.global_block().ops


class TestReducedWhereItLives(TestPaddle):
    """The route that a GPU tensor takes, run by Paddle on the CPU."""

    dtypes = ("bool", "int32", "float32", "float64")

    @pytest.fixture(autouse=True)
    def as_on_a_device(self, monkeypatch):
        from nbdisplay.adapters.paddle import tensors

        monkeypatch.setattr(tensors, "_dense_values", tensors.device_values)


def test_bfloat16_is_not_shown_as_its_bits():
    tensor = paddle.to_tensor([0.5, -3.0, 7.0]).astype("bfloat16")
    assert nd.to_text(tensor).startswith("bfloat16[3] [0.5, -3.0, 7.0]")
    assert nd.summarize(tensor).mean == 1.5


@pytest.mark.parametrize(
    "view",
    [
        lambda t: t.transpose([1, 0]),
        lambda t: t[5:, 1::3],
        lambda t: paddle.nn.functional.relu(t).to_sparse_coo(2),
        lambda t: paddle.nn.functional.relu(t).to_sparse_csr(),
    ],
)
def test_every_layout_has_the_values_that_paddle_gives(view):
    tensor = view(paddle.linspace(-4, 4, 6000).reshape([60, 100]))
    array = (tensor.to_dense() if tensor.is_sparse() else tensor).numpy()
    assert_statistics(nd.summarize(tensor), array)
    assert values_of(nd.to_text(tensor)) == values_of(nd.to_text(array))


def test_a_lazy_parameter_stays_uninitialised():
    with paddle.LazyGuard():
        layer = paddle.nn.Linear(3, 40)
    assert nd.to_text(layer.weight).startswith("float32[3, 40] not initialised")
    assert "160 params" in nd.to_text(layer, stats=True)
    assert not layer.weight._is_initialized()


def test_gradients():
    layer = paddle.nn.Linear(3, 40)
    loss = layer(paddle.ones([2, 3])).sum()
    assert "grad_fn=Sum" in nd.to_text(loss)
    loss.backward()
    header, grad = nd.to_text(layer.weight).split("\n")[:2]
    assert (header, grad) == ("paddle.Parameter float32[3, 40] 480 B · cpu · requires grad", "grad all 2")


def test_paddle_print_options_apply_and_its_own_print_stays():
    tensor = paddle.to_tensor([1 / 3, 2 / 3])
    paddle.set_printoptions(precision=2)
    try:
        assert "[0.33, 0.67]" in nd.to_text(tensor)
        assert str(tensor).startswith("Tensor(shape=[2]")
    finally:
        paddle.set_printoptions(precision=8)


def test_resnet_and_its_weights():
    model = paddle.vision.models.resnet50()
    model.fc.bias.stop_gradient = True
    text = nd.to_text(model)
    assert text.startswith("ResNet 25.6 M params") and "1 … 5 BottleneckBlock ×5" in nd.to_text(
        model, depth=1
    )
    assert len(text.split("\n")) <= 60
    whole = nd.to_text(model, full=True)
    assert all(
        type(layer).__name__ + (f"({layer.extra_repr()})" if layer.extra_repr() else "") in whole
        for layer in model.sublayers()
    )
    weights = model.state_dict()
    weights["layer3.2.conv1.weight"].set_value(np.full((256, 1024, 1, 1), np.inf, "float32"))
    assert "Inf in layer3.2.conv1.weight" in nd.to_text(weights).split("\n")[0]
