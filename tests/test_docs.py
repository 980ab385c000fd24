"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys

import pytest
from support import ROOT, need

from nbdisplay.settings import Options

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FRAMEWORKS = re.compile(
    r"^(?:import|from) (jax|onnx\w*|paddle|safetensors|torch|transformers|dask|zarr)\b", re.MULTILINE
)


def examples(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    code = examples(page)
    for framework in FRAMEWORKS.findall(code):
        need(framework)
    (tmp_path / "example.ipy").write_text(code, "utf-8")
    subprocess.run(
        [sys.executable, "-m", "IPython", "--quick", "--HistoryManager.enabled=False", "example.ipy"],
        cwd=tmp_path,
        check=True,
    )


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(
            r"\]\((?!http|#)([^)#\s]+)[^)]*\)",
            re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL),
        ):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert all(f"(docs/{page.name})" in PAGES[0].read_text("utf-8") for page in PAGES[1:])


def test_every_option_is_documented():
    assert all(f"`{name}`" in (ROOT / "docs/options.md").read_text("utf-8") for name in Options._fields)
