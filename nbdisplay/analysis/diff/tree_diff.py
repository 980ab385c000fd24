"""Compares two containers or models, key by key."""

import math
import re
import reprlib
import sys
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...model.detached import described
from ...model.diff import TensorDiff, TreeDiff, Unlike
from ...model.reprs import without_address
from ...model.tensor import Tensor
from ...model.tree import Other, Tree, Unvisited
from .closeness import same_object, tolerance_for
from .tensor_diff import Terms, add_heatmap, compare_tensors

_HEATMAPS = 4
_MOST_REVISITED = 200_000
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = _SHORT.maxlong = 200


class _Mark(NamedTuple):
    """Stands for something that has no value of its own, such as an empty list or a layer."""

    text: str
    unread: bool = False


def compare_trees(a: Tree, b: Tree, terms: Terms) -> TreeDiff:
    # A model is comparable with its state dict, which has no layers.
    layers = a.syntax == b.syntax == "module"
    ours, theirs = _Flattened(a, layers), _Flattened(b, layers)
    for path in _switched(ours.trees, theirs.trees) if layers else ():
        for side in (ours, theirs):
            side.put(f"{path} (mode)".lstrip(), _Mark("train" if side.trees[path].training else "eval"))
    return compare_entries((a.kind, b.kind), ours.items, theirs.items, terms)


def _switched(a: Mapping[str, Tree], b: Mapping[str, Tree]) -> list[str]:
    """The outermost layers that train on one side only."""
    pairs = [(path, tree, b.get(path, tree)) for path, tree in a.items()]
    paths = {
        path: None for path, x, y in pairs if x.training != y.training and (x.kind == y.kind or not path)
    }
    return [path for path in paths if not path or path.rpartition(".")[0] not in paths]


def compare_entries(
    kinds: tuple[str, str],
    a: Mapping[str, Any],
    b: Mapping[str, Any],
    terms: Terms,
    exact: Container[str] = (),
) -> TreeDiff:
    """The entries in `exact` get no tolerance that was not asked for."""
    diff = TreeDiff(kinds)
    diff.missing = {key: _description(item) for key, item in a.items() if key not in b}
    diff.extra = {key: _description(item) for key, item in b.items() if key not in a}
    shared = [key for key in a if key in b]
    progress, terms = terms.progress, terms._replace(progress=None)
    tied: dict[tuple[Tensor, Tensor], TensorDiff] = {}
    for done, key in enumerate(shared, 1):
        pair = left, right = a[key], b[key]
        if isinstance(left, Tensor) and isinstance(right, Tensor):
            own = Terms(terms.rtol or 0.0, terms.atol or 0.0) if key in exact else terms
            found = diff.entries[key] = tied[pair] = (
                tied[pair] if pair in tied else compare_tensors(*pair, own)
            )
            if found.mismatches is None:
                is_known = left.size is not None and right.size is not None
                (diff.reshaped if is_known and left.shape != right.shape else diff.unchecked).append(key)
            elif found.mismatches:
                diff.differing.append(key)
        elif any(isinstance(item, _Mark) and item.unread for item in pair):
            diff.entries[key] = Unlike(*map(_description, pair))
            diff.unchecked.append(key)
        elif _same(left, right, terms):
            diff.entries[key] = None
        else:
            unlike = diff.entries[key] = Unlike(*map(_description, pair))
            # An object with no `==` of its own is unequal even to its copy.
            is_opaque = unlike.a == unlike.b and type(getattr(left, "value", "")).__eq__ is object.__eq__
            (diff.unchecked if is_opaque else diff.differing).append(key)
        if progress:
            progress(done / len(shared))
    diff.differing.sort(key=lambda key: _severity(diff[key]), reverse=True)
    tensors = [(key, each) for key in diff.differing if isinstance(each := diff[key], TensorDiff)]
    for key, each in tensors[:_HEATMAPS]:
        add_heatmap(each, a[key], b[key])
    diff.renamed = dict(_renamed(diff, a, b, terms))
    return diff


