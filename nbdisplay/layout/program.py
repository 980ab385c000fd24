"""The view of a program, or of one of its blocks, ops or variables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from .. import document as doc
from ..analysis.flow import Flow
from ..analysis.outline import chunk_slices, common_levels, scope_levels
from ..analysis.statistics import Scanner
from ..document import Document, Fold, Indented, Line, Node, Rich, Span
from ..model.program import Block, Operator, Program, Variable
from ..settings import Options
from . import folding, paddle_syntax, scopes, wording
from .blocks import BlockLayout
from .compact import Compact, op_details
from .weights import Weights, distinct, size_of

WHOLE_UP_TO = 100
"""A program of this many lines, a screen or two, is not condensed."""
_WHOLE_SCOPE_UP_TO = 1000
_SEARCHABLE_FROM = 20
_LISTED_ROOTS = 8


def program_document(source: Program | Block, options: Options, scanner: Scanner) -> Document:
    blocks = source.blocks if isinstance(source, Program) else [source]
    flow = entire = Flow(blocks)
    picked = scopes.select(flow.blocks, options.scope) if options.scope else None
    if picked:
        # A shared body is shown under the first op of this part that runs it.
        flow = Flow(picked, picked)
        flow.maker = entire.maker
    values = _declared(flow, picked is not None)
    ops = sum(flow.sizes[root] for root in flow.roots)
    lines = ops + len(values) + (len(flow.maker) if options.syntax == "paddle" and not picked else 0)
    limit = _WHOLE_SCOPE_UP_TO if picked else WHOLE_UP_TO
    whole = options.full or (options.depth is None and lines <= limit)

    nodes: list[Node]
    if options.syntax == "paddle":
        parts = picked or dict.fromkeys(blocks)
        nodes = [paddle_syntax.block_fold(block, options, whole, part) for block, part in parts.items()]
        nodes += [Line([])] if isinstance(source, Program) and whole else []
        addresses = {}
    else:
        weights = Weights(values, options, scanner)
        layout = BlockLayout(flow, options, whole, weights)
        nodes, addresses = list(_roots(layout, options.scope)), layout.addresses

    document = _document(nodes, options, lines)
    if not whole:
        if options.depth is None:
            folding.open_to_fit(nodes, wording.line_width(options))
        else:
            folding.open_to_depth(nodes, options.depth)
        document.footer = _footer(folding.closed_folds(nodes), addresses)
    if options.syntax != "paddle":
        title = _header(source, flow, ops, values, options) if isinstance(source, Program) else []
        nodes[:0] = _first_line(title, weights, whole or options.stats is True)
    return document


def _declared(flow: Flow, is_part: bool) -> list[Variable]:
    """The values that no op in sight makes."""
    maker = flow.maker
    inner = [block for block in flow.blocks if block in flow.owner] if is_part else flow.blocks
    needed = [value for root in flow.roots for value in flow.needs(flow.ops[root])] if is_part else []
    return [*needed, *[value for block in inner for value in block.vars.values() if value not in maker]]


def _first_line(title: list[Span], weights: Weights, scan: bool) -> list[Node]:
    """A page holds the contents of its closed folds, so it scans weights that text has no need to."""

    def lines(scan: bool) -> list[Node]:
        spans = [*title, *weights.verdict(scan)[0 if title else 1 :]]
        return [Line(spans)] if spans else []

    return lines(True) if scan or weights.is_quick() else [Rich(partial(lines, True), lines(False))]


def operator_document(op: Operator, options: Options, scanner: Scanner) -> Document:
    if options.syntax == "paddle":
        return _document([paddle_syntax.op_line(op, options)], options, 1)
    flow = Flow([Block(-1, ops=[op])])
    flow.maker.update(dict.fromkeys(op.writes(), op))
    size = flow.size([op])
    layout = BlockLayout(flow, options, options.full or size <= WHOLE_UP_TO)
    nodes = [*layout.operator(op), *map(layout.root, flow.roots[1:])]
    folding.open_to_fit(nodes, wording.line_width(options))
    if isinstance(line := nodes[0], Line) and not options.full:
        # With one op to show, there is room for all its details.
        nodes[:1] = [line._replace(drawer=None), Rich(lambda: [Fold(_DETAILS, lambda: op_details(op))])]
    return _document(nodes, options, size)


_DETAILS = Line([(doc.MUTED, "slots and attributes")])


def variable_document(value: Variable, options: Options, scanner: Scanner) -> Document:
    if options.syntax == "paddle":
        return Document([paddle_syntax.variable_line(value)])
    beside, figures = Weights([value], options, scanner).describe(value)
    gap = [(doc.PLAIN, "  ")] if figures else []
    return Document([Line([*Compact(options, {}).declaration(value), *gap, *figures, *beside])])


def _document(nodes: Sequence[Node], options: Options, lines: int) -> Document:
    # Whole code is for copying and comparing, so its lines are never broken.
    width = None if options.full or options.syntax == "paddle" else wording.line_width(options)
    return Document(nodes, width, count=lines, bounded=not options.full, searchable=lines >= _SEARCHABLE_FROM)


def _roots(layout: BlockLayout, scope: str | None) -> Iterator[Node]:
    flow = layout.flow

    def root(block: Block) -> Fold:
        if not scope or block in flow.detached:
            return layout.root(block)
        ops = flow.ops[block]
        is_scope = all(op.scope.startswith(scope) for op in ops)
        return layout.root(block, ops, min(len(scope_levels(scope)), common_levels(ops)) if is_scope else 0)

    def listed(blocks: Sequence[Block]) -> Iterable[Node]:
        if len(blocks) <= 25 * _LISTED_ROOTS:
            return map(root, blocks)
        return [fold(blocks[part]) for part in chunk_slices(len(blocks))]

    def fold(blocks: Sequence[Block]) -> Fold:
        size = sum(flow.sizes[block] for block in blocks)
        head = Line(
            [(doc.TITLE, wording.counted(len(blocks), "more block"))],
            [(doc.MUTED, wording.counted(size, "op"))],
        )
        return Fold(head, partial(listed, blocks), count=size, unit="op", minor=True)

    first, *others = flow.roots
    yield root(first)
    if layout.whole:
        yield from map(root, others)
    elif others:
        yield Indented(list(map(root, others)) if len(others) <= _LISTED_ROOTS else [fold(others)])


def _header(program: Program, flow: Flow, ops: int, values: list[Variable], options: Options) -> list[Span]:
    words = [program.format, wording.counted(len(flow.blocks), "block"), wording.counted(ops, "op")]
    if params := distinct([value for value in values if value.is_parameter]):
        bits = sum(size_of(value) * _bits(value.dtype or "") for value in params)
        number = wording.rounded_count(sum(map(size_of, params)), "param")
        words.append(f"{number} ({wording.byte_size(bits // 8)})")
    spans = [(doc.TITLE, program.name)]
    if options.scope:
        kind = flow.roots[0].scope_classes.get(options.scope)
        spans += [(doc.PLAIN, " "), (doc.BADGE, options.scope), (doc.MUTED, f" {kind}" if kind else "")]
    return [*spans, (doc.MUTED, "  " + " · ".join(filter(None, words)))]


def _bits(dtype: str) -> int:
    return int(match[0]) if (match := re.search(r"\d+", dtype)) else 8


def _footer(closed: Sequence[Fold], addresses: dict[Fold, str]) -> list[Node]:
    if not closed:
        return []
    known = [fold for fold in closed if fold in addresses]
    best = max(known, key=lambda fold: (" " not in addresses[fold], fold.count), default=None)
    example = addresses[best] if best else "ops 0:25"
    return [Line([(doc.MUTED, f'▸ opens with nd.show(…, scope="{example}"), depth=N or full=True')])]
