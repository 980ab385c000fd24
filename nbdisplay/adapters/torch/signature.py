"""What an exported program says of its inputs and outputs, beyond its graph."""

import re
from typing import Any

from ...model.program import Variable, Verbatim

_SYMBOL = re.compile(r"[a-z]+\d+")


def result_names(exported: Any) -> list[str]:
    """A graph returns new values of buffers, and gradients, in one row with the model's own results."""
    keys = iter(_output_keys(exported))
    names = []
    for spec in exported.graph_signature.output_specs:
        kind = spec.kind.name
        if kind in ("USER_OUTPUT", "LOSS_OUTPUT"):
            names.append(next(keys, ""))
        else:
            names.append(f"{spec.target}.grad" if kind.startswith("GRADIENT") else spec.target or "")
    return names


def _output_keys(exported: Any) -> list[str]:
    calls = exported.module_call_graph
    signature = calls[0].signature if calls else None
    paths = _paths(signature.out_spec) if signature else []
    # A position in a tuple goes without saying.
    return [".".join(path) if not all(map(str.isdigit, path)) else "" for path in paths]


def _paths(tree: Any) -> list[list[str]]:
    """From the spec alone, since rebuilding the results would run the code of their classes."""
    if tree.is_leaf():
        return [[]]
    # Older versions have only the attribute.
    children = tree.children() if hasattr(tree, "children") else tree.children_specs
    keys = getattr(tree.context, "_fields", tree.context)
    # A dataclass lists the fields that it has, then those that are None.
    keys = keys[0] if isinstance(keys, list) and keys and isinstance(keys[0], list) else keys
    if not isinstance(keys, list | tuple) or len(keys) != len(children):
        keys = range(len(children))
    return [[str(key), *path] for key, child in zip(keys, children) for path in _paths(child)]


def size_ranges(exported: Any, value: Variable) -> dict[str, Verbatim]:
    """The values that each symbol in a shape may take, as `2..64`."""
    used = {name for dim in value.shape or () if isinstance(dim, str) for name in _SYMBOL.findall(dim)}
    return {
        str(symbol): Verbatim(f"{bounds.lower}..{bounds.upper}".replace("int_oo", "∞"))
        for symbol, bounds in exported.range_constraints.items()
        if used and str(symbol) in used
    }
