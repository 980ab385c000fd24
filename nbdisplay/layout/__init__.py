"""Every decision on wording, rounding, folding and budget. Turns the model into a document."""

from typing import Any

from ..analysis.statistics import Progress, Scanner
from ..document import Document
from ..model.program import Block, Operator, Program, Variable
from ..model.summary import Summary
from ..model.tensor import Tensor
from ..settings import Options
from .program import operator_document, program_document, variable_document
from .tensor import summary_document, tensor_document


def lay_out(model: Any, options: Options, progress: Progress | None = None) -> Document:
    if isinstance(model, Tensor):
        return tensor_document(model, options, Scanner(options.stats, progress))
    if isinstance(model, Program | Block):
        return program_document(model, options)
    if isinstance(model, Operator):
        return operator_document(model, options)
    if isinstance(model, Variable):
        return variable_document(model, options)
    assert isinstance(model, Summary), model
    return summary_document(model, options)
