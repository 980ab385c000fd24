"""JAX's jaxprs. A body that many equations share is read once."""

import enum
import re
from collections import deque
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import jax
import numpy as np

# `jax.extend.core` has the same classes, but importing it would slow down the first array shown.
from jax._src import core

from ...model.program import (
    POSITIONAL,
    TENSOR,
    Block,
    Float32,
    Literal,
    Operator,
    Program,
    Variable,
    Verbatim,
)
from ...model.tensor import Tensor
from .. import Adapter
from ..numpy import read_array as read_numpy_array
from ..shared.debug_calls import as_written
from ..shared.name_scopes import scope_by_parameters
from ..shared.spelling import Names, spelled
from .provenance import Origin, origin_of, scope_by_function, settle_phases
from .tensors import read_array

_PLAIN = frozenset({bool, int, float, str, type(None)})
_VAR, _DROPPED = core.Var, core.DropVar
_BODIES = (core.Jaxpr, core.ClosedJaxpr)
_WEIGHTS = re.compile(r"(\w+\.)?(\w+_)?(params?|parameters|weights|variables|theta|model)(\.|$)")
_KEY = re.compile(r"\[['\"]?([\w/-]+)['\"]?\]")
# Names, and the rules for derivatives, which do not affect what the equation itself computes.
_BOOKKEEPING = frozenset({"name", "jvp_jaxpr_fun", "fwd_jaxpr_thunk", "bwd", "out_trees"})
# What the output's type already says.
_IMPLIED = frozenset({"shape", "new_sizes", "new_dtype", "dtype", "preferred_element_type"})
_DEFAULTS = {
    "weak_type": False, "keep_unused": False, "inline": False, "symbolic_zeros": False, "reverse": False,
    "unroll": 1, "num_consts": 0, "cond_nconsts": 0, "body_nconsts": 0, "prevent_cse": True,
    "differentiated": False, "unique_indices": False, "indices_are_sorted": False,
    "ctx_mesh": "Mesh(axis_sizes=(), axis_names=())",
}  # fmt: skip
_PER_OPERAND = {
    "in_shardings": "UnspecifiedValue", "out_shardings": "UnspecifiedValue", "in_layouts": None,
    "out_layouts": None, "donated_invars": False, "linear": False,
}  # fmt: skip
_MAY_BE_QUIET = _BOOKKEEPING | _IMPLIED | set(_DEFAULTS) | set(_PER_OPERAND)
_NONE: frozenset[str] = frozenset()


class Body(NamedTuple):
    """What one jaxpr became. Each has maps of its own, since jaxprs may share equations and variables."""

    jaxpr: Any
    block: Block
    variables: dict[Any, Variable]

    @property
    def operators(self) -> dict[Any, Operator]:
        return dict(zip(self.jaxpr.eqns, self.block.ops))


