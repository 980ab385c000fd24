"""An object's own repr, made the same from one run to the next."""

import re

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{7,}(?=[>,;]|$)")


def without_address(text: str, replacement: str = "") -> str:
    return _ADDRESS.sub(replacement, text)
