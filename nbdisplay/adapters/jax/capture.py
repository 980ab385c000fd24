"""Captures a function, or a model that is a pytree, with `jax.make_jaxpr`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

import jax

from ..shared.callables import name_of
from .programs import Reader


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class Static:
    """An argument that reaches the function as it is, as in an ordinary call."""

    value: Any


def thawed(tree: Any) -> Any:
    return jax.tree.map(
        lambda leaf: leaf.value if type(leaf) is Static else leaf,
        tree,
        is_leaf=lambda node: type(node) is Static,
    )


def capture(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any]) -> Any:
    # A jitted function knows which of its arguments are static.
    if isinstance(obj, jax.stages.Wrapped):
        return obj.trace(*inputs, **named_inputs).jaxpr

    @wraps(obj, updated=())
    def staged(*args: Any, **kwargs: Any) -> Any:
        # A model with state, such as running statistics, updates a copy of itself.
        function, args, kwargs = thawed((obj, args, kwargs))
        return function(*args, **kwargs)

    args, kwargs = jax.tree.map(
        lambda leaf: leaf if _is_traced(leaf) else Static(leaf), (inputs, named_inputs)
    )
    closed = jax.make_jaxpr(staged)(*args, **kwargs)
    leaves = jax.tree.leaves_with_path(getattr(obj, "__self__", obj))
    weights = {id(leaf): dotted(path) for path, leaf in leaves if isinstance(leaf, jax.Array)}
    program = Reader(closed, weights).program
    if weights:
        program.name = name_of(obj)
    return program


def _is_traced(leaf: Any) -> bool:
    is_shaped = hasattr(leaf, "shape") and hasattr(leaf, "dtype")
    return isinstance(leaf, float | complex) or (is_shaped and not isinstance(leaf, type))


def dotted(path: Any) -> str:
    """Flax's NNX keeps each array as the `value` of a variable."""
    return str(jax.tree_util.keystr(path, simple=True, separator=".")).removesuffix(".value")
