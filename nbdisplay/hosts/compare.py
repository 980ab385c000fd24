"""`nd.diff`."""

from numbers import Number, Real
from typing import Any

import numpy as np

from ..analysis.diff.program_diff import compare_programs
from ..analysis.diff.tensor_diff import Terms, add_heatmap, compare_tensors
from ..analysis.diff.tree_diff import compare_trees
from ..layout.diff import program_diff, tensor_diff, tree_diff  # noqa: F401  They register their layouts.
from ..model.diff import ProgramDiff, TensorDiff, TreeDiff
from ..model.program import Program
from ..model.tensor import Tensor
from ..model.tree import Tree
from .pipeline import collector_paused, read
from .progress import ProgressBar

_KINDS = {Program: "a program", Tensor: "a tensor", Tree: "a container or model"}


def diff(
    a: Any, b: Any, *, rtol: float | None = None, atol: float | None = None
) -> ProgramDiff | TensorDiff | TreeDiff:
    """What changed from `a` to `b`: two programs, two tensors, or two containers or models.

    Values agree if `|a - b| <= atol + rtol * |b|`. A tolerance that is not given comes from the dtypes.
    """
    terms = Terms(_checked("rtol", rtol), _checked("atol", atol), ProgressBar("comparing"))
    left, right = _read(a, b), _read(b, a)
    if isinstance(left, Program) and isinstance(right, Program):
        with collector_paused():
            return compare_programs(left, right, terms)
    if isinstance(left, Tree) and isinstance(right, Tree):
        return compare_trees(left, right, terms)
    if isinstance(left, Tensor) and isinstance(right, Tensor):
        found = compare_tensors(left, right, terms)
        add_heatmap(found, left, right)
        return found
    first, second = (_KINDS.get(type(each), f"a lone {type(each).__name__}") for each in (left, right))
    raise TypeError(
        f"diff() takes two programs, two tensors, or two containers or models, not {first} and {second}"
    )


def _checked(name: str, tolerance: Any) -> float | None:
    if tolerance is None:
        return None
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 <= float(tolerance) < np.inf:
        raise ValueError(f"{name} must be a finite number, 0 or more, not {tolerance!r}")
    return float(tolerance)


def _read(obj: Any, other: Any) -> Any:
    """A number counts as a tensor, and so does a list of numbers that is compared with one."""
    is_listed = (
        type(obj) in (list, tuple) and _holds_numbers(obj) and not isinstance(other, list | tuple | dict)
    )
    return read(np.asarray(obj) if is_listed or isinstance(obj, Number | np.bool_) else obj)


def _holds_numbers(items: Any) -> bool:
    return all(
        _holds_numbers(each) if type(each) in (list, tuple) else isinstance(each, Number)
        for each in items[:1]
    )
