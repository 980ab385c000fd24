"""MindSpore's tensors."""

from typing import Any

import mindspore
import numpy as np

from ...model.tensor import Array, Tensor
from .. import class_name
from ..shared.arrays import ArrayValues
from ..shared.sliced import SlicedValues

_NAMES = {mindspore.Tensor: "mindspore.Tensor", mindspore.Parameter: "mindspore.Parameter"}


def read_tensor(source: Any) -> Tensor:
    dims = tuple(source.shape)
    shape = None if dims == (-2,) else tuple(None if dim in (-1, None) else dim for dim in dims)
    tensor = Tensor(class_name(source, _NAMES), shape, str(source.dtype).lower())
    tensor.is_parameter = isinstance(source, mindspore.Parameter)
    tensor.requires_grad = tensor.is_parameter and bool(source.requires_grad)
    if tensor.size is None:
        tensor.absence = "abstract"
    elif source.has_init:
        # Reading it would run its initialiser.
        tensor.absence = "uninitialised"
    else:
        tensor.device, tensor.nbytes = str(source.device).lower(), source.nbytes
        tensor.identity = lambda: id(source)
        if tensor.device.startswith("cpu") and tensor.dtype != "bfloat16":
            tensor.values = ArrayValues(np.asarray(source.asnumpy()))
        else:
            tensor.values = SlicedValues(dims, lambda box: _to_host(source[box] if box else source))
    return tensor


def _to_host(part: Any) -> Array:
    return np.asarray((part.float() if part.dtype == mindspore.bfloat16 else part).asnumpy())
