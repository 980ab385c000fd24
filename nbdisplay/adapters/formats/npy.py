"""NumPy's `.npy` and `.npz`. Arrays of objects are pickles, and are never read."""

import io
import math
import zipfile
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from ...model.tensor import Array, Tensor
from . import LoadError, parsing
from .detect import NPZ
from .flat import FlatValues
from .mapped import byte_count, map_file, part, stored_member

_SMALL_BYTES = 2**24
"""How much of an archive is read at once, which checks its checksums and gives plain arrays."""
_LONGEST_HEADER = 2**20


class _Header(NamedTuple):
    shape: tuple[int, ...]
    order: Literal["C", "F"]
    dtype: np.dtype[Any]
    size: int

    @property
    def nbytes(self) -> int:
        return byte_count("uint8", self.shape) * self.dtype.itemsize

    def array(self, path: Path, data: Array, what: str) -> Array:
        values = part(path, data, self.size, self.nbytes, what)
        if not self.nbytes:
            return np.empty(self.shape, self.dtype)
        return values.view(self.dtype).reshape(self.shape, order=self.order)


def _read_header(file: IO[bytes]) -> _Header:
    major, _ = npy_format.read_magic(file)
    length = int.from_bytes(file.read(2 if major == 1 else 4), "little")
    if major not in (1, 2, 3) or length > _LONGEST_HEADER:
        raise ValueError(f"a header of version {major} and {length:,} bytes")
    text = file.read(length)
    if len(text) < length:
        raise ValueError("the header is cut short")
    # NumPy has no public reader for version 3, which differs from 2 only in being UTF-8.
    text = text.decode().encode("ascii", "backslashreplace") if major == 3 else text
    shape, column_major, dtype = npy_format.read_array_header_2_0(
        io.BytesIO(len(text).to_bytes(4, "little") + text), max_header_size=_LONGEST_HEADER
    )
    return _Header(shape, "F" if column_major else "C", dtype, file.tell())


def load_array(path: Path) -> Array:
    with path.open("rb") as file:
        header = _read_header(file)
    if header.dtype.hasobject:
        raise LoadError(path, "holds Python objects, which are not read because unpickling can run code")
    return header.array(path, map_file(path), "the array")


def load_archive(path: Path) -> dict[str, Array | Tensor]:
    # It stays open while a compressed member may still be read, and closes when none is left.
    archive = zipfile.ZipFile(path)
    data, allowance = map_file(path), _SMALL_BYTES
    arrays: dict[str, Array | Tensor] = {}
    for member in archive.infolist():
        name = member.filename.removesuffix(".npy")
        if name == member.filename:
            continue
        with archive.open(member) as file:
            header = _read_header(file)
            if header.dtype.hasobject:
                arrays[name] = Tensor("ndarray", header.shape, str(header.dtype), absence="pickled")
            elif member.file_size <= allowance or not header.nbytes:
                allowance -= member.file_size
                file.seek(0)
                whole = np.frombuffer(bytearray(file.read(member.file_size)), np.uint8)
                arrays[name] = header.array(path, whole, repr(name))
            elif member.compress_type == zipfile.ZIP_STORED:
                arrays[name] = header.array(path, stored_member(path, data, member), repr(name))
            else:
                arrays[name] = _compressed(path, archive, member, header)
    return arrays


def _compressed(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo, header: _Header) -> Tensor:
    if header.size + header.nbytes > member.file_size:
        raise ValueError(f"{member.filename} is shorter than its {math.prod(header.shape):,} values")
    file, itemsize = archive.open(member), header.dtype.itemsize

    def read(start: int, stop: int) -> Array:
        with parsing(path, NPZ.what):
            file.seek(header.size + start * itemsize)
            return np.frombuffer(file.read((stop - start) * itemsize), header.dtype, stop - start)

    values = FlatValues(header.shape, header.dtype, read, header.order == "F")
    return Tensor("ndarray", header.shape, str(header.dtype), values, header.nbytes)
