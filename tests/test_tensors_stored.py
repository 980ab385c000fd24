"""Sparse, stored and lazy arrays: SciPy, HDF5, Zarr and Dask."""

import itertools

import numpy as np
import pytest
from support import Page, assert_statistics, need
from tensor_contract import TensorContract, values_of

import nbdisplay as nd
from nbdisplay.hosts import progress

sparse, h5py, zarr, dask, da = map(need, ["scipy.sparse", "h5py", "zarr", "dask", "dask.array"])


def chunks_for(array):
    return tuple(max(1, length // 2) for length in array.shape)


class TestHDF5(TensorContract):
    @pytest.fixture(autouse=True)
    def file(self, tmp_path):
        with h5py.File(tmp_path / "a.h5", "w") as self.opened:
            self.names = map(str, itertools.count())
            yield

    def make(self, array):
        return self.opened.create_dataset(next(self.names), data=array)


class TestZarr(TensorContract):
    dtypes = ("bool", "int32", "float16", "complex64")

    def make(self, array):
        return zarr.create_array({}, data=array, chunks=chunks_for(array), compressors=None)


class TestDask(TensorContract):
    def make(self, array):
        return da.from_array(array, chunks_for(array))


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("cls", [sparse.coo_array, sparse.coo_matrix])
def test_every_sparse_format(format, cls):
    array = np.triu(np.tril(np.random.default_rng(0).normal(size=(60, 70)), 3))
    array[30, 31] = np.nan
    matrix = cls(array).asformat(format)
    assert_statistics(nd.summarize(matrix), array)
    assert "1 NaN at [30, 31]" in nd.to_text(matrix)
    assert values_of(nd.to_text(matrix)) == values_of(nd.to_text(array))
    assert Page(nd.to_html(matrix)).pictures == Page(nd.to_html(array)).pictures


def test_duplicate_sparse_entries_add_up_and_stay_as_they_are():
    matrix = sparse.coo_array(([1.0, 2.0, 4.0], ([5, 1, 5], [9, 1, 9])), shape=(10**8, 10**8))
    assert nd.summarize(matrix).max == 5
    assert matrix.data.tolist() == [1, 2, 4]


def test_a_lazy_array_is_not_computed_unasked():
    lazy = da.from_delayed(dask.delayed(lambda: 1 / 0)(), (9,), float)
    for obj in (lazy, {"x": lazy}, (lazy, np.ones(2))):
        assert "not computed" in nd.to_text(obj) and "f" in nd.to_html(obj)
    assert "chunk sizes are unknown" in nd.to_text(lazy[lazy > 0])


def test_a_terabyte_store_is_read_only_at_its_edges():
    stored = zarr.create_array({}, shape=(10**6, 10**6), chunks=(100, 100), dtype="float32", fill_value=7)
    text = nd.to_text(stored)
    assert "3.6 TiB  not scanned: on disk (stats=True does)" in text and "[7, 7, 7, ..., 7, 7, 7]]" in text


@pytest.mark.slow
def test_dask_reduces_on_its_workers():
    distributed = need("distributed")
    lazy = da.random.default_rng(0).normal(size=(2000, 1500), chunks=(700, 400))
    lazy[1234, 56] = np.nan
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        with distributed.get_task_stream() as stream:
            summary = nd.summarize(lazy)
        assert sum("work_on" in str(task["key"]) for task in stream.data) == lazy.npartitions
        assert_statistics(summary, lazy.compute())
    assert summary.first_nonfinite == (1234, 56)


def test_a_long_scan_shows_progress_and_clears_it(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    nd.summarize(da.ones(400, chunks=100))
    written = capsys.readouterr().err
    assert "scanning ██████░" in written and "25%" in written and written.endswith("\r\x1b[K")


def test_a_wrapper_around_a_dask_array_is_not_computed():
    dask, da = need("dask"), need("dask.array")

    class Labelled:
        data = da.from_delayed(dask.delayed(lambda: 1 / 0)(), (99,), float)

        def __array__(self):
            return np.asarray(self.data)

        def __dask_graph__(self):
            return self.data.dask

    text = nd.to_text(Labelled())
    assert "Labelled" in text and "not computed" in text
