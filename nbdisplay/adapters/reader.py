"""Reads any object into the model: by its adapter, or by walking it if it is a container or a module."""

import math
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, islice
from typing import Any

from ..model.displayable import Displayable
from ..model.reprs import without_address
from ..model.tensor import Tensor
from ..model.tree import Entry, Other, Tree, Unvisited
from . import Match, find, kind_of
from .containers import Opener, is_pytree, opener
from .shared.foreign import is_array, read_foreign

MOST_ENTRIES = 20_000
MOST_IN_SEQUENCE = 1_000
DEEPEST = 40
_LARGEST_REWALKED = 1_000


def read(obj: Any, bounded: bool = False) -> Any:
    """With `bounded`, a container's entries past the limits are only counted."""
    if isinstance(obj, Displayable):
        return obj
    match = find(type(obj))
    if match and match.adapter.kind != "modules":
        return _read_with(match, obj, bounded)
    if not match and is_array(obj):
        return read_foreign(obj, read)
    found = None if match else opener(type(obj), whatever_repr=True)
    if not (match or found):
        kind = f"{type(obj).__module__}.{type(obj).__qualname__}".removeprefix("builtins.")
        raise TypeError(f"cannot read a {kind}: it is no tensor, container or program (see nd.register)")
    return _Walker(bounded, type(obj)).enter(obj, match, found, "")


def _read_with(match: Match, obj: Any, bounded: bool) -> Any:
    model = match.adapter.read(obj)
    if not isinstance(model, Displayable):
        # A user's adapter gives something that we can read in turn.
        if isinstance(model, type(obj)):
            raise TypeError(f"the adapter for {type(obj).__name__} returned another {type(obj).__name__}")
        model = read(model, bounded)
        if isinstance(model, Tensor | Tree):
            model.kind = type(obj).__name__
    if match.own_repr and isinstance(model, Tensor):
        # If the repr fails, the bare values are still worth showing.
        with suppress(Exception):
            model.own_repr = repr(obj)
    return model


class _Walker:
    def __init__(self, bounded: bool, top: type) -> None:
        self.bounded = bounded
        self.top = top
        self.entries = 0
        self._open: dict[int, str] = {}
        # These hold the objects too, so that no id is used twice.
        self._large: dict[int, tuple[Any, str]] = {}
        self._tensors: dict[int, tuple[Any, Tensor]] = {}
        self._classes: dict[type, tuple[Match | None, Opener | None, bool]] = {}

    def enter(self, obj: Any, match: Match | None, found: Opener | None, path: str) -> Tree:
        before = self.entries
        self._open[id(obj)] = path
        listed: Iterable[Entry]
        if match:
            # A module's adapter lists its members, and leaves the reading of them to us.
            tree: Tree = match.adapter.read(obj)
            tree.own_repr = Other(obj) if match.own_repr else None
            listed, size = tree.entries, len(tree.entries)
        else:
            assert found is not None
            syntax, size, keys, values = found(obj)
            tree = Tree(type(obj).__name__, syntax=syntax)
            listed = map(_entry, keys, values, count())
            if self.bounded and syntax in ("list", "tuple"):
                listed = islice(listed, MOST_IN_SEQUENCE)
        tree.entries = []
        for entry in listed:
            if self.entries >= (MOST_ENTRIES if self.bounded else math.inf):
                break
            self.entries += 1
            assert isinstance(entry.item, Other)
            item = self._item(entry.item, f"{path}.{entry.name}" if path else entry.name)
            tree.entries.append(entry if item is entry.item else entry._replace(item=item))
        # A mapping's length may count something else, as a TensorDict's counts its batch.
        if self.bounded and (self.entries >= MOST_ENTRIES or len(tree.entries) == MOST_IN_SEQUENCE):
            tree.omitted = max(size - len(tree.entries), 0)
        del self._open[id(obj)]
        if self.entries - before > _LARGEST_REWALKED:
            self._large[id(obj)] = obj, path
        return tree

    def _reading_of(self, cls: type) -> tuple[Match | None, Opener | None, bool]:
        """Its adapter, or how to open it, and whether opening it sets its own repr aside."""
        if (match := find(cls)) or issubclass(cls, Displayable):
            return match, None, False
        if found := opener(cls):
            return None, found, False
        # A pytree has declared its contents, and the class at the top was opened on request.
        return None, opener(cls, whatever_repr=True) if cls is self.top or is_pytree(cls) else None, True

    def _item(self, unread: Other, path: str) -> Tensor | Tree | Other | Unvisited:
        obj = unread.value
        cls = type(obj)
        if cls not in self._classes:
            self._classes[cls] = self._reading_of(cls)
        match, found, has_repr = self._classes[cls]
        if found or (match and match.adapter.kind == "modules"):
            if id(obj) in self._open:
                return Unvisited(cls.__name__, "cycle", self._open[id(obj)])
            if id(obj) in self._large:
                return Unvisited(cls.__name__, "shared", self._large[id(obj)][1])
            if len(self._open) >= DEEPEST:
                return Unvisited(cls.__name__, "depth")
            tree = self.enter(obj, match, found, path)
            return unread if has_repr and not _has_tensor(tree) else tree
        if id(obj) in self._tensors:
            return self._tensors[id(obj)][1]
        if match and match.adapter.kind != "programs" and (match.adapter.wanted or _always)(obj):
            obj = _read_with(match, obj, self.bounded)
        if isinstance(obj, Tensor):
            self._tensors[id(unread.value)] = unread.value, obj
        return obj if isinstance(obj, Tensor | Tree) else unread


def _always(obj: Any) -> bool:
    return True


def _has_tensor(tree: Tree) -> bool:
    return any(isinstance(entry.item, Tensor) for _, entry in tree.leaves())


def _entry(key: Any, value: Any, position: int) -> Entry:
    if isinstance(key, str):
        return Entry(key, Other(value))
    return Entry(_key_name(key, position), Other(value), quoted=False)


def _key_name(key: Any, position: int) -> str:
    """A key that only its identity tells apart, as a parameter in an optimizer's state, goes by position."""
    try:
        if type(key) in (int, bytes):
            return repr(key)
        if kind_of(key) not in ("tensors", "modules"):
            return without_address(repr(key), f" #{position}")
    except Exception:
        pass
    return f"<{type(key).__name__} #{position}>"
