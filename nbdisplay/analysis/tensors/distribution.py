"""The shape of a tensor's distribution: its histogram, and its frequent values."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...model.summary import Histogram, Partial, Summary
from ...model.tensor import Array, Piece, Values

BINS = 32
EXACT_UP_TO = 2**17
"""Larger tensors get a histogram of a sample."""
_SMALLEST_SAMPLE, _LARGEST_SAMPLE = 2**12, 2**14
_FEW_VALUES = 6
_DOMINANT_SHARE = 0.2
_KEPT_EXTREMES = 4096


def sample_step(size: int) -> int:
    """A stride that shares no factor with the size, so that it cannot fall in step with an axis."""
    if size <= EXACT_UP_TO:
        return 1
    step = size // min(max(size // 1024, _SMALLEST_SAMPLE), _LARGEST_SAMPLE)
    while math.gcd(step, 30 * size) != 1:
        step += 1
    return step


def thinned(extremes: list[Any]) -> list[Any]:
    if len(extremes) <= _KEPT_EXTREMES:
        return extremes
    ordered = sorted(extremes)
    quarter = _KEPT_EXTREMES // 4
    return ordered[:quarter] + ordered[-quarter:]


def real_valued(values: Array) -> Array:
    """Complex values count by magnitude."""
    if values.dtype.kind != "c":
        return values
    with np.errstate(all="ignore"):
        magnitudes: Array = np.abs(values.astype(np.result_type(values, np.complex128)))
    # NumPy takes the magnitude of `inf+nanj` to be infinite.
    return np.where(np.isnan(values), np.nan, magnitudes)


def describe(summary: Summary, found: Partial, values: Values, step: int, repeat: int) -> None:
    """Add the histogram and the frequent values to `summary`."""
    assert found.moments is not None and summary.zeros is not None
    low, high = found.moments.min, found.moments.max
    if isinstance(low, bool) or summary.min == summary.max:
        others = summary.finite - summary.zeros
        pairs = [(type(low)(0), summary.zeros), (summary.max, others)]
        summary.frequent = [pair for pair in pairs if pair[1]]
        return
    if not any(part.size for part in found.sample):
        return
    sample = np.concatenate(found.sample)
    # Wider integers sort faster, and leave room for arithmetic.
    sample = sample.astype(np.int32) if sample.dtype.kind != "f" and sample.itemsize < 4 else sample
    sample.sort()
    if low != high:
        # It is drawn between the tensor's own extremes, which take in a sparse tensor's zeros.
        summary.histogram = _histogram(sample, found.extremes, summary.min, summary.max, sampled=step > 1)
    candidates = _candidates(sample, low, high)
    if candidates == [0]:
        counts = [found.moments.zeros]
    elif step == 1 or not candidates:
        counts = [int(np.count_nonzero(sample == value)) for value in candidates]
    else:
        batches = [batch for _, batch in values.scan(partial(_count, wanted=candidates))]
        counts = [sum(column) for column in zip(*batches)]
    frequent = {value: count * repeat for value, count in zip(candidates, counts)}
    if not values.implicit_zeros:
        summary.frequent = [*frequent.items()]
    elif sum(counts) == found.moments.size:
        summary.frequent = sorted({**frequent, type(low)(0): summary.zeros}.items())


def _histogram(sample: Array, extremes: list[Any], low: Any, high: Any, sampled: bool) -> Histogram:
    edges: Any
    if sample.dtype.kind == "f":
        shares = np.arange(1, BINS, dtype=np.result_type(sample, np.float64)) / BINS
        with np.errstate(all="ignore"):
            # Edges above the minimum keep it in the first bin, however narrow the range.
            edges = (low * (1 - shares) + high * shares).astype(sample.dtype)
            edges = edges.clip(np.nextafter(sample.dtype.type(low), sample.dtype.type(high)), high)
    else:
        # Whole-number bins of equal width, or neighbours would hold different numbers of integers.
        width = -((low - high - 1) // BINS)
        edges = np.array(range(low + width, high + 1, width), sample.dtype)
    below = [0, *sample.searchsorted(edges).tolist(), sample.size]
    counts = [stop - start for start, stop in pairwise(below)]
    if sampled:
        for occupied in set(edges.searchsorted(np.array(extremes, sample.dtype), "right").tolist()):
            counts[occupied] = counts[occupied] or 1
    return Histogram(counts, low, high, sampled)


def _candidates(sample: Array, low: Any, high: Any) -> list[Any]:
    """Every value of a sorted sample if it has few, else those that dominate it."""
    changes = sample[1:] != sample[:-1]
    if np.count_nonzero(changes) < _FEW_VALUES:
        return sorted({low, high, sample[0].item(), *sample[1:][changes].tolist()})
    reach = math.ceil(sample.size * _DOMINANT_SHARE)
    runs = sample[reach:] == sample[:-reach]
    return list(np.unique(sample[reach:][runs]).tolist()) if runs.any() else []


def _count(pieces: Iterable[Piece], wanted: list[Any]) -> list[int]:
    counts = [0] * len(wanted)
    for piece in pieces:
        if piece.engine:
            kept = piece.engine.abs(piece.values) if piece.engine.kind == "c" else piece.values
        else:
            kept = real_valued(piece.values if piece.mask is None else piece.values[~piece.mask])
        for position, value in enumerate(wanted):
            hits = kept == value
            counts[position] += int(hits.sum() if piece.engine else np.count_nonzero(hits))
    return counts
