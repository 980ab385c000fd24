"""Turns what an adapter tells of a run into a `Trace`, keeping summaries and never values."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...model.program import Operator, Variable
from ...model.summary import Summary
from ...model.tensor import Tensor
from ...model.trace import Iteration, Manner, Reading, Run, Step, Trace
from ..tensors.statistics import summarize
from .blame import Blame

_SMALL = 64


class Recorder:
    """The `Observer` of one run. `progress` is given the ops that have run, and those expected."""

    def __init__(self, progress: Callable[[int, int], None] | None = None) -> None:
        self.iteration: Iteration = ()
        self.clock = 0
        self._expected = 0
        self._progress = progress
        self._blame = Blame()
        self._steps: dict[Operator, Step] = {}
        self._given: dict[Variable, Reading] = {}
        self._turns: dict[Operator, int] = {}
        self._failed: Step | None = None
        self._unread = 0
        self._weights: dict[Reading, Tensor | None] = {}
        """Not yet scanned: they outweigh the activations, and a bad one shows in the op that reads it."""

    def expect(self, ops: int) -> None:
        self._expected += ops

    def given(self, variable: Variable, tensor: Tensor | None) -> Reading:
        reading = self._given[variable] = Reading(variable)
        self._weights[reading] = tensor
        if not (variable.persistable or variable.is_constant):
            self.settle(reading)
        return reading

    def settle(self, reading: Reading) -> None:
        if base := reading.base:
            self.settle(base)
            _copy(base, reading)
        elif reading in self._weights:
            reading.summary = _scan(self._weights.pop(reading))
            self._blame.given(reading, self.clock)

    def renamed(self, variable: Variable, source: Reading) -> Reading:
        reading = Reading(variable)
        _copy(source.base if source.base and source.base not in self._weights else source, reading)
        if source in self._weights or source.base in self._weights:
            reading.base = source.base or source
        return reading

    def gathered(self, variable: Variable, tensor: Tensor | None, sources: Sequence[Reading]) -> Reading:
        reading = Reading(variable, _scan(tensor))
        if tensor is None:
            reading.nan = next((each.nan for each in sources if each.nan), None)
            reading.inf = next((each.inf for each in sources if each.inf), None)
        else:
            self._look_closer(reading, sources)
            self._blame.given(reading, self.clock, sources)
        return reading

    def ran(
        self,
        op: Operator,
        inputs: Sequence[Reading],
        made: Sequence[tuple[Variable, Tensor | None]],
        manner: Manner = "computes",
    ) -> list[Reading]:
        outputs: list[Reading] = []
        step = Step(op, inputs, outputs, self.iteration, manner)
        is_scratch = manner == "allocates" or (bool(inputs) and all(each.is_scratch for each in inputs))
        for position, (variable, tensor) in enumerate(made):
            if manner == "rearranges":
                outputs.append(self.renamed(variable, inputs[0]))
            elif manner == "relays":
                outputs.append(self.renamed(variable, inputs[position]))
            else:
                outputs.append(reading := Reading(variable, _scan(tensor), is_scratch=is_scratch))
                self._unread += tensor is not None and tensor.absence is not None
                if reading.summary and reading.summary.nonfinite:
                    self._look_closer(reading, inputs)
                    self._blame.made(reading, step, self.clock)
        if not self._is_kept(self._steps.get(op)):
            self._steps[op] = step
        self.clock += 1
        self._failed = None
        if self._progress:
            self._progress(self.clock, self._expected)
        return outputs

    def raised(self, op: Operator, inputs: Sequence[Reading]) -> None:
        if self._failed is None or not op.blocks:
            self._failed = Step(op, inputs, (), self.iteration)

    def turn(self, outer: Iteration, loop: Operator, number: int) -> None:
        self.iteration = (*outer, (loop, number))
        self._turns[loop] = max(self._turns.get(loop, 0), number + 1)

    def pardon(self, helper: str, since: int, results: Sequence[Reading]) -> None:
        self._blame.pardon(helper, since, results)

    def finish(self, run: Run) -> Trace:
        failed = self._failed if run.error else None
        for reading in [*run.results, *(failed.inputs if failed else ())]:
            self.settle(reading)
        cause = self._blame.close(run.results)
        if failed:
            self._steps.pop(failed.op, None)
        for block in run.program.blocks:
            for variable in block.vars.values():
                # Keeping a trace does not keep the model alive. Small constants are part of the code.
                if variable.data and not (variable.is_constant and (variable.data.size or 0) <= _SMALL):
                    variable.data = None
        return Trace(
            run.program, run.outputs, self._steps, self._given, run.results, cause, run.error, failed,
            run.error_source, self._turns, self._unread,
        )  # fmt: skip

    def _look_closer(self, reading: Reading, inputs: Sequence[Reading]) -> None:
        if not self._blame.is_explained(reading, inputs):
            for each in inputs:
                self.settle(each)

    def _is_kept(self, step: Step | None) -> bool:
        """The turn of a loop in which things went wrong is not written over by later ones."""
        first = self._blame.first
        if step is None or first is None:
            return False
        if step.state == "makes":
            return True
        seen = first.step or first.carrier
        return bool(seen and seen.iteration) and all(
            a == b for a, b in zip(step.iteration, seen.iteration if seen else ())
        )


def _scan(tensor: Tensor | None) -> Summary | None:
    return summarize(tensor) if tensor and tensor.values and tensor.values.numeric else None


def _copy(source: Reading, reading: Reading) -> None:
    summary, shape = source.summary, reading.variable.shape
    if summary and shape != source.variable.shape:
        summary = replace(summary, shape=shape)
    reading.summary, reading.nan, reading.inf = summary, source.nan, source.inf
    reading.is_scratch, reading.base = source.is_scratch, None
