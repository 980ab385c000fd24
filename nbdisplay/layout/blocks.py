"""A block in the compact syntax: its declarations, then its ops under the folds of the outline."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from .. import document as doc
from ..analysis.flow import Flow
from ..analysis.outline import Group, Item, Outliner, chunk_slices, scope_levels
from ..document import Fold, Line, Node, Rich, Span
from ..model.program import Block, Operator, Variable
from ..settings import Options
from . import wording
from .compact import Compact, callstack_lines, op_details

DEEPEST = 64
"""Folds nest no deeper than this; `scope="block N"` goes on from there."""
_LISTED_DECLARATIONS = 8
_LONGEST_LIST = 200


class BlockLayout:
    def __init__(self, flow: Flow, options: Options, whole: bool) -> None:
        """With `whole`, every fold is open and nothing is condensed."""
        self.flow = flow
        self.options = options
        self.whole = whole
        self.syntax = Compact(options, flow.maker)
        self.outliner = Outliner(condense=not whole)
        self._positions: dict[Block, dict[Operator, int]] = {}

    def root(self, block: Block, ops: Sequence[Operator] | None = None, levels: int = 0) -> Fold:
        """`ops` picks some of the block's ops, whose first `levels` of scope go without saying."""
        fold = self._block(block, Line(self.syntax.opening(block)), 0)
        fold.open = self.whole or block is self.flow.roots[0]
        if ops is not None:
            fold.make_body = partial(self._selection, block, ops, levels)
            fold.count = self.flow.size(ops)
        return fold

    def _selection(self, block: Block, ops: Sequence[Operator], levels: int) -> Iterator[Node]:
        chosen = set(ops)
        outside = [value for op in ops for value in op.reads() if self.flow.maker.get(value) not in chosen]
        yield from self._declarations(list(dict.fromkeys(outside)), ())
        yield from self._items(self.outliner.arrange(ops, levels), block, 1)

    def _block(self, block: Block, head: Line, nesting: int) -> Fold:
        size = self.flow.sizes[block]
        if not self.whole and block is not self.flow.roots[0]:
            head = head._replace(note=[(doc.MUTED, wording.counted(size, "op"))])
        return Fold(head, partial(self._body, block, nesting + 1), self.whole, "}", size, "op")

    def _body(self, block: Block, nesting: int) -> Iterator[Node]:
        if nesting > DEEPEST:
            left = wording.counted(self.flow.sizes[block], "op")
            yield Line([(doc.MUTED, f'… {left} nested too deep to show here; use scope="block {block.idx}"')])
            return
        details, maker = self.options.details, self.flow.maker
        ops = block.ops if details else [op for op in block.ops if not op.declares]
        declared = [
            value
            for value in block.vars.values()
            if value not in maker or (details and not maker[value].ordered)
        ]
        yield from self._declarations(declared, block.args, spaced=bool(ops))
        yield from self._items(self.outliner.arrange(ops), block, nesting)
        if block.results:
            spans = [(doc.KEYWORD, "return"), (doc.PLAIN, " ")]
            self.syntax.operands(
                block.results if self.whole or len(block.results) < 16 else [block.results], spans
            )
            yield Line(spans[:-1])

    def _declarations(
        self, values: list[Variable], args: Iterable[Variable], spaced: bool = True
    ) -> Iterator[Node]:
        arguments = set(args)
        kinds: dict[str, list[Variable]] = {"var": [], "param": [], "state": []}
        for value in values:
            kinds["param" if value.is_parameter else "state" if value.persistable else "var"].append(value)
        for kind, members in kinds.items():
            if self.whole or len(members) <= _LISTED_DECLARATIONS:
                yield from self._declared(members, arguments, kind)
                continue
            note = (
                [(doc.MUTED, wording.rounded_count(count_values(members), "value"))] if kind != "var" else []
            )
            head = Line(
                [(doc.KEYWORD, kind if kind == "state" else f"{kind}s"), (doc.MUTED, f" {len(members):,}")],
                note,
            )
            body = partial(self._declared, members, arguments, kind)
            yield Fold(head, body, count=len(members), unit=kind, minor=True)
        if values and spaced:
            yield Line([])

    def _declared(self, values: list[Variable], args: set[Variable], unit: str) -> Iterator[Node]:
        if not self.whole and len(values) > 5 * _LONGEST_LIST:
            for part in chunk_slices(len(values)):
                chunk = values[part]
                head = Line([(doc.MUTED, f"{chunk[0].name} … {chunk[-1].name}")])
                yield Fold(
                    head, partial(self._declared, chunk, args, unit), count=len(chunk), unit=unit, minor=True
                )
            return
        for value in values:
            is_argument = value in args and not value.persistable
            yield Line(self.syntax.declaration(value, "arg" if is_argument else ""), unit=unit)

    def _items(self, items: Iterable[Item], block: Block, nesting: int) -> Iterator[Node]:
        for item in items:
            if isinstance(item, Operator):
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
            head = Line(
                [*spans, (doc.PLAIN, " " if spans else ""), *self.syntax.opening(body)],
                note,
                "op" * bool(spans),
            )
            if body in unshown:
                unshown.remove(body)
                nodes.append(self._block(body, head, nesting))
            else:
                nodes.append(head._replace(spans=[*head.spans, (doc.MUTED, ", as above"), (doc.PLAIN, " }")]))
            spans, note = [], ()
        label = Line([(doc.MUTED, f"attributes of {op.label or op.type}")], drawer=partial(op_details, op))
        return (
            [*nodes, *stack, Rich(lambda: [label])]
            if op.attrs and not self.options.full
            else [*nodes, *stack]
        )

    def _group(self, group: Group, block: Block, nesting: int) -> Fold:
        size = self.flow.size(group.ops)
        note: list[Span] = []
        if not self.options.full:
            words = [wording.counted(size, "op")]
            if group.ops[0].phase in ("", "forward") and (
                params := count_values(self.flow.parameters(group.ops))
            ):
                words.append(wording.rounded_count(params, "param"))
            note = [(doc.MUTED, " · ".join(words))]

        def body() -> Iterator[Node]:
            return self._items(self.outliner.contents(group), block, nesting + 1)

        head = Line(self._title(group, block), note)
        minor = group.kind in ("same", "run") or (group.kind == "phase" and group.name != "forward")
        return Fold(head, body, self.whole, count=size, unit="op", minor=minor)

    def _title(self, group: Group, block: Block) -> list[Span]:
        if group.kind == "phase":
            return [(doc.TITLE, group.name)]
        if group.kind == "scope":
            return [(doc.TITLE, group.name), *self._class_of(group, block), *self._result_of(group)]
        scopes = _scopes_in(group)
        if scopes:
            name = scopes[0].name if len(scopes) == 1 else f"{scopes[0].name} … {scopes[-1].name}"
            spans = [(doc.TITLE, name), *(self._class_of(scopes[0], block) if group.kind == "repeat" else ())]
        else:
            spans = [(doc.TITLE, self._range_of(group, block))]
            if group.kind != "same":
                once = group.ops[: len(group.ops) // group.times]
                spans.append((doc.MUTED, f" {_census(once)}"))
        if group.kind == "same":
            times = f", ×{group.times:,}" if group.times > 1 and not scopes else ""
            return [*spans, (doc.MUTED, f" same as above{times}")]
        return (
            [*spans, (doc.PLAIN, " "), (doc.BADGE, f"×{group.times:,}")] if group.kind == "repeat" else spans
        )

    def _class_of(self, group: Group, block: Block) -> list[Span]:
        name = block.scope_classes.get(".".join(scope_levels(group.ops[0].scope)[: group.depth]))
        return [(doc.MUTED, f" {name}")] if name else []

    def _result_of(self, group: Group) -> list[Span]:
        made = next((value for op in reversed(group.ops) for value in op.writes() if value.dtype), None)
        return [(doc.MUTED, " → "), self.syntax.type_of(made)] if made else []

    def _range_of(self, group: Group, block: Block) -> str:
        if block not in self._positions:
            self._positions[block] = {op: position for position, op in enumerate(block.ops)}
        positions = self._positions[block]
        where = "" if block is self.flow.roots[0] else f"block {block.idx} "
        return f"{where}ops {positions[group.ops[0]]}:{positions[group.ops[-1]] + 1}"


def _scopes_in(group: Group) -> list[Group]:
    """The scopes that a repeat or a run is made of, if it has nothing else."""
    scopes: list[Group] = []
    for part in group.parts:
        inner = [] if isinstance(part, Operator) else [part] if part.kind == "scope" else _scopes_in(part)
        if not inner:
            return []
        scopes += inner
    return scopes


def _census(ops: Sequence[Operator]) -> str:
    """The most common op types, as many as fit beside a title."""
    kinds = Counter([op.label or op.type for op in ops])
    words: list[str] = []
    for name, number in kinds.most_common():
        word = name if number == 1 else f"{number:,} {name}"
        if words and len(", ".join([*words, word])) > 44:
            return ", ".join([*words, "…"])
        words.append(word)
    return ", ".join(words)


def count_values(variables: Iterable[Variable]) -> int:
    return sum(size_of(value) for value in variables)


def size_of(value: Variable) -> int:
    dims = [dim for dim in value.shape or () if isinstance(dim, int)]
    return math.prod(dims) if value.shape is not None and len(dims) == len(value.shape) else 0
