"""Paddle's PIR. All is copied out at once, since an op or value dies with its program.

Values are told apart by `id`: comparing two with `==` would add an op to the user's program.
"""

import re
from collections.abc import Iterable, Sequence
from ctypes import c_float
from typing import Any, NamedTuple

import paddle

from ...model.debug import ATTRIBUTE
from ...model.program import POSITIONAL, Block, Float32, Operator, Program, Variable, Verbatim
from ...model.source import Frame
from ..shared.debug_calls import as_written
from .common import CallStacks, dims, dtype_name

_NAMED_BY = {"builtin.parameter": "parameter_name", "pd_op.data": "name", "pd_op.feed": "name"}
_UPDATE = re.compile(
    r"pd_op\.(merged_)?(sgd|momentum|adam|adamw|adamax|adagrad|adadelta|rmsprop|rprop|lamb|asgd|nadam|radam)_$"
)
_PLAIN = frozenset({bool, int, str})
_FLAG_LISTS = frozenset(
    {"stop_gradient", "persistable", "trainable", "is_parameter", "is_distributed", "need_clip"}
)
_BOOKKEEPING = _FLAG_LISTS | {
    "struct_name", "place", "op_role", "chunk_id", "origin_id", "op_dist_attr", "is_inplace", "force_backend",
}  # fmt: skip


def read_program(source: Any) -> Program:
    return Reader(source).program


def read_block(source: Any) -> Block:
    if (owner := source.parent_op).name() == "builtin.module":
        return read_program(source.program).blocks[0]
    position = next(position for position, each in enumerate(owner.blocks()) if each is source)
    return read_operator(owner).blocks[position]


def read_operator(source: Any) -> Operator:
    block = source.get_parent_block()
    return read_block(block).ops[[op.id() for op in block.ops].index(source.id())]


def read_value(source: Any) -> Variable:
    if not source.initialized():
        return Variable("None", type="")
    near = source.get_defining_op() or next(iter(source.all_used_ops()), None)
    if near is None:
        return _typed("%arg", source)
    return Reader(near.get_parent_block().program).variables[source.id]


def _typed(name: str, value: Any) -> Variable:
    spelling = str(value.type()).replace("builtin.tensor", "tensor")
    if spelling.startswith("tensor<"):
        return Variable(name, dims(value.shape), dtype_name(value.dtype))
    return Variable(name, type=spelling)


class _Kind(NamedTuple):
    """What all ops of one type share."""

    name: str
    label: str
    is_python: bool
    nests: bool


def _kind(source: Any) -> _Kind:
    dialect, _, label = source.name().partition(".")
    return _Kind(source.name(), label, dialect == "py_op", source.num_regions() > 0)


