"""What can be told of a user's model or function without calling it."""

import inspect
from collections import deque
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from .. import framework_of

_EAGER_FRAMEWORKS = ("jax", "mindspore", "paddle", "torch")
_MOST_FUNCTIONS = 200


def _called(obj: Any) -> Any:
    return _called(obj.func) if isinstance(obj, partial) else obj


def name_of(obj: Any) -> str:
    obj = _called(obj)
    if getattr(obj, "__name__", "") in ("forward", "construct") and hasattr(obj, "__self__"):
        obj = obj.__self__
    return str(getattr(obj, "__name__", type(obj).__name__))


def layers_used(obj: Any, layer_class: type) -> dict[str, Any]:
    """The layers that a callable is, is bound to, or names. Its own goes by the empty name."""
    called = _called(obj)
    if isinstance(owner := getattr(called, "__self__", called), layer_class):
        return {"": owner}
    return {name: each for name, each in names_used(obj).items() if isinstance(each, layer_class)}


def names_used(function: Any) -> dict[str, Any]:
    """What a function's free and global names stand for, and what a `partial` of it was given."""
    if isinstance(function, partial):
        given = {f"arg{position}": each for position, each in enumerate(function.args)}
        return {**names_used(function.func), **given, **function.keywords}
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not inspect.isfunction(function):
        return {}
    found = {
        name: function.__globals__[name] for name in _names(function.__code__) if name in function.__globals__
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # Not yet assigned.
            found[name] = cell.cell_contents
    return found


def _names(code: CodeType) -> list[str]:
    nested = [name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each)]
    return [*code.co_names, *nested]


def framework_used(function: Any) -> str | None:
    """The framework that a function's code names, or that of the functions that it calls."""
    pending, seen = deque([function]), {id(function)}
    while pending and len(seen) < _MOST_FUNCTIONS:
        for each in names_used(pending.popleft()).values():
            if (package := _home(each)) in _EAGER_FRAMEWORKS:
                return package
            if inspect.isfunction(each) and id(each) not in seen:
                seen.add(id(each))
                pending.append(each)
    return None


def _home(obj: Any) -> str | None:
    if inspect.ismodule(obj):
        return obj.__name__.partition(".")[0]
    if inspect.isroutine(obj):
        return str(getattr(obj, "__module__", "")).partition(".")[0]
    return framework_of(obj)
