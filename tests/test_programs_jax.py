"""Jaxprs, with JAX's own equations as the oracle."""

import dataclasses
import importlib
import re
import sys
from pathlib import Path

import numpy as np
import program_contract
import pytest
from jax_programs import transformer
from support import need

import nbdisplay as nd

jax = need("jax")
core = need("jax.extend.core")
jnp, lax = jax.numpy, jax.lax
X = np.ones(3, np.float32)


def bodies(jaxpr, found):
    if jaxpr not in found:
        found.append(jaxpr)
        for eqn in jaxpr.eqns:
            for inner in core.jaxprs_in_params(eqn.params):
                bodies(inner, found)
    return found


def check(closed):
    """The contract, and that each op has its equation's operands, results and parameters."""
    from nbdisplay.adapters.jax.programs import Reader

    body = Reader(closed).body(closed)
    for eqn, op in body.operators.items():
        operands = [body.variables[var] for var in eqn.invars if isinstance(var, core.Var)]
        assert op.reads() == operands
        if op.type.startswith("debug"):  # It reads as the call that was written.
            continue
        assert len(op.inputs[""]) == len(eqn.invars)
        assert set(eqn.params) - {"jaxprs"} <= set(op.attrs)
        for var, made in zip(eqn.outvars, op.outputs[""], strict=True):
            assert (
                made is None or made.dtype is None or str(made.shape).replace("'", "") == str(var.aval.shape)
            )
    kinds = [eqn.primitive.name for jaxpr in bodies(closed.jaxpr, []) for eqn in jaxpr.eqns]
    program = program_contract.check(closed, kinds)
    names = [name for block in program.blocks for name in block.vars]
    assert len(names) == len(set(names))
    return program


def traced(function, *inputs):
    return check(jax.make_jaxpr(function)(*inputs or [X]))


@jax.custom_vjp
def doubled(x):
    return x * 2


doubled.defvjp(lambda x: (doubled(x), None), lambda _, cotangent: (cotangent * 2,))

NESTING = {
    "jit": lambda x: jax.jit(lambda v: v * v)(x),
    "scan": lambda x: lax.scan(lambda c, a: (c * a, c), x, jnp.ones((4, 3)))[0],
    "cond": lambda x: lax.cond(x[0] > 0, jnp.sin, jnp.cos, x),
    "remat2": jax.checkpoint(lambda x: jnp.sin(x) * x, policy=jax.checkpoint_policies.dots_saveable),
    "custom_jvp_call": jax.nn.relu,
    "custom_vjp_call": doubled,
    "custom_linear_solve": lambda x: jnp.linalg.solve(jnp.diag(x), x),
    "while": lambda x: lax.while_loop(lambda c: c[0] < 3, lambda c: c + 1, x),
}


@pytest.mark.parametrize("kind", NESTING)
def test_bodies_nest_under_their_op(kind):
    program = traced(NESTING[kind])
    (op,) = [op for block in program.blocks for op in block.ops if op.type == kind]
    assert op.blocks and all(body.args and body.results for body in op.blocks)
    if kind != "while":
        traced(jax.grad(lambda x: NESTING[kind](x).sum()))


def test_switch_has_its_branches_and_typed_literals():
    program = traced(lambda x: lax.switch(1, [jnp.sin, lambda v: v + np.float32(2)], x), 1.0)
    (cond,) = [op for op in program.blocks[0].ops if op.blocks]
    assert [body.label for body in cond.blocks] == ["case 0", "case 1"]
    assert "2.0:f32" in str(cond.blocks[1]) and "sin(" in str(cond.blocks[0])


def test_literals_keep_their_type_and_digits():
    text = str(traced(lambda x: (x * 0.9, x.astype("int8") + 3, x.astype("bfloat16") * 1.5, x * -0.0, True)))
    assert all(each in text for each in ("0.9:f32", "3:i8", "1.5:bf16", "-0.0:f32", "True:bool"))


def test_equal_looking_parameters_are_not_confused():
    text = str(traced(lambda x: (x**2, x**3, x**2, x.astype("int8"), x.astype("int16"))))
    assert re.findall(r"y=(\d)", text) == ["2", "3", "2"]
    assert "i8[3] = convert" in text and "i16[3] = convert" in text


def test_a_shared_body_is_printed_once_and_in_any_scope_that_runs_it():
    helper = jax.jit(lambda v: jnp.tanh(v) + 1)

    def twice(x):
        for name in "ab":
            with jax.named_scope(name):
                x = helper(x) * 2
        return x

    program = traced(twice)
    assert str(program).count("tanh(") == 1 and "as above" in str(program)
    assert "tanh(" in nd.to_text(program, scope="b")


def test_constants_show_their_values():
    table = np.linspace(0, 1, 50, dtype=np.float32)
    closed = jax.make_jaxpr(lambda x: x * np.float32([1, 2, 4]) + jnp.dot(table, table * x[0]))(X)
    text = str(check(closed))
    assert "mul(x, const_0=[1, 2, 4])" in text and "mean 0.5" in text
    assert "const const_0 : f32[3]\n" in nd.to_text(closed.jaxpr)


def test_inputs_go_by_their_paths():
    block = traced(lambda params, batch: params["dense"][0] * batch["x"], {"dense": [X]}, {"x": X}).blocks[0]
    assert [(value.name, value.is_parameter) for value in block.args] == [
        ("params.dense.0", True),
        ("batch.x", False),
    ]


