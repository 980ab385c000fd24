"""Hands a file to the reader for its format."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from . import LoadError, parsing
from .detect import FORMATS, Format, format_of


def read_file(path: Path, among: Sequence[Format] = FORMATS) -> Any:
    found = format_of(path)
    if found not in among:
        raise LoadError(path, f"holds {found.what}, not {among[0].what}")
    needs = found.needs.split()
    if needs and find_spec(needs[0]) is None:
        message = f"{path}: reading {found.what} needs {needs[0]}; `pip install {needs[-1]}` installs it"
        raise ModuleNotFoundError(message, name=needs[0])
    reader = getattr(import_module(f"..{found.module}", __package__), found.reader)
    with parsing(path, found.what):
        return reader(path)
