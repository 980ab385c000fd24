"""The explorer on NumPy arrays, built programs and containers, with NumPy as the oracle."""

import gc
import re
import subprocess
import sys
import threading
import weakref
from dataclasses import dataclass

import numpy as np
import pytest
from exploring import (
    click,
    enter,
    exploring,
    is_shown,
    layered,
    lines,
    live_widgets,
    numbers,
    said,
    slow_store,
    table,
    text,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import Page

import nbdisplay as nd
from nbdisplay.adapters.reader import read
from nbdisplay.adapters.shared.sliced import SlicedValues
from nbdisplay.analysis.explorer import regions, seeking, slicing
from nbdisplay.model.tensor import Tensor

HOSTILE = '<img src=x onerror="window.hacked=1"> & "quotes"'


def counting(*shape):
    return np.arange(np.prod(shape)).reshape(shape)


def assert_shows_its_expression(pane, x):
    """Each cell is what its labels say, and the expression gives the slice that holds them."""
    place = pane.place
    across, down, cells = table(pane)
    for label, row in zip(down, cells):
        for column, cell in zip(across, row):
            index = list(place.cursor)
            if place.down is None:
                index[place.across] = int(label) + int(column)
            else:
                index[place.down], index[place.across] = int(label), int(column)
            assert int(cell) == x[tuple(index)]
    part = eval(text(pane.expression), {"x": x})
    assert part.shape == tuple(len(place.selected[axis]) for axis in place.axes)
    assert part[tuple(map(place.position, place.axes))] == x[place.cursor]
    assert text(pane.table).endswith(f"x{list(place.cursor)} = {x[place.cursor]}")
    if part.size > 6:
        assert re.search(rf"^{part.min()}\s{part.max()} ", text(pane.overview), re.MULTILINE)


def test_axes_sliders_and_pages():
    x = counting(3, 5, 40, 30)
    with exploring(x) as explorer:
        pane = explorer.pane
        assert text(pane.expression) == "x[0, 0, :, :]" and "the whole slice, 1,200" in text(pane.overview)
        assert [each.description for each in pane.sliders if is_shown(each)] == [
            "axis 0",
            "axis 1",
            "row",
            "column",
        ]
        assert pane.turns[-1, 0].disabled and pane.turns[0, -1].disabled
        picture = Page(pane.heatmap.value).pictures[0]
        enter(pane.sliders[1], 4)
        for steps in [(1, 0), (1, 0), (0, 1)]:
            click(pane.turns[steps])
        assert pane.index.value == "0, 4, 32, 8" and pane.turns[1, 0].disabled
        assert table(pane)[1] == [str(row) for row in range(32, 40)]
        assert_shows_its_expression(pane, x)
        enter(pane.rows, "axis 3 (30)")
        assert text(pane.expression) == "x[0, 4, :, :].T" and pane.columns.value == 2
        assert Page(pane.heatmap.value).pictures[0] != picture
        assert_shows_its_expression(pane, x)
        enter(pane.columns, "axis 0 (3)")
        enter(pane.rows, "none")
        assert text(pane.expression) == "x[:, 4, 32, 8]"
        assert_shows_its_expression(pane, x)
        enter(pane.index, "[-1, 0, 7, 7]")
        assert pane.place.cursor == (2, 0, 7, 7) and pane.slice.value == ":, 0, 7, 7"


@settings(max_examples=60)
@given(st.data())
def test_any_slice_and_any_moves_show_numpys_values(data):
    x = counting(
        *data.draw(arrays.array_shapes(max_dims=4, max_side=20).filter(lambda s: 1 < np.prod(s) < 9000))
    )
    key = np.index_exp[data.draw(arrays.basic_indices(x.shape).filter(lambda key: x[key].size))]
    spelled = [
        ":".join("" if end is None else str(end) for end in (each.start, each.stop, each.step))
        if isinstance(each, slice)
        else str(each).replace("Ellipsis", "...")
        for each in key
    ]
    parts = slicing.parse_slice(", ".join(spelled), x.shape)
    assert np.array_equal(x[np.ix_(*map(np.atleast_1d, parts))].ravel(), x[key].ravel())
    with exploring(x) as explorer:
        pane = explorer.pane
        enter(pane.slice, f"x[{', '.join(spelled)}]")
        if 1 <= x[key].ndim <= 2:
            shown = eval(text(pane.expression), {"x": x})
            assert np.array_equal(shown, x[key])
        for _ in range(4):
            assert_shows_its_expression(pane, x)
            assert not said(pane)
            movable = [each for each in pane.sliders if is_shown(each)] + [pane.rows, pane.columns] * (
                x.ndim > 1
            )
            if movable:
                control = data.draw(st.sampled_from(movable))
                ends = (
                    (0, len(control.options) - 1)
                    if control.has_trait("index")
                    else (control.min, control.max)
                )
                enter(control, data.draw(st.integers(*ends)))


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("9", "index 9 is out of bounds for axis 0, of length 4"),
        ("0, 0, 0, 0", "too many indices"),
        ("::0", "cannot be zero"),
        ("3:1", "selects nothing along axis 0"),
        ("..., ...", "only one ..."),
        ("1:2:3:4", "too many colons"),
        ("0,,1", "'' is not a whole number"),
        ("1.5", "not a whole number"),
        ("1 + 1", "not a whole number"),
        ("print('evaluated')", "not a whole number"),
        (HOSTILE, "not a whole number"),
        ("9" * 5000, "too long"),
    ],
)
def test_a_bad_slice_gets_a_message_and_keeps_the_view(typed, words, capsys):
    with exploring(counting(4, 5, 6)) as explorer:
        pane = explorer.pane
        before = pane.table.value, pane.overview.value, pane.expression.value
        enter(pane.slice, typed)
        assert words in said(pane) and "img" not in Page(pane.desk.text.value).tags
        assert (pane.table.value, pane.overview.value, pane.expression.value) == before
        assert pane.slice.value == typed and capsys.readouterr() == ("", "")
        enter(pane.index, "1")
        assert "3 of them, or 2 for the axes in sight" in said(pane)
        enter(pane.slice, "1")
        assert not said(pane) and text(pane.expression) == "x[1, :, :]"


