import collections
import dataclasses
import re
import types
import typing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Page, lines_of
from wcwidth import wcswidth

import nbdisplay as nd
from nbdisplay import adapters


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def layers(count=12):
    names = [f"{part}.{kind}" for part in ("attn.qkv", "attn.out", "mlp.fc") for kind in ("weight", "bias")]
    return {
        "embed.weight": noise(50, 8),
        **{f"h.{i}.{name}": noise(8, 8) for i in range(count) for name in names},
    }


class Pair(typing.NamedTuple):
    first: object
    second: object


@dataclasses.dataclass
class Batch:
    first: object
    second: object
    token: str = dataclasses.field(default="secret", repr=False)


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda a, b: (a, b), "(i64[2] [0, 1], f64[] 0.5)"),
        (lambda a, b: [a, (b,)], "[i64[2] [0, 1], (f64[] 0.5,)]"),
        (lambda a, b: {7: a, ("a", 1): b, None: "x"}, "{7: i64[2] [0, 1], ('a', 1): f64[] 0.5, None: 'x'}"),
        (Pair, "Pair(first=i64[2] [0, 1], second=f64[] 0.5)"),
        (Batch, "Batch(first=i64[2] [0, 1], second=f64[] 0.5)"),
        (lambda a, b: types.SimpleNamespace(a=a), "SimpleNamespace(a=i64[2] [0, 1])"),
        (lambda a, b: {"a": a}.values(), "dict_values([i64[2] [0, 1]])"),
        (lambda a, b: {"a": a}.items(), "dict_items({'a': i64[2] [0, 1]})"),
        (lambda a, b: collections.deque([a]), "deque([i64[2] [0, 1]])"),
    ],
)
def test_small_tensors_stay_on_one_line(make, text):
    assert nd.to_text(make(np.arange(2), np.array(0.5))) == text


def test_a_field_that_the_repr_hides_stays_hidden():
    assert "secret" not in nd.to_html({"batch": Batch(noise(99), noise(99))}, full=True)


def test_like_layers_fold_and_an_odd_one_stands_apart():
    weights = layers()
    assert "h.0 … h.11 ×12" in nd.to_text(weights)
    weights["h.4.mlp.fc.bias"] = noise(9)
    text = nd.to_text(weights, depth=0)
    assert [line.split("  ")[0] for line in text.split("\n")[2:5]] == [
        "▸ h.0 … h.3 ×4",
        "▸ h.4",
        "▸ h.5 … h.11 ×7",
    ]


def test_a_nan_is_named_first_and_its_fold_is_open():
    weights = layers()
    weights["h.7.mlp.fc.weight"][3, 5:7] = np.nan
    weights["h.2.attn.out.bias"][0, 0] = np.inf
    text = nd.to_text(weights, linewidth=160)
    assert text.split("\n")[0].endswith("NaN in h.7.mlp.fc.weight  Inf in h.2.attn.out.bias")
    assert re.search(
        r"▾ h.7 2 NaN .*\n +mlp.fc.weight .* 2 NaN, first at \[3, 5\]\n +▸ 5 more, all finite", text
    )
    assert nd.to_html(weights).count('class="nbd-grid"') == 2, "only flagged rows open to a table"


def test_a_model_that_is_nan_all_over_still_fits_a_screen():
    text = nd.to_text({name: each * np.nan for name, each in layers(80).items()})
    assert "NaN in embed.weight and 480 more" in text and len(text.split("\n")) < 40


def test_tied_tensors_are_marked_and_counted_once():
    shared = noise(50, 8)
    text = nd.to_text({"embed": shared, "head": shared.view(), "copy": shared.copy(), "part": shared[:25]})
    assert "4 tensors · 1,000 values" in text and text.count("tied to embed") == 1


def test_columns_align_whatever_the_script():
    rows = nd.to_text({"权重": noise(30, 30), "bias_of_it": noise(500), "é": noise(9, 9, 9)}).split("\n")[1:]
    assert len({(wcswidth(row.partition("f32")[0]), wcswidth(row.partition("μ")[0])) for row in rows}) == 1


def test_scope_picks_a_prefix_and_suggests_near_ones():
    assert [
        line.split()[0] for line in nd.to_text(layers(), scope="h.3.mlp").split("\n")[1:] if "f32" in line
    ] == ["▾"] * 2
    assert "h.3.mlp.fc.bias" in nd.to_text(layers(), scope="h.3.mlp") and "h.1." not in nd.to_text(
        layers(), scope="h.10"
    )
    with pytest.raises(ValueError, match=r"did you mean 'h\.3\.mlp'"):
        nd.to_text(layers(), scope="h.3.mpl")


def test_many_leaves_are_counted_and_full_reads_them_all():
    many = [np.full(20, float(each)) for each in range(3000)]
    many[2500][3] = np.nan
    assert "2,000 entries not read" in nd.to_text(many * 1).split("\n")[0]
    assert "NaN in [2500]" in nd.to_text(many, stats=True)
    Page(nd.to_html(many * 33)).assert_within_budget()
    Page(nd.to_html({f"k{at}x": each for at, each in enumerate(many)})).assert_within_budget()


def test_cycles_sharing_and_depth_are_bounded():
    cyclic = {"w": noise(99)}
    cyclic["me"] = [cyclic]
    assert "<cycle to the top>" in nd.to_text(cyclic)
    doubling = deep = [noise(99)]
    for _ in range(30):
        doubling = [doubling, doubling]
    for _ in range(5000):
        deep = [noise(99), deep]
    assert "<same as" in nd.to_text(doubling, full=True)
    assert "deepest levels not read" in nd.to_text(deep).split("\n")[0]


