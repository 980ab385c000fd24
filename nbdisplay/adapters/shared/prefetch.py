"""Asks the system for just the pages that a small part of a mapped file lies on.

Left alone, it reads hundreds of kilobytes around each row that is touched, and one row at a time.
"""

import mmap
from typing import Any

import numpy as np

from ...model.tensor import Array

_MOST_RUNS = 4096


def mapping_of(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return array if isinstance(array, mmap.mmap) else None


def prefetch(part: Array) -> None:
    """Does nothing for an array that is not a view of a mapped file, or is too large to gain."""
    mapping = mapping_of(part)
    if (
        mapping is None
        or not part.size
        or min(part.strides, default=0) < 0
        or not hasattr(mmap, "MADV_WILLNEED")
    ):
        return
    starts = np.array([part.ctypes.data - np.frombuffer(mapping, np.uint8, 1).ctypes.data])
    run = part.itemsize
    for stride, length in sorted(zip(part.strides, part.shape)):
        if stride <= run + mmap.PAGESIZE:
            run += stride * (length - 1)
        elif starts.size * length > _MOST_RUNS:
            return
        else:
            starts = np.add.outer(starts, np.arange(length) * stride).ravel()
    for start in starts.tolist() if starts.size > 1 else ():
        lead = start % mmap.PAGESIZE
        mapping.madvise(mmap.MADV_WILLNEED, start - lead, lead + run)
