"""What keeps state along a fiber sees that fiber whole and in order, however the work is shared out."""

import numpy as np
import pytest
from support import to_numpy

import sparsa as sa


def distinct(shape):
    return np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape) + 1.0


def largest(dense, k, axis):
    least = np.take(np.sort(dense, axis), [-min(k, dense.shape[axis])], axis)
    return np.where(dense >= least, dense, 0)


@pytest.mark.parametrize(
    ("shape", "format"),
    [
        ((100_000,), "csf"),
        ((100_000,), "(i) -> (i floordiv 4 : compressed, i mod 4 : dense)"),
        ((2, 50_000), "csr"),
        ((2, 50_000), "coo"),
        ((2, 50_000), sa.bsr(2, 2)),
        ((1, 2, 50_000), "csf"),
    ],
)
def test_topk_with_threads(shape, format, threads):
    threads(2)
    dense = distinct(shape)
    for axis in range(len(shape)):
        np.testing.assert_array_equal(sa.asarray(dense, format).stored.topk(3, axis).todense(), largest(dense, 3, axis))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "function",
    [
        lambda A: A * 2,
        lambda A: A.sum(axis=1, keepdims=True),
        lambda A: A.T.sum(axis=0, keepdims=True),
        lambda A: A[:, 0][None] * 2,
        lambda A: sa.asarray(A.asformat(sa.bsr(2, 2)) * 2, "csr"),
    ],
)
def test_topk_fused_into_its_source(function, axis, threads):
    threads(2)
    A = sa.asarray(distinct((30_000, 4)) ** 1.5, "dcsr")
    result = sa.jit(lambda A: function(A).stored.topk(1, axis))(A)
    np.testing.assert_allclose(result.todense(), largest(function(A).todense(), 1, axis))


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "dcsc"])
def test_the_first_gap_with_threads(format, threads):
    threads(2)
    dense = distinct((3, 40_000))
    dense[0, 39_000] = dense[1, [20_001, 30_000]] = 0
    A = sa.asarray(dense, format)
    for axis in (None, 0, 1):
        np.testing.assert_array_equal(to_numpy(A.argmin(axis)), dense.argmin(axis))
    np.testing.assert_array_equal(to_numpy(sa.jit(lambda A: (A.T * 2).argmin(0))(A)), dense.argmin(1))


@pytest.mark.parametrize("function", [np.nanargmin, np.nanargmax])
def test_a_slice_of_nan_raises_under_jit(function):
    dense = np.array([[np.nan, np.nan], [1, -2]])
    jitted = sa.jit(lambda A, axis: function(A * 2, axis=0 if axis == "rows" else 1))
    np.testing.assert_array_equal(jitted(sa.asarray(dense), "rows"), function(dense, axis=0))
    with pytest.raises(ValueError, match="all-NaN slice"):
        jitted(sa.asarray(dense), "columns")
