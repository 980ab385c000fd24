"""Arranges a block's ops, in execution order, into phases, scopes, repeats and runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice, takewhile
from operator import attrgetter
from typing import Literal

from ...model.program import Operator
from .repeats import find_repeats
from .structure import Structures

_SCOPE_OF, _PHASE_OF = attrgetter("scope"), attrgetter("phase")
_LONGEST_LOOSE_RUN = 8
_MOST_ITEMS = 40
_MOST_PLAIN_OPS = 100
_RUN_SIZES = (25, 200, 5_000, 125_000, 3_125_000)
_LONGEST_LIST = 200
_SHORTEST_REPEAT = 10
_MOST_COMPARED = 150_000
"""Among more ops than this, repeats are not looked for."""


@dataclass(slots=True, eq=False)
class Group:
    kind: Literal["phase", "scope", "repeat", "same", "run", "chunk"]
    ops: Sequence[Operator]
    depth: int
    """How many levels of scope are settled above its ops."""
    name: str = ""
    parts: Sequence[Item] = ()
    """Its contents, where they were already arranged."""
    times: int = 1
    like: Sequence[Item] = ()
    """For the later copies in a repeat: the first one."""


Item = Operator | Group


@lru_cache(16384)
def scope_levels(scope: str) -> tuple[str, ...]:
    """`model.h.0.attn` has the levels `model`, `h.0` and `attn`: an index stays with its list."""
    levels: list[str] = []
    for part in scope.split(".") if scope else ():
        if part.isdigit() and levels and not levels[-1].rpartition(".")[2].isdigit():
            levels[-1] += f".{part}"
        else:
            levels.append(part)
    return tuple(levels)


def ops_of(items: Sequence[Item]) -> list[Operator]:
    ops: list[Operator] = []
    for item in items:
        if isinstance(item, Group):
            ops += item.ops
        else:
            ops.append(item)
    return ops


def common_levels(ops: Iterable[Operator]) -> int:
    """How many levels of scope all these ops share."""
    paths = [scope_levels(scope) for scope in {op.scope for op in ops}]
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*paths)))


class Outliner:
    """Works one level at a time, so that what stays closed costs nothing."""

    def __init__(self, condense: bool) -> None:
        self.condense = condense
        self.structures = Structures()

    def arrange(self, ops: Sequence[Operator], depth: int = 0) -> Sequence[Item]:
        if len(set(map(_PHASE_OF, ops))) > 1:
            phases = [Group("phase", list(run), depth, phase) for phase, run in groupby(ops, _phase)]
            if len(phases) > 1:
                return self._chunked(phases, depth)
        items = _by_scope(ops, depth)
        if self.condense and len(ops) <= _MOST_COMPARED:
            items = self._with_runs(self._with_repeats(items, depth), depth)
        return self._chunked(items, depth)

    def contents(self, group: Group) -> Sequence[Item]:
        if not group.parts:
            return self.arrange(group.ops, group.depth)
        return self._chunked(group.parts, group.depth) if len(group.parts) > _LONGEST_LIST else group.parts

    def _with_repeats(self, items: Sequence[Item], depth: int) -> list[Item]:
        if len(items) < 2:
            return list(items)
        of_op, of_ops = self.structures.of_op, self.structures.of_ops
        keys = [of_ops(item.ops) if isinstance(item, Group) else of_op(item) for item in items]
        weights = [_SHORTEST_REPEAT if isinstance(item, Group) else 1 for item in items]
        repeats = find_repeats(keys, weights, _SHORTEST_REPEAT, lambda a, b: of_ops(ops_of(items[a:b])))
        arranged: list[Item] = []
        done = 0
        for start, period, times in repeats:
            first, rest = items[start : start + period], items[start + period : start + period * times]
            same = Group("same", ops_of(rest), depth, parts=rest, times=times - 1, like=first)
            repeat = Group("repeat", ops_of([*first, same]), depth, parts=[*first, same], times=times)
            arranged += [*items[done:start], repeat]
            done = start + period * times
        return [*arranged, *items[done:]]

    def _with_runs(self, items: list[Item], depth: int) -> list[Item]:
        """Long runs of plain ops between groups would hide the groups."""
        if not any(isinstance(item, Group) for item in items):
            return items
        arranged: list[Item] = []
        for loose, stretch in groupby(items, _is_loose):
            run = list(stretch)
            fold = loose and len(run) > _LONGEST_LOOSE_RUN
            arranged += [Group("run", ops_of(run), depth, parts=run)] if fold else run
        return arranged

    def _chunked(self, items: Sequence[Item], depth: int) -> Sequence[Item]:
        if not self.condense or len(items) <= _MOST_ITEMS:
            return items
        if depth and len(items) <= _MOST_PLAIN_OPS and all(type(item) is Operator for item in items):
            return items
        chunks = [items[part] for part in chunk_slices(len(items))]
        return [
            Group("chunk", ops_of(chunk), depth, parts=chunk) if len(chunk) > 1 else chunk[0]
            for chunk in chunks
        ]


def chunk_slices(length: int) -> list[slice]:
    """Round-sized parts of a long list, few enough to fit a screen."""
    size = next((size for size in _RUN_SIZES if length <= size * _MOST_ITEMS), _RUN_SIZES[-1])
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def _is_loose(item: Item) -> bool:
    """Control flow is what a reader looks for, so it stays out of runs."""
    return isinstance(item, Operator) and not item.blocks


def _phase(op: Operator) -> str:
    return op.phase or "other"


def _by_scope(ops: Sequence[Operator], depth: int) -> list[Item]:
    scopes = list(map(_SCOPE_OF, ops))
    levels = {scope: scope_levels(scope)[depth : depth + 1] for scope in set(scopes)}
    if not any(levels.values()):
        return list(ops)
    items: list[Item] = []
    remaining = iter(ops)
    for level, stretch in groupby(map(levels.__getitem__, scopes)):
        run = list(islice(remaining, len(list(stretch))))
        if not level or len(run) == 1:
            items += run
            continue
        # A scope that holds nothing but one other scope shares its line.
        end = max(common_levels(run), depth + 1)
        items.append(Group("scope", run, end, ".".join(scope_levels(run[0].scope)[depth:end])))
    return items
