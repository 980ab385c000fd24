"""What running a program needs in every framework."""

import inspect
import traceback
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from ...model.program import Dim, Program, Variable
from ...model.source import Frame
from ...model.trace import Run
from .. import framework_of
from .frames import user_frame

_EAGER_FRAMEWORKS = ("jax", "mindspore", "paddle", "torch")
_MOST_FUNCTIONS = 200
_LISTED = 12


def names_used(function: Any) -> dict[str, Any]:
    """What a function's free and global names stand for."""
    while isinstance(function, partial):
        function = function.func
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
            home = (
                each.__name__
                if inspect.ismodule(each)
                else getattr(each, "__module__", "")
                if inspect.isroutine(each)
                else framework_of(each)
            )
            if (package := str(home).partition(".")[0]) in _EAGER_FRAMEWORKS:
                return package
            if inspect.isfunction(each) and id(each) not in seen:
                seen.add(id(each))
                pending.append(each)
    return None


def failure(program: Program, error: Exception) -> Run:
    """For an error that the code between ops may have raised."""
    frames = [
        Frame(frame.f_code.co_filename, line, frame.f_code.co_name, None)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return Run(program, error=error, error_source=user_frame(frames))


def bind(
    function: Any, name: str, inputs: Sequence[Any], named_inputs: Mapping[str, Any]
) -> inspect.BoundArguments:
    try:
        signature = inspect.signature(function)
    except ValueError:  # A builtin.
        signature = inspect.signature(lambda *args, **kwargs: None)
    try:
        return signature.bind(*inputs, **named_inputs)
    except TypeError as error:
        raise TypeError(f"{error}; {name} takes ({', '.join(signature.parameters)})") from None


def named_arguments(
    function: Any, name: str, inputs: Sequence[Any], named_inputs: Mapping[str, Any]
) -> dict[str, Any]:
    """Each argument under the name that the function has for it."""
    bound = bind(function, name, inputs, named_inputs)
    arguments = dict(bound.arguments)
    for parameter in bound.signature.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments |= arguments.pop(parameter.name, {})
    return arguments


def match_inputs(
    expected: Sequence[Variable],
    inputs: Sequence[Any],
    named_inputs: Mapping[str, Any],
    optional: Iterable[Variable] = (),
) -> dict[Variable, Any]:
    """A program's inputs, given in order, by name, or as one dict."""
    if len(inputs) == 1 and isinstance(inputs[0], Mapping):
        named_inputs, inputs = {**inputs[0], **named_inputs}, []
    if len(inputs) > len(expected):
        raise TypeError(f"too many inputs ({len(inputs)}); {takes(expected)}")
    matched = dict(zip(expected, inputs))
    by_name = {variable.name: variable for variable in [*expected, *optional]}
    for name, value in named_inputs.items():
        if name not in by_name or by_name[name] in matched:
            fault = f"input {name!r} is given twice" if name in by_name else f"there is no input {name!r}"
            raise TypeError(f"{fault}; {takes(expected)}")
        matched[by_name[name]] = value
    if absent := [repr(variable.name) for variable in expected if variable not in matched]:
        raise TypeError(f"no value for {', '.join(absent[:_LISTED])}; {takes(expected)}")
    return matched


def check_type(variable: Variable, shape: Sequence[int], dtype: str, expected: Sequence[Variable]) -> None:
    dims = variable.shape
    fits = dims is None or (
        len(dims) == len(shape) and all(type(dim) is not int or dim == size for dim, size in zip(dims, shape))
    )
    if not fits or variable.dtype not in (None, dtype):
        given, wanted = _type_text(dtype, shape), _type_text(variable.dtype, dims)
        raise ValueError(f"input {variable.name!r} is {given}, not {wanted}; {takes(expected)}")


def takes(expected: Sequence[Variable]) -> str:
    listed = [
        f"{each.name}: {_type_text(each.dtype, each.shape)}" if each.dtype else each.name
        for each in expected[:_LISTED]
    ]
    listed += [f"and {len(expected) - _LISTED:,} more"] * (len(expected) > _LISTED)
    return f"the program takes {', '.join(listed) or 'no inputs'}"


def _type_text(dtype: str | None, shape: Sequence[Dim] | None) -> str:
    dims = "..." if shape is None else ", ".join(["?" if dim is None else str(dim) for dim in shape])
    return f"{dtype or ''}[{dims}]"
