"""The time that the kernel takes to answer each control of `nd.explore`.

A control is set by the message that a browser sends, and the time runs until every widget holds its new
page. Each figure is the median of 9 uses, each at another place, so the explorer has not read the values
before. The arrays hold 10 GB of float32: a sparse file in a temporary folder, a Zarr array of compressed
1,000 × 1,000 chunks in memory, and a Dask array that computes such chunks. The store holds random values
wherever it is read, and the file at the indices that are visited. The file is dropped from the page
cache first. A search of a whole array goes on in the background, with progress, so its rows give both
the time to the first answer and the time to the end.
"""

import contextlib
import gc
import os
import statistics
import tempfile
import time
from pathlib import Path

import dask.array
import numpy as np
import zarr
from harness import under

import nbdisplay as nd

LIMIT, USES, OPS, SIDE = 0.1, 9, 100_000, 50_000
KINDS = ("layer_norm", "matmul", "gelu", "scale", "add")


def timed(work, act):
    times = []
    for use in range(1, USES + 1):
        start = time.perf_counter()
        act(use)
        times.append(time.perf_counter() - start)
    return under(work, statistics.median(times), LIMIT)


def once(work, act):
    start = time.perf_counter()
    act()
    return under(work, time.perf_counter() - start)


def enter(widget, value):
    widget.set_state({"index" if widget.has_trait("index") else "value": value})


@contextlib.contextmanager
def exploring(obj):
    """A control that answered with an error would be quick for the wrong reason."""

    def check(change):
        if 'class="nbd-alert"' in change.new:
            errors.append(change.new.rpartition("</style>")[2])

    errors = []
    with contextlib.closing(nd.explore(obj)) as explorer:
        explorer.pane.desk.text.observe(check, "value")
        yield explorer
    assert not errors, errors


def program(epsilon=1e-5):
    made = nd.Program()
    block = made.current_block()
    mask = x = block.create_var("x", [8, 768])
    for at in range(OPS):
        kind, layer = KINDS[at % len(KINDS)], at // len(KINDS)
        y = block.create_var(f"{kind}_{layer}", [8, 768])
        other = block.create_parameter(f"h.{layer}.weight", [768, 768]) if kind == "matmul" else None
        attrs = {"epsilon": epsilon if layer % 100 == 0 else 1e-5} if kind == "layer_norm" else {}
        inputs = {"X": x, "Y": mask if kind == "add" else other}
        block.append_op(kind, inputs, {"Out": y}, attrs, f"h.{layer}.mlp", ("model.py", 7))
        x, mask = y, mask if at else y
    return made


def list_rows(name, obj):
    start = time.perf_counter()
    with exploring(obj) as explorer:
        yield under(f"{name}: open", time.perf_counter() - start)
        pane = explorer.pane
        yield timed(f"{name}: go to a page", lambda use: enter(pane.results.number, use * 800))
        yield timed(f"{name}: pick an op", lambda use: enter(pane.results.choice, use))
        yield timed(f"{name}: step to a producer", lambda use: enter(pane.sides[0].picker.choice, 0))
        yield timed(f"{name}: search two words", lambda use: enter(pane.text, f"gelu h.{use}"))
        enter(pane.regex, True)
        yield timed(
            f"{name}: regular expression", lambda use: enter(pane.text, rf"^h\.\d*{use}\.mlp|gelu_{use}")
        )
        enter(pane.text, "")
        yield timed(f"{name}: filter by type", lambda use: enter(pane.kind, use % len(KINDS) + 1))
        if len(pane.subset.options) > 1:
            yield timed(f"{name}: filter to changes", lambda use: enter(pane.subset, use % 2))


def tensor_rows(name, array):
    with exploring(array) as explorer:
        pane = explorer.pane
        lead = "" if array.ndim == 2 else "0, "

        def search(button):
            button.click()
            explorer.wait()

        step = array.shape[-1] // 10
        yield timed(f"{name}: go to an index", lambda use: enter(pane.index, f"{use * step}, {use * step}"))
        yield timed(f"{name}: turn a page", lambda use: pane.turns[1, 0].click())
        yield timed(f"{name}: jump to the window's maximum", lambda use: search(pane.maximum))
        yield timed(f"{name}: swap the axes", lambda use: enter(pane.rows, array.ndim - 1 - (use + 1) % 2))
        yield timed(f"{name}: type a slice", lambda use: enter(pane.slice, f"{lead}{use * step}::2, ::-1"))
        yield timed(
            f"{name}: move a slider", lambda use: enter(pane.sliders[0], pane.sliders[0].max - use * 20)
        )
        if array.ndim > 2:
            enter(pane.rows, 0)
            enter(pane.columns, 1)
            yield timed(f"{name}: slide the last axis", lambda use: enter(pane.sliders[0], use * 200))
        yield timed(f"{name}: start a search for NaN", lambda use: pane.nonfinite.click())
        pane.desk.stop.click()
        if name.startswith("memory map, 2"):
            yield once(f"{name}: search all of it for NaN", lambda: search(pane.nonfinite))


def uncached(path, shape):
    gc.collect()
    with path.open("rb") as file:
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return np.memmap(path, "f4", "r", shape=shape)


def rows():
    before = program()
    yield from list_rows("100,000 ops", before)
    yield from list_rows("their diff", nd.diff(before, program(1e-6)))
    del before

    noise = np.random.default_rng(0).standard_normal((2048, 2048), "f4")
    with exploring({f"h.{at}.w": noise[at : at + 32] for at in range(2000)}) as explorer:
        pane = explorer.pane
        enter(pane.order, 3)
        explorer.wait()
        yield timed("2,000 tensors: sort", lambda use: enter(pane.order, use % 3 + 1))
        yield timed("2,000 tensors: search", lambda use: enter(pane.text, f"h.{use}"))
        yield timed("2,000 tensors: open one", lambda use: enter(pane.results.choice, use))
    with exploring(np.stack([noise, -noise])) as explorer:
        slider = explorer.pane.sliders[0]
        yield timed(
            "2,048 × 2,048 in memory, covered whole: move a slider", lambda use: enter(slider, use % 2)
        )

    with tempfile.TemporaryDirectory() as folder:
        mapped = np.memmap(Path(folder, "x"), "f4", "w+", shape=(SIDE, SIDE))
        stored = zarr.create_array({}, shape=(SIDE, SIDE), chunks=(1000, 1000), dtype="f4")
        for use in range(1, USES + 1):
            row = use * SIDE // 10
            near = slice(row - 512, row + 512)
            mapped[near, near] = noise[:1024, :1024]
            for columns in (near, slice(-1024, None)):
                stored[row - 512 : row + 1536, columns] = noise[:, :1024]
        mapped.flush()
        del mapped
        yield from tensor_rows("memory map, 2-D", uncached(Path(folder, "x"), (SIDE, SIDE)))
        yield from tensor_rows("memory map, 3-D", uncached(Path(folder, "x"), (400, 2500, 2500)))
        yield from tensor_rows("Zarr", stored)
    yield from tensor_rows("Dask", dask.array.random.default_rng(0).random((SIDE, SIDE), "f4", chunks=1000))
