"""An object's own repr, made the same from one run to the next."""

import re

# What is in quotes is the user's own text, and stays.
_QUOTED_OR_ADDRESS = re.compile(r"""('[^']*'|"[^"]*")| at 0x[0-9a-fA-F]{7,}""")


def without_address(text: str, replacement: str = "") -> str:
    return _QUOTED_OR_ADDRESS.sub(lambda found: found[1] or replacement, text)
