"""PyTorch's tensors."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from ...model.tensor import Absence, Array, Engine, Piece, Tensor, Values
from .. import class_name
from ..shared.arrays import Decoder, from_bfloat16, from_table
from ..shared.borrowed import Address, BorrowedValues
from ..shared.fetched import FetchedValues
from ..shared.sliced import DeviceValues, ShardedValues, SlicedValues
from ..shared.sparse import SparseValues

P = ParamSpec("P")
T = TypeVar("T")

_NAMES = {torch.Tensor: "torch.Tensor", torch.nn.Parameter: "torch.Parameter"}
_DEFAULTS = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80, "sci_mode": None}
_NUMPY_DTYPES = frozenset(
    {"bool", "float16", "float32", "float64", "complex64", "complex128"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)


@cache
def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _unobserved(read: Callable[P, T]) -> Callable[P, T]:
    """Out of sight of the user's modes and tracers, which would count, record or fake our own ops."""

    @wraps(read)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if not (
            torch._C._len_torch_dispatch_stack()
            or torch._C._len_torch_function_stack()
            or torch._C._is_tracing()
            or torch._C._are_functorch_transforms_active()
        ):
            return read(*args, **kwargs)
        with ExitStack() as stack:
            for _ in range(torch._C._len_torch_function_stack()):
                stack.enter_context(torch.overrides._pop_mode_temporarily())
            stack.enter_context(_disable_current_modes())
            stack.enter_context(torch._C._DisableFuncTorch())
            stack.callback(torch._C._set_tracing_state, torch._C._get_tracing_state())
            torch._C._set_tracing_state(None)
            return read(*args, **kwargs)

    return call


@_unobserved
def read_tensor(source: Any) -> Tensor:
    tensor = Tensor(class_name(source, _NAMES), None, dtype_name(source.dtype), device=str(source.device))
    tensor.requires_grad = source.requires_grad
    tensor.is_parameter = isinstance(source, torch.nn.Parameter)
    tensor.print_options = _changed_print_options()
    if torch.nn.parameter.is_lazy(source):
        tensor.absence = "uninitialised"
        return tensor
    if source.grad_fn is not None:
        tensor.grad_fn = type(source.grad_fn).__name__
    if source.is_nested:
        _read_nested(source, tensor)
        return tensor
    tensor.shape = tuple([dim if type(dim) is int else str(dim) for dim in source.shape])
    tensor.absence = _absence(source)
    if tensor.absence == "opaque" and type(source) not in _NAMES:
        with suppress(Exception):
            tensor.own_repr = repr(source)
    if tensor.absence:
        return tensor
    if source._is_zerotensor():
        tensor.values = _dense_values(torch.zeros((), dtype=source.dtype).expand(source.shape))
    elif source.layout == torch.strided:
        tensor.values = _dense_values(source)
        tensor.nbytes = tensor.values.cost * source.element_size()
        tensor.identity = partial(_identity, source)
    elif source.is_mkldnn:
        tensor.layout, tensor.values = "mkldnn", _dense_values(source.detach().to_dense())
    else:
        _read_sparse(source, tensor)
    if (source.is_leaf or source.retains_grad) and source.grad is not None:
        tensor.grad = read_tensor(source.grad)
    return tensor


@_unobserved
def _identity(source: Any) -> Hashable:
    view = source.shape, source.stride(), source.dtype, source.is_conj(), source.is_neg()
    return source.device, source.data_ptr(), view


def _changed_print_options() -> dict[str, Any]:
    current = vars(torch._tensor_str.PRINT_OPTS)
    changed = {
        name: current[name] for name, default in _DEFAULTS.items() if current.get(name, default) != default
    }
    if changed.get("threshold") == math.inf:
        changed["threshold"] = 2**63
    return changed


def _absence(source: Any) -> Absence | None:
    if type(source).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return "fake" if torch._subclasses.fake_tensor.is_fake(source) else "opaque"
    if source.is_meta:
        return "meta"
    if torch._C._functorch.is_functorch_wrapped_tensor(source) or torch._is_functional_tensor(source):
        return "traced"
    name = dtype_name(source.dtype)
    if not (name in _NUMPY_DTYPES or source.is_quantized or name.startswith(("bfloat", "float8", "complex"))):
        return "opaque"
    return (
        "deleted"
        if source.layout == torch.strided and not source.is_quantized and _is_freed(source)
        else None
    )


def _is_freed(source: Any) -> bool:
    """Sharded training frees a tensor's storage and keeps its shape."""
    if not (reach := source.numel()) or source._is_zerotensor():
        return False
    if not source.is_contiguous():
        reach = 1 + sum([(n - 1) * step for n, step in zip(source.shape, source.stride())])
    return bool(source.untyped_storage().nbytes() < (source.storage_offset() + reach) * source.element_size())


