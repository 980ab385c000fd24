"""Loading, in fresh processes that have IPython and NumPy; cell results, in a real kernel; and Chromium."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Row, best_times, faster, under
from IPython.core.interactiveshell import InteractiveShell
from jupyter_client.manager import start_new_kernel

import nbdisplay as nd

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from lab import chromium

TIMED = """
import numpy, time, IPython
shell = IPython.InteractiveShell.instance()
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
PAINT = """html => new Promise(done => {
  const start = performance.now();
  document.body.replaceChildren(document.createRange().createContextualFragment(html));
  requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)));
})"""
CELLS = {
    "a short vector": "np.arange(5)",
    "1,000 × 1,000 floats": "np.random.default_rng(0).normal(size=(1000, 1000))",
    "a dict of 100 matrices": "dict(enumerate(np.random.default_rng(0).normal(size=(100, 99, 99))))",
}


def loading() -> Row:
    def seconds(code: str) -> float:
        return float(subprocess.check_output([sys.executable, "-c", TIMED.format(code)]))

    codes = 'shell.run_line_magic("load_ext", "nbdisplay")', "import treescope"
    times = [min(column) for column in zip(*[list(map(seconds, codes)) for _ in range(7)])]
    return faster("`%load_ext nbdisplay`", "`import treescope`", times, 3)


def other_objects() -> Iterator[Row]:
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "nbdisplay")
    hook = shell.display_formatter.format
    # With IPython's own work taken out, what is left is what we add.
    hook.fallback = lambda obj, include, exclude: ({}, {})
    records = [{"id": at, "tags": ["a", "b"]} for at in range(1000)]
    for name, obj in (
        ("an int", 1),
        ("a path", Path()),
        ("1,000,000 ints", [0] * 10**6),
        ("1,000 records", records),
    ):
        yield under(f"added to the display of {name}", *best_times(lambda o=obj: hook(o)), 50e-6)


def cell_results() -> Iterator[Row]:
    setups = "%load_ext nbdisplay", "import treescope; treescope.basic_interactive_setup()"
    kernels = [start_new_kernel(stderr=subprocess.DEVNULL) for _ in setups]

    def run(client: Any, code: str) -> None:
        reply = client.execute_interactive(code, output_hook=lambda message: None)
        assert reply["content"]["status"] == "ok", reply

    try:
        for name, code in CELLS.items():
            for (_, client), setup in zip(kernels, setups):
                run(client, f"{setup}\nimport numpy as np\nx = {code}")
            times = best_times(*(lambda c=client: run(c, "x") for _, client in kernels), rounds=5)
            yield faster(f"cell result: {name}", "treescope", times)
    finally:
        for manager, client in kernels:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def unrepeated(ops: int) -> nd.Program:
    """No two ops are alike, so that nothing folds away as a repeat."""
    program = nd.Program()
    block = program.current_block()
    value = block.create_var("x", [2, 8])
    for at in range(ops):
        result = block.create_var(f"v{at}", [2, 8])
        block.append_op(("add", "mul", "gelu")[at % 3], {"X": value}, {"Out": result}, {"k": at})
        value = result
    return program


def in_chromium() -> Iterator[Row]:
    with chromium() as browser:
        page = browser.new_page()
        for ops, most in ((10_000, 0.3), (100_000, 0.5)):
            html = nd.to_html(unrepeated(ops))
            seconds = min(page.evaluate(PAINT, html) for _ in range(5))
            yield under(f"{ops:,} ops parsed and painted by Chromium", seconds, most)


def rows() -> Iterator[Row]:
    yield loading()
    yield from other_objects()
    yield from cell_results()
    yield from in_chromium()
