"""Finds stretches of a sequence that repeat back to back."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

_PERIODS_TRIED = 12
_LONGEST_PERIOD = 2000


class Repeat(NamedTuple):
    start: int
    period: int
    times: int


def find_repeats(
    keys: list[int], weights: Sequence[int], least: int, identity: Callable[[int, int], Hashable]
) -> list[Repeat]:
    """Repeats from left to right, the longest at each start, whose later copies weigh at least `least`.

    Equal keys only suggest a repeat. `identity(start, stop)` decides whether two stretches are the same.
    """
    following = _next_occurrences(keys)
    repeats = []
    start = 0
    while start < len(keys):
        best = Repeat(start, 1, 1)
        for period in _periods(keys, following, start):
            if best.times > 1 and period % best.period == 0 and 2 * period <= best.period * best.times:
                continue
            times = _times(keys, start, period, identity)
            if times > 1 and period * times > best.period * best.times:
                best = Repeat(start, period, times)
        if sum(weights[start : start + best.period]) * (best.times - 1) >= least:
            repeats.append(best)
        start += best.period * best.times
    return repeats


def _next_occurrences(keys: Sequence[int]) -> list[int]:
    following = [len(keys)] * len(keys)
    latest: dict[int, int] = {}
    for position, key in enumerate(keys):
        if key in latest:
            following[latest[key]] = position
        latest[key] = position
    return following


def _periods(keys: list[int], following: Sequence[int], start: int) -> Iterator[int]:
    """The distances at which the keys from `start` come again, in full."""
    other = start
    for _ in range(_PERIODS_TRIED):
        other = following[other]
        period = other - start
        if other + period > len(keys) or period > _LONGEST_PERIOD:
            return
        if keys[other - 1] == keys[other + period - 1] and keys[start:other] == keys[other : other + period]:
            yield period


def _times(keys: list[int], start: int, period: int, identity: Callable[[int, int], Hashable]) -> int:
    unit, first = keys[start : start + period], identity(start, start + period)
    stop = start + period
    while keys[stop : stop + period] == unit and identity(stop, stop + period) == first:
        stop += period
    return (stop - start) // period
