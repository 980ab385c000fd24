"""Where a print goes."""

import logging
import os
import sys
import threading
from typing import Any

from ..document import Document
from ..model.debug import Site
from ..render.text import render_text
from . import notebook

_LEVELS = {"log(info)": logging.INFO, "log(warning)": logging.WARNING, "log(error)": logging.ERROR}
_NAMES = ("stdout", "stderr", *_LEVELS)
_FILE = "file://"

_logger = logging.getLogger("nbdisplay.debug")
_lock = threading.RLock()


def check(stream: Any) -> None:
    if stream is None:
        return
    if not isinstance(stream, str) or not (
        stream in _NAMES or (stream.startswith(_FILE) and stream != _FILE)
    ):
        choices = ", ".join(map(repr, _NAMES))
        raise ValueError(f"output_stream must be one of {choices} or '{_FILE}path', not {stream!r}")


def write(document: Document, stream: str | None, site: Site) -> None:
    if stream is None and notebook.show(document, site):
        return
    text = render_text(document)
    if stream in _LEVELS:
        _logger.log(_LEVELS[stream], "%s", text)
    elif stream and stream.startswith(_FILE):
        with _lock, open(os.path.expanduser(stream.removeprefix(_FILE)), "a", encoding="utf-8") as file:
            file.write(text + "\n")
    else:
        console = sys.stdout if stream == "stdout" else sys.stderr
        # A console that cannot spell the histogram must not stop the program.
        encoding = getattr(console, "encoding", None) or "utf-8"
        with _lock:
            console.write(text.encode(encoding, "replace").decode(encoding) + "\n")
            console.flush()