def test_jumps_to_each_nonfinite_value_and_to_the_extremes():
    x = np.zeros((3, 40, 40), "f4")
    x[0, 3, 4], x[2, 30, 31], x[1, 1, 1], x[1, 39, 0], x[2, 2, 2] = np.nan, -np.inf, 5, -7, 1
    with exploring(x) as explorer:
        pane = explorer.pane

        def after(button):
            click(button)
            explorer.wait()
            return pane.place.cursor

        assert [after(pane.nonfinite) for _ in range(3)] == [(0, 3, 4), (2, 30, 31), (0, 3, 4)]
        assert "no more" in said(pane) and "1 NaN at [0, 3, 4]" in text(pane.overview)
        assert after(pane.maximum) == (1, 1, 1) and after(pane.minimum) == (1, 39, 0)
        enter(pane.slice, "2, ::-1, 1:")
        assert "1 -Inf at [2, 30, 31]" in text(pane.overview)
        enter(pane.extent, "the slice")
        assert after(pane.maximum) == (2, 2, 2) and said(pane) == "the maximum of the slice is at [2, 2, 2]"
        x[~np.isfinite(x)] = 0
        assert after(pane.nonfinite) == (2, 2, 2) and "has no NaN or Inf" in said(pane)
        x[:] = np.nan
        assert after(pane.minimum) == (2, 2, 2) and "no finite value" in said(pane)


