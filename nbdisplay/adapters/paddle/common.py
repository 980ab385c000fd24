"""What Paddle's tensors and its two IRs share."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from ...model.program import Dim
from ...model.source import Frame, parse_traceback
from ..shared.frames import user_frame

_Stack = tuple[list[str], Sequence[Frame], Frame | None]


@cache
def dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2].lower()


def dims(shape: Iterable[int]) -> tuple[Dim, ...]:
    return tuple([None if dim == -1 else dim for dim in shape])


class CallStacks:
    """Parses each distinct `op_callstack` once: the ops of a loop or a layer share theirs."""

    def __init__(self) -> None:
        self._parsed: dict[str, _Stack] = {}
        self._latest: dict[int, _Stack] = {}

    def read(self, lines: list[str]) -> _Stack:
        """One shared copy of the lines, their frames, and the user's own frame."""
        # Comparing with the last one of its depth is much quicker than hashing.
        found = self._latest.get(len(lines))
        if found is None or found[0] != lines:
            key = "".join(lines)
            if key not in self._parsed:
                frames = parse_traceback(lines)
                self._parsed[key] = lines, frames, user_frame(frames)
            found = self._latest[len(lines)] = self._parsed[key]
        return found

    def distinct(self) -> list[Sequence[Frame]]:
        return [frames for _, frames, _ in self._parsed.values()]
