"""Helpers that the tests share."""

import contextlib
import gc
import importlib
import os
from html.parser import HTMLParser
from importlib.util import find_spec
from pathlib import Path

import numpy as np

# Paddle 2.6 crashes if this is imported after it.
import numpy.random
import pytest

ROOT = Path(__file__).parent.parent
_VOID = {"img", "br", "input"}


def missing(what):
    """In CI every environment has what its tests need, so a gap is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed", pytrace=False)
    pytest.skip(f"{what} is not installed", allow_module_level=True)


def need(module):
    """Import a framework, or skip."""
    if find_spec(module.partition(".")[0]) is None:
        missing(module)
    return importlib.import_module(module)


@contextlib.contextmanager
def no_collection():
    """A tensor may fill a GPU, so it must be freed at once, not when a cycle is next collected."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Page(HTMLParser):
    """What an HTML view holds. Parsing fails if the markup is not well formed."""

    def __init__(self, html):
        super().__init__()
        self.size = len(html.encode())
        self.tags = []
        self.attributes = []
        self._lines = [""]
        self._code = [""]
        self._open = []
        self.feed(html)
        self.close()
        assert not self._open, f"unclosed: {self._open}"

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.append(dict(attrs))
        if tag not in _VOID:
            self._open.append((tag, dict(attrs).get("class", "")))
        self._break(tag)

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag
        self._break(tag)

    def _break(self, tag):
        for lines in (self._lines, self._code):
            if tag in ("div", "summary", "pre", "tr"):
                lines.append("")
            elif tag in ("td", "th"):
                lines[-1] += " "

    def handle_data(self, data):
        if not self._open or self._open[-1][0] in ("style", "script"):
            return
        self._lines[-1] += data
        in_drawer = any(
            outer[1] == "nbd-drawer" and inner[0] != "summary"
            for outer, inner in zip(self._open, self._open[1:])
        )
        if not in_drawer and all(kind != "nbd-note" for _, kind in self._open):
            self._code[-1] += data

    @property
    def text(self):
        """All that a reader can get to see."""
        return "\n".join(lines_of("\n".join(self._lines)))

    @property
    def code(self):
        """The lines, without margin notes or the contents of drawers."""
        return lines_of("\n".join(self._code))

    @property
    def pictures(self):
        """The address of each picture, which holds its bytes."""
        return [attrs["src"] for tag, attrs in zip(self.tags, self.attributes) if tag == "img"]

    def assert_within_budget(self):
        assert len(self.tags) <= 10_000
        assert self.size <= 1_000_000


def assert_statistics(summary, array):
    """Against a long-double reference, to a millionth of the spread."""
    kept = np.ma.compressed(array)
    if kept.dtype.kind == "c":
        kept = np.where(np.isnan(kept), np.nan, abs(kept.astype(np.clongdouble)))
    finite = kept[np.isfinite(kept)]
    assert (summary.nans, summary.infs) == (np.isnan(kept).sum(), np.isinf(kept).sum())
    assert summary.zeros == (finite == 0).sum()
    if not finite.size:
        assert summary.min is summary.max is summary.mean is summary.std is None
        return
    wide = finite.astype(np.longdouble)
    if array.dtype.kind == "c":
        assert (summary.min, summary.max) == pytest.approx((float(wide.min()), float(wide.max())), rel=1e-6)
    else:
        assert (summary.min, summary.max) == (finite.min().item(), finite.max().item())
    centred = wide - wide.min()
    mean, std = wide.min() + centred.mean(), centred.std()
    # A result is a double, and so can be no closer than its own last digit.
    assert abs(summary.mean - mean) <= 1e-6 * std + abs(mean) * 2**-51 + 1e-323
    assert abs(summary.std - std) <= 1e-6 * std + 1e-323


def lines_of(text):
    """The non-blank lines, without indents or fold markers, and with single spaces."""
    return [line for line in (" ".join(each.lstrip(" ▸▾").split()) for each in text.split("\n")) if line]
