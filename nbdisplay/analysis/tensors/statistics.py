"""One pass over a tensor's pieces that gives its exact statistics."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...model.summary import NAN, NEGINF, POSINF, Moments, Occurrences, Partial, Summary
from ...model.tensor import Array, Engine, Index, Piece, Tensor, Values
from . import distribution, moments

AUTO_LIMIT = 2**30
"""The values that one display scans, unless asked for more."""

SCAN_OVERHEAD = 2**16
"""The values that could be scanned in the time that starting a scan takes."""
_STRETCH = 2**15

Progress = Callable[[float], None]

_NONFINITE: dict[str, Callable[[Any], Any]] = {
    NAN: lambda values: values != values,
    POSINF: lambda values: values == math.inf,
    NEGINF: lambda values: values == -math.inf,
}


class Scanner:
    """Summarizes the tensors of one display, within the work that the `stats` option allows."""

    def __init__(self, stats: bool | str, progress: Progress | None = None) -> None:
        self.stats = stats
        self.progress = progress
        self.allowance = AUTO_LIMIT

    def summarize(self, tensor: Tensor) -> Summary | None:
        """None if the tensor has no numbers, or may not be scanned."""
        return summarize(tensor, self.progress) if self._pay_for(tensor) else None

    def summarize_all(self, tensors: Sequence[Tensor]) -> list[Summary | None]:
        """The small are paid for first, so that one giant does not leave many unscanned."""
        costs = {tensor: tensor.values.cost if tensor.values else 0 for tensor in tensors}
        paid = [tensor for tensor in sorted(costs, key=costs.__getitem__) if self._pay_for(tensor)]
        total, before = sum(costs[tensor] for tensor in paid), 0
        summaries = {}

        def report(share: float) -> None:
            if self.progress and total:
                self.progress((before + share * costs[tensor]) / total)

        for tensor in paid:
            summaries[tensor] = summarize(tensor, report)
            before += costs[tensor]
        return [summaries.get(tensor) for tensor in tensors]

    def _pay_for(self, tensor: Tensor) -> bool:
        values = tensor.values
        if values is None or not values.numeric or self.stats is False:
            return False
        if self.stats == "auto":
            if values.place not in ("memory", "device") or values.cost > self.allowance:
                return False
            self.allowance -= values.cost
        return True


def summarize(tensor: Tensor, progress: Progress | None = None) -> Summary:
    summary = Summary(tensor.shape, tensor.dtype)
    values, shape = tensor.values, tensor.shape
    if values is None or shape is None or not values.numeric:
        return summary
    step = distribution.sample_step(values.cost)
    found = Partial()
    for done, batch in values.scan(partial(scan_pieces, step=step)):
        found = merge([found, batch])
        if progress:
            progress(done)

    repeat = math.prod([shape[axis] for axis in values.repeated_axes])
    summary.nonfinite = {
        kind: Occurrences(found.nonfinite[kind].number * repeat, found.nonfinite[kind].first)
        for kind in _NONFINITE
        if kind in found.nonfinite
    }
    summary.nans = sum(each.number for kind, each in summary.nonfinite.items() if kind == NAN)
    summary.infs = sum(each.number for each in summary.nonfinite.values()) - summary.nans
    summary.first_nonfinite = min((each.first for each in summary.nonfinite.values()), default=None)
    summary.masked, summary.zeros = found.masked * repeat, 0
    total = _with_implicit_zeros(found.moments, values)
    if total is not None:
        summary.finite, summary.zeros = total.size * repeat, total.zeros * repeat
        summary.min, summary.max, summary.std = total.min, total.max, total.std
        summary.mean = total.base + total.offset
    if found.moments is not None:
        distribution.describe(summary, found, values, step, repeat)
    return summary


def _with_implicit_zeros(stored: Moments | None, values: Values) -> Moments | None:
    if not values.implicit_zeros:
        return stored
    zero = type(stored.min)(0) if stored else 0
    zeros = Moments(values.implicit_zeros, zero, zero, zero, 0.0, 0.0, values.implicit_zeros)
    return moments.merge([stored, zeros]) if stored else zeros


def merge(parts: Sequence[Partial]) -> Partial:
    merged = Partial()
    for part in parts:
        merged.masked += part.masked
        merged.sample += part.sample
        merged.extremes += part.extremes
        for kind, each in part.nonfinite.items():
            _note(merged, kind, each)
    measured = [part.moments for part in parts if part.moments]
    merged.moments = moments.merge(measured) if measured else None
    merged.extremes = distribution.thinned(merged.extremes)
    return merged


def _note(found: Partial, kind: str, more: Occurrences) -> None:
    if known := found.nonfinite.get(kind):
        more = Occurrences(known.number + more.number, min(known.first, more.first))
    found.nonfinite[kind] = more


def scan_pieces(pieces: Iterable[Piece], step: int) -> Partial:
    """Measure some pieces, and sample every `step`-th value."""
    found = Partial()
    measured = []
    with np.errstate(all="ignore"):
        for piece in pieces:
            if part := _measure(piece, step, found):
                measured.append(part)
    found.moments = moments.merge(measured) if measured else None
    return found


def _measure(piece: Piece, step: int, found: Partial) -> Moments | None:
    if piece.engine:
        return _measure_on_device(piece, piece.engine, step, found)
    box = distribution.real_valued(piece.values)
    flat = box.ravel("K") if piece.mask is None else box[~piece.mask]
    found.masked += box.size - flat.size
    if not flat.size:
        return None
    if flat.dtype.kind == "b":
        return moments.of_flags(flat.size, int(np.count_nonzero(flat)))
    ends = _ends(flat)
    if flat.dtype.kind == "f" and any(end - end for end in ends):
        flat = _set_aside_nonfinite(piece, box, flat, found)
        if not flat.size:
            return None
        ends = _ends(flat)
    found.extremes += ends
    found.sample.append(flat[hash(piece.origin) % step :: step].copy())
    return moments.measure(flat, min(ends), max(ends))


def _ends(flat: Array) -> list[Any]:
    """The least and the greatest of each stretch, which also tell the histogram of its tails."""
    starts = np.arange(0, flat.size, _STRETCH)
    return [*np.minimum.reduceat(flat, starts).tolist(), *np.maximum.reduceat(flat, starts).tolist()]


def _measure_on_device(piece: Piece, engine: Engine, step: int, found: Partial) -> Moments | None:
    """Only scalars and the sample come to the host."""
    flat = piece.values.reshape([-1])
    if engine.kind == "b":
        return moments.of_flags(flat.shape[0], int(flat.sum()))
    flat = engine.abs(flat) if engine.kind == "c" else flat
    if engine.kind in "fc" and not (finite := engine.abs(flat) < math.inf).all():
        for kind, test in _NONFINITE.items():
            hits = test(flat)
            if number := int(hits.sum()):
                _note(
                    found, kind, Occurrences(number, piece.index_of(int(engine.cast(hits, "int32").argmax())))
                )
        flat = flat[finite]
    if not flat.shape[0]:
        return None
    found.sample.append(engine.to_host(flat[hash(piece.origin) % min(step, flat.shape[0]) :: step]))
    measured = moments.measure_on_device(flat, engine)
    found.extremes += (measured.min, measured.max)
    return measured


def _first_place(piece: Piece, box: Array, test: Callable[[Any], Any], first_in_memory: int) -> Index:
    if piece.mask is None and box.flags.c_contiguous:
        return piece.index_of(first_in_memory)
    return piece.index_of(int((test(box) if piece.mask is None else test(box) & ~piece.mask).argmax()))


def _set_aside_nonfinite(piece: Piece, box: Array, flat: Array, found: Partial) -> Array:
    finite = np.isfinite(flat)
    holes = np.flatnonzero(~finite)
    bad = flat[holes]
    for kind, test in _NONFINITE.items():
        hits = test(bad)
        number = int(np.count_nonzero(hits))
        if not number:
            continue
        known = found.nonfinite.get(kind)
        if known and piece.coords is None and known.first < piece.origin:
            first = known.first
        else:
            first = _first_place(piece, box, test, int(holes[hits.argmax()]))
        _note(found, kind, Occurrences(number, first))
    # Order does not matter, so the last values fill the holes: far quicker than closing each gap.
    size = flat.size - holes.size
    kept = flat[:size].copy()
    kept[holes[: holes.searchsorted(size)]] = flat[size:][finite[size:]]
    return kept
