"""The explorer in real JupyterLab, with a kernel and without one."""

import re

import nbformat
import pytest
from lab import notebook_of
from support import ROOT, need

pytestmark = pytest.mark.slow

HOSTILE = '<img src=x onerror="window.hacked=1"> $3 or $8'
SETUP = f"""
import sys
sys.path.insert(0, {str(ROOT / "tests")!r})
import numpy as np, nbdisplay as nd
from exploring import layered
cube = np.arange(3 * 200 * 100, dtype="f4").reshape(3, 200, 100)
cube[2, 150, 77] = np.nan
weights = {{f"h.{{at}}.w": np.linspace(-at, 1, 60).reshape(6, 10) for at in range(40)}}
weights[{HOSTILE!r}] = np.full((5, 5), np.nan)
"""
CELLS = (SETUP, "explorer = nd.explore(cube)\nexplorer", "nd.explore(layered(500))", "nd.explore(weights)")


@pytest.fixture(scope="module")
def page(lab):
    with lab.open(notebook_of(*CELLS), run=True, height=4000) as opened:
        opened.locator(".nbd-explorer").nth(2).wait_for()
        yield opened


def shows(locator, words):
    need("playwright.sync_api").expect(locator.first).to_contain_text(words, timeout=60_000)


def submit(field, text):
    field.fill(text)
    field.press("Enter")


def run(page, code):
    """In a new cell at the end."""
    page.evaluate(
        """async source => {
            const notebook = jupyterapp.shell.currentWidget.content;
            notebook.model.sharedModel.addCell({cell_type: "code", source});
            notebook.activeCellIndex = notebook.widgets.length - 1;
            await jupyterapp.commands.execute("notebook:run-cell");
        }""",
        code,
    )


def rows(part):
    return part.locator(".widget-radio-box label")


def test_a_tensor(page):
    explorer = page.locator(".nbd-explorer").nth(0)
    table, expression = explorer.locator(".nbd-table"), explorer.locator(".nbd-expression")
    explorer.locator(".nbd-slider .noUi-handle").first.press("ArrowRight")
    shows(expression, "cube[1, :, :]")
    explorer.get_by_role("button", name="↓").click()
    shows(table, "cube[1, 16, 0] = 21600.0")
    picture = explorer.get_by_alt_text("heatmap")
    size = picture.bounding_box()
    picture.click(position={"x": size["width"] * 0.52, "y": size["height"] * 0.52})
    shows(table, "cube[1, 10")
    submit(explorer.locator(".nbd-slice input"), "0, 10:50:2, ::-1")
    shows(expression, "cube[0, 10:49:2, ::-1]")
    submit(explorer.locator(".nbd-slice input"), "7")
    shows(explorer.locator(".nbd-message"), "index 7 is out of bounds")
    shows(table, "cube[0, 10, 99] = 1099.0")
    table.get_by_text("1497", exact=True).click()
    shows(table, "cube[0, 14, 97] = 1497.0")
    explorer.get_by_role("button", name="next NaN/Inf").click()
    shows(explorer.locator(".nbd-overview"), "1 NaN at [2, 150, 77]")
    explorer.locator(".nbd-rows select").select_option("axis 0 (3)")
    shows(expression, "cube[:, 150, ::-1]")
    explorer.get_by_role("button", name="min", exact=True).click()
    shows(table, "cube[0, 0, 0] = 0.0")
    explorer.locator(".nbd-rows select").select_option("none")
    shows(expression, "cube[0, 0, ::-1]")
    table.get_by_text("42", exact=True).click()
    shows(table, "cube[0, 0, 42] = 42.0")
    assert page.locator(".nbd-static").count() == 3 and page.locator(".nbd-static:visible").count() == 0


