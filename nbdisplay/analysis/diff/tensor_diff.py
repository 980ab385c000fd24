"""Compares two tensors in one pass over their pieces."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...model.detached import described
from ...model.diff import Disagreement, Pair, TensorDiff, Window
from ...model.summary import NAN, POSINF, Occurrences, Summary
from ...model.tensor import Array, Index, Piece, Tensor, Values
from ..tensors.pooling import pool
from ..tensors.statistics import Progress
from .closeness import Gaps, gaps, identical, tolerance_for
from .hints import find_hints
from .pairing import Errors, Pairing

WORST = 5
_WINDOW_SIDE = 5


class Terms(NamedTuple):
    """How to compare."""

    rtol: float | None = None
    atol: float | None = None
    progress: Progress | None = None


def compare_tensors(a: Tensor, b: Tensor, terms: Terms) -> TensorDiff:
    """All but the heatmap, which `add_heatmap` adds."""
    diff = TensorDiff(described(a), described(b), tolerance_for((a.dtype, b.dtype), terms.rtol, terms.atol))
    if a.values is None or b.values is None or a.shape is None or b.shape is None:
        return diff
    left, right = a.values.held(), b.values.held()
    with np.errstate(all="ignore"):
        if a.shape == b.shape:
            pairing = Pairing(left, right, a.shape)
            tally = _Tally(diff, pairing)
            for done, piece, other in pairing:
                tally.add(piece, other)
                if terms.progress:
                    terms.progress(done)
            tally.finish()
        if diff.worst:
            diff.window = _window(diff, left, right)
        if not diff.equal and left.numeric and right.numeric:
            diff.hints = find_hints(left, right, diff)
    return diff


def add_heatmap(diff: TensorDiff, a: Tensor, b: Tensor) -> None:
    """Only where the window does not show all there is."""
    if diff.window is None or diff.window.a.size == a.size:
        return
    assert a.values and b.values and a.shape
    summary = Summary(a.shape, "float64", 0, diff.max_abs_error, finite=1)
    for (kind, _), found in diff.disagreements.items():
        if kind != "masked":
            summary.nonfinite[NAN if kind == "nan" else POSINF] = found
    diff.heatmap = pool(Errors(Pairing(a.values.held(), b.values.held(), a.shape)), summary), summary


class _Tally:
    def __init__(self, diff: TensorDiff, pairing: Pairing) -> None:
        self.diff, self.pairing = diff, pairing
        self.mismatches = 0
        self.ranked: list[tuple[Any, Pair]] = []
        self.corners: list[Sequence[int]] = []
        if pairing.a.numeric and pairing.b.numeric:
            diff.max_abs_error, diff.max_rel_error = 0.0, 0.0

    def add(self, piece: Piece, b: Array) -> None:
        a, diff = piece.values, self.diff
        if identical(a, b):
            return
        found = gaps(a, b)
        at = int(found.error.argmax())
        largest = found.error.flat[at]
        if largest:
            self._note_errors(piece, b, found, at)
        if found.odd is not None and diff.max_abs_error is not None:
            self._note_disagreements(piece, b, found.odd)
        if found.odd is None and largest <= diff.tolerance.atol:
            return
        far = found.beyond(diff.tolerance)
        if number := int(np.count_nonzero(far)):
            self.mismatches += number
            self._note_region(piece, far)
            if found.odd is not None or len(self.ranked) < WORST or largest > self.ranked[-1][0]:
                self._note_worst(piece, b, found, far)

    def _note_errors(self, piece: Piece, b: Array, found: Gaps, at: int) -> None:
        diff = self.diff
        if (error := distance(pair := _pair(piece, b, at))) > diff.max_abs_error:
            diff.max_abs_error, diff.max_abs_index = error, pair.at
        ratios = (found.error if found.error.dtype.kind == "f" else found.error.astype(float)) / found.scale
        at = int(ratios.argmax())
        if not found.scale.flat[at]:
            ratios[found.scale == 0] = 0
            at = int(ratios.argmax())
        if ratios.flat[at]:
            pair = _pair(piece, b, at)
            if (ratio := relative(pair) or 0.0) > (diff.max_rel_error or 0):
                diff.max_rel_error, diff.max_rel_index = ratio, pair.at

    def _note_disagreements(self, piece: Piece, b: Array, odd: Array) -> None:
        masks = [np.ma.getmaskarray(side) for side in (piece.values, b)]
        seen = ~(masks[0] | masks[1])
        sides = [np.ma.getdata(side) for side in (piece.values, b)]
        nans = [np.isnan(side) & seen for side in sides]
        self.diff.shared_nans += int(np.count_nonzero(nans[0] & nans[1])) * self.pairing.repeat
        if not odd.any():
            return
        infs = [np.isinf(side) & seen & ~(nans[0] | nans[1]) for side in sides]
        kinds: dict[Disagreement, Array] = {
            ("nan", "a"): nans[0],
            ("nan", "b"): nans[1],
            ("inf", "a"): infs[0] & ~infs[1],
            ("inf", "b"): infs[1] & ~infs[0],
            ("inf", "both"): infs[0] & infs[1],
            ("masked", "a"): masks[0],
            ("masked", "b"): masks[1],
        }
        for kind, hits in kinds.items():
            if number := int(np.count_nonzero(hits := hits & odd)) * self.pairing.repeat:
                first = _index(piece, int(hits.argmax()))
                known = self.diff.disagreements.get(kind, Occurrences(0, first))
                self.diff.disagreements[kind] = Occurrences(known.number + number, known.first)

    def _note_region(self, piece: Piece, far: Array) -> None:
        if piece.coords is not None:
            spans = list(piece.coords[:, far])
        else:
            axes = set(range(far.ndim))
            spans = [
                np.flatnonzero(far.any(tuple(axes - {axis}))) + start
                for axis, start in enumerate(piece.origin)
            ]
        self.corners += [[int(span.min()) for span in spans], [int(span.max()) for span in spans]]
        self.corners = [[pick(ends) for ends in zip(*self.corners)] for pick in (min, max)]

    def _note_worst(self, piece: Piece, b: Array, found: Gaps, far: Array) -> None:
        if found.odd is not None:
            odd = np.flatnonzero(found.odd)[:WORST].tolist()
            self.ranked += [(math.inf, _pair(piece, b, at)) for at in odd]
            far = far & ~found.odd
        errors = (found.error * far).ravel()
        for _ in range(WORST):
            at = int(errors.argmax())
            if not errors[at]:
                break
            self.ranked.append((distance(pair := _pair(piece, b, at)), pair))
            errors[at] = 0
        self.ranked = sorted(self.ranked, key=lambda each: -each[0])[:WORST]

    def finish(self) -> None:
        diff = self.diff
        diff.mismatches = self.mismatches * self.pairing.repeat
        diff.worst = [pair for _, pair in self.ranked]
        # Errors that tie in single precision were ranked in double.
        for error, pair in self.ranked:
            if diff.max_abs_error is not None and diff.max_abs_error < error < math.inf:
                diff.max_abs_error, diff.max_abs_index = error, pair.at
        if self.mismatches:
            diff.region = [
                range(length) if axis in self.pairing.repeated_axes else range(low, high + 1)
                for axis, (length, low, high) in enumerate(zip(diff.a.shape or (), *self.corners))
            ]


def _index(piece: Piece, position: int) -> Index:
    return piece.index_of(position) if piece.origin or piece.coords is not None else ()


def _pair(piece: Piece, b: Array, position: int) -> Pair:
    where = np.unravel_index(position, b.shape)
    return Pair(_index(piece, position), *(_kept(side[where]) for side in (piece.values, b)))


def _kept(value: Any) -> Any:
    """A value that holds on to no array and no object of the user's."""
    if value is np.ma.masked or isinstance(value, np.number | np.bool_ | np.datetime64 | str | bytes):
        return value
    return value.item() if isinstance(value, np.void) and not value.dtype.hasobject else _Text(repr(value))


