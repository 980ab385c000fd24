"""Programs: blocks of ops over values, and the builder for them.

Values have identity, blocks nest and take arguments, and one block may be the body of many ops.
The builder methods check their arguments; adapters call the constructors, which do not.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

from .displayable import Code
from .source import Frame

if TYPE_CHECKING:
    from .tensor import Tensor

Dim = int | str | None
"""A number, a symbol, or unknown."""

POSITIONAL = ""
"""The one slot of an op whose operands have no names."""

TENSOR = "DENSE_TENSOR"
_RECORDED_FRAMES = 8


class Verbatim(str):
    """Code that is shown without quotes, such as a dtype or a device."""

    __slots__ = ()


class Float32(float):
    """A number stored in single precision: 0.9, though it widens to 0.8999999761581421."""

    __slots__ = ()


class Enumerated(int):
    """A number that stands for a name, such as a dtype code."""

    name: str


class Literal(NamedTuple):
    """A constant operand with a type of its own."""

    value: Any
    dtype: str


@dataclass(slots=True, eq=False, repr=False)
class Variable(Code):
    """A value. `shape` is None if the rank is unknown; `dtype` is None if `type` says it all."""

    name: str
    shape: tuple[Dim, ...] | None = None
    dtype: str | None = None
    type: str = TENSOR
    persistable: bool = False
    is_parameter: bool = False
    trainable: bool | None = False
    """None if the format does not record it."""
    stop_gradient: bool | None = None
    data: Tensor | None = None
    attrs: Mapping[str, Any] | None = None
    members: tuple[Variable, ...] | None = None
    """The types of its parts, if it is a tuple."""
    is_constant: bool = False
    """Whether its `data` is part of the code, as a scale or a target shape is, and not a weight."""

    def __repr__(self) -> str:
        return f"<Variable {self.name}>"


@dataclass(slots=True, eq=False, repr=False)
class Operator(Code):
    """One op. `inputs` and `outputs` map slot names to lists.

    An operand is a Variable, None if it is absent, a constant, or a list, tuple, dict or slice of these.
    """

    type: str
    inputs: dict[str, list[Any]]
    outputs: dict[str, list[Variable | None]]
    attrs: dict[str, Any]
    scope: str = ""
    source: Frame | None = None
    callstack: Sequence[Frame] = ()
    blocks: Sequence[Block] = ()
    label: str = ""
    """A shorter `type`, without the usual dialect or overload."""
    phase: str = ""
    """In a training program: forward, backward or optimizer."""
    bookkeeping: frozenset[str] = frozenset()
    """The attributes that do not affect what it computes."""
    ordered: bool = False
    """Whether the slots are in call order, so that their names go without saying."""
    declares: bool = False
    """Whether it only introduces an input or a parameter."""
    original: Operator | None = None
    """The op as its framework spells it, if it has been rewritten to read as the user's call."""

    def reads(self) -> list[Variable]:
        found: list[Variable] = []
        for operands in self.inputs.values():
            _collect_variables(operands, found)
        return found

    def writes(self) -> list[Variable]:
        return [value for values in self.outputs.values() for value in values if value is not None]

    def __repr__(self) -> str:
        return f"<Operator {self.type}>"


def variables_in(operands: Iterable[Any]) -> list[Variable]:
    found: list[Variable] = []
    _collect_variables(operands, found)
    return found


def _collect_variables(operands: Iterable[Any], found: list[Variable]) -> None:
    for operand in operands:
        kind = type(operand)
        if kind is Variable:
            found.append(operand)
        elif kind is list or kind is tuple:
            _collect_variables(operand, found)
        elif kind is dict:
            _collect_variables(operand.values(), found)
        elif kind is slice:
            _collect_variables((operand.start, operand.stop, operand.step), found)


