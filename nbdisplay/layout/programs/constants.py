"""Attribute values and constant operands, as code."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from ...document import line_text
from ...model.program import Block, Enumerated, Float32, Literal, Variable, Verbatim
from ...model.tensor import Array, Tensor
from ...settings import Options
from .. import wording
from ..tensors.numbers import item_text
from .weights import short_values

_SIMPLE = frozenset({bool, int, float, type(None)})
_DEEPEST = 16
_MOST_VALUES = 256
_Speller = Callable[[Any, int, int], str]


def is_empty(value: Any) -> bool:
    return value is None or (type(value) in (str, list, tuple, dict, bytes) and not value)


def constant_text(value: Any, room: int, depth: int = 0) -> str:
    """`room` is about how many characters it may take; what does not fit is counted."""
    kind = type(value)
    if kind in _SIMPLE:
        return repr(value)
    if kind is list or kind is tuple:
        return _sequence_text(value, room, depth)
    if kind is Float32:
        return _float32_text(value) if value else repr(value)
    if kind is Literal:
        return f"{constant_text(value.value, room, depth)}:{wording.short_dtype(value.dtype)}"
    if kind is Verbatim:
        return wording.short_dtype(value) if len(value) < 24 else wording.clipped(value, room)
    if kind is Enumerated:
        return wording.short_dtype(value.name)
    if kind is Variable:
        return str(value.name)
    if kind is Block:
        return f"block {value.idx}"
    if kind is Tensor:
        return _tensor_text(value, room)
    if kind is slice:
        ends = (value.start, value.stop, value.step)[: 2 if value.step is None else 3]
        return ":".join(["" if end is None else constant_text(end, room, depth + 1) for end in ends])
    if kind is dict:
        return "{" + _joined(value.items(), len(value), room, depth, _pair_text) + "}"
    if kind is np.ndarray:
        return _array_text(value, room, depth)
    return item_text(value.item() if isinstance(value, np.generic) else value, room)


@lru_cache(1024)
def _float32_text(value: float) -> str:
    return repr(float(str(np.float32(value))))


def _sequence_text(items: list[Any] | tuple[Any, ...], room: int, depth: int) -> str:
    if len(items) * 8 <= room and _SIMPLE.issuperset(map(type, items)):
        return repr(items)
    joined = _joined(items, len(items), room, depth, constant_text)
    return f"[{joined}]" if type(items) is list else f"({joined}{',' if len(items) == 1 else ''})"


def _joined(items: Iterable[Any], length: int, room: int, depth: int, spell: _Speller) -> str:
    texts: list[str] = []
    for item in items:
        if room <= 0 or depth >= _DEEPEST:
            texts.append(f"… {length - len(texts):,} more")
            break
        texts.append(spell(item, max(room, 24), depth + 1))
        room -= len(texts[-1]) + 2
    return ", ".join(texts)


def _pair_text(pair: tuple[Any, Any], room: int, depth: int) -> str:
    return f"{item_text(pair[0])}: {constant_text(pair[1], room, depth)}"


def _array_text(array: Array, room: int, depth: int) -> str:
    text = wording.tensor_type(wording.short_dtype(str(array.dtype)), array.shape)
    return f"{text}({constant_text(array.tolist(), room, depth)})" if array.size * 4 <= room else text


def _tensor_text(tensor: Tensor, room: int) -> str:
    text = wording.tensor_type(wording.short_dtype(tensor.dtype), tensor.shape)
    shown = short_values(tensor, Options(), min(room // 4, _MOST_VALUES))
    return f"{text}({line_text(shown)})" if shown else text
