"""Paddle's eager tensors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any, TypeVar

import numpy as np
import paddle

from ...model.tensor import Array, Engine, Piece, Tensor, Values
from .. import class_name
from ..shared.arrays import Decoder, from_bfloat16, from_table
from ..shared.borrowed import Address, BorrowedValues
from ..shared.sliced import DeviceValues
from ..shared.sparse import SparseValues
from .common import dtype_name

T = TypeVar("T")

_PARAMETER = paddle.base.framework.EagerParamBase
_NAMES = {paddle.Tensor: "paddle.Tensor", _PARAMETER: "paddle.Parameter"}
_DEFAULTS = {"precision": 8, "threshold": 1000, "edgeitems": 3, "linewidth": 80, "sci_mode": False}


def read_tensor(source: Any) -> Tensor:
    tensor = Tensor(class_name(source, _NAMES), tuple(source.shape), dtype_name(source.dtype))
    tensor.requires_grad = not source.stop_gradient
    tensor.is_parameter = isinstance(source, _PARAMETER)
    current = paddle.tensor.to_string.DEFAULT_PRINT_OPTIONS
    tensor.print_options = {
        name: getattr(current, name)
        for name, default in _DEFAULTS.items()
        if getattr(current, name) != default
    }
    if (
        not source._is_initialized()
        and not source.is_sparse()
        and (tensor.size or tensor.dtype == "undefined")
    ):
        tensor.absence = "uninitialised"
    elif source.is_sparse():
        _read_sparse(source, tensor)
    elif source.is_dense() and tensor.size:
        tensor.values = _dense_values(source)
        tensor.nbytes = tensor.values.cost * source.element_size()
        tensor.identity = lambda: (source.data_ptr(), source.dtype, *source.shape, *source.strides)
    elif tensor.size:
        tensor.absence = "opaque"
    if tensor.values:
        tensor.device = str(source.place).removeprefix("Place(").removesuffix(")")
    if tensor.requires_grad and not source.is_leaf:
        tensor.grad_fn = source.grad_fn.name()
    elif tensor.requires_grad and (grad := source._grad_ivar()) is not None:
        tensor.grad = read_tensor(grad)
    return tensor


def _dense_values(source: Any) -> Values:
    if source.place.is_cpu_place():
        return BorrowedValues(source, _locate, _decoder(dtype_name(source.dtype)))
    return device_values(source)


def _locate(source: Any) -> Address | None:
    if not source._is_initialized() or not source.place.is_cpu_place():
        return None
    dtype = dtype_name(source.dtype)
    stored = "uint16" if dtype == "bfloat16" else "uint8" if dtype.startswith("float8") else dtype
    return Address(source.data_ptr(), tuple(source.shape), tuple(source.strides), stored)


@cache
def _decoder(dtype: str) -> Decoder | None:
    if dtype.startswith("float8"):
        with paddle.base.dygraph.guard(paddle.CPUPlace()):
            return from_table(
                paddle.to_tensor(np.arange(256, dtype="uint8")).view(dtype).astype("float32").numpy()
            )
    return from_bfloat16 if dtype == "bfloat16" else None


def device_values(source: Any) -> Values:
    dtype = dtype_name(source.dtype)
    kind = "b" if dtype == "bool" else "c" if "complex" in dtype else "f" if "float" in dtype else "i"
    wide = "int64" if kind == "i" else "float32" if kind == "f" and dtype != "float64" else dtype
    float_type = "float32" if wide in ("float32", "complex64") else "float64"

    def cut(box: tuple[slice, ...]) -> Any:
        return (source.detach()[box] if box else source.detach()).astype(wide)

    engine = Engine(kind, paddle.cast, lambda part: part.numpy(), paddle.max, float_type, paddle.abs)
    return _EagerValues(source.shape, cut, engine)


class _EagerValues(DeviceValues):
    """In static mode, an op would be added to the user's program instead of being run."""

    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        with _eagerly():
            return super().take(indices)

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        with _eagerly():
            results = list(super().scan(work))
        return iter(results)


def _eagerly() -> Any:
    return nullcontext() if paddle.in_dynamic_mode() else paddle.base.dygraph.guard()


def _read_sparse(source: Any, tensor: Tensor) -> None:
    def entries() -> tuple[Array, Array]:
        listed = (
            source.detach() if source.is_sparse_coo() else source.detach().to_sparse_coo(len(source.shape))
        )
        coords, stored = listed.indices().numpy(), listed.values()
        values = _dense_values(stored).take([range(n) for n in stored.shape]) if coords.size else np.empty(0)
        return np.pad(coords, [(0, len(source.shape) - len(coords)), (0, 0)]), values

    tensor.layout = "sparse coo" if source.is_sparse_coo() else "sparse csr"
    tensor.stored = int(np.prod(source.values().shape)) if source.nnz() else 0
    tensor.values = SparseValues(source.shape, tensor.stored, entries)
