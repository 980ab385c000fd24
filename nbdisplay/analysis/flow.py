"""How a program hangs together: which op owns each block, and which op makes each value."""

from collections.abc import Iterable, Iterator, Sequence

from ..model.program import Block, Operator, Variable


class Flow:
    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks: list[Block] = []
        """In reading order."""
        self.roots: list[Block] = []
        """The blocks that no op before them runs."""
        self.owner: dict[Block, Operator] = {}
        """The first op to run each block; a shared body is shown there."""
        self.maker: dict[Variable, Operator] = {}
        """The op that gives a value its first contents. Inputs and state have none."""
        self.sizes: dict[Block, int] = {}
        """The ops in each block and in the blocks that it owns."""
        self._given: set[Variable] = set()
        for block in blocks:
            if block not in self.sizes:
                self.roots.append(block)
                self._walk(block)
        for block in reversed(self.blocks):
            self.sizes[block] = self.size(block.ops)

    def size(self, ops: Sequence[Operator]) -> int:
        nested = [self.sizes[body] for op in ops if op.blocks for body in self.bodies(op)]
        return len(ops) + sum(nested)

    def bodies(self, op: Operator) -> list[Block]:
        """The blocks that are shown under `op`."""
        return [body for body in dict.fromkeys(op.blocks) if self.owner.get(body) is op]

    def _enter(self, block: Block) -> Iterator[Operator]:
        self.blocks.append(block)
        self.sizes[block] = 0
        self._given.update(block.args)
        return iter(block.ops)

    def _walk(self, root: Block) -> None:
        # No recursion: blocks may nest deeper than Python's stack.
        maker, given = self.maker, self._given
        stack: list[Iterator[Operator] | Block] = [root]
        while stack:
            top = stack.pop()
            ops = self._enter(top) if isinstance(top, Block) else top
            for op in ops:
                if not op.ordered:
                    given.update([value for value in op.reads() if value not in maker])
                for values in op.outputs.values():
                    for value in values:
                        if value and not (value.persistable or op.declares or value in given):
                            maker.setdefault(value, op)
                if op.blocks:
                    new = [body for body in dict.fromkeys(op.blocks) if body not in self.sizes]
                    self.owner.update(dict.fromkeys(new, op))
                    self.sizes.update(dict.fromkeys(new, 0))
                    stack += [ops, *reversed(new)]
                    break

    def parameters(self, ops: Iterable[Operator]) -> set[Variable]:
        """The parameters that these ops read, in their nested blocks too."""
        found: set[Variable] = set()
        pending = [ops]
        while pending:
            for op in pending.pop():
                found.update([value for value in op.reads() if value.is_parameter])
                if op.blocks:
                    pending += [body.ops for body in self.bodies(op)]
        return found