@given(st.data())
def test_searches_agree_with_numpy_in_any_layout(data):
    shape = data.draw(arrays.array_shapes(max_dims=3, max_side=7))
    elements = st.sampled_from([0.0, 1.0, -2.0, 3.0, 0.5, np.nan, np.inf, -np.inf])
    x = data.draw(arrays.arrays("f4", shape, elements=elements))
    form = data.draw(st.sampled_from(["plain", "fortran", "masked", "broadcast", "chunked"]))
    x = (
        np.asfortranarray(x)
        if form == "fortran"
        else np.broadcast_to(x[:1], shape)
        if form == "broadcast"
        else x
    )
    x = np.ma.MaskedArray(x, data.draw(arrays.arrays(bool, shape))) if form == "masked" else x
    values = read(x).values
    if form == "chunked":
        values = SlicedValues(shape, x.__getitem__, [data.draw(st.integers(1, n)) for n in shape])
        values.place = "disk"
    after = tuple(data.draw(st.integers(0, n - 1)) for n in shape)
    box = tuple(range(n)[data.draw(st.slices(n))] or range(n) for n in shape)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(regions, "_PART_VALUES", data.draw(st.integers(1, 20)))
        found = seeking.next_nonfinite(values, shape, after, lambda done: None)
        ends = [seeking.extreme(values, shape, box, largest, lambda done: None) for largest in (False, True)]
    bad = list(map(tuple, np.argwhere(~np.isfinite(np.ma.filled(x, 0))).tolist()))
    assert found == next(iter([index for index in bad if index > after] + bad), None)
    part = np.ma.filled(x, np.nan)[np.ix_(*box)]
    part = np.where(np.isfinite(part), part, np.nan)
    for end, pick in zip(ends, (np.nanargmin, np.nanargmax)):
        if np.isnan(part).all():
            assert end is None
        else:
            assert end.at == tuple(
                kept[at] for kept, at in zip(box, np.unravel_index(pick(part), part.shape))
            )


def test_a_large_memory_map_is_covered_by_a_window_that_is_named(tmp_path):
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "f4", (50_000, 50_000))
    x[30_000, 40_000], x[30_001, 40_001], x[30_002, 7] = 5, -3, np.nan
    with exploring(x) as explorer:
        pane = explorer.pane
        enter(pane.index, "30000, 40002")
        window = re.search(
            r"of the window (x\[.*?\]), ([\d,]+) of the slice's 2,500,000,000", text(pane.overview)
        )
        part = eval(window[1], {"x": x})
        assert part.size == int(window[2].replace(",", "")) <= 2**18 and (part.min(), part.max()) == (-3, 5)
        assert re.search(r"^-3\s5 ", text(pane.overview), re.MULTILINE)
        click(pane.minimum)
        explorer.wait()
        assert said(pane) == "the minimum of the window is at [30001, 40001]"
        click(pane.nonfinite)
        explorer.wait()
        assert pane.place.cursor == (30_002, 7)


def test_a_long_search_shows_progress_and_can_be_stopped():
    opened, reads = threading.Event(), []
    with exploring(slow_store(40_000, lambda: reads.append(opened.wait(60)))) as explorer:
        pane = explorer.pane
        click(pane.nonfinite)
        assert "0% searching for NaN and Inf" in said(pane)
        click(pane.desk.stop)
        assert said(pane) == "stopped" and not is_shown(pane.desk.stop)
        click(pane.nonfinite)
        click(pane.turns[1, 0])
        assert not said(pane)
        click(pane.nonfinite)
        opened.set()
        explorer.wait()
        assert pane.place.cursor == (39_000, 0) and not is_shown(pane.desk.stop)
        assert len(reads) <= 10 + 2


def test_a_failed_read_keeps_the_view():
    x = counting(4, 9, 9)

    def fragile(box):
        if box[0].start == 2:
            raise OSError("the disk is gone")
        return x[box]

    with exploring(Tensor("store", x.shape, "int64", SlicedValues(x.shape, fragile))) as explorer:
        pane = explorer.pane
        for act in (lambda: enter(pane.sliders[0], 2), lambda: enter(pane.slice, "2, 1:")):
            act()
            assert said(pane) == "OSError: the disk is gone" and table(pane)[2][0][1] == "1"


@pytest.mark.parametrize(
    ("x", "shown"),
    [
        (np.float32([0.1, 2]), "x[0] = 0.1"),
        (np.array([[1 + 2j, 3]]), "x[0, 0] = 1+2j"),
        (np.eye(3, dtype=bool), "x[0, 0] = True"),
        (np.ones((300, 1), "f2"), "x[0, 0] = 1.0"),
        (np.array([2**64 - 1, 0], "u8"), f"x[0] = {2**64 - 1}"),
        (np.array([[HOSTILE, "b"]]), f"x[0, 0] = {HOSTILE!r}"),
        (np.array([None, [1]], object), "x[0] = None"),
        (np.array(["2020-01-02", "NaT"], "M8[D]"), "x[0] = 2020-01-02"),
        (np.zeros(3, "i4,i2"), "x[0] = (0, 0)"),
        (np.ma.masked_less(counting(4, 4), 3), "x[0, 0] = --"),
        (np.zeros((2,) * 12), f"x{[0] * 12} = 0.0"),
    ],
)
def test_every_kind_of_value(x, shown):
    with exploring(x) as explorer:
        pane = explorer.pane
        assert text(pane.table).endswith(shown) and "img" not in Page(pane.table.value).tags
        for button in (pane.nonfinite, pane.minimum, pane.maximum) if is_shown(pane.seek) else ():
            click(button)
            explorer.wait()
            assert "Error" not in said(pane)


