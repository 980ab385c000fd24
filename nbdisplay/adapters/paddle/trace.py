"""Runs a Paddle layer, function or program for `nd.trace`, in a scope of its own."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import paddle
from paddle.base import core

from ...model.program import POSITIONAL, Program, Variable
from ...model.tensor import Tensor
from ...model.trace import Observer, Run
from ..shared.arrays import ArrayValues, from_bfloat16
from ..shared.callables import name_of
from ..shared.running import bind, check_type, match_inputs
from . import capture, legacy, pir
from .following import Follower, Probe
from .probes import execute, is_legacy, legacy_names

_SHARES = re.compile("batch_norm|reshape|slice|squeeze|flatten|share_data|view")
_MAIN_SLOTS = ("Out", "Y", "Output", "Loss")


def run(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any], observer: Observer) -> Run:
    if hasattr(obj, "_get_program_holder"):
        return _run_loaded(obj, inputs, named_inputs, observer)
    if callable(obj):
        return _run_callable(obj, inputs, named_inputs, observer)
    if not (is_legacy(obj) or type(obj) is paddle.pir.Program):
        raise TypeError(f"trace() takes a layer, a function or a whole program, not a {type(obj).__name__}")
    return _run_program(obj, inputs, dict(named_inputs), None, observer)


def _run_loaded(
    layer: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any], observer: Observer
) -> Run:
    """What `paddle.jit.load` returns."""
    holder, source = layer._get_program_holder(), layer.program()
    weights = {each.name: each.get_tensor() for each in [*layer.parameters(), *layer.buffers()]}
    fed = [each.name() for each in holder.input_descs] if is_legacy(source) else []
    wanted = [each.name() for each in holder.output_descs] if is_legacy(source) else holder.output_vars
    done = _run_program(source, inputs, {**named_inputs, "fetch_list": wanted}, weights, observer, fed)
    if done.error:
        return done
    outputs = [*map(paddle.to_tensor, done.outputs)]
    return done._replace(outputs=outputs[0] if len(outputs) == 1 else outputs)


def _run_callable(
    obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any], observer: Observer
) -> Run:
    function = obj.forward if isinstance(obj, paddle.nn.Layer) else obj
    function = getattr(function, "dygraph_function", function)
    arguments = bind(function, name_of(obj), inputs, named_inputs).arguments
    feed = {}
    for name, given in arguments.items():
        for spec, value in zip(*map(paddle.utils.flatten, ([capture.input_specs(name, given)], [given]))):
            if isinstance(value, paddle.static.InputSpec):
                raise TypeError(f"trace() runs the model, so {name!r} needs values and not an InputSpec")
            if isinstance(spec, paddle.static.InputSpec):
                feed[spec.name] = np.asarray(value)
    try:
        program, concrete = capture.staged(obj, inputs, named_inputs)
    except Exception as error:
        return Run(Program(name_of(obj)), error=error)
    parameters = concrete.parameters[0] if isinstance(concrete.parameters, tuple) else concrete.parameters
    weights = {each.name: each.get_tensor() for each in parameters}
    results = program.blocks[0].results
    outputs = [each for each in results if type(each) is Variable]
    done = _follow(concrete.main_program, program, feed, weights, outputs, observer)
    if done.error or concrete.outputs is None:
        return done._replace(outputs=None)
    arrays = iter(done.outputs)
    flat = [paddle.to_tensor(next(arrays)) if type(each) is Variable else each for each in results]
    # Paddle puts a lone result in a list.
    outputs = paddle.utils.pack_sequence_as(concrete.outputs, flat)
    return done._replace(outputs=outputs[0] if len(outputs) == 1 else outputs)


def _run_program(
    source: Any,
    inputs: Sequence[Any],
    named: dict[str, Any],
    weights: Mapping[str, Any] | None,
    observer: Observer,
    input_names: Sequence[str] = (),
) -> Run:
    """Takes `feed` and `fetch_list` as `Executor.run` does."""
    reader = None if is_legacy(source) else pir.Reader(source)
    program = reader.program if reader else legacy.read_program(source)
    root, declared = program.blocks[0], _declared(source, program, input_names)
    read = {variable for block in program.blocks for op in block.ops for variable in op.reads()}
    fed = {each: name for each, name in declared.items() if not each.persistable}
    fetches = None if "fetch_list" in root.vars else named.pop("fetch_list", None)
    named |= {} if "feed" in fed.values() else named.pop("feed", {})
    expected = [each for each in fed if each in read]
    feed = {}
    for variable, value in match_inputs(expected, inputs, named, fed).items():
        array = feed[fed[variable]] = np.asarray(value, None if hasattr(value, "dtype") else variable.dtype)
        is_bits = variable.dtype == "bfloat16" and array.dtype == np.uint16
        check_type(variable, array.shape, "bfloat16" if is_bits else str(array.dtype), expected)
    if weights is None:
        found = {name: paddle.static.global_scope().find_var(name) for name in declared.values()}
        weights = {
            name: each.get_tensor() for name, each in found.items() if each and name not in fed.values()
        }

    def fetched(wanted: Any) -> Variable:
        if reader and not isinstance(wanted, str):
            if wanted.id not in reader.variables:
                raise ValueError("fetch_list holds a value of another program")
            return reader.variables[wanted.id]
        return root.var(wanted if isinstance(wanted, str) else wanted.name)

    wanted = fetches if isinstance(fetches, list | tuple) else [fetches]
    outputs = _loose_ends(program) if fetches is None else [*map(fetched, wanted)]
    root.results = list(outputs)
    return _follow(source, program, feed, weights, outputs, observer)


def _declared(source: Any, program: Program, input_names: Sequence[str]) -> dict[Variable, str]:
    """The inputs and the weights, with Paddle's own names for them."""
    if not is_legacy(source):
        ops = [op for block in program.blocks for op in block.ops if op.declares]
        return {op.writes()[0]: op.attrs.get("parameter_name") or op.attrs["name"] for op in ops}
    top = source.global_block().vars
    fed = input_names or [name for name, each in top.items() if each.is_data or _is_checked(each)]
    order = dict(zip(fed, range(len(fed))))
    read = {variable for block in program.blocks for op in block.ops for variable in op.reads()}
    declared = [
        (variable, name)
        for variable, name in legacy_names(source, program).items()
        if variable in read and variable.dtype and (variable.persistable or name in order)
    ]
    return dict(sorted(declared, key=lambda pair: order.get(pair[1], len(order))))


