"""`nd.diff` and the text of its result, through the public API.

Programs have 10,000 ops, and are set against `to_text(p, full=True)` of both. In the edited ones every
value is renamed too. Tensors have 1e7 float32 values. `np.allclose` gives one bit; `assert_close`
gives a count and the largest errors. A diff that finds mismatches also checks hints and pools a heatmap.
"""

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from harness import Row, best_times, faster, within

import nbdisplay as nd

OPS = 10_000


def layers(prefix: str, edits: dict[int, str]) -> nd.Program:
    """Residual layers of four ops, each with a weight."""
    program = nd.Program()
    block = program.current_block()
    x = block.create_var("x", [8, 64])

    def add(kind: str, inputs: dict[str, Any], **attrs: Any) -> nd.Variable:
        made = block.create_var(f"{prefix}{len(block.ops)}", [8, 64])
        block.append_op(kind, inputs, {"Out": made}, attrs)
        return made

    for layer in range(OPS // 4):
        edit = edits.get(layer)
        h = add("matmul", {"X": x, "Y": block.create_parameter(f"w{layer}", [64, 64])}, transpose_y=False)
        h = (
            add("mul", {"X": h, "Y": add("sigmoid", {"X": h})})
            if edit == "rewrite"
            else add("silu", {"X": h})
        )
        h = add("silu", {"X": h}) if edit == "insert" else h
        x = add("add", {"X": x, "Y": add("scale", {"X": h}, scale=0.25 if edit == "change" else 0.5)})
    return program


def fx_chain(inserted: int | None) -> torch.fx.Graph:
    graph = torch.fx.Graph()
    x = graph.placeholder("x")
    for at in range(OPS):
        x = graph.call_function(operator.add, (x, 1))
        x = graph.call_function(torch.tanh, (x,)) if at == inserted else x
    graph.output(x)
    return graph


def programs() -> Iterator[Row]:
    plain = layers("t", {})
    scattered = {layer: ("insert", "change")[layer % 2] for layer in range(7, OPS // 4, 125)}
    for work, a, b in (
        ("fx, one op inserted among alike", fx_chain(None), fx_chain(OPS // 2)),
        ("built, only renamed", plain, layers("u", {})),
        ("built, one op inserted", plain, layers("u", {1000: "insert"})),
        ("built, 20 scattered edits", plain, layers("u", scattered)),
        ("built, every fourth op rewritten", plain, layers("u", dict.fromkeys(range(OPS // 4), "rewrite"))),
    ):
        times = best_times(
            lambda a=a, b=b: nd.to_text(nd.diff(a, b)),
            lambda a=a, b=b: (nd.to_text(a, full=True), nd.to_text(b, full=True)),
        )
        yield within(f"diff: {work}", "both in full", times, 2)


def assert_close(a: np.ndarray, b: np.ndarray) -> None:
    with contextlib.suppress(AssertionError):
        torch.testing.assert_close(torch.from_numpy(a), torch.from_numpy(b))


def tensors() -> Iterator[Row]:
    a = np.random.default_rng(0).standard_normal((2500, 4000), np.float32)
    few = a.copy()
    few[::500, 7] += 1
    for work, b in (
        ("identical", a.copy()),
        ("within tolerance", np.nextafter(a, np.float32(0))),
        ("5 mismatches", few),
        ("all mismatch", a + a[::-1]),
    ):
        ours, numpy, theirs = best_times(
            lambda b=b: nd.to_text(nd.diff(a, b)),
            lambda b=b: np.allclose(a, b, 1.3e-6, 1e-5),
            lambda b=b: assert_close(a, b),
            rounds=5,
        )
        yield faster(f"diff of tensors: {work}", "np.allclose", [ours, numpy])
        yield faster(f"diff of tensors: {work}", "torch.testing.assert_close", [ours, theirs])


def rows() -> Iterator[Row]:
    yield from programs()
    yield from tensors()
