"""PyTorch's fx graphs, graph modules and exported programs.

Placeholders become a block's arguments, `get_attr` nodes its declarations, and the output node its
results. Every other node is an op.
"""

import inspect
import re
from collections import deque
from functools import cached_property, lru_cache, reduce
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from ...model.program import POSITIONAL, TENSOR, Block, Operator, Program, Variable, Verbatim, variables_in
from ...model.tensor import Tensor
from .. import Adapter
from ..shared.debug_calls import as_written
from ..shared.spelling import Names, spelled
from .provenance import Scopes, read_stack_trace
from .signature import result_names, size_ranges
from .tensors import dtype_name, read_tensor

_PLAIN = frozenset({bool, int, float, complex, str, type(None)})
_INTEGERS = frozenset({int})
_SYMBOLS = {torch.SymInt: "int", torch.SymFloat: "float", torch.SymBool: "bool"}
_STATE_KINDS = ("PARAMETER", "BUFFER", "CONSTANT_TENSOR")
_SERIAL = re.compile(r"_?\d+$")
_NONE: frozenset[str] = frozenset()
_ABSENT = object()
_FAKE = torch._subclasses.FakeTensor


class Reader:
    """Reads a Graph, a GraphModule or an ExportedProgram, with the graphs nested in it."""

    def __init__(self, source: Any) -> None:
        exported = source if isinstance(source, torch.export.ExportedProgram) else None
        graph = source if isinstance(source, Graph) else source.graph
        self.program = Program(format="torch.export" if exported else "torch.fx")
        self.variables: dict[Node, Variable] = {}
        """For each node that has a value, but not the `get_attr` of a subgraph."""
        self.blocks: dict[Graph, Block] = {graph: self.program.blocks[0]}

        self._root = self.program.blocks[0]
        self._scopes = Scopes(self._root.scope_classes)
        self._names = Names(self._root.vars)
        self._state: dict[str, Variable] = {}
        self._tensors: dict[int, tuple[Any, Tensor]] = {}
        self._targets: dict[int, tuple[str, str]] = {}
        self._subgraphs: dict[Node, Any] = {}
        self._owner = (
            exported.graph_module if exported else graph.owning_module if source is graph else source
        )
        if exported:
            self._declare_lifted(exported)
        # No recursion: graphs may nest deeper than Python's stack.
        self._pending = deque([(graph, self._owner, "", "")])
        while self._pending:
            self._fill(*self._pending.popleft())
        if exported:
            self._root.result_names = result_names(exported)
            for value in self._root.args:
                value.attrs = size_ranges(exported, value) or value.attrs
        own_name = "Graph" if self._owner is None else "Program" if exported else type(self._owner).__name__
        self.program.name = self._root.scope_classes.get("") or own_name
        as_written(self.program, types=[kind for kind, _ in self._targets.values()])

    @cached_property
    def operators(self) -> dict[Node, Operator]:
        """For each call_function, call_method and call_module node."""
        calls = (node for graph in self.blocks for node in graph.nodes if node.op.startswith("call_"))
        return dict(zip(calls, (op for block in self.blocks.values() for op in block.ops), strict=True))

    def _declare_lifted(self, exported: Any) -> None:
        """An exported program takes its weights as arguments, under made-up names."""
        tensors = {**exported.constants, **exported.state_dict}
        specs = {spec.arg.name: spec for spec in exported.graph_signature.input_specs}
        for node in exported.graph.find_nodes(op="placeholder"):
            spec = specs.get(node.name)
            if spec and (kind := spec.kind.name) in _STATE_KINDS:
                variable = self._declare_state(spec.target, tensors.get(spec.target), node)
                variable.is_parameter = kind == "PARAMETER"
                variable.is_constant = kind == "CONSTANT_TENSOR"
                self.variables[node] = variable

    def _declare_state(self, path: str, held: Any, node: Node | None = None) -> Variable:
        if path in self._state:
            return self._state[path]
        variable = self._state[path] = Variable(self._names.claim(path), type="", persistable=True)
        self._root.vars[variable.name] = variable
        if isinstance(held, torch.Tensor):
            # Tied weights share one reading.
            if id(held) not in self._tensors:
                self._tensors[id(held)] = held, read_tensor(held)
            data = variable.data = self._tensors[id(held)][1]
            variable.shape, variable.dtype, variable.type = data.shape, data.dtype, TENSOR
            variable.is_parameter = data.is_parameter
            variable.trainable = data.is_parameter and data.requires_grad
        elif held is not None:
            variable.type = type(held).__name__
        elif node is not None:
            self._describe(variable, _example(node.meta))
        return variable

    def _fill(self, graph: Any, owner: Any, prefix: str, outer_scope: str) -> None:
        block, variables = self.blocks[graph], self.variables
        for node in graph.nodes:
            kind = node.op
            if kind == "placeholder":
                if node not in variables:
                    block.args.append(self._declare(node, _example(node.meta), block))
                    if node.args:
                        block.args[-1].attrs = {"default": self._operand(node.args[0])}
            elif kind == "get_attr":
                held = _attribute(owner, node.target)
                if isinstance(held, GraphModule):
                    self._subgraphs[node] = held
                else:
                    variables[node] = self._declare_state(prefix + node.target, held, node)
                    variables[node].is_constant = _is_constant(owner, node.target)
            elif kind == "output":
                results = self._operand(node.args[0]) if node.args else []
                block.results = list(results) if type(results) in (list, tuple) else [results]
            else:
                op = self._operator(node, block, outer_scope)
                block.ops.append(op)
                if kind == "call_module":
                    self._read_module(op, block, _attribute(owner, node.target), prefix + node.target)
                elif self._subgraphs:
                    self._read_subgraphs(op, block, node, prefix)

    def _operator(self, node: Any, block: Block, outer_scope: str) -> Operator:
        meta, variables, target = node.meta, self.variables, node.target
        operands: list[Any] = []
        # `args` and `kwargs` are properties, which cost a call each.
        for each in node._args:
            if type(each) is Node and (known := variables.get(each)) is not None:
                operands.append(known)
            else:
                operands.append(each if type(each) in _PLAIN else self._operand(each))
        example = meta["val"] if "val" in meta else _example(meta)
        gives_nothing = example is None or (example is _ABSENT and _returns_nothing(target))
        made: list[Any] = [] if gives_nothing and not node.users else [self._declare(node, example, block)]
        # By identity, since an op's own hash is slow.
        if (key := id(target)) not in self._targets:
            self._targets[key] = target_names(target)
        kind, label = self._targets[key]
        stack, trace = meta.get("nn_module_stack"), meta.get("stack_trace")
        scope = (self._scopes.read(stack) if stack else "") or outer_scope
        callstack, source = read_stack_trace(trace) if trace else ((), None)
        op = Operator(
            kind, {POSITIONAL: operands}, {POSITIONAL: made}, {}, scope, source, callstack,
            (), label, "", _NONE, True,
        )  # fmt: skip
        if node._kwargs:
            for name, given in node.kwargs.items():
                operand = self._operand(given)
                if type(operand) not in _PLAIN and variables_in([operand]):
                    op.inputs[name], op.ordered = [operand], False
                else:
                    op.attrs[name] = operand
        return op

    def _read_subgraphs(self, op: Operator, block: Block, node: Any, prefix: str) -> None:
        """A higher-order op takes its bodies as operands."""
        bodies = [each for each in node.all_input_nodes if each in self._subgraphs]
        for each in bodies:
            role = _SERIAL.sub("", each.target.rpartition(".")[2])
            body = self._nest(op, block, self._subgraphs[each], prefix + each.target, role)
            op.attrs[role if role not in op.attrs else f"{role}_{len(op.blocks)}"] = body
        if bodies:
            operands = zip(node.args, op.inputs[POSITIONAL])
            op.inputs[POSITIONAL] = [
                operand for given, operand in operands if not (type(given) is Node and given in bodies)
            ]

    def _nest(self, op: Operator, block: Block, module: Any, path: str, label: str) -> Block:
        if module.graph not in self.blocks:
            self.blocks[module.graph] = self.program.add_block(block, label)
            self._pending.append((module.graph, module, f"{path}.", op.scope))
        op.blocks = [*op.blocks, self.blocks[module.graph]]
        return op.blocks[-1]

    def _read_module(self, op: Operator, block: Block, module: Any, path: str) -> None:
        """The call of a module that was not traced through shows its weights and its settings."""
        # The guards of an exported module carry the scope of the op after them.
        op.scope = path if path == "_guards_fn" else op.scope or path
        if module is None:
            return
        op.type, op.label = f"{type(module).__module__}.{type(module).__name__}", type(module).__name__
        block.scope_classes.setdefault(path, op.label)
        if isinstance(getattr(module, "graph", None), Graph):
            self._nest(op, block, module, path, "")
            return
        for name, held in (*module.named_parameters(), *module.named_buffers()):
            op.inputs[name] = [self._declare_state(f"{path}.{name}", held)]
        usual = set()
        for inner_path, inner in module.named_modules():
            for name, value, is_usual in _settings(inner, self._owner.training):
                name = f"{inner_path}.{name}" if inner_path else name
                op.attrs.setdefault(name, self._operand(value))
                usual.update([name] * is_usual)
        op.bookkeeping = frozenset(usual)

    def _declare(self, node: Any, example: Any, block: Block) -> Variable:
        name = node.name
        # The nodes of one graph have different names, and the root is read first.
        if block is not self._root or name in block.vars:
            name = self._names.claim(name)
        if type(example) is _FAKE and not example._has_symbolic_sizes_strides:
            # The usual case, on which the speed of a long graph depends.
            shape, dtype = _fixed_type(example.shape, example.dtype)
            variable = Variable(name, shape, dtype)
        else:
            variable = self._describe(Variable(name, None, None, ""), example)
        self.variables[node] = block.vars[name] = variable
        return variable

    def _describe(self, variable: Variable, example: Any) -> Variable:
        if isinstance(example, torch.Tensor) or type(example).__name__ == "TensorMetadata":
            shape = tuple(example.shape)
            if not _INTEGERS.issuperset(map(type, shape)):
                shape = tuple([int(text) if text.isdigit() else text for text in map(str, shape)])
            variable.shape, variable.dtype, variable.type = shape, dtype_name(example.dtype), TENSOR
        elif isinstance(example, list | tuple):
            variable.type = "tuple"
            variable.members = tuple([self._describe(Variable("", type=""), each) for each in example])
        elif type(example) in _SYMBOLS:
            variable.type = f"{_SYMBOLS[type(example)]}({example})"
        elif example is not _ABSENT:
            variable.type = "None" if example is None else type(example).__name__
        return variable

    def _operand(self, given: Any) -> Any:
        if type(given) in _PLAIN:
            return given
        if isinstance(given, Node):
            return self.variables.get(given) or Verbatim(given.target)
        if isinstance(given, list):
            return [*given] if _PLAIN.issuperset(map(type, given)) else [*map(self._operand, given)]
        if isinstance(given, tuple):
            return tuple([self._operand(each) for each in given])
        if isinstance(given, dict):
            return {key: self._operand(each) for key, each in given.items()}
        if isinstance(given, slice):
            return slice(*self._operand((given.start, given.stop, given.step)))
        if isinstance(given, torch.Tensor):
            return read_tensor(given)
        if isinstance(given, torch.dtype | torch.device | torch.layout | torch.memory_format):
            return Verbatim(dtype_name(given))
        if isinstance(given, torch._ops.OpOverload):
            return Verbatim(given)
        return Verbatim("...") if given is ... else spelled(given)


