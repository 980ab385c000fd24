"""ONNX's models, graphs, functions and nodes.

A block's ops are its graph's nodes, in order, and an op's operands and results are the node's.
"""

import re
from collections.abc import Iterable
from copy import copy
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import onnx

from ...model.program import (
    POSITIONAL,
    TENSOR,
    Block,
    Enumerated,
    Float32,
    Operator,
    Program,
    Variable,
    Verbatim,
    blocks_among,
)
from ...model.reprs import tensor_type
from ...model.tensor import Tensor
from ..shared.name_scopes import scope_by_parameters
from ..shared.spelling import Names
from ..shared.strays import place_strays
from .inference import FunctionKey, call_key, function_key, with_types
from .namespace import Namespace
from .provenance import Provenance, scope_in_name
from .skeleton import Skeleton
from .tensors import TensorReader, dtype_name, read_sparse, read_tensor, text_of
from .value_types import SPARSE, UNTYPED, ValueType, read_type

# Reading an enum member from its message class is slow.
_INT, _INTS, _FLOAT, _STRING = map(
    onnx.AttributeProto.AttributeType.Value, ("INT", "INTS", "FLOAT", "STRING")
)
_STANDARD = ("", "ai.onnx")
_DTYPE_ATTRS = frozenset(
    {"to", "dtype", "output_dtype", "output_datatype", "stash_type", "precision", "softmax_precision"}
)
_LABELS = {"then_branch": "then", "else_branch": "else", "body": ""}
_WEIGHT_NAME = re.compile(r"weight|bias|kernel|gamma|beta|\.[wb]_\d", re.IGNORECASE)
_NOT_WEIGHTS = frozenset({"int32", "int64", "bool", "string"})
_ABOUT = frozenset({"name", "type", "doc_string"})
_LISTS = frozenset({"floats", "ints", "strings", "tensors", "graphs", "sparse_tensors", "type_protos"})
_PLAIN = frozenset({int, str, list, Float32, Enumerated})
_NAME = "node.name"
_ONLY_NAME = frozenset({_NAME})


def read_model(source: Any, read: TensorReader = read_tensor) -> Program:
    """`read` is given each TensorProto; one that is large or external comes as the model's own."""
    skeleton = Skeleton()
    skeleton.copy(source, skeleton.model)
    return read_skeleton(skeleton, read)


def read_graph(source: Any) -> Program:
    skeleton = Skeleton()
    skeleton.copy(source, skeleton.model.graph)
    return read_skeleton(skeleton, read_tensor)


def read_skeleton(skeleton: Skeleton, read: TensorReader) -> Program:
    opsets = list(skeleton.model.opset_import)
    model = with_types(skeleton.model)
    return _Reader(skeleton.reader(read), model.functions).read(model.graph, opsets)


def read_function(source: Any, read: TensorReader = read_tensor) -> Program:
    skeleton = Skeleton()
    skeleton.copy(source, function := skeleton.model.functions.add())
    return _Reader(skeleton.reader(read)).read(function, function.opset_import)


def read_node(source: Any) -> Operator:
    skeleton = Skeleton()
    skeleton.copy(source, skeleton.model.graph.node.add())
    return read_skeleton(skeleton, read_tensor).blocks[0].ops[0]


class _Body(NamedTuple):
    block: Block
    source: Any
    """A graph or a function."""
    outer: Namespace | None


