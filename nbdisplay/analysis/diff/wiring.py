"""A program as data flow, without its names: what each op is, which values it reads and which it makes."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any

from ...model.program import POSITIONAL, Block, Operator, Program, Variable
from ..programs.structure import constant_key

RETURN = "return"
_NUMBERS = frozenset({bool, int, float, type(None)})
_SYMBOL = re.compile(r"\b[^\W\d]\w*\b(?!\()")
# These repeat the name of a value or a function.
_NAMING = frozenset({"name", "output_name", "parameter_name"})


@dataclass(slots=True, eq=False)
class Version:
    """What a variable holds after it is overwritten. Its first contents are the variable itself."""

    variable: Variable


Value = Variable | Version


def variable_of(value: Value) -> Variable:
    return value.variable if isinstance(value, Version) else value


@dataclass(eq=False)
class Graph:
    """One block. Its last op stands for what it returns."""

    block: Block
    ops: list[Operator] = field(default_factory=list)
    keys: list[int] = field(default_factory=list)
    """Equal for ops that differ at most in which values they read."""
    types: list[str] = field(default_factory=list)
    scopes: list[str] = field(default_factory=list)
    """Each op's own type and scope, in lists because matching reads them many times."""
    reads: list[list[Value]] = field(default_factory=list)
    """An op's operands, then what its blocks take from outside."""
    writes: list[list[Value]] = field(default_factory=list)
    makers: dict[Value, int] = field(default_factory=dict)
    captured: list[Value] = field(default_factory=list)

    @cached_property
    def users(self) -> dict[Value, list[tuple[int, int]]]:
        """Each op that reads a value, and as which of its operands."""
        users: dict[Value, list[tuple[int, int]]] = {}
        for at, values in enumerate(self.reads):
            for place, value in enumerate(values):
                users.setdefault(value, []).append((at, place))
        return users


def wire(a: Program, b: Program) -> tuple[Wiring, Wiring]:
    numbers: dict[Hashable, int] = {}
    ours, theirs = _symbols(a), _symbols(b)
    if len(ours) != len(theirs) or set(ours) == set(theirs):
        shared = set(ours) & set(theirs)
        ours, theirs = ([name for name in names if name not in shared] for names in (ours, theirs))
    return Wiring(a, numbers, {}), Wiring(b, numbers, dict(zip(theirs, ours)))


def _symbols(program: Program) -> list[str]:
    """The names of its dynamic sizes, in order of appearance."""
    values = chain.from_iterable([block.vars.values() for block in program.blocks])
    shapes = dict.fromkeys(map(attrgetter("shape"), values))
    dims = dict.fromkeys([dim for shape in shapes for dim in shape or () if isinstance(dim, str)])
    return list(dict.fromkeys([name for dim in dims for name in _SYMBOL.findall(dim)]))