@lru_cache(4096)
def _fixed_type(size: Any, dtype: Any) -> tuple[tuple[int, ...], str]:
    return tuple(size), dtype_name(dtype)


def _example(meta: dict[str, Any]) -> Any:
    """What export, Dynamo or shape propagation recorded of a node's value."""
    if "val" in meta:
        return meta["val"]
    return meta["example_value"] if "example_value" in meta else meta.get("tensor_meta", _ABSENT)


def _returns_nothing(target: Any) -> bool:
    return isinstance(target, torch._ops.OpOverload) and not target._schema.returns


def _attribute(owner: Any, path: str) -> Any:
    return reduce(lambda held, name: getattr(held, name, None), path.split("."), owner)


def _is_constant(owner: Any, path: str) -> bool:
    """A tensor that is neither a parameter nor a buffer, or one that tracing made a buffer of."""
    parent, _, name = path.rpartition(".")
    module = _attribute(owner, parent) if parent else owner
    if name.startswith("_tensor_constant"):
        return True
    return isinstance(module, torch.nn.Module) and type(vars(module).get(name)) is torch.Tensor


def _operator_names(target: Any) -> tuple[str, str]:
    if isinstance(target, torch._ops.HigherOrderOperator):
        return f"higher_order.{target.name()}", target.name()
    kind = str(target)
    return kind, ".".join(kind.split(".")[:2]).removeprefix("aten.")


