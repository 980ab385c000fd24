"""Runs a copy of a Paddle program with a Python op after each of its own, in nested blocks too.

Fetching every value would keep them all alive at once, and reaches no value inside a branch or a loop.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
import paddle
from paddle.base import framework

from ...model.program import POSITIONAL, Block, Operator, Program, Variable
from .following import Probe

Listener = Callable[[Probe, Sequence[Any]], None]

_DENSE = ("DENSE_TENSOR", "LOD_TENSOR")
_IN_ORDER = {"FLAGS_new_executor_sequential_run": True}
# Paddle keeps every function that it is given, so there is one, which passes the call to the current run.
_listeners: list[Callable[[int, Sequence[Any]], None]] = []


def is_legacy(source: Any) -> bool:
    return type(source) is framework.Program


def legacy_names(source: Any, program: Program) -> dict[Variable, str]:
    """Paddle's own name for each variable that an op uses. A layer's weights have been given others."""
    names = {}
    for block, theirs in zip(program.blocks, source.blocks):
        for op, each in zip(block.ops, theirs.ops):
            original = op.original or op
            for slots, listed in ((original.inputs, each.input), (original.outputs, each.output)):
                for slot, variables in slots.items():
                    names.update(
                        {variable: name for variable, name in zip(variables, listed(slot)) if variable}
                    )
    return names


def execute(
    source: Any,
    program: Program,
    feed: Mapping[str, Any],
    scope: Any,
    outputs: Sequence[Variable],
    listener: Listener,
) -> tuple[list[Any], Exception | None]:
    """`program` is the reading of `source`. Returns copies of the outputs, or what the run raised."""
    prober = _Prober(program, outputs)
    copies: list[Any] = []
    faults: list[BaseException] = []

    def hear(number: int, values: Sequence[Any]) -> None:
        try:
            if number == len(prober.probes):
                copies.extend([np.array(each) for each in values])
            elif not faults:
                listener(prober.probes[number], values)
        except BaseException as fault:  # Raised from here, it would abort the process.
            faults.append(fault)

    with _static_mode(source):
        clone = source.clone()
        with paddle.static.program_guard(clone), paddle.utils.unique_name.guard("nbdisplay_"):
            (prober.legacy if is_legacy(source) else prober.pir)(clone)
        _listeners.append(hear)
        try:
            paddle.static.Executor().run(clone, dict(feed), [], scope=scope)
        except Exception as error:
            return [], error
        finally:
            _listeners.pop()
            if faults:
                raise faults[0]
    return copies, None


@contextmanager
def _static_mode(source: Any) -> Iterator[None]:
    with ExitStack() as undo:
        undo.callback(paddle.set_rng_state, paddle.get_rng_state())
        undo.callback(paddle.set_flags, paddle.get_flags(list(_IN_ORDER)))
        paddle.set_flags(_IN_ORDER)
        undo.enter_context(framework._dygraph_guard(None))
        if is_legacy(source) == framework.in_pir_mode():
            undo.enter_context(
                paddle.pir_utils.OldIrGuard() if is_legacy(source) else paddle.pir_utils.IrGuard()
            )
        yield


def _fire(*tensors: Any) -> None:
    _listeners[-1](int(np.array(tensors[0]).item()), tensors[1:])


def _fire_in_pir(*tensors: Any) -> Any:
    _fire(*[each.get_tensor() for each in tensors])
    return tensors[0]


@cache
def _legacy_callable() -> int:
    return int(paddle.static.nn.common.PyFuncRegistry(_fire).id)


class _Prober:
    def __init__(self, program: Program, outputs: Sequence[Variable]) -> None:
        self.probes: list[Probe] = []
        self._program, self._outputs = program, outputs
        self._wanted = set(outputs)
        self._for_gradient: set[Variable] = set()
        for op in [op for block in program.blocks for op in block.ops]:
            (self._for_gradient if op.phase == "backward" else self._wanted).update(op.reads())

    def _after(self, block: Block, op: Operator) -> Probe:
        """Of several results, those that only serve the op's own gradient may be uninitialised."""
        made = [] if op.declares or op.type in ("feed", "fetch", "pd_op.fetch") else op.writes()
        main = made if len(made) == 1 or op.blocks else op.outputs.get(POSITIONAL, [])[:1]
        variables = [
            each
            for each in dict.fromkeys(made)
            if each.type in _DENSE
            and (each in main or each in self._wanted or each.persistable or self._is_gradient(each, op))
        ]
        return Probe(block, op, variables)

    def _is_gradient(self, variable: Variable, op: Operator) -> bool:
        return op.phase == "backward" and variable in self._for_gradient and op.type != "cf.tuple_pop"

    def _number(self, probe: Probe) -> int:
        self.probes.append(probe)
        return len(self.probes) - 1

    def pir(self, clone: Any) -> None:
        values: dict[Variable, Any] = {}
        self._pir_block(self._program.blocks[0], clone.global_block(), values)
        paddle.pir.set_insertion_point_to_block_end(clone.global_block())
        self._pir_probe(len(self.probes), [values[each] for each in self._outputs])

    def _pir_block(self, block: Block, source: Any, values: dict[Variable, Any]) -> None:
        ops = list(source.ops)
        values.update(zip(block.args, [*source.args(), *source.kwargs().values()]))
        if block.parent and ops:
            paddle.pir.set_insertion_point(ops[0])
            arguments = [each for each in block.args if each.type in _DENSE]
            self._pir_probe(self._number(Probe(block, None, arguments)), [values[each] for each in arguments])
        for op, each in zip(block.ops, ops):
            values.update(
                (made, value) for made, value in zip(op.outputs.get(POSITIONAL, ()), each.results()) if made
            )
            for body, nested in zip(op.blocks, each.blocks()):
                self._pir_block(body, nested, values)
            probe = self._after(block, op)
            (
                paddle.pir.set_insertion_point
                if op.type == "cf.yield"
                else paddle.pir.set_insertion_point_after
            )(each)
            self._pir_probe(self._number(probe), [values[variable] for variable in probe.variables])
            if op.type == "pd_op.fetch" and not each.result(0).all_used_ops():
                source.remove_op(each)

    def _pir_probe(self, number: int, values: Sequence[Any]) -> None:
        operands = [paddle.full([1], number, "int64"), *values]
        paddle._C_ops._run_python_op(
            *operands,
            name=f"nbdisplay_probe_{len(operands)}",
            input_names=[f"x{position}" for position in range(len(operands))],
            output_names=["done"],
            attrs={"infer_meta_fn_ptr": _probe_type, "fn_ptr": _fire_in_pir},
            inplace_map={},
        )

    def legacy(self, clone: Any) -> None:
        names = legacy_names(clone, self._program)
        for block, source in zip(self._program.blocks, clone.blocks):
            # From the end, so that the positions of the earlier ops hold.
            for position, op in reversed(list(enumerate(block.ops))):
                probe = self._after(block, op)
                self._legacy_probe(
                    source, position + 1, self._number(probe), [names[each] for each in probe.variables]
                )
                if op.type in ("feed", "fetch"):
                    source._remove_op(position, sync=False)
            if block.parent:
                self._legacy_probe(source, 0, self._number(Probe(block, None, ())), [])
        root = clone.global_block()
        outputs = [names.get(each, each.name) for each in self._outputs]
        self._legacy_probe(root, len(root.ops), len(self.probes), outputs)
        clone._sync_with_cpp()

    def _legacy_probe(self, block: Any, position: int, number: int, names: Sequence[str]) -> None:
        label = block.create_var(name=f"nbdisplay_probe_{number}", shape=[1], dtype="int64")
        constant = {"shape": [1], "dtype": label.dtype, "value": float(number), "str_value": str(number)}
        block._insert_op_without_sync(position, type="fill_constant", outputs={"Out": label}, attrs=constant)
        call = {
            "forward_callable_id": _legacy_callable(),
            "backward_callable_id": -1,
            "backward_skip_vars": [],
        }
        block._insert_op_without_sync(
            position + 1, type="py_func", inputs={"X": [label.name, *names]}, outputs={"Out": []}, attrs=call
        )


def _probe_type(*operands: Any) -> Any:
    return paddle.static.MetaTensor(shape=[1], dtype=paddle.int64)
