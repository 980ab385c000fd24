"""Normally distributed values. `to_text` with statistics includes the histogram and the edge items."""

import statistics
import tracemalloc
from collections.abc import Iterator
from typing import Any

import lovely_numpy
import lovely_tensors
import numpy as np
import torch
import treescope
from harness import Row, best_times, faster, within

import nbdisplay as nd

SHAPES = [(3, 4), (100,), (30, 30), (1000, 1000), (8, 128, 768), (64, 3, 224, 224)]
RNG = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return RNG.standard_normal(shape, np.float32)


def against_repr() -> Iterator[Row]:
    ratios = []
    for shape in SHAPES:
        x = normal(*shape)
        times = best_times(lambda x=x: nd.to_text(x, stats=False), lambda x=x: repr(x))
        ratios.append(times[1] / times[0])
        yield faster(f"`to_text(stats=False)`, {shape}", "`repr`", times, 1)
    mean = statistics.geometric_mean(ratios)
    yield Row("the geometric mean of these", "", "", f"{mean:.1f}×", "5×", mean >= 5)


def against_lovely(size: int) -> Iterator[Row]:
    x = normal(size // 1000, 1000)
    kinds = {
        "float32": (x, 3),
        "float16": (x.astype(np.float16), 5),
        "transposed": (x.T, 5),
        "bool": (x > 0, 10),
        "1% NaN": (np.where(RNG.random(x.shape) < 0.01, np.float32("nan"), x), 2),
        "int64": ((x * 1000).astype(np.int64), 2),
    }
    for name, (array, least) in kinds.items():
        times = best_times(lambda a=array: nd.to_text(a), lambda a=array: str(lovely_numpy.lo(a)))
        yield faster(f"`to_text`, {name}, {size:,} values", "lovely-numpy", times, least)
    tensor = torch.from_numpy(x)
    times = best_times(lambda: nd.to_text(tensor), lambda: str(lovely_tensors.lovely(tensor)))
    yield faster(f"`to_text`, torch float32, {size:,} values", "lovely-tensors", times, 10)


def as_treescope(obj: Any) -> str:
    """As its notebook hook renders, with pictures."""
    with treescope.active_autovisualizer.set_scoped(treescope.ArrayAutovisualizer()):
        return treescope.render_to_html(obj)


def rows() -> Iterator[Row]:
    yield from against_repr()
    for size in (10**6, 10**7):
        yield from against_lovely(size)
    for shape in [(30, 30), (2, 12, 128, 128), (16, 3, 224, 224)]:
        x = normal(*shape)
        times = best_times(lambda x=x: nd.to_html(x), lambda x=x: as_treescope(x))
        yield faster(f"`to_html`, {shape}", "treescope, which crops", times)
    x = normal(10**8)
    yield within(
        "`summarize`, 100,000,000 values", "`x.max()`", best_times(lambda: nd.summarize(x), x.max), 4
    )
    tracemalloc.start()
    nd.summarize(x)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    yield Row("its extra memory", f"{peak:.1f} MB", "", "", "at most 16 MB", peak <= 16)
