"""PyTorch's checkpoints and `.pt2` archives, read without running anything in them.

`torch.export.load` cannot be used: it unpickles weights and sample inputs, and loads compiled
libraries. Here the weights are mapped, and only the checked graph goes to PyTorch's deserializer.
"""

import io
import json
import pickle
import re
import warnings
import zipfile
from pathlib import Path
from typing import IO, Any

import torch

from ...model.program import Program
from ..formats import LoadError
from ..formats.detect import first_bytes
from ..formats.mapped import map_file, stored_member
from . import plain_data
from .programs import Reader

_REFUSAL = "holds more than weights ({}), and is not read because unpickling can run code"
_OLD_GRAPH = "serialized_exported_program.json"


def load_checkpoint(path: Path) -> Any:
    if first_bytes(path).startswith(b"PK"):
        # PyTorch would map a compressed member's bytes as if they were values.
        with zipfile.ZipFile(path) as archive:
            mappable = all(each.compress_type == zipfile.ZIP_STORED for each in archive.infolist())
        return _unpickled(path, path, mappable)
    with path.open("rb") as file:
        try:
            return _unpickled(path, file)
        except LoadError:
            if file.read(1):
                raise
            # A name that is cut short is no known name, but that is not the cause.
            raise EOFError("it ends too soon") from None


def _unpickled(path: Path, source: Path | IO[bytes], mappable: bool = False) -> Any:
    if torch.__version__ < "2.6":
        raise LoadError(
            path, f"not read: the safe mode of torch {torch.__version__} can run code; 2.6 fixes it"
        )
    try:
        with warnings.catch_warnings(), plain_data.allowed():
            warnings.filterwarnings("ignore", "Detected pickle protocol")
            loaded = torch.load(source, map_location="cpu", weights_only=True, mmap=mappable)
        return plain_data.settled(loaded, {})
    except plain_data.MoreThanData as error:
        raise LoadError(path, _REFUSAL.format(error)) from None
    except pickle.UnpicklingError as error:
        if named := re.search(r"GLOBAL ([\w.]+)", str(error)):
            raise LoadError(path, _REFUSAL.format(named[1])) from None
        raise ValueError(str(error).rpartition("WeightsUnpickler error:")[2]) from error


def load_exported(path: Path) -> Program | dict[str, Program]:
    with zipfile.ZipFile(path) as opened:
        archive = _Archive(path, opened)
        if _OLD_GRAPH in archive.members:
            return archive.program(_OLD_GRAPH, "serialized_state_dict", "serialized_constants")
        names = [found[1] for name in archive.members if (found := re.fullmatch(r"models/(.+)\.json", name))]
        programs = {
            name: archive.program(f"models/{name}.json", f"data/weights/{name}", f"data/constants/{name}")
            for name in names
        }
    if not programs:
        compiled = any(name.startswith("data/aotinductor/") for name in archive.members)
        raise LoadError(
            path, "holds only compiled code, which is not run" if compiled else "holds no program"
        )
    return programs[names[0]] if len(names) == 1 else programs


class _Archive:
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path, self.archive = path, archive
        # Since torch 2.8, all is in one folder.
        in_folder = _OLD_GRAPH not in archive.namelist()
        self.members = {
            each.filename.partition("/")[2] if in_folder else each.filename: each
            for each in archive.infolist()
        }
        self.data = map_file(path, "c")
        self.pickled: set[str] = set()

    def program(self, graph: str, weights: str, constants: str) -> Program:
        from .exported import deserialize  # It imports SymPy, which a checkpoint does not need.

        self.pickled.clear()
        exported = deserialize(self.path, self._read(graph), self._tensors(weights), self._tensors(constants))
        program = Reader(exported).program
        for name, variable in program.blocks[0].vars.items():
            if name in self.pickled and variable.data:
                variable.data.absence, variable.data.device = "pickled", ""
        return program

    def _read(self, name: str) -> bytes:
        return self.archive.read(self.members[name])

    def _tensors(self, stem: str) -> dict[str, Any]:
        if f"{stem}.pt" in self.members:  # Before torch 2.9.
            saved = self._read(f"{stem}.pt")
            return dict(_unpickled(self.path, io.BytesIO(saved))) if saved else {}
        folder = stem.rpartition("/")[0]
        listed = json.loads(self._read(f"{stem}_{folder.rpartition('/')[2]}_config.json"))["config"]
        # Tied weights are one tensor.
        distinct: dict[str, Any] = {}
        tensors = {}
        for name, payload in listed.items():
            if (key := json.dumps(payload)) not in distinct:
                distinct[key] = self._tensor(f"{folder}/{payload['path_name']}", payload)
            tensors[name] = distinct[key]
            if payload["use_pickle"]:
                self.pickled.add(name)
        return tensors

    def _tensor(self, name: str, payload: dict[str, Any]) -> Any:
        from torch._export.serde.serialize import deserialize_scalar_type

        meta, member = payload["tensor_meta"], self.members[name]
        if meta is None:  # A script object or an opaque value.
            return object()
        dtype = deserialize_scalar_type(meta["dtype"])
        sizes, strides = ([each["as_int"] for each in meta[key]] for key in ("sizes", "strides"))
        if payload["use_pickle"] or not member.file_size:
            tensor = torch.empty(sizes, dtype=dtype, device="cpu" if 0 in sizes else "meta")
        else:
            is_stored = member.compress_type == zipfile.ZIP_STORED
            data = stored_member(self.path, self.data, member) if is_stored else bytearray(self._read(name))
            flat = torch.frombuffer(data, dtype=dtype)
            tensor = flat.as_strided(sizes, strides, meta["storage_offset"]["as_int"])
        return torch.nn.Parameter(tensor, meta["requires_grad"]) if payload["is_param"] else tensor
