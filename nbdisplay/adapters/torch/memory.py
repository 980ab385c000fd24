"""Follows values through PyTorch's memory, where views share it and in-place ops overwrite it."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.weak import WeakIdKeyDictionary

from ...model.program import Operator, Variable
from ...model.tensor import Tensor
from ...model.trace import Manner, Observer, Reading
from .tensors import read_tensor

_ALLOCATORS = frozenset(
    {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
)
_OVERWRITERS = frozenset({
    "copy", "copy_", "fill", "fill_", "zero", "zero_", "bernoulli_", "cauchy_", "exponential_", "geometric_",
    "log_normal_", "normal_", "random_", "uniform_",
})  # fmt: skip
_SCALED_SUMS = frozenset({"addbmm", "addmm", "addmv", "addr", "baddbmm"})
# Their later results are workspace for the backward pass.
_WITH_WORKSPACE = frozenset({"_ctc_loss", "log_sigmoid_forward"})


@dataclass(slots=True)
class _Storage:
    pin: Any
    """Keeps its address from being used again, without keeping its contents."""
    is_scratch: bool = False
    writes: int = 0
    suspects: list[tuple[int, Reading]] = field(default_factory=list)
    """The writes that were not finite."""


class Memory:
    """A tensor is known by the place of its values, so `detach()` and `.data` change nothing."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._storages: dict[Hashable, _Storage] = {}
        self._readings: dict[Hashable, tuple[Reading, int]] = {}
        self._tokens = WeakIdKeyDictionary()
        self._latest_views: Sequence[Reading] = ()

    def storage_of(self, tensor: Any) -> Hashable:
        if not is_dense(tensor):
            return self._tokens.setdefault(tensor, object())  # type: ignore[no-any-return]
        storage = tensor.untyped_storage()
        if storage._cdata not in self._storages:
            self._storages[storage._cdata] = _Storage(StorageWeakRef(storage))
        return int(storage._cdata)

    def place_of(self, tensor: Any) -> tuple[Any, ...]:
        if not is_dense(tensor):
            return (self.storage_of(tensor),)
        layout = tensor.storage_offset(), tuple(tensor.shape), tensor.stride()
        return self.storage_of(tensor), *layout, tensor.dtype

    def reading(self, tensor: Any, scan: bool = True) -> Reading | None:
        """What it holds now. Taking a view of it needs no `scan`."""
        place = self.place_of(tensor)
        if place not in self._readings:
            return None
        reading, seen = self._readings[place]
        storage = self._storage(place)
        if seen == storage.writes:
            return reading
        sources = [reading, *[each for number, each in storage.suspects if number >= seen]]
        reading = self._observer.gathered(reading.variable, read_values(tensor) if scan else None, sources)
        return self.note(tensor, reading) if scan else reading

    def note(self, tensor: Any, reading: Reading) -> Reading:
        place = self.place_of(tensor)
        self._readings[place] = reading, self._storage(place).writes
        return reading

    def before_writing(self, tensor: Any) -> None:
        place = self.place_of(tensor)
        if known := self._readings.get(place):
            self._observer.settle(known[0])
            # In `buffer[i] = x`, the view is taken only to be filled.
            known[0].is_scratch |= self._storage(place).is_scratch and known[0] in self._latest_views

    def record(
        self,
        op: Operator,
        operands: Sequence[tuple[Any, Reading]],
        results: Sequence[tuple[Variable, Any]],
        written: Iterable[Any],
        manner: Manner = "computes",
    ) -> list[Reading]:
        """Tell the observer of an op, and note where its results are."""
        changed = {self.storage_of(tensor) for tensor in written}
        inputs = [reading for _, reading in operands]
        is_view = bool(operands and results) and not changed and self._aliases(operands[0][0], results[0][1])
        if op.label in _ALLOCATORS:
            manner = "allocates"
        elif is_view and len(results) == 1 and _same_values(operands[0], results[0][1]):
            manner = "rearranges"
        kept = 1 if op.label in _WITH_WORKSPACE else len(results)
        made = [
            (variable, read_values(tensor) if position < kept and manner != "rearranges" else None)
            for position, (variable, tensor) in enumerate(results)
        ]
        readings = self._observer.ran(op, inputs, made, manner)
        for (_, tensor), reading in zip(results, readings):
            place = self.place_of(tensor)
            storage = self._storage(place)
            storage.is_scratch |= manner == "allocates"
            if place[0] in changed:
                reading.is_scratch = False
                storage.suspects += [(storage.writes, reading)] * bool(reading.causes)
                storage.writes += 1
            self.note(tensor, reading)
        self._latest_views = readings if is_view else ()
        return readings

    def _storage(self, place: tuple[Any, ...]) -> _Storage:
        return self._storages.get(place[0]) or self._storages.setdefault(place[0], _Storage(None))

    def _aliases(self, first: Any, second: Any) -> bool:
        return self.storage_of(first) == self.storage_of(second)


def read_values(tensor: Any) -> Tensor:
    """With no reference cycle, so that the tensor is freed as soon as the run is done with it."""
    read = read_tensor(tensor)
    if read.grad:
        read.grad.identity = None
    read.identity = read.grad = None
    return read


def is_dense(tensor: Any) -> bool:
    return bool(tensor.layout == torch.strided and not tensor.is_nested and torch._C._has_storage(tensor))


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(each)


def operands_read(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """The operands whose values count, and not only their shape or their place."""
    ignores_first = (
        name in _OVERWRITERS
        or name.endswith("_like")
        or name.startswith("new_")
        or (name in _SCALED_SUMS and kwargs.get("beta") == 0)
    )
    return [*args[ignores_first:], *[value for key, value in kwargs.items() if key != "out"]]


def tensors_written(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    slots = _written_slots(func)
    return [*tensors_in([args[at] if at < len(args) else kwargs.get(name) for at, name in slots])]


@cache
def _written_slots(func: Any) -> list[tuple[int, str]]:
    arguments = func._schema.arguments if isinstance(func, torch._ops.OpOverload) else ()
    return [
        (at, each.name) for at, each in enumerate(arguments) if each.alias_info and each.alias_info.is_write
    ]


def _same_values(operand: tuple[Any, Reading], view: Any) -> bool:
    source, reading = operand
    is_known = reading.summary or reading.base or reading.variable.persistable
    return bool(is_known) and is_dense(view) and _footprint(source) == _footprint(view)


def _footprint(tensor: Any) -> tuple[Any, ...]:
    """The same for all views of the same values."""
    runs: list[tuple[int, int]] = []
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if runs and runs[-1][0] * runs[-1][1] == stride:
            runs[-1] = runs[-1][0], runs[-1][1] * size
        elif size != 1:
            runs.append((stride, size))
    return tensor.storage_offset(), tensor.dtype, tensor.is_neg(), runs
