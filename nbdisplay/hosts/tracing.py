"""`nd.trace`."""

import os
from types import ModuleType
from typing import Any

from .. import adapters
from ..adapters.shared.callables import framework_used
from ..analysis.trace.recording import Recorder
from ..layout.trace import trace as _layout  # noqa: F401  It registers its layout.
from ..layout.wording import counted
from ..model.program import Program
from ..model.trace import Trace
from .progress import ProgressBar


def trace(obj: Any, /, *inputs: Any, **named_inputs: Any) -> Trace:
    """Run a model, a function or a program, and find where any NaN or Inf came from.

    An error in the run is not raised: it is shown with the trace up to it, and kept as `.error`.
    """
    runner = _runner(obj, [*inputs, *named_inputs.values()])
    progress = _OpProgress("tracing")
    recorder = Recorder(progress.report)
    try:
        return recorder.finish(runner.run(obj, inputs, named_inputs, recorder))
    finally:
        progress(1)


def _runner(obj: Any, inputs: list[Any]) -> ModuleType:
    if isinstance(obj, Program):
        raise TypeError(
            "an nd.Program is a description, and cannot be run: "
            "give trace() the framework's own program or model, or the path of an .onnx file"
        )
    package: str | None
    if isinstance(obj, str | os.PathLike):
        if not str(os.fspath(obj)).endswith(".onnx"):
            raise TypeError(f"the only files that trace() runs are .onnx files, not {os.fspath(obj)!r}")
        package = "onnx"
    elif "mindspore" in map(adapters.framework_of, [getattr(obj, "__self__", obj), *inputs]):
        package = "mindspore"
    elif not callable(obj) and adapters.kind_of(obj) != "programs":
        raise TypeError(f"trace() takes a model, a function or a program, not a {type(obj).__name__}")
    else:
        try:
            return adapters.job_for("trace", obj, inputs)
        except TypeError:
            # A function of NumPy arrays, or of nothing, such as `lambda: loss(batch).backward()`.
            if (package := framework_used(obj)) is None:
                raise
    if runner := adapters.job(package, "trace"):
        return runner
    raise TypeError(
        "trace() does not run MindSpore, only PyTorch, JAX, ONNX and Paddle. "
        "Export the model to ONNX and trace that, or put nd.debug.print in it"
    )


class _OpProgress(ProgressBar):
    """Eager code does not say how long it is, so it gets a count instead of a bar."""

    __slots__ = ("_count",)

    def report(self, done: int, expected: int) -> None:
        if done == 1:
            # The wait counts from the first op, not from a framework's imports.
            super().__init__(self._label)
        self._count = 0 if expected else done
        self(min(done / expected, 0.99) if expected else 0)

    def _write(self, text: str) -> None:
        super()._write(f"tracing: {counted(self._count, 'op')}" if text and self._count else text)
