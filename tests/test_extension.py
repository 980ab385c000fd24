import collections
import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import nbdisplay as nd
from nbdisplay import adapters, surroundings

ARRAY = np.arange(40.0)


@pytest.fixture
def plain_shell(tmp_path):
    config = Config({"HistoryManager": {"enabled": False}})
    main = sys.modules["__main__"]
    yield InteractiveShell(config=config, ipython_dir=str(tmp_path))
    sys.modules["__main__"] = main


@pytest.fixture
def shell(plain_shell):
    plain_shell.run_line_magic("load_ext", "nbdisplay")
    return plain_shell


def shown(shell, obj, **selection):
    return shell.display_formatter.format(obj, **selection)[0]


def built():
    program = nd.Program()
    program.current_block().create_var("x", [2])
    return program


@pytest.mark.parametrize("obj", [ARRAY, np.ma.masked_less(ARRAY, 3), {"a": [{"b": ARRAY}]}, built()])
def test_it_shows_what_the_functions_give(shell, obj):
    assert shown(shell, obj) == {"text/plain": nd.to_text(obj), "text/html": nd.to_html(obj)}
    assert list(shown(shell, obj, include=["text/html"])) == ["text/html"]
    assert list(shown(shell, obj, exclude=["text/html"])) == ["text/plain"]


def test_a_short_vector_is_plain_text(shell):
    assert shown(shell, np.arange(3)) == {"text/plain": "int64[3] [0, 1, 2]"}


def test_one_scan_feeds_both_media(shell, monkeypatch):
    from nbdisplay.analysis.tensors import statistics

    scans, summarize = [], statistics.summarize
    monkeypatch.setattr(statistics, "summarize", lambda *args: scans.append(args) or summarize(*args))
    assert len(shown(shell, ARRAY)) == 2 and len(scans) == 1


class Metres(np.ndarray):
    def _repr_html_(self):
        return "<b>m</b>"


class Labelled(dict):
    def __repr__(self):
        return "labelled"


@dataclasses.dataclass
class Described:
    array: object

    def __repr__(self):
        return "described"


@dataclasses.dataclass
class Generated:
    array: object


@pytest.mark.parametrize(
    "obj",
    [
        3,
        "text",
        np.float32(1),
        np.array([object(), None]),
        (1, np.array([object()])),
        {"a": [1, 2, {"b": np.float32(2)}]},
        [],
        ARRAY.view(Metres),
        [ARRAY.view(Metres)],
        Labelled(a=ARRAY),
        Described(ARRAY),
        np.ndarray,
        Generated,
        collections.Counter(a=1),
    ],
    ids=lambda obj: type(obj).__name__,
)
def test_other_objects_display_as_before(plain_shell, obj):
    before = shown(plain_shell, obj)
    plain_shell.run_line_magic("load_ext", "nbdisplay")
    assert shown(plain_shell, obj) == before


@pytest.mark.parametrize(
    "make", [Generated, collections.namedtuple("Point", "x"), lambda a: collections.UserDict(a=a)]
)
def test_a_generated_repr_is_not_the_users_own(shell, make):
    assert "1 tensor" in shown(shell, make(ARRAY))["text/plain"]


def test_a_printer_that_the_user_registered_wins(shell):
    shell.display_formatter.formatters["text/html"].for_type(np.ndarray, lambda array: "mine")
    assert shown(shell, ARRAY) == {"text/plain": repr(ARRAY), "text/html": "mine"}
    shell.display_formatter.formatters["text/plain"].for_type(
        np.ndarray, lambda array, out, _: out.text("mine")
    )
    assert shown(shell, [ARRAY, ARRAY]) == {"text/plain": "[mine, mine]"}


def test_auto_picks_the_kinds(shell):
    shell.run_line_magic("nbdisplay", "auto=containers")
    assert "text/html" not in shown(shell, ARRAY) and "text/html" in shown(shell, [ARRAY])


def test_the_magic_sets_lists_and_checks_options(shell, capsys):
    shell.run_line_magic("nbdisplay", "precision=2 stats=False")
    assert shown(shell, np.array([1 / 3]))["text/plain"] == "float64[1] [0.33]"
    shell.run_line_magic("nbdisplay", "")
    assert capsys.readouterr().out.split()[:2] == ["precision", "2"]
    with pytest.raises(UsageError, match="unknown option 'colour'"):
        shell.run_line_magic("nbdisplay", "colour=1")


def test_loading_twice_and_unloading_restore_ipython(plain_shell):
    def state():
        formatter, magics = plain_shell.display_formatter, plain_shell.magics_manager
        return dict(vars(formatter)), set(magics.magics["line"]), dict(vars(magics.user_magics))

    before = state()
    plain_shell.run_line_magic("load_ext", "nbdisplay")
    nd.load_ipython_extension(plain_shell)
    plain_shell.run_line_magic("reload_ext", "nbdisplay")
    assert "text/html" in shown(plain_shell, ARRAY)
    plain_shell.run_line_magic("unload_ext", "nbdisplay")
    assert state() == before


def test_under_a_later_wrapper_unloading_passes_through(shell):
    inner = shell.display_formatter.format
    shell.display_formatter.format = wrapper = lambda obj, **selection: inner(obj, **selection)
    shell.run_line_magic("unload_ext", "nbdisplay")
    assert shell.display_formatter.format is wrapper and shown(shell, ARRAY) == {"text/plain": repr(ARRAY)}


def test_a_failure_falls_back_with_a_reason_and_ctrl_c_interrupts(shell, monkeypatch, capsys):
    class Awkward:
        def __repr__(self):
            return "awkward"

    def fail(obj):
        raise error

    monkeypatch.setattr(adapters, "registered", {})
    nd.register(Awkward, fail)
    error = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        shown(shell, Awkward())
    error = OSError("gone\naway")
    with pytest.raises(OSError, match="gone"):
        shown(shell, Awkward())
    monkeypatch.delenv("NBDISPLAY_STRICT")
    assert shown(shell, Awkward()) == {"text/plain": "awkward"}
    assert capsys.readouterr().err == "nbdisplay could not show this Awkward (OSError: gone\\naway)\n"


def test_a_view_needs_no_extension(plain_shell):
    assert shown(plain_shell, nd.show(ARRAY)) == {
        "text/plain": nd.to_text(ARRAY),
        "text/html": nd.to_html(ARRAY),
    }
    for obj in (built(), nd.summarize(ARRAY), nd.diff(ARRAY, ARRAY + 1)):
        assert shown(plain_shell, obj) == {"text/plain": nd.to_text(obj), "text/html": nd.to_html(obj)}
    assert shown(plain_shell, [built()]) == {"text/plain": "[<Program: 1 blocks, 0 ops>]"}
    assert not surroundings.wants_colour()


def test_loading_imports_nothing_heavy_and_a_terminal_builds_no_html(tmp_path):
    script = """if True:
        import sys
        from IPython.terminal.interactiveshell import TerminalInteractiveShell
        shell = TerminalInteractiveShell.instance(simple_prompt=True, ipython_dir=sys.argv[1])
        shell.find_line_magic("load_ext")
        before = set(sys.modules)
        shell.run_line_magic("load_ext", "nbdisplay")
        added = {name.partition(".")[0] for name in set(sys.modules) - before}
        assert added - sys.stdlib_module_names == {"nbdisplay"}, added
        import numpy, nbdisplay
        assert "all 1" in shell.display_formatter.format(numpy.ones((50, 50)))[0]["text/plain"]
        nbdisplay.show({"a": numpy.eye(50)})
        assert not {"jinja2", "PIL", "nbdisplay.render.html"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
