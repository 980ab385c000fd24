"""Knows Python's containers, and those of frameworks that build on them."""

import dataclasses
import sys
from collections import OrderedDict, UserDict, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sized
from itertools import chain, compress, islice, repeat
from types import MappingProxyType, SimpleNamespace
from typing import Any, NamedTuple

from ..model.displayable import Displayable
from . import REPR_METHODS, find, job

_PLAIN = (dict, OrderedDict, defaultdict, UserDict, MappingProxyType, list, tuple, deque, object)
_LEAVES = frozenset({bool, bytes, complex, float, int, str, type(None)})
_LEVELS, _ITEMS_PER_LEVEL, _CONTAINERS_PER_LEVEL = 12, 256, 32


class Contents(NamedTuple):
    syntax: Any
    size: int
    keys: Iterable[Any]
    values: Iterable[Any]


Opener = Callable[[Any], Contents]


def _mapping(source: Any) -> Contents:
    return Contents("dict", len(source), source.keys(), source.values())


def _sequence(source: Sized) -> Contents:
    items: Any = source
    return Contents("tuple" if isinstance(source, tuple) else "list", len(source), range(len(source)), items)


def _named_tuple(source: Any) -> Contents:
    return Contents("fields", len(source), getattr(source, "_fields", None) or source.__match_args__, source)


def _dataclass(source: Any) -> Contents:
    # A field that its repr leaves out may be a secret.
    names = [each.name for each in dataclasses.fields(source) if each.repr and hasattr(source, each.name)]
    return Contents("fields", len(names), names, [getattr(source, name) for name in names])


def _items(source: Any) -> Contents:
    return Contents("dict", len(source), (key for key, _ in source), (value for _, value in source))


def _namespace(source: Any) -> Contents:
    return _mapping(vars(source))._replace(syntax="fields")


_EXACT: dict[type, Opener] = {
    dict: _mapping,
    OrderedDict: _mapping,
    list: _sequence,
    tuple: _sequence,
    SimpleNamespace: _namespace,
    **{type(each().values()): _sequence for each in (dict, OrderedDict)},
    **{type(each().items()): _items for each in (dict, OrderedDict)},
}


def is_pytree(cls: type) -> bool:
    pytrees = job("jax", "pytrees") if "jax" in sys.modules else None
    return pytrees is not None and bool(pytrees.is_node(cls))


def opener(cls: type, whatever_repr: bool = False) -> Opener | None:
    """How to list a container's contents. None if it is no container, or has a repr of its own."""
    if cls in _EXACT or cls in _LEAVES:
        return _EXACT.get(cls)
    is_node = is_pytree(cls)
    found: Opener | None = None
    if issubclass(cls, Mapping):
        # Any other mapping may load its values when it is asked for them.
        found = _mapping if whatever_repr or is_node or issubclass(cls, _PLAIN[:5]) else None
        whatever_repr |= is_node or cls.__module__.startswith("nbdisplay.")
    elif issubclass(cls, tuple) and (hasattr(cls, "_fields") or hasattr(cls, "__match_args__")):
        found = _named_tuple
        whatever_repr |= cls.__module__ == "torch.return_types"
    elif issubclass(cls, list | tuple | deque):
        found = _sequence
    elif dataclasses.is_dataclass(cls):
        found = _dataclass if whatever_repr or cls.__repr__ is not object.__repr__ else None
    elif is_node and (pytrees := job("jax", "pytrees")):
        found = pytrees.contents
    return found if found and (whatever_repr or not _has_written_repr(cls)) else None


def _has_written_repr(cls: type) -> bool:
    """The reprs that `namedtuple` and `dataclass` generate say nothing that we would not."""
    for base in cls.__mro__:
        for name in () if base in _PLAIN else REPR_METHODS:
            if method := vars(base).get(name):
                code = getattr(getattr(method, "__wrapped__", method), "__code__", None)
                is_generated = (
                    code is not None
                    and code.co_filename == "<string>"
                    and "__create_fn__" in (getattr(method, "__wrapped__", method).__qualname__)
                )
                if not (is_generated or getattr(method, "__module__", "") == "collections"):
                    return True
    return False


def holds_tensor(obj: Any, is_tensor: Callable[[Any], bool]) -> bool:
    """Looks at a bounded number of items on each level, so that other objects display at once."""
    level = [obj]
    for _ in range(_LEVELS):
        openers = {}
        classes = [*map(type, level)]
        for cls in set(classes) - _LEAVES:
            if cls not in _EXACT and (find(cls) or issubclass(cls, Displayable)):
                if any(is_tensor(item) for item in level if type(item) is cls):
                    return True
            elif found := opener(cls):
                openers[cls] = found
        if not openers:
            return False
        containers = [*islice(compress(level, map(openers.__contains__, classes)), _CONTAINERS_PER_LEVEL)]
        contents = [
            item.values()
            if (cls := type(item)) is dict
            else item
            if cls is list
            else openers[cls](item).values
            for item in containers
        ]
        level = [*chain.from_iterable(map(islice, contents, repeat(_ITEMS_PER_LEVEL // len(containers))))]
    return False
