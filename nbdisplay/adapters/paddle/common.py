"""What Paddle's tensors and its two IRs share."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from ...model.program import Dim
from ...model.source import Frame, parse_traceback
from ..frames import user_frame


@cache
def dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2].lower()


def dims(shape: Iterable[int]) -> tuple[Dim, ...]:
    return tuple([None if dim == -1 else dim for dim in shape])


class CallStacks:
    """Parses each distinct `op_callstack` once: the ops of a loop or a layer share theirs."""

    def __init__(self) -> None:
        self._parsed: dict[str, tuple[list[str], Sequence[Frame], Frame | None]] = {}

    def read(self, lines: list[str]) -> tuple[list[str], Sequence[Frame], Frame | None]:
        """One shared copy of the lines, their frames, and the user's own frame."""
        key = "".join(lines)
        if key not in self._parsed:
            frames = parse_traceback(lines)
            self._parsed[key] = lines, frames, user_frame(frames)
        return self._parsed[key]