class _Text(str):
    __slots__ = ()
    __repr__ = str.__str__


def distance(pair: Pair) -> Any:
    """`|a - b|` of two finite numbers: exact for integers, else in double precision or better."""
    a, b = pair.a.item(), pair.b.item()
    if isinstance(a, int) != isinstance(b, int) and all(x.imag == 0 and x.real % 1 == 0 for x in (a, b)):
        return abs(int(a.real) - int(b.real))
    return math.hypot((a - b).real, (a - b).imag) if isinstance(a - b, complex) else abs(a - b)


def relative(pair: Pair) -> float | None:
    return float(distance(pair) / np.abs(pair.b * np.float64(1))) if pair.b else None


def _window(diff: TensorDiff, a: Values, b: Values) -> Window | None:
    """Along the last two axes that are longer than 1."""
    shape = diff.a.shape
    if not shape or not (a.numeric and b.numeric):
        return None
    long_axes = [axis for axis, length in enumerate(shape) if length > 1][::-1]
    sides = dict(zip(long_axes, (_WINDOW_SIDE, _WINDOW_SIDE) if long_axes[1:] else (2 * _WINDOW_SIDE,)))
    indices = []
    for axis, (length, at) in enumerate(zip(shape, diff.worst[0].at)):
        side = min(sides.get(axis, 1), length)
        start = min(max(at - side // 2, 0), length - side)
        indices.append(range(start, start + side))
    left, right = a.take(indices).copy(), b.take(indices).copy()
    return Window(indices, left, right, gaps(left, right).beyond(diff.tolerance))
