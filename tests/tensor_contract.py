"""What every tensor adapter must do. A framework's test class derives from `TensorContract`."""

import weakref

import numpy as np
import pytest
from support import Page, assert_statistics, no_collection

import nbdisplay as nd


class TensorContract:
    dtypes = ("bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64", "complex64")

    def make(self, array):
        """The framework's tensor with the values of a NumPy array."""
        raise NotImplementedError

    @pytest.fixture(autouse=True)
    def scanning_everything(self):
        with nd.options(stats=True):
            yield

    @pytest.mark.parametrize("shape", [(40,), (7, 9), (3, 50, 1000)])
    def test_statistics_and_values_are_those_of_the_same_numpy_array(self, shape):
        for dtype in self.dtypes:
            numbers = np.random.default_rng(0).normal(3, 20, shape)
            array = (numbers > 0 if dtype == "bool" else abs(numbers) if dtype[0] == "u" else numbers).astype(
                dtype
            )
            array = array * 1j + 2 if "complex" in dtype else array
            tensor = self.make(array)
            summary = nd.summarize(tensor)
            assert (summary.shape, summary.dtype) == (shape, dtype)
            assert_statistics(summary, array)
            assert values_of(nd.to_text(tensor)) == values_of(nd.to_text(array))

    def test_each_kind_of_bad_value_is_counted_located_and_shown(self):
        array = np.random.default_rng(0).random((2, 12, 128, 128), np.float32)
        array[1, 7, 64, 30] = array[1, 9, 0, 0] = np.nan
        array[0, 3, 5, 6], array[1, 11, 127, 127] = -np.inf, np.inf
        tensor = self.make(array)
        summary = nd.summarize(tensor)
        assert (summary.nans, summary.infs, summary.first_nonfinite) == (2, 2, (0, 3, 5, 6))
        assert_statistics(summary, array)
        html = nd.to_html(tensor)
        for view in (nd.to_text(tensor), Page(html).text):
            assert "2 NaN, first at [1, 7, 64, 30]" in view
            assert "1 -Inf at [0, 3, 5, 6]" in view and "1 +Inf at [1, 11, 127, 127]" in view
            assert " nan" in view
        assert Page(html).pictures == Page(nd.to_html(array)).pictures != []

    def test_a_scalar_reads_back_and_a_short_vector_is_one_line(self):
        assert nd.to_text(self.make(np.array(1 + 2**-20, "float32"))).startswith("float32[] 1.000001")
        text = nd.to_text(self.make(np.array([3e-10, 7e-11], "float32")))
        assert text.startswith("float32[2] [3e-10, 7e-11]") and "\n" not in text

    def test_an_empty_tensor_has_no_statistics(self):
        tensor = self.make(np.zeros((4, 0, 2), "float32"))
        assert nd.to_text(tensor).startswith("float32[4, 0, 2] empty")
        assert nd.summarize(tensor).mean is None

    def test_large_integers_are_exact(self):
        summary = nd.summarize(self.make(np.array([2**60 + 1, 2**60 + 3] * 20)))
        assert (summary.min, summary.max, summary.std) == (2**60 + 1, 2**60 + 3, 1)

    def test_it_shows_in_a_container(self):
        array = np.arange(60, dtype="float32")
        array[7] = np.nan
        text = nd.to_text({"a": self.make(array), "b": [self.make(array[8:])]})
        assert "2 tensors" in text and "NaN in a" in text and "1 NaN at [7]" in text

    def test_looking_changes_nothing_and_keeps_nothing(self):
        tensor = self.make(np.arange(50_000, dtype="float32"))
        before, state = repr(tensor), np.random.get_state()[1].tolist()
        with no_collection():
            view, table = nd.show(tensor), nd.show({"a": [tensor]})
            assert view._repr_html_() == nd.to_html(tensor)
            assert (repr(tensor), np.random.get_state()[1].tolist()) == (before, state)
            reference = weakref.ref(tensor)
            del tensor
            assert reference() is None
        assert "49999" in str(view) and "f32[50000]" in str(table)


def values_of(text):
    return text[text.index("\n[") :]
