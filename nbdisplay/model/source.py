"""Where in the user's code an op was made."""

import linecache
import re
from collections.abc import Iterable
from typing import NamedTuple


class Frame(NamedTuple):
    file: str
    line: int
    function: str = ""
    code: str | None = ""
    """None for a frame of this process, whose line may be looked up. A model file may name any file."""

    def read_code(self) -> str:
        return linecache.getline(self.file, self.line).strip() if self.code is None else self.code


_FRAME = re.compile(r'\s*File "(.*)", line (\d+), in (.*)')


def parse_traceback(lines: Iterable[str]) -> tuple[Frame, ...]:
    """The frames of a traceback in Python's own format, outermost first."""
    frames: list[Frame] = []
    for line in lines:
        if match := _FRAME.match(line):
            frames.append(Frame(match[1], int(match[2]), match[3]))
        elif frames and not frames[-1].code:
            frames[-1] = frames[-1]._replace(code=line.strip())
    return tuple(frames)
