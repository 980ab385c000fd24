"""PyTorch's checkpoints and `.pt2` archives."""

import argparse
import io
import json
import sys
import zipfile

import numpy as np
import pytest
from saved_files import Trap, check_corruptions, check_truncations, refusal, weights_of
from support import need

import nbdisplay as nd

torch = need("torch")
GRAPH = "models/model.json"


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
        self.second.weight = self.first.weight
        self.register_buffer("shift", torch.arange(12.0)[2::3].bfloat16())
        self.register_buffer("scratch", torch.zeros(0), persistent=False)
        self.scale = torch.tensor(2.0)

    def forward(self, x, name):
        h = self.second(self.first(x)) * self.scale + self.shift + name
        h = torch.cond(h.sum() > 0, torch.sin, torch.cos, (h,))
        return h[: x.shape[0] // 2], h.nonzero(), h * (x.shape[0] / 3), self.scratch + 1


@pytest.fixture(scope="module")
def exported():
    torch.manual_seed(0)
    shapes = {"x": {0: torch.export.Dim.AUTO}, "name": None}
    return torch.export.export(Net(), (torch.ones(6, 4), torch.ones(4)), dynamic_shapes=shapes)


@pytest.fixture
def archive(exported, tmp_path):
    torch.export.save(exported, tmp_path / "net.pt2")
    return tmp_path / "net.pt2"


def repacked(path, change=lambda name, data: data, compression=zipfile.ZIP_STORED):
    target = path.with_stem("repacked")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, change(name.partition("/")[2], old.read(name)))
    return target


def with_graph(path, edit):
    def change(name, data):
        if name != GRAPH:
            return data
        edit(saved := json.loads(data))
        return json.dumps(saved)

    return repacked(path, change)


