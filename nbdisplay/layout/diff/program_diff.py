"""The view of a comparison of two programs: a verdict, a summary, and the code with unchanged runs folded."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby, pairwise

from ... import document as doc
from ...analysis.programs.flow import Flow
from ...analysis.programs.outline import chunk_slices, common_levels, scope_levels
from ...analysis.tensors.statistics import Scanner
from ...document import Document, Fold, Indented, Line, Node, Span
from ...model.diff import BlockDiff, ProgramDiff, Row
from ...model.program import Block, Operator, Program
from ...settings import Options
from .. import folding, lay_out, wording
from ..programs import scopes
from ..programs.blocks import BlockLayout
from ..programs.compact import Compact, op_details
from .changes import changed_line, summary
from .tensor_diff import DIFFERENT, EQUAL, GAP, UNKNOWN
from .tree_diff import MARKS, SPACE, entries, finished, tree_diff_document

_CONTEXT = 2
_LISTED_EDITS = 24
"""More edits than this in one place are grouped by phase and scope."""
_LOOSE_EDITS = 4
_LISTED_GROUPS = 40
_SUMMARY_LINES = 10
_DEEPEST = 24
_UNMARKED = (doc.PLAIN, "  ")


@lay_out.register
def program_diff_document(diff: ProgramDiff, options: Options, scanner: Scanner) -> Document:
    if options.scope in diff.weights.differing:
        return tree_diff_document(diff.weights, options, scanner)
    layout = _Layout(diff, options)
    code = list(layout.roots())
    if not options.full and options.depth is None:
        folding.open_to_fit(code, wording.line_width(options), folding.SCREEN - _SUMMARY_LINES)
    nodes: list[Node] = [Line(verdict_spans(diff))]
    edits = [*diff.added, *diff.removed, *diff.changed]
    if len(edits) > 2 and not options.scope:
        lines = summary(diff)
        rest = lines[_SUMMARY_LINES:] if len(lines) > _SUMMARY_LINES + 1 and not options.full else []
        head = Line([(doc.MUTED, f"{len(rest):,} more kinds of edit")])
        more = [Fold(head, lambda: rest, count=len(rest), unit="line", minor=True)] if rest else []
        nodes.append(Indented([*lines[: len(lines) - len(rest)], *more]))
    nodes += code
    if not diff.weights.equal:
        nodes += [Line([(doc.TITLE, "weights")]), *entries(diff.weights, options, with_equal=False)]
    ops = [op for op in diff.added or diff.removed if op.scope]
    example = ".".join(scope_levels(ops[len(ops) // 2].scope)[:2]) if ops else ""
    return finished(nodes, options, len(diff.matches) + len(edits), example)


def verdict_spans(diff: ProgramDiff) -> list[Span]:
    weights = diff.weights
    word = EQUAL if diff.equal else UNKNOWN if diff.same_structure and not weights.changed else DIFFERENT
    kept = len(diff.matches) - len({each.a for each in diff.changed if each.a in diff.matches})
    numbers = {"added": len(diff.added), "removed": len(diff.removed), "changed": len(diff.changed)}
    facts = [(MARKS[status][0], f"{number:,} {status}") for status, number in numbers.items() if number]
    for status, values in (("added", diff.added_vars), ("removed", diff.removed_vars)):
        if values and not any(numbers.values()):
            facts.append((MARKS[status][0], f"{wording.counted(len(values), 'variable')} {status}"))
    if diff.opsets:
        facts.append((MARKS["changed"][0], f"opset {' → '.join(diff.opsets)}"))
    if diff.same_structure:
        order = ", in another order" if diff.reordered else ""
        facts.append((doc.PLAIN, f"the same {wording.counted(kept, 'op')}{order}"))
    else:
        facts.append((doc.MUTED, f"{wording.counted(kept, 'op')} unchanged"))
    compared = wording.counted(len(weights.entries), "weight")
    if weights.changed:
        facts.append((doc.ALERT, f"{len(weights.changed):,} of {compared} changed"))
    elif weights.entries and weights.equal:
        facts.append((doc.MUTED, f"{compared} equal"))
    if unread := diff.unread_weights + len(weights.unchecked):
        facts.append((doc.BADGE, f"{wording.counted(unread, 'weight')} not compared: no data"))
    return [word, GAP, *[span for fact in facts for span in ((doc.MUTED, " · "), fact)][1:]]


class _Side(BlockLayout):
    def __init__(self, program: Program, options: Options) -> None:
        super().__init__(Flow(program.blocks), options, options.full)

    def listing(self, ops: Sequence[Operator], block: Block, levels: int) -> Iterator[Node]:
        return self._items(self.outliner.arrange(ops, min(levels, common_levels(ops))), block, 1)


def _op(row: Row) -> Operator:
    op: Operator = row.b or row.a
    return op


def _levels(op: Operator) -> tuple[str, ...]:
    return scope_levels(op.scope)


class _Layout:
    def __init__(self, diff: ProgramDiff, options: Options) -> None:
        self.diff, self.options = diff, options
        self.syntax = Compact(options, {})
        self.is_short = len(diff.added) + len(diff.removed) + len(diff.changed) <= _LISTED_EDITS
        self.tops = [root for root in diff.roots if not root.equal or options.full]
        self.homes: dict[BlockDiff, Operator | None] = dict.fromkeys(self.tops)
        """The op under which each differing block is shown. One that is too deep goes to the top."""
        levels = [(top, 0) for top in self.tops]
        for found, level in levels:
            for op, body in [(op, body) for op, bodies in found.bodies.items() for body in bodies]:
                if body not in self.homes and not body.equal:
                    self.homes[body] = op if level < _DEEPEST else None
                    self.tops += [body] * (level >= _DEEPEST)
                    levels.append((body, (level + 1) % (_DEEPEST + 1)))

    @cached_property
    def old(self) -> _Side:
        return _Side(self.diff.a, self.options)

    @cached_property
    def new(self) -> _Side:
        return _Side(self.diff.b, self.options)

    def roots(self) -> Iterator[Node]:
        if not (scope := self.options.scope):
            yield from (self._block(found, Line([]), True) for found in self.tops)
            return
        blocks = [*self.diff.b.blocks, *self.diff.a.blocks]
        chosen = {op for ops in scopes.select(blocks, scope).values() for op in ops}
        for found in dict.fromkeys([*self.diff.roots, *self.homes]):
            rows = [row for row in found.rows if _op(row) in chosen]
            if rows and self.homes.get(found) not in chosen:
                yield self._block(replace(found, rows=rows, variables=[], results=None), Line([]), True)

    def _block(self, found: BlockDiff, head: Line, is_open: bool) -> Fold:
        block = found.b or found.a
        assert block is not None
        head = head._replace(spans=[*head.spans, *self.syntax.opening(block)])
        if not is_open:
            head = head._replace(note=self._counts(found, found.rows))
        return Fold(head, partial(self._body, found), is_open, "}", len(found.rows), "op")

    def _body(self, found: BlockDiff) -> Iterator[Node]:
        for status, run in groupby(found.variables, lambda row: row.status):
            lines = [self._declaration(row) for row in run]
            head = marked_line(Line([(doc.MUTED, wording.counted(len(lines), "variable"))]), status)
            is_listed = self.options.full or len(lines) <= _LISTED_EDITS // 3
            yield from (
                lines if is_listed else [Fold(head, lines.copy, count=len(lines), unit="var", minor=True)]
            )
        yield from self._grouped(found, found.rows, 0)
        if found.results:
            yield marked_line(Line(changed_line(self.syntax, *found.results[1:])), "changed")

    def _declaration(self, row: Row) -> Line:
        spans = changed_line(self.syntax, *row[1:]) if row.parts else self.syntax.declaration(row.a or row.b)
        return marked_line(Line(spans, unit="var"), row.status)

    def _edits(self, found: BlockDiff, rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if row.status != "same" or row.b in found.bodies]

    def _counts(self, found: BlockDiff, rows: Sequence[Row]) -> list[Span]:
        numbers: Counter[str] = Counter(
            ["changed" if row.status == "same" else row.status for row in self._edits(found, rows)]
        )
        counts = [
            (role, f"{mark}{numbers[status]:,}") for status, (role, mark) in MARKS.items() if numbers[status]
        ]
        return [span for count in counts for span in (SPACE, count)][1:] or [
            (doc.MUTED, wording.counted(len(rows), "op"))
        ]

    def _grouped(self, found: BlockDiff, rows: Sequence[Row], depth: int) -> Iterator[Node]:
        """By phase, else by the next level of scope, else in chunks."""
        edits = self._edits(found, rows)
        if self.options.full or len(edits) <= _LISTED_EDITS or depth >= _DEEPEST:
            yield from self._hunks(found, rows, depth)
            return
        ops = list(map(_op, rows))
        if len({op.phase for op in ops} - {""}) > 1:
            names, deeper = [op.phase for op in ops], depth
        elif len(edits) == len(rows) and {row.status for row in rows} in ({"added"}, {"removed"}):
            side, block = (self.new, found.b) if rows[0].b else (self.old, found.a)
            assert block is not None
            yield from _marked(side.listing(ops, block, depth), rows[0].status)
            return
        else:
            # A scope that holds nearly all of it needs no fold of its own.
            shared = common_levels(map(_op, edits[: len(edits) * 9 // 10]))
            names = [".".join(levels[depth : max(depth, shared) + 1]) for levels in map(_levels, ops)]
            deeper = max(depth, shared) + 1
        runs = [
            (name, [row for _, row in run]) for name, run in groupby(zip(names, rows), lambda each: each[0])
        ]
        runs = [(name if len(self._edits(found, run)) > 1 else "", run) for name, run in runs]
        alike = [list(same) for _, same in groupby(runs, lambda run: self._pattern(found, *run))]
        if any(name for name, _ in runs) and len(alike) <= _LISTED_GROUPS:
            for same in alike:
                yield from self._alike(found, same, depth, deeper)
        else:
            yield from self._chunked(found, rows, depth)

    def _pattern(self, found: BlockDiff, name: str, rows: Sequence[Row]) -> Hashable:
        """Equal for groups with edits of the same kinds."""
        edits = self._edits(found, rows) if name else ()
        return tuple([(row.status, _op(row).type, *[part[:2] for part in row.parts]) for row in edits])

    def _alike(
        self, found: BlockDiff, runs: Sequence[tuple[str, list[Row]]], depth: int, deeper: int
    ) -> Iterator[Node]:
        name, rows = runs[0]
        if not name:
            loose = [row for _, run in runs for row in run]
            is_few = len(self._edits(found, loose)) <= _LOOSE_EDITS
            yield from self._hunks(found, loose, depth, 0) if is_few else [self._chunk(found, loose, depth)]
            return
        yield self._group(found, [(doc.TITLE, name)], rows, deeper)
        if rest := runs[1:]:
            span = rest[0][0] if len(rest) == 1 else f"{rest[0][0]} … {rest[-1][0]}"
            later = [row for _, run in rest for row in run]
            fold = self._group(found, [(doc.TITLE, span), (doc.MUTED, f" edited like {name}")], later, deeper)
            if len(rest) > 1:
                fold.make_body = lambda: (
                    self._group(found, [(doc.TITLE, n)], run, deeper) for n, run in rest
                )
            fold.minor = True
            yield fold

    def _group(self, found: BlockDiff, title: list[Span], rows: Sequence[Row], depth: int) -> Fold:
        head = Line([_UNMARKED, *title], self._counts(found, rows))
        if len(statuses := {row.status for row in rows}) == 1 and (status := statuses.pop()) != "same":
            head = marked_line(head._replace(spans=title), status)
        return Fold(head, partial(self._grouped, found, rows, depth), count=len(rows), unit="op")

    def _chunked(self, found: BlockDiff, rows: Sequence[Row], depth: int) -> Iterator[Node]:
        places = [at for at, row in enumerate(rows) if row.status != "same" or row.b in found.bodies]
        if len(places) <= 2 * _LISTED_EDITS:
            return self._hunks(found, rows, depth)
        starts = [0, *[places[part.start] for part in chunk_slices(len(places))[1:]], len(rows)]
        return (self._chunk(found, rows[start:stop], depth) for start, stop in pairwise(starts))

    def _chunk(self, found: BlockDiff, rows: Sequence[Row], depth: int) -> Fold:
        """Named after its first and last results."""
        ends = [next((each.name for each in _op(row).writes()), _op(row).type) for row in (rows[0], rows[-1])]
        fold = self._group(found, [(doc.MUTED, " … ".join(ends))], rows, depth)
        fold.make_body = partial(self._chunked, found, rows, depth)
        return fold

    def _hunks(
        self, found: BlockDiff, rows: Sequence[Row], depth: int, context: int = _CONTEXT
    ) -> Iterator[Node]:
        bodies = found.bodies
        runs = [
            (same, list(run))
            for same, run in groupby(rows, lambda row: row.status == "same" and row.b not in bodies)
        ]
        for position, (same, run) in enumerate(runs):
            if same and not self.options.full:
                head = context if position else 0
                tail = context if position < len(runs) - 1 or (found.results and rows is found.rows) else 0
                if len(run) > head + tail + 2:
                    yield from self._lines(found, run[:head], depth)
                    yield self._unchanged(found, [row.b for row in run[head : len(run) - tail]], depth)
                    run = run[len(run) - tail :]
            yield from self._lines(found, run, depth)

    def _unchanged(self, found: BlockDiff, ops: Sequence[Operator], depth: int) -> Fold:
        assert found.b is not None
        head = Line([_UNMARKED, (doc.MUTED, wording.counted(len(ops), "unchanged op"))])
        return Fold(
            head, partial(self.new.listing, ops, found.b, depth), count=len(ops), unit="op", minor=True
        )

    def _lines(self, found: BlockDiff, rows: Iterable[Row], depth: int) -> Iterator[Node]:
        for row in rows:
            op = _op(row)
            if row.parts or (row.a and row.b in found.bodies):
                yield from self._changed(found, row, depth)
                continue
            nodes = (self.new if row.b else self.old).operator(op)
            if row.status != "same" and isinstance(nodes[0], Line):
                nodes = [nodes[0]._replace(note=self._place(op, depth)), *nodes[1:]]
            yield from _marked(nodes, row.status)

    def _place(self, op: Operator, depth: int) -> list[Span]:
        words = [".".join(scope_levels(op.scope)[depth:]), wording.place(op.source) if op.source else ""]
        return [(doc.ASIDE, " · ".join(filter(None, words)))] if any(words) else []

    def _changed(self, found: BlockDiff, row: Row, depth: int) -> Iterator[Node]:
        op = row.b
        line = Line(changed_line(self.syntax, *row[1:]), self._place(op, depth), "op")
        if op not in found.bodies:
            yield marked_line(line._replace(drawer=partial(op_details, op)), "changed")
            return
        line = marked_line(line._replace(spans=[*line.spans, (doc.PLAIN, " ")]), row.status)
        for body in found.bodies[op]:
            fold = self._block(body, line, not body.equal and (self.is_short or self.options.full))
            if body.equal or self.homes[body] is op:
                fold.minor, fold.open = body.equal, fold.open or self.options.full
                yield fold
            else:
                yield fold.head._replace(
                    spans=[*fold.head.spans, (doc.MUTED, ", shown once"), (doc.PLAIN, " }")]
                )
            line = Line([_UNMARKED])


def marked_line(line: Line, status: str) -> Line:
    mark = MARKS.get(status, SPACE)
    return line._replace(spans=[mark, SPACE, *line.spans], tone=mark[0])


def _marked(nodes: Iterable[Node], status: str) -> Iterator[Node]:
    """A mark on each line. Those inside an added or a removed op get one too."""
    for node in nodes:
        if isinstance(node, Fold):
            body = node.make_body if status == "same" else partial(_marked_body, node, status)
            yield replace(
                node,
                head=marked_line(node.head, status),
                make_body=body,
                minor=node.minor or status == "same",
            )
        else:
            yield marked_line(node, status) if isinstance(node, Line) and node.spans else node


def _marked_body(fold: Fold, status: str) -> Iterator[Node]:
    return _marked(fold.make_body(), status)
