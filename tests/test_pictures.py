import base64
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import Page

import nbdisplay as nd
from nbdisplay.adapters.reader import read
from nbdisplay.analysis.tensors import pooling, tiling

RED = (235, 35, 45)


def pictures(array):
    sources = Page(nd.to_html(array)).pictures
    return [
        np.array(Image.open(io.BytesIO(base64.b64decode(each.partition(",")[2]))).convert("RGB"))
        for each in sources
    ]


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([1, 2, 5, 37, 130, 900]), min_size=1, max_size=5),
    st.randoms(use_true_random=False),
)
def test_each_cell_holds_the_largest_magnitude_of_its_box(shape, random):
    while np.prod(shape) > 2_000_000:
        shape.pop()
    shape = [*shape, 2]
    array = (
        np.random.default_rng(0).normal(size=shape).transpose(random.sample(range(len(shape)), len(shape)))
    )
    cells = pooling.pool(read(array).values, nd.summarize(array)).cells
    factors = tiling.plan(array.shape).factors
    for at in [(-1,) * array.ndim, *(tuple(map(random.randrange, cells.shape)) for _ in range(20))]:
        box = array[tuple(slice(i % n * f, (i % n + 1) * f) for i, n, f in zip(at, cells.shape, factors))]
        assert cells[at] == box.flat[abs(box).argmax()]


@pytest.mark.parametrize(
    "shape", [(3_000_000,), (50_257, 64), (2, 12, 128, 128), (256, 256, 3, 3), (700, 20, 20), (3,) * 12]
)
def test_a_lone_nan_is_marked_and_the_picture_stays_small(shape):
    array = np.random.default_rng(0).standard_normal(shape, np.float32)
    assert not (pictures(array)[0] == RED).all(-1).any()
    array.flat[array.size // 3] = np.nan
    heatmap = pictures(array)[0]
    assert 16 <= (heatmap == RED).all(-1).sum() <= 400
    assert heatmap.shape[0] <= 340 and heatmap.shape[1] <= 770
    assert len(Page(nd.to_html(array)).pictures[0]) < 70_000


def test_the_mark_is_where_the_nan_is():
    array = np.random.default_rng(0).random((2, 12, 128, 128))
    array[1, 7, 64, 30] = np.nan
    heatmap = pictures(array)[0]
    down, across = np.argwhere((heatmap == RED).all(-1)).mean(0) / heatmap.shape[:2]
    assert (down * 2, across * 12) == pytest.approx((1.5, 7.23), abs=0.08)


def test_signed_values_are_centred_on_zero_and_the_legend_says_so():
    text = Page(nd.to_html(np.linspace(-1, 4, 2500).reshape(50, 50))).text
    assert "axis 0 down, axis 1 across ·\n-4\n4\n" in text


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize(
    ("convert", "scale"),
    [
        (np.uint8, "0 is black, 255"),
        (lambda a: a / 255, "0 is black, 1 "),
        (lambda a: a / 51 - 2, "-2 is black, 3 "),
    ],
)
def test_an_image_batch_shows_as_images(channels_first, convert, scale):
    images = np.random.default_rng(0).integers(0, 256, (5, 32, 44, 3))
    batch = convert(images.transpose(0, 3, 1, 2) if channels_first else images)
    assert scale in Page(nd.to_html(batch)).text
    np.testing.assert_array_equal(np.stack(pictures(batch))[:, ::2, ::2], images)


def test_a_large_batch_says_how_much_is_drawn_and_a_bad_one_is_a_heatmap():
    batch = np.random.default_rng(0).random((64, 3, 224, 224), np.float32)
    page = Page(nd.to_html(batch))
    assert "first 16 of 64 images" in page.text and page.size < 300_000
    batch[60, 1, 9, 9] = np.nan
    assert (pictures(batch)[0] == RED).all(-1).any()


@pytest.mark.parametrize(("low", "step"), [(-5e-324, 5e-324), (-1.7e308, 1.7e308), (2.0, 2**-51)])
def test_images_are_stretched_over_any_range(low, step):
    bits = np.random.default_rng(0).integers(0, 2, (32, 32, 3))
    np.testing.assert_array_equal(pictures(low + bits * step)[0][::7, ::7], bits * 255)


@pytest.mark.parametrize(
    ("shape", "words"),
    [((2, 13, 768), "axis 0 down"), ((2, 90, 90), "axis 0 across"), ((8, 28, 28), "axis 0 row by row")],
)
def test_the_caption_says_which_way_the_tiles_run(shape, words):
    assert f"{words} · each tile" in Page(nd.to_html(np.random.default_rng(0).random(shape))).text


def test_one_outlier_does_not_blank_the_rest():
    hidden = np.random.default_rng(0).normal(size=(50, 50))
    hidden[0, 0] = 2000
    assert len(np.unique(pictures(hidden)[0].reshape(-1, 3), axis=0)) >= 10


def test_the_legend_has_the_tensors_own_values():
    assert "across ·\nFalse\nTrue\n" in Page(nd.to_html(np.eye(50, dtype=bool))).text
    assert "across ·\n0\nInf\n" in Page(nd.to_html(np.triu(np.full((50, 50), -np.inf), 1))).text
    assert not pictures(np.arange(2500).reshape(50, 50) % 9 + 2**62), "it would look constant"


def test_no_fold_of_slices_is_empty():
    html = nd.to_html(np.random.default_rng(0).random((8, 28, 28)), edgeitems=1)
    assert "6 more slices not shown" in Page(html).text
