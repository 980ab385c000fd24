import dataclasses

import debug_matrix as matrix
import numpy as np
import pytest
from debug_matrix import FIRST, SECOND, Mode
from support import need

import nbdisplay as nd

jax = need("jax")
jnp, lax = jax.numpy, jax.lax


def finished(function):
    def run(data):
        result = np.asarray(function(jnp.asarray(data)))
        jax.effects_barrier()
        return result

    return run


def compiled(function):
    # A new function, which JAX has not traced before.
    return jax.jit(lambda x: function(x))


MODES = {
    "eager": Mode(finished, lambda function: finished(jax.grad(function)), compiled=False),
    "jit": Mode(
        lambda function: finished(compiled(function)),
        lambda function: finished(compiled(jax.grad(function))),
        error=jax.errors.JaxRuntimeError,
    ),
}


class TestMatrix(matrix.Matrix):
    @pytest.fixture(params=MODES)
    def mode(self, request):
        with jax.enable_x64("timestamp" in request.node.name):
            yield MODES[request.param]


def cubes(x):
    nd.debug.print("step")
    nd.debug.print(x)
    return (x * x * x).sum()


def scanned(x):
    return lax.scan(lambda total, each: (total + cubes(each), None), 0.0, x)[0]


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit])
@pytest.mark.parametrize(
    ("function", "result", "lines"),
    [
        (jax.vmap(cubes), [1, 8], ["step", "1.0", "2.0"]),
        (jax.vmap(jax.grad(cubes)), [3, 12], ["step", "1.0", "2.0"]),
        (scanned, 9, ["step", "1.0", "step", "2.0"]),
        (jax.grad(scanned), [3, 12], ["step", "1.0", "step", "2.0"]),
        (jax.grad(jax.checkpoint(cubes)), [3, 12], ["step", "float32[2] [1, 2]"]),
        (lambda x: lax.cond(x[0] > 5, cubes, jnp.sum, x), 3, []),
        (lambda x: lax.while_loop(lambda n: n < 9, cubes, x[1]), 512, ["step", "2.0", "step", "8.0"]),
    ],
    ids=["vmap", "vmap of grad", "scan", "grad of scan", "checkpoint", "untaken branch", "while"],
)
def test_transformations(function, result, lines, wrap, capsys):
    assert finished(wrap(function))(FIRST).tolist() == result
    assert capsys.readouterr().err.splitlines() == lines


def test_nested_vmaps_print_each_element_from_one_op(capsys):
    function = jax.vmap(jax.vmap(lambda a, b: nd.debug.print(a, b), (0, None)), (1, 0))
    arguments = jnp.arange(4).reshape(2, 2), jnp.array([7, 8])
    jax.jit(function)(*arguments)
    jax.effects_barrier()
    assert capsys.readouterr().err.splitlines() == ["0 7", "2 7", "1 8", "3 8"]
    assert sum(bool(each.effects) for each in jax.make_jaxpr(function)(*arguments).eqns) == 1


def test_an_assertion_under_vmap_judges_each_element():
    run = finished(jax.jit(jax.vmap(matrix.checked)))
    assert run(FIRST).tolist() == [2, 3]
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"too small -4\.0"):
        run(np.array([9, -4], "float32"))


def test_a_failure_on_another_thread_is_logged_and_does_not_spoil_later_runs(caplog):
    @jax.jit
    def heavy(x):
        nd.debug.assert_(x[0, 0] > 0, "negative")
        return (x @ x @ x)[0, 0]

    @jax.jit
    def slow(x, sign):
        return sign * jax.lax.fori_loop(0, 200, lambda _, y: jnp.tanh(y @ x), x)

    def run(sign):
        # An input that is not ready yet makes JAX dispatch the run to a thread of its own.
        return float(heavy(slow(np.ones((500, 500), "float32"), sign)))

    assert run(1) > 0
    with pytest.raises(jax.errors.JaxRuntimeError, match="negative"):
        run(-1)
    assert "negative" in caplog.text
    assert run(1) > 0
    jax.effects_barrier()


def test_a_sharded_program_prints_the_whole_array(capsys):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), ("rows",))
    sharded = jax.device_put(FIRST, jax.NamedSharding(mesh, jax.sharding.PartitionSpec("rows")))
    assert finished(jax.jit(cubes))(sharded) == 9
    assert capsys.readouterr().err.splitlines() == ["step", "float32[2] [1, 2]"]


def test_a_compiled_timestamp_without_float64_says_what_to_enable():
    with pytest.raises(TypeError, match="jax_enable_x64"):
        compiled(matrix.clock)(FIRST)


def test_a_timestamp_stays_inside_a_differentiated_scan():
    def total(x):
        final, times = lax.scan(lambda carry, each: (carry * each, nd.debug.timestamp()), x[0], x)
        return final, times

    with jax.enable_x64():
        _, times = jax.jit(jax.grad(total, has_aux=True))(jnp.ones(3))
        assert len(set(times.tolist())) == 3


def test_special_dtypes_and_pytrees(capsys):
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass
    class State:
        half: jax.Array

    jax.jit(nd.debug.print)(jax.random.key(0), State(jnp.asarray(SECOND, "bfloat16")), jnp.zeros(0))
    jax.effects_barrier()
    assert capsys.readouterr().err == "key<fry>[] {'half': bfloat16[2] [3, 5]} float32[0] empty\n"


def test_describe_takes_abstract_values():
    (batch,) = jax.export.symbolic_shape("batch")
    text = nd.debug.describe(jax.ShapeDtypeStruct((batch, 3), "int8"))
    assert text == "Tensor(shape:(-1, 3), dtype:int8, value:UnknownValue)"
    assert nd.debug.describe(batch) == "UnknownValue"


def test_the_environment_turns_compile_print_on(monkeypatch, capsys):
    monkeypatch.setenv("NBDISPLAY_COMPILE_PRINT", "1")
    run = finished(compiled(matrix.announced))
    run(FIRST), run(SECOND), run(np.ones(3, "float32"))
    assert capsys.readouterr().err.count("UnknownValue") == 2
    with nd.options(compile_print=False):
        run(np.ones(4, "float32"))
    assert "UnknownValue" not in capsys.readouterr().err


def test_a_program_view():
    matrix.assert_reads_as_written(nd.program(matrix.shown_in_a_program, jnp.ones(2)))

    def own(x):
        jax.debug.print("{} and {y}", [x, "s"], y=x, ordered=True)

    assert "jax.debug.print('{} and {y}', [x, 's'], y=x, ordered=True)" in str(nd.program(own, jnp.ones(2)))
