"""Ops that print, assert and read the clock each time a program runs, compiled or not."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, ParamSpec, TypeVar

from ..adapters.shared.compilable import Compilable
from ..layout.debug import description
from ..model.debug import ASSERT, DEFAULT_SUMMARIZE, PRINT, TIMESTAMP
from . import arguments, frameworks, staging, streams

__all__ = ["assert_", "describe", "print", "register_ops", "timestamp"]

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _op(function: Callable[_P, _R]) -> Compilable[_P, _R]:
    return Compilable(function, frameworks.host_of)


@_op
def print(
    *values: Any,
    summarize: int = DEFAULT_SUMMARIZE,
    output_stream: str | None = None,
    first_n: int | None = None,
) -> None:
    """Print strings, numbers, tensors and containers of them, every time the program gets here.

    Args:
        summarize: how many items to show at each end of a tensor's axes, or -1 for all.
        output_stream: "stdout", "stderr", "log(info)", "log(warning)", "log(error)" or "file://path".
            By default a notebook gets the rich view, and anything else stderr.
        first_n: print only the first so many times that this line runs.
    """
    streams.check(output_stream)
    limit = -1 if first_n is None else _count("first_n", first_n)
    staging.perform(
        PRINT,
        arguments.read(values),
        summarize=_count("summarize", summarize),
        output_stream=output_stream,
        first_n=None if limit < 0 else limit,
    )


@_op
def assert_(condition: Any, *data: Any, summarize: int = DEFAULT_SUMMARIZE) -> None:
    """Stop the program if the scalar `condition` is false when it gets here.

    The error holds the calling line and `data`: of each tensor, its statistics and its first
    `summarize` entries, or all of them for -1.
    """
    values = arguments.read((condition, *data))
    arguments.check_condition(values[0])
    staging.perform(ASSERT, values, summarize=_count("summarize", summarize))


@_op
def timestamp() -> Any:
    """The float64 seconds since the epoch, at the moment when the program gets here."""
    return staging.perform(TIMESTAMP, ())


@_op
def describe(value: Any) -> str:
    """What the compiler knows of `value`, as in `Tensor(shape:(-1, 3), dtype:int8, value:UnknownValue)`."""
    return description(arguments.read(value, as_compiled=True))


def register_ops() -> None:
    """Teach the ops to the frameworks imported so far. A saved program that uses them needs that to load."""
    frameworks.imported_hosts()


def _count(name: str, value: Any) -> int:
    expected = f"{name} must be a constant whole number, 0 or more, or -1 for no limit"
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{expected}, not {arguments.named(value)}")
    if int(value) < -1:
        raise ValueError(f"{expected}, not {value}")
    return int(value)


register_ops()
