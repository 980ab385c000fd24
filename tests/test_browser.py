"""Views in real hosts: JupyterLab, Notebook 7, an exported page, and a page with no styles."""

import re
import subprocess
import sys

import nbformat
import numpy as np
import pytest
from lab import notebook_of
from support import lines_of, need

import nbdisplay as nd

pytestmark = pytest.mark.slow

HOSTILE = '</script><img src=x onerror="window.hacked=1"> from $3 to $8 \\(x\\)'


def layered(layers=30, name="x"):
    program = nd.Program()
    block = program.current_block()
    value = block.create_var(name, [2, 8])
    for layer in range(layers):
        for kind in ("matmul", "add", "gelu", "scale"):
            result = block.create_var(f"{kind}_{layer}", [2, 8])
            attrs = {"note": name, "axis": layer if layers > 100 else 0}
            block.append_op(kind, {"X": value}, {"Out": result}, attrs, f"h.{layer}", ("model.py", 7))
            value = result
    return program


def weights():
    tensors = {
        f"h.{at}.{kind}": np.random.default_rng(at).normal(size=(40, 40)) for at in range(9) for kind in "qkv"
    }
    tensors["h.4.k"][3, 5] = np.nan
    return {**tensors, HOSTILE: HOSTILE}


def saved(*objects):
    return notebook_of(*({"text/html": nd.to_html(obj), "text/plain": "fallback"} for obj in objects))


def assert_readable(page):
    """For the views of `layered(name=HOSTILE)`, `weights()` and one of those weights."""
    program, table, tensor = (page.locator(".nbd").nth(at) for at in range(3))
    assert HOSTILE in program.inner_text() and "from $3 to $8" in table.inner_text()
    assert "gelu_29" not in program.inner_text()
    program.locator("summary", has_text="same as").first.locator("b").first.click()
    program.locator("summary", has_text=re.compile(r"^h\.29 ")).locator("b").first.click()
    assert "gelu_29 : f32[2, 8] = gelu(add_29" in program.inner_text()
    assert "NaN in h.4.k" in table.inner_text() and "1 NaN at [3, 5]" in tensor.inner_text()
    assert tensor.locator("img").first.evaluate("image => image.naturalWidth") > 100
    assert "fallback" not in page.inner_text("body") and "nbd-v1" not in page.inner_text("body")
    assert page.evaluate("window.hacked") is None
    assert page.locator(".nbd mjx-container, .nbd .MathJax").count() == 0


@pytest.fixture(scope="module")
def samples():
    return saved(layered(name=HOSTILE), weights(), weights()["h.4.k"])


LOWEST_CONTRAST = """() => {
  const parse = colour => colour.match(/[\\d.]+/g).map(Number);
  const over = ([r, g, b, a = 1], under) => [r, g, b].map((part, at) => part * a + under[at] * (1 - a));
  const behind = box =>
    box ? over(parse(getComputedStyle(box).backgroundColor), behind(box.parentElement)) : [255, 255, 255];
  const light = rgb =>
    rgb.reduce((sum, part, at) => sum + [.2126, .7152, .0722][at] * ((part + 14) / 269) ** 2.4, .05);
  const shown = [...document.querySelectorAll(".nbd :is(span, b, td, th, summary)")]
    .filter(each => /\\w/.test(each.innerText));
  return Math.min(...shown.map(each => {
    const ground = behind(each);
    const [a, b] = [over(parse(getComputedStyle(each).color), ground), ground].map(light);
    return Math.max(a / b, b / a);
  }));
}"""


@pytest.mark.parametrize("dark", [False, True], ids=["light", "dark"])
@pytest.mark.parametrize("trusted", [True, False], ids=["trusted", "untrusted"])
def test_saved_outputs_in_jupyterlab(lab, samples, trusted, dark):
    with lab.open(samples, trusted=trusted, dark=dark, height=3000) as page:
        assert_readable(page)
        assert page.locator(".nbd :is(input, button)").count() == (3 if trusted else 0)
        # With no style sheet, only the bold alerts have a colour of their own, and one must suit both themes.
        assert page.evaluate(LOWEST_CONTRAST) >= (4.5 if trusted else 3)


