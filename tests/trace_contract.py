"""What a trace must do in every framework."""

import gc
import weakref

import numpy as np
from support import Page

import nbdisplay as nd

LAYERS, WIDTH, LENGTH = 4, 8, 6


def weights(seed=0):
    """For a small transformer: the matrices of each layer, and a batch."""
    rng = np.random.default_rng(seed)
    names = ("q", "k", "v", "up", "down")
    layers = [
        {name: (rng.normal(size=(WIDTH, WIDTH)) / 4).astype("f") for name in names} for _ in range(LAYERS)
    ]
    return layers, rng.normal(size=(2, LENGTH, WIDTH)).astype("f")


def first_line(trace):
    return nd.to_text(trace, linewidth=400).split("\n")[0]


def assert_views_agree(trace):
    page = Page(nd.to_html(trace))
    page.assert_within_budget()
    assert page.code[0] == " ".join(first_line(trace).split())
    for options in ({"full": True}, {"depth": 1}):
        assert nd.to_text(trace, linewidth=400, **options).split("\n")[0] == first_line(trace)


def assert_healthy(trace, expected=None):
    assert trace.healthy, nd.to_text(trace)
    assert trace.origin is None and trace.error is None
    assert first_line(trace).startswith("Healthy")
    assert {step.state for step in trace.steps.values()} <= {"finite", "excused"}
    assert_views_agree(trace)
    if expected is not None:
        outputs = trace.outputs[0] if isinstance(trace.outputs, list) else trace.outputs
        np.testing.assert_allclose(_array(outputs), _array(expected), rtol=1e-5, atol=1e-6)


def assert_made_by(trace, op, scope="", kind="NaN"):
    assert not trace.healthy
    assert isinstance(trace.origin, nd.Operator), nd.to_text(trace)
    assert op.lower() in trace.origin.type.lower(), nd.to_text(trace)
    assert scope in trace.origin.scope
    line = first_line(trace)
    assert line.startswith(f"First {kind}") and op.lower() in line.lower() and scope in line
    assert_views_agree(trace)


def assert_brought_by(trace, name):
    assert not trace.healthy
    assert isinstance(trace.origin, nd.Variable) and trace.origin.name == name, nd.to_text(trace)
    assert first_line(trace).startswith("Bad ") and name in first_line(trace)
    assert_views_agree(trace)


def assert_raised_by(trace, op, after):
    assert not trace.healthy and trace.outputs is None
    assert op.lower() in trace.failed.op.type.lower()
    assert first_line(trace).startswith(f"{type(trace.error).__name__}  raised by")
    assert any(
        after.lower() in each.type.lower() and step.outputs[0].summary for each, step in trace.steps.items()
    )
    assert_views_agree(trace)


def assert_finds_the_planted_nan(trace_of):
    """`trace_of(planted)` gives a trace and the ordinary output of a transformer with a causal mask of -inf.

    If `planted`, the MLP of `layers.2` takes a square root of values of both signs.
    """
    trace, expected = trace_of(False)
    assert_healthy(trace, expected)
    assert any(step.state == "excused" for step in trace.steps.values())

    trace, _ = trace_of(True)
    assert_made_by(trace, "sqrt", "layers.2")
    [operand] = trace.steps[trace.origin].inputs
    assert operand.summary.min < 0 < operand.summary.max
    assert f"{operand.summary.min:.3g} to {operand.summary.max:.3g}" in first_line(trace)
    states = {op: step.state for op, step in trace.steps.items()}
    assert [op for op, state in states.items() if state == "makes"] == [trace.origin]
    assert all(state != "carries" for op, state in states.items() if "layers.1" in op.scope)
    assert any(state == "carries" for op, state in states.items() if "layers.3" in op.scope)
    text = nd.to_text(trace)
    assert "layers.0" in text and ", from " in text.lower() and len(text.split("\n")) < 50
    assert "layers.3" in nd.to_text(trace, scope=next(op.scope for op in states if "layers.3" in op.scope))


def assert_keeps_nothing(make_input, trace_of):
    given = make_input()
    trace, watch = trace_of(given), weakref.ref(given)
    del given
    gc.collect()
    assert watch() is None and trace.healthy


def _array(tensor):
    return np.asarray(tensor.detach() if hasattr(tensor, "detach") else tensor)
