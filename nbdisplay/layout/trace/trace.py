"""The view of a trace: the verdict, then the program, open where things went wrong."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ... import document as doc
from ...analysis.programs.flow import Flow
from ...analysis.programs.outline import Group, Item
from ...analysis.tensors.statistics import Scanner
from ...analysis.trace.trace_outline import TraceOutliner
from ...document import Document, Fold, Indented, Line, Node
from ...model.program import Block, Operator, Variable
from ...model.trace import Trace
from ...settings import Options
from .. import folding, lay_out, wording
from ..programs import scopes
from ..programs.blocks import DEEPEST, BlockLayout
from ..programs.program import code_document, footer, root_folds
from .trace_notes import Notes
from .verdict import causes_returned, verdict

_WHOLE_UP_TO = 24
_WHOLE_SCOPE_UP_TO = 200
_HEALTHY_LINES = 20


@lay_out.register
def trace_document(trace: Trace, options: Options, scanner: Scanner) -> Document:
    flow, _ = scopes.narrowed(Flow(trace.program.blocks), options.scope)
    size = sum(flow.sizes[root] for root in flow.roots)
    is_small = options.depth is None and size <= (_WHOLE_SCOPE_UP_TO if options.scope else _WHOLE_UP_TO)
    layout = TraceLayout(trace, flow, options, is_small)
    first, *others = root_folds(layout, options.scope)
    assert isinstance(first, Fold)
    nodes: list[Node] = [Indented(first.body), *others]
    if options.depth is not None:
        folding.open_to_depth(nodes, options.depth)
    elif not (layout.focus or options.full):
        folding.open_to_fit(nodes, wording.line_width(options), _HEALTHY_LINES, least=0.1)
    if options.scope:
        kind = flow.roots[0].scope_classes.get(options.scope, "")
        nodes.insert(0, Line([(doc.BADGE, options.scope), (doc.MUTED, f" {kind}".rstrip())]))
    document = code_document([*verdict(trace, options), *nodes], options, size)
    document.footer = footer(folding.closed_folds(nodes), layout.addresses)
    return document


class TraceLayout(BlockLayout):
    def __init__(self, trace: Trace, flow: Flow, options: Options, is_small: bool) -> None:
        super().__init__(flow, options, options.full)
        self.trace, self.is_small = trace, is_small
        self.notes = Notes(trace, options)
        self.focus = _focus(trace, flow)
        """The ops that the verdict names, and those whose blocks hold them."""
        self.outliner = TraceOutliner(not (options.full or is_small), trace, self.focus)

    def operator(self, op: Operator, nesting: int = 0) -> Sequence[Node]:
        first, *rest = super().operator(op, nesting)
        if isinstance(first, Line):
            note, tone = self.notes.of_op(op), self.notes.tone(op)
            first = first._replace(note=note, tone=tone, drawer=partial(self.notes.details, op))
        return [first, *rest]

    def _items(self, items: Iterable[Item], block: Block, nesting: int) -> Iterator[Node]:
        for item in items:
            if isinstance(item, Group) and nesting < DEEPEST:
                yield self._group(item, block, nesting)
            else:
                for op in item.ops if isinstance(item, Group) else [item]:
                    yield from self.operator(op, nesting)

    def _group(self, group: Group, block: Block, nesting: int) -> Fold:
        fold = super()._group(group, block, nesting)
        fold.minor = group.kind in ("run", "chunk", "repeat")
        fold.open |= self.is_small
        return self._judged(fold, group.ops)

    def _block(self, block: Block, head: Line, nesting: int, owner: Operator | None = None) -> Fold:
        fold = super()._block(block, head, nesting, owner)
        if owner is None:
            return fold
        step = self.trace.steps.get(owner)
        if step and (step.manner != "relays" or not block.ops):
            note = self.notes.of_op(owner) if head.unit else ()
            fold.head, fold.minor = head._replace(note=note, tone=self.notes.tone(owner)), True
            return fold
        self._judged(fold, block.ops)
        steps = [step for op in block.ops if (step := self.trace.steps.get(op))]
        # A framework's own helper, such as a softmax, is as good as one op.
        fold.minor = not steps or (
            not self.trace.turns.get(owner) and all(not op.callstack for op in block.ops)
        )
        fold.open |= self.is_small and not fold.minor
        if steps and steps[0].iteration and steps[0].iteration[-1][0] is owner:
            number = steps[0].iteration[-1][1]
            turn = (doc.BADGE, f"iteration {number} of 0 … {self.trace.turns[owner] - 1}")
            fold.head = fold.head._replace(spans=[*fold.head.spans, (doc.PLAIN, " "), turn])
        elif step and steps and not fold.open and step.state in ("finite", "excused"):
            fold.head = fold.head._replace(note=self.notes.of_op(owner) or fold.head.note)
        return fold

    def _judged(self, fold: Fold, ops: Sequence[Operator]) -> Fold:
        is_focus = not self.focus.isdisjoint(ops)
        fold.open |= is_focus and self.options.depth is None
        note, tone = self.notes.of_ops([*self.flow.within(ops)])
        fold.head = fold.head._replace(note=note, tone=doc.PLAIN if is_focus else tone)
        if is_focus and fold.open:
            fold.head = fold.head._replace(note=())
        return fold

    def _declarations(
        self, values: list[Variable], args: Iterable[Variable], spaced: bool = True
    ) -> Iterator[Node]:
        """Weights are left out, unless they are to blame or hold a mask."""
        given = [self.trace.given[each] for each in values if each in self.trace.given]
        suspects = {
            each.variable: None
            for each in given
            if any(cause.blamed or not each.variable.is_constant for cause in each.causes)
        }
        others = [
            each for each in values if each not in suspects and not (each.persistable or each.is_constant)
        ]
        yield from super()._declarations(others, args, spaced=False)
        yield from super()._declarations(list(suspects), args, spaced=False)

    def _declaration(self, value: Variable, is_argument: bool, unit: str) -> Line:
        line = super()._declaration(value, is_argument, unit)
        if reading := self.trace.given.get(value):
            is_bad = any(cause.blamed for cause in reading.causes)
            return line._replace(note=self.notes.of_value(reading), tone=doc.ALERT if is_bad else doc.PLAIN)
        return line


def _focus(trace: Trace, flow: Flow) -> set[Operator]:
    causes = [trace.cause, trace.cause.nan, *causes_returned(trace)[:1]] if trace.cause else []
    steps = [trace.failed, *[cause.step or cause.carrier for cause in causes if cause]]
    if trace.error and not trace.failed and trace.steps:
        steps.append(next(reversed(trace.steps.values())))
    focus = {step.op for step in steps if step}
    for block in reversed(flow.blocks):
        if block in flow.owner and not focus.isdisjoint(block.ops):
            focus.add(flow.owner[block])
    return focus
