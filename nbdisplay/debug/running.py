"""What the ops do when they run. A framework may call this on any of its threads."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .. import adapters, settings
from ..layout import wording
from ..layout.debug import failure_document, print_document
from ..model.debug import ASSERT, PRINT, Call, Embedded, Site, Slot, decode, map_leaves
from ..model.tensor import Tensor
from ..render.text import render_text
from . import streams

# Only calls with `first_n` are counted, so this grows with the source code and not with the runs.
_runs: Counter[Site] = Counter()
_lock = threading.Lock()


def run_encoded(text: str, operands: Sequence[Any]) -> float:
    """The callback that compiled programs hold."""

    def filled(value: Any) -> Any:
        if not isinstance(value, Slot | Embedded):
            return value
        source = operands[value.position] if isinstance(value, Slot) else value.array
        match = adapters.find(type(source))
        assert match is not None
        tensor = match.adapter.read(source)
        # A host may have widened it on the way here.
        return replace(tensor, dtype=value.dtype) if value.dtype not in ("", tensor.dtype) else tensor

    return run(decode(text), filled)


def run(call: Call, tensor_for: Callable[[Any], Any]) -> float:
    """Do what `call` says, and return the time. Tensors are read only if something is to be shown."""
    if call.op == PRINT and _is_due(call):
        document = print_document(map_leaves(tensor_for, call.values), call.summarize, _options())
        streams.write(document, call.output_stream, call.site)
    elif call.op == ASSERT and not _holds(tensor_for(call.values[0])):
        data = map_leaves(tensor_for, call.values[1:])
        raise AssertionError(render_text(failure_document(call.site, data, call.summarize, _options())))
    return time.time()


def _options() -> settings.Options:
    return settings.Options(**settings.chosen({}))


def _is_due(call: Call) -> bool:
    if call.first_n is None:
        return True
    with _lock:
        _runs[call.site] += 1
        return _runs[call.site] <= call.first_n


def check_scalar(condition: Tensor) -> None:
    if any(type(length) is int and length != 1 for length in condition.shape or ()):
        kind = wording.tensor_type(condition.dtype, condition.shape)
        raise ValueError(f"the condition must be a scalar, not {kind}; reduce it with all() or any()")


def _holds(condition: Any) -> bool:
    if not isinstance(condition, Tensor):
        return bool(condition)
    check_scalar(condition)
    # A meta tensor has no value that could be false.
    if condition.absence == "meta":
        return True
    if condition.values is None or condition.shape is None:
        raise ValueError(f"the condition has no value to check: it is {condition.absence or 'a declaration'}")
    return bool(condition.values.take([[0]] * len(condition.shape)))
