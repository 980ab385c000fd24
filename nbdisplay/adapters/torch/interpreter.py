"""Runs an fx graph or an exported program node by node."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Interpreter
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from ...model.program import TENSOR, Operator, Variable
from ...model.trace import Observer, Reading, Run
from ..shared.running import bind, check_type, match_inputs, takes
from .control import plain_form
from .memory import Memory, operands_read, read_values, tensors_in, tensors_written
from .programs import Reader
from .tensors import dtype_name
from .undo import Undo


class GraphRun(TorchDispatchMode):  # type: ignore[misc]
    """As a mode, it learns what each node writes to, whatever kind of node that is."""

    supports_higher_order_operators = True

    def __init__(self, source: Any, observer: Observer, undo: Undo) -> None:
        super().__init__()
        self.source, self.observer, self.undo = source, observer, undo
        self.reader = Reader(source)
        self.memory = Memory(observer)
        self.written: list[Any] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for tensor in tensors_written(func, args, kwargs or {}):
            self.undo.before_writing(tensor)
            self.memory.before_writing(tensor)
            self.written.append(tensor)
        return func(*args, **kwargs or {})

    def run(self, inputs: Sequence[Any], named_inputs: Mapping[str, Any]) -> Run:
        source, program = self.source, self.reader.program
        if isinstance(source, torch.export.ExportedProgram):
            module, graph = source.graph_module, source.graph
            arguments = self._exported_arguments(inputs, named_inputs)
        else:
            graph = getattr(source, "graph", source)
            module = (graph.owning_module or torch.nn.Module()) if graph is source else source
            arguments = self._graph_arguments(inputs, named_inputs)
        self.observer.expect(len(program.blocks[0].ops))
        try:
            with self:
                outputs = _Stepper(self, module, graph).run(*arguments)
                if isinstance(source, torch.export.ExportedProgram):
                    outputs = self._exported_outputs(arguments, outputs)
        except Exception as error:
            return Run(program, error=error)
        results = map(self.memory.reading, tensors_in(pytree.tree_leaves(outputs)))
        return Run(program, outputs, [*filter(None, results)])

    def _graph_arguments(self, inputs: Sequence[Any], named_inputs: Mapping[str, Any]) -> Sequence[Any]:
        program = self.reader.program
        if not isinstance(self.source, GraphModule):
            matched = match_inputs(program.blocks[0].args, inputs, named_inputs)
            return [matched[each] for each in program.blocks[0].args]
        bound = bind(self.source.forward, program.name, inputs, named_inputs)
        bound.apply_defaults()
        return bound.args

    def _exported_arguments(self, inputs: Sequence[Any], named_inputs: Mapping[str, Any]) -> Sequence[Any]:
        exported = self.source
        # Ops with effects are kept in order by tokens, which come first.
        tokens = [torch.empty(0) for _ in exported.graph_signature.input_tokens]
        expected = self.reader.program.blocks[0].args[len(tokens) :]
        positional, named = pytree.tree_unflatten(expected, exported.call_spec.in_spec)
        if all(isinstance(each, Variable) for each in [*positional, *named.values()]):
            # Plain inputs may come in order or by name, however they were given to the exporter.
            matched = match_inputs(expected, inputs, named_inputs)
            for variable, value in matched.items():
                if variable.dtype:
                    is_tensor = isinstance(value, torch.Tensor)
                    dtype = dtype_name(value.dtype) if is_tensor else type(value).__name__
                    check_type(variable, getattr(value, "shape", ()), dtype, expected)
            inputs, named_inputs = pytree.tree_map(matched.__getitem__, (positional, named))
        try:
            return [*tokens, *exported._graph_module_flat_inputs(tuple(inputs), dict(named_inputs))]
        except (RuntimeError, ValueError) as error:
            raise ValueError(f"{str(error).partition('. ')[0]}; {takes(expected)}") from None

    def _exported_outputs(self, arguments: Sequence[Any], results: Sequence[Any]) -> Any:
        """Beside the outputs, the graph returns new contents for what the module changes in place."""
        signature = self.source.graph_signature
        given = {spec.arg.name: value for spec, value in zip(signature.input_specs, arguments)}
        outputs = []
        for spec, value in zip(signature.output_specs, results):
            if spec.kind.name == "USER_INPUT_MUTATION":
                given[spec.target].copy_(value)
            elif spec.kind.name in ("USER_OUTPUT", "LOSS_OUTPUT"):
                outputs.append(value)
        return pytree.tree_unflatten(outputs, self.source.call_spec.out_spec)


class _Stepper(Interpreter):  # type: ignore[misc]
    def __init__(
        self, run: GraphRun, module: Any, graph: Any, outer: Sequence[Reading] | None = None
    ) -> None:
        """`outer` is the operands of the op whose body this is."""
        super().__init__(module, graph=graph)
        self.extra_traceback = False
        self._run, self._outer = run, outer
        self._memory, self._observer, self._variables = run.memory, run.observer, run.reader.variables

    def run_node(self, node: Any) -> Any:
        op = self._run.reader.operators.get(node)
        if op is None:
            value = super().run_node(node)
            if node in self._variables:
                self._introduce(self._variables[node], value)
            return value
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        name = op.label or op.type
        sources: list[Any] = []
        torch.fx.map_arg(operands_read(name, node.args, node.kwargs), sources.append)
        operands = [each for source in sources for each in self._operands(source, node)]
        operands += self._weights_of(op, node)
        inputs = [reading for _, reading in operands]
        written: list[Any] = []
        self._run.written = written
        try:
            if op.blocks and (call := self._followed(op, node)):
                return self._relay(op, node, call, args, inputs)
            value = getattr(self, node.op)(node.target, args, kwargs)
        except Exception:
            self._observer.raised(op, inputs)
            raise
        results = self._results(node, value)
        if written:
            # `x[0] = y` has no result but `x`.
            changed = set(map(self._memory.storage_of, written))
            changed -= {self._memory.storage_of(tensor) for _, tensor in results}
            results += [(each.variable, t) for t, each in operands if self._memory.storage_of(t) in changed]
        self._memory.record(op, operands, results, written, "hides" if op.blocks else "computes")
        return value

    def _introduce(self, variable: Variable, value: Any) -> None:
        for part, tensor in _parts(variable, value):
            if self._memory.reading(tensor) is None:
                if self._outer is None or part.persistable:
                    reading = self._observer.given(part, read_values(tensor))
                else:
                    reading = self._observer.gathered(part, read_values(tensor), self._outer)
                self._memory.note(tensor, reading)

    def _operands(self, source: Any, user: Any) -> list[tuple[Any, Reading]]:
        value = self.env[source]
        if isinstance(value, list | tuple) and _is_pick(user):
            value = value[user.args[1]]
        operands = []
        for tensor in tensors_in(value):
            if reading := self._memory.reading(tensor, not getattr(user.target, "is_view", False)):
                if tensor is self.env[source] and reading.variable is not self._variables[source]:
                    reading = self._observer.renamed(self._variables[source], reading)
                operands.append((tensor, reading))
        return operands

    def _weights_of(self, op: Operator, node: Any) -> list[tuple[Any, Reading]]:
        """Those of a module that was not traced through."""
        if node.op != "call_module" or op.blocks:
            return []
        module: Any = self.fetch_attr(node.target)
        weights = []
        for name, tensor in (*module.named_parameters(), *module.named_buffers()):
            self._introduce(op.inputs[name][0], tensor)
            weights += [(tensor, reading) for reading in [self._memory.reading(tensor)] if reading]
        return weights

    def _followed(self, op: Operator, node: Any) -> Callable[..., Any] | None:
        if node.op != "call_module":
            return plain_form(node.target)
        module = self.fetch_attr(node.target)
        return None if node.kwargs else lambda turn, *args: _Stepper(self._run, module, None, ()).run(*args)

    def _relay(self, op: Operator, node: Any, call: Any, args: Sequence[Any], inputs: list[Reading]) -> Any:
        observer, outer = self._observer, self._observer.iteration
        suspects: dict[Any, Reading] = {}

        def stepped(body: Any) -> Callable[..., Any]:
            def run(*operands: Any) -> Any:
                observer.expect(len(self._run.reader.blocks[body.graph].ops))
                results = _Stepper(self._run, body, None, inputs).run(*operands)
                for position, reading in enumerate(map(self._memory.reading, tensors_in(results))):
                    if reading and reading.causes:
                        suspects.setdefault((position, bool(reading.nan), bool(reading.inf)), reading)
                return results

            return run

        bodies = [stepped(each) if isinstance(each, GraphModule) else each for each in args]
        try:
            value = call(lambda number: observer.turn(outer, op, number), *bodies)
        finally:
            observer.iteration = outer
        results = self._results(node, value)
        relayed = [
            self._memory.reading(tensor) or observer.gathered(part, read_values(tensor), [*suspects.values()])
            for part, tensor in results
        ]
        readings = observer.ran(op, relayed, [(part, None) for part, _ in results], "relays")
        for (_, tensor), reading in zip(results, readings):
            self._memory.note(tensor, reading)
        return value

    def _results(self, node: Any, value: Any) -> list[tuple[Variable, Any]]:
        return _parts(self._variables[node], value) if node in self._variables else []


def _is_pick(node: Any) -> bool:
    return getattr(node.target, "__name__", "") == "getitem" and isinstance(node.args[1], int)


def _parts(variable: Variable, value: Any) -> list[tuple[Variable, Any]]:
    """A variable for each tensor of a value. Each gets the type that it has in this run."""
    is_whole = isinstance(value, torch.Tensor)
    parts = [
        (variable if is_whole else Variable(f"{variable.name}[{position}]"), tensor)
        for position, tensor in enumerate(tensors_in(value))
    ]
    for part, tensor in parts:
        part.shape = None if tensor.is_nested else tuple(tensor.shape)
        part.dtype, part.type = dtype_name(tensor.dtype), TENSOR
    return parts