def test_what_has_nothing_to_explore_gets_its_ordinary_view():
    for x in (np.float32(3)[...], np.zeros((0, 3))):
        with exploring(x) as explorer:
            assert text(explorer.pane.header) == Page(nd.to_html(x)).text and not is_shown(explorer.pane.live)
    compared = nd.diff(np.eye(3), np.ones((3, 3)))
    with exploring(compared) as explorer:
        assert explorer.children[1].value == nd.to_html(compared)
    for empty in ({}, nd.Program()):
        with exploring(empty) as explorer:
            enter(explorer.pane.text, "a")
            assert not said(explorer.pane) and numbers(explorer.pane.results) == []


def test_options_apply_and_bad_arguments_leave_no_widget():
    with exploring(np.full((9, 9), 1 / 3), precision=2, stats=False) as explorer:
        assert table(explorer.pane)[2][0][0] == "0.33" and not explorer.pane.overview.value
    with exploring(layered(20), scope="h.13") as explorer:
        assert numbers(explorer.pane.results) == [52, 53, 54, 55]
    before = live_widgets()
    with pytest.raises(ValueError, match="unknown option 'colour'"):
        nd.explore(np.eye(3), colour=1)
    with pytest.raises(TypeError, match="cannot read a str"):
        nd.explore("text")
    with pytest.raises(ZeroDivisionError):
        nd.explore(Tensor("store", (4, 4), "int64", SlicedValues((4, 4), lambda box: 1 / 0)))
    assert live_widgets() == before


def test_searching_and_paging_ops():
    with exploring(layered(50)) as explorer:
        pane, results = explorer.pane, explorer.pane.results
        assert lines(results)[1] == "matmul_0 : f32[2, 8] = matmul(layer_norm_0, h.0.weight)"
        enter(results.number, 999)
        assert (
            numbers(results) == list(range(192, 200)) and results.number.value == 17 and results.next.disabled
        )
        click(results.previous)
        assert numbers(results)[0] == 180
        enter(pane.text, "GELU h.4")
        assert numbers(results) == [4 * layer + 2 for layer in (4, *range(40, 50))]
        assert text(results.title) == "11 of 200 ops"
        enter(pane.text, "h.7.weight")
        assert numbers(results) == [29]
        enter(pane.field, "scope")
        assert text(results.title) == "no match among 200 ops"
        enter(pane.regex, True)
        enter(pane.text, r"^h\.(3|49)\.")
        assert numbers(results) == [12, 13, 14, 15, 196, 197, 198, 199]
        enter(pane.kind, "add (50)")
        assert numbers(results) == [15, 199]


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("gelu(", "not a regular expression: missing )"),
        ("a{99999999999}", "not a regular"),
        ("(a+)+$", "was stopped"),
    ],
)
def test_a_bad_regular_expression_keeps_the_list(pattern, words):
    program = layered(2)
    program.global_block().append_op("a" * 60 + "!")
    with exploring(program) as explorer:
        pane = explorer.pane
        enter(pane.regex, True)
        enter(pane.text, "gelu")
        enter(pane.text, pattern)
        assert words in said(pane) and numbers(pane.results) == [2, 6]
        enter(pane.text, "!$")
        assert not said(pane) and numbers(pane.results) == [8]


