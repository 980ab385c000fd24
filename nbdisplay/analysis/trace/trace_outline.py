"""The outline of a trace: layers fold together only if they fared alike, and a fault has room around it."""

from collections.abc import Sequence
from itertools import groupby

from ...model.program import Operator
from ...model.trace import Trace
from ..programs.outline import Group, Item, Outliner, ops_of
from ..programs.structure import Structures

_BEFORE, _AFTER = 3, 2
_SHORTEST_RUN = 3


class TraceOutliner(Outliner):
    def __init__(self, condense: bool, trace: Trace, focus: set[Operator]) -> None:
        super().__init__(condense)
        self.structures = _Fates(trace, focus)
        self._focus = focus

    def contents(self, group: Group) -> Sequence[Item]:
        if group.kind != "repeat":
            return super().contents(group)
        # The later copies have values of their own, so they are not "the same".
        *first, rest = group.parts
        assert isinstance(rest, Group)
        return self._chunked([*first, *rest.parts], group.depth)

    def _with_runs(self, items: list[Item], depth: int) -> list[Item]:
        """Beside the ops in focus, a few stay in sight."""
        hits = [at for at, item in enumerate(items) if not self._focus.isdisjoint(ops_of([item]))]
        if not hits:
            return super()._with_runs(items, depth)
        near = {
            at + step for at in hits if type(items[at]) is Operator for step in range(-_BEFORE, _AFTER + 1)
        }
        near.update(hits)
        arranged: list[Item] = []
        for is_near, stretch in groupby(enumerate(items), lambda pair: pair[0] in near):
            part = [item for _, item in stretch]
            arranged += part if is_near else self._folded(part, depth)
        return arranged

    def _folded(self, items: list[Item], depth: int) -> list[Item]:
        arranged: list[Item] = []
        for is_op, stretch in groupby(items, lambda item: type(item) is Operator):
            run = list(stretch)
            arranged += (
                [Group("run", ops_of(run), depth, parts=run)] if is_op and len(run) >= _SHORTEST_RUN else run
            )
        return arranged if len(arranged) <= 12 else [Group("chunk", ops_of(arranged), depth, parts=arranged)]


class _Fates(Structures):
    def __init__(self, trace: Trace, focus: set[Operator]) -> None:
        super().__init__()
        self._steps, self._focus = trace.steps, focus

    def of_op(self, op: Operator) -> int:
        step = self._steps.get(op)
        return self._number((super().of_op(op), op if op in self._focus else step and step.state))