class Reader:
    def __init__(self, source: Any, weights: Mapping[int, str] | None = None) -> None:
        """`weights` names the constants that are a model's own arrays, by their ids."""
        jaxpr, _ = opened(source)
        self._weights = weights or {}
        self.program = Program(jaxpr.debug_info.func_name, "jaxpr")
        if not self.program.name.isidentifier():
            self.program.name = "Program"
        self._bodies: dict[tuple[Any, ...], Body] = {}
        self._literals: dict[tuple[int, bytes], Any] = {}
        self._names = Names()
        self._types: dict[int, tuple[Any, str | None, str]] = {}
        self._converted: dict[int, Any] = {}
        self._settings: dict[tuple[Any, ...], Operator] = {}
        self._with_params: set[str] = set()
        self._numbered = map("%{}".format, count())
        # No recursion: jaxprs may nest deeper than Python's stack.
        self._pending: deque[tuple[Body, Sequence[Any], Operator | None]] = deque()
        self._nest(source, None, None, "")
        while self._pending:
            self._fill(*self._pending.popleft())
        # Every op that prints has parameters.
        as_written(self.program, types=self._with_params)

    def body(self, source: Any) -> Body:
        """The reading of the Jaxpr or ClosedJaxpr that was given, or of one in an equation's parameters."""
        return self._bodies[body_key(source)]

    def _nest(self, source: Any, parent: Block | None, owner: Operator | None, label: str) -> Block:
        key = body_key(source)
        if key not in self._bodies:
            jaxpr, consts = opened(source)
            block = self.program.add_block(parent, label) if parent else self.program.blocks[0]
            self._bodies[key] = Body(jaxpr, block, {})
            self._pending.append((self._bodies[key], consts, owner))
        return self._bodies[key].block

    def _fill(self, body: Body, consts: Sequence[Any], owner: Operator | None) -> None:
        jaxpr, block, _ = body
        names = () if owner else jaxpr.debug_info.arg_names or ()
        for position, var in enumerate(jaxpr.invars):
            name = _KEY.sub(r".\1", names[position] or "") if len(names) == len(jaxpr.invars) else ""
            block.args.append(value := self._declare(var, body, name and self._names.claim(name)))
            value.is_parameter = value.trainable = value.persistable = bool(_WEIGHTS.match(name))
        for position, var in enumerate(jaxpr.constvars):
            weight = self._weights.get(id(consts[position]), "") if consts else ""
            value = self._declare(var, body, self._names.claim(weight or f"const_{position}"))
            value.persistable, value.is_constant = True, not weight
            value.is_parameter = value.trainable = bool(weight) and "float" in (value.dtype or "")
            value.data = tensor_of(consts[position]) if consts else None

        origins = self._read_equations(body)
        block.results = [self._atom(var, body) for var in jaxpr.outvars]

        if any(phase for _, _, _, phase in origins):
            settle_phases(block.ops)
        if not any(scope for _, _, scope, _ in origins) and not (owner and owner.scope):
            scope_by_function(block.ops, [callstack for callstack, *_ in origins])
            if not owner and any(value.is_parameter for value in block.args):
                scope_by_parameters(block.ops, skipped=1)
        if owner:
            for op in block.ops:
                # The ops of JAX's own functions have no frame of the user's but that of their call.
                op.source = op.source or owner.source
                op.scope = ".".join(filter(None, (owner.scope, op.scope)))

    def _read_equations(self, body: Body) -> list[Origin]:
        """Returns the distinct origins. The speed of a long jaxpr depends on this loop."""
        jaxpr, block, variables = body
        declare, settings = self._declare, self._settings
        # The ops of a loop or a layer share their tracebacks and name stacks.
        origins: dict[tuple[Any, Any], Origin] = {}
        for eqn in jaxpr.eqns:
            operands = []
            for var in eqn.invars:
                operands.append(variables[var] if type(var) is _VAR else self._atom(var, body))
            made = []
            for var in eqn.outvars:
                made.append(None if type(var) is _DROPPED else declare(var, body))
            info = eqn.source_info
            where = info.traceback, info.name_stack.stack
            callstack, source, scope, phase = origins.get(where) or origins.setdefault(
                where, origin_of(*where)
            )
            kind, params = eqn.primitive.name, eqn.params
            op = Operator(
                kind, {POSITIONAL: operands}, {POSITIONAL: made}, {}, scope, source, callstack,
                (), "", phase, _NONE, True,
            )  # fmt: skip
            block.ops.append(op)
            if not params:
                continue
            try:
                like = settings.setdefault(
                    (kind, id(var.aval) if made else None, *params, *params.values()), op
                )
            except TypeError:  # A parameter that has no hash.
                like = op
            if like is op or like.blocks:
                self._read_params(params, op, block)
            else:
                op.attrs, op.bookkeeping = like.attrs.copy(), like.bookkeeping
        return list(origins.values())

    def _declare(self, var: Any, body: Body, name: str = "") -> Variable:
        name, aval = name or next(self._numbered), var.aval
        kind = self._types.get(id(aval)) or self._types.setdefault(id(aval), _type_of(aval))
        variable = body.variables[var] = body.block.vars[name] = Variable(name, kind[0], kind[1], kind[2])
        return variable

    def _atom(self, atom: Any, body: Body) -> Any:
        if type(atom) is not core.Literal:
            return body.variables[atom]
        value, aval = atom.val, atom.aval
        if not isinstance(value, np.ndarray) or value.ndim:
            return _literal(value, aval)
        key = (id(aval), value.tobytes())
        return self._literals.get(key) or self._literals.setdefault(key, _literal(value, aval))

    def _read_params(self, params: dict[str, Any], op: Operator, block: Block) -> None:
        self._with_params.add(op.type)
        attrs = op.attrs = dict(params)
        for name, value in params.items():
            if type(value) in _PLAIN:
                continue
            if name == "jaxprs" and hasattr(value, "_fields"):
                del attrs[name]
                attrs |= {role: self._param(each, role, op, block) for role, each in value._asdict().items()}
            else:
                attrs[name] = self._param(value, name, op, block)
        if not _MAY_BE_QUIET.isdisjoint(attrs):
            op.bookkeeping = _shared(tuple([name for name in attrs if _is_quiet(name, op)]))
        if op.blocks and isinstance(attrs.get("name"), str):
            op.blocks[0].label = op.blocks[0].label or attrs["name"]
        elif "name" in attrs:
            op.bookkeeping -= {"name"}

    def _param(self, value: Any, name: str, op: Operator, block: Block) -> Any:
        if type(value) in _PLAIN or (type(value) is tuple and _PLAIN.issuperset(map(type, value))):
            return value
        if isinstance(value, _BODIES):
            role = f"case {len(op.blocks)}" if name == "branches" else name.removesuffix("jaxpr").rstrip("_")
            op.blocks = [*op.blocks, self._nest(value, block, op, "" if role == "call" else role)]
            return op.blocks[-1]
        if type(value).__name__ == "PRNGImpl":
            return Verbatim(value.name)
        if isinstance(value, tuple | list):
            parts = [self._param(each, name, op, block) for each in value]
            if hasattr(value, "_fields"):
                return {field: part for field, part in zip(value._fields, parts) if part != ()}
            return tuple(parts)
        if id(value) not in self._converted:
            self._converted[id(value)] = _constant(value)
        return self._converted[id(value)]


