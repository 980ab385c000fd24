"""Tells which format a file is in, or why it is in none, without importing a framework."""

import errno
import mmap
import re
import stat
import zipfile
from pathlib import Path
from typing import NamedTuple

from . import LoadError, parsing


class Format(NamedTuple):
    what: str
    endings: tuple[str, ...]
    module: str
    """Its reader's module, under `adapters`."""
    reader: str = "load"
    needs: str = ""
    """The module to import, then the package that provides it, if that has another name."""


NPY = Format("a NumPy array", (".npy",), "formats.npy", "load_array")
NPZ = Format("a NumPy archive", (".npz",), "formats.npy", "load_archive")
SAFETENSORS = Format("a safetensors file", (".safetensors",), "formats.safetensors")
SHARDS = Format("an index of shards", (".index.json",), "formats.shards")
TORCH = Format("a PyTorch checkpoint", (".pt", ".pth", ".bin"), "torch.files", "load_checkpoint", "torch")
PT2 = Format("a torch.export archive", (".pt2",), "torch.files", "load_exported", "torch")
ONNX = Format("an ONNX model", (".onnx",), "onnx.files", needs="onnx")
MINDIR = Format("a MindIR model", (".mindir",), "mindspore.files", needs="mindspore")
PDMODEL = Format(
    "a Paddle program", (".pdmodel", "__model__"), "paddle.files", "load_legacy", "paddle paddlepaddle"
)
PIR = Format("a Paddle PIR program", (".json",), "paddle.files", "load_pir", "paddle paddlepaddle")
FORMATS = (ONNX, PDMODEL, SHARDS, PIR, MINDIR, PT2, NPY, NPZ, SAFETENSORS, TORCH)

_HEAD = 512
_SIGNATURES = {
    rb"\x93NUMPY": NPY,
    rb'.{4}\0{4}\s*\{\s*["}]': SAFETENSORS,
    rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19": TORCH,
    rb"\n.[\d.]+\x12.MindSpore": MINDIR,
    rb"\n[\x80-\xff]*[\0-\x7f]\x08\0\x10\xff": PDMODEL,
    rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]": ONNX,
    rb'\{"base_code"': PIR,
}
_JSON_KEYS = {b'"base_code"': PIR, b'"weight_map"': SHARDS}
# A protocol buffer may give its fields in any order, so these need not start as usual.
_FREE_FORM = (ONNX, MINDIR, PDMODEL)
_UNREADABLE = {
    rb"version https://(git-lfs|hawser)\.github\.com/spec/": (
        "a Git LFS pointer, not the file itself; `git lfs pull` fetches it"
    ),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)": "a web page, as a failed download leaves, not a model",
    rb"\x1f\x8b\x08|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar": (
        "a compressed file or a tar archive; unpack it first"
    ),
    rb"\x80[\x02-\x05][\x95}\](c]": "a pickle, which is not read because unpickling can run code",
    rb"\x89HDF": "an HDF5 file; open it with h5py, and show its datasets",
    rb"GGUF": "a GGUF file, which nbdisplay does not read",
}


def format_of(path: Path) -> Format:
    """The content decides. A name that promises another format is an error."""
    head = first_bytes(path)
    named = _named(path)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        found: Format | None = _archive_format(path)
    else:
        found = next((each for start, each in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)
    if found is None:
        for start, reason in _UNREADABLE.items():
            if re.match(start, head, re.DOTALL):
                raise LoadError(path, reason)
        if path.suffix == ".pdiparams":
            raise LoadError(path, "Paddle weights without their names; open the .json or .pdmodel beside it")
        if named is None:
            endings = ", ".join(ending for each in FORMATS for ending in each.endings)
            raise LoadError(path, f"not a kind of file that nbdisplay reads ({endings})")
        if named in _JSON_KEYS.values():
            return _json_format(path, named)
        if named not in _FREE_FORM:
            raise LoadError(path, f"truncated, damaged or not {named.what} (it does not start as one)")
        return named
    # `.pt`, `.bin` and `.json` are used for many things, so they promise nothing.
    if named not in (found, None, TORCH, PIR):
        raise LoadError(path, f"holds {found.what}, not {named.what}; rename it to {found.endings[0]}")
    return found


def first_bytes(path: Path) -> bytes:
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        inside = sorted(each.name for each in path.iterdir() if _named(each) not in (None, PIR))
        hint = f"; name a file in it, such as {inside[0]}" if inside else ", not a file"
        raise IsADirectoryError(errno.EISDIR, f"Is a directory{hint}", str(path))
    if not stat.S_ISREG(mode):
        raise LoadError(path, "a pipe or a device, which cannot be mapped; save it to a file first")
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if not head:
        raise LoadError(path, "the file is empty")
    return head


def _named(path: Path) -> Format | None:
    return next((each for each in FORMATS if path.name.lower().endswith(each.endings)), None)


def _json_format(path: Path, named: Format) -> Format:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        for key, found in _JSON_KEYS.items():
            if text.find(key) >= 0:
                return found
    key = next(key for key, each in _JSON_KEYS.items() if each is named)
    raise LoadError(path, f"truncated, damaged or not {named.what} (it has no {key.decode()})")


def _archive_format(path: Path) -> Format:
    with parsing(path, "a zip archive"):
        members = _zip_members(path)
    # An index that does not start at the first byte is that of an archive inside this one.
    if members is None or min((each.header_offset for each in members), default=0):
        raise LoadError(path, "truncated: it starts as a zip archive, but the index at its end is missing")
    names = [each.filename for each in members]
    inner = {name.partition("/")[2] for name in names}
    if "archive_format" in inner or "serialized_exported_program.json" in names:
        return PT2
    if "constants.pkl" in inner:
        raise LoadError(path, "a TorchScript archive, which is not read because loading it runs its code")
    if "data.pkl" in inner:
        return TORCH
    if not names or any(name.endswith(".npy") for name in names):
        return NPZ
    raise LoadError(path, "a zip archive that holds no NumPy arrays or PyTorch data; unpack it first")


def _zip_members(path: Path) -> list[zipfile.ZipInfo] | None:
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        return archive.infolist()
