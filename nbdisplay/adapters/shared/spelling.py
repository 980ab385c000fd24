"""Names for values, and code for objects that the model has no type for."""

import re
from typing import Any

from ...model.program import Verbatim

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Names:
    """Gives each value of a program a name of its own."""

    def __init__(self) -> None:
        self.uses: dict[str, int] = {}

    def claim(self, name: str) -> str:
        unique = name
        while unique in self.uses:
            self.uses[name] += 1
            unique = f"{name}%{self.uses[name]}"
        self.uses[unique] = 0
        return unique


def spelled(obj: Any) -> Verbatim:
    """A function's name, or an object's repr, on one line and with no address."""
    name = getattr(obj, "__name__", None) if callable(obj) else None
    return Verbatim(name if isinstance(name, str) else " ".join(_ADDRESS.sub("", repr(obj)).split()))
