"""The explorer's pages for a trace: a program's, with what each op made."""

from collections.abc import Sequence

from ...document import Line, Node
from ...model.program import Operator, Variable
from ...model.trace import Trace
from ...settings import Options
from ..trace.trace_notes import Notes
from ..trace.verdict import verdict
from .listing import Row
from .op_listing import ProgramListing


class TraceListing(ProgramListing):
    def __init__(self, trace: Trace, code: str, options: Options) -> None:
        states: dict[str, set[Operator]] = {
            "finite": set(),
            "excused": set(),
            "makes": set(),
            "carries": set(),
        }
        for op, step in trace.steps.items():
            states[step.state].add(op)
        subsets = {
            "non-finite": states["makes"] | states["carries"],
            "makes NaN or Inf": states["makes"],
            "masks and scratch": states["excused"],
            "finite": states["finite"],
        }
        super().__init__(trace.program, f"{code}.program", options, subsets)
        self.trace, self.notes = trace, Notes(trace, options)
        self.title = [*verdict(trace, options)]

    def line(self, op: Operator) -> Line:
        return super().line(op)._replace(note=self.notes.of_op(op), tone=self.notes.tone(op))

    def facts(self, op: Operator) -> Sequence[Node]:
        return self.notes.details(op)

    def declaration(self, value: Variable) -> Row:
        row, reading = super().declaration(value), self.trace.given.get(value)
        note = self.notes.of_value(reading) if reading else []
        return row._replace(line=row.line._replace(note=note or row.line.note))

    def first_pick(self) -> int | None:
        """The op that raised, or made the first NaN or Inf, or was the first to be given one."""
        cause = self.trace.cause
        step = self.trace.failed or (cause and (cause.step or cause.carrier))
        return self.catalog.numbers.get(step.op) if step else None
