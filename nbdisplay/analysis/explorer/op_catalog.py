"""Every op of a program in reading order, with the ops that feed it and those that it feeds."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from ...model.diff import ProgramDiff
from ...model.program import Block, Operator, Variable, variables_in
from ..programs.flow import Flow
from .catalog import Catalog, Column


class Links:
    """A value may be written more than once, so a read is linked to the last write before it."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.flow = Flow(blocks)
        self.ops: list[Operator] = []
        self.home: dict[Operator, Block] = {}
        self.sources: dict[Operator, list[Operator | Variable]] = {}
        """The ops that feed each op. An input or a weight, which no op makes, stands for itself."""
        self.consumers: dict[Operator, list[Operator]] = {}
        self._writers: dict[Variable, Operator] = {}
        for root in self.flow.roots:
            self._walk(root)

    def _walk(self, block: Block) -> None:
        writers = self._writers
        for op in block.ops:
            self.ops.append(op)
            self.home[op] = block
            sources: list[Operator | Variable] = [writers.get(value, value) for value in op.reads()]
            if op.blocks:
                sources += self._walk_bodies(op)
            self.sources[op] = sources = list(dict.fromkeys(sources))
            for source in sources:
                if isinstance(source, Operator):
                    self.consumers.setdefault(source, []).append(op)
            for value in op.writes():
                writers[value] = op

    def _walk_bodies(self, op: Operator) -> list[Operator]:
        """An op feeds the arguments of its bodies, and is fed by the ops that make their results."""
        writers = self._writers
        for body in self.flow.bodies(op):
            writers.update(dict.fromkeys(body.args, op))
            self._walk(body)
        results = [*variables_in([body.results for body in op.blocks]), *op.writes()]
        makers = [writers[value] for value in results if value in writers]
        return [maker for maker in makers if self.home[maker] in op.blocks]

    def names(self, op: Operator) -> list[str]:
        """Of its results, and of the inputs and weights that it reads."""
        given = [source for source in self.sources[op] if isinstance(source, Variable)]
        return [value.name for value in op.writes() + given]


class OpCatalog(Catalog):
    def __init__(
        self,
        ops: Sequence[Operator],
        sides: Sequence[Links],
        subsets: Mapping[str, Collection[Operator]],
    ) -> None:
        """Each op belongs to one of `sides`, of which a diff has two."""
        self.ops, self.sides = ops, sides
        self.numbers = {op: number for number, op in enumerate(ops)}
        self.counterparts: Mapping[Operator, Operator] = {}
        """The listed op that stands for an op that is not listed."""
        columns = {
            "name": Column([self.side_of(op).names(op) for op in ops]),
            "type": Column([(op.type, op.label) if op.label else (op.type,) for op in ops]),
            "scope": Column([(op.scope,) for op in ops]),
        }
        masks = {name: np.array([op in members for op in ops], bool) for name, members in subsets.items()}
        super().__init__(columns, [op.label or op.type for op in ops], masks)

    def side_of(self, op: Operator) -> Links:
        return self.sides[0] if op in self.sides[0].home else self.sides[-1]

    def producers(self, op: Operator) -> list[Operator | Variable]:
        sources = self.side_of(op).sources[op]
        return [self.counterparts.get(each, each) if isinstance(each, Operator) else each for each in sources]

    def consumers(self, op: Operator) -> list[Operator]:
        return [self.counterparts.get(each, each) for each in self.side_of(op).consumers.get(op, ())]


def of_program(
    blocks: Iterable[Block], subsets: Mapping[str, Collection[Operator]] | None = None
) -> OpCatalog:
    links = Links(blocks)
    phases: dict[str, set[Operator]] = {}
    for op in links.ops:
        phases.setdefault(op.phase, set()).add(op)
    phases.pop("", None)
    return OpCatalog(links.ops, [links], {**(subsets or {}), **(phases if len(phases) > 1 else {})})


def of_diff(diff: ProgramDiff) -> OpCatalog:
    """The ops of `b`, with each removed op after the op that it followed in `a`."""
    old, new = Links(diff.a.blocks), Links(diff.b.blocks)
    following: dict[Operator | None, list[Operator]] = {}
    anchor = None
    for op in old.ops:
        if op in diff.matches:
            anchor = diff.matches[op]
        else:
            following.setdefault(anchor, []).append(op)
    ops = [*following.get(None, ()), *[each for op in new.ops for each in (op, *following.get(op, ()))]]
    statuses: dict[str, set[Operator]] = {"added": set(), "removed": set(), "changed": set(), "same": set()}
    for op, status in diff.statuses().items():
        statuses[status].add(op)
    unchanged = statuses.pop("same")
    subsets = {"any change": set().union(*statuses.values()), **statuses, "unchanged": unchanged}
    catalog = OpCatalog(ops, [new, old], subsets)
    catalog.counterparts = diff.matches
    return catalog
