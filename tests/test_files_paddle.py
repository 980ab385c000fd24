"""Saved Paddle programs. Paddle 2 saves the legacy IR, and Paddle 3 saves PIR but reads both."""

import json
import shutil
import struct

import numpy as np
import pytest
from saved_files import check_corruptions, check_truncations, refusal, run, weights_of
from support import need

import nbdisplay as nd

paddle = need("paddle")
from paddle.base.proto import framework_pb2  # noqa: E402
from paddle_programs import IS_V2, building  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")


class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.norm = paddle.nn.Linear(4, 6), paddle.nn.BatchNorm1D(6)
        self.second = paddle.nn.Linear(6, 6)

    def forward(self, x):
        h = self.second(self.norm(self.first(x)))
        return paddle.static.nn.cond(h.mean() > 0, lambda: h * 2, lambda: h - 1)


@pytest.fixture(scope="module")
def net():
    paddle.seed(0)
    return Net()


@pytest.fixture(scope="module")
def original(net, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paddle")
    paddle.jit.save(net, str(folder / "net"), [paddle.static.InputSpec([None, 4])])
    return folder


@pytest.fixture
def saved(original, tmp_path):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return tmp_path / ("net.pdmodel" if IS_V2 else "net.json")


@pytest.fixture
def legacy_program():
    with building(legacy=True) as main:
        paddle.static.nn.fc(paddle.static.data("x", [-1, 4]), 3, activation="relu", name="fc")
        body = main._create_block()
        body.append_op(type="relu", inputs={"X": ["x"]}, outputs={"Out": [body.create_var(name="y")]})
        main._rollback()
        main.global_block().ops[-1].desc.set_block_attr("sub_block", body.desc)
    return main


@pytest.fixture
def legacy_file(legacy_program, tmp_path):
    (tmp_path / "__model__").write_bytes(legacy_program.desc.serialize_to_string())
    return tmp_path / "__model__"


def state():
    flags = paddle.get_flags("FLAGS_enable_pir_api")
    return paddle.in_dynamic_mode(), flags, paddle.static.Program, str(paddle.static.default_main_program())


def test_a_saved_layer_has_its_ops_and_weights(saved, net):
    loaded = nd.load(saved)
    assert len(loaded.blocks) == 3
    expected = {each.name: each.numpy() for each in net.state_dict().values()}
    np.testing.assert_equal(weights_of(loaded), expected)
    if IS_V2:
        types = [op.type for op in framework_pb2.ProgramDesc.FromString(saved.read_bytes()).blocks[0].ops]
    else:
        ops = json.loads(saved.read_text())["program"]["regions"][0]["blocks"][0]["ops"]
        types = [op["#"].replace("1.", "pd_op.") if op["#"] != "p" else "builtin.parameter" for op in ops]
    assert [op.type for op in loaded.blocks[0].ops] == types


def test_a_legacy_file_reads_as_its_program(legacy_file, legacy_program):
    ours, theirs = (
        nd.to_text(each, full=True).split("\n") for each in (nd.load(legacy_file), legacy_program)
    )
    assert sorted(ours) == sorted(theirs)


def test_the_mode_is_left_alone(saved, legacy_file):
    for path in (saved, legacy_file):
        before = state()
        shown = str(nd.load(path))
        assert state() == before and paddle.in_dynamic_mode()
        for legacy in (True, IS_V2):
            with building(legacy):
                before = state()
                assert str(nd.load(path)) == shown and state() == before


def test_the_oldest_models_keep_each_weight_in_a_file(legacy_file):
    weight = np.arange(12, dtype="f4").reshape(4, 3)
    tensor = paddle.base.core.LoDTensor() if IS_V2 else paddle.base.core.DenseTensor()
    tensor.set(weight, paddle.CPUPlace())
    save = paddle.base.core.save_lod_tensor if IS_V2 else paddle.base.core.save_dense_tensor
    save(tensor, str(legacy_file.with_name("fc.w_0")))
    np.testing.assert_equal(weights_of(nd.load(legacy_file)), {"fc.w_0": weight})


def test_weights_that_do_not_fit_are_not_shown(saved):
    weights = saved.with_suffix(".pdiparams")
    whole = weights.read_bytes()
    for content in (whole[:-4], whole + whole, whole[4:], struct.pack("<IQ", 0, 2**60) + whole):
        weights.write_bytes(content)
        parameters = [each for each in nd.load(saved).blocks[0].vars.values() if each.data]
        assert parameters and all(each.data.absence == "damaged" for each in parameters)
    weights.unlink()
    assert not weights_of(nd.load(saved))


def test_the_command(saved, capsys):
    status, out, err = run(capsys, saved, "--syntax", "paddle", "--full")
    assert (status, out.strip(), err) == (0, nd.load(saved).to_readable_code().strip(), "")


def test_a_missing_block_is_refused(legacy_file):
    proto = framework_pb2.ProgramDesc.FromString(legacy_file.read_bytes())
    del proto.blocks[1]
    legacy_file.write_bytes(proto.SerializeToString())
    assert "a block that is missing" in refusal(legacy_file)


def test_pir_references_are_checked(saved, tmp_path):
    path = tmp_path / "other.json"
    if IS_V2:
        path.write_text('{"base_code": {"magic": "pir"}}')
        assert "needs Paddle 3" in refusal(path)
    else:
        path.write_text(saved.read_text().replace('"I":[{"%":', '"I":[{"%":999', 1))
        assert "a value that nothing makes" in refusal(path)


def test_damaged_files(saved, legacy_file):
    saved.with_suffix(".pdiparams").unlink()
    for path in (saved, legacy_file):
        check_truncations(path)
        check_corruptions(path, 80)


def test_saved_weights_count_as_parameters_and_point_to_their_program(tmp_path):
    paddle.jit.save(paddle.nn.Linear(4, 3), str(tmp_path / "m"), [paddle.static.InputSpec([None, 4])])
    (saved,) = [*tmp_path.glob("*.pdmodel"), *tmp_path.glob("*.json")]
    assert "15 params" in nd.to_text(nd.load(saved))
    assert "open the .json or .pdmodel" in refusal(tmp_path / "m.pdiparams")
