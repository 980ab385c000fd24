"""Follows a Paddle program, in either IR, by the probes that fire as it runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...model.program import Block, Operator, Variable
from ...model.tensor import Tensor
from ...model.trace import Iteration, Manner, Observer, Reading

_ALLOCATORS = frozenset({"empty", "empty_like"})


class Probe(NamedTuple):
    """Reports some values after an op, or with no `op` at the start of a block."""

    block: Block
    op: Operator | None
    variables: Sequence[Variable]


@dataclass(slots=True)
class _Frame:
    block: Block
    owner: Operator | None
    outer: Iteration
    done: int = 0


class Follower:
    def __init__(self, root: Block, given: Mapping[Variable, Tensor | None], observer: Observer) -> None:
        self._observer = observer
        self._frames = [_Frame(root, None, ())]
        self._held = {variable: [observer.given(variable, tensor)] for variable, tensor in given.items()}
        """A list of tensors, or a tensor that has no probe, stands for the values that went into it."""
        self._yielded: dict[Operator, list[Reading]] = {}
        self._turns: dict[Operator, int] = {}
        self._stacked: dict[Variable, Reading] = {}
        """What the forward pass of a loop or a branch put aside for its gradient, if it was not finite."""
        observer.expect(len(root.ops))

    def readings(self, variables: Iterable[Variable]) -> list[Reading]:
        return [reading for variable in variables for reading in self._held.get(variable, ())]

    def fired(self, probe: Probe, tensors: Sequence[Tensor | None]) -> None:
        values = [(variable, tensor) for variable, tensor in zip(probe.variables, tensors) if tensor]
        for variable, tensor in values:
            variable.shape = tensor.shape
        if probe.op is None:
            self._enter(probe.block, values)
        else:
            self._ran(probe.op, values)
            self._frames[-1].done += 1
        frame = self._frames[-1]
        if frame.owner and frame.done == len(frame.block.ops):
            self._observer.iteration = self._frames.pop().outer

    def failed(self) -> None:
        """The op after the last probe is the one that raised."""
        frame = self._frames[-1]
        for op in frame.block.ops[frame.done :][:1]:
            self._observer.raised(op, self.readings(op.reads()))

    def _enter(self, block: Block, arguments: Sequence[tuple[Variable, Tensor]]) -> None:
        observer, frame = self._observer, self._frames[-1]
        owner = frame.block.ops[frame.done]
        self._frames.append(_Frame(block, owner, observer.iteration))
        observer.expect(len(block.ops))
        if "while" in owner.type:
            self._turns[owner] = self._turns.get(owner, -1) + 1
            observer.turn(observer.iteration, owner, self._turns[owner])
        sources = self._yielded.get(owner) or self.readings(owner.reads())
        self._held |= {each: [observer.gathered(each, tensor, sources)] for each, tensor in arguments}

    def _ran(self, op: Operator, values: Sequence[tuple[Variable, Tensor]]) -> None:
        name, reads = op.label or op.type, op.reads()
        if op.declares or name in ("feed", "fetch"):
            return
        # These take only the shape of their first operand.
        inputs = self.readings(reads[name.endswith("_like") :])
        manner: Manner = "allocates" if name in _ALLOCATORS else "computes"
        if name == "yield" and (owner := self._frames[-1].owner):
            self._yielded[owner] = inputs
        elif name == "tuple_push":
            self._stacked |= {each.variable: each for each in inputs if each.causes}
        elif name == "tuple_pop":
            inputs = list(self._stacked.values())
        elif name in ("write_to_array", "array_write_"):
            array = op.writes()[0] if name == "write_to_array" else reads[0]
            suspects = {each.variable: each for each in [*inputs, *self.readings([array])] if each.causes}
            inputs = self._held[array] = list(suspects.values())
        elif op.blocks:
            self._turns.pop(op, None)
            sources = self._yielded.pop(op, None) or [*self.readings(op.writes()), *inputs]
            inputs = [self._observer.gathered(each, tensor, sources) for each, tensor in values]
            manner = "relays"
        readings = self._observer.ran(op, inputs, values, manner)
        if not values and manner != "relays":
            self._held |= dict.fromkeys(op.writes(), inputs)
        self._held |= {variable: [reading] for (variable, _), reading in zip(values, readings)}
