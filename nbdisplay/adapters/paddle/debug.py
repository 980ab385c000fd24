"""Hosts the debug ops in Paddle: as a Python op in PIR, and as `py_func` in the legacy IR.

The executor runs independent ops on several threads at once. So each debug op waits for a token from
the one before it, which is the time at which that one ran.
"""

import itertools
import linecache
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import paddle
from paddle.base import core, framework
from paddle.jit.dy2static import origin_info

from ...model.debug import ASSERT, ATTRIBUTE, TIMESTAMP, Call, Symbol
from ...model.tensor import Tensor
from ..shared.arrays import from_bfloat16
from ..shared.debug_host import Callback, DebugHost, Position
from .common import dims, dtype_name
from .tensors import read_tensor

_TOKEN = "nbdisplay_order"
_OWN_FILES = str(Path(__file__).parents[2] / "_")[:-1]
# Paddle keeps the first function that it is given under a name.
_serials = itertools.count()


class Host(DebugHost):
    def __init__(self, callback: Callback) -> None:
        super().__init__(callback)
        self._simulated = 0, ""
        self._sot_lines: dict[int, tuple[CodeType, int]] = {}

    def symbol(self, value: Any) -> Symbol | None:
        # `isinstance` takes eager and static values for one another.
        lineage = type(value).__mro__
        if core.eager.Tensor in lineage:
            return Symbol(read_tensor(value), value)
        if framework.Variable in lineage or paddle.pir.Value in lineage:
            tensor = Tensor("Value", dims(value.shape), dtype_name(value.dtype), absence="traced")
            return Symbol(tensor, value)
        return None

    def is_compiling(self) -> bool:
        return not paddle.in_dynamic_mode()

    def is_always_compiling(self) -> bool:
        return not paddle.base.dygraph.base.in_to_static_mode()

    def stage(self, call: Call, operands: Sequence[Any]) -> Any:
        if paddle.in_dynamic_mode():
            raise TypeError(f"{call.op} got a value of a static program, but Paddle is in dynamic mode")
        add = self._add_pir_op if framework.in_pir_mode() else self._add_legacy_op
        now = add(call, operands)
        return now if call.op == TIMESTAMP else None

    def origin(self, position: Position, code: CodeType) -> Position:
        if found := origin_info.global_origin_info_map.get(position[:2]):
            return Position(found.location.filepath, found.location.lineno, position.column)
        if code.co_name.startswith("#"):
            # SOT's code has no true line numbers. It first runs right after SOT has met the call in it.
            if id(code) not in self._sot_lines:
                self._sot_lines[id(code)] = code, _line_of_call(position.file, *self._simulated)
            return Position(position.file, self._sot_lines[id(code)][1], 0)
        return position

    def untranslated(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """SOT has met a call. After its graph break, it would translate each function that the op calls."""
        for frame, _ in traceback.walk_stack(None):
            if line := getattr(frame.f_locals.get("self"), "_current_line", None):
                self._simulated = line, function.__name__
                break
        if hasattr(function, "__wrapped__"):
            return function
        core.eval_frame_skip_file_prefix((_OWN_FILES,))

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            translator = core.set_eval_frame(None)
            try:
                return function(*args, **kwargs)
            finally:
                core.set_eval_frame(translator)

        return call

    def _add_pir_op(self, call: Call, operands: Sequence[Any]) -> Any:
        text, count = call.encode(), len(operands)

        def run(*tensors: Any) -> Any:
            now = np.array(self.callback(text, tensors[:count]))
            # Making a tensor crashes without a tracer. The executor's own threads have one, but a serial
            # run uses the caller's thread, which has none in static mode.
            is_bare = sys._getframe().f_back is not None and not paddle.in_dynamic_mode()
            with paddle.base.dygraph.guard(paddle.CPUPlace()) if is_bare else nullcontext():
                return paddle.Tensor(now, paddle.CPUPlace())

        inputs = [*operands, *_latest_token()]
        (now,) = paddle._C_ops._run_python_op(
            *inputs,
            name=f"nbdisplay_{call.op.strip('_')}_{next(_serials)}",
            input_names=[f"x{position}" for position in range(len(inputs))],
            output_names=["time"],
            attrs={
                "infer_meta_fn_ptr": lambda *_: paddle.static.MetaTensor(shape=[], dtype=paddle.float64),
                "fn_ptr": run,
            },
            inplace_map={},
        )
        now.stop_gradient = True
        op = now.get_defining_op()
        op.set_str_attr(ATTRIBUTE, text)
        op.callstack = _callstack(op.callstack, call)
        return now

    def _add_legacy_op(self, call: Call, operands: Sequence[Any]) -> Any:
        text = call.encode()
        # NumPy gets the bits of a bfloat16.
        readers = [from_bfloat16 if dtype_name(each.dtype) == "bfloat16" else np.asarray for each in operands]

        def run(*tensors: Any) -> Any:
            try:
                arrays = [read(np.array(each)) for read, each in zip(readers, tensors)]
                return np.array([self.callback(text, arrays)])
            except Exception as error:
                # Raised from here, it would abort the process. The missing result makes Paddle raise.
                sys.stderr.writelines(traceback.format_exception_only(error))
                return None

        program = paddle.static.default_main_program()
        top = program.global_block()
        if _TOKEN not in top.vars:
            top.create_var(name=_TOKEN, shape=[1], dtype="float64", stop_gradient=True)
        paddle.static.py_func(run, list(operands), top.var(_TOKEN))
        op = program.current_block().ops[-1]
        op._set_attr(ATTRIBUTE, text)
        op._set_attr("op_callstack", _callstack(op.attr("op_callstack"), call))
        return paddle.assign(top.var(_TOKEN)).reshape([]) if call.op == TIMESTAMP else None


def _line_of_call(file: str, line: int, name: str) -> int:
    """SOT's own count is a line or so out, once it has resumed in the middle of one."""
    nearby = (line, line - 1, line + 1, line - 2, line + 2)
    return next((each for each in nearby if f"{name}(" in linecache.getline(file, each)), line)


def _callstack(lines: list[str], call: Call) -> list[str]:
    """Of all that an op holds, only its call stack gets into Paddle's error. End it with the message."""
    own = next((at for at, line in enumerate(lines) if _OWN_FILES in line), None)
    if own is None or call.op != ASSERT:
        return lines[:own]
    words = [call.site.failure(), *(each for each in call.values if type(each) is str)]
    return [*lines[: own + 1], "    " + " ".join(" | ".join([*words, "the values are on stderr"]).split())]


def _latest_token() -> list[Any]:
    """A result of the nearest earlier op that is a debug op, or holds one in a branch or a loop."""
    block = paddle.pir.get_current_insertion_point().block()
    while True:
        for op in reversed(block.ops):
            if _holds_debug_op(op):
                return [op.result(0) if op.num_results() else _written_by(op)]
        if block.parent_op.name() == "builtin.module":
            return []
        block = block.parent_op.get_parent_block()


def _written_by(branching: Any) -> Any:
    """An `if` with no result leaves nothing to wait for, so make it write to a new variable."""
    resume = paddle.pir.get_current_insertion_point()
    paddle.pir.set_insertion_point(branching)
    token = paddle.zeros([], "float64")
    paddle.pir.set_insertion_point(next(iter(branching.blocks())).ops[-1])
    paddle._C_ops.assign_out_(paddle.ones([], "float64"), token)
    paddle.pir.set_insertion_point(resume)
    return token


def _holds_debug_op(op: Any) -> bool:
    return op.has_attr(ATTRIBUTE) or any(_holds_debug_op(each) for block in op.blocks() for each in block.ops)
