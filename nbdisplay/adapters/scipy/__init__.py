"""SciPy's sparse arrays and matrices."""

from typing import Any

import numpy as np
from scipy import sparse

from ...model.tensor import Array, Tensor
from .. import Adapter
from ..shared.sparse import SparseValues

_BUFFERS = ("data", "indices", "indptr", "offsets")


def read_sparse(source: Any) -> Tensor:
    def entries() -> tuple[Array, Array]:
        listed = source.tocoo(copy=False)
        return np.array(getattr(listed, "coords", None) or (listed.row, listed.col)), listed.data

    shape = tuple(map(int, source.shape))
    tensor = Tensor(type(source).__name__, shape, str(source.dtype), SparseValues(shape, source.nnz, entries))
    tensor.layout, tensor.stored = f"sparse {source.format}", int(source.nnz)
    if source.format in ("csr", "csc", "bsr", "dia"):
        tensor.nbytes = sum(getattr(source, name).nbytes for name in _BUFFERS if hasattr(source, name))
    elif source.format == "coo":
        coords = getattr(source, "coords", None) or (source.row, source.col)
        tensor.nbytes = sum(each.nbytes for each in (source.data, *coords))
    return tensor


ADAPTERS = dict.fromkeys([sparse.sparray, sparse.spmatrix], Adapter("tensors", read_sparse, family=True))
