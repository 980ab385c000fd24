import copy
import gc
import io
import json
import logging
import pickle
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from local_kernel import LocalKernelManager
from support import Page, need

import nbdisplay as nd
from nbdisplay.model.debug import Call, Site, Slot, decode


@pytest.fixture
def printed(capsys):
    def run(*values, **keywords):
        nd.debug.print(*values, **keywords)
        return capsys.readouterr().err

    return run


def failure(*data, **keywords):
    with pytest.raises(AssertionError) as caught:
        nd.debug.assert_(False, *data, **keywords)
    return str(caught.value).splitlines()[1:]


def test_plain_values_read_as_in_python(printed):
    values = ("a\nb", 1, 2.5, True, None, [1, "s", (2,)], {"k": (), 3: {}}, 1j, int)
    assert printed(*values) == " ".join(map(str, values)) + "\n"
    assert printed() == "\n"


def test_a_tensor_of_many_lines_ends_its_line(printed):
    assert printed("before", np.eye(2), "after", {"w": np.eye(2), "n": np.int8(3)}).splitlines() == [
        *("before float64[2, 2]", "  [[1, 0],", "   [0, 1]]"),
        *("after {", "  'w': float64[2, 2]", "    [[1, 0],", "     [0, 1]]", "  'n': 3", "}"),
    ]


def test_a_nan_among_the_items_left_out_is_reported(printed):
    values = np.arange(9.0)
    values[4] = np.nan
    assert printed(values, summarize=1).startswith("float64[9]  1 NaN at [4]")
    assert "1 NaN at [4]" in printed(values, summarize=0)


def test_everything_means_everything(printed):
    listing = printed(np.arange(5000), summarize=-1).split("\n", 2)[2]
    assert json.loads(listing) == list(range(5000))


def test_options_apply(printed):
    with nd.options(precision=1, stats=False):
        assert (
            printed(np.linspace(0, 10, 30), summarize=2) == "float64[30]\n  [   0,  0.3, ...,  9.7, 10.0]\n"
        )


def test_control_characters_stay_text(printed):
    assert printed("\x1b[2J") == "\\x1b[2J\n"


def test_a_console_that_cannot_spell_the_histogram(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    nd.debug.print(np.arange(50), output_stream="stdout")
    assert b"max 49" in sys.stdout.buffer.getvalue()


@pytest.mark.parametrize("level", ["info", "warning", "error"])
def test_log_levels(level, caplog):
    with caplog.at_level(logging.INFO):
        nd.debug.print("100%s", output_stream=f"log({level})")
    assert caplog.record_tuples == [("nbdisplay.debug", getattr(logging, level.upper()), "100%s")]


def test_a_file_is_appended_to(tmp_path):
    (path := tmp_path / "log").write_text("old\n")
    nd.debug.print("é", output_stream=f"file://{path}")
    assert path.read_text("utf-8") == "old\né\n"


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"output_stream": "log(debug)"}, ValueError, "'log(error)' or 'file://path', not 'log(debug)'"),
        ({"output_stream": "file://"}, ValueError, "'stdout'"),
        ({"output_stream": sys.stdout}, ValueError, "'stdout'"),
        ({"summarize": -2}, ValueError, "summarize must be"),
        ({"summarize": 1.5}, TypeError, "not 1.5"),
        ({"first_n": "3"}, TypeError, "first_n must be"),
    ],
)
def test_bad_keywords(keywords, error, words):
    with pytest.raises(error) as caught:
        nd.debug.print(1, **keywords)
    assert words in str(caught.value)


def test_a_list_that_holds_itself():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="holds itself"):
        nd.debug.print(loop)


def test_first_n_counts_each_call_on_a_line_apart(capsys):
    for step in range(4):
        nd.debug.print("a", step, first_n=1), nd.debug.print("b", step, first_n=2)
        nd.debug.print("never", first_n=0)
    assert capsys.readouterr().err.splitlines() == ["a 0", "b 0", "b 1"]


def test_an_eager_loop_keeps_nothing(tmp_path):
    def loop(steps):
        for step in steps:
            nd.debug.print(f"step {step}", np.ones(3), output_stream=f"file://{tmp_path}/log", first_n=10**6)
            nd.debug.assert_(True, f"step {step}")
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert -loop(range(10)) + loop(range(10, 510)) < 10_000
    finally:
        tracemalloc.stop()


def test_a_failure_quotes_the_whole_call():
    with pytest.raises(AssertionError) as caught:
        nd.debug.assert_(
            np.array([False]),
            "because",
        )
    heading, reason = str(caught.value).splitlines()
    assert heading.startswith("assertion failed at test_debug.py:") and reason == "because"
    assert heading.endswith(': nd.debug.assert_(np.array([False]), "because",)')