def opened(source: Any) -> tuple[Any, Sequence[Any]]:
    return (source.jaxpr, source.consts) if isinstance(source, core.ClosedJaxpr) else (source, ())


def body_key(source: Any) -> tuple[Any, ...]:
    jaxpr, consts = opened(source)
    return jaxpr, *map(id, consts)


def _type_of(aval: Any) -> tuple[Any, str | None, str]:
    if not hasattr(aval, "shape") or not hasattr(aval, "dtype"):
        return None, None, aval.str_short()
    shape = tuple([dim if type(dim) is int else str(dim) for dim in aval.shape])
    return shape, _dtype_name(aval.dtype), "Ref" if hasattr(aval, "inner_aval") else TENSOR


@cache
def _dtype_name(dtype: Any) -> str:
    return "float0" if dtype == jax.dtypes.float0 else str(dtype)


@cache
def _shared(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(names)


def tensor_of(value: Any) -> Tensor | None:
    if isinstance(value, jax.Array | jax.core.Tracer):
        return read_array(value)
    return None if isinstance(value, jax.Ref) else read_numpy_array(np.asarray(value))


def _literal(value: Any, aval: Any) -> Any:
    dtype = _dtype_name(aval.dtype)
    if aval.shape or dtype.startswith(("key", "float0")):
        return tensor_of(value)
    number = np.asarray(value).item()
    return Literal(Float32(number) if dtype == "float32" else number, dtype)


def _constant(value: Any) -> Any:
    if isinstance(value, np.dtype):
        return Verbatim(_dtype_name(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, enum.Enum):
        return Verbatim(value.name)
    if isinstance(value, np.ndarray | jax.Array):
        return tensor_of(value)
    # JAX wraps the user's derivative rules and callbacks.
    return spelled(value.f if type(value).__name__ == "WrappedFun" else value)


def _is_quiet(name: str, op: Operator) -> bool:
    """Whether a parameter tells nothing: it is a name, has its default, or repeats the output's type."""
    value = op.attrs[name]
    if name in _IMPLIED:
        made = op.outputs[POSITIONAL]
        return len(made) == 1 and made[0] is not None and value in (made[0].shape, made[0].dtype)
    if name in _PER_OPERAND:
        return type(value) is tuple and all(each == _PER_OPERAND[name] for each in value)
    return name in _BOOKKEEPING or (name in _DEFAULTS and value == _DEFAULTS[name])


_PROGRAM = Adapter("programs", lambda source: Reader(source).program)
ADAPTERS = {
    core.Jaxpr: _PROGRAM,
    core.ClosedJaxpr: _PROGRAM,
    jax.stages.Traced: Adapter("programs", lambda traced: Reader(traced.jaxpr).program),
}