class _Reader:
    """Reads a skeleton, never the user's own model: it takes the names off each node."""

    def __init__(self, read: TensorReader, functions: Any = ()) -> None:
        self.program = Program()
        self._read_tensor = read
        self._functions = {function_key(each): each for each in functions}
        self._function_blocks: dict[FunctionKey, Block] = {}
        self._provenance = Provenance(self.program.blocks[0].scope_classes)
        self._names = Names()
        self._types: dict[bytes, ValueType] = {}
        self._plain_ops: dict[bytes, Operator] = {}
        self._symbols: set[str] = set()
        self._found: list[_Body] = []

    def read(self, source: Any, opsets: Any) -> Program:
        program = self.program
        root = program.blocks.pop()
        if type(source) is onnx.GraphProto:
            self._symbols = {
                dim.dim_param for each in source.input for dim in each.type.tensor_type.shape.dim
            }
        else:
            root.label = _signature(source)
        self._fill_all(_Body(root, source, None))
        for key, function in self._functions.items():
            if key not in self._function_blocks:
                self._function_blocks[key] = Block(label=_signature(function))
                self._fill_all(_Body(self._function_blocks[key], function, None))
        program.name = root.scope_classes.get("") or source.name or program.name
        program.format = next((f"onnx opset {op.version}" for op in opsets if op.domain in _STANDARD), "onnx")
        return program

    def _fill_all(self, root: _Body) -> None:
        # No recursion: a chain of functions may be longer than Python's stack.
        pending = [root]
        while pending:
            body = pending.pop()
            body.block.idx = len(self.program.blocks)
            self.program.blocks.append(body.block)
            self._fill(*body)
            pending += reversed(self._found)
            self._found.clear()

    def _fill(self, block: Block, source: Any, outer: Namespace | None) -> None:
        is_graph = type(source) is onnx.GraphProto
        described = (source.value_info, source.output, source.input) if is_graph else (source.value_info,)
        namespace = Namespace(block, outer, self._read_types(described), self._names)
        inputs = [each.name for each in source.input] if is_graph else source.input
        arguments = [variable for variable in map(namespace.define, inputs) if variable]
        block.args = arguments if block.idx or not is_graph else []
        if is_graph:
            for name, tensor in self._initializers(source):
                if variable := namespace.get(name) or namespace.define(name):
                    _initialize(variable, tensor)

        has_paths = any("." in name for name in block.vars)
        placed: set[Operator] = set()
        find, define, plain = namespace.__getitem__, namespace.define, self._plain_ops
        for node in source.node:
            operands = {POSITIONAL: [*map(find, node.input[:])]}
            results = {POSITIONAL: [*map(define, node.output[:])]}
            name, form = node.name, _without_names(node)
            if (like := plain.get(form)) is not None:
                op = Operator(like.type, operands, results, like.attrs.copy())
                op.label = like.label
            else:
                op = Operator(node.op_type, operands, results, {})
                self._describe(op, node, block, namespace)
                if node.metadata_props or node.doc_string or node.device_configurations:
                    placed.update([op] * self._annotate(op, node))
                elif not op.blocks and _PLAIN.issuperset(map(type, op.attrs.values())):
                    plain[form] = Operator(op.type, {}, {}, op.attrs.copy(), label=op.label)
            op.ordered = True
            if name:
                op.attrs[_NAME], op.bookkeeping = name, op.bookkeeping or _ONLY_NAME
                if "/" in name and op not in placed:
                    op.scope = scope_in_name(name)
                    placed.add(op)
            block.ops.append(op)
        if placed:
            place_strays(block.ops, placed)
        elif has_paths:
            scope_by_parameters(block.ops)
        block.results = list(map(find, [each.name for each in source.output] if is_graph else source.output))

    def _read_types(self, described: Iterable[Any]) -> dict[str, ValueType]:
        known, types = self._types, {}
        for info in chain.from_iterable([infos[:] for infos in described]):
            key = info.type.SerializeToString()
            if (found := known.get(key)) is None:
                found = known[key] = read_type(info.type, self._symbols)
            if found is not UNTYPED:
                types[info.name] = found
        return types

    def _initializers(self, graph: Any) -> list[tuple[str, Tensor]]:
        dense = [(each.name, self._read_tensor(each)) for each in graph.initializer]
        return dense + [
            (each.values.name, read_sparse(each, self._read_tensor)) for each in graph.sparse_initializer
        ]

    def _describe(self, op: Operator, node: Any, block: Block, names: Namespace) -> None:
        attrs, domain, attributes = op.attrs, node.domain, node.attribute[:]
        function = self._functions.get(call_key(node)) if self._functions else None
        bodies = len(self._found)
        if op.type == "If":
            attributes.sort(key=lambda attribute: attribute.name != "then_branch")
        for attribute in (
            attributes if function is None else [*attributes, *map(copy, function.attribute_proto)]
        ):
            if (name := attribute.name) not in attrs:
                value = attrs[name] = self._attribute(attribute, block, names)
                if name in _DTYPE_ATTRS and type(value) is int and value and domain in _STANDARD:
                    attrs[name] = _dtype_code(value)
        if len(self._found) > bodies:
            op.blocks = blocks_among(attrs.values())
        if domain not in _STANDARD:
            op.label = op.type if function is not None or domain.startswith("ai.onnx.") else ""
            op.type = f"{domain}.{op.type}"
        if function is not None:
            op.blocks = [*op.blocks, self._function_block(function, block)]
            if overload := node.overload:
                op.label, op.type = f"{op.label or op.type}:{overload}", f"{op.type}:{overload}"

    def _function_block(self, function: Any, caller: Block) -> Block:
        key = function_key(function)
        if key not in self._function_blocks:
            self._function_blocks[key] = self._nested(function, caller, "function", None)
        return self._function_blocks[key]

    def _nested(self, source: Any, parent: Block, label: str, outer: Namespace | None) -> Block:
        block = Block(parent=parent, label=label, scope_classes=parent.scope_classes)
        self._found.append(_Body(block, source, outer))
        return block

    def _attribute(self, source: Any, block: Block, names: Namespace) -> Any:
        if source.ref_attr_name:
            return Verbatim(f"@{source.ref_attr_name}")
        kind = source.type
        if kind == _INT:
            return source.i
        if kind == _INTS:
            return source.ints[:]
        if kind == _FLOAT:
            return Float32(source.f)
        # The first IR version left the type out, so go by the field that is set.
        fields = [(field.name, value) for field, value in source.ListFields() if field.name not in _ABOUT]
        if not fields:
            return "" if kind == _STRING else []
        [(field, value), *_] = fields
        label = _LABELS.get(source.name, source.name)
        if field in _LISTS:
            return [self._item(each, block, label, names) for each in value]
        return self._item(value, block, label, names)

    def _item(self, value: Any, block: Block, label: str, names: Namespace) -> Any:
        kind = type(value)
        if kind is onnx.GraphProto:
            return self._nested(value, block, label, names)
        if kind is onnx.TensorProto:
            return self._read_tensor(value)
        if kind is onnx.SparseTensorProto:
            return read_sparse(value, self._read_tensor)
        if kind is onnx.TypeProto:
            return _type_code(read_type(value))
        return Float32(value) if kind is float else text_of(value) if kind is bytes else value

    def _annotate(self, op: Operator, node: Any) -> bool:
        """Read a node's notes. Returns whether they gave its scope."""
        notes = {entry.key: entry.value for entry in node.metadata_props}
        has_scope = self._provenance.read_metadata(op, notes)
        if node.doc_string and not self._provenance.read_stack(op, node.doc_string):
            notes["doc_string"] = node.doc_string
        if node.device_configurations:
            notes["devices"] = [Verbatim(" ".join(str(each).split())) for each in node.device_configurations]
        notes = {f"node.{key}": value for key, value in notes.items()}
        op.attrs |= notes
        op.bookkeeping = _ONLY_NAME.union(notes)
        return has_scope


