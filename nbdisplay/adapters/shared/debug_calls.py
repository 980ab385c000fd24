"""Makes print and assert ops read as the call that the user wrote, strings in place among the operands.

That goes for our debug ops and for each framework's own. It works on the model, after a reader is done.
"""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ...model.debug import (
    ASSERT,
    ATTRIBUTE,
    IN_BRANCH,
    PRINT,
    TIMESTAMP,
    Call,
    Embedded,
    Slot,
    decode,
    map_leaves,
)
from ...model.program import POSITIONAL, Operator, Program, Variable, Verbatim, variables_in
from ..numpy import read_array


class _Written(NamedTuple):
    name: str
    operands: Sequence[Any]
    keywords: Mapping[str, Any]
    is_statement: bool = False
    """Whether its results only keep it in order."""


_Makers = Mapping[Variable, Operator]
_Rule = Callable[[Operator, _Makers], _Written | None]

_PACKERS = ("builtin.combine", "MakeTuple", "make_list")
_PADDLE_DEFAULTS = {"first_n": -1, "summarize": 20, "print_phase": "BOTH"}
_PIR_PREFIX = "py_op.nbdisplay_"


def as_written(program: Program, keep_originals: bool = False, types: Iterable[str] | None = None) -> Program:
    """With `keep_originals`, each rewritten op remembers its own form, and no variable is dropped.

    A reader that has kept the `types` of its ops can spare a pass over them all.
    """
    rules = _RULES.get(program.format, {})
    if types is not None and not any(each in rules or each.startswith(_PIR_PREFIX) for each in types):
        return program
    found = [op for block in program.blocks for op in block.ops if op.type in rules or ATTRIBUTE in op.attrs]
    if not found:
        return program
    ops = [op for block in program.blocks for op in block.ops]
    makers = {value: op for op in ops if op.type in _PACKERS for value in op.writes()}
    statements = []
    for op in found:
        # The program may come from a file, and so hold anything. What makes no sense stays as it is.
        with suppress(ValueError, TypeError, LookupError, SyntaxError):
            if written := rules.get(op.type, _by_attribute)(op, makers):
                if keep_originals:
                    op.original = replace(op)
                _rewrite(op, written)
                statements += [op] * written.is_statement

    read = {value for op in ops for value in op.reads()}
    read.update(each for block in program.blocks for each in block.results if type(each) is Variable)
    unread = {value for op in statements for value in op.writes()} - read
    for op in statements:
        op.outputs = {} if keep_originals or unread.issuperset(op.writes()) else op.outputs
    for block in () if keep_originals else program.blocks:
        block.vars = {name: value for name, value in block.vars.items() if value not in unread}
    return program


def _rewrite(op: Operator, written: _Written) -> None:
    # The serial number in the op's own name would make equal programs look different.
    op.type = written.name if op.type.startswith(_PIR_PREFIX) else op.type
    op.label, op.ordered = written.name, False
    op.inputs, op.attrs = {POSITIONAL: list(written.operands)}, {}
    for name, value in written.keywords.items():
        if variables_in([value]):
            op.inputs[name] = [value]
        else:
            op.attrs[name] = value


def _operands(op: Operator) -> list[Any]:
    return [each for slot in op.inputs.values() for each in slot]


def _ours(text: str, operands: Sequence[Any]) -> _Written:
    call = decode(text)

    def shown(value: Any) -> Any:
        if isinstance(value, Embedded):
            return replace(read_array(value.array), dtype=value.dtype)
        return operands[value.position] if isinstance(value, Slot) else value

    defaults = Call._field_defaults
    keywords = {name: getattr(call, name) for name in defaults if getattr(call, name) != defaults[name]}
    return _Written(f"nd.debug.{call.op}", map_leaves(shown, call.values), keywords, call.op != TIMESTAMP)


def _by_attribute(op: Operator, makers: _Makers) -> _Written:
    # MindSpore's op starts with a filler.
    return _ours(op.attrs[ATTRIBUTE], _operands(op)[op.type == "Custom" :])


