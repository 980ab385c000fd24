"""JAX: arrays and jaxprs."""

import jax

from .. import Adapter
from . import programs
from .tensors import read_abstract, read_array

ADAPTERS = {
    jax.Array: Adapter("tensors", read_array, family=True),
    jax.core.Tracer: Adapter(
        "tensors", read_abstract, lambda tracer: hasattr(tracer.aval, "shape"), family=True
    ),
    jax.ShapeDtypeStruct: Adapter("tensors", read_abstract),
    **programs.ADAPTERS,
}
