"""`nd.load` on the formats that need no framework, and on files that are in none."""

import gzip
import json
import os
import pickle
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from saved_files import Trap, check_corruptions, check_truncations, refusal
from support import Page, need

import nbdisplay as nd
from nbdisplay.adapters.formats import flat, npy

ENDINGS = [".npy", ".npz", ".safetensors", ".pt", ".pt2", ".onnx", ".pdmodel", ".json", ".mindir"]
RNG = np.random.default_rng(0)
SAMPLE = {"w": RNG.normal(size=(7, 5)).astype("f4"), "steps": np.arange(4), "flag": np.array(True)}
ARRAYS = arrays.arrays(
    arrays.scalar_dtypes() | arrays.byte_string_dtypes() | arrays.unicode_string_dtypes(),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=4),
)


def same(loaded, saved):
    return (loaded.dtype, loaded.shape, loaded.tobytes()) == (saved.dtype, saved.shape, saved.tobytes())


def write_safetensors(path, header, body):
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + body)
    return path


def save(path):
    if path.suffix == ".npy":
        np.save(path, SAMPLE["w"])
    elif path.suffix == ".safetensors":
        need("safetensors.numpy").save_file(SAMPLE, path, {"format": "np"})
    else:
        (np.savez_compressed if "compressed" in path.name else np.savez)(path, **SAMPLE)
    return path


@settings(max_examples=60)
@given(ARRAYS, st.booleans(), st.sampled_from([(1, 0), (2, 0), (3, 0)]))
def test_npy_gives_what_was_saved(tmp_path_factory, array, transposed, version):
    path, array = tmp_path_factory.mktemp("npy") / "a.npy", array.T if transposed else array
    with path.open("wb") as file:
        np.lib.format.write_array(file, array, version)
    loaded = nd.load(path)
    assert same(loaded, array)
    assert not array.size or (isinstance(loaded, np.memmap) and not loaded.flags.writeable)


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_fields_keep_their_names(tmp_path):
    array = np.array([(1, [2.0, 3.0])], [("größe", "i2"), ("名前", "f4", 2)])
    np.savez(tmp_path / "a.npz", records=array)
    assert same(nd.load(tmp_path / "a.npz")["records"], array)


@pytest.mark.parametrize("name", ["a.npz", "compressed.npz", "a.safetensors"])
def test_archives_give_a_dict_of_arrays_that_displays_itself(tmp_path, name):
    loaded = nd.load(str(save(tmp_path / name)))
    assert isinstance(loaded, dict) and loaded.keys() == SAMPLE.keys()
    assert all(same(loaded[key], SAMPLE[key]) for key in SAMPLE)
    assert "f32[7, 5]" in Page(loaded._repr_html_()).text
    assert need("IPython.lib.pretty").pretty(loaded) == nd.to_text(loaded)


