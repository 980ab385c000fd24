"""A block in the compact syntax: its declarations, then its ops under the folds of the outline."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from types import MethodType

from ... import document as doc
from ...analysis.programs.flow import Flow
from ...analysis.programs.outline import Group, Item, Outliner, chunk_slices, common_levels, scope_levels
from ...document import Fold, Line, Node, Rich, Span
from ...model.program import Block, Operator, Variable
from ...settings import Options
from .. import wording
from .compact import Compact, callstack_lines, op_details
from .titles import Titles
from .weights import Weights, count_values

DEEPEST = 48
"""Scopes nested deeper than this get no fold."""
_LISTED_DECLARATIONS = 8
_LONGEST_LIST = 1000
_new_tuple = tuple.__new__


class BlockLayout:
    def __init__(self, flow: Flow, options: Options, whole: bool, weights: Weights | None = None) -> None:
        """With `whole`, every fold is open and nothing is condensed. `weights` describes variables' data."""
        self.flow = flow
        self.options = options
        self.whole = whole
        self.weights = weights
        self.syntax = Compact(options, flow.maker)
        self.outliner = Outliner(condense=not whole)
        self.titles = Titles(self.syntax)
        self.addresses: dict[Fold, str] = {}
        """The `scope` that shows each closed fold that has been made."""

    def root(self, block: Block, ops: Sequence[Operator] | None = None, levels: int = 0) -> Fold:
        """`ops` picks some of the block's ops, whose first `levels` of scope go without saying."""
        fold = self._block(block, Line(self.syntax.opening(block)), 0)
        fold.open = self.whole or block is self.flow.roots[0]
        if ops is not None:
            fold.make_body = partial(self._selection, block, ops, levels)
            fold.count = self.flow.size(ops)
        return fold

    def _selection(self, block: Block, ops: Sequence[Operator], levels: int) -> Iterator[Node]:
        yield from self._declarations(self.flow.needs(ops), ())
        yield from self._items(self.outliner.arrange(ops, levels), block, 1)

    def _block(self, block: Block, head: Line, nesting: int, owner: Operator | None = None) -> Fold:
        size = self.flow.sizes[block]
        if not self.whole and block is not self.flow.roots[0]:
            place = [(role, f"{text} · ") for role, text in head.note]
            head = head._replace(note=[*place, (doc.MUTED, wording.counted(size, "op"))])
        fold = Fold(head, partial(self._body, block, nesting + 1, owner), self.whole, "}", size, "op")
        if not self.whole:
            self.addresses[fold] = f"block {block.idx}"
        return fold

    def _body(self, block: Block, nesting: int, owner: Operator | None) -> Iterator[Node]:
        ops, declared, maker = block.ops, self.flow.unmade(block), self.flow.maker
        if self.options.details:
            declared = [each for each in block.vars.values() if each not in maker or not maker[each].ordered]
        elif self.flow.declaring[block]:
            ops = [op for op in ops if not op.declares]
        levels = 0
        if owner:
            # The scope of the op that runs the block goes without saying.
            levels = min(common_levels(ops), len(scope_levels(owner.scope)))
            if block is owner.blocks[0] and not self.options.full:
                label = [(doc.MUTED, f"// about this {owner.label or owner.type}")]
                yield Rich(lambda: [Line(label, drawer=partial(op_details, owner))])
        yield from self._declarations(declared, block.args, spaced=bool(ops))
        yield from self._items(self.outliner.arrange(ops, levels), block, nesting)
        if block.results:
            spans = [(doc.KEYWORD, "return"), (doc.PLAIN, " ")]
            self.syntax.results(block, spans)
            yield Line(spans[:-1])

    def _declarations(
        self, values: list[Variable], args: Iterable[Variable], spaced: bool = True
    ) -> Iterator[Node]:
        arguments = set(args)
        kinds: dict[str, list[Variable]] = {"arg": [], "var": [], "param": [], "state": [], "const": []}
        for value in values:
            held = "param" if value.is_parameter else "const" if value.is_constant else "state"
            kinds[
                held if value.persistable or held != "state" else "arg" if value in arguments else "var"
            ].append(value)
        if any(value.persistable for value in arguments) and len(values) <= _LISTED_DECLARATIONS:
            # Arguments are listed in their order, whatever they are.
            kinds = {"arg": values}
        for kind, members in kinds.items():
            if self.whole or len(members) <= _LISTED_DECLARATIONS:
                yield from (self._declaration(value, value in arguments, kind) for value in members)
                continue
            stored = count_values(members) if members[0].persistable else 0
            head = Line(
                [(doc.KEYWORD, kind if kind == "state" else f"{kind}s"), (doc.MUTED, f" {len(members):,}")],
                [(doc.MUTED, wording.rounded_count(stored, "value"))] if stored else (),
            )
            yield Fold(head, partial(self._listed, members, kind), count=len(members), unit=kind, minor=True)
        if values and spaced:
            yield Line([])

    def _listed(self, values: list[Variable], kind: str) -> Iterator[Node]:
        """Under a heading that says what they are, declarations need no keyword."""
        if len(values) > _LONGEST_LIST:
            for part in chunk_slices(len(values)):
                chunk = values[part]
                head = Line([(doc.MUTED, f"{chunk[0].name} … {chunk[-1].name}")])
                yield Fold(head, partial(self._listed, chunk, kind), count=len(chunk), unit=kind, minor=True)
            return
        for value in values:
            line = self._declaration(value, kind == "arg", kind)
            frozen = [(doc.MUTED, "  frozen")] if value.is_parameter and value.trainable is False else []
            name = (doc.PLAIN, line.spans[1][1][1:])
            yield line._replace(spans=[name, line.spans[2], *frozen, *line.spans[3:]])

    def _declaration(self, value: Variable, is_argument: bool, unit: str) -> Line:
        spans = self.syntax.declaration(value, "arg" if is_argument and not value.persistable else "")
        if value.data is None or self.weights is None:
            return Line(spans, unit=unit)
        beside, figures = self.weights.describe(value)
        if self.options.full and figures:
            return Line([*spans, (doc.PLAIN, "  "), *figures, *beside], unit=unit)
        return Line([*spans, *beside], figures, unit)

    def _items(self, items: Iterable[Item], block: Block, nesting: int) -> Iterator[Node]:
        is_bare = self.options.full and self.options.skip_op_callstack
        statement = self.syntax.statement
        for item in items:
            if isinstance(item, Operator):
                if is_bare and not item.blocks:
                    # A quicker `Line(...)`, since a whole listing has one for each op.
                    yield _new_tuple(Line, (statement(item), (), "op", MethodType(op_details, item), ""))
                else:
                    yield from self.operator(item, nesting)
            elif nesting >= DEEPEST:
                yield from self._items(item.ops, block, nesting)
            else:
                yield self._group(item, block, nesting)

    def operator(self, op: Operator, nesting: int = 0) -> Sequence[Node]:
        spans = self.syntax.statement(op)
        note = [(doc.ASIDE, wording.place(op.source))] if op.source and not self.options.full else ()
        stack = () if self.options.skip_op_callstack else callstack_lines(op)
        if not op.blocks:
            return (Line(spans, note, "op", partial(op_details, op)), *stack)
        nodes: list[Node] = []
        unshown = set(self.flow.bodies(op))
        for body in op.blocks:
            gap = (doc.PLAIN, " " if spans else "")
            head = Line([*spans, gap, *self.syntax.opening(body)], note, "op" * bool(spans))
            if body in unshown:
                unshown.remove(body)
                nodes.append(self._block(body, head, nesting, op))
            else:
                where = ", shown on its own" if body in self.flow.detached else ", as above"
                ending = [(doc.MUTED, where), (doc.PLAIN, " }")]
                nodes.append(head._replace(spans=[*head.spans, *ending], drawer=partial(op_details, op)))
            spans, note = [], ()
        return [*nodes, *stack]

    def _group(self, group: Group, block: Block, nesting: int) -> Fold:
        size = self.flow.size(group.ops)

        def body() -> Iterator[Node]:
            return self._items(self.outliner.contents(group), block, nesting + 1)

        head = Line(self.titles.title(group, block), () if self.options.full else self._counts(group, size))
        fold = Fold(head, body, self.whole, count=size, unit="op", minor=_is_minor(group, size))
        if not self.whole:
            self.addresses[fold] = self.titles.address(group, block)
        return fold

    def _counts(self, group: Group, size: int) -> list[Span]:
        words = [wording.counted(size, "op")]
        counts_params = self._has_parameters and group.ops[0].phase in ("", "forward")
        if counts_params and (params := count_values(self.flow.parameters(group.ops))):
            words.append(wording.rounded_count(params, "param"))
        return [(doc.MUTED, " · ".join(words))]

    @cached_property
    def _has_parameters(self) -> bool:
        """False only if that is sure: a nested block may read those of the blocks around it."""
        declared = (value for block in self.flow.blocks for value in block.vars.values())
        return self.flow.roots[0].parent is not None or any(value.is_parameter for value in declared)


def _is_minor(group: Group, size: int) -> bool:
    """A long run near the top is set-up, such as that of a mask. Deeper down it is a layer's own work."""
    if group.kind == "run":
        return size > (24 if group.depth >= 2 else 16)
    return group.kind == "same" or (group.kind == "phase" and group.name == "optimizer")