def test_a_program(page):
    explorer = page.locator(".nbd-explorer").nth(1)
    results, producers, consumers = (explorer.locator(".nbd-picker").nth(at) for at in range(3))
    details = explorer.locator(".nbd-details")
    explorer.locator(".nbd-search input").press_sequentially("gelu h.4")
    shows(results, "111 of 2,000 ops")
    results.get_by_role("button", name="→").click()
    shows(results, "gelu_401")
    # The label that takes the click must lie over the line that it stands for.
    line = results.locator(".nbd-lines .nbd > div", has_text="gelu_410").first.bounding_box()
    page.mouse.click(line["x"] + 30, line["y"] + line["height"] / 2)
    shows(details, "gelu_410 : f32[2, 8] = gelu(matmul_410)")
    page.keyboard.press("ArrowUp")
    shows(details, "gelu_409 :")
    page.keyboard.type("dd")
    rows(consumers).first.click()
    shows(details, "add_409 :")
    shows(producers, "add_408 :")
    rows(producers).nth(1).click()
    shows(details, "add_408 :")
    explorer.get_by_role("button", name="back").click()
    shows(details, "add_409 :")
    explorer.get_by_role("button", name=".*").click()
    explorer.locator(".nbd-search input").fill("gelu_(")
    shows(explorer.locator(".nbd-message"), "not a regular expression")
    explorer.locator(".nbd-search input").fill(r"^gelu_\d$")
    shows(results, "10 of 2,000 ops")
    assert page.locator(".jp-CodeCell").count() == len(CELLS)


def test_a_container(page):
    explorer = page.locator(".nbd-explorer").nth(2)
    first = explorer.locator(".nbd-lines .nbd > div")
    explorer.locator(".nbd-order select").select_option("largest magnitude")
    shows(first, "h.39.w")
    rows(explorer).nth(1).click()
    shows(explorer.locator(".nbd-table"), "weights['h.38.w'][0, 0] = -38.0")
    explorer.locator(".nbd-subset select").select_option("non-finite")
    shows(first, HOSTILE)
    rows(explorer).first.click()
    shows(explorer.locator(".nbd-overview"), "all NaN")
    assert page.evaluate("window.hacked") is None and explorer.locator("mjx-container").count() == 0


def test_a_narrow_pane_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 680, "height": 4000})
    parts = ".nbd-explorer, .nbd-explorer :is(.nbd-controls, .nbd-overview .nbd, .nbd-table .nbd)"
    page.wait_for_function(
        f"""[...document.querySelectorAll("{parts}")].every(
            each => each.clientWidth <= 600 && each.scrollWidth <= each.clientWidth + 1)"""
    )


def test_close_leaves_the_static_view(page):
    run(page, "explorer.close()")
    shows(page.locator(".nbd-static:visible"), "float32[3, 200, 100]")
    assert page.locator(".nbd-explorer").count() == 2


def test_a_long_search_shows_progress_and_stops(page):
    run(page, "from exploring import slow_store; explorer = nd.explore(slow_store()); explorer")
    explorer = page.locator(".nbd-explorer").nth(2)
    search, message = explorer.get_by_role("button", name="next NaN/Inf"), explorer.locator(".nbd-message")
    search.click()
    shows(message, re.compile(r"[1-9]\d?% searching"))
    explorer.get_by_role("button", name="stop").click()
    shows(message, "stopped")
    submit(explorer.locator(".nbd-index input"), "390000, 0")
    shows(explorer.locator(".nbd-table"), "[390000, 0] =")
    search.click()
    shows(explorer.locator(".nbd-table"), "[399000, 0] = nan")


@pytest.mark.parametrize("trusted", [True, False])
def test_reopened_without_its_kernel_it_shows_the_static_views(page, lab, trusted):
    saved = nbformat.from_dict(page.evaluate("jupyterapp.shell.currentWidget.context.model.toJSON()"))
    assert "widgets" not in saved.metadata
    for cell in saved.cells:
        cell.metadata.pop("trusted", None)
    with lab.open(saved, trusted=trusted, height=4000) as reopened:
        views = reopened.locator(".nbd-static:visible")
        for at, words in enumerate(["1 NaN at [2, 150, 77]", "2,000 ops", "41 tensors"]):
            shows(views.nth(at), words)
        assert reopened.locator(".nbd-explorer").count() == 0
        assert "Error displaying widget" not in reopened.inner_text("body")
