"""Gives a scope to the ops that an exporter or an optimiser added, which would cut their module in two."""

from collections.abc import Sequence
from itertools import takewhile

from ..model.program import Operator


def place_strays(ops: Sequence[Operator], placed: Sequence[bool]) -> None:
    """A constant for the next placed op joins it; any other stray joins the scope its neighbours share."""
    before: Operator | None = None
    strays: list[Operator] = []
    for op, is_placed in zip(ops, placed):
        if not is_placed:
            strays.append(op)
            continue
        if strays:
            shared, wanted = _shared_scope(before.scope if before else "", op.scope), set(op.reads())
            for stray in strays:
                is_its_constant = not stray.reads() and not wanted.isdisjoint(stray.writes())
                stray.scope = op.scope if is_its_constant else shared
            strays = []
        before = op


def _shared_scope(first: str, second: str) -> str:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(first.split("."), second.split(".")))
    return ".".join([level for level, _ in pairs])
