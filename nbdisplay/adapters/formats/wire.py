"""Takes the weights out of a protocol buffer before it is parsed, since parsing copies them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...model.program import Program
from ...model.tensor import Array
from . import truncated

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_RAW_DATA = 9
_LARGEST_KEPT = 8192
"""Shape inference reads small tensors, such as the target of a reshape."""


class _Field(NamedTuple):
    number: int
    """Zero unless it is a message, a string or a packed list."""
    start: int
    content: int
    stop: int


def without_weights(path: Path, data: Array, graph: int, tensors: int) -> tuple[bytes, dict[int, Array]]:
    """A model without its large `raw_data`, and that data, by each tensor's position in the graph.

    `graph` and `tensors` are the numbers of the fields that lead to them.
    """
    view = data.data
    weights: dict[int, Array] = {}
    position = 0

    def slimmed(start: int, stop: int, route: tuple[int, ...]) -> bytes:
        nonlocal position
        kept: list[bytes | memoryview] = []
        for field in _fields(path, view, start, stop):
            if field.number != route[0]:
                continue
            if len(route) > 1:
                inner = slimmed(field.content, field.stop, route[1:])
                kept += (
                    view[start : field.start],
                    _encoded(route[0] << 3 | _SIZED),
                    _encoded(len(inner)),
                    inner,
                )
                position += len(route) == 2
            elif field.stop - field.content > _LARGEST_KEPT:
                kept.append(view[start : field.start])
                weights[position] = data[field.content : field.stop]
            else:
                continue
            start = field.stop
        return b"".join([*kept, view[start:stop]])

    return slimmed(0, len(view), (graph, tensors, _RAW_DATA)), weights


def with_valid_names(program: Program) -> Program:
    """Protobuf gives bytes, not an error, for a string that is not UTF-8."""
    names: list[Any] = [program.name]
    for block in program.blocks:
        names += block.label, *block.scope_classes.values()
        for variable in block.vars.values():
            names += variable.name, *(variable.shape or ())
        for op in block.ops:
            names += op.type, op.label, op.scope, *op.attrs
    if bytes in set(map(type, names)):
        raise ValueError("a name in it is not UTF-8")
    return program


def _fields(path: Path, view: memoryview, start: int, stop: int) -> Iterator[_Field]:
    while start < stop:
        tag, content = _varint(view, start)
        kind = tag & 7
        if tag < 8 or kind not in (_VARINT, _SIZED, *_FIXED_SIZES):
            raise ValueError(f"byte {start:,} starts no field of a protocol buffer")
        if kind in _FIXED_SIZES:
            end = content + _FIXED_SIZES[kind]
        else:
            value, content = _varint(view, content)
            end = content + value if kind == _SIZED else content
        if end > stop:
            if stop == len(view) and start:
                raise truncated(path, "the model", end, stop)
            raise ValueError(f"the field at byte {start:,} runs past its end")
        yield _Field(tag >> 3 if kind == _SIZED else 0, start, content, end)
        start = end


def _varint(view: memoryview, start: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(view[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError(f"the number at byte {start:,} has no end")


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _encoded(value >> 7)
