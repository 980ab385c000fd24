"""Runs a pane's handlers one at a time, and shows their messages and progress in place."""

from collections.abc import Callable
from typing import Any

import ipywidgets

from ...layout.explorer.listing import message, progress_line
from .jobs import Job
from .kit import Kit, Widget, html, reveal


class Desk:
    def __init__(self, kit: Kit, on_stop: Callable[[], None] | None = None) -> None:
        self.kit = kit
        self._on_stop = on_stop
        self._job: Job | None = None
        self.text = kit.page("message")
        self.stop = self.button("stop", "Stop", self._stopped)
        self.widget = kit.box("bar notice", self.stop, self.text)
        self.clear()

    def button(self, label: str, tooltip: str, action: Callable[[], None]) -> Widget:
        button = self.kit.make(ipywidgets.Button, description=label, tooltip=tooltip)
        button.on_click(lambda _: self._act(action))
        return button

    def watch(self, widget: Widget, action: Callable[[], None]) -> Widget:
        widget.observe(lambda _: self._act(action), "index" if widget.has_trait("index") else "value")
        return widget

    def _act(self, action: Callable[[], None]) -> None:
        with self.kit.lock:
            if self.kit.is_deaf:
                return
            self.kit.is_deaf = True
            try:
                self.clear()
                action()
            except Exception as error:
                kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
                self.say(f"{kind}{error}", is_error=True)
            finally:
                self.kit.is_deaf = False

    def run(self, label: str, work: Callable[[Any], Any], then: Callable[[Any], None]) -> None:
        """From a handler: do work that may be long, and hand its result to `then`. Any input cancels it."""

        def report(done: float) -> None:
            with self.kit.lock:
                if not job.is_cancelled:
                    self.text.value = html([progress_line(label, done)])
                    reveal(self.stop, True)

        def finish() -> None:
            with self.kit.lock:
                if not job.is_cancelled:
                    self._job = None
                    self._act(lambda: then(job.result()))

        self._job = job = Job(work, report, finish)
        self.kit.jobs = [*(each for each in self.kit.jobs if each.is_running), job]
        if job.start():
            self.clear()
            then(job.result())
        else:
            report(0)

    def say(self, text: str, is_error: bool = False) -> None:
        self.text.value = html([message(text, is_error)])

    def clear(self) -> None:
        if self._job:
            self._job.is_cancelled = True
        self._job, self.text.value = None, ""
        reveal(self.stop, False)

    def _stopped(self) -> None:
        if self._on_stop:
            self._on_stop()
        self.say("stopped")
