"""Names for values, and code for objects that the model has no type for."""

from collections.abc import Sequence
from typing import Any

from ...model.program import Dim, Verbatim
from ...model.reprs import without_address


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
    return Verbatim(name if isinstance(name, str) else " ".join(without_address(repr(obj)).split()))


def spelled_type(dtype: str | None, shape: Sequence[Dim] | None) -> str:
    dims = "..." if shape is None else ", ".join(["?" if dim is None else str(dim) for dim in shape])
    return f"{dtype or ''}[{dims}]"
