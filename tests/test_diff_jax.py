"""nd.diff on jaxprs."""

from support import need

import nbdisplay as nd

jax, jnp = need("jax"), need("jax.numpy")


def traced(step):
    def run(x):
        x, _ = jax.lax.scan(lambda carry, _: (step(carry), None), jax.nn.relu(x), None, length=3)
        return jax.lax.cond(x.sum() > 0, lambda: x, lambda: -x)

    return jax.make_jaxpr(run)(jnp.ones(3))


def test_an_edit_inside_a_loop():
    before = traced(lambda x: jnp.tanh(x * 2))
    assert nd.diff(before, traced(lambda y: jnp.tanh(y * 2))).equal
    diff = nd.diff(before, traced(lambda x: jnp.tanh(jnp.sin(x * 3))))
    assert ([op.type for op in diff.added], diff.removed) == (["sin"], [])
    assert [change.b.type for change in diff.changed] == ["mul"]
    assert "2.0:f32 → 3.0:f32" in str(diff)


def test_a_shared_body_equals_its_copies():
    def calling(first, second):
        return jax.make_jaxpr(lambda x: second(first(x)))(jnp.ones(3))

    double, again, triple = jax.jit(lambda x: x * 2), jax.jit(lambda x: x * 2), jax.jit(lambda x: x * 3)
    assert nd.diff(calling(double, double), calling(double, again)).equal
    assert len(nd.diff(calling(double, double), calling(double, triple)).changed) == 1
    assert len(nd.diff(calling(double, triple), calling(double, double)).changed) == 1
    diff = nd.diff(calling(double, double), calling(triple, triple))
    assert len(diff.changed) == 1 and str(diff).count("→") == 1


def test_a_captured_constant_is_compared():
    def closing_over(weight):
        return jax.make_jaxpr(lambda x: x @ weight)(jnp.ones(9))

    weight = jnp.arange(81.0).reshape(9, 9)
    assert nd.diff(closing_over(weight), closing_over(weight + 0)).equal
    diff = nd.diff(closing_over(weight), closing_over(weight.T))
    assert not diff.equal and "equal after transpose" in str(diff)


def test_reading_a_ref_before_a_write_is_not_reading_after_it():
    def write(ref, x):
        ref[...] = x
        return x

    for act in (write, jax.jit(jax.jit(write))):
        a, b = (
            jax.make_jaxpr(function)(jax.new_ref(jax.numpy.ones(2)), jax.numpy.ones(2))
            for function in (
                lambda ref, x, act=act: (ref[...], act(ref, x)),
                lambda ref, x, act=act: (act(ref, x), ref[...])[::-1],
            )
        )
        assert not nd.diff(a, b).equal
