"""Names the place where a call is written, for its message and for counting its runs."""

import linecache
import sys
import zlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from types import CodeType
from typing import Any

from ..adapters.shared.debug_host import DebugHost, Position
from ..adapters.shared.frames import is_user_file
from ..layout import wording
from ..model.debug import Site
from ..model.source import Frame

_MOST_LINES = 8
_LONGEST_CODE = 400

# For each notebook cell that holds a call: its source as it was last run, and how often it has been run.
_cells: dict[str, tuple[Any, int]] = {}


def calling_site(hosts: Sequence[DebugHost]) -> Site:
    """The site in the innermost frame of the user's own code."""
    frame = sys._getframe(1)
    while frame.f_back and not (is_user_file(file := frame.f_code.co_filename) or file == "<string>"):
        frame = frame.f_back
    code = frame.f_code
    position = Position(code.co_filename, frame.f_lineno or 0, _column(code, frame.f_lasti))
    for host in hosts:
        position = host.origin(position, code)
    return site_at(position)


@lru_cache(1024)
def _column(code: CodeType, offset: int) -> int:
    if sys.version_info < (3, 11):
        return offset
    # Code that a compiler generated may have too few positions.
    return next(islice(code.co_positions(), offset // 2, None), (0, 0, offset))[2] or 0


def site_at(position: Position) -> Site:
    return _site(position, _edition(position.file))


def _edition(file: str) -> int:
    """Running a cell again makes its calls new ones, though its file keeps its name."""
    source = linecache.cache.get(file, ())
    is_cell = len(source) == 4 and source[1] is None
    known, edition = _cells.get(file, (None, 0))
    if is_cell and source is not known:
        edition += 1
        _cells[file] = source, edition
    return edition


@lru_cache(1024)
def _site(position: Position, edition: int) -> Site:
    file, line, column = position
    key = f"{zlib.crc32(ascii(file).encode()):x}.{edition}.{line}.{column}"
    code = linecache.getline(file, line).strip()
    for following in range(line + 1, line + _MOST_LINES):
        if code.count("(") <= code.count(")"):
            break
        more = linecache.getline(file, following).strip()
        code += more if code.endswith("(") or more.startswith(")") else f" {more}"
    return Site(key, wording.place(Frame(file, line)), wording.clipped(code.strip(), _LONGEST_CODE))
