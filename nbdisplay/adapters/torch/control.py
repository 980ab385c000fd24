"""PyTorch's control-flow ops as plain Python, so that the ops inside them can be watched."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

Turn = Callable[[int], None]
"""Is told when a loop starts a turn."""


def _cond(turn: Turn, pred: Any, if_true: Any, if_false: Any, operands: Sequence[Any]) -> Any:
    return (if_true if pred else if_false)(*operands)


def _while_loop(turn: Turn, test: Any, body: Any, carried: Sequence[Any], extra: Sequence[Any]) -> Any:
    number = 0
    while test(*carried, *extra):
        turn(number)
        carried, number = body(*carried, *extra), number + 1
    return tuple(carried)


def _scan(turn: Turn, body: Any, carried: Sequence[Any], xs: Sequence[Any], extra: Sequence[Any]) -> Any:
    rows, count = [], len(carried)
    for number in range(len(xs[0]) if xs else 0):
        turn(number)
        results = pytree.tree_leaves(body(*carried, *[each[number] for each in xs], *extra))
        carried = results[:count]
        rows.append(results[count:])
    return (*carried, *[_stacked(*column) for column in zip(*rows)])


def _map(turn: Turn, body: Any, xs: Sequence[Any], extra: Sequence[Any]) -> Any:
    rows = []
    for number in range(len(xs[0])):
        turn(number)
        rows.append(body(*[each[number] for each in xs], *extra))
    return pytree.tree_map(_stacked, *rows)


def _stacked(*column: Any) -> Any:
    return None if column[0] is None else torch.stack(column)


def _with_grad_mode(turn: Turn, enabled: bool, body: Any, *operands: Any) -> Any:
    with torch.set_grad_enabled(enabled):
        return body(*operands)


def _with_autocast(turn: Turn, *args: Any) -> Any:
    with torch.autocast(*args[:4]):
        return args[4](*args[5:])


_FORMS: dict[str, Callable[..., Any]] = {
    "cond": _cond,
    "while_loop": _while_loop,
    "scan": _scan,
    "map_impl": _map,
    "wrap_with_set_grad_enabled": _with_grad_mode,
    "wrap_with_autocast": _with_autocast,
}


def plain_form(target: Any) -> Callable[..., Any] | None:
    return _FORMS.get(target.name()) if isinstance(target, torch._ops.HigherOrderOperator) else None


class Unrolled(TorchFunctionMode):  # type: ignore[misc]
    """Meets eager control flow before autograd does, which would stage it into a graph."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if form := plain_form(func):
            with self:
                return form(lambda number: None, *args)
        return func(*args, **kwargs or {})
