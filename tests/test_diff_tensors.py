"""nd.diff on NumPy arrays and on containers of them."""

import gc
import tracemalloc
import weakref
from collections import OrderedDict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import Page, lines_of, need

import nbdisplay as nd
from nbdisplay.model.tree import Tree

pytestmark = pytest.mark.filterwarnings("error")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def first_line(diff):
    line = nd.to_text(diff, linewidth=1000).split("\n")[0]
    assert Page(nd.to_html(diff)).code[0] == lines_of(line)[0]
    return line


@st.composite
def pairs(draw, dtypes):
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=7))
    return [draw(arrays.arrays(draw(dtypes), shape)) for _ in "ab"]


@given(pairs(arrays.floating_dtypes()), st.sampled_from([0, 0.25]), st.sampled_from([0, 0.5]))
def test_floats_agree_with_numpy(pair, rtol, atol):
    diff = nd.diff(*pair, rtol=rtol, atol=atol)
    a, b = (each.astype(np.float64) for each in pair)
    with np.errstate(all="ignore"):
        far = ~np.isclose(a, b, rtol, atol, equal_nan=True)
        errors = np.where(np.isfinite(a) & np.isfinite(b), abs(a - b), 0)
    assert diff.mismatches == far.sum() and diff.equal == (not far.any())
    assert diff.nan_mismatches == (np.isnan(a) != np.isnan(b)).sum()
    assert diff.max_abs_error == pytest.approx(errors.max(initial=0), rel=1e-6)
    assert diff.max_abs_index is None or errors[diff.max_abs_index] == diff.max_abs_error
    assert first_line(diff).startswith("Equal" if diff.equal else "Different")


@given(pairs(arrays.integer_dtypes() | arrays.unsigned_integer_dtypes() | arrays.boolean_dtypes()))
def test_integers_are_exact(pair):
    errors = [abs(x - y) for x, y in zip(*(each.ravel().tolist() for each in pair))]
    diff = nd.diff(*pair)
    assert diff.mismatches == sum(map(bool, errors))
    assert diff.max_abs_error == max(errors, default=0)
    assert first_line(diff)


@given(pairs(arrays.scalar_dtypes() | arrays.unicode_string_dtypes()))
def test_any_two_dtypes_give_a_result(pair):
    assert nd.diff(pair[0], pair[0].copy()).equal
    assert first_line(nd.diff(*pair))


def test_an_integer_that_a_float_cannot_hold():
    large = np.array([2**62 + 1, 5])
    diff = nd.diff(large, large.astype(np.float64), rtol=0, atol=0)
    assert (diff.mismatches, diff.max_abs_error) == (1, 1)
    assert nd.diff(np.array([-1]), np.array([2**64 - 1], np.uint64)).max_abs_error == 2**64


def test_a_long_double_keeps_its_digits():
    a = np.ones(3, np.longdouble)
    diff = nd.diff(a, a + np.finfo(a.dtype).eps, rtol=0, atol=0)
    assert (diff.mismatches, diff.max_abs_error) == (3, np.finfo(a.dtype).eps) and first_line(diff)


def test_facts_across_pieces():
    a = normal(5, 300, 200)
    b = a.copy()
    b[3, 7, 9] += 4
    a[1, 2, 3], b[1, 2, 3] = 0.5, 0.001
    b[2, 5, 5] = b[4, 0, 0] = a[4, 1, 1] = a[0, 0, 0] = b[0, 0, 0] = np.nan
    a[2, 9, 9], b[2, 9, 9] = np.inf, -np.inf
    diff = nd.diff(a, np.asfortranarray(b))
    assert (diff.mismatches, diff.nan_mismatches, diff.shared_nans) == (6, 3, 1)
    assert (diff.max_abs_index, diff.max_rel_index) == ((3, 7, 9), (1, 2, 3))
    assert (diff.max_abs_error, diff.max_rel_error) == pytest.approx((4, 499))
    assert diff.region == [range(1, 5), range(10), range(10)]
    line = first_line(diff)
    assert "2 NaN only in b, first at [2, 5, 5]" in line and "1 NaN only in a at [4, 1, 1]" in line
    assert "1 Inf of opposite sign at [2, 9, 9]" in line
    assert any(each.get("alt", "").startswith("heatmap") for each in Page(nd.to_html(diff)).attributes)
    assert np.isnan(diff.heatmap[0].cells).any((1, 2)).tolist() == [False, False, True, False, True]


def test_the_tolerance_is_that_of_the_coarser_dtype():
    a = normal(100)
    assert nd.diff(a, a.astype(np.float16)).equal
    assert "float32 and float16" in first_line(nd.diff(a, a.astype(np.float16)))
    assert not nd.diff(a, a.astype(np.float16), rtol=1e-6).equal
    assert not nd.diff(a.astype(np.float64), a.astype(np.float64) + 1e-6).equal
    assert nd.diff(np.arange(3), np.arange(3) + 1, atol=1).equal
    for bad in (-1, float("nan"), "0.1", True):
        with pytest.raises(ValueError, match="atol must be a finite number"):
            nd.diff(a, a, atol=bad)