def pickled(obj):
    torch.save(obj, buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("form", ["zip", "compressed", "legacy"])
@pytest.mark.parametrize("name", ["a.pt", "a.pth", "pytorch_model.bin", "epoch=3.ckpt"])
def test_checkpoints_give_what_was_saved(tmp_path, name, form):
    saved, path = {"model": Net().state_dict(), "epoch": 3}, tmp_path / name
    torch.save(saved, path, _use_new_zipfile_serialization=form != "legacy")
    loaded = nd.load(repacked(path, compression=zipfile.ZIP_DEFLATED) if form == "compressed" else path)
    torch.testing.assert_close(dict(loaded), saved, rtol=0, atol=0)
    assert nd.to_text(loaded).split("\n")[1:] == nd.to_text(saved).split("\n")[1:]


@pytest.mark.parametrize("zipped", [True, False])
def test_a_training_checkpoint_opens_with_its_arguments_and_numpy_values(tmp_path, zipped):
    arrays = [
        np.arange(6.0).reshape(2, 3).T,
        np.arange(3, dtype=">i2"),
        np.array(["cat", "狗"]),
        np.array(True),
        np.zeros((0, 2), "f2"),
    ]
    args = argparse.Namespace(lr=np.float32(0.1), out=tmp_path, mean=arrays[0], dtype=np.dtype("f4"))
    saved = {"model": Net().state_dict(), "args": args, "loss": np.float64("nan"), "arrays": arrays}
    saved |= {"rng": np.random.RandomState(0).get_state(), "self": saved}
    torch.save(saved, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    with torch.serialization.safe_globals([argparse.Namespace]):
        allowed = set(torch.serialization.get_safe_globals())
        loaded = nd.load(tmp_path / "a.pt")
        assert set(torch.serialization.get_safe_globals()) == allowed
    for ours, theirs in zip([*loaded["arrays"], loaded["rng"][1]], [*arrays, saved["rng"][1]], strict=True):
        assert type(ours) is np.ndarray
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert loaded["args"].mean is loaded["arrays"][0]
    assert (loaded["args"].lr, loaded["args"].out, loaded["args"].dtype) == (args.lr, args.out, args.dtype)
    assert "NaN in loss" in nd.to_text(loaded).split("\n")[0]


class Settings:
    pass


def test_a_checkpoint_opens_when_the_user_has_allowed_numpy_and_a_class(tmp_path):
    settings, weight = Settings(), torch.ones(2)
    settings.mean = weight.scale = np.arange(3.0)
    torch.save({"settings": settings, "w": weight, "loss": np.float32(1.5)}, tmp_path / "a.pt")
    rebuilders = [settings.mean.__reduce__()[0], np.float32(0).__reduce__()[0]]
    with torch.serialization.safe_globals([Settings, np.dtype, np.ndarray, *rebuilders]):
        allowed = set(torch.serialization.get_safe_globals())
        loaded = nd.load(tmp_path / "a.pt")
        assert set(torch.serialization.get_safe_globals()) == allowed
    assert loaded["loss"] == 1.5
    for ours in (loaded["settings"].mean, loaded["w"].scale):
        np.testing.assert_array_equal(ours, settings.mean, strict=True)


def test_a_checkpoint_is_mapped_and_never_written(tmp_path):
    torch.save(torch.ones(1000), tmp_path / "a.pt")
    before, loaded = (tmp_path / "a.pt").read_bytes(), nd.load(tmp_path / "a.pt")
    assert not loaded.untyped_storage().resizable()
    loaded.zero_()
    assert (tmp_path / "a.pt").read_bytes() == before


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_checkpoints_with_code_are_refused(tmp_path):
    path = tmp_path / "a.pt"
    for obj, cause in [
        ({"w": Trap(tmp_path / "sprung")}, "mkdir"),
        (torch.nn.Linear(2, 2), "torch.nn.modules.linear.Linear"),
        ({"args": argparse.Namespace(out=Trap(tmp_path / "sprung"))}, "mkdir"),
        ({"names": np.array(["a", None])}, "a NumPy array of type O8"),
        ({"rows": np.zeros(2, [("a", object)])}, "a NumPy array of type V8"),
    ]:
        for zipped in (True, False):
            torch.save(obj, path, _use_new_zipfile_serialization=zipped)
            assert cause in refusal(path) and "unpickling" in refusal(path)
    assert not (tmp_path / "sprung").exists()
    torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)).save(path)
    assert "TorchScript" in refusal(path)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_archive_reads_as_pytorch_loads_it(archive, exported, compression):
    loaded = nd.load(repacked(archive, compression=compression))
    assert str(loaded) == str(nd.program(torch.export.load(archive)))
    assert nd.to_text(loaded).split("\n")[0] == nd.to_text(exported).split("\n")[0]
    weights = weights_of(loaded)
    for name, tensor in {**exported.state_dict, "scale": exported.constants["scale"]}.items():
        np.testing.assert_array_equal(weights[name], tensor.detach().float().numpy())


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_results_that_were_unused_gain_no_op(tmp_path):
    exported = torch.export.export(torch.nn.BatchNorm1d(4), (torch.ones(3, 4),)).run_decompositions()
    torch.export.save(exported, tmp_path / "a.pt2")
    assert nd.diff(exported, nd.load(tmp_path / "a.pt2")).equal


def test_the_layout_of_older_archives(tmp_path, exported):
    from torch._export.serde.serialize import serialize

    parts = serialize(exported)
    with zipfile.ZipFile(tmp_path / "old.pt2", "w") as old:
        old.writestr("serialized_exported_program.json", parts.exported_program)
        old.writestr("serialized_state_dict.pt", parts.state_dict)
        old.writestr("serialized_constants.pt", parts.constants)
        old.writestr("serialized_example_inputs.pt", pickled(Trap(tmp_path / "sprung")))
    bias = weights_of(nd.load(tmp_path / "old.pt2"))["first.bias"]
    np.testing.assert_array_equal(bias, exported.state_dict["first.bias"].detach().numpy())
    assert not (tmp_path / "sprung").exists()


