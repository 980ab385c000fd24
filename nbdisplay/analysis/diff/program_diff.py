"""Compares two programs, block by block."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from ...model.detached import SMALL, detached
from ...model.diff import BlockDiff, Change, Part, ProgramDiff, Rewrite, Row
from ...model.program import Block, Literal, Operator, Program, Variable
from ...model.tensor import Tensor
from ..programs.structure import LARGEST_CONSTANT
from .changes import OpComparison, crossed, misplaced, type_parts
from .declarations import Declarations
from .matching import UNMATCHED, match_ops
from .rewrites import Rewrites
from .tensor_diff import Terms
from .tree_diff import compare_entries
from .wiring import Graph, Value, members_of, wire

BlockPair = tuple[Block | None, Block | None]


def compare_programs(a: Program, b: Program, terms: Terms) -> ProgramDiff:
    (a, tensors_a), (b, tensors_b) = detached(a), detached(b)
    comparison = _Comparison(ProgramDiff(a, b))
    diff = comparison.run()
    ours, theirs = {}, {}
    constants = set()
    for name, x, y, is_constant in comparison.weights() if tensors_a or tensors_b else ():
        x, y = tensors_a.get(x), tensors_b.get(y)
        if x is None or y is None or x.values is None or y.values is None:
            diff.unread_weights += 1
        elif x.shape == y.shape:
            while name in ours:
                name += "'"
            ours[name], theirs[name] = x, y
            if is_constant and x.dtype == y.dtype and (x.size or 0) <= LARGEST_CONSTANT:
                constants.add(name)
    diff.weights = compare_entries(diff.weights.kinds, ours, theirs, terms, constants)
    return diff


class _Comparison:
    def __init__(self, diff: ProgramDiff) -> None:
        self.diff = diff
        self.wirings = self.a, self.b = wire(diff.a, diff.b)
        self.partners: dict[Value, Value] = {}
        self.backers: dict[Value, Value] = {}
        """`partners`, the other way round."""
        self.links: dict[Value, Value] = {}
        """The results of removed ops, and the results of added ops that are read instead."""
        self.feeds: tuple[dict[Value, set[Value]], ...] = ({}, {})
        """On each side, for the result of an unmatched op: what goes into its cluster of such ops."""
        self.blocks: dict[BlockPair, BlockDiff] = {}
        self.declared: dict[Variable, Variable] = {}
        self._entered: set[Graph] = set()

    def run(self) -> ProgramDiff:
        roots = list(zip_longest(self.a.roots, self.b.roots))
        # No recursion: blocks may nest deeper than Python's stack.
        stack = [iter(roots)]
        while stack:
            pair = next(stack[-1], None)
            if pair is None:
                stack.pop()
            elif pair not in self.blocks:
                self.blocks[pair] = found = BlockDiff(*pair, equal=all(pair))
                stack.append(self._compare(found) if all(pair) else self._one_sided(found))
        self.diff.roots = [self.blocks[pair] for pair in roots]
        self._collect()
        return self.diff

    def _one_sided(self, found: BlockDiff) -> Iterator[BlockPair]:
        if found.a:
            found.rows = [Row("removed", op, None) for op in self.a.graphs[found.a].ops[:-1]]
        elif found.b:
            found.rows = [Row("added", None, op) for op in self.b.graphs[found.b].ops[:-1]]
        yield from _lone_bodies(found.rows)

    def _compare(self, found: BlockDiff) -> Iterator[BlockPair]:
        """Yields each pair of nested blocks, which must be compared before it goes on."""
        assert found.a and found.b
        graphs = a, b = self.a.graphs[found.a], self.b.graphs[found.b]
        declarations = Declarations(self.wirings, graphs)
        self._forget(a, b, declarations)
        to_b = self._match(a, b, declarations)
        self._pair([pair for x, j in zip(a.writes, to_b) if j >= 0 for pair in zip(x, b.writes[j])])
        removed = [i for i, j in enumerate(to_b) if j == UNMATCHED]
        added = sorted(set(range(len(b.ops))).difference(to_b))
        self.feeds[0].update(_feeds(a, removed))
        self.feeds[1].update(_feeds(b, added))

        matches = {op: b.ops[j] for op, j in zip(a.ops[:-1], to_b) if j >= 0}
        self.diff.matches.update(matches)
        for old, new in matches.items():
            if old.blocks or new.blocks:
                pairs = list(zip_longest(old.blocks, new.blocks))
                yield from pairs
                if not all(self.blocks[pair].equal for pair in pairs):
                    found.bodies[new] = [self.blocks[pair] for pair in pairs]
        changes = self._changes(a, b, to_b)
        found.rows = (
            self._rows(a, b, to_b, changes) if removed or added or changes else _unchanged(a, b, to_b)
        )
        if parts := changes.get(len(a.ops) - 1):
            found.results = Row("changed", a.ops[-1], b.ops[-1], parts)
        found.variables = self._variables(declarations, found.a, found.b)
        found.equal = not (removed or added or changes or found.variables or found.bodies)
        if removed or added:
            yield from _lone_bodies(found.rows)

    def _match(self, a: Graph, b: Graph, declarations: Declarations) -> list[int]:
        """Ops and declarations are each other's evidence, so a doubtful result gets a second round."""
        outer = [(x, self.partners[x]) for x in a.captured if x in self.partners]
        likely = declarations.likely()
        to_b = match_ops(a, b, dict([*outer, *likely.items()]))
        pairs, is_contradicted = declarations.settled(to_b)
        if is_contradicted and pairs != likely:
            to_b = match_ops(a, b, dict([*outer, *pairs.items()]))
            pairs, _ = declarations.settled(to_b)
        self._pair(pairs.items())
        return to_b

    def _forget(self, a: Graph, b: Graph, declarations: Declarations) -> None:
        """A shared body may be compared with more than one other."""
        sides = zip((a, b), (declarations.a, declarations.b), (self.partners, self.backers), self.feeds)
        for graph, declared, pairs, feeds in sides:
            for value in (*declared, *graph.makers) if graph in self._entered else ():
                pairs.pop(value, None)
                feeds.pop(value, None)
            self._entered.add(graph)

    def _pair(self, pairs: Iterable[tuple[Value, Value]]) -> None:
        new = dict(pairs)
        self.partners.update(new)
        self.backers.update(zip(new.values(), new))

    def _agree(self, x: Value, y: Value) -> bool:
        """An op is not changed by ops that were put in, taken out or rewritten before it."""
        partner, backer = self.partners.get(x), self.backers.get(y)
        if partner is not None and backer is not None:
            return partner is y
        if backer is not None:
            return backer in self.feeds[0].get(x, ())
        if partner is not None:
            return partner in self.feeds[1].get(y, ())
        if x in self.a.made or y in self.b.made:
            self.links.setdefault(x, y)
            # A spare result of a matched op is no rewrite.
            return x in self.feeds[0] or y in self.feeds[1]
        if x in self.a.literals or y in self.b.literals:
            return False
        self._pair([(x, y)])
        return True

    def _changes(self, a: Graph, b: Graph, to_b: list[int]) -> dict[int, list[Part]]:
        changes: dict[int, list[Part]] = {}
        partner = self.partners.get
        for i, j in enumerate(to_b):
            if j >= 0 and (a.keys[i] != b.keys[j] or list(map(partner, a.reads[i])) != b.reads[j]):
                is_plain = a.keys[i] == b.keys[j] and not a.ops[i].blocks
                if is_plain and all(map(self._agree, a.reads[i], b.reads[j])):
                    continue
                comparison = OpComparison(self.wirings, self._agree, (a.reads[i], b.reads[j]))
                if parts := list(comparison.parts(a.ops[i], b.ops[j])):
                    changes[i] = parts
        order = [j for j in to_b if j >= 0]
        if order != sorted(order):
            self.diff.reordered = True
            for i in misplaced(a, to_b):
                changes.setdefault(i, []).append(Part("order", None, i, to_b[i]))
        return changes

    def _rows(self, a: Graph, b: Graph, to_b: list[int], changes: dict[int, list[Part]]) -> list[Row]:
        """A removed op goes after the kept op that it followed."""
        gone: dict[int, list[int]] = {}
        latest = UNMATCHED
        for i, j in enumerate(to_b):
            if j == UNMATCHED:
                gone.setdefault(latest, []).append(i)
            else:
                latest = j
        rewrites = Rewrites(a, b, self.partners, self.links)
        rows: list[Row] = []
        latest = UNMATCHED
        for j, i in sorted([(j, i) for i, j in enumerate(to_b) if j >= 0]):
            if latest in gone or j > latest + 1:
                for rewrite in rewrites.split(gone.get(latest, ()), range(latest + 1, j)):
                    self.diff.rewrites.append(rewrite)
                    rows += _rows_of(rewrite)
            rows.append(Row("changed" if i in changes else "same", a.ops[i], b.ops[j], changes.get(i, ())))
            latest = j
        return rows[:-1]

    def _variables(self, declarations: Declarations, a: Block, b: Block) -> list[Row]:
        gone = [x for x in declarations.a if x not in self.partners]
        new = [y for y in declarations.b if y not in self.backers]
        if gone and new:
            self._pair(declarations.unused(gone, new).items())
        pairs: dict[Variable, Any] = {x: self.partners[x] for x in declarations.a if x in self.partners}
        self.declared.update(pairs)
        places = {value: at for at, value in enumerate(b.args)}
        to_b = [places.get(pairs.get(x), UNMATCHED) for x in a.args]  # type: ignore[arg-type]
        moved = {a.args[i]: i for i in crossed([i for i, j in enumerate(to_b) if j >= 0], to_b)}
        rows = [Row("removed", x, None) for x in gone if x not in pairs]
        for x, y in pairs.items():
            parts = list(type_parts(self.wirings, None, x, y))
            was_frozen = {x.trainable, y.trainable} == {True, False}
            if was_frozen or (x.persistable, x.is_parameter) != (y.persistable, y.is_parameter):
                parts.append(Part("kind", None, x, y))
            if x in moved:
                parts.append(Part("order", None, moved[x], places[y]))
            rows += [Row("changed", x, y, parts)] if parts else []
        return rows + [Row("added", None, y) for y in new if y not in self.backers]

    def _collect(self) -> None:
        diff = self.diff
        kept = set(diff.matches.values())
        for found in self.blocks.values():
            if found.equal:
                continue
            edits = [row for row in found.rows if row.status != "same"]
            for status, old, new, parts in (*found.variables, *edits, *filter(None, [found.results])):
                if status == "changed":
                    diff.changed.append(Change(old, new, parts))
                elif isinstance(old or new, Variable):
                    (diff.removed_vars if old else diff.added_vars).append(old or new)
                elif found.a and found.b:
                    (diff.removed if old else diff.added).append(old or new)
                # The body of an added op is not new if a kept op runs it too.
                elif old not in diff.matches and new not in kept:
                    (diff.removed if old else diff.added).append(old or new)
                    diff.rewrites.append(Rewrite([old] if old else [], [new] if new else []))
        diff.added, diff.removed = list(dict.fromkeys(diff.added)), list(dict.fromkeys(diff.removed))

    def weights(self) -> Iterator[tuple[str, Any, Any, bool]]:
        """The tensors of paired variables and the large constants of ops, and which are constants."""
        for x, y in self.declared.items():
            if x.data is not None or y.data is not None:
                yield x.name if x.name == y.name else f"{x.name} → {y.name}", x.data, y.data, x.is_constant
        for old, new in self.diff.matches.items():
            for pair in zip(_large_constants(old), _large_constants(new)):
                yield next(iter(value.name for value in new.writes()), new.type), *pair, True
        for a, b in self.blocks:
            for pair in zip(_tensors_in(a.results), _tensors_in(b.results)) if a and b else ():
                yield "return", *pair, True