def _severity(entry: TensorDiff | Unlike | None) -> tuple[bool, Any]:
    if not isinstance(entry, TensorDiff) or entry.max_abs_error is None:
        return False, math.inf
    return bool(entry.disagreements), entry.max_abs_error


class _Flattened:
    """The entries of a tree by dotted path. With `layers`, what a layer says of itself is one too."""

    def __init__(self, root: Tree, layers: bool) -> None:
        self.layers = layers
        self.items: dict[str, Any] = {}
        self.trees: dict[str, Tree] = {}
        self._enter(root, "")

    def put(self, key: str, item: Any) -> None:
        # {"a.b": 1, "a": {"b": 2}} has two entries with one path.
        while key in self.items:
            key += "'"
        self.items[key] = item

    def _enter(self, tree: Tree, path: str) -> None:
        self.trees.setdefault(path, tree)
        prefix = f"{path}." if path else ""
        if tree.omitted:
            self.put(f"{prefix}…", _Mark(f"{tree.omitted:,} entries that were not read", True))
        if tree.syntax == "module":
            if self.layers and (tree.settings or not tree.entries):
                self.put(path or "(model)", _Mark(f"{tree.kind}({tree.settings})"))
        elif path and not tree.entries:
            self.put(path, _Mark("{}" if tree.syntax in ("dict", "fields") else "[]"))
        for entry in tree.entries:
            item, key = entry.item, prefix + entry.name
            if isinstance(item, Unvisited) and item.reason == "shared" and len(self.items) < _MOST_REVISITED:
                item = self.trees[item.path]
            if isinstance(item, Tree):
                self._enter(item, key)
            elif isinstance(item, Unvisited):
                is_cycle = item.reason == "cycle"
                words = f"the container at {item.path or 'the top'}" if is_cycle else f"an unread {item.kind}"
                self.put(key, _Mark(words, not is_cycle))
            else:
                self.put(key, item)


def _description(item: Any) -> Tensor | str:
    if isinstance(item, Tensor):
        return described(item)
    return item.text if isinstance(item, _Mark) else without_address(_SHORT.repr(item.value))


def _same(a: Any, b: Any, terms: Terms) -> bool:
    """Of two entries that are not both tensors. A number may stand for a scalar tensor."""
    if isinstance(a, _Mark) or isinstance(b, _Mark):
        return type(a) is type(b) and a == b
    (x, dtype_x), (y, dtype_y) = _scalar(a), _scalar(b)
    if same_object(x, y):
        return True
    if not (dtype_x and dtype_y):
        return False
    rtol, atol = tolerance_for((dtype_x, dtype_y), terms.rtol, terms.atol)
    is_finite = max(abs(x), abs(y)) <= sys.float_info.max
    return bool(is_finite and abs(x - y) <= atol + rtol * abs(y))


def _scalar(item: Other | Tensor) -> tuple[Any, str]:
    """Its value, and its dtype if it is a number."""
    if isinstance(item, Tensor):
        if item.values is None or item.shape != () or not item.values.numeric:
            return item, ""
        return item.values.take(()).item(), item.dtype
    if isinstance(item.value, np.number):
        return item.value.item(), str(item.value.dtype)
    return item.value, {int: "int", float: "float64", complex: "complex128"}.get(type(item.value), "")


def _renamed(
    diff: TreeDiff, a: Mapping[str, Any], b: Mapping[str, Any], terms: Terms
) -> Iterator[tuple[str, str]]:
    """Keys that gained or lost a prefix, as a wrapped model's do, and kept their values."""
    for ours, theirs, forward in ((diff.missing, diff.extra, True), (diff.extra, diff.missing, False)):
        longer = defaultdict(list)
        for key in theirs:
            for dot in re.finditer(r"\.", key):
                longer[key[dot.end() :]].append(key)
        for key in ours:
            if len(longer[key]) == 1:
                old, new = (key, longer[key][0]) if forward else (longer[key][0], key)
                if compare_entries(diff.kinds, {"": a[old]}, {"": b[new]}, terms).equal:
                    yield old, new
