"""The legacy IR's `while` and `cond` list the variables of their bodies in the order of a Python set.

That order changes with names and from run to run, and would keep equal programs and layers apart.
"""

from collections.abc import Iterator
from dataclasses import replace

from ...model.program import Block, Operator, Program, Variable

_LISTS = {"while": ("X", "Out"), "conditional_block": ("Input", "Out")}


def in_order_of_use(program: Program) -> Program:
    """Each such op keeps Paddle's own spelling as its `original`."""
    # A body comes after the block that runs it, so the lists in it are settled first.
    for block in reversed(program.blocks):
        for op in block.ops:
            if op.blocks and (slots := _LISTS.get(op.type.removesuffix("_grad"))):
                body = op.blocks[0]
                forward = program.blocks[body.forward_idx] if body.forward_idx >= 0 else body
                _reorder(op, slots, forward)
    return program


def _reorder(op: Operator, slots: tuple[str, ...], body: Block) -> None:
    ranks = {value: at for at, value in enumerate(dict.fromkeys(_uses(body)))}
    op.original = replace(op)
    op.inputs, op.outputs = dict(op.inputs), dict(op.outputs)
    for slot in slots:
        listed = op.inputs.get(slot) or op.outputs.get(slot) or []
        keys = [(ranks.get(value, len(ranks)), value.name) if value else (0, "") for value in listed]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        # Gradients are listed in the order of their variables.
        for side in (op.inputs, op.outputs):
            for name in (slot, f"{slot}@GRAD"):
                if order and len(side.get(name, ())) == len(order):
                    side[name] = [side[name][at] for at in order]


def _uses(body: Block) -> Iterator[Variable]:
    for op in body.ops:
        yield from op.reads()
        yield from op.writes()
