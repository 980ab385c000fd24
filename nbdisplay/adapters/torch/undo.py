"""Leaves modules, their tensors and the random generators as a trace found them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..shared.restoring import left_as_found
from .memory import is_dense, tensors_in

# Batch norm does not declare that it writes to its statistics, so small buffers are copied beforehand.
_COPIED_UP_TO = 2**20


class Undo:
    """A weight is copied only when an op is about to write to it."""

    def __init__(self, modules: Iterable[Any] = (), tensors: Iterable[Any] = ()) -> None:
        self._modules = list(modules)
        held = [each for module in self._modules for each in vars(module).values()]
        self._generators = [each for each in held if isinstance(each, torch.Generator)]
        self._tensors = list({id(each): each for each in [*tensors, *tensors_in(held)]}.values())
        if any(map(torch.nn.parameter.is_lazy, self._tensors)):
            raise ValueError("tracing would initialise this model's lazy parameters: run it once first")
        self._kept = {each.untyped_storage()._cdata for each in self._tensors if is_dense(each)}
        self._copies: dict[int, tuple[Any, Any]] = {}

    def before_writing(self, tensor: Any) -> None:
        if self._kept and is_dense(tensor):
            storage = tensor.untyped_storage()
            if storage._cdata in self._kept and storage._cdata not in self._copies:
                self._copies[storage._cdata] = storage, storage.clone()

    def detached(self, outputs: Any) -> Any:
        """Outputs that are state which the run changed must not change back with it."""

        def is_state(value: Any) -> bool:
            is_tensor = isinstance(value, torch.Tensor) and is_dense(value)
            return is_tensor and value.untyped_storage()._cdata in self._copies

        if not any(map(is_state, pytree.tree_leaves(outputs))):
            return outputs
        return pytree.tree_map(lambda value: value.clone() if is_state(value) else value, outputs)

    @contextmanager
    def afterwards(self) -> Iterator[None]:
        leaves = [(each, each.data, each.grad, each.requires_grad) for each in self._tensors if each.is_leaf]
        states = [(each, each.get_state()) for each in self._generators]
        devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
        try:
            for tensor, *_ in leaves:
                tensor.grad = None
                if not isinstance(tensor, torch.nn.Parameter) and tensor.numel() <= _COPIED_UP_TO:
                    self.before_writing(tensor)
            with left_as_found(self._modules), torch.random.fork_rng(devices, device_type="cuda"):
                yield
        finally:
            for storage, copy in self._copies.values():
                if storage.nbytes() != copy.nbytes():
                    storage.resize_(copy.nbytes())
                storage.copy_(copy)
            for tensor, data, grad, requires_grad in leaves:
                if is_dense(data) and _layout(tensor) != _layout(data):
                    tensor.data = data
                tensor.grad = grad
                if tensor.requires_grad != requires_grad:
                    tensor.requires_grad = requires_grad
            for generator, state in states:
                generator.set_state(state)


def _layout(tensor: Any) -> tuple[Any, ...]:
    return tensor.untyped_storage()._cdata, tensor.storage_offset(), tensor.shape, tensor.stride()
