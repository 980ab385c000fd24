"""Recovers scopes from the names of parameters, for a program that records none."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TypeVar

from ...model.program import Operator

T = TypeVar("T")


def shared_start(paths: Sequence[Sequence[T]]) -> Sequence[T]:
    return [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths))]


def scope_by_parameters(ops: Sequence[Operator], skipped: int = 0) -> None:
    """The op that reads `layer1.0.conv1.weight` is in `layer1.0.conv1`, and the next few in `layer1.0`.

    The first `skipped` parts of each name are left out.
    """
    if any(op.scope for op in ops):
        return
    anchors = [
        (position, shared_start(paths))
        for position, op in enumerate(ops)
        if (paths := [value.name.split(".")[skipped:-1] for value in op.reads() if value.is_parameter])
    ]
    anchors = [(position, path) for position, path in anchors if path]
    if not any(len(path) > 1 for _, path in anchors):
        return
    for (position, path), (stop, neighbour) in zip(anchors, [*anchors[1:], (len(ops), anchors[-2:][0][1])]):
        ops[position].scope = ".".join(path)
        # What lies between two layers, such as a residual sum, ends the first.
        end = len(shared_start([path, neighbour])) + 1
        end += end < len(path) and path[end].isdigit()
        scope = ".".join(path[: min(end, len(path) - (not path[-1].isdigit()))])
        for op in ops[position + 1 : stop]:
            op.scope = scope
