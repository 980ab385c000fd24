"""Paddle's legacy IR (`ProgramDesc`), read through its descs, which is several times faster."""

import sys
from functools import cache, partial
from typing import Any

from paddle.base import core

from ...model.program import Block, Enumerated, Float32, Operator, Program, Variable, Verbatim, blocks_among
from ..shared.debug_calls import as_written
from .captured import in_order_of_use
from .common import CallStacks, dims, dtype_name

_BOOKKEEPING = frozenset({
    "op_callstack", "op_device", "op_namescope", "op_role", "op_role_var", "with_quant_attr",
    "use_mkldnn", "use_onednn", "mkldnn_data_type", "onednn_data_type", "use_cudnn", "use_quantizer",
    "force_cpu", "place_type", "dist_attr",
})  # fmt: skip
_DTYPE_ATTRS = ("dtype", "in_dtype", "out_dtype")
_SHAPED = ("DENSE_TENSOR", "LOD_TENSOR", "SELECTED_ROWS", "DENSE_TENSOR_ARRAY", "LOD_TENSOR_ARRAY")
_BACKWARD, _OPTIMIZE, _SCHEDULE = 0x1, 0x2, 0x10
_AUTO_PARALLEL = "paddle.distributed.auto_parallel.static.dist_context"
_PLAIN = frozenset({bool, int, str, list})


def read_program(source: Any) -> Program:
    reader = _Reader(source)
    for block in source.blocks:
        reader.fill(block)
    return as_written(in_order_of_use(reader.program), keep_originals=True)


def read_block(source: Any) -> Block:
    return read_program(source.program).blocks[source.idx]  # type: ignore[no-any-return]


def read_operator(source: Any) -> Operator:
    reader = _Reader(source.block.program)
    op = reader.operator(source, reader.program.blocks[source.block.idx])
    if op.blocks:
        for block in source.block.program.blocks[1:]:
            reader.fill(block)
    return op


def read_variable(source: Any) -> Variable:
    return _variable(source, _placements(), {})


def _variable(source: Any, placements: Any, seen: dict[bytes, Variable]) -> Variable:
    """`seen` has a variable for each saved form. Saving is one call to Paddle; asking is several."""
    desc = source.desc
    name = desc.name()
    saved, spelled = desc.serialize_to_string(), name.encode()
    form = saved[saved.index(spelled, 2) + len(spelled) :]
    like = seen.get(form) or seen.setdefault(form, _unnamed(desc))
    variable = Variable(name, like.shape, like.dtype, like.type, like.persistable, like.is_parameter)
    variable.stop_gradient = like.stop_gradient
    if like.is_parameter:
        variable.trainable = getattr(source, "trainable", True)
    if placements and (placement := placements.get_dist_tensor_for_program(source)) is not None:
        variable.attrs = {"dist_attr": Verbatim(placement)}
    return variable


def _unnamed(desc: Any) -> Variable:
    kind = str(desc.type()).rpartition(".")[2]
    variable = Variable("", None, None, kind, desc.persistable(), desc.is_parameter())
    if kind in _SHAPED:
        variable.shape, variable.dtype = dims(desc.shape()), dtype_name(desc.dtype())
        variable.stop_gradient = desc.stop_gradient()
    return variable


def _placements() -> Any:
    """What auto-parallel recorded about variables and ops, if anything."""
    if _AUTO_PARALLEL not in sys.modules:
        return None
    context = sys.modules[_AUTO_PARALLEL].get_default_distributed_context()
    return context if context._dist_tensors_for_program or context._dist_ops_for_program else None


