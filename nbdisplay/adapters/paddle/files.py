"""Saved Paddle programs, in both IRs, with the weights beside them. Paddle's mode is never switched.

Paddle's C++ readers trust their input and crash on a bad reference, so references are checked first.
"""

import ctypes
import json
import struct
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import paddle
from paddle.base import core
from paddle.base.proto import framework_pb2

from ...model.program import Program, Variable
from ...model.tensor import Array, Tensor
from ..formats import LoadError
from ..formats.external import ExternalFiles
from ..formats.mapped import byte_count, stored_tensor
from . import legacy, pir
from .common import dtype_name

_KIND = "paddle.Tensor"
_TENSOR_TYPES = ("DENSE_TENSOR", "LOD_TENSOR")


def load_legacy(path: Path) -> Program:
    saved = path.read_bytes()
    _check_blocks(framework_pb2.ProgramDesc.FromString(saved))
    desc = core.ProgramDesc(saved)
    # Paddle's own wrappers can be built only in static mode, and the reader needs little of them.
    blocks = [_wrapped(desc.block(idx)) for idx in range(desc.num_blocks())]
    return _with_weights(legacy.read_program(SimpleNamespace(blocks=blocks)), path)


def _wrapped(block: Any) -> SimpleNamespace:
    return SimpleNamespace(
        desc=block,
        idx=block.id,
        parent_idx=block.parent,
        vars={each.name(): SimpleNamespace(desc=each) for each in block.all_vars()},
        ops=[SimpleNamespace(desc=block.op(position)) for position in range(block.op_size())],
    )


def _check_blocks(program: Any) -> None:
    if not program.blocks or not program.IsInitialized():
        raise ValueError("a required field is missing")
    count = len(program.blocks)
    for idx, block in enumerate(program.blocks):
        if block.idx != idx or not -1 <= block.parent_idx < idx or block.forward_block_idx >= count:
            raise ValueError(f"block {idx} is misnumbered")
        for op in block.ops:
            for attr in op.attrs:
                bodies = [attr.block_idx] if attr.type == framework_pb2.BLOCK else attr.blocks_idx
                if bodies and not all(0 < body < count for body in bodies):
                    raise ValueError(f"{op.type} runs a block that is missing")


def load_pir(path: Path) -> Program:
    saved = json.loads(path.read_bytes())
    if not hasattr(core, "deserialize_pir_program"):
        raise LoadError(path, f"reading a PIR program needs Paddle 3, and this is {paddle.__version__}")
    _check_values(saved["program"], set())
    program = paddle.pir.Program()
    try:
        core.deserialize_pir_program(str(path), program)
    except Exception:
        # Paddle aborts the process if a half-built program is ever freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(program))
        raise
    return _with_weights(pir.read_program(program), path)


def _check_values(owner: dict[str, Any], made: set[int]) -> None:
    """An operand is the number of a result or of a block's argument, or 0 if it is absent."""
    for region in owner.get("regions", ()):
        for block in region["blocks"]:
            made.update(each["#"] for each in (*block["args"], *block.get("kwargs", ())))
            for op in block["ops"]:
                if any(each["%"] and each["%"] not in made for each in op.get("I", ())):
                    raise ValueError(f"{op['#']} reads a value that nothing makes")
                made.update(each["%"] for each in (op["O"] if isinstance(op["O"], list) else [op["O"]]))
                _check_values(op, made)


def _with_weights(program: Program, path: Path) -> Program:
    """They are in one file, in the order of their names, or in the oldest models in one file each."""
    weights = {
        name: variable
        for block in reversed(program.blocks)
        for name, variable in block.vars.items()
        if variable.persistable and variable.type in _TENSOR_TYPES
    }
    files = ExternalFiles(path)
    is_old = path.name == "__model__"
    for location in ["__params__", "params"] if is_old else [f"{path.stem}.pdiparams"]:
        if (data := files.data(location)) is not None:
            _attach([weights[name] for name in sorted(weights)], data)
            return program
    for name, variable in weights.items() if is_old else ():
        if (data := files.data(name)) is not None:
            _attach([variable], data)
    return program


def _attach(variables: list[Variable], data: Array) -> None:
    """The file has no names, so it is trusted only if every shape in it is the expected one."""
    try:
        tensors = _saved_tensors(data)
    except Exception:  # Protobuf has errors of its own.
        tensors = []
    if [each.shape for each in tensors] != [each.shape for each in variables]:
        tensors = [Tensor(_KIND, each.shape, each.dtype or "", absence="damaged") for each in variables]
    for variable, tensor in zip(variables, tensors):
        variable.data = tensor
        if not variable.is_parameter:
            # A saved legacy program no longer says which of its weights were trained.
            variable.is_parameter, variable.trainable = True, None


def _saved_tensors(data: Array) -> list[Tensor]:
    """Each is a version, levels of offsets, another version, a description, and then its values."""
    tensors, position = [], 0
    while position < len(data):
        (levels,) = struct.unpack_from("<4xQ", data.data, position)
        position += 12
        for _ in range(levels):
            position += 8 + struct.unpack_from("<Q", data.data, position)[0]
        (length,) = struct.unpack_from("<4xI", data.data, position)
        start = position + 8 + length
        desc = framework_pb2.VarType.TensorDesc.FromString(data.data[start - length : start])
        dtype, shape = dtype_name(core.VarDesc.VarType(desc.data_type)), tuple(desc.dims)
        position = start + byte_count(dtype, shape)
        tensors.append(stored_tensor(_KIND, data[start:position], dtype, shape))
    return tensors
