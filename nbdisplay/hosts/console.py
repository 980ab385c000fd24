"""Writes the command's output, to a terminal of any encoding or to a page."""

import codecs
import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path

# One character for one, so that columns stay aligned.
_LOOKALIKES = dict(zip("·×…⋮→←▸▾▁▂▃▄▅▆▇█░–μσ", "|x~:><>v_.:-=+*#.-ms", strict=True))
_PAGE_START = b"<!doctype html"


def accept_any_text() -> None:
    """Where the encoding lacks a character, write one like it, or else its escape."""
    codecs.register_error("nbdisplay", _spell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="nbdisplay")


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join([_LOOKALIKES.get(each) or ascii(each)[1:-1] for each in lacking]), error.end


def write_out(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        # Otherwise Python fails again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader such as `head` has seen all that it wants.
        if not isinstance(error, BrokenPipeError):
            raise


def check_page_path(page: Path, inputs: Iterable[Path]) -> None:
    """A page may replace only a page: any other file may be an input, or weights that one refers to."""
    if not page.is_file():
        return
    if any(each.exists() and page.samefile(each) for each in inputs):
        raise ValueError(f"{page}: is an input, and is not overwritten")
    with page.open("rb") as file:
        start = file.read(len(_PAGE_START)).lower()
    if start not in (b"", _PAGE_START) and page.resolve().suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{page}: exists and is not an HTML page, so it is not overwritten")
