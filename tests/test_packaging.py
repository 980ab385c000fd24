"""A wheel and a git URL, installed outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from support import ROOT, need

pytestmark = pytest.mark.slow

RENDER = """
import nbdisplay as nd, numpy
assert nd.__file__.startswith({site!r}), nd.__file__
html = nd.to_html({{str(at): numpy.eye(9) for at in range(50)}})
assert "<script>" in html and "--nbd-op" in html and "50 tensors" in html
"""


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, so that building leaves nothing in the checkout."""
    copy = tmp_path_factory.mktemp("source")
    for folder in ("nbdisplay", "templates"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def assert_installs_and_renders(requirement, site):
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, requirement)
    env = {**os.environ, "PYTHONPATH": str(site)}
    run(sys.executable, "-c", RENDER.format(site=str(site)), cwd=site, env=env)
    run(site / "bin/nbdisplay", "--help", cwd=site, env=env)


def test_a_wheel_built_from_the_sdist_holds_the_whole_tree(source, tmp_path):
    need("build")
    run(sys.executable, "-m", "build", "--outdir", tmp_path, source)
    (wheel,) = tmp_path.glob("*.whl")
    files = [path.relative_to(source).as_posix() for path in source.glob("*/**/*") if path.is_file()]
    expected = {name for name in files if name.startswith("nbdisplay/")}
    expected |= {f"nbdisplay/{name}" for name in files if name.startswith("templates/")}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("nbdisplay/")} == expected
    assert_installs_and_renders(wheel, tmp_path / "site")


def test_a_git_url(source, tmp_path):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=Copy"]):
        run(*git, *command)
    assert_installs_and_renders(f"git+{source.as_uri()}", tmp_path / "site")
