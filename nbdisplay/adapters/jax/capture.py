"""Captures a function with `jax.make_jaxpr`."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax


def capture(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any]) -> Any:
    # A jitted function knows which of its arguments are static.
    if isinstance(obj, jax.stages.Wrapped):
        return obj.trace(*inputs, **named_inputs).jaxpr
    return jax.make_jaxpr(obj)(*inputs, **named_inputs)
