"""`.mindir` files. Large parameters, in the file or beside it, are mapped instead of parsed."""

from pathlib import Path
from typing import Any

from mindspore.train.mind_ir_pb2 import GraphProto, ModelProto

from ...model.program import Program
from ...model.tensor import Tensor
from ..formats.external import ExternalFiles, with_data
from ..formats.mapped import map_file
from ..formats.wire import with_valid_names, without_weights
from .constants import read_tensor
from .programs import read_model


def load(path: Path) -> Program:
    graph, parameters = ModelProto.GRAPH_FIELD_NUMBER, GraphProto.PARAMETER_FIELD_NUMBER
    slim, weights = without_weights(path, map_file(path), graph, parameters)
    model = ModelProto.FromString(slim)
    _check_whole(model)
    mapped = {model.graph.parameter[position].name: data for position, data in weights.items()}
    files = ExternalFiles(path)

    def read(source: Any) -> Tensor:
        tensor, where = read_tensor(source), source.external_data
        if tensor.absence == "external":
            return with_data(tensor, files.part(where.location, where.offset, where.length))
        return with_data(tensor, mapped.get(source.name)) if tensor.absence == "abstract" else tensor

    return with_valid_names(read_model(model, read))


def _check_whole(model: Any) -> None:
    """Functions and primitives follow the main graph, so a file that is cut among them still parses."""
    if not model.graph.output:
        raise ValueError("it has no graph")
    graphs = [model.graph, *model.functions]
    known = {each.name for each in (*graphs, *model.primitives)}
    for graph in graphs:
        known.update(each.name for each in graph.input)
        known.update(name for node in graph.node for name in node.output)
    for graph in graphs:
        for node in graph.node:
            prefix, _, target = node.op_type.partition("REF::")
            if (
                not prefix
                and target not in known
                and not target.startswith(("MetaFuncGraph::", "ClassType::"))
            ):
                raise ValueError(f"it calls {target!r}, which it does not define")
