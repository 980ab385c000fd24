"""Copies of programs and tensors that do not hold on to a framework's memory."""

from itertools import chain
from typing import Any

import numpy as np

from .held import Held
from .program import Block, Literal, Operator, Program, Variable
from .tensor import Tensor

SMALL = 16
"""A constant of this many values is part of the code, so a copy keeps them."""
_PLAIN = frozenset({bool, int, float, str, type(None)})
_NESTING = frozenset({list, tuple, dict, Literal})


def described(tensor: Tensor) -> Tensor:
    """What a tensor is, without any way to its values."""
    copy = Tensor(tensor.kind, tensor.shape, tensor.dtype, device=tensor.device, location=tensor.location)
    copy.absence = tensor.absence
    return copy


def detached(program: Program) -> tuple[Program, dict[Tensor, Tensor]]:
    """The program itself if it holds no tensor, else a copy. Also the original of each tensor in that."""
    if not _holds_tensor(program):
        return program, {}
    copier = _Copier()
    copy = Program(program.name, program.format)
    copy.blocks[1:] = [Block() for _ in program.blocks[1:]]
    copier.copies.update(zip(program.blocks, copy.blocks))
    for block, twin in zip(program.blocks, copy.blocks):
        copier.fill(twin, block)
    return copy, copier.originals


def _holds_tensor(program: Program) -> bool:
    if any(value.data is not None for block in program.blocks for value in block.vars.values()):
        return True
    level: list[Any] = [block.results for block in program.blocks]
    for block in program.blocks:
        for op in block.ops:
            level += op.attrs.values()
            for operands in op.inputs.values():
                for each in operands:
                    if type(each) is not Variable:
                        level.append(each)
    while level and Tensor not in (kinds := set(map(type, level))):
        nested = [each for each in level if type(each) in _NESTING] if kinds & _NESTING else []
        level = list(chain.from_iterable([each.values() if type(each) is dict else each for each in nested]))
    return bool(level)


class _Copier:
    def __init__(self) -> None:
        self.copies: dict[Any, Any] = {}
        self.originals: dict[Tensor, Tensor] = {}

    def fill(self, twin: Block, block: Block) -> None:
        for name in Block.__slots__:
            setattr(twin, name, self.copied(getattr(block, name)))

    def copied(self, item: Any) -> Any:
        kind = type(item)
        if kind is Variable or kind is Tensor:
            if item not in self.copies:
                self.copies[item] = self._variable(item) if kind is Variable else self._tensor(item)
            return self.copies[item]
        if kind is list:
            return [each if type(each) in _PLAIN else self.copied(each) for each in item]
        if kind is dict:
            return {name: each if type(each) in _PLAIN else self.copied(each) for name, each in item.items()}
        if kind is Operator:
            slots = [self.copied(each) for each in (item.inputs, item.outputs, item.attrs)]
            op = Operator(item.type, *slots)
            for name in _OTHER_FIELDS:
                setattr(op, name, getattr(item, name))
            op.blocks = item.blocks and [self.copies[body] for body in item.blocks]
            return op
        if kind is tuple or kind is Literal:
            return tuple.__new__(kind, self.copied(list(item)))
        if kind is slice:
            return slice(*self.copied([item.start, item.stop, item.step]))
        return self.copies[item] if kind is Block else item

    def _variable(self, value: Variable) -> Variable:
        twin = Variable(*[getattr(value, name) for name in Variable.__slots__])
        twin.data = None if value.data is None else self.copied(value.data)
        return twin

    def _tensor(self, tensor: Tensor) -> Tensor:
        twin = described(tensor)
        if tensor.values is not None and tensor.size is not None and tensor.size <= SMALL:
            twin.values = Held(np.array(tensor), tensor.values.numeric)
        elif tensor.values is not None:
            twin.absence = "abstract"
        self.originals[twin] = tensor
        return twin


_OTHER_FIELDS = [name for name in Operator.__slots__ if name not in ("type", "inputs", "outputs", "attrs")]