def _ours_in_jax(op: Operator, makers: _Makers) -> _Written:
    return _ours(op.attrs["call"], _operands(op))


def _ours_in_torch(op: Operator, makers: _Makers) -> _Written:
    return _ours(*_operands(op))


def _with_effects(op: Operator, makers: _Makers) -> _Written | None:
    """Functionalization wraps each op that has an effect, to thread a token through it."""
    _, target, *operands = op.inputs[POSITIONAL]
    if str(target).startswith("nbdisplay."):
        return _ours(*operands)._replace(is_statement=False)
    if target in ("print", "aten._print.default"):
        keywords = {name: slot[0] for name, slot in op.inputs.items() if name != POSITIONAL}
        return _Written(target.split(".")[-2:][0], operands, {**keywords, **op.attrs})
    return None


def _jax_print(op: Operator, makers: _Makers) -> _Written:
    """The arguments are flat, beside a picture of their structure such as `PyTreeDef(((*,), {'y': *}))`."""
    flat = _operands(op)
    for position, value in op.attrs["static_args"]:
        flat.insert(position, value)
    args, keywords = tuple(flat), {}
    # A custom pytree has no literal form, so its leaves stay flat.
    with suppress(ValueError, SyntaxError):
        picture = ast.literal_eval(op.attrs["in_tree"].removeprefix("PyTreeDef").replace("*", "..."))
        args, keywords = map_leaves(lambda leaf: flat.pop(0) if leaf is ... else leaf, picture)
    flags = {name: True for name in ("ordered", "partitioned") if op.attrs.get(name)}
    return _Written("jax.debug.print", [op.attrs["fmt"], *args], {**keywords, **flags})


def _paddle_keywords(op: Operator) -> dict[str, Any]:
    return {
        name: value
        for name, value in op.attrs.items()
        if value != _PADDLE_DEFAULTS.get(name, value) or (name.startswith("print_tensor_") and not value)
    }


def _paddle_print(op: Operator, makers: _Makers) -> _Written | None:
    # The user did not write the one that prints the gradient.
    if not op.attrs.get("is_forward", True):
        return None
    return _Written("Print", [*filter(None, [op.attrs.get("message")]), *_operands(op)], _paddle_keywords(op))


def _unpacked(value: Any, makers: _Makers) -> Any:
    return _operands(makers[value]) if type(value) is Variable and value in makers else value


def _paddle_assert(op: Operator, makers: _Makers) -> _Written:
    if "Cond" in op.inputs:
        (condition,), data = op.inputs["Cond"], op.inputs.get("Data", [])
    else:
        condition, packed = _operands(op)
        data = _unpacked(packed, makers)
    return _Written("Assert", [condition, data] if data else [condition], _paddle_keywords(op))


def _mindspore_own(op: Operator, makers: _Makers) -> _Written:
    operands = [_unpacked(each, makers) for each in _operands(op) if not _is_monad(each)]
    keywords = {name: value for name, value in op.attrs.items() if name == "summarize" and value != 3}
    return _Written(op.type, operands, keywords)


def _is_monad(value: Any) -> bool:
    return value.type == "monad" if type(value) is Variable else type(value) is Verbatim and value == "IO"


_TORCH: dict[str, _Rule] = {"higher_order.with_effects": _with_effects} | {
    f"nbdisplay.{name}{suffix}{overload}": _ours_in_torch
    for name in (PRINT, ASSERT, TIMESTAMP)
    for suffix in ("", IN_BRANCH)
    for overload in ("", ".default")
}
_RULES: dict[str, dict[str, _Rule]] = {
    "torch.export": _TORCH,
    "torch.fx": _TORCH,
    "jaxpr": {"nbdisplay_debug": _ours_in_jax, "debug_print": _jax_print},
    "paddle": {"print": _paddle_print, "assert": _paddle_assert},
    "paddle PIR": {"pd_op.print": _paddle_print, "pd_op.assert": _paddle_assert},
    "MindIR": {"Print": _mindspore_own, "Assert": _mindspore_own},
}