def test_picking_an_op_and_stepping_along_the_data_flow():
    program = layered(9)
    program.global_block().var("h.3.weight").data = read(counting(8, 8))
    with exploring(program) as explorer:
        pane = explorer.pane
        producers, consumers = (side.picker for side in pane.sides)
        assert not is_shown(pane.card)
        enter(pane.results.choice, 11)
        assert "scope h.2.mlp" in text(pane.details) and "source model.py:7" in text(pane.details)
        assert (numbers(producers), numbers(consumers)) == ([10, 7], [12, 15])
        enter(consumers.choice, 0)
        assert "epsilon 1e-05" in text(pane.details) and pane.results.choice.label == "12"
        enter(consumers.choice, 0)
        assert lines(producers)[1] == "persist trainable param h.3.weight : f32[8, 8]"
        enter(producers.choice, 1)
        weight = eval(text(pane.tensor.expression), {"np": np, "x": program})
        assert is_shown(pane.opened) and np.array_equal(weight, counting(8, 8))
        click(pane.back)
        click(pane.back)
        assert pane.picked == 11 and not is_shown(pane.back) and not is_shown(pane.opened)


def test_links_follow_rewritten_values_and_nested_blocks():
    program = nd.Program()
    block = program.current_block()
    for name in "abc":
        block.create_var(name, [1])
    block.append_op("fill", outputs={"Out": "a"})
    block.append_op("scale", {"X": "a"}, {"Out": "a"})
    body = program.create_block()
    body.append_op("add", {"X": "a", "Y": "c"}, {"Out": "b"})
    program.rollback()
    block.append_op("while", {"X": "a"}, {"Out": "b"}, {"sub_block": body})
    for _ in range(20):
        block.append_op(HOSTILE, {"X": "b"})
    with exploring(program) as explorer:
        pane = explorer.pane
        producers, consumers = (side.picker for side in pane.sides)
        links = []
        for position in (0, 1, 3, 2):
            enter(pane.results.choice, position)
            links.append((numbers(producers), numbers(consumers)))
        assert links == [([], [1]), ([0], [3, 2]), ([1, None], [2]), ([1, 3], [4, 5, 6, 7, 8, 9])]
        enter(consumers.number, 4)
        assert numbers(consumers) == [22, 23] and lines(consumers)[0] == f"{HOSTILE}(b)"


def test_a_diff_of_programs():
    with exploring(nd.diff(layered(9, dropout=[7]), layered(9, 1e-6, dropout=[4]))) as explorer:
        pane = explorer.pane
        assert "1 added" in text(pane.header) and "epsilon=1e-05 → 1e-06" in text(pane.details)
        enter(pane.subset, "any change")
        assert [line.split(" : ")[0] for line in lines(pane.results)] == [
            "~ layer_norm_1",
            "+ dropout_4",
            "- dropout_7",
        ]
        enter(pane.subset, "removed")
        enter(pane.results.choice, 0)
        assert [lines(side.picker)[0].split(" : ")[0] for side in pane.sides] == ["gelu_7", "add_7"]


def weights():
    tensors = {f"h.{at}.w": np.random.default_rng(at).uniform(-1, 1, (10 + at, 9)) for at in range(30)}
    tensors["h.20.w"][:3, 0] = tensors["h.4.w"][3, 5] = np.nan
    tensors["h.9.w"][0, 0], tensors["h.11.w"][0, 0] = -50, np.inf
    return {**tensors, "steps": np.arange(20), HOSTILE: "a note"}


def keys(pane):
    return [line.split()[0] for line in lines(pane.results)]


def test_sorting_filtering_and_opening_leaves():
    with exploring(weights()) as explorer:
        pane = explorer.pane
        assert text(pane.results.title) == "32 entries 3 non-finite"
        for order, first in {
            "size": ["h.29.w", "h.28.w"],
            "largest magnitude": ["h.11.w", "h.9.w", "steps"],
            "NaN count": ["h.20.w", "h.4.w", "h.0.w"],
        }.items():
            enter(pane.order, order)
            assert keys(pane)[: len(first)] == first
        enter(pane.subset, "non-finite")
        assert keys(pane) == ["h.20.w", "h.4.w", "h.11.w"] and "3 NaN" in text(pane.results.rows)
        enter(pane.results.choice, 1)
        assert text(pane.tensor.expression) == "x['h.4.w'][:, :]"
        assert "1 NaN at [3, 5]" in text(pane.tensor.overview)
        enter(pane.subset, "all")
        enter(pane.kind, "int64 (1)")
        enter(pane.results.choice, 0)
        assert text(pane.tensor.expression) == "x['steps'][:]"
        enter(pane.kind, "any")
        enter(pane.text, "<img")
        enter(pane.results.choice, 0)
        assert text(pane.details) == f"{HOSTILE}\n'a note'" and not is_shown(pane.opened)


