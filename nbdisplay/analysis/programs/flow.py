"""How a program hangs together: which op owns each block, and which op makes each value."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse

from ...model.program import Block, Operator, Variable, variables_in

DEEPEST = 24
"""A block nested deeper than this starts afresh, as a root."""


class Flow:
    def __init__(
        self, blocks: Iterable[Block], only: Mapping[Block, Sequence[Operator]] | None = None
    ) -> None:
        """`only` picks some of the ops of the blocks that turn out to be roots."""
        self.blocks: list[Block] = []
        """In reading order."""
        self.roots: list[Block] = []
        """The blocks that no op before them runs, and the detached ones."""
        self.detached: set[Block] = set()
        """The blocks that are nested too deep to be shown under the op that runs them."""
        self.owner: dict[Block, Operator] = {}
        """The first op to run each block; a shared body is shown there."""
        self.maker: dict[Variable, Operator] = {}
        """The op that gives a value its first contents. Inputs and state have none."""
        self.sizes: dict[Block, int] = {}
        """The ops in each block and in the blocks that it owns."""
        self.ops: dict[Block, Sequence[Operator]] = {}
        """The ops that count, in each block."""
        self.declaring: Counter[Block] = Counter()
        """How many of those only introduce an input or a parameter."""
        self._unmade: dict[Block, list[Variable]] = {}
        self._given: set[Variable] = set()
        self._postponed: deque[Block] = deque()
        self._parameters: dict[Operator, list[Variable]] = {}
        for block in blocks:
            if block not in self.sizes:
                self._walk(block, block.ops if only is None else only[block])
            while self._postponed:
                deep = self._postponed.popleft()
                self._walk(deep, deep.ops)

    def size(self, ops: Sequence[Operator]) -> int:
        nested = [self.sizes[body] for op in ops if op.blocks for body in self.bodies(op)]
        return len(ops) + sum(nested)

    def bodies(self, op: Operator) -> list[Block]:
        """The blocks that are shown under `op`."""
        return [body for body in dict.fromkeys(op.blocks) if self.owner.get(body) is op]

    def unmade(self, block: Block) -> list[Variable]:
        """The block's variables that no op makes."""
        if block not in self._unmade:
            self._unmade[block] = list(filterfalse(self.maker.__contains__, block.vars.values()))
        return self._unmade[block]

    def _walk(self, root: Block, ops: Sequence[Operator]) -> None:
        self.roots.append(root)
        self._visit(root, ops, 0)

    def _visit(self, block: Block, ops: Sequence[Operator], depth: int) -> None:
        maker, given = self.maker, self._given
        self.blocks.append(block)
        self.sizes[block], self.ops[block] = len(ops), ops
        given.update(block.args)
        for op in ops:
            if not op.ordered:
                for operands in op.inputs.values():
                    for each in operands:
                        if type(each) is not Variable:
                            given.update([value for value in variables_in([each]) if value not in maker])
                        elif each not in maker:
                            given.add(each)
            if op.declares:
                self.declaring[block] += 1
            else:
                for values in op.outputs.values():
                    for value in values:
                        if value and not (value.persistable or value in given or value in maker):
                            maker[value] = op
            if op.blocks:
                new = [body for body in dict.fromkeys(op.blocks) if body not in self.sizes]
                self.sizes.update(dict.fromkeys(new, 0))
                for body in new:
                    if depth < DEEPEST:
                        self.owner[body] = op
                        self._visit(body, body.ops, depth + 1)
                        self.sizes[block] += self.sizes[body]
                    else:
                        self.detached.add(body)
                        self._postponed.append(body)

    def within(self, ops: Iterable[Operator]) -> Iterator[Operator]:
        """These ops, and those of the blocks that are shown under them."""
        for op in ops:
            yield op
            for body in self.bodies(op) if op.blocks else ():
                yield from self.within(body.ops)

    def needs(self, ops: Sequence[Operator]) -> list[Variable]:
        """The values that these ops read, in their nested blocks too, and that come from elsewhere."""
        inside = dict.fromkeys(self.within(ops))
        own = {
            value for op in inside if op.blocks for body in self.bodies(op) for value in body.vars.values()
        }
        read = dict.fromkeys([value for op in inside for value in op.reads()])
        return [value for value in read if value not in own and self.maker.get(value) not in inside]

    def parameters(self, ops: Iterable[Operator]) -> set[Variable]:
        """The parameters that these ops read, in their nested blocks too."""
        known = self._parameters
        found: set[Variable] = set()
        for op in self.within(ops):
            if op not in known:
                known[op] = [value for value in op.reads() if value.is_parameter]
            found.update(known[op])
        return found
