from support import need
from tensor_contract import TensorContract

import nbdisplay as nd

mindspore = need("mindspore")


class TestMindSpore(TensorContract):
    def make(self, array):
        return mindspore.Tensor(array)


def test_bfloat16():
    tensor = mindspore.Tensor([0.5, -3.0, 7.0], mindspore.bfloat16)
    assert nd.to_text(tensor).startswith("bfloat16[3] [0.5, -3.0, 7.0]")
    assert nd.summarize(tensor).mean == 1.5


def test_a_strided_view():
    tensor = mindspore.ops.arange(600.0).reshape(20, 30).transpose(1, 0)[::2, 1::3]
    assert nd.summarize(tensor).mean == tensor.asnumpy().mean()


def test_a_deferred_initialiser_is_not_run():
    tensor = mindspore.common.initializer.initializer("ones", [3])
    assert "not initialised yet" in nd.to_text(tensor) and tensor.has_init
    with mindspore.nn.utils.no_init_parameters():
        cell = mindspore.nn.Dense(3, 40)
    assert "160 params" in nd.to_text(cell, stats=True) and cell.weight.has_init


def test_a_dynamic_shape():
    assert nd.to_text(mindspore.Tensor(shape=[None, 3], dtype=mindspore.float32)).startswith(
        "float32[?, 3] no data"
    )


def test_a_cell_shows_every_layer():
    nn = mindspore.nn
    cell = nn.SequentialCell(nn.Dense(4, 4), nn.Dense(4, 4), nn.ReLU(), nn.BatchNorm1d(4))
    cell.extra = mindspore.ParameterTuple([mindspore.Parameter([1.0, 2.0], name="p")])
    text = nd.to_text(cell)
    assert text.startswith(
        f"SequentialCell {sum(each.size for each in cell.get_parameters())} params · 8 frozen"
    )
    assert "0 … 1 Dense(input_channels=4, output_channels=4, has_bias=True) ×2" in text and "2 ReLU" in text
    assert "9 tensors" in nd.to_text(cell.parameters_dict())
