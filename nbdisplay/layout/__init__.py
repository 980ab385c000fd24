"""Every decision on wording, rounding, folding and budget. Turns the model into a document."""

from functools import singledispatch
from typing import Any

from ..analysis.tensors.statistics import Scanner
from ..document import Document
from ..model.program import Block, Operator, Program, Variable
from ..model.summary import Summary
from ..model.tensor import Tensor
from ..model.tree import Tree
from ..settings import Options
from .containers.tree import tree_document
from .programs.program import operator_document, program_document, variable_document
from .tensors.tensor import summary_document, tensor_document


@singledispatch
def lay_out(model: Any, options: Options, scanner: Scanner) -> Document:
    """A view that loads on demand, such as a diff, registers its own layout here."""
    raise TypeError(f"there is no layout for a {type(model).__name__}")


lay_out.register(Tensor, tensor_document)
lay_out.register(Summary, summary_document)
lay_out.register(Tree, tree_document)
lay_out.register(Program, program_document)
lay_out.register(Block, program_document)
lay_out.register(Operator, operator_document)
lay_out.register(Variable, variable_document)
