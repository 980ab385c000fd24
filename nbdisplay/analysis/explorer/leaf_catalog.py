"""The leaves of a container, or the entries of a diff of two, for filtering and sorting."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...model.diff import TensorDiff, TreeDiff
from ...model.tensor import Array, Tensor
from ...model.tree import Entry, Tree
from .. import grouping
from ..grouping import Leaf
from ..tensors.statistics import AUTO_LIMIT, SCAN_OVERHEAD, Progress, summarize
from .catalog import Catalog, Column, Query

SIZE, MAGNITUDE, NANS, NONFINITE = "size", "largest magnitude", "NaN count", "non-finite"
_ROLES = {"param": "parameters", "buffer": "buffers", "grad": "gradients"}
_SCANNED_AT_ONCE = 2**27


class LeafCatalog(Catalog):
    """A leaf is scanned when its statistics are first needed, and only then."""

    orders = (SIZE, MAGNITUDE, NANS)

    def __init__(self, tree: Tree, stats: bool | str) -> None:
        self.tree, self.stats = tree, stats
        self.root = grouping.grouped(tree)
        self.leaves = leaves = self.root.leaves
        tensors = [leaf.item if isinstance(leaf.item, Tensor) else None for leaf in leaves]
        roles = np.array([leaf.role for leaf in leaves], str)
        subsets = {NONFINITE: np.zeros(len(leaves), bool)}
        subsets |= {name: roles == role for role, name in _ROLES.items() if role in roles}
        kinds = [tensor.dtype if tensor else "not a tensor" for tensor in tensors]
        super().__init__({"name": Column([leaf.path] for leaf in leaves)}, kinds, subsets)
        self._keys = {order: np.full(self.size, -1.0) for order in self.orders}
        self._keys[SIZE][:] = [-1 if tensor is None else tensor.size or 0 for tensor in tensors]
        self._costs = np.array([_cost(tensor) for tensor in tensors], float)
        self._due = self._costs > 0
        if (self._costs + SCAN_OVERHEAD)[self._due].sum() <= _SCANNED_AT_ONCE:
            self.scan(self.due_unasked(range(self.size)), lambda done: None)

    def keys(self, order: str) -> Array:
        return self._keys[order]

    @property
    def unscanned(self) -> int:
        return int(self._due.sum())

    def due_for(self, query: Query, numbers: Array) -> Array:
        """The leaves that must be scanned before these can be arranged."""
        if query.subset != NONFINITE and query.order not in (MAGNITUDE, NANS):
            return numbers[:0]
        if self.stats is False:
            raise ValueError("that needs statistics, and stats=False turns them off")
        if query.subset not in ("", NONFINITE):
            numbers = numbers[self.subsets[query.subset][numbers]]
        due: Array = numbers[self._due[numbers]]
        return due

    def due_unasked(self, numbers: Iterable[int]) -> list[int]:
        """Those that the `stats` option would have a view scan."""
        due = {number: self.tensor(number).values for number in numbers if self._due[number]}
        if self.stats != "auto":
            return list(due) if self.stats else []
        return [
            number
            for number, values in due.items()
            if values and values.place in ("memory", "device") and values.cost <= AUTO_LIMIT
        ]

    def scan(self, numbers: Sequence[int] | Array, progress: Progress) -> None:
        total, before = sum(self._costs[number] + SCAN_OVERHEAD for number in numbers), 0.0

        def report(share: float) -> None:
            progress((before + share * cost) / total)

        for number in numbers:
            leaf, cost = self.leaves[number], self._costs[number] + SCAN_OVERHEAD
            original = leaf.tied_to or leaf
            summary = original.summary or summarize(self.tensor(number), report)
            leaf.summary = original.summary = summary
            ends = [float(abs(end)) for end in (summary.min, summary.max) if end is not None]
            self._keys[MAGNITUDE][number] = np.inf if summary.infs else max(ends, default=-1)
            self._keys[NANS][number] = summary.nans
            self.subsets[NONFINITE][number], self._due[number] = leaf.is_flagged, False
            before += cost

    def tensor(self, number: int) -> Tensor:
        item = self.leaves[number].item
        assert isinstance(item, Tensor)
        return item


def _cost(tensor: Tensor | None) -> int:
    values = tensor.values if tensor and tensor.size else None
    return max(values.cost, 1) if values and values.numeric else 0


def route(tree: Tree, leaf: Leaf, prefix: str = "") -> list[tuple[Tree, Entry]]:
    """The entries that lead to a leaf's tensor, or to the tensor whose gradient it is."""
    for entry in tree.entries:
        item, path = entry.item, ".".join(filter(None, [prefix, entry.name]))
        if not leaf.path.startswith(path):
            continue
        if isinstance(item, Tree) and (rest := route(item, leaf, path)):
            return [(tree, entry), *rest]
        if isinstance(item, Tensor) and (leaf.item is item or leaf.item is item.grad):
            return [(tree, entry)]
    return []


class EntryCatalog(Catalog):
    orders = ("largest error", "mismatches", SIZE)

    def __init__(self, diff: TreeDiff) -> None:
        self.names = names = [*diff.entries, *diff.missing, *diff.extra]
        self.statuses = dict.fromkeys(names, "equal")
        groups = {"added": diff.added, "removed": diff.removed, "changed": diff.changed}
        for status, keys in {**groups, "not compared": diff.unchecked}.items():
            self.statuses.update(dict.fromkeys(keys, status))
        statuses = np.array(list(self.statuses.values()), str)
        subsets = {"any change": np.isin(statuses, list(groups))}
        subsets |= {status: statuses == status for status in [*groups, "not compared", "equal"]}
        compared = [
            each if isinstance(each := diff.entries.get(name), TensorDiff) else None for name in names
        ]
        subsets[NONFINITE] = np.array([_has_nonfinite(each) for each in compared], bool)
        super().__init__({"name": Column([name] for name in names)}, [""] * len(names), subsets)
        figures = [
            (each.max_abs_error, each.mismatches, each.b.size) if each is not None else (0, 0, 0)
            for each in compared
        ]
        table = np.array([[figure or 0 for figure in row] for row in figures], float).reshape(-1, 3)
        self._keys = dict(zip(self.orders, table.T))

    def keys(self, order: str) -> Array:
        return self._keys[order]


def _has_nonfinite(diff: TensorDiff | None) -> bool:
    return diff is not None and (diff.shared_nans > 0 or any(k != "masked" for k, _ in diff.disagreements))