@dataclass(slots=True, eq=False, repr=False)
class Block(Code):
    """Ops in execution order. `vars` holds every value that belongs here, `args` too."""

    idx: int = 0
    parent: Block | None = None
    vars: dict[str, Variable] = field(default_factory=dict)
    ops: list[Operator] = field(default_factory=list)
    args: list[Variable] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)
    label: str = ""
    """Its name, or its role in the op that runs it, such as `else`."""
    forward_idx: int = -1
    backward_idx: int = -1
    scope_classes: dict[str, str] = field(default_factory=dict)
    """The class of the module at each scope, where that is known."""
    result_names: Sequence[str] = ()
    """What each result is for, such as the buffer that it replaces; empty where nothing is known."""

    @property
    def parent_idx(self) -> int:
        return -1 if self.parent is None else self.parent.idx

    def find_var(self, name: str) -> Variable | None:
        """The variable that `name` means here: this block's, else the nearest enclosing one's."""
        return next((block.vars[name] for block in self._lineage() if name in block.vars), None)

    def var(self, name: str) -> Variable:
        found = self.find_var(name)
        if found is None:
            raise ValueError(f"{name!r} is not declared in block {self.idx} or a block around it")
        return found

    def create_var(
        self,
        name: str,
        shape: Iterable[Dim] | None = None,
        dtype: Any = "float32",
        persistable: bool = False,
        stop_gradient: bool = False,
    ) -> Variable:
        """Declare a variable. In `shape`, -1 or None is unknown and a string is a symbol."""
        if not isinstance(name, str) or not name:
            raise TypeError(f"a variable's name must be a non-empty string, not {name!r}")
        if name in self.vars:
            raise ValueError(f"{name!r} is already declared in block {self.idx}")
        variable = Variable(name, _checked_shape(name, shape), _dtype_name(name, dtype))
        variable.persistable, variable.stop_gradient = bool(persistable), bool(stop_gradient)
        self.vars[name] = variable
        return variable

    def create_parameter(
        self, name: str, shape: Iterable[int], dtype: Any = "float32", trainable: bool = True
    ) -> Variable:
        """Declare a parameter: a persistent variable whose shape is fully known."""
        dims = _checked_shape(name, shape)
        if dims is None or not all(isinstance(dim, int) for dim in dims):
            raise ValueError(f"parameter {name!r} needs a fully known shape, not {shape!r}")
        variable = self.create_var(name, dims, dtype, persistable=True, stop_gradient=not trainable)
        variable.is_parameter, variable.trainable = True, bool(trainable)
        return variable

    def append_op(
        self,
        type: str,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
        scope: str = "",
        source: tuple[str, int] | None = None,
    ) -> Operator:
        """Add an op. A slot takes variables or their names; a Block in `attrs` nests under the op."""
        if not isinstance(type, str) or not type:
            raise TypeError(f"an op's type must be a non-empty string, not {type!r}")
        if not isinstance(scope, str):
            raise TypeError(f"op {type!r}: scope must be a dotted path, not {scope!r}")
        own_attrs = _named(type, "attrs", attrs)
        op = Operator(
            type,
            self._resolve(type, "inputs", inputs),
            self._resolve(type, "outputs", outputs),
            own_attrs,
            scope,
            None if source is None else Frame(*source),
            _caller_frames(),
            blocks_among(own_attrs.values()),
        )
        for body in op.blocks:
            if body.parent is None or [*body._lineage()][-1] is not [*self._lineage()][-1]:
                raise ValueError(f"op {type!r}: block {body.idx} is not a nested block of this program")
        self.ops.append(op)
        return op

    def _lineage(self) -> Iterator[Block]:
        block: Block | None = self
        while block is not None:
            yield block
            block = block.parent

    def _resolve(self, op_type: str, side: str, slots: Mapping[str, Any] | None) -> dict[str, list[Any]]:
        resolved: dict[str, list[Any]] = {}
        for slot, given in _named(op_type, side, slots).items():
            resolved[slot] = []
            for value in given if isinstance(given, list | tuple) else [] if given is None else [given]:
                where = f"op {op_type!r}, {side}[{slot!r}]"
                if not isinstance(value, Variable | str):
                    raise TypeError(f"{where}: expected a Variable or its name, not {value!r}")
                name = value if isinstance(value, str) else value.name
                found = self.find_var(name)
                if found is None:
                    raise ValueError(f"{where}: {name!r} is not declared in block {self.idx} or around it")
                if isinstance(value, Variable) and found is not value:
                    raise ValueError(f"{where}: in block {self.idx}, {name!r} names a different variable")
                resolved[slot].append(found)
        return resolved

    def __repr__(self) -> str:
        return f"<Block {self.idx}: {len(self.ops)} ops>"


class Program(Code):
    """A program. `blocks` lists every block, nested ones too; the first is the entry."""

    __slots__ = ("_current", "blocks", "format", "name")

    def __init__(self, name: str = "Program", format: str = "") -> None:
        self.name = name
        self.format = format
        self.blocks = [Block()]
        self._current = self.blocks[0]

    def global_block(self) -> Block:
        return self.blocks[0]

    def current_block(self) -> Block:
        return self._current

    def add_block(self, parent: Block, label: str = "") -> Block:
        """A new block inside `parent`. The current block stays as it is."""
        block = Block(len(self.blocks), parent, label=label, scope_classes=parent.scope_classes)
        self.blocks.append(block)
        return block

    def create_block(self, label: str = "") -> Block:
        """A new block inside the current one. It is the current block until `rollback`."""
        self._current = self.add_block(self._current, label)
        return self._current

    def rollback(self) -> None:
        if self._current.parent is None:
            raise ValueError("rollback() has no create_block() to undo")
        self._current = self._current.parent

    def __repr__(self) -> str:
        return f"<Program: {len(self.blocks)} blocks, {sum(len(b.ops) for b in self.blocks)} ops>"


def blocks_among(attrs: Iterable[Any]) -> list[Block]:
    """The blocks that attribute values refer to, alone or in lists."""
    found: list[Block] = []
    for value in attrs:
        if isinstance(value, Block):
            found.append(value)
        elif isinstance(value, list | tuple) and value and isinstance(value[0], Block):
            found += [item for item in value if isinstance(item, Block)]
    return found


def _named(op_type: str, what: str, given: Mapping[str, Any] | None) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError(f"op {op_type!r}: {what} must be a dict with string keys, not {given!r}")
    return dict(given)


def _checked_shape(name: str, shape: Any) -> tuple[Dim, ...] | None:
    if shape is None:
        return None
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise TypeError(f"the shape of {name!r} must be a list or None, not {shape!r}")
    dims: list[Dim] = []
    for dim in shape:
        if dim is None or isinstance(dim, str):
            dims.append(dim)
        elif isinstance(dim, Integral) and int(dim) >= -1:
            dims.append(None if dim == -1 else int(dim))
        else:
            raise ValueError(f"the shape of {name!r} holds {dim!r}: use a size, -1, None or a symbol")
    return tuple(dims)


def _dtype_name(name: str, dtype: Any) -> str:
    if isinstance(dtype, str):
        return dtype
    import numpy as np

    try:
        return str(np.dtype(dtype))
    except TypeError:
        raise TypeError(f"the dtype of {name!r} must be a name or a NumPy dtype, not {dtype!r}") from None


def _caller_frames() -> tuple[Frame, ...]:
    frames: list[Frame] = []
    frame = sys._getframe(1).f_back
    while frame is not None and len(frames) < _RECORDED_FRAMES:
        code = frame.f_code
        frames.append(Frame(code.co_filename, frame.f_lineno, code.co_name, None))
        frame = None if code.co_name == "<module>" else frame.f_back
    return tuple(reversed(frames))
