"""A container or a model: tensors and other values under keys."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .displayable import Displayable
from .tensor import Tensor

Role = Literal["", "param", "buffer"]


class Other(NamedTuple):
    """A leaf that is no tensor. It is shown by its own repr."""

    value: Any


class Unvisited(NamedTuple):
    """A container that was not entered."""

    kind: str
    reason: Literal["cycle", "depth", "shared"]
    path: str = ""
    """Where it was entered, if it was."""


class Entry(NamedTuple):
    name: str
    """A string key as it is; any other key by its repr."""
    item: Tensor | Tree | Other | Unvisited
    role: Role = ""
    quoted: bool = True
    """Whether the key is a string."""


@dataclass(slots=True, eq=False, repr=False)
class Tree(Displayable):
    kind: str
    """The class, as users know it."""
    entries: list[Entry] = field(default_factory=list)
    omitted: int = 0
    """The entries past the limit, which were not read."""
    syntax: Literal["dict", "list", "tuple", "fields", "module"] = "dict"
    settings: str = ""
    """What a layer says of itself, such as its sizes."""
    own_repr: Other | None = None
    """The layer, if it has a repr of its own."""
    training: bool = False

    def leaves(self, prefix: str = "") -> Iterator[tuple[str, Entry]]:
        """Each entry that is not a tree, in order, with its dotted path."""
        for entry in self.entries:
            if isinstance(entry.item, Tree):
                yield from entry.item.leaves(f"{prefix}{entry.name}.")
            else:
                yield prefix + entry.name, entry

    def __repr__(self) -> str:
        return f"<Tree: {self.kind} of {len(self.entries) + self.omitted} entries>"
