"""Runs an ONNX model for `nd.trace`, a node at a time, so that values are dropped as in an ordinary run."""

import os
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx.inliner
from onnx import numpy_helper

from ...model.program import POSITIONAL, TENSOR, Block, Operator, Variable
from ...model.tensor import Tensor
from ...model.trace import Manner, Observer, Reading, Run
from ..numpy import read_array
from ..shared.running import check_type, match_inputs
from .graphs import read_model
from .kernels import Kernels, names_read

_REARRANGERS = frozenset({"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"})


class _Value(NamedTuple):
    held: Any
    """An array, a sequence, or an initializer, which is decoded only while it is in use."""
    reading: Reading

    def get(self) -> Any:
        return numpy_helper.to_array(self.held) if type(self.held) is onnx.TensorProto else self.held


def run(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any], observer: Observer) -> Run:
    model = _model(obj)
    program = read_model(model)
    root = program.blocks[0]
    declared = [root.vars[each.name] for each in model.graph.input]
    expected = [each for each in declared if not each.persistable]
    given = {}
    for variable, value in match_inputs(expected, inputs, named_inputs, declared).items():
        if variable.type == TENSOR:
            is_typed = hasattr(value, "dtype") or variable.dtype == "string"
            value = np.asarray(value, None if is_typed else variable.dtype)
            check_type(
                variable, value.shape, "string" if value.dtype.kind in "OU" else str(value.dtype), expected
            )
        given[variable] = value
    interpreter = _Interpreter(Kernels(model), observer)
    env = {
        each.name: _Value(value, observer.given(each, _read(each, value))) for each, value in given.items()
    }
    try:
        results = interpreter.evaluate(model.graph, root, ChainMap(env))
    except Exception as error:
        return Run(program, error=error)
    return Run(program, [each.get() for each in results], [each.reading for each in results])


def _model(obj: Any) -> Any:
    if isinstance(obj, str | os.PathLike):
        obj = onnx.load(obj)
    elif type(obj).__module__.startswith("onnx_ir") and hasattr(obj, "ir_version"):
        import onnx_ir

        obj = onnx_ir.to_proto(obj)
    if not isinstance(obj, onnx.ModelProto):
        raise TypeError(
            f"trace() takes a whole ONNX model, with its operator sets, not a {type(obj).__name__}"
        )
    if absent := next(filter(onnx.external_data_helper.uses_external_data, obj.graph.initializer), None):
        raise ValueError(f"the weight {absent.name!r} is in an external file: pass the path of the model")
    # Each call of a function has values of its own.
    return onnx.inliner.inline_local_functions(obj) if obj.functions else obj


