"""Runs a PyTorch program, module or function for `nd.trace`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch

from ...model.trace import Observer, Run
from .. import job
from .eager import Watcher
from .interpreter import GraphRun
from .undo import Undo


def run(obj: Any, inputs: Sequence[Any], named_inputs: Mapping[str, Any], observer: Observer) -> Run:
    if type(obj).__name__ == "ONNXProgram" and (onnx := job("onnx", "trace")):
        return onnx.run(obj.model_proto, inputs, named_inputs, observer)  # type: ignore[no-any-return]
    is_graph = isinstance(obj, torch.export.ExportedProgram | torch.fx.Graph | torch.fx.GraphModule)
    undo = _undo_for(obj)
    runner = (GraphRun if is_graph else Watcher)(obj, observer, undo or Undo())
    # Compiled code hides its ops, and the compiler must not learn that it cannot run here.
    with undo.afterwards() if undo else nullcontext(), torch.compiler.set_stance("force_eager"):
        done = runner.run(inputs, named_inputs)
        return done._replace(outputs=undo.detached(done.outputs)) if undo else done


def _undo_for(obj: Any) -> Undo | None:
    """None for a function: what it does is meant to last."""
    if isinstance(obj, torch.export.ExportedProgram):
        held = [*obj.state_dict.values(), *obj.constants.values()]
        return Undo(obj.graph_module.modules(), [each for each in held if isinstance(each, torch.Tensor)])
    if isinstance(obj, torch.fx.Graph):
        obj = obj.owning_module or torch.nn.Module()
    elif getattr(obj, "__name__", "") == "forward":
        obj = getattr(obj, "__self__", obj)
    if isinstance(obj, torch.nn.Module):
        return Undo(obj.modules(), [*obj.parameters(), *obj.buffers()])
    return None
