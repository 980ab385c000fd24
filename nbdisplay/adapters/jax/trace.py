"""Runs a JAX function or jaxpr for `nd.trace`."""

from collections.abc import Mapping, Sequence
from functools import wraps
from typing import Any

import jax
import numpy as np
from jax._src import core

from ...model.trace import Observer, Run
from ..shared.callables import name_of
from ..shared.running import bind, check_type, failure, match_inputs
from .capture import Static, dotted, thawed
from .interpreter import Interpreter, is_array


def run(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any], observer: Observer) -> Run:
    if isinstance(obj, core.Jaxpr | core.ClosedJaxpr | jax.stages.Traced):
        return _run_jaxpr(obj, inputs, named_inputs, observer)
    if not callable(obj):
        raise TypeError(f"trace() takes a function or a whole jaxpr, not a {type(obj).__name__}")
    bind(obj, name_of(obj), inputs, named_inputs)
    arguments = jax.tree.map(lambda leaf: leaf if is_array(leaf) else Static(leaf), (inputs, named_inputs))
    shapes: list[Any] = []
    errors: list[Exception] = []

    @wraps(obj, updated=())
    def staged(*args: Any, **kwargs: Any) -> list[Any]:
        function, args, kwargs = thawed((obj, args, kwargs))
        try:
            leaves, tree = jax.tree.flatten(function(*args, **kwargs))
        except Exception as error:
            # The equations up to here can still be run.
            errors.append(error)
            return []
        shapes.extend([tree, [None if is_array(leaf) else Static(leaf) for leaf in leaves]])
        return [*filter(is_array, leaves)]

    closed = jax.make_jaxpr(staged)(*arguments[0], **arguments[1])
    closed = _unwrapped(closed) if isinstance(obj, jax.stages.Wrapped) else closed
    own = jax.tree.leaves_with_path(getattr(obj, "__self__", obj))
    interpreter = Interpreter(closed, observer, {id(leaf): dotted(path) for path, leaf in own})
    interpreter.program.name = name_of(obj)
    done = interpreter.run(jax.tree.leaves(arguments))
    if done.error or errors:
        return done if done.error else failure(done.program, errors[0])
    arrays, (tree, leaves) = iter(done.outputs), shapes
    return done._replace(outputs=tree.unflatten([leaf.value if leaf else next(arrays) for leaf in leaves]))


def _unwrapped(closed: Any) -> Any:
    """The body of a jitted function, if the call of it is all there is."""
    jaxpr = closed.jaxpr
    if len(jaxpr.eqns) != 1 or (call := jaxpr.eqns[0]).primitive.name not in ("jit", "pjit"):
        return closed
    is_all = list(call.invars) == list(jaxpr.invars) and list(call.outvars) == list(jaxpr.outvars)
    return call.params["jaxpr"] if is_all else closed


def _run_jaxpr(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any], observer: Observer) -> Run:
    source = obj.jaxpr if isinstance(obj, jax.stages.Traced) else obj
    if not isinstance(source, core.ClosedJaxpr) and source.constvars:
        raise TypeError("this Jaxpr lacks the values of its constants: pass the ClosedJaxpr that holds it")
    interpreter = Interpreter(source, observer)
    expected = interpreter.program.blocks[0].args
    matched = match_inputs(expected, jax.tree.leaves(inputs), named_inputs)
    values = []
    for variable in expected:
        value = matched[variable]
        if isinstance(value, bool | int | float | complex):
            value = np.asarray(value, variable.dtype)
        values.append(value := value if isinstance(value, jax.Array) else jax.numpy.asarray(value))
        check_type(variable, value.shape, str(value.dtype), expected)
    done = interpreter.run(values)
    if isinstance(obj, jax.stages.Traced) and not done.error:
        return done._replace(outputs=obj.out_tree.unflatten(done.outputs))
    return done
