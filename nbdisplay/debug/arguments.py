"""Turns what the user passed into plain values, symbols and tensors, and checks it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import adapters
from ..model.debug import Symbol, Unsized
from ..model.program import Variable, Verbatim
from ..model.tensor import Tensor
from . import frameworks
from .running import check_scalar

_PLAIN = (str, int, float, bool, type(None), Symbol)
_DEEPEST = 32


def read(value: Any, as_compiled: bool = False, depth: int = 0) -> Any:
    """Containers become plain lists, tuples and dicts. What is no tensor or number becomes its text."""
    if type(value) in _PLAIN:
        return value
    if depth > _DEEPEST:
        raise ValueError(f"the containers are nested more than {_DEEPEST} deep, or one holds itself")
    if host := frameworks.host_of(adapters.framework_of(value)):
        if as_compiled and (seen := host.as_compiled(value)) is not value:
            return read(seen, as_compiled, depth)
        if symbol := host.symbol(value):
            return symbol
    if isinstance(value, Unsized):
        return Unsized(value.kind, read(value.element, as_compiled, depth + 1))
    if isinstance(value, Variable):
        return value.data or Tensor("Variable", value.shape, value.dtype or value.type, absence="abstract")
    if isinstance(value, str):
        return value if isinstance(value, Verbatim) else str(value)
    if isinstance(value, list | tuple):
        items = [read(each, as_compiled, depth + 1) for each in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, np.number | np.bool_):
        value = np.asarray(value)
    if (match := adapters.find(type(value))) and match.adapter.kind == "tensors":
        return match.adapter.read(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {_key(key): read(each, as_compiled, depth + 1) for key, each in value.items()}
    return Verbatim(value)


def _key(key: Any) -> Any:
    return key if type(key) in (str, int, bool) else Verbatim(repr(key))


def check_condition(condition: Any) -> None:
    tensor = condition.tensor if isinstance(condition, Symbol) else condition
    if isinstance(tensor, Tensor):
        check_scalar(tensor)
    elif not isinstance(condition, int | float):
        raise TypeError(f"the condition must be a bool or a scalar tensor, not {named(condition)}")


def named(value: Any) -> str:
    if isinstance(value, Symbol):
        return "a value that is only known at run time"
    return repr(value) if isinstance(value, str | int | float | None) else f"a {type(value).__name__}"
