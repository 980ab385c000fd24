"""Arrays that live in a file or a store, and are read by slicing."""

import math
from typing import Any

import numpy as np

from ...model.tensor import Tensor
from .arrays import ArrayValues
from .sliced import SlicedValues


def read_stored(source: Any, kind: str) -> Tensor:
    shape, dtype = tuple(map(int, source.shape)), np.dtype(source.dtype)
    values = SlicedValues(shape, source.__getitem__, source.chunks)
    values.place, values.numeric = "disk", ArrayValues(np.empty(0, dtype)).numeric
    return Tensor(kind, shape, str(dtype), values, math.prod(shape) * dtype.itemsize)
