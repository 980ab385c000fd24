"""Any other array that offers `__array__` or DLPack, such as TensorFlow's or CuPy's."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...model.tensor import Tensor
from ..numpy import read_array
from .sliced import SlicedValues

_DLPACK_CPU = 1


def is_array(obj: Any) -> bool:
    return hasattr(type(obj), "__array__") or hasattr(type(obj), "__dlpack__")


def read_foreign(obj: Any, read: Callable[[Any], Tensor]) -> Tensor:
    """`read` takes the array inside a wrapper whose `__array__` would compute it all, or drop its unit."""
    kind = type(obj).__name__
    if hasattr(type(obj), "magnitude") and hasattr(type(obj), "units"):
        tensor = read(obj.magnitude if is_array(obj.magnitude) else np.asarray(obj.magnitude))
        return replace(tensor, kind=f"{kind} ({obj.units})")
    if hasattr(obj, "__dask_graph__") and not isinstance(obj, Mapping) and obj.__dask_graph__() is not None:
        return replace(read(obj.data if hasattr(type(obj), "data") else obj.values), kind=kind)
    if hasattr(obj, "__dlpack_device__") and obj.__dlpack_device__()[0] != _DLPACK_CPU:
        values = SlicedValues(obj.shape, lambda box: np.from_dlpack(obj[box], device="cpu"))
        dtype = str(getattr(obj.dtype, "name", obj.dtype))
        return Tensor(kind, values.shape, dtype, values, device=str(getattr(obj, "device", "")))
    tensor = read_array(np.asanyarray(obj) if hasattr(obj, "__array__") else np.from_dlpack(obj))
    tensor.kind = kind
    return tensor
