"""A tensor as a picture: images if it holds images, else a heatmap of all of it."""

import io
import math
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from ... import document as doc
from ...analysis.tensors import tiling
from ...analysis.tensors.pooling import Pooled, pool
from ...document import Fold, Gallery, Line, Node, Picture
from ...model.summary import NAN, Summary
from ...model.tensor import Array, Values
from .. import wording
from . import statistics
from .numbers import figures

# A palette is a ramp, then these entries.
_LEVELS = 63
_NAN, _INF, _RING, _ABSENT, _GAP = range(_LEVELS, _LEVELS + 5)
_MARKS = [(235, 35, 45, 255), (225, 60, 235, 255), (255, 255, 255, 255), (128, 128, 128, 110), (0, 0, 0, 0)]
_SEQUENTIAL = [
    (60, 10, 90, 255),
    (55, 85, 140, 255),
    (30, 145, 140, 255),
    (95, 200, 100, 255),
    (250, 230, 40, 255),
]
# Translucent near zero, so that it suits a light and a dark page. The hues are those of tinted cells.
_DIVERGING = [
    (230, 110, 10, 255),
    (240, 140, 50, 140),
    (160, 160, 160, 25),
    (80, 145, 245, 140),
    (30, 105, 235, 255),
]
_LARGEST = sys.float_info.max
_FAINT = 0.12
_MARK_PIXELS = 7
_MOST_IMAGES = 16
_SMALLEST_IMAGE = 16
_VALUES = Line([(doc.MUTED, "values")])


def picture(values: Values, summary: Summary, tables: list[Node]) -> list[Node]:
    """The picture, then a fold with the tables of values."""
    assert summary.shape is not None
    channels = _channel_axis(summary.shape, summary.dtype)
    if channels is None or summary.nonfinite or summary.masked or values.implicit_zeros:
        return [*heatmap(pool(values, summary), summary), Fold(_VALUES, lambda: tables, open=True)]
    with np.errstate(all="ignore"):
        return [*_images(values, summary, channels), Fold(_VALUES, lambda: tables)]


def heatmap(pooled: Pooled, summary: Summary) -> list[Node]:
    """The picture and its legend."""
    assert summary.shape is not None
    low, high = (float(min(max(end or 0, -_LARGEST), _LARGEST)) for end in (summary.min, summary.max))
    plan = tiling.plan(summary.shape)
    ends = statistics.range_and_mean(summary, 3) if summary.finite else []
    signed = low < 0 < high
    if signed:
        size = ends[0][1:] if -low > high else ends[1]
        high = max(-low, high)
        low, ends = -high, [f"-{size}", size]
    with np.errstate(all="ignore"):
        unit = max(abs(low), abs(high)) or 1
        start = 0 if signed else low / unit
        shares = np.nan_to_num((pooled.cells / unit - start) / (high / unit - start or 1)).clip(-signed, 1)
        # Where most cells would look like zero, as in attention, the low end gets more of the colours.
        strength = np.abs(shares).mean()
        gamma = 0.25 if strength < _FAINT**2 else 0.5 if strength < _FAINT else 1
        levels = _levels(shares, signed, gamma)
    levels[pooled.absent] = _ABSENT
    levels[np.isinf(pooled.cells)] = _INF
    levels[np.isnan(pooled.cells)] = _NAN
    pixels = _marked(_tiled(levels, plan))
    caption = _caption(summary.shape, plan)
    legend: list[Picture | Line] = [Line([(doc.MUTED, f"{caption} ·")])]
    if summary.finite and summary.min == summary.max:
        legend += [_encoded(np.full((9, 9), 0, np.uint8), signed, ends[0]), Line([(doc.MUTED, ends[0])])]
    elif summary.finite:
        ramp = _encoded(_levels(np.linspace([-signed] * 9, 1, 72).T, signed, gamma), signed, "colour scale")
        legend += [Line([(doc.MUTED, ends[0])]), ramp, Line([(doc.MUTED, ends[1])])]
    kinds = {_NAN if kind == NAN else _INF for kind in summary.nonfinite}
    for level, name in ((_NAN, "NaN"), (_INF, "Inf"), (_ABSENT, "masked")):
        if level in kinds or (level == _ABSENT and pooled.absent.any()):
            legend += [_encoded(np.full((9, 9), level, np.uint8), signed, name), Line([(doc.MUTED, name)])]
    return [Gallery([_encoded(pixels, signed, f"heatmap: {caption}")]), Gallery(legend, tight=True)]


def _levels(shares: Array, signed: bool, gamma: float) -> Array:
    """Places on the ramp, for shares from 0, or from -1, to 1."""
    curved = np.copysign(np.abs(shares) ** gamma, shares)
    levels: Array = (((curved + 1) / 2 if signed else curved) * (_LEVELS - 1)).round().astype(np.uint8)
    return levels


