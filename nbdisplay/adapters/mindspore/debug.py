"""Hosts the debug ops in MindSpore's `jit`, as a `Custom` op that calls Python and has a side effect.

MindSpore compiles a function from its source. The functions here that it reads have no annotations,
and keep to the Python that it knows. The op's own Python runs inside a primitive's type inference.
"""

# mypy: allow-untyped-defs, allow-untyped-calls, disable-error-code="assignment"

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import mindspore
import numpy as np
from mindspore import ops
from mindspore._c_expression import typing as native_types
from mindspore.ops import functional

from ...model.debug import ATTRIBUTE, TIMESTAMP, Call, Slot, Symbol, Unsized, leaves
from ...model.tensor import Tensor
from ..shared.debug_host import Callback, DebugHost, Position, Rehearsal
from ..shared.frames import is_user_file
from .tensors import read_tensor

_DUMP_FOLDER = "MS_OM_PATH"
_FRAME = re.compile(r"^# \d+ In file (.*):(\d+)(?:~\d+)?, (\d+)~", re.MULTILINE)


class Host(DebugHost):
    def symbol(self, value: Any) -> Symbol | None:
        return Symbol(read_tensor(value), value) if isinstance(value, mindspore.Tensor) else None

    def is_compiling(self) -> bool:
        return False

    def stage(self, call: Call, operands: Sequence[Any]) -> Any:
        raise TypeError(f"{call.op} cannot run on a MindSpore tensor that has no data")

    def wait(self) -> None:
        mindspore.runtime.synchronize()

    def as_compiled(self, value: Any) -> Any:
        if not getattr(value, "__ms_mutable__", False):
            return value
        if getattr(value, "__ms_dynamic_len__", False):
            return Unsized(
                "list" if isinstance(value, list) else "tuple", _forgotten(value[0]) if value else ""
            )
        return _forgotten(value)

    def graph_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """What to compile in place of one call of a debug op."""
        plan = _Plan(function, self.callback)
        op = plan.op
        # The kernel needs at least one operand.
        filler = mindspore.Tensor([0], mindspore.int32)

        def describe(*args, **kwargs):
            return plan(_outline((args, kwargs)), *_leaves((args, kwargs)))

        def operands(*args, **kwargs):
            found = _leaves((args, kwargs))
            tensors = (filler,)
            for position in describe(*args, **kwargs):
                tensors += (_as_tensor(found[position]),)
            return tensors

        def timestamp(*args, **kwargs):
            return ops.stop_gradient(op(*operands(*args, **kwargs))).reshape(())

        def statement(*args, **kwargs):
            # Only a call that stands alone is kept for its side effect.
            op(*operands(*args, **kwargs))

        return {"describe": describe, TIMESTAMP: timestamp}.get(function.__name__, statement)


def _outline(value):
    """The structure of `value` as a constant, which also says what is known of each leaf."""
    if isinstance(value, dict):
        return "dict", tuple(value.keys()), _outline(tuple(value.values()))
    if not isinstance(value, (list, tuple)):
        return "leaf", isinstance(value, mindspore.Tensor), functional.isconstant(value)
    kind = "list" if isinstance(value, list) else "tuple"
    if functional.is_sequence_shape_unknown(value):
        return "unsized", kind, _outline(value[0])
    items = ()
    for each in value:
        items += (_outline(each),)
    return "sequence", kind, items


def _leaves(value):
    if isinstance(value, dict):
        return _leaves(tuple(value.values()))
    if not isinstance(value, (list, tuple)):
        return (value,)
    if functional.is_sequence_shape_unknown(value):
        return _leaves(value[0])
    found = ()
    for each in value:
        found += _leaves(each)
    return found


def _as_tensor(value):
    if isinstance(value, bool):
        return ops.scalar_to_tensor(value, mindspore.bool_)
    if isinstance(value, int):
        return ops.scalar_to_tensor(value, mindspore.int64)
    if isinstance(value, float):
        return ops.scalar_to_tensor(value, mindspore.float32)
    if value.dtype == mindspore.bfloat16:
        return value.astype(mindspore.float32)
    return value