class _Interpreter:
    def __init__(self, kernels: Kernels, observer: Observer) -> None:
        self._kernels, self._observer = kernels, observer
        self._weights: dict[Variable, Reading] = {}

    def evaluate(self, graph: Any, block: Block, env: ChainMap[str, _Value]) -> list[_Value]:
        self._observer.expect(len(block.ops))
        own = env.maps[0]
        variables = {name.partition("%")[0]: each for name, each in block.vars.items()} | block.vars
        stored = [(each.name, each) for each in graph.initializer]
        for name, held in [*stored, *[(each.values.name, each) for each in graph.sparse_initializer]]:
            if name not in own:
                if (variable := variables[name]) not in self._weights:
                    self._weights[variable] = self._observer.given(variable, variable.data)
                own[name] = _Value(held, self._weights[variable])
        needs = [names_read(node) for node in graph.node]
        last_use = {name: at for at, names in enumerate(needs) for name in names}
        last_use |= {each.name: len(needs) for each in graph.output}
        for at, (node, op) in enumerate(zip(graph.node, block.ops)):
            inputs = [env[name].reading for name in needs[at] if name in env]
            try:
                own.update(self._node(node, op, env, needs[at], inputs))
            except Exception:
                self._observer.raised(op, inputs)
                raise
            for name in [*needs[at], *node.output]:
                if last_use.get(name, at) == at:
                    own.pop(name, None)
        return [env[each.name] for each in graph.output]

    def _node(
        self, node: Any, op: Operator, env: ChainMap[str, _Value], needs: list[str], inputs: list[Reading]
    ) -> Iterator[tuple[str, _Value]]:
        if absent := [name for name in needs if name not in env]:
            raise ValueError(f"no earlier node makes {absent[0]!r}")
        outer = self._observer.iteration
        manner: Manner = "hides" if op.blocks else "rearranges" if op.type in _REARRANGERS else "computes"
        kept = [(name, each) for name, each in zip(node.output, op.outputs[POSITIONAL]) if each]
        if op.type in ("If", "Loop"):
            try:
                results = (self._if if op.type == "If" else self._loop)(node, op, env)
            finally:
                self._observer.iteration = outer
            results = [each for name, each in zip(node.output, results) if name]
            values, inputs, manner = (
                [each.get() for each in results],
                [each.reading for each in results],
                "relays",
            )
        else:
            values = self._kernels.run(node, {name: env[name].held for name in needs})
        made = [(variable, _read(variable, value)) for (_, variable), value in zip(kept, values)]
        readings = self._observer.ran(op, inputs, made, manner)
        return ((name, _Value(*pair)) for (name, _), pair in zip(kept, zip(values, readings)))

    def _if(self, node: Any, op: Operator, env: ChainMap[str, _Value]) -> list[_Value]:
        branch = "then_branch" if env[node.input[0]].get().item() else "else_branch"
        return self.evaluate(_graph(node, branch), op.attrs[branch], env.new_child())

    def _loop(self, node: Any, op: Operator, env: ChainMap[str, _Value]) -> list[_Value]:
        observer, outer = self._observer, self._observer.iteration
        graph, block = _graph(node, "body"), op.attrs["body"]
        limit, going, *carried = [env[name] if name else None for name in node.input]
        size, is_tested = len(carried), going is not None
        state = [going or self._made(block.args[1], np.array(True), ()), *filter(None, carried)]
        rows: list[list[_Value]] = [[] for _ in graph.output[1 + size :]]
        for number in range(limit.get().item()) if limit else count():
            if (is_tested or not limit) and not state[0].get().item():
                break
            observer.turn(outer, op, number)
            bound = zip(graph.input, block.args, [self._made(block.args[0], np.array(number), ()), *state])
            own = {
                info.name: _Value(each.held, observer.renamed(arg, each.reading)) for info, arg, each in bound
            }
            results = self.evaluate(graph, block, env.new_child(own))
            state = results[: 1 + size]
            for row, value in zip(rows, results[1 + size :]):
                row.append(value)
        stacked = []
        for row, variable in zip(rows, block.results[1 + size :]):
            shape = [dim if type(dim) is int else 0 for dim in variable.shape or ()]
            array = np.stack([each.get() for each in row]) if row else np.empty((0, *shape), variable.dtype)
            stacked.append(self._made(Variable(variable.name), array, [each.reading for each in row]))
        return [*state[1:], *stacked]

    def _made(self, variable: Variable, array: Any, sources: Sequence[Reading]) -> _Value:
        return _Value(array, self._observer.gathered(variable, _read(variable, array), sources))


def _graph(node: Any, name: str) -> Any:
    return next(each.g for each in node.attribute if each.name == name)


def _read(variable: Variable, value: Any) -> Tensor | None:
    """Also gives the variable the type that it has in this run. A sequence counts as all its values."""
    if isinstance(value, list) and value and all(isinstance(each, np.ndarray) for each in value):
        return read_array(np.concatenate([each.ravel() for each in value]))
    if not isinstance(value, np.ndarray):
        return None
    tensor = read_array(value)
    variable.shape, variable.dtype, variable.type = tensor.shape, variable.dtype or tensor.dtype, TENSOR
    return tensor
