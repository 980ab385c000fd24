"""The test environments. `nox` runs all three; the frameworks cannot share one."""

import os
import sys
from pathlib import Path

import nox

nox.options.sessions = ["tests", "oldest", "mindspore"]
nox.options.reuse_venv = "yes"

PROJECT = nox.project.load_toml("pyproject.toml")
OLD_PYTHON = os.environ.get("NBDISPLAY_OLD_PYTHON")
"""Another interpreter for the `oldest` and `mindspore` environments, whose frameworks stop at Python 3.12."""
NOTEBOOKS = ["--nbval", "--nbval-current-env", "--nbval-sanitize-with=tests/nbval.cfg"]
# These need NumPy alone.
CORE = [
    "builder",
    "containers",
    "explorer",
    "extension",
    "numbers",
    "options",
    "outline",
    "pictures",
    "statistics",
    "tensors",
]


def install(session: nox.Session, *groups: str) -> None:
    requirements = nox.project.dependency_groups(PROJECT, *groups) if groups else []
    # pip honours a local or CPU-only source of PyTorch, and uv is quicker at all the rest.
    session.install("uv", *[each for each in requirements if each.startswith("torch")])
    session.run_install("uv", "pip", "install", "--quiet", "--editable", ".[test]", *requirements)


def pytest(session: nox.Session, *arguments: str) -> None:
    session.run("pytest", "--numprocesses=2", "--dist=loadscope", *(session.posargs or arguments))


def files(*patterns: str) -> list[str]:
    return sorted(str(path) for pattern in patterns for path in Path().glob(pattern))


def require_old_python(session: nox.Session) -> None:
    if not OLD_PYTHON and sys.version_info >= (3, 13):
        stop = session.error if os.environ.get("CI") else session.skip
        stop("it needs Python 3.12 or older: set NBDISPLAY_OLD_PYTHON")


@nox.session
def tests(session: nox.Session) -> None:
    """Everything but MindSpore, on current releases."""
    install(session, "frameworks", "hosts")
    pytest(session, *NOTEBOOKS, "--ignore-glob=*mindspore*", "tests", "notebooks")


@nox.session(python=OLD_PYTHON)
def oldest(session: nox.Session) -> None:
    """Paddle 2.6, NumPy 1.26 and IPython 7.34."""
    require_old_python(session)
    install(session, "oldest")
    pytest(
        session, *files("tests/test_*paddle*.py", *(f"tests/test_{name}.py" for name in [*CORE, "terminal"]))
    )


@nox.session(python=OLD_PYTHON)
def mindspore(session: nox.Session) -> None:
    require_old_python(session)
    install(session, "mindspore")
    pytest(session, *NOTEBOOKS, *files("tests/test_*mindspore*.py", "notebooks/mindspore.ipynb"))


@nox.session
def quick(session: nox.Session) -> None:
    """For daily work: no framework, browser or kernel, but for the tour."""
    install(session)
    pytest(
        session,
        *NOTEBOOKS,
        *files(*(f"tests/test_{name}.py" for name in [*CORE, "layers"])),
        "notebooks/tour.ipynb",
    )


@nox.session
def lint(session: nox.Session) -> None:
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")


@nox.session
def benchmarks(session: nox.Session) -> None:
    install(session, "frameworks", "hosts", "peers")
    session.run("python", "benchmarks/run.py", *session.posargs)
