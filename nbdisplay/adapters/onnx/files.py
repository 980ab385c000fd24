"""`.onnx` files. Large initializers, in the file or beside it, are mapped instead of parsed."""

from pathlib import Path
from typing import Any

import onnx

from ...model.program import Program
from ...model.tensor import Array, Tensor
from ..formats.external import ExternalFiles, with_data
from ..formats.mapped import map_file
from ..formats.wire import with_valid_names, without_weights
from .graphs import read_model
from .skeleton import is_small
from .tensors import read_tensor

_MAPPED = "nbdisplay.mapped"


def load(path: Path) -> Program:
    graph, initializers = onnx.ModelProto.GRAPH_FIELD_NUMBER, onnx.GraphProto.INITIALIZER_FIELD_NUMBER
    slim, weights = without_weights(path, map_file(path), graph, initializers)
    model = onnx.ModelProto.FromString(slim)
    if not model.HasField("graph"):
        raise ValueError("it has no graph")
    # The operator sets follow the graph, so a file that is cut there still parses.
    if model.ir_version >= 3 and not model.opset_import:
        raise ValueError("it names no operator set")
    files = ExternalFiles(path)
    for position, initializer in enumerate(model.graph.initializer):
        if position in weights:
            initializer.data_location = initializer.EXTERNAL
            initializer.external_data.add(key=_MAPPED, value=str(position))
        elif initializer.data_location == initializer.EXTERNAL and is_small(initializer.dims):
            # Shape inference needs the values of small tensors, wherever they were saved.
            data = _external_data(initializer, files)
            if data is not None and len(data) == read_tensor(initializer).nbytes:
                initializer.raw_data, initializer.data_location = data.tobytes(), initializer.DEFAULT
                initializer.ClearField("external_data")

    def read(source: Any) -> Tensor:
        tensor = read_tensor(source)
        if tensor.absence != "external":
            return tensor
        mapped = [weights[int(entry.value)] for entry in source.external_data if entry.key == _MAPPED]
        return with_data(tensor, mapped[0] if mapped else _external_data(source, files))

    return with_valid_names(read_model(model, read))


def _external_data(source: Any, files: ExternalFiles) -> Array | None:
    where = {entry.key: entry.value for entry in source.external_data}
    length = int(where.get("length") or read_tensor(source).nbytes or 0)
    return files.part(where.get("location", ""), int(where.get("offset") or 0), length)
