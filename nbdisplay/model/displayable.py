"""Lets the objects that users hold display themselves."""

from typing import Any

import nbdisplay


class Displayable:
    """The one upward reference in the model: it goes through the public API, at call time."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        # IPython prefers the `__repr__` of a class to a `_repr_pretty_` that it only inherits.
        cls._repr_pretty_ = cls._repr_pretty_  # type: ignore[method-assign]

    def _repr_html_(self) -> str:
        return nbdisplay.to_html(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # Inside a list or dict, a view of many lines would wreck the layout.
        nested = len(printer.stack) > 1
        printer.text(repr(self) if nested else nbdisplay.to_text(self))

    def __str__(self) -> str:
        return nbdisplay.to_text(self, full=True, syntax="compact", scope=None)


class Code(Displayable):
    """A program, or a part of one."""

    __slots__ = ()

    def to_readable_code(self, skip_op_callstack: bool = True) -> str:
        """The whole of it in Paddle's syntax."""
        return nbdisplay.to_text(
            self, full=True, syntax="paddle", scope=None, skip_op_callstack=skip_op_callstack
        )

    def to_string(self) -> str:
        """Everything that is known: all attributes and call stacks."""
        return nbdisplay.to_text(
            self, full=True, syntax="compact", scope=None, details=True, skip_op_callstack=False
        )
