"""Hosts the debug ops in JAX, as one primitive with an ordered effect.

`jax.debug.callback` would not do. Unordered, XLA shuffles the calls. Ordered, it refuses to compile for
several devices. And it cannot return the time.
"""

import logging
import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import callback, core, dispatch, effects
from jax.interpreters import ad, batching, mlir, partial_eval

from ...model.debug import TIMESTAMP, Call, Symbol, decode
from ...model.tensor import Tensor
from ..shared.debug_host import Callback, DebugHost
from .tensors import read_array

_Mapped = tuple[tuple[bool, ...], ...]
"""For each enclosing vmap, outermost first: which operands have its axis in front."""


class _Effect(effects.Effect):  # type: ignore[misc]
    def __str__(self) -> str:
        return "NbdisplayDebug"


_EFFECT = _Effect()
for _allowed in (
    effects.ordered_effects,
    effects.shardable_ordered_effects,
    effects.lowerable_effects,
    effects.control_flow_allowed_effects,
    effects.remat_allowed_effects,
    effects.custom_derivatives_allowed_effects,
    effects.partial_eval_kept_effects,
):
    _allowed.add_type(_Effect)


class Host(DebugHost):
    def __init__(self, callback: Callback) -> None:
        super().__init__(callback)
        self.primitive = primitive = core.Primitive("nbdisplay_debug")
        primitive.multiple_results = True
        primitive.def_impl(self._run_eagerly)
        primitive.def_effectful_abstract_eval(_abstract)
        mlir.register_lowering(primitive, self._lower, cacheable=False)
        batching.primitive_batchers[primitive] = self._batch
        partial_eval.custom_partial_eval_rules[primitive] = self._split
        ad.primitive_jvps[primitive] = lambda primals, _, **params: (primitive.bind(*primals, **params), [])
        ad.primitive_transposes[primitive] = lambda _, *operands, **params: [None] * len(operands)

    def symbol(self, value: Any) -> Symbol | None:
        if core.is_symbolic_dim(value):
            return Symbol(Tensor("", (), "", absence="traced"), value, is_number=True)
        if not isinstance(value, jax.Array) or value.dtype == jax.dtypes.float0:
            return None
        # A random key has no numbers to show.
        return None if jnp.issubdtype(value.dtype, jax.dtypes.extended) else Symbol(read_array(value), value)

    def is_compiling(self) -> bool:
        trace = core.trace_ctx.trace
        while trace is not None and type(trace).__name__ != "DynamicJaxprTrace":
            trace = getattr(trace, "parent_trace", None)
        return trace is not None

    def stage(self, call: Call, operands: Sequence[Any]) -> Any:
        if call.op == TIMESTAMP and not jax.config.jax_enable_x64:
            raise TypeError(
                "a compiled timestamp() needs float64, since float32 counts today's time in steps of 128 s: "
                'call jax.config.update("jax_enable_x64", True), or compile and run under jax.enable_x64()'
            )
        results = self.primitive.bind(*operands, call=call.encode(), mapped=())
        return results[0] if results else None

    def wait(self) -> None:
        if token := dispatch.runtime_tokens.current_tokens.get(_EFFECT):
            # A failure was logged when it happened.
            with suppress(jax.errors.JaxRuntimeError):
                token.block_until_ready()

    def _run(self, operands: Sequence[Any], call: str, mapped: _Mapped) -> list[Any]:
        if not mapped:
            now = self.callback(call, operands)
            # The bits of the time: on this thread JAX may narrow a float64, whatever the caller enabled.
            return [np.array([now]).view(np.uint32)] if _is_timestamp(call) else []
        for index in range(len(operands[mapped[0].index(True)])):
            row = [each[index, ...] if is_mapped else each for each, is_mapped in zip(operands, mapped[0])]
            self._run(row, call, mapped[1:])
        return []

    def _run_eagerly(self, *operands: Any, call: str, mapped: _Mapped) -> list[Any]:
        bits = self._run([np.asarray(each) for each in operands], call, mapped)
        return [_from_bits(each) for each in bits]

    def _batch(self, operands: Any, axes: Any, *, call: str, mapped: _Mapped) -> tuple[list[Any], list[Any]]:
        """The callback loops over the axis, so the program does not grow with the batch."""
        moved = [each if axis is None else jnp.moveaxis(each, axis, 0) for each, axis in zip(operands, axes)]
        self.primitive.bind(*moved, call=call, mapped=(tuple(axis is not None for axis in axes), *mapped))
        return [], []

    def _split(self, trace: Any, *operands: Any, **params: Any) -> Any:
        """Under `grad`, a scan moves what is the same at each step out of its loop. This op must stay."""
        if any(frame.f_code.co_name == "_scan_known_hoisting" for frame, _ in traceback.walk_stack(None)):
            operands = (*operands, trace.instantiate_const(trace.new_const(np.False_)))
        return trace.default_process_primitive(self.primitive, operands, params)

    def _lower(self, context: Any, *operands: Any, call: str, mapped: _Mapped) -> Any:
        caller, tokens = threading.current_thread(), vars(dispatch.runtime_tokens)

        def run(*values: Any) -> list[Any]:
            try:
                return self._run([np.asarray(each) for each in values], call, mapped)
            except Exception as error:
                if threading.current_thread() is not caller:
                    # The caller has gone on, and learns of this only if it uses the results.
                    logging.getLogger("nbdisplay.debug").error("%s", error)
                    tokens["current_tokens"] = _Tokens(tokens["current_tokens"])
                raise

        bits = [core.ShapedArray((2,), np.uint32)] * len(context.avals_out)
        results, token, _ = callback.emit_python_callback(
            context.replace(avals_out=bits),
            run,
            context.tokens_in.get(_EFFECT),
            list(operands),
            context.avals_in,
            bits,
            has_side_effect=True,
            sharding=callback._callback_op_sharding(context.module_context.axis_context, None, bits),
        )
        context.set_tokens_out(context.tokens_in.update_tokens(mlir.TokenSet({_EFFECT: token})))
        if not results:
            return []
        plain = context.replace(avals_in=bits, tokens_in=mlir.TokenSet(), tokens_out=None, primitive=None)
        return mlir.lower_fun(_from_bits, multiple_results=False)(plain, *results)


def _is_timestamp(call: str) -> bool:
    return decode(call).op == TIMESTAMP


def _from_bits(bits: Any) -> Any:
    return jax.lax.bitcast_convert_type(bits, np.float64)


def _abstract(*operands: Any, call: str, mapped: _Mapped) -> tuple[list[Any], set[Any]]:
    return [core.ShapedArray((), np.float64)] if _is_timestamp(call) else [], {_EFFECT}


class _Tokens(dict[Any, Any]):
    """Each run waits for a token from the one before. A failed run's would fail every later run too."""

    def get(self, effect: Any, default: Any = None) -> Any:
        self._drop_failed()
        return super().get(effect, default)

    def values(self) -> Any:
        self._drop_failed()
        return super().values()

    def _drop_failed(self) -> None:
        for effect, token in list(self.items()):
            try:
                token.block_until_ready()
            except jax.errors.JaxRuntimeError:
                del self[effect]
