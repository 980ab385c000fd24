"""`nd.load`."""

import os
from pathlib import Path
from typing import Any

from ..adapters.formats.reading import read_file
from ..model.weights import Weights


def load(path: str | os.PathLike[str]) -> Any:
    """The program, tensor or dict of tensors in a file. No code in the file is run.

    Weights are mapped or read on demand. A file that cannot be read raises `OSError` or
    `ValueError`, and a missing framework `ModuleNotFoundError`, with the cause in one line.
    """
    loaded = read_file(Path(path).expanduser())
    return Weights(loaded) if isinstance(loaded, dict) else loaded
