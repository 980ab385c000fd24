"""Watches eager code at the dispatcher, below autograd, and writes down the program that it runs."""

import math
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from ...model.program import POSITIONAL, Operator, Program, Variable, Verbatim
from ...model.trace import GRADIENT_OF, Observer, Reading, Run
from ..shared.callables import name_of, names_used
from ..shared.running import failure, named_arguments
from ..shared.spelling import Names, spelled
from .control import Unrolled, plain_form
from .memory import Memory, is_dense, operands_read, read_values, tensors_in, tensors_written
from .programs import target_names
from .tensors import dtype_name
from .undo import Undo
from .whereabouts import Whereabouts

_PLAIN = frozenset({bool, int, float, complex, str, type(None)})
_BOOKKEEPING = frozenset({GRADIENT_OF, "device", "layout", "pin_memory", "memory_format", "dtype"})
_UNLISTED = frozenset({"detach", "detach_", "alias"})


class Watcher(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, function: Any, observer: Observer, undo: Undo) -> None:
        super().__init__()
        self._function, self._observer, self._undo = function, observer, undo
        self._program = Program(name_of(function), "torch eager")
        self._block = self._program.blocks[0]
        self._memory = Memory(observer)
        self._names = Names()
        self._counts: Counter[str] = Counter()
        self._leaves: list[tuple[Any, str]] = []
        self._numbers: list[Reading] = []
        """What was turned into a Python number, and was not finite."""

    def run(self, inputs: Sequence[Any], named_inputs: Mapping[str, Any]) -> Run:
        function = self._function
        is_module = isinstance(function, torch.nn.Module)
        forward = function.forward if is_module else function
        arguments = named_arguments(forward, self._program.name, inputs, named_inputs)
        known = {"": getattr(function, "__self__", function), **names_used(function), **arguments}
        roots = {name: each for name, each in known.items() if isinstance(each, torch.nn.Module)}
        self._where = Whereabouts(roots, self._block.scope_classes)
        self._where.outermost = sys._getframe()
        for name, each in known.items():
            if isinstance(each, torch.Tensor):
                self._where.names.setdefault(id(each), (each, name))
        for path, leaf in pytree.tree_leaves_with_path(arguments):
            if isinstance(leaf, torch.Tensor) and self._memory.reading(leaf) is None:
                self._block.args.append(self._declare(leaf, _dotted(path), persistable=False).variable)
        # Stock attention leaves its fast path under any function mode, and gives other values for padding.
        modules = [each for root in roots.values() for each in root.modules()]
        has_fast_path = any(
            isinstance(each, torch.nn.MultiheadAttention) and not each.training for each in modules
        )
        try:
            with self, nullcontext() if has_fast_path else Unrolled():
                outputs = function(*inputs, **named_inputs)
        except Exception as error:
            return failure(self._finished(), error)
        finally:
            self._where.outermost = None
        results = self._results(outputs)
        return Run(self._finished(), outputs, results)

    def _finished(self) -> Program:
        ops = self._block.ops
        _settle_phases(ops)
        used = {*self._block.results, *[value for op in ops for value in op.reads()]}
        for op in ops:
            # A layer norm, say, also returns what only its gradient needs.
            made = op.outputs.get(POSITIONAL, [])
            while (
                len(made) > 1
                and (spare := made[-1])
                and spare not in used
                and op.label.startswith(("native", "_"))
            ):
                del self._block.vars[spare.name], made[-1]
        return self._program

    def _results(self, outputs: Any) -> list[Reading]:
        leaves = [(_dotted(path), leaf) for path, leaf in pytree.tree_leaves_with_path(outputs)]
        # A dataclass, say, that pytree does not know.
        leaves += [each for _, leaf in leaves for each in getattr(leaf, "__dict__", {}).items()]
        found = []
        for name, leaf in leaves:
            if isinstance(leaf, torch.Tensor) and (reading := self._memory.reading(leaf)):
                self._block.results.append(reading.variable)
                found.append(self._called(name, reading) if name[:1].isalpha() else reading)
            elif isinstance(leaf, float) and not math.isfinite(leaf):
                found += self._numbers
        for leaf, name in self._leaves:
            if leaf.grad is not None and (reading := self._memory.reading(leaf.grad)):
                found.append(self._called(f"{name}.grad", reading))
        return found

    def _called(self, name: str, reading: Reading) -> Reading:
        return self._observer.renamed(Variable(name, reading.variable.shape, reading.variable.dtype), reading)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if form := plain_form(func):
            with self:
                return form(lambda number: None, *args)
        kind, label = target_names(func)
        if label in _UNLISTED or getattr(func, "namespace", "") in ("prim", "profiler"):
            return func(*args, **kwargs)
        place = self._where.here(label)
        scan = not getattr(func, "is_view", False)
        if label == "t" and (weight := self._read(args[0], scan)).variable.is_parameter:
            return self._transposed(weight, func(*args))

        # `torch.tensor(…)` lifts data that no op has made.
        listed = () if label == "lift_fresh" else args
        operands = [
            (each, self._read(each, scan)) for each in tensors_in(operands_read(label, listed, kwargs))
        ]
        op = Operator(kind, {POSITIONAL: self._operand(listed)}, {}, {}, place.scope, None, place.callstack)
        op.label, op.phase, op.bookkeeping, op.ordered = label, place.phase, _BOOKKEEPING, True
        op.source = place.callstack[-1] if place.callstack else None
        for name, value in kwargs.items():
            if any(True for _ in tensors_in(value)):
                op.inputs[name], op.ordered = [self._operand(value)], False
            else:
                op.attrs[name] = self._operand(value)
        if place.gradient_of:
            op.attrs[GRADIENT_OF] = Verbatim(place.gradient_of)
        written = tensors_written(func, args, kwargs)
        for tensor in written:
            self._undo.before_writing(tensor)
            self._memory.before_writing(tensor)
        self._block.ops.append(op)
        try:
            result = func(*args, **kwargs)
        except Exception:
            self._observer.raised(op, [reading for _, reading in operands])
            raise
        made = {id(each): each for each in [*tensors_in(result), *written]}.values()
        stem = self._name_after(label) if made else ""
        results = [
            (self._variable(each, f"{stem}.{at}" if at else stem), each) for at, each in enumerate(made)
        ]
        op.outputs[POSITIONAL] = [variable for variable, _ in results]
        is_opaque = isinstance(func, torch._ops.HigherOrderOperator)
        self._memory.record(op, operands, results, written, "hides" if is_opaque else "computes")
        if isinstance(result, float) and not math.isfinite(result):
            self._numbers += [reading for _, reading in operands]
        return result

    def _transposed(self, weight: Reading, view: Any) -> Any:
        """Every linear layer does this, which is not worth a line."""
        like = weight.variable
        name = like.name[:-2] if like.name.endswith(".T") else f"{like.name}.T"
        variable = Variable(name, tuple(view.shape), like.dtype, persistable=True, is_parameter=True)
        if self._memory.reading(view) is None:
            self._memory.note(view, self._observer.renamed(variable, weight))
        return view

    def _read(self, tensor: Any, scan: bool) -> Reading:
        if reading := self._memory.reading(tensor, scan):
            return reading
        known = self._where.names.get(id(tensor))
        return self._declare(tensor, known[1] if known else self._name_after("tensor"), persistable=True)

    def _declare(self, tensor: Any, name: str, persistable: bool) -> Reading:
        variable = self._variable(tensor, name)
        variable.persistable = persistable
        variable.is_parameter = persistable and isinstance(tensor, torch.nn.Parameter)
        variable.trainable = variable.is_parameter and tensor.requires_grad
        if tensor.requires_grad and tensor.is_leaf:
            self._leaves.append((tensor, variable.name))
        return self._memory.note(tensor, self._observer.given(variable, read_values(tensor)))

    def _variable(self, tensor: Any, name: str) -> Variable:
        shape = tuple(tensor.shape) if is_dense(tensor) or not tensor.is_nested else None
        variable = Variable(self._names.claim(name), shape, dtype_name(tensor.dtype))
        self._block.vars[variable.name] = variable
        return variable

    def _name_after(self, label: str) -> str:
        stem = label.rpartition(".")[2].strip("_").removeprefix("native_")
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem] - 1}" if self._counts[stem] > 1 else stem

    def _operand(self, given: Any) -> Any:
        if type(given) in _PLAIN:
            return given
        if isinstance(given, torch.Tensor):
            return self._read(given, scan=False).variable
        if isinstance(given, list | tuple):
            return [self._operand(each) for each in given]
        if isinstance(given, torch.dtype | torch.device | torch.layout | torch.memory_format):
            return Verbatim(dtype_name(given))
        return spelled(given)


def _settle_phases(ops: Sequence[Operator]) -> None:
    """Only training has phases. What follows a backward pass, such as clipping, is part of the update."""
    phases, phase = {op.phase for op in ops}, "forward"
    for op in ops:
        if "backward" not in phases:
            op.phase = ""
        elif phase != "forward" and op.phase == "forward" and "optimizer" in phases and not op.scope:
            op.phase = "optimizer"
        phase = op.phase


def _dotted(path: Sequence[Any]) -> str:
    return ".".join(str(key).strip("[].'") for key in path)