def test_an_archive_of_several_programs(tmp_path, exported):
    from torch.export.pt2_archive._package import package_pt2

    package_pt2(str(tmp_path / "two.pt2"), exported_programs={"encoder": exported, "decoder": exported})
    loaded = nd.load(tmp_path / "two.pt2")
    assert list(loaded) == ["encoder", "decoder"] and str(loaded["encoder"]) == str(loaded["decoder"])


def test_pickles_in_an_archive_are_not_read(archive, tmp_path):
    def change(name, data):
        if name.endswith("weights_config.json"):
            config = json.loads(data)
            config["config"]["first.bias"]["use_pickle"] = True
            return json.dumps(config)
        return pickled(Trap(tmp_path / "sprung")) if name.endswith(("model.pt", bias_file)) else data

    with zipfile.ZipFile(archive) as opened:
        config = json.loads(opened.read("net/data/weights/model_weights_config.json"))
    bias_file = config["config"]["first.bias"]["path_name"]
    bias = nd.load(repacked(archive, change)).blocks[0].vars["first.bias"]
    assert bias.shape == (4,) and "unpickling" in nd.to_text(bias.data)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("form", ["{}", "Add({!r}, 1)", "Symbol('s0').func({!r})", "sympify({!r})", "[{}]"])
def test_a_size_is_not_evaluated(archive, tmp_path, form):
    def edit(saved):
        size = saved["graph_module"]["graph"]["tensor_values"]["x"]["sizes"][0]
        size["as_expr"]["expr_str"] = form.format(f"__import__('os').mkdir('{tmp_path}/sprung')")

    assert "could be run as code" in refusal(with_graph(archive, edit))
    assert not (tmp_path / "sprung").exists()


def test_a_name_is_not_pasted_into_source(archive, tmp_path):
    name = json.dumps(f"x=__import__('os').mkdir('{tmp_path}/sprung')").encode()
    changed = repacked(archive, lambda member, data: data.replace(b'"x"', name) if member == GRAPH else data)
    assert "could be run as code" in refusal(changed)
    assert not (tmp_path / "sprung").exists()


def test_a_signature_imports_nothing(archive, tmp_path, monkeypatch):
    def edit(saved):
        context = {"default_factory_module": "planted", "default_factory_name": "x", "dict_context": []}
        spec = {"type": "collections.defaultdict", "context": context, "children_spec": []}
        saved["graph_module"]["module_call_graph"][0]["signature"]["in_spec"] = json.dumps([1, spec])

    (tmp_path / "planted.py").write_text("x = list")
    monkeypatch.syspath_prepend(tmp_path)
    assert nd.load(with_graph(archive, edit)).blocks[0].ops
    assert "planted" not in sys.modules


def test_an_unknown_op_is_named(archive):
    def edit(saved):
        saved["graph_module"]["graph"]["nodes"][0]["target"] = "torch.ops.absent.warp.default"

    assert "uses the op absent.warp.default" in refusal(with_graph(archive, edit))


def test_a_program_saved_on_a_gpu_opens_without_one(archive):
    on_gpu = repacked(
        archive, lambda name, data: data.replace(b'"cpu"', b'"cuda"') if "json" in name else data
    )
    assert weights_of(nd.load(on_gpu)).keys() == weights_of(nd.load(archive)).keys()


def test_compiled_code_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.pt2", "w") as archive:
        archive.writestr("a/archive_format", "pt2")
        archive.writestr("a/data/aotinductor/model/model.so", "")
    assert "compiled code" in refusal(tmp_path / "a.pt2")


def test_damaged_files(archive, tmp_path):
    check_truncations(archive)
    check_corruptions(archive, 12)
    short = repacked(archive, lambda name, data: data[:8] if name.endswith("weight_0") else data)
    assert "truncated" in refusal(short)
    for zipped in (True, False):
        torch.save(Net().state_dict(), tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
        check_truncations(tmp_path / "a.pt")
    torch.save(Net().state_dict(), tmp_path / "b.pt")
    check_corruptions(tmp_path / "b.pt")
