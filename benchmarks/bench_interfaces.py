"""Models that the other tables do not use, from random configs, through each way in; and growth with size.

The cell result is IPython's formatter making text and HTML at once. The peer of a program's text is its
`str`, and that of any HTML is treescope, which has no view of a program and skips large tensors' statistics.
"""

import sys
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from bench_hosts import unrepeated
from bench_tensors import as_treescope
from harness import Row, best_times, duration, faster
from IPython.core.interactiveshell import InteractiveShell

import nbdisplay as nd

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from torch_programs import transformer

RNG = np.random.default_rng(0)
GROWING: dict[str, Callable[[int], Any]] = {
    "10,000 ops": lambda times: unrepeated(10_000 * times),
    "a 2,000 × 2,000 matrix": lambda times: RNG.standard_normal((2000 * times, 2000), np.float32),
    "a dict of 1,000 tensors": lambda times: {f"h.{at}.w": RNG.normal(size=99) for at in range(1000 * times)},
}


def through_each(name: str, obj: Any, cell: Callable[[Any], Any]) -> Iterator[Row]:
    peers = [str] if isinstance(obj, torch.export.ExportedProgram) else [str, as_treescope]
    text, html, show, result, *theirs = best_times(
        *(partial(call, obj) for call in (nd.to_text, nd.to_html, nd.show, cell, *peers)), rounds=3
    )
    yield faster(f"{name}: `to_text`", "`str`", [text, theirs[0]])
    ours = " / ".join(map(duration, (html, show, result)))
    work = f"{name}: `to_html` / `show` / cell result"
    if theirs[1:]:
        yield faster(work, "treescope", [result, theirs[1]])._replace(ours=ours)
    else:
        yield Row(work, ours, "", "", "", None)


def peak_bytes(call: Callable[[], Any]) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def rows() -> Iterator[Row]:
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "nbdisplay")
    for kind in ("llama", "t5", "vit", "mixtral"):
        model, inputs = transformer(kind, layers=12)
        program = torch.export.export(model, (), inputs)
        for what, obj in (("module", model), ("state dict", model.state_dict()), ("program", program)):
            yield from through_each(f"{kind} {what}", obj, shell.display_formatter.format)
    for name, make in GROWING.items():
        calls = [partial(nd.show, make(times)) for times in (1, 10)]
        (small, large), (least, most) = best_times(*calls, rounds=3), map(peak_bytes, calls)
        growth = f"{large / small:.1f}× the time, {most / least:.1f}× the memory"
        reached = max(large / small, most / least) <= 10
        yield Row(
            f"`show` of ten times {name}", duration(large), duration(small), growth, "at most 10×", reached
        )
