"""`.mindir` files, with their weights inside or beside them."""

import shutil

import numpy as np
import pytest
from saved_files import check_corruptions, check_truncations, refusal, run, weights_of
from support import need

import nbdisplay as nd

mindspore = need("mindspore")
from mindspore.train import mind_ir_pb2, serialization  # noqa: E402


class Net(mindspore.nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = mindspore.nn.Dense(64, 48)

    def construct(self, x):
        h = self.dense(x)
        return h * 2 if h.sum() > 0 else h - 1


@pytest.fixture(scope="module")
def net():
    mindspore.set_seed(0)
    return Net()


def export(net, path):
    mindspore.export(net, mindspore.Tensor(np.ones((2, 64), "f4")), file_name=str(path), file_format="MINDIR")
    return path


@pytest.fixture(scope="module")
def original(net, tmp_path_factory):
    return export(net, tmp_path_factory.mktemp("mindir") / "net.mindir")


@pytest.fixture
def saved(original, tmp_path):
    return shutil.copyfile(original, tmp_path / "net.mindir")


def expected(net):
    return {name: each.asnumpy() for name, each in net.parameters_and_names()}


def test_a_file_reads_as_its_model(saved, net):
    loaded, proto = nd.load(saved), mind_ir_pb2.ModelProto.FromString(saved.read_bytes())
    assert nd.to_text(loaded, full=True, stats=True) == nd.to_text(proto, full=True, stats=True)
    np.testing.assert_equal(weights_of(loaded), expected(net))
    assert loaded.blocks[0].vars["dense.weight"].data.values.place == "disk"


def test_a_large_model_keeps_its_weights_beside_it(net, tmp_path, monkeypatch):
    monkeypatch.setattr(serialization, "TOTAL_SAVE", 0)
    export(net, tmp_path / "net.mindir")
    np.testing.assert_equal(weights_of(nd.load(tmp_path / "net_graph.mindir")), expected(net))
    shutil.rmtree(tmp_path / "net_variables")
    weight = nd.load(tmp_path / "net_graph.mindir").blocks[0].vars["dense.weight"]
    assert "stored in net_variables/data_0" in nd.to_text(weight.data)


def test_the_command(saved, capsys):
    assert run(capsys, saved) == (0, nd.to_text(nd.load(saved), stats=True) + "\n", "")


def test_a_file_cut_between_its_parts_is_refused(saved):
    proto = mind_ir_pb2.ModelProto.FromString(saved.read_bytes())
    del proto.primitives[1:]
    saved.write_bytes(proto.SerializeToString())
    assert "does not define" in refusal(saved)


def test_damaged_files(saved):
    check_truncations(saved)
    check_corruptions(saved, 80)


def test_a_saved_net_equals_the_captured_one(tmp_path, net):
    x = mindspore.Tensor(np.ones((2, 64), np.float32))
    mindspore.export(net, x, file_name=str(tmp_path / "same"), file_format="MINDIR")
    assert nd.diff(nd.program(net, x), nd.load(tmp_path / "same.mindir")).equal
