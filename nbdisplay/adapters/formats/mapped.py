"""Tensors over the bytes of a mapped file, in NumPy's dtypes and in narrower ones."""

import math
import re
import struct
import zipfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...model.tensor import Array, Tensor, Values
from ..shared.arrays import ArrayValues, from_bfloat16, from_table
from . import truncated
from .flat import FlatValues

_NATIVE = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")
# The bits of the exponent and of the fraction, and the exponent's bias.
_SMALL_FLOATS = {
    "float8e4m3fn": (4, 3, 7),
    "float8e4m3fnuz": (4, 3, 8),
    "float8e5m2": (5, 2, 15),
    "float8e5m2fnuz": (5, 2, 16),
    "float4e2m1": (2, 1, 1),
    "float4e2m1fn": (2, 1, 1),
}
_LOCAL_HEADER = struct.Struct("<4s22xHH")


def map_file(path: Path, mode: Literal["r", "c"] = "r") -> Array:
    """The file's bytes. Tensors are views of this one mapping, which holds one descriptor."""
    return np.memmap(path, np.uint8, mode)


def part(path: Path, data: Array, start: int, length: int, what: str) -> Array:
    if start < 0 or length < 0:
        raise ValueError(f"{what} has a negative offset or size")
    if start + length > len(data):
        raise truncated(path, what, start + length, len(data))
    return data[start : start + length]


def stored_member(path: Path, data: Array, member: zipfile.ZipInfo) -> Array:
    """The bytes of an uncompressed member of the zip archive that `data` maps."""
    header = part(path, data, member.header_offset, _LOCAL_HEADER.size, member.filename)
    magic, name_size, extra_size = _LOCAL_HEADER.unpack(header.data)
    if magic != b"PK\x03\x04":
        raise ValueError(f"{member.filename} is not where the archive's index says")
    start = member.header_offset + _LOCAL_HEADER.size + name_size + extra_size
    return part(path, data, start, member.file_size, member.filename)


def byte_count(dtype: str, shape: Sequence[int]) -> int:
    if not all(type(dim) is int and dim >= 0 for dim in shape):
        raise ValueError(f"{list(shape)} is not a shape")
    return -(-math.prod(shape) * _bits(dtype) // 8)


def _bits(dtype: str) -> int:
    width = re.search(r"\d+", dtype)
    return int(width[0]) if width else 8


def stored_array(data: Array, dtype: str, shape: Sequence[int]) -> Array | None:
    """`data` as little-endian values in row-major order, if NumPy has the dtype."""
    if (needed := byte_count(dtype, shape)) != len(data):
        raise ValueError(f"{dtype}{list(shape)} takes {needed:,} bytes, not {len(data):,}")
    return data.view(np.dtype(dtype).newbyteorder("<")).reshape(shape) if _NATIVE.fullmatch(dtype) else None


def stored_tensor(kind: str, data: Array, dtype: str, shape: Sequence[int]) -> Tensor:
    """The same for any dtype. The values are decoded a piece at a time."""
    data = np.asarray(data)
    array = stored_array(data, dtype, shape)
    values = _narrow_values(data, dtype, shape) if array is None else ArrayValues(array)
    if values is None:
        return Tensor(kind, tuple(shape), dtype, nbytes=len(data), absence="opaque")
    values.place = "disk"
    return Tensor(kind, tuple(shape), dtype, values, len(data))


def _narrow_values(data: Array, dtype: str, shape: Sequence[int]) -> Values | None:
    if dtype == "bfloat16":
        return ArrayValues(data.view("<u2").reshape(shape), from_bfloat16)
    table, bits = _numbers(dtype.replace("_", "")), _bits(dtype)
    if table is None:
        return None
    if bits == 8:
        return ArrayValues(data.reshape(shape), from_table(table))
    # Each byte holds several values, the first in its lowest bits.
    by_byte = table[np.arange(256)[:, None] >> np.arange(0, 8, bits) & 2**bits - 1]

    def read(start: int, stop: int) -> Array:
        first, skipped = divmod(start, 8 // bits)
        numbers: Array = by_byte.take(data[first : -(-stop * bits // 8)], axis=0).reshape(-1)
        return numbers[skipped : skipped + stop - start]

    return FlatValues(shape, table.dtype, read)


@cache
def _numbers(dtype: str) -> Array | None:
    """The number that each bit pattern of a narrow type stands for."""
    if dtype.startswith("float8e8m0"):
        return np.append(np.ldexp(1.0, np.arange(-127, 128)), np.nan).astype(np.float32)
    if dtype in ("int2", "int4", "uint2", "uint4"):
        half = 2 ** (_bits(dtype) - 1)
        codes = np.arange(2 * half, dtype=np.int8)
        return codes if dtype[0] == "u" else (codes ^ half) - half
    if dtype not in _SMALL_FLOATS:
        return None
    exponent_bits, fraction_bits, bias = _SMALL_FLOATS[dtype]
    exponent, fraction = np.divmod(np.arange(2 ** (exponent_bits + fraction_bits)), 2**fraction_bits)
    positive = np.ldexp(fraction / 2**fraction_bits + (exponent > 0), np.maximum(exponent, 1) - bias)
    if dtype == "float8e5m2":
        positive[-4:] = np.inf, np.nan, np.nan, np.nan
    elif dtype == "float8e4m3fn":
        positive[-1] = np.nan
    numbers = np.concatenate([positive, -positive]).astype(np.float32)
    if dtype.endswith("uz"):
        numbers[len(positive)] = np.nan
    return numbers


def in_natural_order(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """Layer 2 before layer 10, for formats that do not keep the order in which names were given."""

    def padded(name: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)

    return {name: tensors[name] for name in sorted(tensors, key=padded)}