def test_one_budget_serves_a_display_and_the_small_go_first():
    windows = np.lib.stride_tricks.sliding_window_view(np.zeros(10**6), 10**5)
    first = nd.to_text({"giant": windows, "small": np.full(99, np.nan)}, linewidth=200).split("\n")[0]
    assert first.endswith("NaN in small  1 tensor not scanned: too large (stats=True does)")


def test_other_values_keep_their_repr_without_an_address():
    class Odd(dict):
        def __repr__(self):
            return "Odd!"

    class Broken:
        def __repr__(self):
            raise KeyError

    text = nd.to_text(
        {"w": noise(999), "odd": Odd(a=noise(9)), "bad": Broken(), "o": object(), "n": list(range(10**6))}
    )
    assert "Odd!" in text and "<Broken: repr raised KeyError>" in text and "<object object>" in text
    assert "… 999,982 more]" in text


@pytest.mark.parametrize("loss", [np.nan, np.float32("nan"), [0.5] * 200 + [np.nan], {"last": np.nan}])
def test_a_nan_among_plain_numbers_is_named_too(loss):
    runs = [{"loss": each, "best": np.inf, "w": noise(999)} for each in (0.5, loss, 0.5, 0.5)]
    for view in (nd.to_text(runs), Page(nd.to_html(runs)).text):
        assert view.split("\n")[0].endswith("NaN in 1.loss")
        assert re.search("loss .*(nan|NaN)", view.partition("\n")[2].replace("\n", " "))


def test_a_repr_of_several_lines_keeps_them():
    class Frame:
        def __repr__(self):
            return "   a\n0  <b>\n1  \x1b"

    for pair in [(Frame(), np.arange(3)), (Frame(), noise(999))]:
        assert "Frame\n       a\n    0  <b>\n    1  \\x1b\n" in nd.to_text(pair)
        assert "Frame\na\n0 <b>\n1 \\x1b\n" in Page(nd.to_html(pair)).text


def test_any_key_gets_a_name_without_an_address():
    class Broken:
        def __repr__(self):
            raise KeyError

    keys = [object(), object(), Broken(), 10**5000, " "]
    rows = nd.to_text({key: noise(999) for key in keys}, full=True).split("\n")[1:]
    assert [row.partition("f32")[0].strip() for row in rows] == [
        "<object object #0>",
        "<object object #1>",
        "<Broken #2>",
        "<int #3>",
        "' '",
    ]


def test_a_class_that_is_opened_on_request_opens_at_every_level():
    class Batched(dict):
        def __repr__(self):
            return "Batched!"

        def __len__(self):
            return 64

    first = nd.to_text(Batched(inner=Batched(w=noise(999) * np.nan))).split("\n")[0]
    assert first.startswith("Batched 1 tensor") and first.endswith("NaN in inner.w")


def test_register_teaches_it_a_type(monkeypatch):
    class Grid:
        def __init__(self, cells):
            self.cells = cells

    monkeypatch.setattr(adapters, "registered", {})
    nd.register(Grid, lambda grid: grid.cells)
    assert nd.to_text(Grid(noise(30))) == nd.to_text(noise(30)).replace("ndarray", "Grid")
    assert nd.to_text(Grid(layers())).startswith("Grid 73 tensors")
    assert "NaN in g" in nd.to_text({"g": Grid(noise(999) * np.nan)})
    with pytest.raises(TypeError, match="returned another Grid"):
        nd.show(Grid(Grid(None)))
    with pytest.raises(TypeError, match="takes a class"):
        nd.register(Grid(None), len)


KEYS = st.text(max_size=8) | st.from_regex(r"[ab]\.[0-2]\.[cd]", fullmatch=True) | st.integers(0, 3)
TENSORS = st.tuples(st.sampled_from([(), (3,), (5, 9)]), st.sampled_from([1, 1, np.nan])).map(
    lambda drawn: np.asarray(noise(*drawn[0]) * drawn[1], "f")
)
TREES = st.recursive(
    TENSORS | st.text() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner, max_size=25),
    max_leaves=60,
)


def tensors_in(tree):
    if isinstance(tree, dict | list):
        return [
            each for item in (tree.values() if isinstance(tree, dict) else tree) for each in tensors_in(item)
        ]
    return [tree] if isinstance(tree, np.ndarray) else []


@given(TREES)
def test_any_tree_shows_every_tensor_and_both_media_agree(tree):
    tree = [tree, noise(20, 30)]
    tensors = tensors_in(tree)
    text = nd.to_text(tree, full=True, linewidth=10_000)
    assert f" {len(tensors)} tensor" in text.split("\n")[0] and text.count("f32[") == len(tensors)
    assert ("NaN in" in text.split("\n")[0]) == any(np.isnan(each).any() for each in tensors)
    assert text.replace("\n", "").isprintable() or not set(text) & set("\x1b\r\t\x00\x07\x9b")
    page = Page(nd.to_html(tree, full=True))
    assert all(line.startswith(code) for line, code in zip(lines_of(text), page.code, strict=True))
    Page(nd.to_html(tree)).assert_within_budget()


@pytest.mark.parametrize("form", ["<Rules{} with 3 more>", "Rules(f{})", "Rules('at{0}', f{0})"])
def test_an_address_goes_wherever_it_stands_but_in_a_string(form):
    written = form.format(" at 0x7f00aa00bb00")
    value = type("Rules", (), {"__repr__": lambda self: written})()
    assert "".join(written.rsplit(" at 0x7f00aa00bb00", 1)) in nd.to_text({"v": value, "w": np.eye(5)})


def test_a_value_beside_a_tensor_shows_no_address():
    text = nd.to_text({"rng": np.random.default_rng(0), "f": object(), "note": "at 0x10, x", "w": np.eye(5)})
    assert "Generator(PCG64)\n" in text and "<object object>" in text and "'at 0x10, x'" in text
