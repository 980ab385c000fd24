"""Undoes what an exporter or a run writes on the model that it is given."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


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
