"""MindIR. Its constants are value nodes, not ops, so they stand where they are used.

Control flow is functional: `Partial` binds a graph, `Switch` picks one, and a call runs it. A loop is a
graph that calls itself.
"""

from dataclasses import replace
from typing import Any

from mindspore.train import mind_ir_pb2

from ...model.program import POSITIONAL, Block, Operator, Program, Variable, Verbatim
from ...model.tensor import Tensor
from .. import Adapter
from ..shared.debug_calls import as_written
from ..shared.spelling import Names
from .constants import TensorReader, read_tensor, read_type, read_value, tensor_type
from .naming import graph_name, local_name, read_scope, result_name, settle_scopes

_BOOKKEEPING = frozenset({
    "input_names", "output_names", "side_effect_propagate", "side_effect_mem", "side_effect_io",
    "side_effect_hidden", "side_effect_backprop_mem", "primitive_target", "cust_aicpu", "is_load",
})  # fmt: skip
_PASS_FUNCTIONS_ON = ("Partial", "Switch", "SwitchLayer", "switch_layer", "MakeTuple", "Depend")
_LARGEST_INLINE = 8


def read_model(source: Any, read: TensorReader = read_tensor) -> Program:
    return as_written(_Reader(source, read).program)


class _Reader:
    def __init__(self, source: Any, read: TensorReader) -> None:
        self.program = Program(graph_name(source.graph.name) or "Program", "MindIR")
        self._read_tensor = read
        self._names = Names()
        self._root = self.program.blocks.pop()
        self._graphs = {graph.name: graph for graph in source.functions}
        self._primitives = {
            each.name: (each.op_type, self._attributes(each.attribute)) for each in source.primitives
        }
        self._values: dict[str, Any] = {source.graph.name: self._root}
        """What each of MindIR's names stands for: a Variable, a Block or a constant."""
        self._functions: dict[Variable, list[Block]] = {}
        """The graphs that a value may be."""
        self._found: list[tuple[Block, Any]] = []

        self._declare_parameters(source.graph)
        # One graph may use a constant that another lists.
        for graph in (source.graph, *source.functions):
            for node in graph.node:
                if _is_constant(node):
                    self._values[node.output[0]] = self._constant(node)
        self._fill_all(self._root, source.graph)
        for graph in source.functions:
            if graph.name not in self._values:
                self._values[graph.name] = Block(label=graph_name(graph.name))
                self._fill_all(self._values[graph.name], graph)

    def _declare(self, name: str, like: Variable, block: Block) -> Variable:
        variable = replace(like, name=self._names.claim(name))
        block.vars[variable.name] = variable
        return variable

    def _declare_parameters(self, graph: Any) -> None:
        for source in graph.parameter:
            like = replace(tensor_type(source), persistable=True, is_parameter=True, trainable=None)
            like.data = self._read_tensor(source)
            if source.quant_params:
                like.attrs = {
                    each.quant_algo_name: self._attributes(each.attribute) for each in source.quant_params
                }
            self._values[source.name] = self._declare(local_name(source.name), like, self._root)
        for source in graph.map_parameter:
            like = replace(tensor_type(source.value_tensor), type="map", persistable=True, is_parameter=True)
            self._values[source.name] = self._declare(local_name(source.name), like, self._root)

    def _constant(self, node: Any) -> Any:
        value = read_value(node.attribute[0], self._read_tensor)
        if type(value) is not Tensor or (
            len(value.shape or ()) == 1 and (value.size or 0) <= _LARGEST_INLINE
        ):
            return value
        like = Variable("", value.shape, value.dtype, persistable=True, data=value, is_constant=True)
        return self._declare("tensor", like, self._root)

    def _attributes(self, attributes: Any, prefix: str = "") -> dict[str, Any]:
        return {prefix + each.name: read_value(each, self._read_tensor) for each in attributes}

    def _fill_all(self, root: Block, graph: Any) -> None:
        # No recursion: each `if` in a row nests the rest of the function one graph deeper.
        pending = [(root, graph)]
        while pending:
            block, graph = pending.pop()
            block.idx = len(self.program.blocks)
            self.program.blocks.append(block)
            self._fill(block, graph)
            pending += reversed(self._found)
            self._found.clear()

    def _fill(self, block: Block, graph: Any) -> None:
        for source in graph.input:
            like = tensor_type(source.tensor[0]) if len(source.tensor) == 1 else read_type(source.attr_info)
            self._values[source.name] = variable = self._declare(local_name(source.name), like, block)
            if block is not self._root:
                block.args.append(variable)
        block.ops = [self._operator(node, block) for node in graph.node if not _is_constant(node)]
        block.results = [self._operand(each.name, block) for each in graph.output]
        # A graph that is handed on, and not called here, is shown where it is named.
        called = {body for op in block.ops for body in op.blocks}
        for op in block.ops:
            if named := [
                each for each in op.inputs[POSITIONAL] if type(each) is Block and each not in called
            ]:
                op.blocks = [*op.blocks, *named]
        settle_scopes(block.ops, self._root.scope_classes)

    def _operand(self, name: str, block: Block) -> Any:
        if name not in self._values:
            if name in self._graphs:
                self._values[name] = Block(
                    parent=block, label=graph_name(name), scope_classes=self._root.scope_classes
                )
                self._found.append((self._values[name], self._graphs[name]))
            else:
                self._values[name] = self._declare(local_name(name), Variable("", type=""), self._root)
        return self._values[name]

    def _graphs_of(self, operands: list[Any]) -> list[Block]:
        found = [each for each in operands if type(each) is Block]
        found += [
            body for each in operands if type(each) is Variable for body in self._functions.get(each, ())
        ]
        return list(dict.fromkeys(found))

    def _operator(self, node: Any, block: Block) -> Operator:
        operands = [self._operand(name, block) for name in node.input]
        target = node.op_type.removeprefix("REF::")
        kind, attrs = self._primitives.get(target, (target, {}))
        op = Operator(kind, {POSITIONAL: operands}, {}, dict(attrs), ordered=True, bookkeeping=_BOOKKEEPING)
        if target != node.op_type and target not in self._primitives:
            op.type = "call"
            if target.startswith(("MetaFuncGraph::", "ClassType::")):
                op.type = target.partition("::")[2]
            else:
                operands.insert(0, self._operand(target, block))
                op.blocks = self._graphs_of(operands[:1])

        like = Variable("", type="")
        for attribute in node.attribute:
            if _is_type(attribute):
                like = read_type(attribute)
            else:
                op.attrs[attribute.name] = read_value(attribute, self._read_tensor)
        if notes := self._attributes([*node.node_attr, *node.primal_attr], "node."):
            op.attrs |= notes
            op.bookkeeping = _BOOKKEEPING.union(notes)
        op.scope = read_scope(node.domain, self._root.scope_classes)
        if op.type == "Cast" and like.dtype and len(operands) == 2 and type(operands[1]) is int:
            operands[1] = Verbatim(like.dtype)  # MindSpore's private number for this dtype.

        results: list[Variable | None] = []
        for output in node.output:
            results.append(result := self._declare(result_name(op), like, block))
            self._values[output] = result
            if op.type in _PASS_FUNCTIONS_ON:
                self._functions[result] = self._graphs_of(operands[:1] if op.type == "Partial" else operands)
        op.outputs[POSITIONAL] = results
        return op


def _is_constant(node: Any) -> bool:
    return bool(node.op_type == "Constant" and node.output and node.attribute)


def _is_type(attribute: Any) -> bool:
    if attribute.ref_attr_name:
        return bool(attribute.ref_attr_name.startswith("shape:"))
    return bool(attribute.name == "shape")


ADAPTERS = {mind_ir_pb2.ModelProto: Adapter("programs", read_model)}
