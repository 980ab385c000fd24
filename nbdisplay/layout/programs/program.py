"""The view of a program, or of one of its blocks, ops or variables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial

from ... import document as doc
from ...analysis.programs.flow import Flow
from ...analysis.programs.outline import chunk_slices, common_levels, scope_levels
from ...analysis.tensors.statistics import Scanner
from ...document import Document, Fold, Line, Node, Rich, Span
from ...model.program import Block, Operator, Program, Variable
from ...settings import Options
from .. import folding, wording
from . import paddle_syntax, scopes
from .blocks import BlockLayout
from .compact import Compact, op_details
from .weights import Weights, size_of

WHOLE_UP_TO = 100
"""A program of this many lines, a screen or two, is not condensed."""
_WHOLE_SCOPE_UP_TO = 1000
_SEARCHABLE_FROM = 20
_LISTED_ROOTS, _LONGEST_LIST = 8, 200
_LEAST_SHARE = 0.06


def program_document(source: Program | Block, options: Options, scanner: Scanner) -> Document:
    blocks = source.blocks if isinstance(source, Program) else [source]
    flow, picked = scopes.narrowed(Flow(blocks), options.scope)
    values = _declared(flow, picked is not None)
    ops = sum(flow.sizes[root] for root in flow.roots)
    lines = ops + len(values) + (len(flow.maker) if options.syntax == "paddle" and not picked else 0)
    limit = _WHOLE_SCOPE_UP_TO if picked else WHOLE_UP_TO
    whole = options.full or (options.depth is None and lines + _extra_lines(flow, values) <= limit)

    nodes: list[Node]
    if options.syntax == "paddle":
        parts = picked or dict.fromkeys(blocks)
        folds = [paddle_syntax.block_fold(block, options, whole, part) for block, part in parts.items()]
        nodes = [folds[0], *_other_blocks(folds[1:], whole)]
        nodes += [Line([])] if isinstance(source, Program) and whole else []
        addresses = {}
    else:
        weights = Weights(values, options, scanner)
        layout = BlockLayout(flow, options, whole, weights)
        nodes, addresses = list(root_folds(layout, options.scope)), layout.addresses

    document = code_document(nodes, options, lines)
    if not whole:
        if options.depth is None:
            _open_to_fit(nodes, addresses, wording.line_width(options))
        else:
            folding.open_to_depth(nodes, options.depth)
        document.footer = footer(folding.closed_folds(nodes), addresses)
    if options.syntax != "paddle":
        params = weights.distinct([value for value in values if value.is_parameter])
        title = _header(source, flow, ops, params, options) if isinstance(source, Program) else []
        nodes[:0] = _first_line(title, weights, whole or options.stats is True)
    return document


def _open_to_fit(nodes: Sequence[Node], addresses: dict[Fold, str], width: int) -> None:
    """The backward pass is the larger, but it mirrors the forward one, so it gets only the room left."""
    closed = folding.closed_folds(nodes)
    forward, backward = (
        [fold for fold in closed if addresses.get(fold) == name] for name in ("forward", "backward")
    )

    def fit(lines: int, with_backward: bool) -> None:
        for fold in backward:
            fold.minor = not (with_backward or fold.open)
        folding.open_to_fit(nodes, width, lines, _LEAST_SHARE)

    if backward:
        fit(folding.SCREEN * 2 // 3, False)
        if all(fold.open for fold in forward):
            fit(folding.SCREEN, True)
    fit(folding.SCREEN, False)


def _extra_lines(flow: Flow, values: Sequence[Variable]) -> int:
    """A summary may take a line of its own, and a nested block has its `return` and its brace."""
    return sum(value.data is not None for value in values) + 2 * len(flow.owner)


def _declared(flow: Flow, is_part: bool) -> list[Variable]:
    """The values that no op in sight makes."""
    inner = [block for block in flow.blocks if block in flow.owner] if is_part else flow.blocks
    needed = [value for root in flow.roots for value in flow.needs(flow.ops[root])] if is_part else []
    return [*needed, *[value for block in inner for value in flow.unmade(block)]]


def _first_line(title: list[Span], weights: Weights, scan: bool) -> list[Node]:
    """A page holds the contents of its closed folds, so it scans weights that text has no need to."""

    def lines(scan: bool) -> list[Node]:
        spans = [*title, *weights.verdict(scan)[0 if title else 1 :]]
        return [Line(spans)] if spans else []

    return lines(True) if scan or weights.is_quick() else [Rich(partial(lines, True), lines(False))]


def operator_document(op: Operator, options: Options, scanner: Scanner) -> Document:
    if options.syntax == "paddle":
        return code_document([paddle_syntax.op_line(op, options)], options, 1)
    flow = Flow([Block(-1, ops=[op])])
    flow.maker.update(dict.fromkeys(op.writes(), op))
    size = sum(flow.sizes[root] for root in flow.roots)
    layout = BlockLayout(flow, options, options.full or size <= WHOLE_UP_TO)
    nodes = [*layout.operator(op), *_other_blocks([*map(layout.root, flow.roots[1:])], layout.whole)]
    folding.open_to_fit(nodes, wording.line_width(options))
    if isinstance(line := nodes[0], Line) and not options.full:
        # With one op to show, there is room for all its details.
        nodes[:1] = [line._replace(drawer=None), Rich(lambda: [Fold(_DETAILS, lambda: op_details(op))])]
    return code_document(nodes, options, size)


_DETAILS = Line([(doc.MUTED, "slots and attributes")])


def variable_document(value: Variable, options: Options, scanner: Scanner) -> Document:
    if options.syntax == "paddle":
        return Document([paddle_syntax.variable_line(value)])
    beside, figures = Weights([value], options, scanner).describe(value)
    gap = [(doc.PLAIN, "  ")] if figures else []
    return Document([Line([*Compact(options, {}).declaration(value), *gap, *figures, *beside])])


def code_document(nodes: Sequence[Node], options: Options, lines: int) -> Document:
    # Whole code is for copying and comparing, so its lines are never broken.
    width = None if options.full or options.syntax == "paddle" else wording.line_width(options)
    return Document(nodes, width, count=lines, bounded=not options.full, searchable=lines >= _SEARCHABLE_FROM)


def root_folds(layout: BlockLayout, scope: str | None) -> Iterator[Node]:
    flow = layout.flow

    def root(block: Block) -> Fold:
        if not scope or block in flow.detached:
            return layout.root(block)
        ops = flow.ops[block]
        is_scope = all(op.scope.startswith(scope) for op in ops)
        return layout.root(block, ops, min(len(scope_levels(scope)), common_levels(ops)) if is_scope else 0)

    yield root(flow.roots[0])
    yield from _other_blocks([root(block) for block in flow.roots[1:]], layout.whole)


def _other_blocks(folds: Sequence[Fold], whole: bool) -> list[Node]:
    """The blocks that follow the first: functions, say. A long list of them gets a fold."""
    return list(folds) if whole or len(folds) <= _LISTED_ROOTS else [_fold_of_blocks(folds)]


def _fold_of_blocks(folds: Sequence[Fold]) -> Fold:
    def body() -> Iterable[Node]:
        if len(folds) <= _LONGEST_LIST:
            return folds
        return [_fold_of_blocks(folds[part]) for part in chunk_slices(len(folds))]

    size = sum(fold.count for fold in folds)
    title = wording.counted(len(folds), "more block")
    head = Line([(doc.TITLE, title)], [(doc.MUTED, wording.counted(size, "op"))])
    return Fold(head, body, count=size, unit="op", minor=True)


def _header(program: Program, flow: Flow, ops: int, params: list[Variable], options: Options) -> list[Span]:
    if not options.details:
        # An op that only declares an input or a parameter is shown as that declaration.
        ops -= sum(flow.declaring[root] for root in flow.roots)
    words = [program.format, wording.counted(len(flow.blocks), "block"), wording.counted(ops, "op")]
    if params:
        sizes = list(map(size_of, params))
        bits = sum([size * _bits(value.dtype or "") for size, value in zip(sizes, params)])
        number = wording.rounded_count(sum(sizes), "param")
        words.append(f"{number} ({wording.byte_size(bits // 8)})")
    spans = [(doc.TITLE, program.name)]
    if options.scope:
        kind = flow.roots[0].scope_classes.get(options.scope)
        spans += [(doc.PLAIN, " "), (doc.BADGE, options.scope), (doc.MUTED, f" {kind}" if kind else "")]
    return [*spans, (doc.MUTED, "  " + " · ".join(filter(None, words)))]


@lru_cache(256)
def _bits(dtype: str) -> int:
    return int(match[0]) if (match := re.search(r"\d+", dtype)) else 8


def footer(closed: Sequence[Fold], addresses: dict[Fold, str]) -> list[Node]:
    if not closed:
        return []
    known = [fold for fold in closed if fold in addresses]
    best = max(known, key=lambda fold: (" " not in addresses[fold], fold.count), default=None)
    return folding.how_to_open(addresses[best] if best else "ops 0:25")
