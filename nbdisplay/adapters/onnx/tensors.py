"""ONNX's tensors, dense and sparse. Their values are read on demand, and external files never."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...model.tensor import Array, Tensor
from ..shared.fetched import FetchedValues
from ..shared.sparse import SparseValues

TensorReader = Callable[[Any], Tensor]

_KNOWN = frozenset(helper.get_all_tensor_dtypes())
_PACKED_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4": 4, "float6": 6}
_CHECKED_AT_ONCE = 4096


@cache
def dtype_name(code: int) -> str:
    if code == onnx.TensorProto.STRING:
        return "string"
    if code in _KNOWN:
        return str(helper.tensor_dtype_to_np_dtype(code))
    return f"type{code}" if code else "undefined"


@cache
def bits_of(code: int) -> int:
    """The room that one number takes in `raw_data`."""
    packed = _PACKED_BITS.get(dtype_name(code).partition("_")[0])
    return packed or 8 * int(helper.tensor_dtype_to_np_dtype(code).itemsize)


def describe(kind: str, dims: Any, code: int) -> Tensor:
    """A tensor's type and size, without its values."""
    shape = tuple(dims[:])
    if shape and min(shape) < 0:
        return Tensor(kind, tuple([dim if dim >= 0 else None for dim in shape]), dtype_name(code))
    tensor = Tensor(kind, shape, dtype_name(code))
    if code in _KNOWN and code != onnx.TensorProto.STRING:
        tensor.nbytes = -(-math.prod(shape) * bits_of(code) // 8)
    return tensor


def read_tensor(source: Any) -> Tensor:
    tensor = describe("onnx.TensorProto", source.dims, source.data_type)
    size = tensor.size
    if source.data_location == source.EXTERNAL:
        tensor.absence = "external"
        tensor.location = next((each.value for each in source.external_data if each.key == "location"), "")
    elif size is None or source.data_type not in _KNOWN or source.HasField("segment"):
        tensor.absence = "opaque"
    elif size:
        if (held := _held(source, tensor)) == 0:
            tensor.absence = "abstract"
        elif held is not None and held != _expected(source, tensor):
            tensor.absence = "damaged"
        else:
            numeric = tensor.dtype != "string"
            tensor.values = FetchedValues(source.dims[:], partial(_to_array, source), numeric)
    return tensor


def _is_raw(source: Any) -> bool:
    return bool(source.HasField("raw_data") and source.data_type != source.STRING)


def _held(source: Any, tensor: Tensor) -> int | None:
    """The bytes or entries that it stores; None where counting them would copy a large tensor."""
    if _is_raw(source):
        return len(source.raw_data) if (tensor.nbytes or 0) <= _CHECKED_AT_ONCE else None
    return len(getattr(source, helper.tensor_dtype_to_field(source.data_type)))


def _expected(source: Any, tensor: Tensor) -> int | None:
    if _is_raw(source) or (tensor.nbytes and bits_of(source.data_type) in (2, 4)):
        return tensor.nbytes
    return math.prod(source.dims) * (2 if "complex" in tensor.dtype else 1)


def _to_array(source: Any) -> Array:
    if source.data_type == source.STRING:
        return strings(source.string_data, source.dims)
    try:
        return np.asarray(numpy_helper.to_array(source))
    except ValueError:
        raise ValueError(f"the data of tensor {source.name!r} does not fit its shape {source.dims}") from None


def text_of(encoded: bytes) -> str | bytes:
    """ONNX asks for UTF-8, but custom ops keep any bytes in a string."""
    try:
        return encoded.decode()
    except UnicodeDecodeError:
        return encoded


def strings(encoded: Any, dims: Any) -> Array:
    return np.array([text_of(bytes(each)) for each in encoded], object).reshape(tuple(dims))


def read_sparse(source: Any, read: TensorReader = read_tensor) -> Tensor:
    stored, indices = read(source.values), read(source.indices)
    tensor = describe("onnx.SparseTensorProto", source.dims, source.values.data_type)
    tensor.layout, tensor.stored = "sparse coo", stored.size
    tensor.nbytes = (stored.nbytes or 0) + (indices.nbytes or 0)
    dims = tuple(source.dims)

    def entries() -> tuple[Array, Array]:
        if not stored.size:
            return np.empty((len(dims), 0), np.int64), np.empty(0, np.float32)
        # Either a row of coordinates for each value, or its position in the flattened tensor.
        where = np.asarray(indices)
        return where.T if where.ndim == 2 else np.array(np.unravel_index(where, dims)), np.asarray(stored)

    if stored.size and (absent := stored if stored.absence else indices).absence:
        tensor.absence, tensor.location = absent.absence, absent.location
    elif tensor.size is None or tensor.dtype == "string":
        tensor.absence = "opaque"
    elif stored.size and indices.shape not in ((stored.size,), (stored.size, len(dims))):
        tensor.absence = "damaged"
    else:
        tensor.values = SparseValues(dims, stored.size or 0, entries)
    return tensor
