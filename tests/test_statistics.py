import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import assert_statistics

import nbdisplay as nd

NUMERIC = st.one_of(
    arrays.boolean_dtypes(),
    arrays.integer_dtypes(),
    arrays.unsigned_integer_dtypes(),
    arrays.floating_dtypes(),
    arrays.complex_number_dtypes(sizes=(64,)),
)


@given(
    arrays.arrays(NUMERIC, arrays.array_shapes(min_dims=0, max_dims=4, min_side=0)), st.sampled_from([1, 300])
)
def test_any_array_agrees_with_the_reference(array, copies):
    array = np.stack([array] * copies).T
    summary = nd.summarize(array)
    assert_statistics(summary, array)
    bad = np.argwhere(~np.isfinite(array))
    assert summary.first_nonfinite == (tuple(bad[0]) if len(bad) else None)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("end", ["largest", "both ends", "tiny", "subnormal", "offset", "drifting"])
def test_floats_at_the_ends_of_their_range(dtype, end):
    info, unit = np.finfo(dtype), np.random.default_rng(0).random(400_000)
    array = {
        "largest": lambda: float(info.max) * (0.5 + unit / 2),
        "both ends": lambda: float(info.max) * (2 * unit - 1),
        "tiny": lambda: float(info.tiny) * unit,
        "subnormal": lambda: float(info.smallest_subnormal) * (unit * 100),
        "offset": lambda: 1000 * (1 + unit * float(info.eps) * 20),
        "drifting": lambda: np.sort(unit) * 1000 + unit,
    }[end]().astype(dtype)
    assert_statistics(nd.summarize(array), array)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64", "uint8", "uint32", "uint64"])
def test_integers_at_the_ends_of_their_range(dtype):
    info, rng = np.iinfo(dtype), np.random.default_rng(0)
    for low, high in [(info.min, info.max), (info.max - 3, info.max), (info.min, info.min + 3)]:
        array = rng.integers(low, high, 300_000, dtype, endpoint=True)
        assert_statistics(nd.summarize(array), array)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_large_mean_does_not_swallow_a_small_spread(dtype):
    array = (1e6 + np.random.default_rng(0).normal(0, 0.01, 10**6)).astype(dtype)
    assert_statistics(nd.summarize(array), array)


def test_float16_does_not_overflow():
    summary = nd.summarize(np.tile(np.float16([200, 600]), 5000))
    assert (summary.mean, summary.std) == (400, 200)


def test_masked_values_do_not_count():
    array = np.ma.masked_equal([4.0, -999.0, 6.0] * 20, -999.0)
    summary = nd.summarize(array)
    assert (summary.mean, summary.min, summary.max, summary.masked) == (5, 4, 6, 20)
    assert "masked 20" in nd.to_text(array) and "-999" not in nd.to_text(array) + nd.to_html(array)
    assert nd.summarize(np.ma.masked_invalid([1, np.nan])).nans == 0


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a.T,
        lambda a: a[::-1, ::3],
        lambda a: a.astype(">f4"),
        lambda a: np.broadcast_to(a[:, None], (600, 3, 700)),
        lambda a: np.ma.masked_greater(a, 1).T,
    ],
)
def test_the_first_bad_value_goes_by_index_whatever_the_layout(view):
    base = np.random.default_rng(1).normal(size=(600, 700)).astype("float32")
    base[[590, 3, 300], [3, 690, 300]] = np.nan
    array = view(base)
    summary = nd.summarize(array)
    assert_statistics(summary, array)
    assert summary.first_nonfinite == tuple(np.argwhere(np.isnan(np.asarray(array)))[0])


def test_results_are_python_numbers():
    summary = nd.summarize(np.arange(40, dtype="float32"))
    assert {type(getattr(summary, name)) for name in ("min", "max", "mean", "std")} == {float}
    assert {type(getattr(summary, name)) for name in ("zeros", "nans", "infs")} == {int}
    assert nd.summarize(np.array(["a"])).nans is None


def test_memory_does_not_grow_with_the_tensor():
    array = np.random.default_rng(0).random((3000, 4000), np.float32).T[::-1]
    nd.summarize(array[:2])
    tracemalloc.start()
    nd.summarize(array)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20


def test_a_small_histogram_is_exact_and_a_sampled_one_keeps_its_outliers():
    array = np.random.default_rng(0).normal(size=5000)
    assert nd.summarize(array).histogram.counts == np.histogram(array, 32)[0].tolist()
    array = np.random.default_rng(0).normal(size=2_000_000)
    array[[5, 1_000_001]] = 100, 50
    histogram = nd.summarize(array).histogram
    assert histogram.sampled and "sampled" in nd.to_text(array)
    assert all(
        ours or not exact or at < 4
        for at, (ours, exact) in enumerate(zip(histogram.counts, np.histogram(array, 32)[0]))
    )


def test_sentinels_show_as_counts():
    labels = np.random.default_rng(0).integers(0, 50_000, 500_000)
    labels[:300_000] = -100
    assert "-100 ×300,000 (60.0%)" in nd.to_text(labels)
    mask = np.where(np.tri(600), 0, np.finfo("float32").min).astype("float32")
    assert "-3.403e+38 ×179,700 (49.9%) · 0 ×180,300 (50.1%)" in nd.to_text(mask)
    assert_statistics(nd.summarize(mask), mask)


def test_a_rare_value_is_not_lost_among_few():
    array = np.tile([0.0, 2.0], 500_000)
    array[12345] = 1
    text = nd.to_text(array)
    assert "2 ×499,999" in text and "zeros 50.0%" in text
