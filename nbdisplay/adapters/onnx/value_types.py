"""ONNX's types: tensors, and the sequences, optionals and maps that hold them."""

from collections.abc import Container
from typing import Any, NamedTuple

from ...model.program import TENSOR, Dim, Variable
from .tensors import dtype_name

SPARSE = "sparse"


class ValueType(NamedTuple):
    """The fields of a Variable that follow its name."""

    shape: tuple[Dim, ...] | None = None
    dtype: str | None = None
    type: str = ""


UNTYPED = ValueType()


def read_value_info(source: Any) -> Variable:
    return Variable(source.name, *read_type(source.type))


def read_type(source: Any, symbols: Container[str] | None = None) -> ValueType:
    """Inference invents a symbol for each unknown size. Such a one is kept only if it is in `symbols`."""
    kind = source.WhichOneof("value")
    if kind is None:
        return UNTYPED
    inner = getattr(source, kind)
    if kind in ("tensor_type", "sparse_tensor_type"):
        shape = tuple([_dim(dim, symbols) for dim in inner.shape.dim]) if inner.HasField("shape") else None
        if shape is None and not inner.elem_type:
            return UNTYPED
        return ValueType(shape, dtype_name(inner.elem_type), TENSOR if kind == "tensor_type" else SPARSE)
    if kind == "opaque_type":
        return ValueType(type=f"opaque {'.'.join(filter(None, [inner.domain, inner.name]))}".rstrip())
    if kind == "map_type":
        holder, held = f"map<{dtype_name(inner.key_type)}>", read_type(inner.value_type, symbols)
    else:
        holder, held = kind.removesuffix("_type"), read_type(inner.elem_type, symbols)
    return held._replace(type=holder if held.type in ("", TENSOR) else f"{holder} {held.type}")


def _dim(dim: Any, symbols: Container[str] | None) -> Dim:
    if dim.HasField("dim_value"):
        return int(dim.dim_value) if dim.dim_value >= 0 else None
    symbol: str = dim.dim_param
    is_invented = symbols is not None and symbol.startswith("unk__") and symbol not in symbols
    return None if is_invented else symbol or None
