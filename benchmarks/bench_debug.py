"""One run of a compiled function that prints 1,000 float32 values, waited for, beside the same function with
`jax.debug.print`. Both write to a stream that discards the text. By default we show six values and the peer
shows all. Only ours computes statistics and keeps program order; the last row shows what those cost."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from harness import Row, best_times, faster

import nbdisplay as nd

_VALUES = np.random.default_rng(0).standard_normal(1000).astype("float32")


def _compiled(show: Callable[[Any], None], values: Any) -> Callable[[], None]:
    @jax.jit
    def step(x: Any) -> Any:
        show(x)
        return x + 1

    def run() -> None:
        step(values).block_until_ready()
        jax.effects_barrier()

    return run


def _times(shape: tuple[int, ...], summarize: int, threshold: int = 1000) -> list[float]:
    values = jax.numpy.asarray(_VALUES.reshape(shape))
    ours = _compiled(lambda x: nd.debug.print("x", x, summarize=summarize, output_stream="stdout"), values)
    theirs = _compiled(lambda x: jax.debug.print("x {}", x), values)
    with (
        open(os.devnull, "w", encoding="utf-8") as sink,
        contextlib.redirect_stdout(sink),
        np.printoptions(threshold=threshold),
    ):
        return best_times(ours, theirs)


def rows() -> Iterator[Row]:
    peer = "`jax.debug.print`"
    yield faster("compiled print, both with their defaults", peer, _times((1000,), 3), 1)
    yield faster("both show every value", peer, _times((1000,), -1), 1)
    yield faster("both show every value, as 25 × 40", peer, _times((25, 40), -1), 1)
    yield faster("both show six values (NumPy's `threshold=0`)", peer, _times((1000,), 3, threshold=0))
