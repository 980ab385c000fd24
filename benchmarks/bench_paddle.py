"""Chains of matmul, add and activation ops, and ResNet-50 as a training program, on Paddle 3."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import paddle
from harness import Row, best_times, faster, under, within

import nbdisplay as nd

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from paddle_programs import building, resnet


def chain(ops: int, legacy: bool) -> Any:
    with building(legacy) as main:
        x = paddle.static.data("x", [-1, 16])
        while len(main.global_block().ops) < ops:
            for _ in range(50):
                x = paddle.nn.functional.relu(paddle.static.nn.fc(x, 16))
    return main


def walk(program: Any) -> None:
    """The least that any reader must do: each op's name, operands, result types and attributes."""
    for op in program.global_block().ops:
        op.name(), op.attrs()
        [value.id for value in op.operands_source() if value.initialized()]
        [(value.id, str(value.type())) for value in op.results() if value.initialized()]


def rows() -> Iterator[Row]:
    legacy, pir = chain(10_000, True), chain(10_000, False)
    for syntax in ("compact", "paddle"):
        with building(legacy=True):
            times = best_times(
                lambda s=syntax: nd.to_text(legacy, full=True, syntax=s), legacy.__str__, rounds=5
            )
        yield faster(f"`to_text(full=True)`, legacy IR, 10,000 ops, {syntax} syntax", "`str`", times, 2)
    times = best_times(lambda: nd.to_text(pir, full=True), lambda: walk(pir), rounds=5)
    yield within("`to_text(full=True)`, PIR, 10,000 ops", "a bare walk", times, 2)
    for name, program in (("legacy IR", resnet(True)), ("PIR", resnet(False))):
        for show in (nd.to_text, nd.to_html):
            yield under(
                f"`{show.__name__}`, ResNet-50, {name}", *best_times(lambda p=program, s=show: s(p), rounds=3)
            )