def test_notebook_7(lab, samples):
    need("notebook")
    with lab.open(samples, trusted=True, classic=True, height=3000) as page:
        assert_readable(page)


def test_the_extension_and_the_controls_in_a_live_kernel(lab):
    cells = [
        f"%load_ext nbdisplay\nimport sys; sys.path.append({str(__file__).rpartition('/')[0]!r})",
        "from test_browser import layered\nlayered()",
        "layered(1500)",
    ]
    with lab.open(notebook_of(*cells), run=True) as page:
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        view, large = page.locator(".nbd").first, page.locator(".nbd").nth(1)
        status = view.locator(".nbd-tools > span")
        marked = "name => [...CSS.highlights.get(`nbd-v1-${name}`)].map(String)"

        view.locator("input").press_sequentially("gelu_17")
        assert status.inner_text() == "2 found" and "gelu(add_17" in view.inner_text()
        page.keyboard.press("Enter")
        assert status.inner_text() == "1 of 2" and page.evaluate(marked, "current") == ["gelu_17"]
        view.locator("input").fill("")
        assert "gelu_17" not in view.inner_text()
        large.locator("input").fill("scale_1498")
        assert "scale(gelu_1498" in large.inner_text(), "plain-text chunks are searched too"

        view.locator("summary", has_text="= gelu(add_0").click(position={"x": 20, "y": 10})
        assert status.inner_text() == "gelu_0: 1 use" and page.evaluate(marked, "used") == ["gelu_0"]

        view.locator("button").first.focus()
        page.keyboard.press("Enter")
        assert view.inner_text().count("= gelu(") == 30
        view.get_by_text("copy").click()
        view.get_by_text("copied").wait_for()
        copied = lines_of(page.evaluate("navigator.clipboard.readText()"))
        assert [line for line in copied if " = " in line] == [
            line for line in lines_of(str(layered())) if " = " in line
        ]
        view.get_by_text("collapse all").click()
        assert "= gelu(" not in view.inner_text()

        view.locator("summary").nth(1).click(position={"x": 5, "y": 10})
        page.keyboard.type("ddxdd")
        assert page.locator(".jp-Notebook .jp-CodeCell").count() == 3


def test_an_exported_page(browser, samples, tmp_path):
    nbformat.write(samples, tmp_path / "a.ipynb")
    subprocess.run([sys.executable, "-m", "nbconvert", "--to=html", "a.ipynb"], cwd=tmp_path, check=True)
    page = browser.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    assert_readable(page)


def test_with_every_style_and_script_stripped(browser, samples):
    html = "".join(cell.outputs[0].data["text/html"] for cell in samples.cells)
    page = browser.new_page()
    page.set_content(re.sub(r'<(style|script)>.*?</\1>| style="[^"]*"', "", html, flags=re.DOTALL))
    assert_readable(page)


def test_a_narrow_pane_has_no_overlap_and_needs_no_network(browser, samples):
    page = browser.new_page(viewport={"width": 600, "height": 800})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_content("".join(cell.outputs[0].data["text/html"] for cell in samples.cells))
    overlaps = page.evaluate("""() => {
      const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), boxes = [];
      while (walker.nextNode()) {
        if (!walker.currentNode.data.trim() || !walker.currentNode.parentElement.checkVisibility()) continue;
        const range = new Range();
        range.selectNode(walker.currentNode);
        boxes.push(...range.getClientRects());
      }
      const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]) > 2;
      const overlap = (a, b) => a !== b && shared(a, b, "left", "right") && shared(a, b, "top", "bottom");
      return [boxes.length, boxes.filter(a => boxes.some(b => overlap(a, b))).length];
    }""")
    assert overlaps[0] > 100 and overlaps[1] == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 600
    assert all(url.startswith("data:") for url in requests)


def test_marimo_gets_the_view_inline():
    html = need("marimo").as_html(nd.show(layered())).text
    assert "h.0 … h.29" in html and "<iframe" not in html and "<script" not in html