class _Plan(ops.PrimitiveWithInfer):  # type: ignore[misc]
    """Prepares `op` for one call. It folds to the positions of the operands, or to a description."""

    def __init__(self, function: Callable[..., Any], callback: Callback) -> None:
        super().__init__("NbdisplayPlan")
        self.set_const_prim(True)
        self.add_prim_attr("constexpr_prim", True)
        self.add_prim_attr("forbid_reuse_result", True)
        self.function = function
        self.text = ""
        self.dtypes: list[str] = []

        def debug_op(_: Any, *values: Any) -> Any:
            # A tensor of rank 0 arrives as a Python number.
            return np.array([callback(self.text, list(map(np.asarray, values, self.dtypes)))])

        self.op = ops.Custom(debug_op, (1,), mindspore.float64, "pyfunc")
        self.op.add_prim_attr("side_effect_io", True)

    def __infer__(self, outline: dict[str, Any], *found: dict[str, Any]) -> dict[str, Any]:
        args, kwargs = _stand_in(outline["value"], enumerate(found))
        rehearsal = Rehearsal(_position(), self)
        result = rehearsal.run(self.function, args, kwargs)
        if call := rehearsal.call:
            if any(length < 0 for each in rehearsal.operands for length in found[each]["shape"]):
                raise TypeError(
                    f"{call.op} cannot take a tensor of dynamic shape, which MindSpore does not hand to "
                    "Python: pass something of a fixed shape, such as its sum()"
                )
            slots = [each for each in leaves(call.values) if isinstance(each, Slot)]
            self.text, self.dtypes = (
                call.encode(),
                [each.dtype.replace("bfloat16", "float32") for each in slots],
            )
            self.op.add_prim_attr(ATTRIBUTE, self.text)
            self.op.add_prim_attr("inputs_num", 1 + len(slots))
            result = rehearsal.operands
        return {"dtype": None, "shape": None, "value": result}


def _stand_in(outline: Any, found: Iterator[tuple[int, dict[str, Any]]]) -> Any:
    tag, first, second = outline
    if tag == "dict":
        return dict(zip(first, _stand_in(second, found)))
    if tag == "unsized":
        return Unsized(first, _stand_in(second, found))
    if tag == "sequence":
        items = [_stand_in(each, found) for each in second]
        return items if first == "list" else tuple(items)
    position, leaf = next(found)
    if first and second:
        return Symbol(read_tensor(leaf["value"]), position)
    if first:
        shape = None if -2 in leaf["shape"] else tuple(None if n < 0 else n for n in leaf["shape"])
        return Symbol(
            Tensor("", shape, str(leaf["dtype"].element_type()).lower(), absence="traced"), position
        )
    if not second and isinstance(leaf["dtype"], native_types.Number):
        return Symbol(Tensor("", (), str(leaf["dtype"]).lower(), absence="traced"), position, is_number=True)
    return leaf["value"]


def _forgotten(value: Any) -> Any:
    """`mutable` keeps only the types."""
    if isinstance(value, dict):
        return {key: _forgotten(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        items = [_forgotten(each) for each in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, mindspore.Tensor):
        tensor = read_tensor(value)
        return Symbol(Tensor(tensor.kind, tensor.shape, tensor.dtype, absence="abstract"), value)
    return Symbol(Tensor("", (), "", absence="abstract"), value, is_number=True)


def _position() -> Position:
    """The call that is being compiled. MindSpore tells this only in an error, so provoke one."""
    # With each error it dumps the graph, by default into the working directory.
    usual, frames = os.environ.get(_DUMP_FOLDER), []
    with tempfile.TemporaryDirectory() as os.environ[_DUMP_FOLDER]:
        try:
            native_types.Int(7)
        except RuntimeError as error:
            frames = [each for each in _FRAME.findall(str(error)) if is_user_file(each[0])]
        finally:
            del os.environ[_DUMP_FOLDER]
            os.environ.update({} if usual is None else {_DUMP_FOLDER: usual})
    file, line, column = frames[-1] if frames else ("<graph>", 0, 0)
    return Position(file, int(line), int(column))
