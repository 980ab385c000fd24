"""Every debug op, in every way of running, called twice with different data.

A framework's test file derives from `Matrix` and gives it a `mode` fixture. The functions under test are
at module level and use only what all four frameworks share, since two of them compile from source.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import nbdisplay as nd
from nbdisplay.debug import running

FIRST, SECOND = np.array([1, 2], "float32"), np.array([3, 5], "float32")
TENTH = np.array([0.1])


class Mode(NamedTuple):
    prepare: Callable
    """From a function of a tensor, to a function from an array to an array. It returns when all has run."""
    gradient: Callable | None
    """The same, for the gradient of a function that gives a scalar."""
    compiled: bool = True
    """Whether the ops go into a program."""
    error: type = AssertionError
    error_has_values: bool = True
    survives_failure: bool = True


def mixture(x):
    nd.debug.print("x is", x, "sum", x.sum(), 7, 0.5, [x * 2, ("a", None)], {"over": x > 2})
    return x + 1


def in_order(x):
    nd.debug.print("slow", ((x * 2 + 1) * 3 - 2).sum())
    nd.debug.print("no tensor")
    nd.debug.print("quick", x)
    nd.debug.print("no tensor")
    return x + 1


def edges(x):
    nd.debug.print(x, summarize=2, output_stream="stdout")
    nd.debug.print(x, summarize=-1, output_stream="stdout")
    return x + 1


def limited(x):
    nd.debug.print("once", x.sum(), first_n=1)
    nd.debug.print("twice", first_n=2)
    return x + 1


def elsewhere(x):
    nd.debug.print("file", x, output_stream="file://prints.txt")
    nd.debug.print("log", x, output_stream="log(warning)")
    return x + 1


def nowhere(x):
    nd.debug.print(x, output_stream="printer")
    return x + 1


def constants(x):
    nd.debug.print(TENTH, (x / 10).sum())
    return x + 1


def loss(x):
    y = x * x
    nd.debug.print("y", y)
    nd.debug.assert_(y.sum() > 0, y)
    return (y * x).sum()


def checked(x):
    nd.debug.assert_(x.sum() < 1000, "too big", x, summarize=2)
    nd.debug.assert_(x.sum() > 0, "too small", x, summarize=2)
    return x + 1


def unreduced(x):
    nd.debug.assert_(x > 0)
    return x + 1


def clock(x):
    return nd.debug.timestamp()


def interval(x):
    start = nd.debug.timestamp()
    nd.debug.print("between", x, output_stream="log(error)")
    return nd.debug.timestamp() - start


def described(x):
    nd.debug.print(nd.debug.describe([x, 1, "s", ()]))
    return x + 1


def announced(x):
    nd.debug.print("x", x, 2)
    return x + 1


def shown_in_a_program(x):
    nd.debug.print("x is", x, [1, {"k": x}], summarize=2)
    nd.debug.assert_(x.sum() > 0, "bad", x)
    return x + 1


def assert_reads_as_written(program):
    """For a program made from `shown_in_a_program`, whose argument is named x."""
    text = str(program)
    lines = [line.strip() for line in text.splitlines()]
    assert any(line.endswith("nd.debug.print('x is', x, [1, {'k': x}], summarize=2)") for line in lines), text
    assert any("nd.debug.assert_(" in line and line.endswith(", 'bad', x)") for line in lines), text
    assert "slot" not in program.to_string()


class Matrix:
    @pytest.fixture(autouse=True)
    def fresh_counts(self):
        # The modes share these functions, and `first_n` counts by source line.
        running._runs.clear()

    @pytest.fixture
    def printed(self, capsys):
        """The lines written to stderr since the last call."""
        return lambda: capsys.readouterr().err.splitlines()

    def test_print_shows_each_run(self, mode, printed):
        run = mode.prepare(mixture)
        assert run(FIRST).tolist() == [2, 3] and run(SECOND).tolist() == [4, 6]
        assert printed() == [
            "x is float32[2] [1, 2] sum 3.0 7 0.5 [float32[2] [2, 4], ('a', None)] "
            "{'over': bool[2] [False, False]}",
            "x is float32[2] [3, 5] sum 8.0 7 0.5 [float32[2] [6, 10], ('a', None)] "
            "{'over': bool[2] [True, True]}",
        ]

    def test_prints_keep_their_order(self, mode, printed):
        run = mode.prepare(in_order)
        for _ in range(5):
            run(FIRST), run(SECOND)
        assert printed() == 5 * [
            *("slow 20.0", "no tensor", "quick float32[2] [1, 2]", "no tensor"),
            *("slow 50.0", "no tensor", "quick float32[2] [3, 5]", "no tensor"),
        ]

    def test_summarize(self, mode, capsys):
        run = mode.prepare(edges)
        for start in (10, 20):
            data = np.arange(start, start + 9, dtype="float32")
            run(data)
            kind, statistics, short, whole = capsys.readouterr().out.splitlines()
            assert kind == "float32[9]" and f"mean {start + 4} " in statistics
            assert short == f"  [{start}, {start + 1}, ..., {start + 7}, {start + 8}]"
            assert whole == f"float32[9] {list(range(start, start + 9))}"

    def test_first_n(self, mode, printed):
        run = mode.prepare(limited)
        run(FIRST), run(SECOND), run(FIRST)
        assert printed() == ["once 3.0", "twice", "twice"]

    def test_named_streams(self, mode, tmp_path, monkeypatch, caplog):
        monkeypatch.chdir(tmp_path)
        run = mode.prepare(elsewhere)
        run(FIRST), run(SECOND)
        assert (tmp_path / "prints.txt").read_text() == "file float32[2] [1, 2]\nfile float32[2] [3, 5]\n"
        logged = [each.message for each in caplog.records if each.name == "nbdisplay.debug"]
        assert logged == ["log float32[2] [1, 2]", "log float32[2] [3, 5]"]

    def test_an_unknown_stream_raises_at_the_call(self, mode):
        with pytest.raises(Exception, match=r"'stdout', 'stderr', 'log\(info\)'.*not 'printer'"):
            mode.prepare(nowhere)(FIRST)

    def test_no_value_is_rounded_or_widened(self, mode, printed):
        mode.prepare(constants)(np.array([1, 0], "float32"))
        assert printed() == ["float64[1] [0.1] 0.1"]

    def test_gradients_are_unchanged(self, mode, printed):
        if mode.gradient is None:
            pytest.skip("this way of running has no gradients")
        run = mode.gradient(loss)
        assert run(FIRST).tolist() == [3, 12] and run(SECOND).tolist() == [27, 75]
        assert printed() == ["y float32[2] [1, 4]", "y float32[2] [9, 25]"]

    def test_assert(self, mode, capsys):
        run = mode.prepare(checked)
        assert run(np.ones(4, "float32")).tolist() == [2] * 4
        with pytest.raises(mode.error) as caught:
            run(np.array([-1, -2, -3, -6], "float32"))
        line = checked.__code__.co_firstlineno + 2
        call = 'nd.debug.assert_(x.sum() > 0, "too small", x, summarize=2)'
        assert f"assertion failed at debug_matrix.py:{line}: {call}" in str(caught.value)
        report = str(caught.value) if mode.error_has_values else capsys.readouterr().err
        assert "too small float32[4] [-1, -2, ...]" in report
        assert "min -6" in report and "max -1 · mean -3" in report
        if mode.survives_failure:
            assert run(np.full(4, 2, "float32")).tolist() == [3] * 4

    def test_a_condition_must_be_a_scalar(self, mode):
        with pytest.raises(Exception, match=r"must be a scalar, not bool\[2\]"):
            mode.prepare(unreduced)(FIRST)

    def test_timestamp(self, mode):
        run = mode.prepare(clock)
        for data in (FIRST, SECOND):
            before, now, after = time.time(), run(data), time.time()
            assert now.dtype == np.float64 and now.shape == () and before <= now <= after

    def test_timestamps_are_taken_in_order(self, mode, caplog, monkeypatch):
        monkeypatch.setattr(caplog.handler, "emit", lambda record: time.sleep(0.02))
        run = mode.prepare(interval)
        assert run(FIRST) >= 0.02 and run(SECOND) >= 0.02

    def test_describe(self, mode, printed):
        run = mode.prepare(described)
        run(FIRST), run(SECOND)
        values = ["UnknownValue"] * 2 if mode.compiled else ["[1, 2]", "[3, 5]"]
        assert printed() == [
            f"List[Tensor(shape:(2), dtype:float32, value:{each}), Scalar(1), s, Tuple()]" for each in values
        ]

    def test_compile_print(self, mode, printed):
        with nd.options(compile_print=True):
            run = mode.prepare(announced)
            run(FIRST), run(SECOND)
        compiling = ["x Tensor(shape:(2), dtype:float32, value:UnknownValue) Scalar(2)"] * mode.compiled
        assert printed() == [*compiling, "x float32[2] [1, 2] 2", "x float32[2] [3, 5] 2"]
