"""NumPy arrays."""

from typing import Any

import numpy as np

from ...model.tensor import Array, Tensor
from .. import Adapter, class_name
from ..shared.arrays import ArrayValues, identity_of
from ..shared.prefetch import mapping_of

_NAMES: dict[type, str] = {np.ndarray: "ndarray"}
_DEFAULTS = {"precision": 8, "threshold": 1000, "edgeitems": 3, "linewidth": 75}
# `str(dtype)` is slow enough to show in the time that a small array takes.
_DTYPE_NAMES = {np.dtype(code): str(np.dtype(code)) for code in "?bhilqBHILQefdFD"}


def read_array(array: Array) -> Tensor:
    mask = None
    plain = np.asarray(array)
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(array) if array.mask is not np.ma.nomask else None
    values = ArrayValues(plain, mask=mask)
    if plain.base is not None and mapping_of(plain) is not None:
        values.place = "disk"
    dtype = _DTYPE_NAMES.get(plain.dtype) or str(plain.dtype)
    tensor = Tensor(class_name(array, _NAMES), plain.shape, dtype, values, values.cost * plain.itemsize)
    tensor.identity = identity_of(plain) if mask is None else None
    tensor.print_options = changed_print_options()
    return tensor


def changed_print_options() -> dict[str, Any]:
    current: Any = np.get_printoptions()
    changed = {name: current[name] for name, default in _DEFAULTS.items() if current[name] != default}
    if current["suppress"]:
        changed["sci_mode"] = False
    return changed


_ARRAY = Adapter("tensors", read_array, wanted=lambda array: array.dtype.kind != "O")
ADAPTERS = {np.ndarray: _ARRAY, np.ma.MaskedArray: _ARRAY, np.memmap: _ARRAY}
