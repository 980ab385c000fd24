import functools
import subprocess
import sys

import debug_matrix as matrix
import numpy as np
import pytest
from debug_matrix import FIRST, SECOND, Mode
from support import need

import nbdisplay as nd

torch = need("torch")


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def compiled(function, backend="aot_eager"):
    return torch.compile(function, fullgraph=True, backend=backend)


def exported(function, strict=False):
    @functools.cache
    def module(shape):
        program = torch.export.export(Model(function), (torch.ones(shape),), strict=strict)
        return program.run_decompositions({}).module()

    return lambda x: module(x.shape)(x)


def mode_of(transform, **traits):
    def prepare(function):
        run = transform(function)
        return lambda data: np.asarray(run(torch.tensor(data)))

    def gradient(function):
        run = transform(function)
        return lambda data: torch.autograd.grad(run(x := torch.tensor(data, requires_grad=True)), x)[0]

    return Mode(prepare, gradient, **traits)


MODES = {
    "eager": mode_of(lambda function: function, compiled=False),
    "compile": mode_of(compiled),
    "export": mode_of(exported),
}


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class TestMatrix(matrix.Matrix):
    @pytest.fixture(params=MODES)
    def mode(self, request):
        return MODES[request.param]


@pytest.mark.slow
def test_inductor_keeps_every_op_and_their_order(capsys):
    def step(x):
        start = nd.debug.timestamp()
        nd.debug.print("first")
        nd.debug.assert_(x[0] > 0, x)
        nd.debug.print(x)
        return start, nd.debug.timestamp()

    run = compiled(step, "inductor")
    times = [float(each) for data in (FIRST, SECOND) for each in run(torch.tensor(data))]
    assert times == sorted(set(times))
    assert capsys.readouterr().err == "first\nfloat32[2] [1, 2]\nfirst\nfloat32[2] [3, 5]\n"
    with pytest.raises(AssertionError, match=r"\[-1, -2\]"):
        run(torch.tensor(-FIRST))


def test_strict_export(capsys):
    exported(matrix.announced, strict=True)(torch.tensor(FIRST))
    assert capsys.readouterr().err == "x float32[2] [1, 2] 2\n"


@pytest.mark.slow
def test_a_saved_program_prints_in_another_process(tmp_path):
    torch.export.save(torch.export.export(Model(matrix.loss), (torch.ones(2),)), tmp_path / "m.pt2")
    script = (
        "import nbdisplay.debug, torch; nbdisplay.debug.register_ops(); "
        "torch.export.load('m.pt2').module()(torch.zeros(2))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "y float32[2] [0, 0]" in done.stderr
    assert "nd.debug.assert_(y.sum() > 0, y)" in done.stderr.partition("AssertionError")[2]


def test_a_changing_number_does_not_recompile_each_time(capsys):
    def step(x, count, rate):
        nd.debug.print(count, rate, x.shape[0], first_n=11)
        return x + 1

    counter = torch._dynamo.testing.CompileCounterWithBackend("aot_eager")
    run = compiled(step, counter)
    for count in range(2, 14):
        run(torch.ones(count), count, count / 10)
    assert counter.frame_count == 2
    assert capsys.readouterr().err.splitlines() == [f"{n} {n / 10} {n}" for n in range(2, 13)]


def test_a_constant_is_not_printed_while_it_is_traced(capsys):
    compiled(lambda x: nd.debug.print(torch.tensor(2.0)))(torch.ones(1))
    assert capsys.readouterr().err == "2.0\n"


class Note:
    def __str__(self):
        return "a note"


@pytest.mark.parametrize("wrap", [lambda function: function, compiled])
def test_other_objects_go_by_their_text(wrap, capsys):
    wrap(lambda x: nd.debug.print([Note(), x.dtype], x.device, x.shape))(torch.ones(1))
    assert capsys.readouterr().err == "[a note, torch.float32] cpu (1,)\n"


@pytest.mark.filterwarnings("ignore")
def test_the_old_tracer_is_refused():
    with pytest.raises(TypeError, match="cannot record"):
        torch.jit.trace(matrix.announced, torch.ones(1))


def test_only_the_taken_branch_fires(capsys):
    run = compiled(lambda x: torch.cond(x.sum() > 5, matrix.announced, torch.neg, (x,)))
    run(torch.tensor(FIRST)), run(torch.tensor(SECOND))
    assert capsys.readouterr().err == "x float32[2] [3, 5] 2\n"


@pytest.mark.filterwarnings("error:Dynamo")
def test_in_code_that_dynamo_gave_up_on(capsys):
    def broken(x):
        for step in range(2):
            torch._dynamo.graph_break()
            nd.debug.print(step, x)
            nd.debug.assert_(step < 1)

    with pytest.raises(AssertionError, match=r"nd\.debug\.assert_\(step < 1\)"):
        torch.compile(broken, backend="eager")(torch.tensor(FIRST))
    assert capsys.readouterr().err == "0 float32[2] [1, 2]\n1 float32[2] [1, 2]\n"


@pytest.mark.parametrize("wrap", [lambda function: function, compiled])
def test_function_transforms(wrap, capsys):
    assert wrap(torch.vmap(torch.func.grad(matrix.loss)))(torch.tensor(FIRST)).tolist() == [3, 12]
    assert capsys.readouterr().err == "y 1.0\ny 4.0\n"


def test_a_print_sees_the_value_before_a_later_change_in_place(capsys):
    def bump(x):
        nd.debug.print(x)
        x.add_(1)
        nd.debug.print(x)

    compiled(bump)(torch.tensor(FIRST))
    assert capsys.readouterr().err == "float32[2] [1, 2]\nfloat32[2] [2, 3]\n"


def test_the_random_state_is_left_alone():
    state = torch.get_rng_state()
    compiled(matrix.loss)(torch.ones(2))
    assert torch.equal(state, torch.get_rng_state())


def test_describe_takes_fake_and_meta_tensors_and_symbolic_ints(capsys):
    unknown = "Tensor(shape:({}), dtype:float32, value:UnknownValue)"
    assert nd.debug.describe(torch.empty(2, 3, device="meta")) == unknown.format("2, 3")
    with torch._subclasses.FakeTensorMode():
        assert nd.debug.describe(torch.empty(4)) == unknown.format("4")
    run = torch.compile(lambda x: (x + 1, nd.debug.describe((x, len(x)))), dynamic=True, backend="eager")
    assert run(torch.ones(5))[1] == f"Tuple({unknown.format('-1')}, UnknownValue)"


def test_a_program_view():
    program = torch.export.export(Model(matrix.shown_in_a_program), (torch.ones(2),))
    matrix.assert_reads_as_written(nd.program(program))
    matrix.assert_reads_as_written(nd.program(program.run_decompositions({})))
    matrix.assert_reads_as_written(nd.program(torch.fx.symbolic_trace(matrix.shown_in_a_program)))

    own = torch.export.export(Model(lambda x: torch._higher_order_ops.print("x {}", x)), (torch.ones(2),))
    assert " print('x {}', x)" in str(nd.program(own.run_decompositions({})))


def test_a_damaged_call_is_shown_as_it_is():
    nd.debug.register_ops()
    graph = torch.fx.Graph()
    graph.call_function(torch.ops.nbdisplay.print.default, ('["print", 3]', []))
    assert "nbdisplay.print('[\"print\", 3]'" in str(nd.program(graph))
