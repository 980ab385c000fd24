"""The view of a program, or of one of its blocks, ops or variables."""

import re
from collections.abc import Sequence

from .. import document as doc
from ..analysis.flow import Flow
from ..analysis.outline import scope_levels
from ..analysis.statistics import Scanner
from ..document import Document, Fold, Line, Node, Rich
from ..model.program import Block, Operator, Program, Variable
from ..settings import Options
from . import folding, paddle_syntax, scopes, wording
from .blocks import BlockLayout, count_values, size_of
from .compact import Compact, op_details

WHOLE_UP_TO = 100
"""A program of this many lines, a screen or two, is not condensed."""
_SEARCHABLE_FROM = 20


def program_document(source: Program | Block, options: Options, scanner: Scanner) -> Document:
    flow = Flow(source.blocks if isinstance(source, Program) else [source])
    picked = scopes.select(flow.blocks, options.scope) if options.scope else None
    ops = sum(flow.sizes[root] for root in flow.roots)
    declared = sum(len(block.vars) for block in flow.blocks)
    lines = ops + declared - (0 if options.syntax == "paddle" else len(flow.maker))
    whole = options.full or (options.depth is None and (picked is not None or lines <= WHOLE_UP_TO))

    nodes: list[Node]
    if options.syntax == "paddle":
        blocks = picked or dict.fromkeys(source.blocks if isinstance(source, Program) else [source])
        nodes = [paddle_syntax.block_fold(block, options, whole, part) for block, part in blocks.items()]
        nodes += [Line([])] if isinstance(source, Program) and whole else []
    else:
        layout = BlockLayout(flow, options, whole)
        nodes = [_header(source, flow, ops, options)] if isinstance(source, Program) else []
        nodes += _selected(layout, picked, options.scope or "") if picked else map(layout.root, flow.roots)

    document = _document(nodes, options, lines)
    if not whole:
        if options.depth is None:
            folding.open_to_fit(nodes, wording.line_width(options))
        else:
            folding.open_to_depth(nodes, options.depth)
        document.footer = [_footer(flow)] if folding.has_closed(nodes) else []
    return document


def operator_document(op: Operator, options: Options, scanner: Scanner) -> Document:
    if options.syntax == "paddle":
        return _document([paddle_syntax.op_line(op, options)], options, 1)
    flow = Flow([Block(-1, ops=[op])])
    flow.maker.update(dict.fromkeys(op.writes(), op))
    size = flow.size([op])
    nodes = list(BlockLayout(flow, options, options.full or size <= WHOLE_UP_TO).operator(op))
    folding.open_to_fit(nodes, wording.line_width(options))
    if isinstance(line := nodes[0], Line) and not options.full:
        # With one op to show, there is room for all its details.
        nodes[:1] = [line._replace(drawer=None), Rich(lambda: [Fold(_DETAILS, lambda: op_details(op))])]
    return _document(nodes, options, size)


_DETAILS = Line([(doc.MUTED, "slots and attributes")])


def variable_document(value: Variable, options: Options, scanner: Scanner) -> Document:
    if options.syntax == "paddle":
        return Document([paddle_syntax.variable_line(value)])
    return Document([Line(Compact(options, {}).declaration(value))])


def _document(nodes: Sequence[Node], options: Options, lines: int) -> Document:
    # Whole code is for copying and comparing, so its lines are never broken.
    width = None if options.full or options.syntax == "paddle" else wording.line_width(options)
    return Document(nodes, width, count=lines, bounded=not options.full, searchable=lines >= _SEARCHABLE_FROM)


def _selected(layout: BlockLayout, picked: dict[Block, list[Operator]], scope: str) -> list[Node]:
    flow = layout.flow
    chosen = {op for ops in picked.values() for op in ops}
    holder = {op: block for block in flow.blocks for op in block.ops if op.blocks}
    # A block that a chosen op runs is shown under that op.
    covered: set[Block] = set()
    for block in flow.blocks:
        if (owner := flow.owner.get(block)) and (owner in chosen or holder[owner] in covered):
            covered.add(block)
    nodes: list[Node] = []
    for block, ops in picked.items():
        if block not in covered:
            is_scope = all(op.scope.startswith(scope) for op in ops)
            nodes.append(fold := layout.root(block, ops, len(scope_levels(scope)) if is_scope else 0))
            fold.open = True
    return nodes


def _header(program: Program, flow: Flow, ops: int, options: Options) -> Line:
    words = [program.format, wording.counted(len(flow.blocks), "block"), wording.counted(ops, "op")]
    params = {value for block in flow.blocks for value in block.vars.values() if value.is_parameter}
    if params:
        bits = sum(size_of(value) * _bits(value.dtype or "") for value in params)
        words.append(
            f"{wording.rounded_count(count_values(params), 'param')} ({wording.byte_size(bits // 8)})"
        )
    spans = [(doc.TITLE, program.name), (doc.MUTED, "  " + " · ".join(filter(None, words)))]
    return Line([*spans, (doc.PLAIN, "  "), (doc.BADGE, options.scope)] if options.scope else spans)


def _bits(dtype: str) -> int:
    return int(match[0]) if (match := re.search(r"\d+", dtype)) else 8


def _footer(flow: Flow) -> Line:
    ops = [op for op in flow.roots[0].ops if not op.declares]
    middle = ops[len(ops) // 4] if ops else None
    example = ".".join(scope_levels(middle.scope)[:2]) if middle else ""
    if not example:
        example = middle.phase if middle and middle.phase != ops[-1].phase else "ops 0:25"
    return Line([(doc.MUTED, f'▸ opens with nd.show(…, scope="{example}"), depth=N or full=True')])