@settings(max_examples=50)
@given(arrays.arrays(np.int16, arrays.array_shapes(max_dims=3)), st.integers(-1, 12))
def test_a_failure_shows_the_first_entries(array, count):
    first = array.T.ravel().tolist()[: None if count < 0 else count]
    expected = ", ".join([*map(str, first), *["..."] * (len(first) < array.size)])
    assert failure(array.T, summarize=count)[0].endswith(f"] [{expected}]")


@pytest.mark.parametrize("condition", ["yes", None, [True]])
def test_a_condition_that_is_no_number_is_refused(condition):
    with pytest.raises(TypeError, match="must be a bool or a scalar tensor"):
        nd.debug.assert_(condition)


def test_an_eager_timestamp_is_a_float():
    before, now = time.time(), nd.debug.timestamp()
    assert isinstance(now, float) and before <= now <= time.time()


def test_describe():
    block = nd.Program().current_block()
    cases = [
        ("text", "text"),
        ((1, 2.5, True, None), "Tuple(Scalar(1), Scalar(2.5), Scalar(true), None)"),
        ([[], {"k": 1}], "List[List[], Dict{k: Scalar(1)}]"),
        (np.int8(3), "Tensor(shape:(), dtype:int8, value:3)"),
        (np.eye(2, dtype="int8"), "Tensor(shape:(2, 2), dtype:int8, value:[[1, 0], [0, 1]])"),
        (np.arange(99, dtype="int8"), "Tensor(shape:(99), dtype:int8, value:[0, 1, 2, ..., 96, 97, 98])"),
        (block.create_var("x", [-1, "n", 3]), "Tensor(shape:(-1, -1, 3), dtype:float32, value:UnknownValue)"),
        (block.create_var("y"), "Tensor(shape:(-2), dtype:float32, value:UnknownValue)"),
    ]
    assert [nd.debug.describe(value) for value, _ in cases] == [text for _, text in cases]


LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(
    LEAVES | st.builds(Slot, st.integers(0, 9), st.text()),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@settings(max_examples=50)
@given(st.lists(VALUES, max_size=3))
def test_a_call_survives_encoding(values):
    call = Call("print", tuple(values), Site("key", "place", "code"), 2, "stdout", 5)
    assert decode(call.encode()) == call


def test_the_ops_copy_and_pickle_as_functions_do():
    assert copy.deepcopy(nd.debug.print) is pickle.loads(pickle.dumps(nd.debug.print)) is nd.debug.print


@pytest.mark.slow
def test_it_imports_no_framework():
    script = "import sys, nbdisplay as nd; nd.debug.print(1); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"jax", "torch", "paddle", "mindspore", "jinja2", "IPython"}.intersection(loaded)


LOOP = "for step in range(300):\n    nd.debug.print('step', step, np.full(20, step))\n"
ONCE = "for step in range(3):\n    nd.debug.print('step', step, first_n=1)"
CELLS = [
    "import jax, numpy as np, nbdisplay as nd",
    LOOP + "    if step < 2: nd.debug.print('<b>other</b>')",
    LOOP,
    LOOP.replace("))", "), output_stream='stdout')"),
    ONCE,
    ONCE,
    "@jax.jit\ndef slow(x):\n    nd.debug.print('late', (x @ x @ x)[0, 0])\n    return x\n"
    "for _ in range(30): slow(jax.numpy.ones((400, 400)) @ jax.numpy.eye(400))",
    "pass",
]


@pytest.mark.slow
def test_in_a_real_kernel():
    need("jax")
    nbformat, nbclient = need("nbformat"), need("nbclient")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    nbclient.NotebookClient(notebook, km=LocalKernelManager(), timeout=120).execute(cleanup_kc=True)
    _, two_sites, again, named, once, once_again, threaded, after = (cell.outputs for cell in notebook.cells)

    assert len(two_sites) == 21 + 2 and len(again) == 21
    assert Page(two_sites[1].data["text/html"]).text == "<b>other</b>"
    assert [each.data["text/plain"].split()[1] for each in again[:20]] == list(map(str, range(20)))
    for text in (again[-1].data["text/plain"], Page(again[-1].data["text/html"]).text):
        assert "cell line 2 has printed 300 times" in text and "step 299 int64[20]" in text
    assert "".join(each.text for each in named).count("step") == 300
    assert len(once) == len(once_again) == 1
    assert len(threaded) == 21 and "30 times" in threaded[-1].data["text/plain"] and not after
