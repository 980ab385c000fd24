"""Deserializes the graph of a `.pt2` archive, once it is known to hold no code.

PyTorch evaluates each symbolic size as Python, pastes names into source that it executes, and imports
the modules that a call signature names. So sizes and names are checked, and signatures and guards dropped.
"""

import ast
import json
import operator
import re
from functools import cache, partial
from pathlib import Path
from typing import Any

from torch._export.serde import schema, serialize
from torch.utils._sympy import functions

from ..formats import LoadError

_SYMPY_CALLS = frozenset({
    "Abs", "Add", "And", "Eq", "Equality", "ExprCondPair", "Float", "Ge", "GreaterThan", "Gt", "ITE",
    "Integer", "Le", "LessThan", "Lt", "Max", "Min", "Mod", "Mul", "Ne", "Not", "Or", "Piecewise", "Pow",
    "Rational", "StrictGreaterThan", "StrictLessThan", "Symbol", "Unequality", "ceiling", "floor",
})  # fmt: skip
_SYMPY_NAMES = re.compile(r"[a-z]{1,3}\d+|true|false|oo|int_oo|nan")
_SYMPY_TEXT = re.compile(r"[a-z]{1,3}\d+|[-+]?\d[\d.]*(e[-+]?\d+)?")
_ARITHMETIC = (
    ast.Expression, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Tuple, ast.keyword,
    ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.Load,
)  # fmt: skip
_UNUSED = re.compile(r"_unused_\d+$")
_NAMES = ("name", "as_name")
_NUMBERS = ("as_int", "as_bool", "min_val", "max_val")
_KEPT_METADATA = ("stack_trace", "nn_module_stack", "torch_fn")


def deserialize(path: Path, graph: bytes, weights: dict[str, Any], constants: dict[str, Any]) -> Any:
    """An ExportedProgram that is only for reading: it has no call signature."""
    saved = json.loads(graph, object_hook=partial(_checked, path))
    saved["guards_code"], saved["verifiers"] = [], ["TRAINING"]
    saved["graph_module"]["module_call_graph"] = []
    program = serialize._dict_to_dataclass(schema.ExportedProgram, saved)
    exported = serialize.ExportedProgramDeserializer().deserialize(program, weights, constants, None)
    # PyTorch adds a `getitem` for each result that the saved program did not use.
    for module in exported.graph_module.modules():
        for node in module.graph.find_nodes(op="call_function", target=operator.getitem):
            if not node.users and _UNUSED.search(node.name):
                module.graph.erase_node(node)
    return exported


def _checked(path: Path, fields: dict[str, Any]) -> dict[str, Any]:
    for key, value in fields.items():
        if key == "expr_str":
            is_safe = isinstance(value, str) and _is_arithmetic(value)
        elif key in _NAMES:
            # Tables of values are keyed by their names, and a value may be called `name`.
            is_safe = (
                not value or isinstance(value, dict) or (isinstance(value, str) and value.isidentifier())
            )
        else:
            is_safe = key not in _NUMBERS or not isinstance(value, str | list)
        if not is_safe:
            raise LoadError(path, f"not read: its {key} {str(value)[:60]!r} could be run as code")
    if isinstance(target := fields.get("target"), str):
        if isinstance(serialize.GraphModuleDeserializer.deserialize_operator(None, target), str):
            name = target.removeprefix("torch.ops.")
            raise LoadError(
                path, f"uses the op {name}; import the library that defines it, then call nd.load"
            )
        fields["metadata"] = {key: text for key, text in fields["metadata"].items() if key in _KEPT_METADATA}
    elif "strides" in fields and "storage_offset" in fields:
        # The types of a GPU's values can be read without one.
        fields["device"] = {"type": "cpu"}
    return fields


def _is_arithmetic(text: str) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(text, mode="eval")))
    except SyntaxError:
        return False
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        if isinstance(node, ast.Name):
            is_safe = node.id in _functions() if node in called else bool(_SYMPY_NAMES.fullmatch(node.id))
        elif isinstance(node, ast.Constant):
            # SymPy evaluates a string that it is given as an operand.
            is_safe = isinstance(node.value, int | float) or bool(_SYMPY_TEXT.fullmatch(str(node.value)))
        else:
            is_safe = node not in called and isinstance(node, (ast.Call, *_ARITHMETIC))
        if not is_safe:
            return False
    return True


@cache
def _functions() -> frozenset[str]:
    own = (each for each in vars(functions).values() if isinstance(each, type))
    return _SYMPY_CALLS | {each.__name__ for each in own if each.__module__ == functions.__name__}