class Wiring:
    """`numbers` is shared by both programs. `symbols` renames dynamic sizes to the other's."""

    def __init__(self, program: Program, numbers: dict[Hashable, int], symbols: dict[str, str]) -> None:
        self.graphs: dict[Block, Graph] = {}
        self.roots: list[Block] = []
        self.literals = {
            value: constant_key(value.data)
            for block in program.blocks
            for value in block.vars.values()
            if value.is_constant and value.data is not None and value.data.values is not None
        }
        """Declared constants, such as the shape of a reshape. They count by their values."""
        self.inlined: set[Variable] = set()
        """Those of them that are used."""
        self._numbers, self._symbols = numbers, symbols
        self._types: dict[Hashable, int] = {}
        self._current: dict[Variable, Value] = {}
        for block in program.blocks:
            if block not in self.graphs:
                self.roots.append(block)
                # No recursion: blocks may nest deeper than Python's stack.
                stack = [self._walk(block)]
                while stack:
                    body = next(stack[-1], None)
                    if body is None:
                        stack.pop()
                    elif body not in self.graphs:
                        stack.append(self._walk(body))

    @cached_property
    def made(self) -> set[Value]:
        return set().union(*[graph.makers for graph in self.graphs.values()])

    @cached_property
    def used(self) -> set[Value]:
        return {value for graph in self.graphs.values() for values in graph.reads for value in values}

    def declared(self, block: Block) -> list[Variable]:
        """Its arguments, inputs, parameters and state."""
        made, inlined = self.made, self.inlined
        given = [value for value in block.vars.values() if value not in made and value not in inlined]
        return list(dict.fromkeys([*block.args, *given]))

    def type_number(self, value: Variable) -> int:
        own = (value.dtype, value.shape, value.type, value.members)
        if own not in self._types:
            members = tuple(map(self.type_number, value.members or ()))
            key = (value.dtype, self.shape_of(value), self._renamed(value.type), members)
            self._types[own] = self._numbers.setdefault(key, len(self._numbers))
        return self._types[own]

    def shape_of(self, value: Variable) -> tuple[Any, ...] | None:
        if not (self._symbols and value.shape):
            return value.shape
        return tuple([self._renamed(dim) if isinstance(dim, str) else dim for dim in value.shape])

    def _renamed(self, text: str) -> str:
        return _SYMBOL.sub(lambda name: self._symbols.get(name[0], name[0]), text) if self._symbols else text

    def _walk(self, block: Block) -> Iterator[Block]:
        """Fills the block's graph, and yields each nested block when its turn has come."""
        graph = self.graphs[block] = Graph(block)
        current, numbers, types, literals = self._current, self._numbers, self._types, self.literals
        current.update({value: value for value in block.args})
        own = set(block.vars.values())
        graph.ops = [op for op in block.ops if not op.declares]
        graph.ops.append(Operator(RETURN, {POSITIONAL: list(block.results)}, {}, {}))
        makers = graph.makers
        for at, op in enumerate(graph.ops):
            key: list[Hashable] = [op.type]
            reads: list[Value] = []
            for slot, operands in op.inputs.items() if len(op.inputs) < 2 else sorted(op.inputs.items()):
                for operand in operands:
                    if type(operand) is Variable and operand not in literals:
                        key.append(slot)
                        reads.append(current.setdefault(operand, operand))
                    else:
                        key.append((slot, self._operand_key(operand, reads)))
            if op.attrs:
                ignored = ignored_attributes(op) if op.ordered else op.bookkeeping
                for name, value in op.attrs.items() if len(op.attrs) < 2 else sorted(op.attrs.items()):
                    if name not in ignored:
                        key += (
                            name,
                            repr(value) if type(value) in _NUMBERS else self._operand_key(value, reads),
                        )
            if op.blocks:
                key.append(len(op.blocks))
                yield from op.blocks
            writes: list[Value] = []
            for slot, values in op.outputs.items() if len(op.outputs) < 2 else sorted(op.outputs.items()):
                for made in values:
                    if made is None:
                        key.append(None)
                        continue
                    number = types.get((made.dtype, made.shape, made.type, made.members))
                    key += (slot, self.type_number(made) if number is None else number)
                    if made.persistable or made not in own:
                        # Others can see this variable, so it matters which one is written.
                        key.append(Version)
                        reads.append(current.setdefault(made, made))
                    value = current[made] = Version(made) if made in current else made
                    writes.append(value)
                    makers[value] = at
            if op.blocks:
                reads += dict.fromkeys([each for body in op.blocks for each in self.graphs[body].captured])
            graph.keys.append(numbers.setdefault(tuple(key), len(numbers)))
            graph.types.append(op.type)
            graph.scopes.append(op.scope)
            graph.reads.append(reads)
            graph.writes.append(writes)
        if block is not self.roots[-1]:
            inner = {*own, *block.args, *graph.makers}
            graph.captured = [
                each for each in graph.users if each not in inner and variable_of(each) not in own
            ]

    def _operand_key(self, operand: Any, reads: list[Value]) -> Hashable:
        kind = type(operand)
        if kind is Variable:
            if operand in self.literals:
                self.inlined.add(operand)
                return self.literals[operand]
            reads.append(self._current.setdefault(operand, operand))
            return Variable
        if kind in _NUMBERS:
            return repr(operand)
        if (members := members_of(operand)) is None:
            return constant_key(operand)
        label = tuple(map(repr, operand)) if kind is dict else kind is slice
        return label, *[each if type(each) is int else self._operand_key(each, reads) for each in members]


def members_of(operand: Any) -> list[Any] | None:
    """The parts of an operand that may hold variables."""
    kind = type(operand)
    if kind is list or kind is tuple:
        return list(operand)
    if kind is dict:
        return list(operand.values())
    return [operand.start, operand.stop, operand.step] if kind is slice else None


def ignored_attributes(op: Operator) -> frozenset[str]:
    # An op of a user's own may mean anything by `name`.
    is_named = op.ordered and not _NAMING.isdisjoint(op.attrs)
    return op.bookkeeping | _NAMING if is_named else op.bookkeeping
