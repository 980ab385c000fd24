"""The safetensors format: a JSON header, then each tensor's bytes.

The `safetensors` package copies what it reads, and needs a framework for bfloat16 and float8.
"""

import json
from pathlib import Path

from ...model.tensor import Array, Tensor
from . import LoadError
from .mapped import in_natural_order, map_file, part, stored_array, stored_tensor

_LONGEST_HEADER = 100_000_000
_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F4": "float4_e2m1fn",
    "F6_E2M3": "float6_e2m3fn",
    "F6_E3M2": "float6_e3m2fn",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def load(path: Path) -> dict[str, Array | Tensor]:
    data = map_file(path)
    length = int.from_bytes(data[:8].tobytes(), "little")
    if length > _LONGEST_HEADER:
        raise ValueError(f"a header of {length:,} bytes is over the format's limit")
    header = json.loads(part(path, data, 8, length, "the header").tobytes())
    header.pop("__metadata__", None)
    entries = sorted(header.items(), key=lambda entry: entry[1]["data_offsets"])
    size = max((entry["data_offsets"][1] for _, entry in entries), default=0)
    body = part(path, data, 8 + length, size, "the file")
    if extra := len(data) - 8 - length - size:
        raise ValueError(f"{extra:,} bytes follow the last tensor")

    tensors: dict[str, Array | Tensor] = {}
    position = 0
    for name, entry in entries:
        start, stop = entry["data_offsets"]
        if start != position:
            raise ValueError(f"{name!r} does not start where the tensor before it ends")
        if entry["dtype"] not in _DTYPES:
            raise LoadError(path, f"{name!r} has the unknown dtype {entry['dtype']!r}")
        stored = body[start:stop], _DTYPES[entry["dtype"]], entry["shape"]
        array = stored_array(*stored)
        tensors[name] = stored_tensor("safetensors", *stored) if array is None else array
        position = stop
    return in_natural_order(tensors)
