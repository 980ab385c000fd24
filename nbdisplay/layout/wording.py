"""How counts, sizes, types and places are spelled, wherever they appear."""

import re
import shutil
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ..model.reprs import tensor_type as tensor_type
from ..model.source import Frame
from ..settings import Options
from ..surroundings import at_terminal

_SHORT_DTYPE = re.compile(r"^(b?f)loat(?=\d)|^(i)nt(?=\d)|^(u)int(?=\d)|^(c)omplex(?=\d)")
# The files of notebook cells are named after a process or a hash.
_CELL = re.compile(r"ipykernel_\d+[/\\]|^<ipython-input-|__marimo__cell_")


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun[:-1]}ies" if noun.endswith("ry") else f"{number:,} {noun}s"


def rounded_count(number: int, noun: str) -> str:
    """`11,040 params`, but `25.6 M params`."""
    for suffix, size in (("T", 1e12), ("B", 1e9), ("M", 1e6)):
        if number >= size * 0.99995:
            return f"{number / size:,.1f} {suffix} {noun}s"
    return counted(number, noun)


@lru_cache(256)
def byte_size(nbytes: int) -> str:
    if nbytes < 1024:
        return f"{nbytes} B"
    power = min((nbytes.bit_length() - 1) // 10, 6)
    size = nbytes / 1024**power
    return f"{size:.{0 if size >= 99.95 else 1}f}".removesuffix(".0") + f" {'KMGTPE'[power - 1]}iB"


def share(part: int, whole: int) -> str:
    """A percentage that reads 0% or 100% only when it is."""
    percent = 100 * part / whole
    if part in (0, whole):
        return f"{percent:.0f}%"
    return "<0.1%" if percent < 0.05 else ">99.9%" if percent >= 99.95 else f"{percent:.1f}%"


def index(position: Sequence[Any]) -> str:
    return f"[{', '.join(map(str, position))}]"


@lru_cache(256)
def short_dtype(dtype: str) -> str:
    return _SHORT_DTYPE.sub(lambda match: "".join(filter(None, match.groups())), dtype)


@lru_cache(4096)
def place(frame: Frame) -> str:
    """A source line, with no directory or process id."""
    if _CELL.search(frame.file):
        return f"cell line {frame.line}"
    name = frame.file.replace("\\", "/").rpartition("/")[2]
    return f"{name}:{frame.line}"


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"


def line_width(options: Options) -> int:
    if options.linewidth:
        return options.linewidth
    return shutil.get_terminal_size((100, 24)).columns if at_terminal() else 100