def _is_checked(variable: Any) -> bool:
    """All that marks an input in a program that was loaded."""
    return bool(variable.desc.need_check_feed())


def _loose_ends(program: Program) -> list[Variable]:
    """What its fetch ops name, or else what the forward pass makes and does not use."""
    ops = program.blocks[0].ops
    if fetched := [op.reads()[0] for op in ops if op.type in ("fetch", "pd_op.fetch")]:
        return fetched
    forward = [op for block in program.blocks for op in block.ops if op.phase in ("", "forward")]
    used = {variable for op in forward for variable in op.reads()}
    ends = []
    for op in ops:
        if op.phase in ("", "forward") and not op.declares:
            results = op.outputs.get(POSITIONAL, [])
            main = results if op.blocks or op.type == "builtin.split" else results[:1]
            main = main or [each for slot in _MAIN_SLOTS for each in op.outputs.get(slot, ())]
            ends += [
                each for each in main if each and each.dtype and each not in used and not each.persistable
            ]
    return list(dict.fromkeys(ends))


def _follow(
    source: Any,
    program: Program,
    feed: Mapping[str, Any],
    weights: Mapping[str, Any],
    outputs: Sequence[Variable],
    observer: Observer,
) -> Run:
    scope, changed = core.Scope(), _changed(program)
    given: dict[Variable, Tensor | None] = {}
    # An RNN's dropout state has a shape, but no memory until it is used.
    recurrent = [
        op for block in program.blocks for op in block.ops if (op.label or op.type).rstrip("_") == "rnn"
    ]
    unborn = {each for op in recurrent for each in op.reads() if each.dtype == "uint8"}
    declared = _declared(source, program, list(feed))
    for variable, name in declared.items():
        if name in feed:
            given[variable], variable.shape = _read(variable, feed[name]), feed[name].shape
        elif variable.persistable:
            if name not in weights or not weights[name]._is_initialized():
                raise ValueError(
                    f"{variable.name!r} has no value yet: run the startup program, or load the weights"
                )
            own, weight = scope.var(name).get_tensor(), weights[name]
            if variable in unborn:
                continue
            if variable in changed:
                own._copy_from(weight, weight._place())
            else:
                own._share_data_with(weight)
            given[variable] = variable.data or _read(variable, weight)
    follower = Follower(program.blocks[0], given, observer)

    def listen(probe: Probe, values: Sequence[Any]) -> None:
        follower.fired(probe, [*map(_read, probe.variables, values)])

    feed = {name: array for name, array in feed.items() if name in declared.values()}
    arrays, error = execute(source, program, feed, scope, outputs, listen)
    if error:
        follower.failed()
        return Run(program, error=error)
    return Run(program, arrays, follower.readings(outputs))


def _changed(program: Program) -> set[Variable]:
    """What a run may write to. PIR marks an op that does with an underscore."""
    ops = [op for block in program.blocks for op in block.ops if not op.declares]
    # A view of a weight shares its memory, and may be written to in turn.
    risky = [op for op in ops if op.type.endswith("_") or op.blocks or _SHARES.search(op.type)]
    return {each for op in ops for each in op.writes()} | {each for op in risky for each in op.reads()}


def _read(variable: Variable, value: Any) -> Tensor | None:
    if value is None or not (isinstance(value, np.ndarray) or value._is_initialized()):
        return None
    array = np.asarray(value)
    values = ArrayValues(array, from_bfloat16 if variable.dtype == "bfloat16" else None)
    return Tensor("", array.shape, variable.dtype or str(array.dtype), values)
