"""What running a program needs in every framework."""

import inspect
import traceback
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...model.program import Program, Variable
from ...model.reprs import tensor_type
from ...model.source import Frame
from ...model.trace import Run
from .frames import user_frame

_LISTED = 12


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
        given, wanted = tensor_type(dtype, shape), tensor_type(variable.dtype, dims)
        raise ValueError(f"input {variable.name!r} is {given}, not {wanted}; {takes(expected)}")


def takes(expected: Sequence[Variable]) -> str:
    listed = [
        f"{each.name}: {tensor_type(each.dtype, each.shape)}" if each.dtype else each.name
        for each in expected[:_LISTED]
    ]
    listed += [f"and {len(expected) - _LISTED:,} more"] * (len(expected) > _LISTED)
    return f"the program takes {', '.join(listed) or 'no inputs'}"
