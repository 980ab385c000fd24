"""Spellings that adapters and layouts share: a tensor's type, and a repr that is the same in every run."""

import re
from collections.abc import Sequence
from typing import Any

# What is in quotes is the user's own text, and stays.
_QUOTED_OR_ADDRESS = re.compile(r"""('[^']*'|"[^"]*")| at 0x[0-9a-fA-F]{7,}""")


def without_address(text: str, replacement: str = "") -> str:
    return _QUOTED_OR_ADDRESS.sub(lambda found: found[1] or replacement, text)


def tensor_type(dtype: str | None, shape: Sequence[Any] | None) -> str:
    dims = "..." if shape is None else ", ".join(["?" if dim is None else str(dim) for dim in shape])
    return f"{dtype or ''}[{dims}]"
