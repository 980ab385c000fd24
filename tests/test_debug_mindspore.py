import debug_matrix as matrix
import numpy as np
import pytest
from debug_matrix import FIRST, SECOND, Mode
from support import need

import nbdisplay as nd

ms = need("mindspore")


def finished(function):
    def run(data):
        result = function(ms.Tensor(data))
        result = result.asnumpy() if isinstance(result, ms.Tensor) else np.asarray(result)
        ms.runtime.synchronize()
        return result

    return run


MODES = {
    "eager": Mode(finished, lambda function: finished(ms.grad(function)), compiled=False),
    "jit": Mode(
        lambda function: finished(ms.jit(function)),
        lambda function: finished(ms.grad(ms.jit(function))),
        # After any error at run time, its own Assert's too, MindSpore cannot run that graph again.
        survives_failure=False,
    ),
}


@pytest.fixture(autouse=True)
def away_from_the_repository(tmp_path, monkeypatch):
    """A compile error leaves a dump in the working directory."""
    monkeypatch.chdir(tmp_path)


class TestMatrix(matrix.Matrix):
    @pytest.fixture(params=MODES)
    def mode(self, request):
        return MODES[request.param]


def branching(x):
    for step in range(2):
        nd.debug.print(step, x.astype(ms.bfloat16))
    if x.sum() > 5:
        nd.debug.print("big")
    return x + 1


def test_loops_and_branches(capsys, tmp_path):
    run = finished(ms.jit(branching))
    run(FIRST), run(SECOND)
    assert capsys.readouterr().err.splitlines() == [
        *("0 bfloat16[2] [1, 2]", "1 bfloat16[2] [1, 2]"),
        *("0 bfloat16[2] [3, 5]", "1 bfloat16[2] [3, 5]", "big"),
    ]
    assert not list(tmp_path.iterdir())


class Counter(ms.nn.Cell):
    def __init__(self):
        super().__init__()
        self.count = ms.Parameter(ms.Tensor(0), name="count")

    @ms.jit
    def construct(self, x):
        nd.debug.print(self.count)
        ms.ops.assign_add(self.count, ms.Tensor(1))
        nd.debug.print(self.count)
        return x + 1


def test_a_parameter_is_read_before_and_after_its_update(capsys):
    run = finished(Counter())
    run(FIRST), run(SECOND)
    assert capsys.readouterr().err.split() == ["0", "1", "1", "2"]


def description(value):
    return nd.debug.describe(value)


UNKNOWN = "Tensor(shape:({}), dtype:float32, value:UnknownValue)"


@pytest.mark.parametrize("describe", [description, ms.jit(description)], ids=["eager", "jit"])
def test_describe_takes_mutable_values(describe):
    assert describe(ms.mutable(3)) == "UnknownValue"
    assert describe(ms.mutable((1, 2), dynamic_len=True)) == "Tuple(UnknownValue......)"
    assert describe(ms.mutable([ms.Tensor(FIRST)], dynamic_len=True)) == f"List[{UNKNOWN.format(2)}......]"


def test_describe_takes_dynamic_shapes():
    assert nd.debug.describe(ms.Tensor(shape=[None, 3], dtype=ms.float32)) == UNKNOWN.format("-1, 3")
    assert nd.debug.describe(ms.Tensor(shape=None, dtype=ms.float32)) == UNKNOWN.format("-2")


def printing(x):
    nd.debug.print(x)
    return x


def test_a_mutable_number_is_printed_at_each_run(capsys):
    run = ms.jit(printing)
    run(ms.mutable(3)), run(ms.mutable(4))
    ms.runtime.synchronize()
    assert capsys.readouterr().err == "3\n4\n"


def test_what_cannot_be_handed_to_python_is_refused():
    with pytest.raises(TypeError, match="length is only known at run time"):
        ms.jit(printing)(ms.mutable((1, 2), dynamic_len=True))
    dynamic = ms.enable_dynamic(x=ms.Tensor(shape=[None], dtype=ms.float32))(ms.jit(matrix.announced))
    with pytest.raises(TypeError, match="dynamic shape"):
        dynamic(ms.Tensor(FIRST))


def own_ops(x):
    ms.ops.Print()("x is", x, "and", 3)
    ms.ops.Assert(5)(x.sum() > 0, [x, x])
    return matrix.shown_in_a_program(x)


def test_a_program_view():
    program = nd.program(own_ops, ms.Tensor(FIRST))
    matrix.assert_reads_as_written(program)
    assert "Print('x is', x, 'and', 3)\n" in str(program) and ", [x, x], summarize=5)\n" in str(program)
