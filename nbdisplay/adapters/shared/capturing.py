"""What capturing needs in every framework whose exporter writes on the model that it is given."""

import inspect
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np


def layers_used(obj: Any, layer_class: type) -> dict[str, Any]:
    """The layers that a callable is, is bound to, or names. Its own goes by the empty name."""
    while isinstance(obj, partial):
        obj = obj.func
    owner = getattr(obj, "__self__", obj)
    if isinstance(owner, layer_class):
        return {"": owner}
    function = inspect.unwrap(obj)
    if not inspect.isroutine(function) or inspect.isbuiltin(function):
        return {}
    seen = inspect.getclosurevars(function)
    return {
        name: each
        for name, each in {**seen.globals, **seen.nonlocals}.items()
        if isinstance(each, layer_class)
    }


def name_of(obj: Any) -> str:
    while isinstance(obj, partial):
        obj = obj.func
    if getattr(obj, "__name__", "") in ("forward", "construct") and hasattr(obj, "__self__"):
        obj = obj.__self__
    return str(getattr(obj, "__name__", type(obj).__name__))


@contextmanager
def left_as_found(layers: Iterable[Any]) -> Iterator[None]:
    """Put back the layers' attributes, what their containers held, and Python's and NumPy's generators."""
    namespaces = [vars(layer) for layer in layers]
    held = [each for names in namespaces for each in names.values() if isinstance(each, dict | list | set)]
    saved = [(each, each.copy()) for each in [*namespaces, *held]]
    generators = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(generators[0])
        np.random.set_state(generators[1])
        for container, contents in saved:
            container.clear()
            if isinstance(container, list):
                container.extend(contents)
            else:
                container.update(contents)
