import contextlib
import functools
import os
import subprocess
import sys

import debug_matrix as matrix
import numpy as np
import pytest
from debug_matrix import FIRST, SECOND, Mode
from support import need

import nbdisplay as nd

paddle = need("paddle")
HAS_PIR = hasattr(paddle.pir_utils, "OldIrGuard")
IRS = ["PIR", "legacy"] if HAS_PIR else ["legacy"]
# What Paddle raises when a Python op fails.
ERRORS = {"PIR": SystemError, "legacy": ValueError}


@contextlib.contextmanager
def static_mode(ir):
    paddle.enable_static()
    try:
        with paddle.pir_utils.OldIrGuard() if HAS_PIR and ir == "legacy" else contextlib.nullcontext():
            yield
    finally:
        paddle.disable_static()


def build(function, shape=(2,)):
    program = paddle.static.Program()
    with paddle.static.program_guard(program, paddle.static.Program()):
        return program, function(paddle.static.data("x", list(shape), "float32"))


def static(ir, function):
    executor, built = paddle.static.Executor(), functools.cache(lambda shape: build(function, shape))

    def run(data):
        with static_mode(ir):
            program, result = built(data.shape)
            return executor.run(program, {"x": data}, [result])[0]

    return run


def static_gradient(ir, function):
    def differentiated(x):
        x.stop_gradient = False
        return paddle.static.gradients([function(x)], [x])[0]

    return static(ir, differentiated)


def dynamic_mode(transform, **traits):
    def prepare(function):
        run = transform(function)
        return lambda data: np.asarray(run(paddle.to_tensor(data)))

    def gradient(function):
        run = transform(function)

        def differentiate(data):
            run(x := paddle.to_tensor(data, stop_gradient=False)).backward()
            return x.grad

        return differentiate

    return Mode(prepare, gradient, **traits)


def to_static(function):
    return paddle.jit.to_static(function, full_graph=True)


MODES = {
    "eager": dynamic_mode(lambda function: function, compiled=False),
    "to_static": dynamic_mode(to_static, error=ERRORS[IRS[0]], error_has_values=False),
    # SOT breaks its graph at a debug op, and runs the op eagerly.
    "SOT": dynamic_mode(lambda function: paddle.jit.to_static(function, full_graph=False), compiled=False),
} | {
    ir: Mode(
        functools.partial(static, ir),
        functools.partial(static_gradient, ir),
        error=ERRORS[ir],
        error_has_values=False,
    )
    for ir in IRS
}


@pytest.fixture(autouse=True)
def legacy_sum(monkeypatch):
    """On Paddle 3, `sum` has lost its legacy form, but the op is still there."""

    def total(x):
        result = x.block.create_var(dtype=x.dtype)
        x.block.append_op(
            type="reduce_sum", inputs={"X": x}, outputs={"Out": result}, attrs={"reduce_all": True}
        )
        return result

    if HAS_PIR:
        monkeypatch.setattr(paddle.base.framework.Variable, "sum", total, raising=False)


class TestMatrix(matrix.Matrix):
    @pytest.fixture(params=MODES)
    def mode(self, request):
        return MODES[request.param]


def branching(x):
    nd.debug.print("before")
    if (x * 2 + 1).sum() > 10:
        nd.debug.print("big", x * 3 * 2)
    nd.debug.print("after")
    count = paddle.zeros([])
    while count < 2:
        nd.debug.print(count)
        count += 1
    nd.debug.print("end", x.astype("bfloat16"))
    return x + 1


def test_order_holds_across_branches_and_loops(capsys):
    run = to_static(branching)
    for _ in range(5):
        run(paddle.to_tensor(FIRST)), run(paddle.to_tensor(SECOND))
    assert capsys.readouterr().err.splitlines() == 5 * [
        *("before", "after", "0.0", "1.0", "end bfloat16[2] [1, 2]"),
        *("before", "big float32[2] [18, 30]", "after", "0.0", "1.0", "end bfloat16[2] [3, 5]"),
    ]


class Layer(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.weight = self.create_parameter([2], default_initializer=paddle.nn.initializer.Constant(1))

    def forward(self, x):
        nd.debug.print(self.weight)
        return x * self.weight


def test_a_parameter_is_read_at_each_run(capsys):
    layer = to_static(Layer())
    layer(paddle.ones([2]))
    layer.weight.set_value(SECOND)
    layer(paddle.ones([2]))
    assert capsys.readouterr().err == "float32[2] [1, 1]\nfloat32[2] [3, 5]\n"


@pytest.mark.parametrize("ir", IRS)
def test_dynamic_shapes(ir, capsys):
    with static_mode(ir):
        program, result = build(matrix.described, (-1, 3))
        paddle.static.Executor().run(program, {"x": np.ones((2, 3), "float32")}, [result])
    assert "Tensor(shape:(-1, 3), dtype:float32, value:UnknownValue)" in capsys.readouterr().err


@pytest.mark.parametrize("ir", IRS)
def test_a_fetched_array_prints_at_once_in_static_mode(ir, capsys):
    with static_mode(ir):
        program, _ = build(lambda x: nd.debug.print("fetched", FIRST))
    assert capsys.readouterr().err == "fetched float32[2] [1, 2]\n"
    assert "nbdisplay_call" not in str(program)


def own_ops(x):
    paddle.static.Print(x, message="x is", summarize=5)
    paddle.static.nn.control_flow.Assert(x.sum() > 0, [x, x])
    return matrix.shown_in_a_program(x)


@pytest.mark.parametrize("ir", IRS)
def test_a_program_view(ir):
    with static_mode(ir):
        source, _ = build(own_ops)
    program = nd.program(source)
    matrix.assert_reads_as_written(program)
    assert "= Print('x is', x, summarize=5)\n" in str(program) and ", [x, x])\n" in str(program)
    if ir == "legacy":
        assert program.to_readable_code().strip() == source._to_readable_code().strip()


SERIAL_RUN = """
import numpy as np, paddle, nbdisplay as nd
paddle.enable_static()
x = paddle.static.data("x", [-1])
nd.debug.print("sum", x.sum(), x, x.astype("bfloat16"), output_stream="stdout")
nd.debug.assert_(x.sum() > 0, x)
now = nd.debug.timestamp()
for size in (2, 2_000_000):
    assert paddle.static.Executor().run(feed={"x": np.ones(size, "f4")}, fetch_list=[now])[0] > 0
assert not paddle.in_dynamic_mode()
"""


@pytest.mark.slow
def test_an_executor_that_runs_on_the_calling_thread():
    flags = {**os.environ, "FLAGS_new_executor_serial_run": "1"}
    done = subprocess.run([sys.executable, "-c", SERIAL_RUN], env=flags, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "sum 2.0 float32[2] [1, 1]" in done.stdout and "bfloat16[2000000]" in done.stdout