SQUARE, BOX = normal(300, 300), normal(20, 30, 200)


@pytest.mark.parametrize(
    ("a", "b", "hint"),
    [
        (SQUARE, SQUARE.T, "equal after transpose"),
        (BOX, BOX.transpose(2, 0, 1), "equal after transpose: b = a.transpose(2, 0, 1)"),
        (BOX, BOX.reshape(400, 300), "equal after reshape"),
        (BOX, BOX[None], "equal after reshape"),
        (BOX[0, :, :1], BOX[:1, :, :1].repeat(9, 2).repeat(2, 0), "equal after broadcasting a"),
        (BOX, BOX[:, :7], "equal where they overlap: b = a[:20, :7, :200]"),
        (BOX, BOX * 2, "equal up to a factor of 2: b = 2 × a"),
        (BOX * 255, BOX, "equal up to a factor of 255: a = 255 × b"),
        (BOX, -BOX, "equal up to the sign: b = -a"),
        (BOX, BOX - 0.5, "equal up to an offset: b = a - 0.5"),
        (BOX, BOX[:, ::-1], "equal after reversing axis 1"),
        (BOX, np.roll(BOX, 1, 2), "equal after a shift along axis 2: a[i] = b[i + 1]"),
        (BOX + 1j, BOX - 1j, "equal after conjugation"),
        (BOX, BOX.astype("f2").astype("f4"), "equal after rounding a to float16"),
    ],
    ids=range(14),
)
def test_a_hint_is_given_only_if_it_holds_everywhere(a, b, hint):
    assert first_line(nd.diff(a, b)).endswith(hint)
    spoiled = b.copy()
    spoiled[tuple(length - 1 - (length > 2) for length in b.shape)] += 0.01
    assert not nd.diff(a, spoiled).hints


def test_tiny_values_are_not_a_multiple_of_everything():
    assert not nd.diff(normal(50), normal(50, seed=1) * 1e-9).hints


def test_different_shapes_are_a_result():
    diff = nd.diff(np.zeros((2, 3)), np.ones(4))
    assert (diff.equal, diff.mismatches, diff.max_abs_error) == (False, None, None)
    assert first_line(diff) == "Different  shapes [2, 3] and [4]"


def test_small_tensors_are_shown_with_their_mismatches_marked():
    diff = nd.diff(np.arange(6).reshape(2, 3), [[0, 1, 2], [3, 9, 5]])
    assert "[ 3, ~9,  5]]" in str(diff) and "1 3 ~9 5" in Page(nd.to_html(diff)).text
    a = np.linspace(1, 2, 5)
    assert "~1.250001" in str(nd.diff(a, a + [0, 1e-6, 0, 0, 0]))  # noqa: RUF005


def test_masked_values():
    a = np.ma.masked_array([1.0, 2, 3, 4], [1, 0, 0, 1])
    diff = nd.diff(a, np.ma.masked_array([9.0, 2, 3, 4], [1, 0, 0, 0]))
    assert (diff.mismatches, diff.max_abs_error) == (1, 0)
    assert "1 masked only in a at [3]" in first_line(diff)


def test_records_and_objects():
    records = np.array([(1, np.nan), (2, 3.0)], "i4,f4")
    assert nd.diff(records, records.copy()).equal
    assert nd.diff(records, records[::-1]).mismatches == 2
    diff = nd.diff(np.array([None, "x", 1], object), np.array([None, "y", 1], object))
    assert diff.mismatches == 1 and "'y'" in str(diff)