def target_names(target: Any) -> tuple[str, str]:
    """An op's full name, and its short one."""
    if type(target) is str:
        return target, ""
    if isinstance(target, torch._ops.OperatorBase | torch._ops.OpOverloadPacket):
        return _operator_names(target)
    name = getattr(target, "__name__", None) or type(target).__name__
    module = getattr(target, "__module__", None)
    return f"{module.lstrip('_')}.{name}" if module else name, name


def _settings(module: Any, training: bool) -> list[tuple[str, Any, bool]]:
    """Each public setting of a module, and whether it goes without saying."""
    defaults = {"training": training, **_defaults(module.__class__)}
    if "training" in getattr(getattr(module.forward, "__code__", None), "co_names", ()):
        # Dropout and batch norm compute something else in each mode.
        defaults["training"] = _ABSENT
    # What PyTorch's own modules hold beyond their constructor's arguments follows from those.
    is_stock = type(module).__module__.startswith("torch.nn.")
    found = []
    for name, value in vars(module).items():
        parts = value if type(value) in (tuple, list) else [value]
        if (
            name != "forward"
            and not name.startswith("_")
            and all(type(part) in _PLAIN or callable(part) for part in parts)
        ):
            is_usual = all(part == defaults[name] for part in parts) if name in defaults else is_stock
            found.append((name, value, is_usual))
    return found


@lru_cache(256)
def _defaults(cls: Any) -> dict[str, Any]:
    arguments = inspect.signature(cls.__init__).parameters
    return {
        name: each.default if type(each.default) in _PLAIN else _ABSENT for name, each in arguments.items()
    }


_PROGRAM = Adapter("programs", lambda source: Reader(source).program, family=True)
ADAPTERS = {Graph: _PROGRAM, GraphModule: _PROGRAM, torch.export.ExportedProgram: _PROGRAM}
