from typing import NamedTuple

import numpy as np
import pytest
import trace_contract as contract
from hypothesis import given, settings
from hypothesis import strategies as st
from support import need
from trace_contract import assert_brought_by, assert_healthy, assert_made_by, assert_raised_by, first_line

import nbdisplay as nd

jax = need("jax")
jnp, lax = jax.numpy, jax.lax


@jax.jit
def attend(p, x):
    scores = jnp.where(jnp.tri(contract.LENGTH, dtype=bool), x @ p["q"] @ (x @ p["k"]).mT, -jnp.inf)
    return x + jax.nn.softmax(scores) @ x @ p["v"]


def transformer(params, x, planted=False):
    for number, p in enumerate(params):
        with jax.named_scope(f"layers.{number}"):
            x = attend(p, x)
            x = x + (jnp.sqrt if planted and number == 2 else jax.nn.relu)(x @ p["up"]) @ p["down"]
    return x


@pytest.mark.parametrize("form", ["function", "jitted", "jaxpr", "traced"])
def test_planted_nan(form):
    params, x = contract.weights()

    def trace_of(planted):
        jitted = jax.jit(transformer, static_argnums=2)
        if form in ("function", "jitted"):
            trace = nd.trace(transformer if form == "function" else jitted, params, x, planted)
        else:
            traced = jitted.trace(params, x, planted)
            trace = nd.trace(traced if form == "traced" else traced.jaxpr, params, x)
        return trace, transformer(params, x, planted)

    contract.assert_finds_the_planted_nan(trace_of)


def test_a_shared_body_is_named_for_the_layer_that_failed():
    root = jax.jit(lambda x: jnp.sqrt(x) - 1.2)

    def model(x):
        for number in range(4):
            with jax.named_scope(f"layers.{number}"):
                x = root(x)
        return x

    assert_made_by(nd.trace(model, jnp.full(2, 4.0)), "sqrt", "layers.2")


def test_bad_weight_and_bad_input():
    params, x = contract.weights()
    params[2]["up"][3, 4] = np.nan
    assert_brought_by(nd.trace(transformer, params, x), "params.2.up")
    assert isinstance(nd.trace(lambda x: transformer(params, x), x).origin, nd.Variable)
    x[0, 0, 0] = np.inf
    assert_brought_by(nd.trace(transformer, params, x=x), "x")


def test_a_model_that_is_a_pytree_has_its_weights_named():
    class Scale(NamedTuple):
        gain: jax.Array

        def __call__(self, x):
            return x * self.gain

    assert_brought_by(nd.trace(Scale(jnp.array([1, jnp.nan])), jnp.ones(2)), "gain")


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_names_the_iteration(reverse):
    def model(xs):
        return lax.scan(lambda total, x: (total + x, jnp.log(x)), 0.0, xs, reverse=reverse)

    xs = jnp.arange(1.0, 7.0)
    trace = nd.trace(model, xs)
    assert_healthy(trace)
    np.testing.assert_allclose(trace.outputs[1], model(xs)[1])
    trace = nd.trace(model, xs.at[2].set(-5))
    assert_made_by(trace, "log")
    assert "iteration 2 of scan" in first_line(trace) and "(-5)" in first_line(trace)
    assert {step.iteration[0][1] for step in trace.steps.values() if step.iteration} == {2}
    assert "It reaches the outputs" in str(trace)
    assert_healthy(nd.trace(model, xs[:0]))


def test_while_and_cond_inside_scan():
    def inner(x, limit):
        def body(state):
            return state[0] + 1, lax.cond(state[0] < 3, lambda v: v - 1, jnp.sqrt, state[1])

        return x, lax.while_loop(lambda state: state[0] < limit, body, (0, x))[1]

    def model(x, limits):
        return lax.scan(inner, x, limits)[1]

    assert_healthy(nd.trace(model, jnp.ones(2), jnp.array([0, 3])), model(jnp.ones(2), jnp.array([0, 3])))
    trace = nd.trace(model, jnp.ones(2), jnp.array([1, 6, 2]))
    assert_made_by(trace, "sqrt")
    assert "iteration 3 of while in iteration 1 of scan" in first_line(trace)


def test_batched_loops_keys_and_refs_give_the_ordinary_outputs():
    def model(x, key):
        grown = jax.vmap(lambda v: lax.while_loop(lambda v: v < 100, lambda v: v * v, v))(x)
        noise = lax.map(jax.random.normal, jax.random.split(key, 2))
        ref = jax.new_ref(grown)
        ref[0] += 1
        return jax.checkpoint(jnp.tanh)(noise).at[0].add(1) + ref[...]

    inputs = jnp.array([2.0, 50.0]), jax.random.key(0)
    trace = nd.trace(model, *inputs)
    assert_healthy(trace, model(*inputs))
    assert first_line(trace).endswith("of model")