def test_memory_is_bounded():
    a = normal(2000, 4000)
    b = a.T.astype(np.float16, order="C").T + np.float16(1)
    nd.diff(a[:20], b[:20])
    tracemalloc.start()
    diff = nd.diff(a, b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert diff.mismatches == a.size and peak < a.nbytes / 4


def test_a_terabyte_view_answers_at_once():
    shape = (10**6, 10**5, 3)
    diff = nd.diff(np.broadcast_to([1.0, 2, 3], shape), np.broadcast_to([1.0, 2, 4], shape))
    assert (diff.mismatches, diff.max_abs_error) == (10**11, 1)
    assert "all mismatches are in [:, :, 2]" in str(diff) and first_line(diff)


def test_sparse_tensors_are_never_made_dense():
    sparse = need("scipy.sparse")
    a = sparse.coo_array(([1.0, 2], ([3, 900_000], [4, 5])), shape=(10**6, 10**6))
    b = sparse.coo_array(([1.0, 7], ([3, 20], [4, 999_999])), shape=(10**6, 10**6)).tocsr()
    diff = nd.diff(a, b)
    assert (diff.mismatches, diff.max_abs_error, diff.max_abs_index) == (2, 7, (20, 999_999))
    assert first_line(diff) and nd.diff(a, a.tocsc()).equal
    assert nd.diff(sparse.eye(400), np.eye(400)).equal


def test_stored_and_lazy_tensors(tmp_path):
    h5py, dask = need("h5py"), need("dask.array")
    a = normal(300, 400)
    b = a.copy()
    b[250, 17] += 1
    with h5py.File(tmp_path / "a.h5", "w") as file:
        diff = nd.diff(file.create_dataset("a", data=a), dask.from_array(b, chunks=100))
    assert (diff.mismatches, diff.max_abs_index) == (1, (250, 17)) and first_line(diff)


@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: {"layer": [array]}])
def test_a_result_neither_keeps_nor_follows_the_tensors(wrap):
    a, b = normal(40, 40), normal(40, 40, seed=1)
    gc.disable()
    try:
        diff = nd.diff(wrap(a), wrap(b))
        before = nd.to_html(diff)
        a[:] = b[:] = 0
        watched = [weakref.ref(a), weakref.ref(b)]
        del a, b
        assert [each() for each in watched] == [None, None]
    finally:
        gc.enable()
    assert nd.to_html(diff) == before


def test_containers_list_missing_extra_and_reshaped_and_then_the_worst():
    w = normal(4, 6)
    broken = w.copy()
    broken[1, 1] = np.nan
    a = {"small": w, "large": w, "nan": w, "gone": w, "turned": w, "deep": {"same": [w]}}
    b = {"small": w + 0.1, "large": w + 5, "nan": broken, "turned": w.T, "deep": {"same": [w]}, "new": w}
    diff = nd.diff(a, OrderedDict(reversed(b.items())))
    assert (diff.removed, diff.added, diff.reshaped) == (["gone"], ["new"], ["turned"])
    assert diff.differing == ["nan", "large", "small"] and diff["deep.same.0"].equal
    assert first_line(diff).startswith("Different  1 missing · 1 extra · 1 reshaped · 3 changed · 1 equal")
    keys = [line.split()[1] for line in lines_of(str(diff)) if line[0] in "+-~"]
    assert keys == ["gone", "new", "turned", "nan", "large", "small"]
    assert nd.to_text(diff, scope="large") == str(nd.diff(w, w + 5))
    assert nd.to_text(diff, scope="deep").startswith("Equal")
    with pytest.raises(ValueError, match="did you mean 'large'"):
        nd.to_text(diff, scope="larg")


def test_entries_that_are_no_tensors():
    a = {"lr": 0.1, "step": 3, "name": "x", "loss": float("nan"), "none": None, "empty": {}}
    assert nd.diff(a, {**a, "lr": 0.1 + 1e-12, "step": np.array(3)}).equal
    diff = nd.diff(a, {**a, "lr": 0.2, "step": np.zeros(2), "empty": [], "none": object()})
    assert diff.differing == ["lr", "step", "none", "empty"]
    assert "~ lr 0.1 → 0.2" in lines_of(str(diff)) and " at 0x" not in str(diff)
    assert nd.diff([nd.Program()], [nd.Program()]).unchecked == ["0"]
    assert not nd.diff({"a.b": 1, "a": {"b": 2}}, {"a.b": 9, "a": {"b": 2}}).equal
    assert not nd.diff({"n": 10**400}, {"n": 0.5}).equal


def test_a_wrapper_s_prefix_is_recognised():
    state = {f"layer{n}.w": normal(3, seed=n) for n in range(30)}
    diff = nd.diff(state, {f"module.{key}": value for key, value in state.items()})
    assert not diff.equal and "30 entries equal but for the prefix 'module.', added in b" in str(diff)


def test_what_was_not_read_is_not_called_equal():
    diff = nd.diff(Tree("dict", omitted=5), Tree("dict", omitted=5))
    assert not diff.equal and first_line(diff).startswith("Not compared")
    looped = {"x": np.zeros(2)}
    looped["self"] = looped
    assert nd.diff(looped, looped).equal
    shared = list(range(2000))
    assert nd.diff([shared, shared], [shared, [*shared[:-1], 0]]).differing == ["1.1999"]


def test_many_entries_stay_within_the_budget():
    a = {f"w{n}": np.full(20, float(n)) for n in range(600)}
    diff = nd.diff(a, {key: value * 2 + np.arange(20) for key, value in a.items()})
    assert diff.differing[0] == "w599" and len(str(diff).split("\n")) < 20
    Page(nd.to_html(diff)).assert_within_budget()


def test_the_largest_error_is_where_the_worst_mismatch_is():
    diff = nd.diff(np.float32([3e-10, 1e-10, 2e-10]), np.float32([1, 1, 1]))
    assert diff.max_abs_index == diff.worst[0].at == (1,)
