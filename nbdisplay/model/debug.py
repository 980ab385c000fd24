"""A call of a debug op, in a form that a compiled or saved program can carry as one string."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from .program import Verbatim
from .tensor import Array, Tensor

PRINT, ASSERT, TIMESTAMP = "print", "assert_", "timestamp"
DEFAULT_SUMMARIZE = 3
ATTRIBUTE = "nbdisplay_call"
"""The attribute of a framework's op that holds the encoded call."""
IN_BRANCH = "_in_branch"
"""Ends the names of the ops for `torch.cond` and its kin, whose bodies silently lose an ordered effect."""


@dataclass(slots=True, eq=False)
class Symbol:
    """A framework's value, which a program can take as an operand."""

    tensor: Tensor
    source: Any
    """What its framework knows it by."""
    is_number: bool = False
    """Whether it stands for a Python number."""


@dataclass(slots=True, eq=False)
class Unsized:
    """A sequence whose length is not known until the program runs."""

    kind: Literal["list", "tuple"]
    element: Any


@dataclass(slots=True, frozen=True)
class Slot:
    """The place of an operand among a call's values."""

    position: int
    dtype: str


@dataclass(slots=True, eq=False)
class Embedded:
    """A constant array that travels inside the call, where no framework can round it."""

    array: Array
    dtype: str


class Site(NamedTuple):
    """Where a call is written. It holds no directory, since programs get saved and shared."""

    key: str
    place: str
    code: str

    def failure(self) -> str:
        """The first line of a failed assertion's error."""
        return f"assertion failed at {self.place}" + (f": {self.code}" if self.code else "")


class Call(NamedTuple):
    op: str
    values: tuple[Any, ...]
    """Strings, numbers and tensors, in lists, tuples and dicts. An assertion's first is its condition."""
    site: Site
    summarize: int = DEFAULT_SUMMARIZE
    output_stream: str | None = None
    first_n: int | None = None

    def encode(self) -> str:
        """Its tensors must be slots, or embedded."""
        return json.dumps(self._replace(values=tuple(map(_encoded, self.values))), separators=(",", ":"))


def map_leaves(convert: Callable[[Any], Any], value: Any) -> Any:
    """The same plain lists, tuples and dicts, with each leaf converted, in order."""
    kind = type(value)
    if kind is list or kind is tuple:
        return kind([map_leaves(convert, each) for each in value])
    if kind is dict:
        return {key: map_leaves(convert, each) for key, each in value.items()}
    return convert(value)


def leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, value)
    return found


def _encoded(value: Any) -> Any:
    if isinstance(value, Slot):
        return ["slot", value.position, value.dtype]
    if isinstance(value, Embedded):
        file = io.BytesIO()
        np.save(file, value.array, allow_pickle=False)
        return ["array", base64.b64encode(file.getvalue()).decode(), value.dtype]
    if isinstance(value, Verbatim):
        return ["code", value]
    if isinstance(value, list | tuple):
        return [type(value).__name__, *map(_encoded, value)]
    if isinstance(value, dict):
        return ["dict", *([_encoded(key), _encoded(each)] for key, each in value.items())]
    return value


_DECODERS: dict[str, Callable[..., Any]] = {
    "slot": lambda position, dtype: Slot(int(position), str(dtype)),
    "array": lambda data, dtype: Embedded(np.load(io.BytesIO(base64.b64decode(data))), str(dtype)),
    "code": Verbatim,
    "list": lambda *items: list(map(_decoded, items)),
    "tuple": lambda *items: tuple(map(_decoded, items)),
    "dict": lambda *items: {_decoded(key): _decoded(each) for key, each in items},
}


def _decoded(value: Any) -> Any:
    return _DECODERS[value[0]](*value[1:]) if isinstance(value, list) else value


@lru_cache(256)
def decode(text: str) -> Call:
    """The text may come from a file, so anything may be wrong with it."""
    try:
        op, values, site, *settings = json.loads(text)
        return Call(op, tuple(map(_decoded, values)), Site(*site), *settings)
    except (ValueError, TypeError, LookupError, EOFError, RecursionError) as error:
        raise ValueError(f"this is not a call of an nbdisplay debug op: {text[:80]!r}") from error
