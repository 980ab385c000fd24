"""Gives a scope to the ops that an exporter or an optimiser added, which would cut their module in two."""

from collections.abc import Container, Sequence

from ...model.program import Operator
from .name_scopes import shared_start


def place_strays(ops: Sequence[Operator], placed: Container[Operator]) -> None:
    """A constant for the next placed op joins it; any other stray joins the scope its neighbours share."""
    before: Operator | None = None
    strays: list[Operator] = []
    for op in ops:
        if op not in placed:
            strays.append(op)
            continue
        if strays:
            shared = ".".join(shared_start([before.scope.split("."), op.scope.split(".")])) if before else ""
            wanted = set(op.reads())
            for stray in strays:
                is_its_constant = not stray.reads() and not wanted.isdisjoint(stray.writes())
                stray.scope = op.scope if is_its_constant else shared
            strays = []
        before = op