def _large_constants(op: Operator) -> list[Tensor]:
    return _tensors_in([*op.inputs.values(), *[op.attrs[name] for name in sorted(op.attrs)]])


def _tensors_in(items: Iterable[Any]) -> list[Tensor]:
    found = []
    for item in items:
        if type(item) is Tensor:
            found += [item] if item.values is None or (item.size or 0) > SMALL else []
        elif members := (item if type(item) is Literal else members_of(item)):
            found += _tensors_in(members)
    return found


def _unchanged(a: Graph, b: Graph, to_b: Sequence[int]) -> list[Row]:
    return [Row("same", a.ops[i], b.ops[to_b[i]]) for i in sorted(range(len(to_b) - 1), key=to_b.__getitem__)]


def _rows_of(rewrite: Rewrite) -> list[Row]:
    return [Row("removed", op, None) for op in rewrite.old] + [Row("added", None, op) for op in rewrite.new]


def _lone_bodies(rows: Iterable[Row]) -> Iterator[BlockPair]:
    for status, old, new, _ in rows:
        if status == "removed":
            yield from ((body, None) for body in old.blocks)
        elif status == "added":
            yield from ((None, body) for body in new.blocks)


def _feeds(graph: Graph, unmatched: Sequence[int]) -> dict[Value, set[Value]]:
    """For each result of these ops, all the values that go into its connected cluster of them."""
    feeds: dict[Value, set[Value]] = {}
    near: dict[int, list[int]] = {at: [] for at in unmatched}
    for at in unmatched:
        for maker in map(graph.makers.get, graph.reads[at]):
            if maker in near:
                near[at].append(maker)
                near[maker].append(at)
    while near:
        at, pending = near.popitem()
        cluster, inputs = [at], set()
        while pending:
            if (at := pending.pop()) in near:
                cluster.append(at)
                pending += near.pop(at)
        for at in cluster:
            inputs.update(graph.reads[at])
            feeds.update(dict.fromkeys(graph.writes[at], inputs))
    return feeds
