"""Times our code against a peer's, interleaved in one run, and reports the ratio of the best times."""

import gc
import time
from collections.abc import Callable
from typing import Any, NamedTuple

_ROUNDS = 7
_LEAST_SECONDS = 0.02


class Row(NamedTuple):
    work: str
    ours: str
    against: str
    result: str
    target: str
    reached: bool | None
    """None where there is no target."""

    def __str__(self) -> str:
        verdict = {True: "reached", False: "**missed**", None: ""}[self.reached]
        return f"| {' | '.join([*self[:5], verdict])} |"


def best_times(*calls: Callable[[], Any], rounds: int = _ROUNDS) -> list[float]:
    """Seconds per call. Quick calls are repeated so that the clock can see them."""
    repeats = []
    for call in calls:
        call()
        repeats.append(max(1, int(_LEAST_SECONDS / _timed(call, 1))))
    gc.collect()
    times = [[_timed(call, n) for call, n in zip(calls, repeats)] for _ in range(rounds)]
    return [min(column) for column in zip(*times)]


def _timed(call: Callable[[], Any], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}" if seconds * scale < 999.5 else f"1000 {unit}"


def faster(work: str, peer: str, times: list[float], least: float | None = None) -> Row:
    """`times` is ours, then the peer's. The target is to be `least` times as fast."""
    ours, theirs = times
    target, reached = ("", None) if least is None else (f"{least:g}×", theirs / ours >= least)
    result = f"{theirs / ours:.{1 if theirs / ours >= 3 else 2}f}×"
    return Row(work, duration(ours), f"{peer}, {duration(theirs)}", result, target, reached)


def within(work: str, baseline: str, times: list[float], most: float) -> Row:
    """`times` is ours, then the baseline's. The target is to take at most `most` times as long."""
    ours, theirs = times
    result, target = f"{ours / theirs:.2f}× its time", f"at most {most:g}×"
    return Row(work, duration(ours), f"{baseline}, {duration(theirs)}", result, target, ours / theirs <= most)


def under(work: str, seconds: float, most: float | None = None) -> Row:
    target, reached = ("", None) if most is None else (f"under {duration(most)}", seconds <= most)
    return Row(work, duration(seconds), "", "", target, reached)
