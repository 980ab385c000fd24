"""Measures how far apart two arrays of one shape are, whatever their dtypes."""

import re
from typing import Any, NamedTuple

import numpy as np

from ...model.diff import Tolerance
from ...model.tensor import Array

EXACT = Tolerance(0.0, 0.0)
# Those of torch.testing.assert_close.
_TOLERANCES = {
    "float16": Tolerance(1e-3, 1e-5),
    "bfloat16": Tolerance(1.6e-2, 1e-5),
    "float32": Tolerance(1.3e-6, 1e-5),
    "float64": Tolerance(1e-7, 1e-7),
    "complex32": Tolerance(1e-3, 1e-5),
    "complex64": Tolerance(1.3e-6, 1e-5),
}
_BYTE_ORDER = re.compile(r"[<>]([fc])(\d+)")
_MANTISSA = re.compile(r"float\d_?e\dm(\d)")
_LOW_BITS = 2**11 - 1


def tolerance_for(dtypes: tuple[str, str], rtol: float | None, atol: float | None) -> Tolerance:
    """What is not given comes from the less precise dtype."""
    default = max(map(_default_tolerance, dtypes))
    return Tolerance(default.rtol if rtol is None else rtol, default.atol if atol is None else atol)


def _default_tolerance(dtype: str) -> Tolerance:
    if match := _BYTE_ORDER.fullmatch(dtype):
        dtype = f"{'float' if match[1] == 'f' else 'complex'}{8 * int(match[2])}"
    if match := _MANTISSA.match(dtype):
        return Tolerance(2.0 ** -(int(match[1]) + 1), 1e-5)
    return _TOLERANCES.get(dtype, _TOLERANCES["float64"] if dtype.startswith(("float", "complex")) else EXACT)


class Gaps(NamedTuple):
    """Of two arrays, position by position."""

    error: Array
    """`|a - b|`, and 0 where a value is not a finite number."""
    scale: Array
    """`|b|`, and 0 there too."""
    odd: Array | None = None
    """True where the two differ in something other than a distance, such as a NaN on one side."""

    def beyond(self, tolerance: Tolerance) -> Array:
        """True at each mismatch."""
        if tolerance.rtol:
            allowed = self.scale * tolerance.rtol
            allowed += tolerance.atol
            far: Array = self.error > allowed
        else:
            far = self.error > (tolerance.atol or 0)
        return far if self.odd is None else far | self.odd


def identical(a: Array, b: Array) -> bool:
    """A quick test, which may say no wrongly, but never yes."""
    comparable = a.dtype == b.dtype and a.dtype.kind in "biufc" and type(a) is type(b) is np.ndarray
    return comparable and a.flat[0] == b.flat[0] and bool((a == b).all())


def gaps(a: Array, b: Array) -> Gaps:
    """The arrays have an axis or more. Call it with NumPy's warnings off."""
    if np.ma.isMaskedArray(a) or np.ma.isMaskedArray(b):
        hidden_a, hidden_b = _hidden(a), _hidden(b)
        hidden = hidden_a | hidden_b
        error, scale, odd = gaps(np.ma.getdata(a), np.ma.getdata(b))
        error[hidden] = scale[hidden] = 0
        return Gaps(error, scale, (hidden_a != hidden_b) | (odd is not None and odd & ~hidden))
    kinds = a.dtype.kind + b.dtype.kind
    if kinds.strip("biufc"):
        return Gaps(np.zeros(a.shape), np.zeros(a.shape), _unequal(a, b))
    if not kinds.strip("biu"):
        return _integer_gaps(a, b)
    error = _distance(a, b, np.float32)
    if error.max() < np.inf:
        return Gaps(error, np.abs(b, dtype=None if b.dtype.kind == "c" else error.dtype))
    finite = np.isfinite(a) & np.isfinite(b)
    if np.isinf(error[finite]).any():
        error = _distance(a, b, np.float64)
    scale = np.abs(b.astype(np.result_type(b, error)))
    error[~finite] = scale[~finite] = 0
    return Gaps(error, scale, ~(finite | (a == b) | ((a != a) & (b != b))))


def _hidden(values: Array) -> Array:
    mask = np.ma.getmaskarray(values)
    return mask != np.zeros((), mask.dtype) if mask.dtype.names else mask


def _distance(a: Array, b: Array, least: Any) -> Array:
    if b.dtype.kind in "iu":
        a, b = b, a
    if a.dtype.kind in "iu" and a.itemsize == 8:
        # A float holds each of the two parts exactly, but not their sum.
        low = a & a.dtype.type(_LOW_BITS)
        difference = np.where(np.abs(a, dtype=float) < 2**53, a - b, (a - low) - b + low)
    else:
        difference = np.subtract(a, b, dtype=np.result_type(a, b, least))
    distance: Array = np.abs(difference, out=difference if difference.dtype.kind == "f" else None)
    return distance


def _integer_gaps(a: Array, b: Array) -> Gaps:
    common = np.result_type(a, b, np.uint8)
    scale = np.abs(b, dtype=np.float64)
    if common.kind == "f":
        # No dtype holds both a negative number and the largest uint64.
        return Gaps(np.abs(a.astype(object) - b.astype(object)), scale)
    # The subtraction may wrap, which the unsigned reading undoes.
    error = np.maximum(a, b, dtype=common) - np.minimum(a, b, dtype=common)
    return Gaps(error.view(f"u{common.itemsize}"), scale)


def _unequal(a: Array, b: Array) -> Array:
    if "O" in (a.dtype.kind, b.dtype.kind):
        return np.array([not same_object(*pair) for pair in zip(a.flat, b.flat)]).reshape(a.shape)
    if a.dtype.names and a.dtype.names == b.dtype.names:
        fields = [gaps(a[name], b[name]).beyond(EXACT).reshape(*a.shape, -1) for name in a.dtype.names]
        return np.asarray(np.concatenate(fields, -1).any(-1))
    if "V" in (a.dtype.kind, b.dtype.kind) and a.dtype != b.dtype:
        return np.ones(a.shape, bool)
    return np.asarray((a != b) & ((a == a) | (b == b)))


def same_object(a: Any, b: Any) -> bool:
    """By their own `==`, where NaN equals itself. What cannot say that it is equal is not."""
    try:
        if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
            return np.shape(a) == np.shape(b) and not _unequal(np.asarray(a), np.asarray(b)).any()
        return a is b or bool(np.all(a == b)) or bool(a != a and b != b)
    except Exception:
        return False
