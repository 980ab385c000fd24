"""The options: their defaults, their checks, and who overrides whom."""

import ast
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any, Literal, NamedTuple

KINDS = ("tensors", "programs", "containers", "modules")


class Options(NamedTuple):
    precision: int = 4
    threshold: int = 1000
    edgeitems: int = 3
    linewidth: int | None = None
    sci_mode: bool | None = None
    stats: bool | Literal["auto"] = "auto"
    auto: tuple[str, ...] = KINDS
    syntax: Literal["compact", "paddle"] = "compact"
    skip_op_callstack: bool = True
    details: bool = False
    scope: str | None = None
    depth: int | None = None
    full: bool = False
    compile_print: bool = False


def _is_count(value: Any, least: int = 0) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool)


def _is_kinds(value: Any) -> bool:
    return isinstance(value, tuple) and all(kind in KINDS for kind in value)


_COUNT = (_is_count, "a whole number, 0 or more")
_FLAG = (_is_flag, "True or False")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "precision": (lambda v: _is_count(v) and v <= 50, "a whole number from 0 to 50"),
    "threshold": _COUNT,
    "edgeitems": _COUNT,
    "linewidth": (lambda v: v is None or _is_count(v, 1), "None or a whole number, 1 or more"),
    "sci_mode": (lambda v: v is None or _is_flag(v), "True, False or None"),
    "stats": (lambda v: _is_flag(v) or (isinstance(v, str) and v == "auto"), "True, False or 'auto'"),
    "auto": (_is_kinds, f"'all' or any of {', '.join(map(repr, KINDS))}"),
    "syntax": (lambda v: isinstance(v, str) and v in ("compact", "paddle"), "'compact' or 'paddle'"),
    "skip_op_callstack": _FLAG,
    "details": _FLAG,
    "scope": (lambda v: v is None or isinstance(v, str), "None or a string"),
    "depth": (lambda v: v is None or _is_count(v), "None or a whole number, 0 or more"),
    "full": _FLAG,
    "compile_print": _FLAG,
}


class OptionError(ValueError, TypeError):
    """An unknown option or a bad value. Catch it as either built-in."""


_session: dict[str, Any] = {}
_scoped: ContextVar[Mapping[str, Any] | None] = ContextVar("nbdisplay_options", default=None)


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    valid = dict(given)
    if "auto" in valid:
        kinds = valid["auto"]
        if isinstance(kinds, str):
            valid["auto"] = KINDS if kinds == "all" else tuple(filter(None, kinds.split(",")))
        elif isinstance(kinds, list | set | frozenset):
            valid["auto"] = tuple(kinds)
    if isinstance(valid.get("threshold"), float) and valid["threshold"] == float("inf"):
        valid["threshold"] = sys.maxsize
    for name, value in valid.items():
        if name not in _RULES:
            raise OptionError(f"unknown option {name!r}; the options are {', '.join(_RULES)}")
        accepts, expected = _RULES[name]
        if not accepts(value):
            raise OptionError(f"{name} must be {expected}, not {given[name]!r}")
    return valid


def chosen(given: Mapping[str, Any]) -> dict[str, Any]:
    """What the user set, in a call, a `with` block or the session: the nearest wins."""
    return {**_session, **(_scoped.get() or {}), **checked(given)}


def set_options(**options: Any) -> None:
    """Set options for the rest of the session. If one is bad, none is set."""
    _session.update(checked(options))


@contextmanager
def options(**options: Any) -> Iterator[None]:
    """Set options inside a `with` block."""
    token = _scoped.set({**(_scoped.get() or {}), **checked(options)})
    try:
        yield
    finally:
        _scoped.reset(token)


def parsed(word: str) -> tuple[str, Any]:
    """An option written as `name=value`, after the magic or on the command line."""
    name, equals, text = word.partition("=")
    if not equals:
        raise ValueError(f"write name=value with no spaces, not {word!r}")
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return name, text
    return name, text if name == "scope" and value is not None else value
