"""Arranges a container's leaves by key prefix, finds tied tensors and repeated layers, and adds up."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..model.summary import NAN, Occurrences, Summary
from ..model.tensor import Tensor
from ..model.tree import Entry, Other, Tree, Unvisited

_DOTTED = re.compile(r"[\w@/~-]+(\.[\w@/~-]+){1,40}")
_DIGITS = re.compile(r"\d+")
_LONGEST_KEY = 1000
_FLAT_UP_TO = 16
"""A prefix with no more leaves than this lists them, with no folds among them."""
_INLINED_UP_TO = 2


@dataclass(slots=True, eq=False)
class Leaf:
    name: str
    path: str
    item: Tensor | Tree | Other | Unvisited
    """A tree here holds no tensor."""
    role: str = ""
    tied_to: Leaf | None = None
    summary: Summary | None = None

    @property
    def is_flagged(self) -> bool:
        return self.summary is not None and bool(self.summary.nonfinite)


@dataclass(slots=True, eq=False)
class Branch:
    name: str
    path: str
    tree: Tree | None = None
    """None for a key prefix."""
    children: list[Leaf | Branch] = field(default_factory=list)
    leaves: list[Leaf] = field(default_factory=list)
    """All that are under it, in order."""

    def branches(self) -> Iterator[Branch]:
        yield self
        for child in self.children:
            if isinstance(child, Branch):
                yield from child.branches()


Member = Leaf | Branch


class Totals(NamedTuple):
    tensors: int
    values: int
    nbytes: int


def grouped(tree: Tree) -> Branch:
    root = _branch("", "", tree)
    first: dict[Hashable, Leaf] = {}
    for leaf in root.leaves:
        if isinstance(tensor := leaf.item, Tensor) and tensor.size != 0:
            original = first.setdefault(tensor.identity() if tensor.identity else tensor, leaf)
            leaf.tied_to = None if original is leaf else original
    return root


def is_nan(item: Tensor | Tree | Other | Unvisited) -> bool:
    return (
        isinstance(item, Other)
        and isinstance(item.value, float | np.floating)
        and bool(item.value != item.value)
    )


def loose_nans(item: Tensor | Tree | Other | Unvisited) -> Summary | None:
    """The NaNs among plain numbers, such as a checkpoint's loss. An infinity there is often a setting."""
    items = [entry.item for _, entry in item.leaves()] if isinstance(item, Tree) else [item]
    number = sum(map(is_nan, items))
    return Summary(None, "", nans=number, nonfinite={NAN: Occurrences(number, ())}) if number else None


def _joined(*parts: str) -> str:
    return ".".join(filter(None, parts))


def _branch(name: str, path: str, tree: Tree) -> Branch:
    members = [
        (entry.quoted and len(entry.name) <= _LONGEST_KEY and _DOTTED.fullmatch(entry.name), member)
        for entry in tree.entries
        for member in _members(entry, _joined(path, entry.name))
    ]
    keyed = [(member.name.split(".") if dotted else [member.name], member) for dotted, member in members]
    children = [member for _, member in keyed] if tree.syntax == "module" else _by_prefix(keyed, path)
    return Branch(name, path, tree, children, leaves_of([member for _, member in keyed]))


def _members(entry: Entry, path: str) -> Iterator[Member]:
    item = entry.item
    if isinstance(item, Tree):
        branch = _branch(entry.name, path, item)
        if any(each.tree and each.tree.syntax == "module" for each in branch.branches()) or any(
            isinstance(leaf.item, Tensor) for leaf in branch.leaves
        ):
            yield branch
            return
    yield Leaf(entry.name, path, item, entry.role)
    if isinstance(item, Tensor) and item.grad is not None:
        yield Leaf(f"{entry.name}.grad", f"{path}.grad", item.grad, "grad")


def leaves_of(members: Sequence[Member]) -> list[Leaf]:
    return [leaf for each in members for leaf in (each.leaves if isinstance(each, Branch) else (each,))]


def _by_prefix(keyed: Sequence[tuple[list[str], Member]], path: str) -> list[Member]:
    """`keyed` has what is left of each member's key, split at the dots."""
    groups: dict[Hashable, list[tuple[list[str], Member]]] = {}
    for parts, member in keyed:
        member.name = ".".join(parts)
        groups.setdefault(parts[0] if len(parts) > 1 and len(keyed) > _FLAT_UP_TO else member, []).append(
            (parts, member)
        )
    children: list[Member] = []
    for prefix, group in groups.items():
        if not isinstance(prefix, str) or len(group) <= _INLINED_UP_TO:
            children += [member for _, member in group]
            continue
        inner = _by_prefix([(parts[1:], member) for parts, member in group], _joined(path, prefix))
        # An index stays with its list, and a lone prefix with the one before it.
        if len(inner) == 1 or all(isinstance(each, Branch) and each.name[:1].isdigit() for each in inner):
            for each in inner:
                each.name = f"{prefix}.{each.name}"
            children += inner
        else:
            children.append(Branch(prefix, _joined(path, prefix), None, inner, leaves_of(inner)))
    return children


def selected(branch: Branch, scope: str) -> list[Member]:
    """The outermost members at or under a key prefix, by their whole paths."""
    found: list[Member] = []
    for child in branch.children:
        if f"{child.path}.".startswith(f"{scope}."):
            child.name = child.path
            found.append(child)
        elif isinstance(child, Branch):
            found += selected(child, scope)
    return found


def totals(leaves: Sequence[Leaf]) -> Totals:
    """Tensors that are tied to each other count once, and gradients not at all."""
    counted = [leaf for leaf in leaves if isinstance(leaf.item, Tensor) and leaf.role != "grad"]
    distinct = [each.item for each in {leaf.tied_to or leaf for leaf in counted}]
    sizes = [(each.size or 0, each.nbytes or 0) for each in distinct if isinstance(each, Tensor)]
    return Totals(len(counted), sum(size for size, _ in sizes), sum(nbytes for _, nbytes in sizes))


def repeats(members: Sequence[Member]) -> list[list[Member]]:
    """Runs of members that differ only in the numbers in their names, and in finite values."""
    return [
        list(run)
        for _, run in groupby(members, lambda each: (_DIGITS.sub("#", each.name[:_LONGEST_KEY]), _form(each)))
    ]


def _form(member: Member) -> Hashable:
    if isinstance(member, Branch):
        tree = member.tree
        own: Hashable = tree and (tree.kind, tree.settings, tree.training, tree.omitted)
        if tree and tree.own_repr:
            own = own, _spelling(tree.own_repr)
        return own, *[(child.name, _form(child)) for child in member.children]
    item = member.item
    if not isinstance(item, Tensor):
        return type(item).__name__, member.is_flagged
    traits = item.dtype, item.shape, item.device, item.layout, item.absence, item.requires_grad
    return (
        traits,
        member.role,
        member.tied_to is None,
        (member.summary and tuple(member.summary.nonfinite)) or (),
    )


def _spelling(other: Other) -> Hashable:
    try:
        return repr(other.value)
    except Exception:
        return id(other.value)
