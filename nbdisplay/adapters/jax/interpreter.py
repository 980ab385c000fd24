"""Evaluates a jaxpr one equation at a time, into its calls, loops and branches."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import core

from ...model.program import POSITIONAL, Block, Operator, Variable
from ...model.tensor import Tensor
from ...model.trace import Manner, Observer, Reading, Run
from ..shared.frames import is_user_file
from .programs import Body, Reader, body_key, opened, tensor_of

_CALLS = frozenset(
    {"jit", "pjit", "closed_call", "call", "remat2", "checkpoint", "custom_jvp_call", "custom_vjp_call"}
)
_MANNERS: dict[str, Manner] = {
    "empty": "allocates",
    **dict.fromkeys(("reshape", "transpose", "squeeze", "copy", "stop_gradient", "name"), "rearranges"),
}


class _Value(NamedTuple):
    array: Any
    reading: Reading | None
    """None for a literal."""


class _CallSites(Reader):
    """Layers share the bodies of their calls, but each call has its own scope and its own values."""

    def __init__(self, source: Any, weights: Mapping[int, str] | None) -> None:
        self.nested: dict[tuple[Operator | None, int], Body] = {}
        super().__init__(source, weights)

    def _nest(self, source: Any, parent: Block | None, owner: Operator | None, label: str) -> Block:
        self._bodies.pop(body_key(source), None)
        block = super()._nest(source, parent, owner, label)
        self.nested[owner, id(source)] = self.body(source)
        return block


class Interpreter:
    def __init__(self, source: Any, observer: Observer, weights: Mapping[int, str] | None = None) -> None:
        self._source, self._observer = source, observer
        self._reader = _CallSites(source, weights)
        self._last_used = cache(core.last_used)
        self._constants: dict[Variable, Reading] = {}
        self.program = self._reader.program

    def run(self, arrays: Sequence[Any]) -> Run:
        variables = self.program.blocks[0].args
        given = [_Value(each, self._observer.given(var, _read(each))) for var, each in zip(variables, arrays)]
        self._observer.expect(_length(self._source))
        try:
            results = self._evaluate(None, self._source, given)
            jax.effects_barrier()
        except Exception as error:
            return Run(self.program, error=error)
        outputs = [each if isinstance(each, jax.Array) else jnp.asarray(each) for each, _ in results]
        return Run(self.program, outputs, [self._reading(each) for each in results])

    def _evaluate(self, owner: Operator | None, source: Any, arguments: Sequence[_Value]) -> list[_Value]:
        jaxpr, block, variables = self._reader.nested[owner, id(source)]
        env = {}
        for var, value in zip(jaxpr.invars, arguments):
            reading = self._reading(value)
            env[var] = _Value(
                value.array, self._observer.renamed(variables[var], reading) if owner else reading
            )
        for var, array in zip(jaxpr.constvars, opened(source)[1]):
            if (variable := variables[var]) not in self._constants:
                self._constants[variable] = self._observer.given(variable, _read(array))
            env[var] = _Value(array, self._constants[variable])

        def read(atom: Any) -> _Value:
            return _Value(atom.val, None) if type(atom) is core.Literal else env[atom]

        last_used = self._last_used(jaxpr)
        for eqn, op in zip(jaxpr.eqns, block.ops):
            operands = [*map(read, eqn.invars)]
            try:
                results = self._equation(eqn, op, operands)
            except Exception:
                self._observer.raised(op, [each.reading for each in operands if each.reading])
                raise
            env.update((var, each) for var, each in zip(eqn.outvars, results) if var in last_used)
            core.clean_up_dead_vars(eqn, env, last_used)
        return [*map(read, jaxpr.outvars)]

    def _reading(self, value: _Value) -> Reading:
        """A literal that is passed to a body, as the -inf of a `where` is, needs a reading there."""
        if value.reading:
            return value.reading
        array = np.asarray(value.array)
        variable = Variable("literal", array.shape, str(array.dtype), is_constant=True)
        return self._observer.gathered(variable, _read(array) if _is_nonfinite(array) else None, ())

    def _equation(self, eqn: Any, op: Operator, operands: list[_Value]) -> list[_Value]:
        observer, outer = self._observer, self._observer.iteration
        try:
            relayed = self._followed(eqn, op, operands) if op.blocks else None
        finally:
            observer.iteration = outer
        if relayed is not None:
            arrays, inputs = [each.array for each in relayed], [*map(self._reading, relayed)]
            manner: Manner = "relays"
        else:
            with eqn.ctx.manager:
                bound = eqn.primitive.get_bind_params(eqn.params)
                arrays = jax.block_until_ready(eqn.primitive.bind(*[each for each, _ in operands], **bound))
            arrays = arrays if eqn.primitive.multiple_results else [arrays]
            inputs = [each.reading for each in operands if each.reading]
            # The body of a scatter or a reduction only combines two numbers.
            hides = op.blocks and not op.type.startswith(("scatter", "reduce", "select_and"))
            manner = "hides" if hides else _MANNERS.get(op.type, "computes")
            manner = "computes" if manner == "rearranges" and not inputs else manner
        kept = [(at, variable) for at, variable in enumerate(op.outputs.get(POSITIONAL, ())) if variable]
        if manner == "relays":
            inputs = [inputs[at] for at, _ in kept]
        is_scanned = manner not in ("relays", "rearranges")
        made = [(variable, _read(arrays[at]) if is_scanned else None) for at, variable in kept]
        readings = dict(zip([at for at, _ in kept], observer.ran(op, inputs, made, manner)))
        return [_Value(array, readings.get(at)) for at, array in enumerate(arrays)]

    def _followed(self, eqn: Any, op: Operator, operands: list[_Value]) -> list[_Value] | None:
        params = eqn.params
        if op.type == "scan":
            return self._scan(op, params, operands) if params["length"] else None
        if op.type == "while":
            return self._while(op, params, operands)
        if op.type == "cond":
            branch = params["branches"][int(operands[0].array)]
            self._observer.expect(_length(branch))
            return self._evaluate(op, branch, operands[1:])
        if op.type not in _CALLS:
            return None
        body, since = params.get("jaxpr") or params["call_jaxpr"], self._observer.clock
        results = self._evaluate(op, body, operands)
        # JAX's own functions compute both sides of a `where`, and drop the one that is not finite.
        info = opened(body)[0].debug_info
        if info.func_filename and not is_user_file(info.func_filename):
            self._observer.pardon(info.func_name, since, [each.reading for each in results if each.reading])
        return results

    def _while(self, op: Operator, params: dict[str, Any], operands: list[_Value]) -> list[_Value]:
        first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        test, body, carried = params["cond_jaxpr"], params["body_jaxpr"], operands[second:]
        outer = self._observer.iteration
        for number in count():
            going = np.asarray(self._evaluate(op, test, [*operands[:first], *carried])[0].array)
            if not going.any():
                break
            self._observer.turn(outer, op, number)
            self._observer.expect(_length(test) + _length(body))
            results = self._evaluate(op, body, [*operands[first:second], *carried])
            carried = (
                results if going.all() else [self._where(going, *pair) for pair in zip(results, carried)]
            )
        return carried

    def _where(self, going: Any, new: _Value, old: _Value) -> _Value:
        """Under `vmap`, the members of the batch that are done keep their values."""
        array = jnp.where(
            going.reshape(going.shape + (1,) * (jnp.ndim(new.array) - going.ndim)), new.array, old.array
        )
        sources = [self._reading(new), self._reading(old)]
        return _Value(array, self._observer.gathered(sources[0].variable, _read(array), sources))

    def _scan(self, op: Operator, params: dict[str, Any], operands: list[_Value]) -> list[_Value]:
        observer, outer, body = self._observer, self._observer.iteration, params["jaxpr"]
        first, size, length = params["num_consts"], params["num_carry"], params["length"]
        carried, xs = operands[first : first + size], operands[first + size :]
        arguments = self._reader.nested[op, id(body)].block.args[first + size :]
        variables = op.outputs[POSITIONAL][size:]
        rows: list[list[Any]] = [[None] * length for _ in variables]
        suspects: list[dict[Any, Reading]] = [{} for _ in variables]
        for number in reversed(range(length)) if params["reverse"] else range(length):
            observer.turn(outer, op, number)
            slices = [jax.lax.dynamic_index_in_dim(each.array, number, keepdims=False) for each in xs]
            sliced = [
                _Value(part, observer.gathered(variable, _read(part), [self._reading(whole)]))
                for variable, part, whole in zip(arguments, slices, xs)
            ]
            results = self._evaluate(op, body, [*operands[:first], *carried, *sliced])
            carried = results[:size]
            for row, seen, value in zip(rows, suspects, results[size:]):
                row[number], reading = value.array, self._reading(value)
                observer.settle(reading)
                seen.setdefault(tuple((each.is_nan, each.blamed) for each in reading.causes), reading)
        stacked = [jnp.stack(row) for row in rows]
        return carried + [
            _Value(array, observer.gathered(variable, _read(array), [*seen.values()]) if variable else None)
            for variable, array, seen in zip(variables, stacked, suspects)
        ]


def is_array(value: Any) -> bool:
    return isinstance(value, jax.Array | np.ndarray | np.generic)


def _read(value: Any) -> Tensor | None:
    """None for what holds no numbers, such as a key or a token."""
    dtype = getattr(value, "dtype", None)
    if dtype is None or jax.dtypes.issubdtype(dtype, jax.dtypes.extended) or dtype == jax.dtypes.float0:
        return None
    return tensor_of(value)


def _is_nonfinite(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.inexact)) and not np.isfinite(array).all()


def _length(source: Any) -> int:
    """The equations that are sure to run."""
    total = 0
    for eqn in opened(source)[0].eqns:
        total += 1
        if eqn.primitive.name in _CALLS or eqn.primitive.name == "scan":
            total += eqn.params.get("length", 1) * _length(
                eqn.params.get("jaxpr") or eqn.params["call_jaxpr"]
            )
    return total