def test_nan_born_in_the_gradient():
    trace = nd.trace(jax.grad(lambda x: jnp.linalg.norm(x)), jnp.zeros(3))
    assert_made_by(trace, "div", kind="Inf")
    assert "inside norm" in first_line(trace) and "turned into NaN by mul" in str(trace)
    params, x = contract.weights()
    assert_healthy(nd.trace(jax.grad(lambda params: transformer(params[:1], x).var()), params))


def test_what_jax_drops_inside_its_own_functions_is_not_blamed():
    x = jnp.arange(3.0)
    trace = nd.trace(lambda x: jax.scipy.special.xlogy(x, x) + x.var() + jnp.nanmax(x), x)
    assert_healthy(trace)
    assert "to blame" not in first_line(trace)
    assert_made_by(nd.trace(lambda x: jnp.where(x > 0, jnp.log(x), 0), x), "log", kind="Inf")


def test_masks_overflow_and_scratch():
    x, mask = jnp.ones(2), jnp.array([0, -jnp.inf])
    assert_healthy(nd.trace(lambda x, mask: jax.nn.softmax(x + mask), x, mask))
    assert_healthy(nd.trace(lambda x: jax.nn.logsumexp(x + mask), x))
    assert_brought_by(nd.trace(lambda x, mask: x + mask, x, mask), "mask")
    assert_made_by(nd.trace(lambda x: jax.nn.softmax(jnp.where(x > 1, x, -jnp.inf)), x), "sub")
    assert_made_by(nd.trace(lambda x: x * jnp.nan, x), "mul")
    assert_made_by(nd.trace(lambda x: jnp.tanh((x * 1e5).astype("float16")), x), "convert", kind="Inf")
    assert_healthy(nd.trace(lambda x: 1 / lax.empty((2,), "float32") + x, x))


def test_a_function_runs_once_with_its_plain_arguments_and_outputs():
    calls, heard = [], []

    def model(x, times, *, name):
        calls.append(name)
        jax.debug.callback(heard.append, x)
        nd.debug.print("x is", x)
        return {name: x * len(range(times)), "note": "done"}

    trace = nd.trace(model, jnp.ones(()), 3, name="y")
    assert trace.outputs == {"y": 3, "note": "done"} and calls == ["y"] and len(heard) == 1


def test_an_op_that_raises():
    def refuse(x):
        raise ValueError("refused")

    trace = nd.trace(lambda x: jax.jit(lambda x: jax.pure_callback(refuse, x, x))(jnp.exp(x)), jnp.ones(2))
    assert_raised_by(trace, "pure_callback", after="exp")


def test_an_error_while_staging_shows_the_ops_before_it():
    trace = nd.trace(lambda x: jnp.log(x) @ jnp.ones(5), -jnp.ones(2))
    assert isinstance(trace.error, TypeError) and trace.outputs is None and trace.origin.type == "log"
    assert first_line(trace).startswith("TypeError  raised at test_trace_jax.py:")


def test_an_op_that_hides_its_body_says_so():
    trace = nd.trace(jnp.linalg.solve, jnp.eye(2), jnp.ones(2))
    assert_healthy(trace, np.ones(2))
    assert "not seen inside 1 op" in first_line(trace)
    assert "values inside are hidden" in nd.to_text(trace, full=True)


def test_wrong_inputs_name_what_is_expected():
    jaxpr = jax.make_jaxpr(lambda x, scale: x * scale)(jnp.ones((2, 3)), 2.0)
    assert_healthy(nd.trace(jaxpr, np.ones((2, 3)), scale=3.0), np.full((2, 3), 3))
    for inputs in [(jnp.ones((2, 3)),), (jnp.ones(3), 2.0), (jnp.ones((2, 3), int), 2.0)]:
        with pytest.raises((TypeError, ValueError), match=r"x: float32\[2, 3\], scale: float32\[\]"):
            nd.trace(jaxpr, *inputs)
    with pytest.raises(TypeError, match=r"transformer takes \(params, x, planted\)"):
        nd.trace(transformer, jnp.ones(2))


def test_only_summaries_are_kept():
    contract.assert_keeps_nothing(lambda: jnp.ones(3), lambda x: nd.trace(lambda x: jnp.sin(x) + 1, x))
    alive = []

    def chain(x):
        for _ in range(20):
            x = jnp.sin(x)
        jax.debug.callback(lambda _: alive.append(sum(each.size == 77 for each in jax.live_arrays())), x)

    nd.trace(chain, jnp.ones(77))
    assert alive[0] <= 4


@settings(max_examples=25)
@given(st.lists(st.integers(-2, 4), min_size=5, max_size=5))
def test_the_iteration_is_the_first_that_went_wrong(numbers):
    xs = np.array(numbers, "float32")
    trace = nd.trace(lambda xs: lax.scan(lambda total, x: (total + x, jnp.sqrt(total + x)), 0.0, xs), xs)
    bad = np.flatnonzero(xs.cumsum() < 0)
    assert trace.healthy == (not bad.size)
    assert trace.healthy or f"iteration {bad[0]} of scan" in first_line(trace)
