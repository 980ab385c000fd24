"""JAX's arrays, shard by shard."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...model.tensor import Engine, Tensor, Values
from ..numpy import changed_print_options
from ..shared.arrays import ArrayValues
from ..shared.sliced import DeviceValues, ShardedValues


def read_abstract(source: Any) -> Tensor:
    """A tracer or a `ShapeDtypeStruct`."""
    shape = tuple([dim if type(dim) is int else str(dim) for dim in source.shape])
    absence: Any = "traced" if isinstance(source, jax.core.Tracer) else "abstract"
    return Tensor(type(source).__name__, shape, str(source.dtype), absence=absence)


def read_array(source: Any) -> Tensor:
    if isinstance(source, jax.core.Tracer):
        return read_abstract(source)
    tensor = Tensor(
        "jax.Array", tuple(source.shape), str(source.dtype), print_options=changed_print_options()
    )
    if source.is_deleted():
        tensor.absence = "deleted"
    elif jax.dtypes.issubdtype(source.dtype, jax.dtypes.extended):
        tensor.absence = "opaque"
    elif not (source.is_fully_addressable or source.is_fully_replicated):
        tensor.absence = "remote"
    else:
        tensor.values, tensor.nbytes = _values(source), source.nbytes
        tensor.identity = lambda: id(source)
        devices = sorted(source.devices(), key=lambda device: device.id)
        tensor.device = f"{devices[0].platform}:{','.join(str(device.id) for device in devices)}"
        tensor.device = "cpu" if tensor.device == "cpu:0" else tensor.device
        if len(devices) > 1:
            tensor.layout = "replicated" if source.is_fully_replicated else "sharded"
    return tensor


def _values(source: Any) -> Values:
    # A replica starts where its original does.
    shards = {tuple(part.start or 0 for part in shard.index): shard for shard in source.addressable_shards}
    parts = [(origin, shard.data.shape, _local_values(shard)) for origin, shard in sorted(shards.items())]
    return parts[0][2] if len(parts) == 1 else ShardedValues(parts)


def _local_values(shard: Any) -> Values:
    return (
        ArrayValues(np.asarray(shard.data)) if shard.device.platform == "cpu" else device_values(shard.data)
    )


def device_values(source: Any) -> Values:
    dtype = source.dtype
    kinds = {"b": jnp.bool_, "c": jnp.complexfloating, "f": jnp.floating, "i": jnp.integer}
    kind = next(letter for letter, base in kinds.items() if jnp.issubdtype(dtype, base))
    wide = dtype if dtype.itemsize >= 4 or kind == "b" else "float32" if kind == "f" else "int32"
    engine = Engine(
        kind, jnp.astype, np.asarray, jnp.max, "float64" if dtype in ("float64", "complex128") else "float32"
    )
    return DeviceValues(source.shape, lambda box: source[box].astype(wide), engine)
