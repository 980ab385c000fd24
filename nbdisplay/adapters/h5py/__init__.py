"""HDF5 datasets."""

from typing import Any

import h5py

from ...model.tensor import Tensor
from .. import Adapter
from ..shared.stored import read_stored


def read_dataset(source: Any) -> Tensor:
    if not source:
        raise ValueError("the HDF5 file of this dataset is closed")
    if source.shape is None:
        return Tensor("h5py.Dataset", None, str(source.dtype), absence="uninitialised")
    return read_stored(source, "h5py.Dataset")


ADAPTERS = {h5py.Dataset: Adapter("tensors", read_dataset, wanted=bool)}
