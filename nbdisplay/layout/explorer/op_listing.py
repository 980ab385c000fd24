"""The explorer's pages for the ops of a program, a trace or a diff."""

from collections.abc import Collection, Mapping, Sequence

from ... import document as doc
from ...analysis.explorer import op_catalog
from ...analysis.explorer.catalog import Query
from ...analysis.explorer.op_catalog import OpCatalog
from ...document import Line, Node, Span
from ...model.diff import ProgramDiff
from ...model.program import Block, Operator, Program, Variable
from ...settings import Options
from .. import wording
from ..diff.changes import changed_line
from ..diff.program_diff import marked_line, verdict_spans
from ..programs.compact import Compact, callstack_lines, op_details
from .listing import Listing, Member, Neighbours, Row


class OpListing(Listing):
    noun, kind_noun, hint = "op", "type", "search names, types and scopes"
    has_neighbours = True
    catalog: OpCatalog

    def __init__(self, catalog: OpCatalog, title: Sequence[Node], options: Options) -> None:
        self.catalog, self.title = catalog, title
        self.options = options._replace(full=False)
        self._syntax = {side: Compact(self.options, side.flow.maker) for side in catalog.sides}

    def header(self) -> Sequence[Node]:
        return self.title

    def syntax(self, op: Operator) -> Compact:
        return self._syntax[self.catalog.side_of(op)]

    def line(self, op: Operator) -> Line:
        spans = self.syntax(op).statement(op)
        if op.blocks:
            spans.append((doc.MUTED, f" {{ {wording.counted(sum(len(b.ops) for b in op.blocks), 'op')} }}"))
        return Line(spans, self.where(op))

    def where(self, op: Operator) -> list[Span]:
        side = self.catalog.side_of(op)
        block = side.home[op]
        words = ["" if block is side.flow.roots[0] else f"block {block.idx}", wording.clipped(op.scope, 200)]
        words = [word for word in words if word] or ([wording.place(op.source)] if op.source else [])
        return [(doc.MUTED, " · ".join(words))] if words else []

    def lines(self, numbers: Sequence[int], query: Query) -> Sequence[Line]:
        return [self.line(self.catalog.ops[number]) for number in numbers]

    def details(self, number: int) -> Sequence[Node] | Member:
        op = self.catalog.ops[number]
        stack = [] if self.options.skip_op_callstack else callstack_lines(op)
        return [self.line(op)._replace(note=(), tone=doc.PLAIN), *self.facts(op), *stack]

    def facts(self, op: Operator) -> Sequence[Node]:
        return op_details(op)

    def neighbours(self, number: int) -> Sequence[Neighbours]:
        op = self.catalog.ops[number]
        return [
            Neighbours("producers", self.catalog.producers(op)),
            Neighbours("consumers", self.catalog.consumers(op)),
        ]

    def neighbour(self, item: object) -> Row:
        if isinstance(item, Operator):
            return Row(self.line(item), self.catalog.numbers[item])
        assert isinstance(item, Variable)
        return self.declaration(item)

    def declaration(self, value: Variable) -> Row:
        return Row(Line(self._syntax[self.catalog.sides[0]].declaration(value)), None)


class ProgramListing(OpListing):
    def __init__(
        self,
        source: Program | Block,
        code: str,
        options: Options,
        subsets: Mapping[str, Collection[Operator]] | None = None,
    ) -> None:
        """`code` is Python for `source`."""
        self.source, self.code = source, code
        catalog = op_catalog.of_program(source.blocks if isinstance(source, Program) else [source], subsets)
        name, form = (
            (source.name, source.format) if isinstance(source, Program) else (f"block {source.idx}", "")
        )
        sizes = [
            wording.counted(len(catalog.sides[0].flow.blocks), "block"),
            wording.counted(catalog.size, "op"),
        ]
        title = [(doc.TITLE, name), (doc.MUTED, "  " + " · ".join(filter(None, [form, *sizes])))]
        super().__init__(catalog, [Line(title)], options)

    def declaration(self, value: Variable) -> Row:
        row = super().declaration(value)
        if value.data is None or value.data.values is None:
            return row
        block = self.code
        if isinstance(self.source, Program):
            homes = [at for at, each in enumerate(self.source.blocks) if each.vars.get(value.name) is value]
            block += f".blocks[{homes[0] if homes else 0}]"
        member = Member(value.data, value.name, f"np.asarray({block}.var({value.name!r}).data)")
        return Row(row.line._replace(note=[(doc.BADGE, "open")]), member)


class DiffListing(OpListing):
    def __init__(self, diff: ProgramDiff, options: Options) -> None:
        super().__init__(op_catalog.of_diff(diff), [Line(verdict_spans(diff))], options)
        self.changes = {change.b: change for change in diff.changed}

    def status(self, op: Operator) -> str:
        number, subsets = self.catalog.numbers[op], self.catalog.subsets
        return next((status for status in ("added", "removed", "changed") if subsets[status][number]), "same")

    def line(self, op: Operator) -> Line:
        line = super().line(op)
        if change := self.changes.get(op):
            line = line._replace(spans=changed_line(self.syntax(op), *change))
        return marked_line(line, self.status(op))

    def first_pick(self) -> int | None:
        edited = self.catalog.subsets["any change"]
        return int(edited.argmax()) if edited.any() else None
