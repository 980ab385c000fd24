"""Paddle's PIR. All is copied out at once, since an op or value dies with its program.

Values are told apart by `id`: comparing two with `==` would add an op to the user's program.
"""

import re
from collections.abc import Sequence
from ctypes import c_float
from typing import Any

import paddle

from ...model.program import POSITIONAL, Block, Float32, Operator, Program, Variable, Verbatim
from .common import CallStacks, dims, dtype_name

_BOOKKEEPING = frozenset({
    "stop_gradient", "struct_name", "place", "persistable", "trainable", "is_parameter", "is_distributed",
    "need_clip", "op_role", "chunk_id", "origin_id", "op_dist_attr", "is_inplace", "force_backend",
})  # fmt: skip
_NAMED_BY = {"builtin.parameter": "parameter_name", "pd_op.data": "name", "pd_op.feed": "name"}
_UPDATE = re.compile(
    r"pd_op\.(merged_)?(sgd|momentum|adam|adamw|adamax|adagrad|adadelta|rmsprop|rprop|lamb|asgd|nadam|radam)_$"
)
_PLAIN = frozenset({bool, int, str})


def read_program(source: Any) -> Program:
    return _Reader(source).program


def read_block(source: Any) -> Block:
    reader = _Reader(source.program)
    if (owner := source.parent_op).name() == "builtin.module":
        return reader.program.blocks[0]
    position = next(position for position, each in enumerate(owner.blocks()) if each is source)
    return reader.operators[owner.id()].blocks[position]


def read_operator(source: Any) -> Operator:
    return _Reader(source.get_parent_block().program).operators[source.id()]


def read_value(source: Any) -> Variable:
    if not source.initialized():
        return Variable("None", type="")
    near = source.get_defining_op() or next(iter(source.all_used_ops()), None)
    if near is None:
        return _typed("%arg", source)
    return _Reader(near.get_parent_block().program).variables[source.id]


def _typed(name: str, value: Any) -> Variable:
    spelling = str(value.type()).replace("builtin.tensor", "tensor")
    if spelling.startswith("tensor<"):
        return Variable(name, dims(value.shape), dtype_name(value.dtype))
    return Variable(name, type=spelling)


class _Reader:
    def __init__(self, source: Any) -> None:
        self.program = Program(format="paddle PIR")
        self.variables: dict[Any, Variable] = {}
        self.operators: dict[int, Operator] = {}
        self._stacks = CallStacks()
        self._types: dict[str, Variable] = {}
        self._slots: dict[str, Sequence[str]] = {}
        self._names: set[str] = set()
        self._results = self._arguments = 0
        self._fill(self.program.blocks[0], source.global_block())
        _assign_phases(self.program.blocks[0].ops)

    def _fill(self, block: Block, source: Any) -> None:
        for value in source.args():
            block.args.append(self._declare(f"%arg_{self._arguments}", value, block))
            block.args[-1].stop_gradient = value.stop_gradient
            self._arguments += 1
        block.args += [
            self._declare(self._unique(name), value, block) for name, value in source.kwargs().items()
        ]
        block.ops = [self._operator(op, block) for op in source.ops]

    def _declare(self, name: str, value: Any, block: Block) -> Variable:
        spelling = str(value.type())
        like = self._types.get(spelling) or self._types.setdefault(spelling, _typed(name, value))
        variable = Variable(name, like.shape, like.dtype, like.type)
        self.variables[value.id] = block.vars[name] = variable
        return variable

    def _unique(self, name: str) -> str:
        unique = f"{name}%{self._results}" if name in self._names else name
        self._names.add(unique)
        return unique

    def _operator(self, source: Any, block: Block) -> Operator:
        kind, attrs = source.name(), source.attrs()
        op = Operator(kind, self._inputs(source, kind), {}, attrs, bookkeeping=_BOOKKEEPING, ordered=True)
        op.label = kind.partition(".")[2]
        op.declares = kind in _NAMED_BY
        if stack := attrs.pop("op_callstack", None):
            _, op.callstack, op.source = self._stacks.read(stack)
        if "struct_name" in attrs:
            op.scope = attrs["struct_name"].strip("/").replace("/", ".")
        for name, value in attrs.items():
            if type(value) not in _PLAIN:
                attrs[name] = _attribute(value)

        # Numbered as Paddle's own print numbers them, so that the two can be read side by side.
        results: list[Variable | None] = []
        for value in source.results():
            name = self._unique(attrs[_NAMED_BY[kind]]) if op.declares else f"%{self._results}"
            results.append(self._declare(name, value, block) if value.initialized() else None)
            self._results += 1
        op.outputs[POSITIONAL] = results
        for result, stops in zip(results, attrs.get("stop_gradient", ())):
            if result:
                result.stop_gradient = stops
        if op.declares and results[0]:
            _describe_declared(results[0], op)

        if source.num_regions():
            op.blocks = []
            for position, body in enumerate(source.blocks()):
                op.blocks.append(
                    self.program.add_block(block, "else" if kind == "pd_op.if" and position else "")
                )
                self._fill(op.blocks[-1], body)
        self.operators[source.id()] = op
        return op

    def _inputs(self, source: Any, kind: str) -> dict[str, list[Any]]:
        variables = self.variables
        operands = [
            variables[value.id] if value.initialized() else None for value in source.operands_source()
        ]
        if None in operands:
            # Absent operands are hidden, so those after them need their names.
            if kind not in self._slots:
                self._slots[kind] = _input_names(source)
            if len(self._slots[kind]) == len(operands):
                return {slot: [operand] for slot, operand in zip(self._slots[kind], operands)}
        return {POSITIONAL: operands}


def _input_names(source: Any) -> Sequence[str]:
    try:
        return list(source.get_input_names())
    except ValueError:  # Ops outside the operator dialect have no names for their inputs.
        return ()


def _describe_declared(variable: Variable, op: Operator) -> None:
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


def _assign_phases(ops: list[Operator]) -> None:
    """PIR leaves `op_role` unset, so go by what made each op, and by what it is."""
    made_by: dict[int, str] = {}
    phase = "forward"
    for op in ops:
        if op.declares or not (op.callstack or op.reads()) or op.type.startswith("cf."):
            continue
        if id(op.callstack) not in made_by:
            made_by[id(op.callstack)] = _maker(op)
        if op.type.endswith(("_grad", "_grad_")):
            phase = "backward"
        elif _UPDATE.match(op.type):
            phase = "optimizer"
        elif not op.blocks:
            phase = made_by[id(op.callstack)] or phase
        op.phase = phase
    # Constants belong with the op that follows them.
    for op in reversed(ops):
        phase = op.phase = op.phase or phase


def _maker(op: Operator) -> str:
    files = " ".join(frame.file for frame in op.callstack).replace("\\", "/")
    if "paddle/autograd/ir_backward.py" in files:
        return "backward"
    return "optimizer" if "paddle/optimizer/" in files else "forward" if files else ""
