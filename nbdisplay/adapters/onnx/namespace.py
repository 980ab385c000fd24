"""What each of a graph's names stands for."""

from __future__ import annotations

from collections.abc import Mapping

from ...model.program import Block, Variable
from ..shared.spelling import Names
from .value_types import UNTYPED, ValueType


class Namespace(dict[str, Variable | None]):
    """A subgraph sees the names of the graphs around it. The empty name is an absent operand or result."""

    __slots__ = ("_claim", "_early", "_outer", "_types", "_vars")

    def __init__(
        self, block: Block, outer: Namespace | None, types: Mapping[str, ValueType], names: Names
    ) -> None:
        super().__init__({"": None})
        self._vars, self._outer, self._types, self._claim = block.vars, outer, types, names.claim
        self._early: set[str] = set()

    def define(self, name: str) -> Variable | None:
        if not name or name in self._early:
            self._early.discard(name)
            return self[name]
        shape, dtype, kind = self._types.get(name, UNTYPED)
        own = self._claim(name)
        variable = self[name] = self._vars[own] = Variable(own, shape, dtype, kind)
        return variable

    def __missing__(self, name: str) -> Variable | None:
        outer = self._outer
        while outer is not None:
            if name in outer:
                return outer[name]
            outer = outer._outer
        # Read before it is made, or never made: the graph is out of order, or a part of a larger one.
        variable = self.define(name)
        self._early.add(name)
        return variable