def _dense_values(source: Any) -> Values:
    name = dtype_name(source.dtype)
    if name in ("quint4x2", "quint2x4"):
        # Several values share a byte, and PyTorch cannot slice them.
        return FetchedValues(source.shape, _unobserved(lambda: source.dequantize().numpy(force=True)))
    if source.is_quantized:
        return SlicedValues(source.shape, lambda box: _dequantized(source, box))
    # Devices cannot reduce uint64, and no wider type holds it.
    if name == "uint64" and not source.is_cpu:
        return SlicedValues(source.shape, _unobserved(lambda box: source[box].numpy(force=True)))
    if not source.is_cpu:
        return device_values(source)
    if source.is_conj() or source.is_neg() or name == "complex32":
        return SlicedValues(
            source.shape, _unobserved(lambda box: _widened(source.detach()[box]).clone().numpy(force=True))
        )
    return BorrowedValues(source, _locate, _decoder(name))


@_unobserved
def _locate(source: Any) -> Address | None:
    if not source.is_cpu or _is_freed(source):
        return None
    name = dtype_name(source.dtype)
    stored = name if name in _NUMPY_DTYPES else f"u{source.element_size()}"
    return Address(source.data_ptr(), tuple(source.shape), source.stride(), stored)


@cache
def _decoder(name: str) -> Decoder | None:
    if name.startswith("float8"):
        patterns = torch.from_numpy(np.arange(256, dtype=np.uint8))
        return from_table(patterns.view(getattr(torch, name)).float().numpy())
    return from_bfloat16 if name == "bfloat16" else None


def _widened(part: Any) -> Any:
    """In a dtype that has reductions, and that NumPy has too."""
    if part.dtype == torch.bool or part.dtype in (torch.float64, torch.complex128):
        return part
    return part.to(
        torch.complex64 if part.is_complex() else torch.float32 if part.is_floating_point() else torch.int64
    )


def device_values(source: Any) -> Values:
    kinds = {"b": source.dtype == torch.bool, "c": source.is_complex(), "f": source.is_floating_point()}
    kind = next((letter for letter, holds in kinds.items() if holds), "i")
    engine = Engine(
        kind,
        cast=lambda part, name: part.to(getattr(torch, name)),
        to_host=lambda part: part.to("cpu", copy=True).numpy(force=True),
        largest=torch.amax,
        float_type="float64" if source.dtype in (torch.float64, torch.complex128) else "float32",
    )
    return _UnobservedValues(source.shape, lambda box: _widened(source.detach()[box]), engine)


class _UnobservedValues(DeviceValues):
    @_unobserved
    def take(self, indices: Sequence[Sequence[int]]) -> Array:
        return super().take(indices)

    def scan(self, work: Callable[[Iterable[Piece]], T]) -> Iterator[tuple[float, T]]:
        return iter(_unobserved(partial(next, super().scan(work), None)), None)


@_unobserved
def _dequantized(source: Any, box: tuple[slice, ...]) -> Array:
    if source.qscheme() == torch.per_tensor_affine:
        return np.asarray(source[box].dequantize().numpy(force=True))
    # PyTorch cannot slice a tensor with a scale for each channel, so the slice is made of its integers.
    stored = torch.empty(0, dtype=getattr(torch, dtype_name(source.dtype)[1:]), device=source.device)
    stored.set_(source.untyped_storage(), source.storage_offset(), source.shape, source.stride())
    axis = source.q_per_channel_axis()
    scales, zeros = source.q_per_channel_scales()[box[axis]], source.q_per_channel_zero_points()[box[axis]]
    part = torch._make_per_channel_quantized_tensor(stored[box].contiguous(), scales, zeros, axis)
    return np.asarray(part.dequantize().numpy(force=True))


def _read_sparse(source: Any, tensor: Tensor) -> None:
    is_coo = source.layout == torch.sparse_coo

    @_unobserved
    def entries() -> tuple[Array, Array]:
        listed = source.detach()
        if not is_coo:
            listed = listed.to(_widened(listed.values()[:0]).dtype).to_sparse_coo()
        coords, values = (
            listed._indices().cpu().clone().numpy(),
            _widened(listed._values()).cpu().clone().numpy(),
        )
        return np.pad(coords, [(0, source.ndim - len(coords)), (0, 0)]), values

    tensor.layout = str(source.layout).removeprefix("torch.").replace("_", " ")
    plain = source.detach()
    parts: tuple[Any, ...]
    if is_coo:
        parts = plain._values(), plain._indices()
    elif source.layout in (torch.sparse_csr, torch.sparse_bsr):
        parts = plain.values(), plain.crow_indices(), plain.col_indices()
    else:
        parts = plain.values(), plain.ccol_indices(), plain.row_indices()
    tensor.stored, tensor.nbytes = parts[0].numel(), sum(part.nbytes for part in parts)
    tensor.values = SparseValues(source.shape, tensor.stored, entries)


def _read_nested(source: Any, tensor: Tensor) -> None:
    """As if padded to its longest member, with the padding masked."""
    members = [member[None] for member in source.detach().unbind()]
    tensor.layout = "nested, shown padded"
    tensor.shape = (len(members), *[max(sizes) for sizes in zip(*(member.shape[1:] for member in members))])
    tensor.nbytes = sum(member.numel() for member in members) * source.element_size()
    tensor.absence = _absence(members[0]) if members else None
    if members and not tensor.absence:
        rest = (0,) * (members[0].ndim - 1)
        shards = [
            ((at, *rest), tuple(member.shape), _dense_values(member)) for at, member in enumerate(members)
        ]
        tensor.values = ShardedValues(shards)
