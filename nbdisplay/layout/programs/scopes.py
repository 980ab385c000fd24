"""Picks the part of a program that the `scope` option names."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import NoReturn

from ...analysis.programs.flow import Flow
from ...model.program import Block, Operator

_RANGE = re.compile(r"(?:block (\d+) ?)?(?:ops (\d+):(\d+))?")


def narrowed(entire: Flow, scope: str | None) -> tuple[Flow, dict[Block, list[Operator]] | None]:
    """The flow of the part that `scope` names, and its ops. With no scope, all of it and None."""
    if not scope:
        return entire, None
    picked = select(entire.blocks, scope)
    # A shared body is shown under the first op of this part that runs it.
    flow = Flow(picked, picked)
    flow.maker = entire.maker
    return flow, picked


def select(blocks: Sequence[Block], scope: str) -> dict[Block, list[Operator]]:
    """The ops of a scope, a phase, or a range such as `block 2 ops 10:40`, by block."""
    inside = f"{scope}."
    found = {
        block: [op for op in block.ops if op.scope == scope or op.scope.startswith(inside)]
        for block in blocks
    }
    if not any(found.values()):
        found = {block: [op for op in block.ops if op.phase == scope and not op.declares] for block in blocks}
    if not any(found.values()) and (match := _RANGE.fullmatch(scope)):
        idx = blocks[0].idx if match[1] is None else int(match[1])
        part = slice(int(match[2]), int(match[3])) if match[2] else slice(None)
        found = {block: block.ops[part] for block in blocks if block.idx == idx}
    if not any(found.values()):
        ops = [op for block in blocks for op in block.ops]
        unknown_scope(scope, {op.scope for op in ops} | {op.phase for op in ops})
    return {block: ops for block, ops in found.items() if ops}


def unknown_scope(scope: str, paths: Iterable[str]) -> NoReturn:
    known = {
        ".".join(parts[:end])
        for parts in (path.split(".") for path in paths)
        for end in range(1, len(parts) + 1)
    }
    ordered = sorted(known - {""}, key=lambda path: (path.count("."), path))
    near = [path for path in ordered if f".{scope}." in f".{path}."][:3]
    near = near or difflib.get_close_matches(scope, ordered[:5000], n=3, cutoff=0.5)
    if near:
        hint = f"did you mean {' or '.join(map(repr, near))}?"
    else:
        outermost = [path for path in ordered[:5] if "." not in path]
        hint = f"the outermost are {', '.join(map(repr, outermost))}" if ordered else "there are none"
    raise ValueError(f"no scope {scope!r}; {hint}")
