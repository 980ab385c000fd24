"""MindIR's tensors, attribute values and types, in today's encoding and in that of MindSpore 1."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from mindspore.train.mind_ir_pb2 import AttributeProto, TensorProto

from ...model.program import Dim, Float32, Literal, Variable, Verbatim
from ...model.tensor import Array, Tensor
from ..shared.arrays import from_bfloat16
from ..shared.fetched import FetchedValues

TensorReader = Callable[[Any], Tensor]

_A = AttributeProto
_RENAMED = {"float": "float32", "double": "float64"}
_DTYPES = {code: _RENAMED.get(name.lower(), name.lower()) for name, code in TensorProto.DataType.items()}
_UNREADABLE = ("undefined", "string", "qint4x2")
_KINDS = {code: name.lower() for name, code in _A.AttributeType.items()}
_MONADS = {"umonad": "U", "iomonad": "IO"}
_OLD_TOKEN = re.compile(r"(?:Tuple|List)\[|\]|[^,\[\]]+")
_UNKNOWN_RANK = -2
_CHECKED_AT_ONCE = 4096


def dtype_name(code: int) -> str:
    return _DTYPES.get(code, f"type{code}")


def _shape(dims: Any) -> tuple[Dim, ...] | None:
    return None if _UNKNOWN_RANK in dims else tuple([dim if dim >= 0 else None for dim in dims])


def read_tensor(source: Any) -> Tensor:
    tensor = Tensor("mindir.TensorProto", _shape(source.dims), dtype_name(source.data_type))
    if source.external_data.location:
        tensor.absence, tensor.location = "external", source.external_data.location
    elif source.compression_type or source.data_type not in _DTYPES or tensor.dtype in _UNREADABLE:
        tensor.absence = "opaque"
    elif tensor.size is None or (tensor.size and not source.HasField("raw_data")):
        tensor.absence = "abstract"
    else:
        stored = np.dtype("uint16" if tensor.dtype == "bfloat16" else tensor.dtype)
        tensor.nbytes = tensor.size * stored.itemsize
        # Measuring the bytes copies them, so a large tensor is checked when it is read.
        if tensor.nbytes <= _CHECKED_AT_ONCE and len(source.raw_data) != tensor.nbytes:
            tensor.absence = "damaged" if source.raw_data else "abstract"
        else:
            tensor.values = FetchedValues(tuple(source.dims), lambda: _to_array(source, stored))
    return tensor


def _to_array(source: Any, stored: np.dtype[Any]) -> Array:
    data = source.raw_data
    if len(data) != math.prod(source.dims) * stored.itemsize:
        raise ValueError(f"the data of tensor {source.name!r} does not fit its shape {list(source.dims)}")
    array = np.frombuffer(data, stored)
    return (from_bfloat16(array) if source.data_type == TensorProto.BFLOAT16 else array).reshape(source.dims)


def read_value(source: Any, read: TensorReader) -> Any:
    """An attribute or a constant."""
    form, _, layout = source.ref_attr_name.partition(":")
    kind = layout.lower() if form == "Monad" else "none" if form == "none" else _KINDS[source.type]
    if kind in _MONADS:
        return Verbatim(_MONADS[kind])
    if kind in ("none", "type_null"):
        return None
    if kind == "dict":
        return {entry.name: read_value(entry.values[0], read) for entry in source.values if entry.values}
    if kind in ("tuple", "list", "name_space") or source.values:
        members = [read_value(each, read) for each in source.values]
        return members if kind == "list" else tuple(members)
    if kind == "functor":
        arguments = [read_value(each, read) for each in source.functor.values]
        return {source.functor.name: arguments}
    items = [_tensor_value(each, form, read) for each in source.tensors] or _scalars(source, kind)
    if "[" in layout:
        return _nested(layout, items)
    return items[0] if len(items) == 1 else tuple(items) if items else Verbatim(kind)


def _tensor_value(source: Any, form: str, read: TensorReader) -> Any:
    """A dtype is written as a tensor with no data."""
    if form == "type" or not (source.dims or source.HasField("raw_data") or source.HasField("external_data")):
        return Verbatim(dtype_name(source.data_type))
    tensor = read(source)
    if tensor.shape != () or tensor.values is None:
        return tensor
    number = tensor.values.take(()).item()
    return Literal(Float32(number) if tensor.dtype == "float32" else number, tensor.dtype)


def _scalars(source: Any, kind: str) -> list[Any]:
    def stored(one: str, many: str) -> list[Any]:
        return [getattr(source, one)] if source.HasField(one) else list(getattr(source, many))

    integers = stored("i", "ints")
    if kind == "bool":
        integers = list(map(bool, integers))
    elif kind == "uint64":
        integers = [number % 2**64 for number in integers]
    texts = [text.decode(errors="backslashreplace") for text in stored("s", "strings")]
    return [*integers, *map(Float32, stored("f", "floats")), *stored("d", "doubles"), *texts]


def _nested(layout: str, flat: list[Any]) -> Any:
    """MindSpore 1 lists the items flat, beside a layout such as `Tuple[value1,List[value2,],]`."""
    opened: list[tuple[str, list[Any]]] = [("", [])]
    waiting = flat[::-1]
    for token in _OLD_TOKEN.findall(layout):
        if token.endswith("["):
            opened.append((token, []))
        elif token == "]" and len(opened) > 1:
            opener, items = opened.pop()
            opened[-1][1].append(items if opener == "List[" else tuple(items))
        elif token[-1].isdigit() and waiting:
            opened[-1][1].append(waiting.pop())
        else:
            opened[-1][1].append(Verbatim(token))
    return opened[0][1][0] if opened[0][1] else tuple(opened[-1][1])


def tensor_type(source: Any) -> Variable:
    return Variable("", _shape(source.dims), dtype_name(source.data_type))


def read_type(source: Any) -> Variable:
    """The type that a node's `shape` attribute gives, as a Variable with no name."""
    kind, layout = _KINDS[source.type], source.ref_attr_name.partition(":")[2]
    if layout:
        return _old_type(_nested(layout, list(map(tensor_type, source.tensors))))
    if kind == "tensors" and source.tensors:
        return tensor_type(source.tensors[0])
    if kind in ("tuple", "list"):
        if source.seq_info.is_dyn_len:
            item = read_type(source.seq_info.tuple_elem_item)
            return Variable("", item.shape, item.dtype, "sequence")
        return Variable("", type=kind, members=tuple(map(read_type, source.values)))
    if kind == "scalar" and source.tensors:
        return Variable("", type=dtype_name(source.tensors[0].data_type))
    if kind.endswith("closure"):
        return Variable("", type="function")
    return Variable("", type="monad" if kind in _MONADS else "" if kind == "undefined" else kind)


def _old_type(parsed: Any) -> Variable:
    if isinstance(parsed, list | tuple):
        return Variable("", type="tuple", members=tuple(map(_old_type, parsed)))
    return (
        parsed
        if type(parsed) is Variable
        else Variable("", type="monad" if "Monad" in parsed else str(parsed))
    )