def _tiled(levels: Array, plan: tiling.Tiling) -> Array:
    """Enlarged here by repeating pixels: an untrusted notebook would blur a small picture."""
    down, across = [1, *(levels.shape[axis] for axis in plan.inner)][-2:]
    tiles = levels.reshape(-1, down, across)
    tiles = tiles.take(np.arange(plan.width) * across // plan.width, 2)
    tiles = tiles.take(np.arange(plan.height) * down // plan.height, 1)
    height, width = plan.height + plan.gap, plan.width + plan.gap
    sheet = np.full((plan.rows * plan.columns, height, width), _GAP, np.uint8)
    sheet[: len(tiles), : plan.height, : plan.width] = tiles
    rows = sheet.reshape(plan.rows, plan.columns, height, width).swapaxes(1, 2)
    return rows.reshape(plan.rows * height, plan.columns * width)


def _marked(pixels: Array) -> Array:
    """Rare non-finite cells grow, and get a ring, until they cannot be missed."""
    for level in (_INF, _NAN):
        hits = pixels == level
        if 0 < np.count_nonzero(hits) < pixels.size / 200:
            mark = _grown(hits, _MARK_PIXELS // 2)
            pixels[_grown(mark, 1) & (pixels != _NAN)] = _RING
            pixels[mark & (pixels != _NAN)] = level
    return pixels


def _grown(hits: Array, steps: int) -> Array:
    hits = hits.copy()
    for _ in range(steps):
        for view in (hits, hits.T):
            view[1:] |= view[:-1].copy()
            view[:-1] |= view[1:].copy()
    return hits


def _caption(shape: Sequence[int], plan: tiling.Tiling) -> str:
    leading, inner = plan.leading, plan.inner
    if not leading:
        words = [
            ", ".join(f"axis {axis} {way}" for axis, way in zip(inner, ["down", "across"][-len(inner) :]))
        ]
    else:
        outer = f"{'axis' if len(leading) == 2 else 'axes'} {', '.join(map(str, leading[:-1]))} down, "
        way = "across" if leading[:-1] or plan.rows == 1 else "down" if plan.columns == 1 else "row by row"
        words = [f"{outer if leading[:-1] else ''}axis {leading[-1]} {way}"]
        words.append(f"each tile {shape[inner[0]]:,} × {shape[inner[1]]:,}")
    if math.prod(plan.factors) > 1:
        axes = [*leading, *inner] if any(plan.factors[axis] > 1 for axis in leading) else inner
        box = " × ".join(f"{plan.factors[axis]:,}" for axis in axes)
        words.append(f"largest magnitude of each {box}")
    return " · ".join(words)


@cache
def _palette(signed: bool) -> bytes:
    anchors = np.array(_DIVERGING if signed else _SEQUENTIAL)
    at = np.linspace(0, len(anchors) - 1, _LEVELS)
    ramp = np.stack([np.interp(at, range(len(anchors)), channel) for channel in anchors.T], 1)
    return bytes(np.concatenate([ramp.round(), _MARKS]).astype(np.uint8).tobytes())


def _encoded(pixels: Array, signed: bool, alt: str) -> Picture:
    image = Image.fromarray(np.ascontiguousarray(pixels))
    image.putpalette(_palette(signed), "RGBA")
    return _saved(image, alt, "png", compress_level=3)


def _saved(image: Image.Image, alt: str, format: str, **settings: Any) -> Picture:
    buffer = io.BytesIO()
    image.save(buffer, format, **settings)
    return Picture(buffer.getvalue(), *image.size, alt, format)


def _channel_axis(shape: Sequence[int], dtype: str) -> int | None:
    """-3 or -1, if the tensor looks like one image or a batch of them."""
    if len(shape) not in (3, 4) or not (dtype == "uint8" or "float" in dtype):
        return None
    # One or four channels are as often the heads of an attention matrix.
    channels = (1, 3, 4) if dtype == "uint8" else (3,)
    for axis, sides in ((-3, shape[-2:]), (-1, shape[-3:-1])):
        if shape[axis] in channels and min(sides) >= max(_SMALLEST_IMAGE, max(sides) / 8):
            return axis
    return None


def _images(values: Values, summary: Summary, channels: int) -> list[Node]:
    shape = summary.shape
    assert shape is not None
    total = shape[0] if len(shape) == 4 else 1
    count = min(total, _MOST_IMAGES)
    side = 224 if count <= 3 else 88
    height, width = shape[-2:] if channels == -3 else shape[-3:-1]
    step = max(1, max(height, width) // side)
    indices = [range(0, height, step), range(0, width, step)]
    indices.insert(0 if channels == -3 else 2, range(min(shape[channels], 3)))
    low, high = summary.min, summary.max
    low, high = (0, 255) if summary.dtype == "uint8" else (0, 1) if low >= 0 and high <= 1 else (low, high)

    pictures = []
    for position in range(count):
        part = values.take([range(position, position + 1), *indices][-len(shape) :])
        planes = np.moveaxis(part.reshape(part.shape[-3:]), channels, 0)
        # Scaled first, so that no range can overflow or vanish.
        unit = max(-low, high)
        start, stop = low / unit, high / unit
        wide = np.result_type(planes, "d" if stop - start < 1e-3 else "f")
        shares = ((np.divide(planes, unit, dtype=wide) - start) / (stop - start)).clip(0, 1)
        bands = [Image.fromarray(plane) for plane in (shares * 255 + 0.5).astype(np.uint8, order="C")]
        image = Image.merge("RGB" if bands[1:] else "L", bands)
        zoom = side / max(image.size)
        size = [round(length * (zoom if zoom < 1 else int(zoom))) for length in image.size]
        image = image.resize(
            (size[0], size[1]), Image.Resampling.BOX if zoom < 1 else Image.Resampling.NEAREST
        )
        # Enlarged pixels stay exact; a photograph as PNG would take five times the room.
        alt = f"image {position}"
        pictures.append(_saved(image, alt, "png") if zoom >= 2 else _saved(image, alt, "jpeg", quality=85))
    words = [
        f"{'' if count == total else f'first {count} of '}{wording.counted(total, 'image')}",
        f"{height:,} × {width:,}, channels {'first' if channels == -3 else 'last'}",
        "{} is black, {} is white".format(*figures([low, high], 3)),
        *(["fourth channel not drawn"] if shape[channels] == 4 else []),
    ]
    return [Gallery(pictures, tight=True), Line([(doc.MUTED, " · ".join(words))])]