class Reader:
    def __init__(self, source: Any) -> None:
        self.program = Program(format="paddle PIR")
        self.variables: dict[Any, Variable] = {}
        self._stacks = CallStacks()
        self._types: dict[str, Variable | None] = {}
        self._slots: dict[str, Sequence[str]] = {}
        self._kinds: dict[str, _Kind] = {}
        self._names: set[str] = set()
        self._results = self._arguments = 0
        self._fill(self.program.blocks[0], source.global_block())
        _assign_phases(self.program.blocks[0].ops, self._kinds, self._stacks.distinct())
        as_written(self.program, types=self._kinds)

    def _fill(self, block: Block, source: Any) -> None:
        for value in source.args():
            if argument := self._declare(f"%arg_{self._arguments}", value, block):
                argument.stop_gradient = value.stop_gradient
                block.args.append(argument)
            self._arguments += 1
        named = [self._declare(self._unique(name), value, block) for name, value in source.kwargs().items()]
        block.args += filter(None, named)
        block.ops = [self._operator(op, block) for op in source.ops]

    def _declare(self, name: str, value: Any, block: Block) -> Variable | None:
        """None for an absent result."""
        spelling = str(value.type())
        if spelling not in self._types:
            self._types[spelling] = _typed(name, value) if value.initialized() else None
        if (like := self._types[spelling]) is None:
            return None
        variable = self.variables[value.id] = block.vars[name] = Variable(
            name, like.shape, like.dtype, like.type
        )
        return variable

    def _unique(self, name: str) -> str:
        unique = f"{name}%{self._results}" if name in self._names else name
        self._names.add(unique)
        return unique

    def _operator(self, source: Any, block: Block) -> Operator:
        kind = source.name()
        kind, label, is_python, nests = self._kinds.get(kind) or self._kinds.setdefault(kind, _kind(source))
        attrs = _python_op_attributes(source) if is_python else source.attrs()
        _, callstack, line = self._stacks.read(attrs.pop("op_callstack", None) or [])
        scope = attrs["struct_name"].strip("/").replace("/", ".") if "struct_name" in attrs else ""
        for name, value in attrs.items():
            if name not in _FLAG_LISTS and type(value) not in _PLAIN:
                attrs[name] = _attribute(value)

        # Numbered as Paddle's own print numbers them, so that the two can be read side by side.
        named_by, stops = _NAMED_BY.get(kind), attrs.get("stop_gradient", ())
        results: list[Variable | None] = []
        for value in source.results():
            name = self._unique(attrs[named_by]) if named_by else f"%{self._results}"
            if (result := self._declare(name, value, block)) and len(results) < len(stops):
                result.stop_gradient = stops[len(results)]
            results.append(result)
            self._results += 1
        inputs = {} if named_by else self._inputs(source, kind)
        # By position, which takes half the time of keywords.
        op = Operator(
            kind, inputs, {POSITIONAL: results}, attrs, scope, line, callstack, (), label, "forward",
            _BOOKKEEPING, True,
        )  # fmt: skip
        if named_by and results[0]:
            _describe_declared(results[0], op)

        if nests:
            op.blocks = []
            for position, body in enumerate(source.blocks()):
                op.blocks.append(
                    self.program.add_block(block, "else" if kind == "pd_op.if" and position else "")
                )
                self._fill(op.blocks[-1], body)
        return op

    def _inputs(self, source: Any, kind: str) -> dict[str, list[Any]]:
        variables, values = self.variables, source.operands_source()
        try:
            return {POSITIONAL: [variables[value.id] for value in values]}
        except ValueError:  # An absent operand has no id.
            operands = [variables[value.id] if value.initialized() else None for value in values]
        # Absent operands are hidden, so those after them need their names.
        if kind not in self._slots:
            self._slots[kind] = _input_names(source)
        if len(self._slots[kind]) == len(operands):
            return {slot: [operand] for slot, operand in zip(self._slots[kind], operands)}
        return {POSITIONAL: operands}


def _python_op_attributes(source: Any) -> dict[str, Any]:
    """`attrs()` raises on the function pointers that a Python op holds."""
    call = {ATTRIBUTE: source.str_attr(ATTRIBUTE)} if source.has_attr(ATTRIBUTE) else {}
    return {"op_callstack": source.callstack, **call}


def _input_names(source: Any) -> Sequence[str]:
    try:
        return list(source.get_input_names())
    except ValueError:  # Ops outside the operator dialect have no names for their inputs.
        return ()


def _describe_declared(variable: Variable, op: Operator) -> None:
    op.declares = True
    variable.persistable = any(op.attrs.get("persistable", ()))
    if op.type == "builtin.parameter":
        variable.is_parameter = variable.persistable = True
        variable.trainable = all(op.attrs.get("trainable", (not variable.stop_gradient,)))


def _attribute(value: Any) -> Any:
    if isinstance(value, float):
        # PIR does not say how a number was stored; one that fits single precision has no more digits to show.
        return Float32(value) if c_float(value).value == value else value
    if isinstance(value, list):
        return value if not value or type(value[0]) in _PLAIN else [_attribute(each) for each in value]
    if isinstance(value, paddle.base.core.DataType):
        return Verbatim(dtype_name(value))
    return value if value is None or isinstance(value, complex) else Verbatim(value)


def _assign_phases(ops: list[Operator], types: Iterable[str], stacks: Iterable[Sequence[Frame]]) -> None:
    """PIR leaves `op_role` unset, so go by what made each op, and by what it is."""
    made_by = {id(stack): _maker(stack) for stack in stacks}
    by_type = {
        kind: "backward" if kind.endswith(("_grad", "_grad_")) else "optimizer" if _UPDATE.match(kind) else ""
        for kind in types
    }
    if {*made_by.values(), *by_type.values()} <= {"", "forward"}:
        return
    phase = "forward"
    for op in ops:
        if op.declares or not (op.callstack or op.reads()) or op.type.startswith("cf."):
            op.phase = ""
        else:
            phase = op.phase = by_type[op.type] or (not op.blocks and made_by[id(op.callstack)]) or phase
    # Constants belong with the op that follows them.
    for op in reversed(ops):
        phase = op.phase = op.phase or phase


def _maker(stack: Sequence[Frame]) -> str:
    files = " ".join(frame.file for frame in stack).replace("\\", "/")
    if "paddle/autograd/ir_backward.py" in files:
        return "backward"
    return "optimizer" if "paddle/optimizer/" in files else "forward" if files else ""
