"""`.onnx` files, with their weights inside or beside them."""

import tracemalloc

import numpy as np
import pytest
from saved_files import check_corruptions, check_truncations, refusal, weights_of
from support import need

import nbdisplay as nd

onnx = need("onnx")
helper, from_array = onnx.helper, onnx.numpy_helper.from_array
WEIGHTS = {
    "w": np.random.default_rng(0).normal(size=(48, 64)).astype("f4"),
    "b": np.arange(64, dtype="f4"),
    "target": np.array([8, 8]),
}


def model(weights=WEIGHTS):
    nodes = [
        helper.make_node("Gemm", ["x", "w", "b"], ["h"]),
        helper.make_node("Reshape", ["h", "target"], ["square"]),
        helper.make_node("Relu", ["square"], ["y"]),
    ]
    x, y = helper.make_tensor_value_info("x", 1, [1, 48]), helper.make_tensor_value_info("y", 1, None)
    initializers = [from_array(array, name) for name, array in weights.items()]
    return helper.make_model(helper.make_graph(nodes, "net", [x], [y], initializers))


def save(path, external=False, **how):
    onnx.save(model(), path, save_as_external_data=external, size_threshold=0, **how)
    return path


@pytest.mark.parametrize(
    "how",
    [{}, {"external": True, "location": "net.data"}, {"external": True, "all_tensors_to_one_file": False}],
)
def test_a_file_reads_as_its_model(tmp_path, how):
    loaded = nd.load(save(tmp_path / "net.onnx", **how))
    assert nd.to_text(loaded, stats=True) == nd.to_text(model(), stats=True)
    assert loaded.blocks[0].vars["square"].shape == (8, 8)
    np.testing.assert_equal(weights_of(loaded), WEIGHTS)


def test_every_dtype_of_a_large_initializer(tmp_path):
    rng, weights = np.random.default_rng(0), dict(WEIGHTS)
    for code in helper.get_all_tensor_dtypes():
        dtype = helper.tensor_dtype_to_np_dtype(code)
        if dtype.kind != "O" and not dtype.name.startswith("float6_"):
            weights[dtype.name] = rng.integers(-8, 8, (201, 171)).astype(dtype)
    onnx.save(model(weights), tmp_path / "net.onnx")
    loaded = weights_of(nd.load(tmp_path / "net.onnx"))
    for name, array in weights.items():
        np.testing.assert_array_equal(loaded[name], array.astype(loaded[name].dtype), name)


def test_weights_are_not_copied(tmp_path):
    onnx.save(model({**WEIGHTS, "large": np.ones(2**23, "f4")}), tmp_path / "net.onnx")
    nd.load(save(tmp_path / "warm.onnx"))
    tracemalloc.start()
    try:
        large = nd.load(tmp_path / "net.onnx").blocks[0].vars["large"].data
        assert nd.summarize(large).mean == 1
        assert tracemalloc.get_traced_memory()[1] < large.nbytes / 4
    finally:
        tracemalloc.stop()


def test_a_program_shows_without_its_external_weights(tmp_path):
    path = save(tmp_path / "net.onnx", external=True, location="net.data")
    (tmp_path / "net.data").write_bytes((tmp_path / "net.data").read_bytes()[:100])
    assert nd.load(path).blocks[0].vars["w"].data.absence == "damaged"
    (tmp_path / "net.data").unlink()
    assert "stored in net.data" in nd.to_text(nd.load(path).blocks[0].vars["w"].data)


@pytest.mark.parametrize("absolute", [False, True])
def test_files_outside_the_folder_are_not_opened(tmp_path, absolute):
    proto = onnx.load(
        save(tmp_path / "net.onnx", external=True, location="net.data"), load_external_data=False
    )
    for initializer in proto.graph.initializer:
        initializer.external_data[0].value = str(tmp_path / "net.data") if absolute else "../net.data"
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/net.onnx").write_bytes(proto.SerializeToString())
    assert not weights_of(nd.load(tmp_path / "inner/net.onnx"))


def test_damaged_files(tmp_path):
    path = save(tmp_path / "net.onnx")
    check_truncations(path)
    check_corruptions(path, 150, span=150)
    for field, cause in [("opset_import", "no operator set"), ("graph", "no graph")]:
        proto = model()
        proto.ClearField(field)
        path.write_bytes(proto.SerializeToString())
        assert cause in refusal(path)
    path.write_text("not a model at all")
    assert "not an ONNX model" in refusal(path)