class _Reader:
    def __init__(self, source: Any) -> None:
        self.sources = source.blocks
        self.program = Program(format="paddle")
        self.stacks = CallStacks()
        self.placements = _placements()
        self._read = partial(_variable, placements=self.placements, seen={})
        self.variables: list[dict[str, Variable]] = [{} for _ in self.sources]
        blocks = self.program.blocks
        blocks += [Block(idx) for idx in range(1, len(self.sources))]
        for block, each in reversed(list(zip(blocks, self.sources))):
            block.parent = blocks[each.parent_idx] if each.parent_idx >= 0 else None
            block.forward_idx = each.desc.get_forward_block_idx()
            if block.forward_idx >= 0:
                blocks[block.forward_idx].backward_idx = block.idx

    def fill(self, source: Any) -> None:
        block = self.program.blocks[source.idx]
        known = self.variables[block.idx]
        block.vars = {name: known.get(name) or self._read(each) for name, each in source.vars.items()}
        known.update(block.vars)
        block.ops = [self.operator(op, block) for op in source.ops]

    def variable(self, name: str, block: Block) -> Variable:
        known = self.variables[block.idx]
        if name not in known:
            # A name may be declared nowhere, as `@EMPTY@` is.
            known[name] = self._declared(name, block) or Variable(name, type="")
        return known[name]

    def _declared(self, name: str, start: Block) -> Variable | None:
        """A gradient block sees the variables of its forward block as well as its parent's."""
        pending, seen = [start.idx], set()
        while pending:
            idx = pending.pop()
            if idx < 0 or idx in seen:
                continue
            seen.add(idx)
            if (source := self.sources[idx].vars.get(name)) is not None:
                known = self.variables[idx]
                return known.get(name) or known.setdefault(name, self._read(source))
            block = self.program.blocks[idx]
            pending += (block.parent_idx, block.forward_idx)
        return None

    def operator(self, source: Any, block: Block) -> Operator:
        desc = source.desc
        inputs, outputs = desc.inputs(), desc.outputs()
        attrs: dict[str, Any] = {}
        known = self.variables[block.idx]
        for names in (*inputs.values(), *outputs.values()):
            for at, name in enumerate(names):
                names[at] = known.get(name) or self.variable(name, block)
        op = Operator(desc.type(), inputs, outputs, attrs)
        op.bookkeeping = _BOOKKEEPING
        for name in sorted(desc.attr_names(True)):
            value = attrs[name] = desc.attr(name, True)
            if type(value[0] if type(value) is list and value else value) not in _PLAIN:
                attrs[name] = self._attribute(desc, name, value, block)
                op.blocks = [*op.blocks, *blocks_among([attrs[name]])]
            elif name in _DTYPE_ATTRS and type(value) is int and value >= 0:
                attrs[name] = _dtype_code(value)
        op.scope = attrs.get("op_namescope", "").strip("/").replace("/", ".")
        role = attrs.get("op_role", 0)
        op.phase = (
            "optimizer" if role & (_OPTIMIZE | _SCHEDULE) else "backward" if role & _BACKWARD else "forward"
        )
        if op.phase == "optimizer":
            # Paddle gives each parameter's update a scope of its own, which says nothing.
            op.scope = ""
        if "op_callstack" in attrs:
            attrs["op_callstack"], op.callstack, op.source = self.stacks.read(attrs["op_callstack"])
        if self.placements and (placement := self.placements.get_dist_op_for_program(source)) is not None:
            attrs["dist_attr"] = Verbatim(placement)
        return op

    def _attribute(self, desc: Any, name: str, value: Any, block: Block) -> Any:
        stored = desc.attr_type(name, True)
        if stored == core.AttrType.FLOAT:
            return Float32(value)
        if stored == core.AttrType.FLOATS:
            return [Float32(each) for each in value]
        if stored == core.AttrType.BLOCK:
            return self.program.blocks[desc._block_attr_id(name)]
        if stored == core.AttrType.BLOCKS:
            return [self.program.blocks[idx] for idx in desc._blocks_attr_ids(name)]
        if stored == core.AttrType.VAR:
            return self.variable(value.name(), block)
        if stored == core.AttrType.VARS:
            return [self.variable(each.name(), block) for each in value]
        return value if stored in (core.AttrType.FLOAT64, core.AttrType.FLOAT64S) else Verbatim(value)


@cache
def _dtype_code(number: int) -> Enumerated:
    code = Enumerated(number)
    code.name = dtype_name(core.VarDesc.VarType(number))
    return code
