import numpy as np
import pytest
from array_checks import assert_close, check, sample
from support import stored_entries

import sparsa as sa

PLAIN = (np.sum, np.prod, np.mean, np.var, np.min, np.any, np.all, np.count_nonzero, np.argmax)
SKIPPING = (np.nansum, np.nanprod, np.nanmean, np.nanstd, np.nanmax)


@pytest.mark.parametrize(
    ("shape", "format", "axis", "keepdims", "fill"),
    [
        ((5, 6), "csr", 0, False, 0),
        ((5, 6), "csc", None, False, 2),
        ((5, 6), "coo", 1, True, -1),
        ((5, 7), sa.bsr(2, 3), -1, False, 0),
        ((3, 4, 5), "csf", 1, False, 0),
    ],
)
def test_reductions_count_absent_entries(shape, format, axis, keepdims, fill):
    A = sample(shape, format) + fill
    check(lambda a: tuple(f(a, axis=axis, keepdims=keepdims) for f in PLAIN), A, jit=True)


@pytest.mark.parametrize(("format", "fill"), [("csr", 0.0), ("dcsr", np.nan)])
def test_nan_is_skipped_or_passed_on(format, fill):
    dense = np.array([[1, np.nan, 0, 2], [np.nan] * 4, [0, 0, 0, 0], [-1, -2, -3, -4]])
    A = sa.asarray(dense, format, fill_value=fill)
    check(lambda a: tuple(f(a, axis=1) for f in (*SKIPPING, np.max, np.argmin)), A, jit=True)


def test_known_cases():
    assert sa.asarray([-3, 0, -1]).max() == 0
    assert sa.asarray([-3, -1]).max() == -1
    assert sa.asarray(np.array([200, 100], np.uint8)).sum() == 300
    twice = sa.from_coords([[0, 0], [1, 1]], [2, 3], (2, 2))
    assert (twice.nnz, twice.max(), (twice**2).sum()) == (1, 5, 25)


def test_several_axes_dtype_and_out():
    A, out = sample((3, 4, 5), "coo", np.int8), np.zeros(4)
    check(lambda a: (a.sum((0, 2), dtype=np.int8), a.max((1, 2), keepdims=True), a.std((0, 1), ddof=1), a.sum(())), A)
    assert A.mean((0, 2), out=out) is out
    assert_close(out, A.todense().mean((0, 2)))
    with pytest.raises(ValueError, match="size 0"):
        sa.zeros((0, 3)).max(axis=0)
    with pytest.raises(IndexError, match="out of bounds"):
        A.sum(3)


def test_variance_is_accurate_in_float32_with_a_large_mean():
    dense = (1e4 + np.random.default_rng(0).random((20_000, 2))).astype(np.float32)
    assert_close(sa.asarray(dense).var(axis=0), dense.astype(np.float64).var(axis=0).astype(np.float32))


def test_norms():
    def norms(a):
        vectors = [np.linalg.norm(a, order, axis=1) for order in (None, 0, 1, 3, np.inf, -np.inf)]
        return *vectors, *(np.linalg.norm(a, order) for order in (None, 1, np.inf))

    check(norms, sample((4, 5)), jit=True)
    with pytest.raises(ValueError, match="order 2"):
        sa.norm(sample((4, 5)), 2)


def test_nothing_costs_in_proportion_to_a_huge_extent():
    n = 10**12
    A = sa.from_coords([[0, 0, n - 1], [0, 7, n - 2]], [-1.0, 2.0, -3.0], (n, n))
    assert stored_entries(A.max(axis=1)) == {(0,): 2, (n - 1,): 0}
    assert stored_entries(A.argmin(axis=0)) == {(0,): 0, (7,): 1, (n - 2,): n - 1}
    assert A.var() == pytest.approx(14 / n**2)
    assert stored_entries(A / abs(A).sum(axis=1, keepdims=True))[n - 1, n - 2] == -1
    assert stored_entries(A[5::2, ::-1]) == {((n - 6) // 2, 1): -3}
    assert stored_entries(A.reshape(10**6, 10**6, n))[10**6 - 1, 10**6 - 1, n - 2] == -3
    assert stored_entries(sa.concatenate([A, A], axis=1))[0, n + 7] == 2
    assert stored_entries(A[:, [7, 0, 7, 1, 2]]) == {(0, 0): 2, (0, 1): -1, (0, 2): 2}
    assert stored_entries(A.at[:, 7].set(0).at[3, 3].add(1)) == {(0, 0): -1, (3, 3): 1, (n - 1, n - 2): -3}
    assert stored_entries(A.stored.topk(1, axis=1)) == {(0, 7): 2, (n - 1, n - 2): -3}
    assert stored_entries(A.diagonal()) == {(0,): -1}
    assert (A + 1).sum() == pytest.approx(1e24)


@pytest.mark.parametrize("format", ["csr", "coo"])
def test_stored_reductions(format):
    A = sa.from_coords([[0, 0, 2, 2], [0, 2, 1, 2]], [-3.0, -1.0, 0.0, 4.0], (3, 3), format)
    expected = {
        "sum": [-4, 0, 4.0],
        "mean": [-2, np.nan, 2],
        "min": [-3, 0, 0.0],
        "max": [-1, 0, 4.0],
        "count": [2, 0, 2],
    }
    for result, wanted in zip(sa.jit(lambda a: [getattr(a.stored, x)(1) for x in expected])(A), expected.values()):
        assert_close(result, wanted)
    weights = np.exp([[-3, -np.inf, -1], [0, 0, 0], [-np.inf, 0, 4]])
    assert_close((A * 1).stored.softmax(axis=1), weights / weights.sum(1, keepdims=True) * [[1], [0], [1]])


def test_values_pattern_prune_and_nonzero():
    A = sa.from_coords([[0, 0, 2, 2], [0, 2, 1, 2]], [-3.0, -0.5, 0.0, 4.0], (3, 3), "csc")
    plus_one = [[-2, 0, 0.5], [0, 0, 0], [0, 1, 5]]
    assert_close(A.stored.map(lambda x: x + 1), plus_one)
    assert_close(sa.jit(lambda a: a.stored.map(lambda x: x + 1))(A), plus_one)
    assert_close(A.with_values(A.values + 1), plus_one)
    assert_close(A.pattern, np.array(plus_one) != 0)
    assert (A.prune().nnz, A.prune(0.5).nnz) == (3, 2)
    np.testing.assert_array_equal(A.nonzero(), A.todense().nonzero())
    assert A.asformat(sa.bsr(2, 2)).stored.map(np.ones_like).sum() == 9
    with pytest.raises(ValueError, match="4 values"):
        A.with_values([1.0])


@pytest.mark.parametrize(("format", "axis", "largest"), [("csr", 1, True), ("csr", 0, False), ("coo", 1, True)])
def test_topk(format, axis, largest):
    A = sample((90, 200), format, density=0.6)
    dense = A.todense()
    order = np.argsort(np.where(dense == 0, np.inf, -dense if largest else dense), axis, kind="stable")
    for k in (0, 3, 70, 10**20):
        assert_close(A.stored.topk(k, axis, largest), np.where(np.argsort(order, axis) < min(k, 999), dense, 0))


def test_a_slice_of_nan_has_no_position_of_its_maximum():
    array = sa.asarray(np.array([[np.nan, np.nan], [0, 1]]))
    assert np.nanargmax(array, axis=0).tolist() == [1, 1]
    with pytest.raises(ValueError, match="all-NaN"):
        np.nanargmax(array, axis=1)
