import numpy as np
import pytest
from array_checks import assert_close, check, sample
from support import stored_entries

import sparsa as sa

s = np.s_
MASK = np.array([True, False, True, True, False, True])
MATRIX_KEYS = [
    *(s[2], s[-1, 3], s[:, 2], s[1:4], s[4:2], s[::-2, 1::3], s[1:5, ::-1], s[None, ..., None]),
    *(s[[3, 3, -1, 0, 1]], s[:, [6, 0, 0, 2, -2]], s[MASK, 1:], s[[0, 5], [1, -1]], np.ix_([4, 1], [0, 6, 0]), s[[]]),
]
CUBE_KEYS = [
    *(s[1], s[:, 2, ::2], s[..., [[0, 1], [4, 4]]], s[[0, 2, 2], :, [1, 1, 4]], s[1, :, [3, 0]]),
    *(s[None, :, [1, 0], None, 2], s[np.eye(3, 4, dtype=bool)]),
]


@pytest.mark.parametrize("format", ["csr", "coo"])
def test_matrix_keys(format):
    A = sample((6, 7), format)
    for key in MATRIX_KEYS:
        check(lambda a, key=key: a[key], A)
    assert A[1:4].format == A[[1, 0]].format == A[:, [6, 0, 0, 2, 1]].format == format


@pytest.mark.parametrize("format", ["csc", sa.bsr(4, 3), "(i, j) -> (i : compressed, j : dense)", "dense"])
def test_other_formats_and_fills(format):
    A = sample((6, 7), format) + (format != "dense")
    A = sa.asarray(A, format)
    check(lambda a: (a[::-2, 1::3], a[2], a[[0, 5], [1, -1]], a[[3, 3, -1, 0, 1]], a.reshape(3, -1)), A, jit=True)
    check(lambda a: a[[3, 0], ::-2], A)


def test_cube_keys():
    check(lambda a: tuple(a[key] for key in CUBE_KEYS), sample((3, 4, 5), "csf"))
    check(lambda a: a[CUBE_KEYS[3]], sample((3, 4, 5), "csf"), jit=True)


def test_traced_dense_arrays_and_indices():
    check(lambda a: tuple(a[key] for key in CUBE_KEYS), np.arange(60.0).reshape(3, 4, 5), jit=True)
    A, rows = sample((6, 7)), np.array([5, -2, 0])
    check(lambda a, i: (a[i], a[:, i], a[i, i]), A, rows, jit=True)
    check(lambda t, i: (t[i - 1, :, i], t[i[2], : i[0]], t[[i[1], 0]]), sample((6, 7, 6), "csf"), rows, jit=True)
    with pytest.raises(IndexError, match="index 6 is out of bounds for axis 1"):
        sa.jit(lambda a, i: a[:, i])(sa.zeros((0, 6)), np.array([6]))
    with pytest.raises(TypeError, match="boolean mask"):
        sa.jit(lambda a: a[a > 0])(A)


def test_take_reads_booleans_as_numbers():
    check(lambda a: np.take(a, [True, False], 0), sample((2, 3)))


def test_a_sparse_mask():
    check(lambda a: a[a > 1], sample((6, 7)))


@pytest.mark.parametrize(
    "key", [s[6], s[0, -8], s[[0, 6]], s[0, 0, 0], s[1.5], s[MASK[1:]], s[..., ...], s[[0, 1], [0, 1, 2]]]
)
def test_bad_keys(key):
    with pytest.raises(IndexError) as caught:
        sample((6, 7))[key]
    assert isinstance(caught.value, sa.SparsaError)


@pytest.mark.parametrize("format", ["csc", "coo"])
def test_rearranging(format):
    def rearranged(a, b):
        joined = np.concatenate([a, b, a]), np.hstack([a, b]), np.stack([a, b], axis=1)
        shaped = a.reshape(2, 1, -1), a.reshape(6, 4, order="F"), np.broadcast_to(a[:1], (2, 4, 6))
        return *joined, *shaped, a.diagonal(1), np.tril(a, -1), np.triu(a, 2)

    check(rearranged, sample((4, 6), format), sample((4, 6), "csr", np.int8, seed=1), jit=format == "csc")


def test_joining_many_and_mixed():
    parts = [sample((n, 3), seed=n) for n in range(9)]
    assert check(lambda *xs: np.concatenate(xs), *parts).format == "csr"
    check(lambda a, x: np.concatenate([x, a]), parts[2] + 1, np.eye(3))
    with pytest.raises(ValueError, match="cannot join"):
        sa.concatenate(parts[1:3], axis=1)


def test_reshaping_does_not_wrap():
    A = sa.from_coords([[69_999], [69_999]], [1.0], (70_000, 70_000), "csr")
    assert stored_entries(A.reshape(35_000, 140_000)) == {(34_999, 139_999): 1}
    assert stored_entries(A.reshape(-1)) == {(70_000**2 - 1,): 1}
    assert sa.zeros((0, 3)).reshape(3, 0).shape == (3, 0)
    with pytest.raises(ValueError, match="cannot reshape"):
        A.reshape(3, -1)


def test_no_dimensions_and_no_cells():
    check(lambda a: (a + 1, a[None], a.max()), sa.asarray(np.array(2.0)))
    check(lambda a: (a.sum(0), a.prod(0), a[:, ::-1]), sa.zeros((0, 3)))


def test_padding_never_shows():
    band = sa.diags([1.0, 2, 3], [-1, 0, 1], (4000, 4000))
    padded = sa.optimize(band)
    assert padded.nnz == len(padded.values) == band.nnz
    assert stored_entries(padded[5:7]) == stored_entries(band[5:7])
    assert (padded + 1).format == "csr"


def test_constructors():
    assert_close(sa.eye(3, 4, 1), np.eye(3, 4, 1))
    assert_close(sa.diags([[1.0, 2], 5], [-1, 0], (3, 3)), [[5.0, 0, 0], [1, 5, 0], [0, 2, 5]])
    assert_close(sa.jit(lambda x: sa.diags([x, 2 * x[1:]], [0, 1]))(np.array([1.0, 2])), [[1.0, 4], [0, 2]])
    assert_close(sa.full((2, 3), 1.5), np.full((2, 3), 1.5))
    assert sa.zeros((10**12, 10**12)).nnz == 0
    assert sa.random((30, 20), 0.25, rng=0).nnz == 150
    assert sa.random((10**12, 10**12), nnz=5, rng=0, format="coo").nnz == 5
    assert np.array_equal(sa.random((9, 9), 0.5, rng=1), sa.random((9, 9), 0.5, rng=1))


@pytest.mark.parametrize("format", ["csc", sa.bsr(2, 2), "(i, j) -> (i : compressed, j : dense)"])
def test_nonzero_skips_the_zeros_that_a_format_stores(format):
    dense = np.array([[0, 1.0, 0], [0, 0, 0], [2, 0, 3]])
    np.testing.assert_array_equal(sa.asarray(dense, format).nonzero(), dense.nonzero())
