"""Only the pages under a view of a mapped file are asked for."""

import mmap

import numpy as np
import pytest

from nbdisplay.adapters.shared.prefetch import prefetch

pytestmark = pytest.mark.skipif(not hasattr(mmap, "MADV_WILLNEED"), reason="this system takes no such advice")


class Recording(mmap.mmap):
    def madvise(self, option, start, length):
        self.pages.update(range(start // mmap.PAGESIZE, (start + length - 1) // mmap.PAGESIZE + 1))
        super().madvise(option, start, length)


@pytest.mark.parametrize("order", "CF")
def test_the_pages_are_those_of_the_values(order):
    shape, offset = (mmap.PAGESIZE, 3, mmap.PAGESIZE // 2), 128
    mapping = Recording(-1, offset + 8 * int(np.prod(shape)))
    mapping.pages = set()
    x = np.ndarray(shape, "f8", mapping, offset, order=order)
    where = np.s_[5:40:2, 1:2, -30:]
    prefetch(x[where])
    indices = np.ix_(*(np.arange(length)[cut] for length, cut in zip(shape, where)))
    places = offset + sum(each * stride for each, stride in zip(indices, x.strides))
    assert mapping.pages == set((places // mmap.PAGESIZE).ravel().tolist())
