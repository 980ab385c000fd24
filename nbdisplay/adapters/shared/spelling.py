"""Names for values, and code for objects that the model has no type for."""

from collections.abc import Container
from typing import Any

from ...model.program import Verbatim
from ...model.reprs import without_address


class Names:
    """Gives each value of a program a name of its own."""

    def __init__(self, taken: Container[str] = ()) -> None:
        """`taken` holds names that are given out elsewhere. It may grow."""
        self._taken = taken
        self._uses: dict[str, int] = {}

    def claim(self, name: str) -> str:
        unique = name
        while unique in self._uses or unique in self._taken:
            self._uses[name] = self._uses.get(name, 0) + 1
            unique = f"{name}%{self._uses[name]}"
        self._uses[unique] = 0
        return unique


def spelled(obj: Any) -> Verbatim:
    """A function's name, or an object's repr, on one line and with no address."""
    name = getattr(obj, "__name__", None) if callable(obj) else None
    return Verbatim(name if isinstance(name, str) else " ".join(without_address(repr(obj)).split()))
