"""Turns framework objects into the model. One package per framework, woken by its first object.

A package has `ADAPTERS`, which maps the classes that it knows to an `Adapter`. Its other jobs are
optional modules, which `job` loads on demand.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

# The top-level module that defines a class -> the adapter package that may know it.
_PACKAGES = {
    "dask": "dask",
    "h5py": "h5py",
    "jax": "jax",
    "jaxlib": "jax",
    "mind_ir_pb2": "mindspore",
    "mindspore": "mindspore",
    "numpy": "numpy",
    "onnx": "onnx",
    "onnx_ir": "onnx",
    "paddle": "paddle",
    "scipy": "scipy",
    "torch": "torch",
    "zarr": "zarr",
}
REPR_METHODS = ("__repr__", "_repr_pretty_", "_repr_html_", "_repr_mimebundle_", "_ipython_display_")


class Adapter(NamedTuple):
    kind: str
    """One of the kinds that the `auto` option names."""
    read: Callable[[Any], Any]
    wanted: Callable[[Any], bool] | None = None
    """Which objects the extension takes over, if not all."""
    family: bool = False
    """Whether it also knows the framework's own subclasses, whatever their repr."""


class Match(NamedTuple):
    adapter: Adapter
    own_repr: bool
    """Whether the class, unknown to the adapter, has a repr of its own."""


registered: dict[type, Adapter] = {}
"""Users' own types."""


@cache
def _adapters(package: str) -> Mapping[type, Adapter]:
    adapters: Mapping[type, Adapter] = import_module(f"{__name__}.{package}").ADAPTERS
    return adapters


def _package(cls: type) -> str | None:
    return _PACKAGES.get(str(cls.__module__).partition(".")[0])


def find(cls: type) -> Match | None:
    """The adapter for the nearest base class that has one."""
    lineage = cls.__mro__
    for position, base in enumerate(lineage):
        package = _package(base)
        if adapter := registered.get(base) or (package and _adapters(package).get(base)):
            if not position:
                return Match(adapter, False)
            known = [*map(_package, lineage)].index(package) if adapter.family else position
            return Match(adapter, has_own_repr(lineage[:known]))
    return None


def has_own_repr(classes: Iterable[type]) -> bool:
    return any(name in vars(cls) for cls in classes for name in REPR_METHODS)


def framework_of(obj: object) -> str | None:
    """The adapter package of the framework that `obj`'s class comes from, or derives from."""
    return next(filter(None, map(_package, type(obj).__mro__)), None)


@cache
def job(package: str, name: str) -> ModuleType | None:
    """A package's module for a job, such as `capture`, if it has one."""
    module = f"{__name__}.{package}.{name}"
    return import_module(module) if find_spec(module) else None


def job_for(name: str, *objects: Any) -> ModuleType:
    """The module for a job, from the framework of the first object that has one, in containers too."""
    pending = list(reversed(objects))
    while pending:
        obj = pending.pop()
        if (package := framework_of(obj)) and (module := job(package, name)):
            return module
        if isinstance(obj, list | tuple | Mapping):
            pending += reversed(list(obj.values() if isinstance(obj, Mapping) else obj))
    # A plain function of NumPy arrays, or a method: go by what it is bound to or wraps.
    if inner := getattr(objects[0], "__self__", None) or getattr(objects[0], "func", None):
        return job_for(name, inner)
    raise TypeError(
        f"cannot tell which framework runs this {type(objects[0]).__name__}: "
        "pass that framework's own tensors as the inputs"
    )


def kind_of(obj: object) -> str | None:
    match = find(type(obj))
    return match and match.adapter.kind


def class_name(obj: object, public: Mapping[type, str]) -> str:
    return public.get(type(obj)) or type(obj).__name__
