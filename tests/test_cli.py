"""The `nbdisplay` command."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from saved_files import run
from support import Page, lines_of, missing, need

import nbdisplay as nd
from nbdisplay import settings
from nbdisplay.analysis.tensors import statistics
from nbdisplay.hosts import cli

VALUES = np.random.default_rng(0).normal(size=(40, 50)).astype("f4")
COMMAND = [sys.executable, "-m", "nbdisplay"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GLOG_minloglevel", "2")
    np.save("a.npy", VALUES)
    broken = VALUES.copy()
    broken[20, 30] = np.nan
    np.save("b.npy", broken)
    need("safetensors.numpy").save_file({"enc.w": VALUES, "dec.größe": broken}, "w.safetensors")


def failure(capsys, *words):
    status, out, err = run(capsys, *words)
    assert (status, out, err.count("\n")) == (2, "", 1) and err.startswith("nbdisplay: "), err
    return err


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ([], {}),
        (["--no-stats"], {"stats": False}),
        (
            ["--precision", "2", "--edgeitems=1", "--sci-mode"],
            {"precision": 2, "edgeitems": 1, "sci_mode": True},
        ),
        (["--full", "--linewidth", "60"], {"full": True, "linewidth": 60}),
        (
            ["precision=1", "--threshold", "9999", "stats=False"],
            {"precision": 1, "threshold": 9999, "stats": False},
        ),
    ],
)
def test_flags_are_the_display_options(capsys, words, options):
    assert run(capsys, "a.npy", *words) == (
        0,
        nd.to_text(nd.load("a.npy"), **{"stats": True, **options}) + "\n",
        "",
    )


def test_every_display_option_has_a_flag():
    assert set(settings.Options._fields) - set(cli._OPTIONS) == {"auto", "compile_print"}


def test_weights_are_scanned_unless_there_are_too_many(capsys, monkeypatch):
    assert "1 NaN" in run(capsys, "w.safetensors")[1]
    assert "NaN" not in run(capsys, "w.safetensors", "--scope", "enc")[1]
    monkeypatch.setattr(statistics, "AUTO_LIMIT", 2 * VALUES.size - 1)
    status, out, err = run(capsys, "w.safetensors")
    assert status == 0 and "NaN" not in out and "--stats" in err
    status, out, err = run(capsys, "w.safetensors", "--stats")
    assert (status, err) == (0, "") and "1 NaN" in out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "required: FILE"),
        (["absent.onnx"], "absent.onnx: no such file"),
        (["two\nlines\x1b[2J.npy"], r"two\nlines\x1b[2J.npy"),
        (["."], "such as a.npy"),
        (["a.npy", "b.npy"], "unexpected 'b.npy'"),
        (["a.npy", "--colour"], "unexpected '--colour'"),
        (["a.npy", "--precision", "-1"], "precision must be"),
        (["a.npy", "digits=3"], "unknown option 'digits'"),
        (["w.safetensors", "--scope", "enx"], "enc"),
        (["a.npy", "-o", "absent/page.html"], "absent/page.html: no such file"),
        (["a.npy", "-o", "."], "is a directory"),
        (["diff", "a.npy"], "required: B"),
        (["diff", "a.npy", "absent.npy"], "absent.npy: no such file"),
        (["diff", "a.npy", "b.npy", "--rtol", "-1"], "rtol"),
    ],
)
def test_trouble_gets_one_line(capsys, words, cause):
    assert cause in failure(capsys, *words)


def test_help_and_version(capsys):
    assert run(capsys, "--version") == (0, f"nbdisplay {nd.__version__}\n", "")
    assert ".safetensors" in run(capsys, "--help")[1] and "--rtol" in run(capsys, "diff", "--help")[1]


def test_a_page_is_a_complete_document(capsys, tmp_path):
    name = "<b>&größe.safetensors"
    os.rename("w.safetensors", name)
    assert run(capsys, tmp_path / name, "-o", "page.html") == (0, "", "")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.startswith("<!DOCTYPE html>") and '<meta charset="utf-8">' in page
    assert nd.to_html(nd.load(name), stats=True) in page and str(tmp_path) not in page
    assert lines_of(Page(page[page.index("<body>") : page.index("</html>")]).text)[0] == name
    assert run(capsys, name, "-o", "-") == (0, page, "")
    assert (
        run(capsys, "a.npy", "-o", "page.html")[0] == 0
        and (tmp_path / "page.html").read_text("utf-8") != page
    )


@pytest.mark.parametrize("output", ["a.npy", "./a.npy", "link.html", "hard.html", "b.npy", "other.html"])
def test_a_page_never_replaces_data(capsys, tmp_path, output):
    os.symlink("a.npy", "link.html")
    os.symlink("b.npy", "other.html")
    os.link("a.npy", "hard.html")
    before = (tmp_path / output).read_bytes()
    assert "not overwritten" in failure(capsys, "a.npy", "-o", output)
    assert (tmp_path / output).read_bytes() == before


def test_a_failure_leaves_the_old_page(capsys, tmp_path):
    (tmp_path / "page.html").write_text("old")
    failure(capsys, "absent.npy", "-o", "page.html")
    assert (tmp_path / "page.html").read_text() == "old"


def test_diff_exits_as_diff_does(capsys, tmp_path):
    np.save("near.npy", VALUES + 0.01)
    assert run(capsys, "diff", "a.npy", "a.npy")[0] == 0
    assert run(capsys, "diff", "w.safetensors", "w.safetensors")[0] == 0
    expected = nd.to_text(nd.diff(nd.load("a.npy"), nd.load("b.npy")))
    assert run(capsys, "diff", "a.npy", "b.npy") == (1, expected + "\n", "")
    assert run(capsys, "diff", "a.npy", "near.npy")[0] == 1
    assert run(capsys, "diff", "--atol", "0.02", "a.npy", "near.npy")[0] == 0
    assert run(capsys, "diff", "a.npy", "b.npy", "-o", "page.html") == (1, "", "")
    assert "<title>a.npy → b.npy</title>" in (tmp_path / "page.html").read_text("utf-8")
    assert "not overwritten" in failure(capsys, "diff", "a.npy", "b.npy", "-o", "b.npy")


def test_values_that_were_not_read_are_not_called_equal(capsys):
    np.savez("one.npz", config=np.array([{"a": 1}]))
    np.savez("two.npz", config=np.array([{"a": 2}]))
    assert run(capsys, "diff", "one.npz", "two.npz")[0] == 1


@pytest.mark.parametrize("encoding", ["ascii", "latin-1", "cp1252"])
def test_a_terminal_that_is_not_utf8(encoding):
    done = subprocess.run(
        [*COMMAND, "w.safetensors"], env={**os.environ, "PYTHONIOENCODING": encoding}, capture_output=True
    )
    text = done.stdout.decode(encoding)
    assert (done.returncode, done.stderr) == (0, b"") and "1 NaN" in text
    assert "\\" not in text.replace(r"gr\xf6\xdfe", ""), "each of our own symbols has a stand-in"


@pytest.mark.parametrize(("words", "status"), [(["a.npy", "--full"], 0), (["diff", "a.npy", "b.npy"], 1)])
def test_a_closed_pipe_is_no_error(words, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *words], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, b"")


def test_text_of_weights_imports_nothing_heavy():
    script = "import sys; from nbdisplay.hosts.cli import main; main(['w.safetensors']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"IPython", "jinja2", "PIL", "torch", "safetensors"} & set(done.stdout.split())


@pytest.mark.slow
def test_a_page_follows_the_browsers_theme(capsys, tmp_path):
    def luminance(colour):
        channels = np.array(colour[4:-1].split(","), float) / 255
        return ((channels + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722] + 0.05

    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or missing("chromium")
    run(capsys, "w.safetensors", "-o", "page.html")
    with need("playwright.sync_api").sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto((tmp_path / "page.html").as_uri())
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            ground = luminance(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert (ground > 0.5) == (scheme == "light")
            for selector in ("h1", ".nbd", ".nbd-type", ".nbd-muted", ".nbd-alert"):
                ink = luminance(page.eval_on_selector(selector, "each => getComputedStyle(each).color"))
                assert max(ink / ground, ground / ink) > 4.5, (scheme, selector)
