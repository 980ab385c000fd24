"""What a framework provides to run the debug ops. Each has a subclass named `Host` in its `debug` module."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from types import CodeType
from typing import Any, NamedTuple

from ...model.debug import Call, Symbol

Callback = Callable[[str, Sequence[Any]], float]
"""Runs an encoded call on the values of its operands. It returns the time, for a timestamp."""


class Position(NamedTuple):
    file: str
    line: int
    column: int


class DebugHost(ABC):
    def __init__(self, callback: Callback) -> None:
        self.callback = callback

    @abstractmethod
    def symbol(self, value: Any) -> Symbol | None:
        """`value` as an operand, if it is a tensor or a symbolic number of this framework."""

    @abstractmethod
    def is_compiling(self) -> bool:
        """Whether the running code is being turned into a program."""

    @abstractmethod
    def stage(self, call: Call, operands: Sequence[Any]) -> Any:
        """Add an op that runs the callback. `operands` are the sources of symbols."""

    def is_always_compiling(self) -> bool:
        """Whether `is_compiling` holds for a whole script, between the runs of its programs too."""
        return False

    def as_compiled(self, value: Any) -> Any:
        """`value` as the compiler will see it, if it is marked so that the compiler forgets something."""
        return value

    def compilation(self) -> Hashable:
        """What tells this compilation from others, if it may go over the same code more than once."""
        return None

    def origin(self, position: Position, code: CodeType) -> Position:
        """The place in the user's source, if `code` is what the compiler has made of that."""
        return position

    def wait(self) -> None:
        """Return once the ops that this thread has launched have run."""
        return


class Rehearsal:
    """Runs a debug op on stand-ins, for a compiler that reads Python code and does not run it.

    Afterwards `call` is what the program must carry, if anything, and `operands` its symbols' sources.
    """

    def __init__(self, position: Position, compilation: Hashable) -> None:
        self.position, self._compilation = position, compilation
        self.call: Call | None = None
        self.operands: tuple[Any, ...] = ()

    def run(self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        token = rehearsal.set(self)
        try:
            return function(*args, **kwargs)
        finally:
            rehearsal.reset(token)

    def stage(self, call: Call, operands: Sequence[Any]) -> None:
        self.call, self.operands = call, tuple(operands)

    def compilation(self) -> Hashable:
        return self._compilation


rehearsal: ContextVar[Rehearsal | None] = ContextVar("nbdisplay_rehearsal", default=None)
