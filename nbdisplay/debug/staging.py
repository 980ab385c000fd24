"""Decides whether a call runs now, or goes into the program that a framework is building."""

import os
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .. import adapters, settings
from ..adapters.shared.debug_host import DebugHost, Rehearsal, rehearsal
from ..layout import wording
from ..layout.debug import description_document
from ..model.debug import PRINT, TIMESTAMP, Call, Embedded, Slot, Symbol, Unsized, leaves, map_leaves
from ..model.program import Verbatim
from ..model.tensor import Tensor
from ..render.text import render_text
from . import frameworks, notebook, running, sites, streams

_TRANSFORMED = ("traced", "fake")

# What the latest compilation has already described.
_described: dict[Hashable, set[Hashable]] = {}


def perform(op: str, values: tuple[Any, ...], **keywords: Any) -> Any:
    if rehearsed := rehearsal.get():
        return _compile(rehearsed, Call(op, values, sites.site_at(rehearsed.position), **keywords))
    symbols = [each for each in leaves(values) if isinstance(each, Symbol)]
    # Paddle's static mode is global, so the values have the first say in who is compiling.
    hosts = _owners(symbols) or frameworks.imported_hosts()
    call = Call(op, values, sites.calling_site(frameworks.imported_hosts()), **keywords)
    # Arrays alone, in that mode, are what a run has fetched.
    is_fetched = not symbols and any(isinstance(each, Tensor) for each in leaves(values))
    for host in hosts:
        if host.is_compiling() and not (is_fetched and host.is_always_compiling()):
            return _compile(host, call)
    for host in hosts:
        host.wait()
    # Under an eager vmap or grad, only the framework can get at the values.
    if hidden := [each for each in symbols if each.tensor.absence in _TRANSFORMED]:
        return _stage(_owners(hidden)[0], call)
    now = running.run(call, lambda value: value.tensor if isinstance(value, Symbol) else value)
    return np.float64(now) if op == TIMESTAMP else None


def _owners(symbols: Sequence[Symbol]) -> list[DebugHost]:
    packages = dict.fromkeys(adapters.framework_of(each.source) for each in symbols)
    return [host for package in packages if (host := frameworks.host_of(package))]


def _compile(host: DebugHost | Rehearsal, call: Call) -> Any:
    if call.op == PRINT and _wants_compile_print():
        _compile_print(call, host.compilation())
    for each in frameworks.imported_hosts():
        notebook.before_cell_ends(each.wait)
    return _stage(host, call)


def _stage(host: DebugHost | Rehearsal, call: Call) -> Any:
    operands: list[Any] = []

    def carried(value: Any) -> Any:
        if isinstance(value, Unsized):
            raise TypeError(
                f"{call.op} cannot take a {value.kind} whose length is only known at run time; pass its items"
            )
        if isinstance(value, Symbol) and (isinstance(host, Rehearsal) or host in _owners([value])):
            operands.append(value.source)
            return Slot(len(operands) - 1, value.tensor.dtype)
        tensor = value.tensor if isinstance(value, Symbol) else value
        return _embedded(tensor) if isinstance(tensor, Tensor) else value

    return host.stage(call._replace(values=map_leaves(carried, call.values)), operands)


def _embedded(tensor: Tensor) -> Embedded | Verbatim:
    if tensor.values is None or tensor.shape is None:
        return Verbatim(wording.tensor_type(tensor.dtype, tensor.shape))
    array = tensor.values.take([range(length) for length in tensor.shape])
    if np.ma.is_masked(array):
        raise TypeError("a compiled program cannot hold a masked array; pass its `filled()` values")
    return Embedded(np.asarray(array, str if array.dtype.hasobject else None), tensor.dtype)


def _wants_compile_print() -> bool:
    from_environment = os.environ.get("NBDISPLAY_COMPILE_PRINT", "").lower() in ("1", "true")
    return bool(settings.chosen({}).get("compile_print", from_environment))


def _compile_print(call: Call, compilation: Hashable) -> None:
    document = description_document(call.values)
    if compilation is not None:
        if compilation not in _described:
            _described.clear()
        seen = _described.setdefault(compilation, set())
        if (key := (call.site, render_text(document))) in seen:
            return
        seen.add(key)
    streams.write(document, call.output_stream, call.site._replace(key=f"{call.site.key} compiling"))