@settings(max_examples=60)
@given(st.data(), st.sampled_from(["<f4", ">f8", "<f2", "<i2", "?"]), st.sampled_from("CF"), st.booleans())
def test_large_members_are_read_on_demand(tmp_path_factory, data, dtype, order, compressed):
    shape = data.draw(arrays.array_shapes(min_dims=0, max_dims=4, max_side=6))
    array = np.asarray(np.random.default_rng(0).integers(-9, 9, shape), dtype, order=order)
    if array.dtype.kind == "f":
        array[tuple(data.draw(st.integers(0, side - 1)) for side in shape)] = np.nan
    path = tmp_path_factory.mktemp("npz") / "a.npz"
    (np.savez_compressed if compressed else np.savez)(path, a=array)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(npy, "_SMALL_BYTES", 0)
        patch.setattr(flat, "_WINDOW_BYTES", data.draw(st.sampled_from([8, 100, 4096])))
        loaded = nd.load(path)["a"]
    assert isinstance(loaded, np.memmap) != compressed
    np.testing.assert_array_equal(np.asarray(loaded), array)
    ours, theirs = nd.summarize(loaded), nd.summarize(array)
    assert (ours.min, ours.max, ours.first_nonfinite) == (theirs.min, theirs.max, theirs.first_nonfinite)
    if compressed:
        indices = [sorted(data.draw(st.sets(st.integers(0, side - 1)))) for side in shape]
        np.testing.assert_array_equal(loaded.values.take(indices), array[np.ix_(*indices)])


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "compressed.npz", "a.safetensors"])
def test_memory_stays_bounded(tmp_path, name):
    path, array = tmp_path / name, np.zeros((4096, 6144), "f4")
    array[4000, 7] = np.inf
    if name == "a.safetensors":
        need("safetensors.numpy").save_file({"a": array}, path)
    else:
        {"a.npy": np.save, "a.npz": np.savez, "compressed.npz": np.savez_compressed}[name](path, array)
    nd.to_text({"warm": array[:99]})
    tracemalloc.start()
    try:
        text = nd.to_text(nd.load(path), stats=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "inf" in text.lower() and peak < array.nbytes / 3


def test_many_tensors_share_one_descriptor(tmp_path):
    tensors = {f"layer.{index}.w": np.full(3, index) for index in range(2000)}
    need("safetensors.numpy").save_file(tensors, tmp_path / "a.safetensors")
    before = len(os.listdir("/dev/fd"))
    loaded = nd.load(tmp_path / "a.safetensors")
    assert len(os.listdir("/dev/fd")) <= before + 1
    assert list(loaded) == list(tensors), "layer 2 comes before layer 10"


@pytest.mark.parametrize(
    "name",
    ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"],
)
def test_every_bit_pattern_of_a_narrow_type(tmp_path, name):
    torch = need("torch")
    codes = np.arange(2**16).astype("i2") if name == "bfloat16" else np.arange(256).astype("u1")
    tensor = torch.from_numpy(codes).view(getattr(torch, name)).reshape(16, -1)
    need("safetensors.torch").save_file(
        {"odd": torch.ones(3, dtype=torch.int8), "x": tensor}, tmp_path / "a.st"
    )
    loaded = nd.load(tmp_path / "a.st")["x"]
    assert (loaded.dtype, loaded.shape) == (name, tuple(tensor.shape))
    np.testing.assert_array_equal(np.asarray(loaded), tensor.float().numpy())
    assert nd.summarize(loaded).nans == int(tensor.float().isnan().sum())


def test_packed_types(tmp_path):
    header = {
        "four": {"dtype": "F4", "shape": [2, 8], "data_offsets": [0, 8]},
        "six": {"dtype": "F6_E2M3", "shape": [4], "data_offsets": [8, 11]},
    }
    body = bytes(low | (low + 1) << 4 for low in range(0, 16, 2)) + bytes(3)
    loaded = nd.load(write_safetensors(tmp_path / "a.safetensors", header, body))
    expected = np.arange(16, dtype="u1").view(need("ml_dtypes").float4_e2m1fn).astype("f4").reshape(2, 8)
    np.testing.assert_array_equal(np.asarray(loaded["four"]), expected)
    np.testing.assert_array_equal(loaded["four"].values.take([[1], [3, 6]]), expected[1:, [3, 6]])
    assert "opaque" in nd.to_text(loaded["six"])


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"shape": [3]}, "takes 12 bytes, not 8"),
        ({"shape": [-1]}, "not a shape"),
        ({"shape": [2**62, 2**62]}, "not 8"),
        ({"dtype": "Q3"}, "unknown dtype 'Q3'"),
        ({"data_offsets": [4, 8], "shape": [1]}, "does not start where"),
        ({"data_offsets": [0, 4], "shape": [1]}, "4 bytes follow"),
        ({"data_offsets": [0, 2**40]}, "truncated"),
    ],
)
def test_a_header_that_does_not_fit_its_data(tmp_path, entry, cause):
    header = {"x": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8], **entry}}
    assert cause in refusal(write_safetensors(tmp_path / "a.safetensors", header, bytes(8)))