def test_leaves_on_disk_are_scanned_only_to_sort_them(tmp_path):
    for name, top in {"a": 1, "b": 9, "c": 4}.items():
        np.save(tmp_path / name, np.linspace(0, top, 50))
    mapped = {name: np.load(tmp_path / f"{name}.npy", "r") for name in "abc"}
    with exploring(mapped) as explorer:
        pane = explorer.pane
        assert "3 not scanned yet" in text(pane.results.title)
        enter(pane.order, "largest magnitude")
        explorer.wait()
        assert keys(pane) == ["b", "c", "a"] and text(pane.results.title) == "3 entries"
    with exploring(mapped, stats=False) as explorer:
        enter(explorer.pane.order, "NaN count")
        assert "stats=False" in said(explorer.pane)


def test_the_expression_reaches_any_leaf():
    @dataclass
    class State:
        moments: tuple

    tree = {
        "a.b": counting(2, 2),
        "a": {"b": counting(3, 3)},
        7: [State((1, counting(4, 4)))],
        "it's": counting(5, 5),
    }
    scope = {"nd": nd, "state": tree}
    exec("explorer = nd.explore(state)", scope)
    pane = scope["explorer"].pane
    enter(pane.kind, "int64 (4)")
    for position in range(4):
        enter(pane.results.choice, position)
        assert eval(text(pane.tensor.expression), scope).shape == (position + 2,) * 2
    scope["explorer"].close()


def test_a_diff_of_containers():
    a, b = weights(), weights()
    b["h.2.w"][1, 1] += 1
    b["h.25.w"][:2] += 9
    b["new"] = b.pop("steps")[:5]
    with exploring(nd.diff(a, b)) as explorer:
        pane = explorer.pane
        enter(pane.subset, "any change")
        enter(pane.order, "largest error")
        assert [line.split()[:2] for line in lines(pane.results)] == [
            ["~", "h.25.w"], ["~", "h.2.w"], ["-", "steps"], ["+", "new"],
        ]  # fmt: skip
        enter(pane.results.choice, 1)
        assert "[1, 1]" in text(pane.details)


@pytest.mark.parametrize(
    "make",
    [
        lambda size: np.zeros((2,) * size.bit_length()),
        lambda size: layered(size),
        lambda size: {str(at): np.eye(5) for at in range(size)},
    ],
    ids=["tensor", "program", "container"],
)
def test_the_widgets_are_few_whatever_the_size_and_close_frees_them(make):
    before, counts = live_widgets(), []
    for size in (3, 1500):
        with exploring(make(size)) as explorer:
            for position in range(3) if hasattr(explorer.pane, "results") else ():
                enter(explorer.pane.results.choice, position)
            counts.append(len(live_widgets()) - len(before))
        assert live_widgets() == before
    assert counts[0] == counts[1] < 90


@pytest.mark.parametrize("kind", ["tensor", "container", "program"])
def test_close_frees_the_object_though_the_widgets_are_still_held(kind):
    x = np.zeros((8, 8))
    program = layered(1)
    program.global_block().var("h.0.weight").data = read(x)
    explorer = nd.explore({"tensor": x, "container": {"x": x}, "program": program}[kind])
    if kind == "container":
        enter(explorer.pane.results.choice, 0)
    repr(explorer)
    held, alive = live_widgets(), weakref.ref(x)
    del x, program
    gc.collect()
    assert alive() is not None
    explorer.close()
    explorer.close()
    gc.collect()
    assert alive() is None and held and repr(explorer) == "<closed explorer>"


@pytest.mark.slow
def test_a_terminal_gets_the_text():
    code = "import numpy, nbdisplay as nd; display(nd.explore(numpy.eye(9)))"
    command = [
        sys.executable,
        "-m",
        "IPython",
        "--quick",
        "--HistoryManager.enabled=False",
        "--colors=nocolor",
        "--no-term-title",
        "-c",
    ]
    shown = subprocess.run([*command, code], capture_output=True, encoding="utf-8", check=True).stdout
    with exploring(np.eye(9)) as explorer:
        assert shown.strip() == nd.to_text(np.eye(9)) == repr(explorer)