def _without_names(node: Any) -> bytes:
    """Most nodes differ from an earlier one only in their names, and need not be read again."""
    node.ClearField("input")
    node.ClearField("output")
    node.ClearField("name")
    return node.SerializeToString()  # type: ignore[no-any-return]


def _initialize(variable: Variable, tensor: Tensor) -> None:
    """ONNX keeps weights and constants alike. Scalars, shapes, indices and masks are not weights."""
    variable.shape, variable.dtype, variable.data = tensor.shape, tensor.dtype, tensor
    variable.type = SPARSE if tensor.layout else TENSOR
    variable.persistable = True
    is_lone = tensor.size == 1 and not _WEIGHT_NAME.search(variable.name)
    variable.is_parameter = bool(tensor.shape) and tensor.dtype not in _NOT_WEIGHTS and not is_lone
    variable.is_constant, variable.trainable = not variable.is_parameter, None


def _signature(function: Any) -> str:
    """As ONNX's own text has it: `function Selu<alpha=1.5, gamma>`."""
    defaults = [
        onnx.helper.printable_attribute(each).replace(" = ", "=", 1) for each in function.attribute_proto
    ]
    listed = ", ".join([*function.attribute, *defaults])
    name = ".".join(filter(None, [function.domain, function.name]))
    return f"function {name}<{listed}>" if listed else f"function {name}"


def _type_code(found: ValueType) -> Verbatim:
    held = tensor_type(found.dtype, found.shape) if found.dtype else ""
    return Verbatim(held if found.type == TENSOR else f"{found.type} {held}".strip())


@cache
def _dtype_code(number: int) -> Enumerated:
    code = Enumerated(number)
    code.name = dtype_name(number)
    return code
