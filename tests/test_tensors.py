import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import Page
from tensor_contract import TensorContract, values_of

import nbdisplay as nd


class TestNumPy(TensorContract):
    def make(self, array):
        return array.copy()


class Exported:
    """An array of some other library, known only by a protocol."""

    def __init__(self, array):
        self.array = array

    def __repr__(self):
        return "Exported"


class WithArray(Exported):
    def __array__(self, dtype=None, copy=None):
        return self.array


class WithDLPack(Exported):
    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("cls", [WithArray, WithDLPack])
def test_any_array_protocol_is_enough(cls):
    array = np.arange(40.0)
    assert nd.to_text(cls(array)) == nd.to_text(array).replace("ndarray", cls.__name__)


@given(arrays.array_shapes(min_dims=2, max_dims=4, max_side=9), st.integers(0, 300), st.integers(1, 3))
def test_the_values_shown_are_those_that_numpy_shows(shape, threshold, edgeitems):
    array = np.arange(np.prod(shape)).reshape(shape)
    options = {"threshold": threshold, "edgeitems": edgeitems}
    expected = np.array2string(array, separator=",", **options)
    shown = values_of(nd.to_text(array, stats=False, **options))
    assert re.sub(r"\s", "", shown) == re.sub(r"\s", "", expected)
    cells = re.findall(r"<td[^>]*>(?:<span[^>]*>)?(\d+)", nd.to_html(array, stats=False, **options))
    assert sorted(cells) == sorted(re.findall(r"\d+", expected))


def test_a_view_has_a_header_statistics_and_aligned_values():
    assert nd.to_text(np.arange(-10.0, 10).reshape(2, 10) / 4).split("\n") == [
        "ndarray float64[2, 10] 160 B",
        "min -2.5 █▄▄▄▄█▄▄▄▄█▄▄▄▄█ max 2.25 · mean -0.125 · std 1.442 · zeros 5.0%",
        "[[-2.50, -2.25, -2.00, -1.75, -1.50, -1.25, -1.00, -0.75, -0.50, -0.25],",
        " [    0,  0.25,  0.50,  0.75,  1.00,  1.25,  1.50,  1.75,  2.00,  2.25]]",
    ]
    assert "mean" not in nd.to_text(np.arange(16.0).reshape(4, 4))


@pytest.mark.parametrize("width", [40, 47, 80])
def test_text_wraps_to_the_line_width(width):
    text = nd.to_text(np.random.default_rng(0).normal(size=(2, 3, 40)), linewidth=width)
    assert max(map(len, text.split("\n"))) <= width
    assert len(re.findall(r"\d\.\d{4}|e-", values_of(text))) == 240


def test_a_table_has_real_indices_and_shows_the_place_of_a_nan():
    array = np.arange(1e6).reshape(1000, 1000)
    array[500, 321] = np.nan
    lines = Page(nd.to_html(array)).text.split("\n")
    assert "0 1 2 … 320 321 322 … 997 998 999" in lines
    assert "500 500000 500001 500002 500320 nan 500322 500997 500998 500999" in lines


def test_many_short_axes_stay_small():
    zeros = np.zeros((2,) * 18, np.int8)
    assert "all zero" in nd.to_text(zeros) and len(nd.to_html(zeros)) < 5000
    ramp = np.arange(2**22, dtype=np.int32).reshape((2,) * 22)
    assert len(nd.to_text(ramp)) < 150_000
    Page(nd.to_html(ramp)).assert_within_budget()


def test_a_terabyte_view_is_exact_at_once():
    array = np.broadcast_to(np.array([1.0, np.nan, 3.0]), (10**6, 10**6, 3))
    assert "1,000,000,000,000 NaN, first at [0, 0, 1]" in nd.to_text(array)
    assert Page(nd.to_html(array)).pictures


def test_what_is_not_scanned_is_said_on_the_first_line():
    windows = np.lib.stride_tricks.sliding_window_view(np.zeros(10**6), 10**5)
    assert "not scanned: too large (stats=True does)" in nd.to_text(windows).split("\n")[0]
    assert "not scanned" in nd.to_text(np.zeros(99), stats=False).split("\n")[0]


def test_a_mapped_file_is_scanned_only_on_request(tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "float32", (300, 300))
    mapped[100, 100] = np.nan
    for view in (mapped, np.asarray(mapped)[50:]):
        assert "not scanned: on disk" in nd.to_text(view)
        assert "1 NaN" in nd.to_text(view, stats=True)


def test_a_subclass_keeps_its_name_and_its_own_repr():
    metres = type("Metres", (np.ndarray,), {"__repr__": lambda s: f"{s.tolist()} m"})((3,), buffer=np.ones(3))
    assert nd.to_text(metres).split("\n") == ["Metres float64[3] 24 B", "[1.0, 1.0, 1.0] m"]
    assert "[1.0, 1.0, 1.0] m" in nd.to_text({"length": metres, "other": np.ones(50)})


def test_an_output_carries_only_the_styles_that_it_needs():
    assert "summary" not in nd.to_html(np.eye(3)) and "<script" not in nd.to_html(np.eye(3))
    assert "nbd-grid" not in nd.to_html(np.arange(3))


def test_what_cannot_be_read_gets_a_clear_error():
    with pytest.raises(TypeError, match="cannot read a str: it is no tensor, container or program"):
        nd.show("text")
    with pytest.raises(TypeError, match="takes a tensor, not a list"):
        nd.summarize([1, 2])


def test_a_quantity_keeps_its_unit():
    class Quantity:
        magnitude, units = np.arange(30.0), "metre"

        def __array__(self):
            raise TypeError("this would drop the unit")

    assert nd.to_text(Quantity()).startswith("Quantity (metre) float64[30]")


def test_an_array_whose_repr_raises_shows_its_values():
    broken = type("Broken", (np.ndarray,), {"__repr__": lambda self: 1 / 0})
    assert nd.to_text(np.arange(3).view(broken)) == "int64[3] [0, 1, 2]  Broken"


@pytest.mark.parametrize("shape", [(60,), (40, 50), (3, 20, 20)])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("scale", ["smallest_subnormal", "tiny", "eps", "max"])
@pytest.mark.parametrize("low", [-1, 0])
@pytest.mark.filterwarnings("error")
def test_a_view_is_the_same_when_numpy_raises_on_every_flag(shape, dtype, scale, low):
    with np.errstate(all="ignore"):
        shares = np.random.default_rng(0).uniform(low, 1, shape).round(1).astype(dtype)
        array = shares * getattr(np.finfo(dtype), scale)
        expected = nd.to_text(array), nd.to_html({"a": array}), nd.to_html(array)
    with np.errstate(all="raise"):
        assert (nd.to_text(array), nd.to_html({"a": array}), nd.to_html(array)) == expected