def test_unusual_values_and_effects():
    def forward(x, key):
        jax.debug.print("{}", x)
        ref = jax.new_ref(x)
        ref[0] += jax.random.normal(key)
        y = jax.pure_callback(np.sin, jax.typeof(x), ref[...])
        return y, lax.create_token(), lax.top_k(x, 1)[1]

    text = str(traced(forward, X, jax.random.key(0)))
    assert "key<fry>[]" in text and "Ref f32[3]" in text


def test_symbolic_shapes_and_sharding():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 4"), "float32")
    assert "f32[4*b]" in str(traced(lambda x: x.reshape(-1), spec))
    mesh, rows = jax.make_mesh((1,), ("i",)), jax.P("i")
    summed = jax.shard_map(lambda v: lax.psum(v, "i"), mesh=mesh, in_specs=rows, out_specs=jax.P())
    assert "psum" in str(traced(summed, jax.device_put(X, jax.NamedSharding(mesh, rows))))


def test_the_gradient_of_a_transformer_fits_a_terminal():
    loss, params, ids = transformer(6)
    program = traced(jax.grad(loss), params, ids)
    text = nd.to_text(program)
    assert len(text.splitlines()) <= 60
    assert "layers.0 … layers.5 ×6" in text and "layers.5 … layers.0 ×6" in text
    assert f"{sum(each.size for each in jax.tree.leaves(params)):,} params" in text
    ops = [op for block in program.blocks for op in block.ops]
    assert {Path(op.source.file).name for op in ops} == {"jax_programs.py"}
    assert [*dict.fromkeys(op.phase for op in program.blocks[0].ops)] == ["forward", "backward"]


def test_with_no_named_scope_functions_are_the_scopes():
    loss, params, ids = transformer(6, named=False)
    program = nd.program(loss, params, ids)
    assert "norm, attention, add, norm, mlp, add ×6" in nd.to_text(program)
    assert "softmax" not in nd.to_text(program, scope="block.mlp")


def test_a_flat_loop_folds_by_its_parameters_or_its_ops():
    def forward(params, x):
        for layer in params["layers"]:
            x = jnp.tanh(x @ layer["w"]) * 2
        return x

    params = {"layers": [{"w": np.ones((3, 3), np.float32)}] * 40}
    assert "layers.0 … layers.39 ×40" in nd.to_text(nd.program(forward, params, jnp.ones(3)))
    assert "dot_general, tanh, mul ×40" in nd.to_text(
        nd.program(lambda p, x: forward(p, x), params, jnp.ones(3))
    )


def test_capture_of_a_jitted_function_knows_its_static_arguments():
    power = jax.jit(lambda x, n: x**n, static_argnames="n")
    assert [op.type for op in nd.program(power, X, n=3).blocks[0].ops] == ["integer_pow"]
    assert "integer_pow(x, y=3)" in nd.to_text(power.trace(X, n=3))


def test_jaxprs_nested_deeper_than_the_stack():
    closed = jax.make_jaxpr(jax.jit(lambda x: x * x))(X)
    (call,) = closed.eqns
    for _ in range(1500):
        eqn = call.replace(params={**call.params, "jaxpr": closed})
        closed = core.ClosedJaxpr(closed.jaxpr.replace(eqns=[eqn]), ())
    text = nd.to_text(closed)
    assert "1,502 blocks" in text and len(text.splitlines()) <= 60


def test_capture_passes_what_is_no_array_as_it_is():
    def run(x, activation, times, train, dtype, mode, rate):
        x = x.astype(dtype)
        for _ in range(times):
            x = activation(x)
        return x * rate if train and mode == "scale" else x

    block = nd.program(run, jnp.ones(3), jnp.sin, 2, True, X.dtype, mode="scale", rate=0.5).blocks[0]
    assert [value.name for value in block.args] == ["x", "rate"]
    assert [op.type for op in block.ops if op.type != "convert_element_type"] == ["sin", "sin", "mul"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Dense:
    layers: list
    calls: object

    def __call__(self, x):
        self.calls = self.calls + 1
        return x @ self.layers[0]["w"]


def test_a_model_that_is_a_pytree_names_its_weights_and_keeps_its_state():
    model = Dense([{"w": jnp.eye(3)}], calls := jnp.zeros((), int))
    text = nd.to_text(nd.program(model, jnp.ones(3)))
    assert text.startswith("Dense  jaxpr") and "9 params" in text and "dot_general(x, layers.0.w" in text
    assert model.calls is calls


def test_the_dots_of_einsum_are_no_levels_of_scope():
    program = nd.program(lambda x: jnp.einsum("...i,...i->...", x, x), jnp.ones((2, 3)))
    assert all("." not in op.scope for block in program.blocks for op in block.ops)


def test_a_framework_outside_site_packages_is_not_the_users_code(monkeypatch, tmp_path):
    package = tmp_path / "haiku"
    package.mkdir()
    (package / "__init__.py").write_text("def layer(x):\n    return x * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "haiku", raising=False)
    layer = importlib.import_module("haiku").layer
    (op,) = nd.program(lambda x: layer(x), jnp.ones(3)).blocks[0].ops
    del sys.modules["haiku"]
    assert op.source.file == __file__
