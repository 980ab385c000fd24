"""A progress bar for long work, which leaves nothing behind."""

import os
import sys
import time
from typing import Any

from ..surroundings import in_kernel

_PATIENCE = 1.0
_INTERVAL = 0.2
_WIDTH = 24


class ProgressBar:
    """Call it with the share that is done. It appears after a second, and goes away at 1."""

    __slots__ = ("_due", "_handle", "_label", "_shown")

    def __init__(self, label: str) -> None:
        self._label = label
        self._due = time.monotonic() + _PATIENCE
        self._shown = False
        self._handle: Any = None

    def __call__(self, done: float) -> None:
        if done >= 1:
            if self._shown:
                self._write("")
            self._shown = False
        elif time.monotonic() >= self._due and os.environ.get("NBDISPLAY_PROGRESS") != "0":
            self._due, self._shown = time.monotonic() + _INTERVAL, True
            self._write(f"{self._label} {'█' * int(done * _WIDTH):░<{_WIDTH}} {int(done * 100)}%")

    def _write(self, text: str) -> None:
        if in_kernel():
            from IPython.display import display

            bundle = {"text/plain": text} if text else {}
            if self._handle:
                self._handle.update(bundle, raw=True)
            else:
                self._handle = display(bundle, raw=True, display_id=True)
        elif sys.stderr.isatty():
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