def test_shards_are_joined(tmp_path):
    homes = {"w": "one.safetensors", "steps": "two.safetensors"}
    for name, home in homes.items():
        need("safetensors.numpy").save_file({name: SAMPLE[name]}, tmp_path / home)
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {}, "weight_map": homes}))
    loaded = nd.load(index)
    assert loaded.keys() == homes.keys() and all(same(loaded[name], SAMPLE[name]) for name in homes)
    for home, cause in [
        ("two.safetensors", "does not hold it"),
        ("../one.safetensors", "outside its folder"),
        (index.name, "holds an index of shards"),
    ]:
        index.write_text(json.dumps({"weight_map": {"w": home}}))
        assert cause in refusal(index)
    index.write_text(json.dumps({"weight_map": {"w": "three.safetensors"}}))
    with pytest.raises(FileNotFoundError, match="three"):
        nd.load(index)


def test_pickles_are_never_read(tmp_path):
    trap = np.array([Trap(tmp_path / "sprung")])
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "a.npz", trap=trap, fields=np.array([(trap[0],)], [("a", "O")]), w=SAMPLE["w"])
    (tmp_path / "b.npy").write_bytes(pickle.dumps(trap))
    assert "unpickling" in refusal(tmp_path / "a.npy") and "unpickling" in refusal(tmp_path / "b.npy")
    loaded = nd.load(tmp_path / "a.npz")
    assert nd.to_text(loaded, stats=True).count("unpickling") == 2 and same(loaded["w"], SAMPLE["w"])
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><title>404</title>", "web page"),
        (gzip.compress(b"weights", mtime=0), "unpack it"),
    ],
    ids=["empty", "lfs", "page", "gzip"],
)
def test_what_a_failed_download_leaves(tmp_path, ending, content, cause):
    path = tmp_path / f"model{ending}"
    path.write_bytes(content)
    assert cause in refusal(path)


def test_paths_that_are_no_file(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.onnx", FileNotFoundError)
    assert "not a file" in refusal(tmp_path, IsADirectoryError)
    save(tmp_path / "a.npy")
    assert "such as a.npy" in refusal(tmp_path, IsADirectoryError)
    os.mkfifo(tmp_path / "pipe.npy")
    assert "a pipe" in refusal(tmp_path / "pipe.npy")


def test_content_decides_the_format(tmp_path):
    content = save(tmp_path / "a.npy").read_bytes()
    for name in ("3fa9c1", "A.NPY", "a.bin", "größe 1.npy.bak"):
        (tmp_path / name).write_bytes(content)
        assert same(nd.load(tmp_path / name), SAMPLE["w"])
    (tmp_path / "a.onnx").write_bytes(content)
    assert "holds a NumPy array, not an ONNX model" in refusal(tmp_path / "a.onnx")
    for name, cause in [("notes.txt", ".safetensors"), ("notes.npz", "not a NumPy archive")]:
        (tmp_path / name).write_text("some notes")
        assert cause in refusal(tmp_path / name)
    with zipfile.ZipFile(tmp_path / "other.npz", "w") as archive:
        archive.writestr("notes.txt", "some notes")
    assert "holds no NumPy arrays" in refusal(tmp_path / "other.npz")
    (tmp_path / "config.json").write_text('{"n_layer": 12}')
    assert "not a Paddle PIR program" in refusal(tmp_path / "config.json")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "compressed.npz", "a.safetensors"])
def test_damaged_files(tmp_path, name):
    check_truncations(save(tmp_path / name))
    check_corruptions(tmp_path / name)


def test_a_changed_value_fails_its_checksum(tmp_path):
    path = save(tmp_path / "a.npz")
    path.write_bytes(path.read_bytes().replace(SAMPLE["w"].tobytes()[8:12], bytes(4)))
    assert "CRC" in refusal(path)


def test_weights_need_no_framework_and_a_missing_one_is_named(tmp_path):
    header = {"x": {"dtype": "BF16", "shape": [1], "data_offsets": [0, 2]}}
    write_safetensors(tmp_path / "a.safetensors", header, b"\xc0\x3f")
    (tmp_path / "a.pdmodel").write_bytes(b"\n\x0d\x08\x00\x10" + b"\xff" * 9 + b"\x01")
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "safetensors", "ml_dtypes", "paddle"]))
from nbdisplay.hosts.cli import main
print(main(["a.safetensors"]), main(["a.pdmodel"]))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "1.5" in done.stdout and done.stdout.endswith("0 2\n")
    assert done.stderr.count("\n") == 1 and "pip install paddlepaddle" in done.stderr
