import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import nbdisplay as nd

FLOATS = arrays.floating_dtypes(endianness="=")


def items(array, **options):
    text = nd.to_text(array, stats=False, **options)
    values = text.partition("\n")[2] or text.partition(" ")[2]
    return re.findall(r"[^][,\s]+", values)


@given(arrays.arrays(FLOATS, st.integers(1, 60)), st.integers(0, 8), st.sampled_from([None, True, False]))
def test_a_nonzero_never_reads_as_zero_and_no_number_is_far_off(array, precision, sci_mode):
    texts = items(array, precision=precision, sci_mode=sci_mode)
    assert len(texts) == array.size
    for text, value in zip(texts, array.astype(np.longdouble)):
        shown = np.longdouble(text)
        assert (shown == 0) == (value == 0)
        if np.isfinite(value):
            assert (
                abs(shown - value) <= max(0.5 * 10.0**-precision, abs(value) * 0.5 * 10.0**-precision) * 1.001
            )
        else:
            assert text == str(float(value))


@given(arrays.arrays(FLOATS, st.integers(1, 16), unique=True), st.integers(0, 6))
def test_a_few_different_values_look_different(array, precision):
    array = array[array == array]
    assert len(set(items(array, precision=precision))) == array.size or not array.size


@given(arrays.arrays(FLOATS, ()))
def test_a_scalar_reads_back(array):
    np.testing.assert_equal(array.dtype.type(items(array)[0]), array)


@given(arrays.arrays(arrays.integer_dtypes() | arrays.unsigned_integer_dtypes(), st.integers(1, 60)))
def test_integers_are_exact(array):
    assert list(map(int, items(array, sci_mode=True, precision=1))) == array.tolist()


@pytest.mark.parametrize(
    ("array", "options", "text"),
    [
        (np.arange(5), {}, "int64[5] [0, 1, 2, 3, 4]"),
        (np.array([1 / 3, 2 / 3]), {"precision": 2}, "float64[2] [0.33, 0.67]"),
        (np.array([1 / 3, 200]), {"sci_mode": True}, "float64[2] [3.3333e-01, 2.0000e+02]"),
        (np.array([1e9, 2.5]), {"sci_mode": False}, "float64[2] [1000000000.0, 2.5]"),
        (np.array([1, 1 + 1e-7]), {}, "float64[2] [1.0000000, 1.0000001]"),
        (np.array([1 + 2j, -0.5j]), {}, "complex128[2] [1.0+2.0j, 0-0.5j]"),
        (np.array([True, False]), {}, "bool[2] [True, False]"),
        (np.array(["<i>a", "x\n"]), {}, "<U4[2] ['<i>a', 'x\\n']"),
        (np.array(["2024-01-02", "NaT"], "M8[D]"), {}, "datetime64[D][2] [2024-01-02, NaT]"),
        (np.array([None, {"a": 1}]), {}, "object[2] [None, {'a': 1}]"),
        (np.array([(1, 2.5)], "i1,f4"), {}, "[('f0', 'i1'), ('f1', '<f4')][1] [(1, 2.5)]"),
    ],
)
def test_spelling(array, options, text):
    assert nd.to_text(array, **options) == text


@pytest.mark.parametrize(
    ("low", "high", "dtype", "words"),
    [
        (0.1, 1, "f4", ("0.1", "1")),
        (-0.1, 0.99999, "f8", ("-0.1", "1.000")),
        (1.00001e-9, 20.0001, "f4", ("1.000e-09", "20.00")),
    ],
)
def test_an_extreme_looks_round_only_if_it_is(low, high, dtype, words):
    text = nd.to_text(np.linspace(low, high, 99).astype(dtype))
    assert re.search(r"min (\S+) .* max (\S+)", text).groups() == words


def test_figures_of_complex_values_say_that_they_are_magnitudes():
    assert "|z|=1 ×20" in nd.to_text(np.array([1j, 2, 0, -1] * 10))
    assert nd.to_text({"z": np.arange(999) * -1j}).endswith("magnitudes")
