"""Range, mean and spread of finite values: fast in float32, yet accurate at any offset or scale."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...model.summary import Moments
from ...model.tensor import Array, Engine

# Short dot products keep float32 error low, and keep BLAS from waking its threads.
_ROW = 1024
_FEW = 8 * _ROW
_ONES = {kind: np.ones((_ROW, 1), kind) for kind in "fd"}
# Squares of magnitudes in these ranges neither overflow nor vanish.
_SAFE_FLOAT32 = (1e-10, 1e16)
_SAFE_FLOAT64 = (1e-130, 1e140)


def measure(flat: Array, low: Any, high: Any) -> Moments:
    """The moments of a non-empty vector of finite values, whose range is known."""
    size = flat.size
    if low == high:
        return Moments(size, low, high, low, 0.0, 0.0, size if low == 0 else 0)
    magnitude = max(-low, high)
    if flat.dtype.kind != "f" and flat.itemsize > 4 and magnitude < 2**31:
        flat = flat.astype(np.int32)  # Processors convert these to floats several at a time.
    zeros = int(np.count_nonzero(flat == 0)) if low <= 0 <= high else 0
    base: Any = 0
    unit: Any = 1.0
    if flat.dtype.kind != "f":
        if magnitude > 2**53:
            # The distance from the minimum is exact in wrapping arithmetic.
            flat, base = flat.view(np.uint64) - np.uint64(low % 2**64), low
        flat = flat.astype(np.float32 if magnitude <= 2**24 and size >= _FEW else np.float64)
    elif flat.itemsize > 8 or not _SAFE_FLOAT64[0] < magnitude < _SAFE_FLOAT64[1]:
        base, unit = _nearest_zero(low, high), _unit(magnitude)
        flat = ((flat - base) / unit).astype(np.float64)
    elif flat.itemsize < 4 or size < _FEW or not _SAFE_FLOAT32[0] < magnitude < _SAFE_FLOAT32[1]:
        flat = flat.astype(np.float64, copy=False)

    mean, variance = _mean_and_variance(flat)
    if variance < 0.25 * mean * mean:
        # The subtraction above cancelled digits: measure again around the mean.
        centre = flat.dtype.type(mean)
        mean, variance = _mean_and_variance(flat - centre)
        if base == 0:
            base = float(centre) * unit
        else:
            mean += float(centre)
    return Moments(size, low, high, base, mean * unit, math.sqrt(max(variance, 0.0)) * unit, zeros)


def measure_on_device(flat: Any, engine: Engine) -> Moments:
    """As `measure`, for a device that may have no float64: always centre and scale first."""
    size, low, high = flat.shape[0], flat.min().item(), flat.max().item()
    zeros = int((flat == 0).sum())
    base = _nearest_zero(low, high)
    if engine.kind in "fc":
        # Devices flush tiny numbers to zero, and some divide by multiplying with the inverse.
        limit = 2.0**100 if engine.float_type == "float32" else 2.0**1000
        unit = min(max(_unit(max(-low, high)), 1 / limit), limit)
    else:
        unit = _unit(high - low)
    # An array as the offset: a Python integer may not fit the device's default type.
    shifted = flat - (flat.min() if low > 0 else flat.max()) if base else flat
    scaled = engine.cast(shifted, engine.float_type) / unit
    mean = _sum_on_device(scaled, engine) / size
    variance = _sum_on_device((scaled - mean) ** 2, engine) / size
    return Moments(size, low, high, base, mean * unit, math.sqrt(variance) * unit, zeros)


def _sum_on_device(flat: Any, engine: Engine) -> float:
    """Short rows are summed there, and their sums here: one long float32 sum may drift."""
    whole = flat.shape[0] - flat.shape[0] % _ROW
    total = engine.to_host(flat[:whole].reshape([-1, _ROW]).sum(1)).sum(dtype=np.float64) if whole else 0
    return float(total + (flat[whole:].sum().item() if whole < flat.shape[0] else 0))


def of_flags(size: int, trues: int) -> Moments:
    share = trues / size
    return Moments(size, trues == size, trues > 0, 0, share, math.sqrt(share * (1 - share)), size - trues)


def merge(parts: Sequence[Moments]) -> Moments:
    if len(parts) == 1:
        return parts[0]
    sizes, lows, highs, bases, offsets, stds, zeros = zip(*parts)
    size, low, high = sum(sizes), min(lows), max(highs)
    base, unit = _nearest_zero(low, high), _unit(max(-low, high))
    means = [float((each - base) / unit + offset / unit) for each, offset in zip(bases, offsets)]
    mean = math.fsum([each * n for each, n in zip(means, sizes)]) / size
    squares = [(float(std / unit) ** 2 + (each - mean) ** 2) * n for each, std, n in zip(means, stds, sizes)]
    std = math.sqrt(math.fsum(squares) / size)
    return Moments(size, low, high, base, mean * unit, std * unit, sum(zeros))


def _nearest_zero(low: Any, high: Any) -> Any:
    """The point of a range from which no distance within it can overflow."""
    return low if low > 0 else high if high < 0 else 0


def _unit(magnitude: Any) -> Any:
    """A power of two near `magnitude`, so that dividing by it is exact."""
    if isinstance(magnitude, np.longdouble):
        return np.ldexp(np.longdouble(0.5), np.frexp(magnitude)[1])
    return math.ldexp(0.5, math.frexp(magnitude)[1])


def _mean_and_variance(flat: Array) -> tuple[float, float]:
    whole = 0 if flat.size < _FEW else flat.size - flat.size % _ROW
    total = squares = 0.0
    if whole:
        rows = flat[:whole].reshape(-1, 1, _ROW)
        total = float(np.add.reduce(rows @ _ONES[flat.dtype.char], None, np.float64))
        squares = float(np.add.reduce(rows @ rows.reshape(-1, _ROW, 1), None, np.float64))
    if whole < flat.size:
        rest = flat[whole:].astype(np.float64, copy=False)
        total += float(np.add.reduce(rest))
        squares += float(rest @ rest)
    mean = total / flat.size
    return mean, squares / flat.size - mean * mean
