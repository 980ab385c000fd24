"""The explorer on arrays that must not be read whole: Zarr, Dask, HDF5 and sparse ones."""

import numpy as np
import pytest
from exploring import click, enter, exploring, lines, said, table, text
from support import need

SIDE = 50_000


def after(explorer, button):
    click(button)
    explorer.wait()
    return explorer.pane.place.cursor


def counted_store(shape, chunks):
    zarr = need("zarr")

    class Counting(zarr.storage.MemoryStore):
        async def get(self, key, *args, **kwargs):
            reads.append(key)
            return await super().get(key, *args, **kwargs)

    reads = []
    return zarr.create_array(Counting(), shape=shape, chunks=chunks, dtype="f4"), reads


def test_a_10_gb_zarr_array_is_read_only_where_it_is_shown():
    x, reads = counted_store((SIDE, SIDE), (1000, 1000))
    x[40_500, 30_500] = 7
    reads.clear()
    with exploring(x) as explorer:
        pane = explorer.pane
        enter(pane.index, "40500, 30501")
        assert after(explorer, pane.maximum) == (40_500, 30_500) and text(pane.table).endswith("= 7.0")
        assert set(reads) == {"c/0/0", "c/40/30"}


def test_the_window_shrinks_where_each_row_is_in_another_chunk():
    x, reads = counted_store((4000, 300, 300), (1, 300, 300))
    with exploring(x) as explorer:
        assert "the whole slice" in text(explorer.pane.overview)
        reads.clear()
        enter(explorer.pane.rows, 0)
        assert "the window x[0:32, 0, :]" in text(explorer.pane.overview) and len(reads) == 32


def test_a_search_reads_each_chunk_once_and_stops_at_the_first_band_with_a_hit():
    x, reads = counted_store((9000, 6000), (1000, 1000))
    x[1900, 10] = x[1100, 5500] = np.nan
    with exploring(x) as explorer:
        reads.clear()
        assert after(explorer, explorer.pane.nonfinite) == (1100, 5500)
        assert len(reads) <= 12 + 4 and {key.split("/")[1] for key in reads} == {"0", "1"}
        assert after(explorer, explorer.pane.nonfinite) == (1900, 10)


def test_dask_computes_only_the_blocks_in_the_window_and_only_once():
    computed = []

    def block(block_id):
        computed.append(block_id)
        values = np.full((1024, 1024), block_id[0] * 100 + block_id[1], "f4")
        values[5, 6] = np.inf if block_id == (9, 1) else values[5, 6]
        return values

    x = need("dask.array").map_blocks(block, chunks=((1024,) * 49,) * 2, meta=np.empty((0, 0), "f4"))
    with exploring(x) as explorer:
        pane = explorer.pane
        assert "not computed" in repr(explorer)
        enter(pane.slice, "9216:, ::-1")
        click(pane.turns[1, 0])
        click(pane.turns[0, 1])
        assert table(pane)[2][0][0] == "948" and table(pane)[0][:2] == ["50167", "50166"]
        assert computed == [(0, 0), (9, 48)]
        enter(pane.index, "9216, 0")
        assert after(explorer, pane.nonfinite) == (9221, 1030) and len(computed) < 60


def test_a_closed_file_gets_a_message(tmp_path):
    with need("h5py").File(tmp_path / "x.h5", "w") as file:
        file["x"] = np.arange(4000).reshape(4, 100, 10)
        with exploring(file["x"]) as explorer:
            pane = explorer.pane
            enter(pane.extent, "the whole tensor")
            assert after(explorer, pane.maximum) == (3, 99, 9)
            file.close()
            enter(pane.sliders[0], 1)
            assert said(pane) and text(pane.table).endswith("= 3999")


@pytest.mark.parametrize("corner", [0, 1])
def test_a_sparse_array_is_searched_by_its_stored_values(corner):
    entries = ([4.0, 2.0, np.nan, 9.0], ([0, 0, 700_000, 900_000], [corner, corner + 1, 5, 800_000]))
    with exploring(need("scipy.sparse").coo_array(entries, shape=(10**6, 10**6))) as explorer:
        pane = explorer.pane
        assert after(explorer, pane.nonfinite) == (700_000, 5)
        assert after(explorer, pane.maximum) == (900_000, 800_000)
        assert after(explorer, pane.minimum) == (0, 0 if corner else 2)


def test_lazy_leaves_are_not_computed_for_a_list():
    x = need("dask.array").ones((40, 40)).map_blocks(lambda block: 1 / 0, meta=np.empty((0, 0)))
    with exploring({"lazy": x}) as explorer:
        pane = explorer.pane
        assert lines(pane.results) == ["lazy f64[40, 40]"] and not said(pane)
        enter(pane.order, "NaN count")
        explorer.wait()
        assert said(pane) == "ZeroDivisionError: division by zero"
