"""Zarr arrays."""

from functools import partial

import zarr

from .. import Adapter
from ..shared.stored import read_stored

ADAPTERS = {zarr.Array: Adapter("tensors", partial(read_stored, kind="zarr.Array"))}
