"""Runs a search or a scan in a thread, so that the kernel can still answer, and the user can stop it."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from threading import Thread
from typing import Any

_PATIENCE = 0.05
_INTERVAL = 0.15


class Job:
    def __init__(
        self, work: Callable[[Any], Any], report: Callable[[float], None], finish: Callable[[], None]
    ) -> None:
        """`work` takes a function to tell its progress to. `report` and `finish` are called in the thread."""
        self._outcome: Future[Any] = Future()
        self.is_cancelled = False
        self._thread = Thread(target=self._run, args=(work, report, finish), daemon=True)

    def start(self) -> bool:
        """Whether it ended too soon for progress to be worth showing."""
        self._thread.start()
        return bool(wait([self._outcome], _PATIENCE).done)

    def _run(
        self, work: Callable[[Any], Any], report: Callable[[float], None], finish: Callable[[], None]
    ) -> None:
        due = time.monotonic() + _INTERVAL

        def progress(done: float) -> None:
            nonlocal due
            if self.is_cancelled:
                raise CancelledError
            if time.monotonic() >= due:
                report(done)
                due = time.monotonic() + _INTERVAL

        try:
            self._outcome.set_result(work(progress))
        except CancelledError:
            return
        except Exception as error:
            self._outcome.set_exception(error)
        finish()

    def result(self) -> Any:
        return self._outcome.result()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def join(self, timeout: float | None = None) -> None:
        self._thread.join(timeout)
