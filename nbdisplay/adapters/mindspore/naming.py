"""Readable names and scopes, from those that MindSpore's compiler writes."""

import re
from itertools import groupby

from ...model.program import Operator, Variable
from ..shared.name_scopes import shared_start
from ..shared.strays import place_strays

# The compiler marks the graphs that it makes. The last two marks are MindSpore 1's.
_ROLES = {
    "✓": "then", "✗": "else", "↰": "then", "↱": "else", "↵": "while", "↻": "do", "↓": "after",
    "⤾": "while", "⥁": "do",
}  # fmt: skip
_GRAPH = re.compile(rf"(?:\d+_|CR_)*(?:\d*([{''.join(_ROLES)}]))?(?:__main___)?(.*?)(?:[_.]\d+)?", re.DOTALL)
_CELL = re.compile(r"([^_.]+)[_.]construct$")
_NEXT_WORD = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_NUMBERED = re.compile(r"\[?Parameter\]?_?\d*|\d*")
_INDEX = re.compile(r"(?<![^.])\d+(?![^.])")
_LAYER = re.compile(f".*{_INDEX.pattern}")


def graph_name(full_name: str) -> str:
    """Its role in a branch or a loop, else its cell's class or its function. Empty for a mere wrapper."""
    match = _GRAPH.fullmatch(full_name)
    assert match is not None
    mark, name = match.groups()
    if mark:
        return _ROLES[mark]
    cell = _CELL.search(name)
    return cell[1] if cell else "" if name.startswith("construct") else name


def local_name(full_name: str) -> str:
    """`12_Net_construct_3:фh` is the user's `h`. The compiler numbers the arguments that it adds."""
    name = (full_name.partition(":")[2] or full_name).lstrip("фΦ").removeprefix("CR_")
    return "input" if _NUMBERED.fullmatch(name) else name


def result_name(op: Operator) -> str:
    """MindIR's own names hold counters that change from one export to the next."""
    if op.type == "Load" and (loaded := op.reads()):
        return f"%{loaded[0].name.partition('%')[0]}"
    return _NEXT_WORD.sub("_", op.type).lower()


def read_scope(full_name: str, classes: dict[str, str]) -> str:
    """`Default/blocks-CellList/0-Dense/MatMul-op0` is in `blocks.0`, which is noted as a Dense."""
    scope = ""
    for level in full_name.split("/")[:-1]:
        if level != "Default":
            name, _, cls = level.partition("-")
            scope = f"{scope}.{name}" if scope else name
            if cls:
                classes.setdefault(scope, cls)
    return scope


def settle_scopes(ops: list[Operator], classes: dict[str, str]) -> None:
    """The ops that only order side effects come with the scope of whichever op the compiler saw last."""
    ordering: set[Operator] = set()
    first_user: dict[Variable, Operator] = {}
    ordered: set[Variable] = set()
    for op in reversed(ops):
        user = next((first_user[value] for value in op.writes() if value in first_user), None)
        if op.type == "MakeTuple" and not user and ordered.issuperset(op.writes()):
            ordering.add(op)
            for value in op.writes():
                value.members = None  # It may hold every weight, and nothing reads its members.
        elif op.type in ("UpdateState", "Depend"):
            ordering.add(op)
            ordered.update(op.reads() if op.type == "UpdateState" else ())
        else:
            op.scope = user.scope if op.type == "Load" and user else op.scope
            first_user.update(dict.fromkeys(op.reads(), op))
    _tell_layers_apart([op for op in ops if op not in ordering], classes)
    for op in ordering:
        op.scope = ""
    place_strays(ops, set(ops) - ordering)


def _tell_layers_apart(ops: list[Operator], classes: dict[str, str]) -> None:
    """A function that several layers call keeps the first one's scope. Its weights say whose it is."""
    seen: set[str] = set()
    claimed = actual = ""
    for scope, run in [(scope, list(run)) for scope, run in groupby(ops, lambda op: op.scope)]:
        paths = [value.name.split(".") for op in run for value in op.reads() if value.is_parameter]
        if layer := _LAYER.match(scope):
            owner = ".".join(shared_start(paths)[: layer[0].count(".") + 1])
            if scope in seen and _INDEX.sub("0", owner) == _INDEX.sub("0", layer[0]):
                claimed, actual = layer[0], owner
            # Ops with no weights stay with the layer whose weights were last read under their scope.
            if layer[0] == claimed:
                for op in run:
                    op.scope = actual + scope.removeprefix(claimed)
                if scope in classes:
                    classes.setdefault(run[0].scope, classes[scope])
        seen.add(scope)
