"""Long sums do not drift, products survive their order, and duplicates do not wrap."""

import numpy as np
import pytest
from support import to_numpy

import sparsa as sa
from sparsa.array.construction.assembling import from_valid_coords
from sparsa.array.ops.conversion import convert
from sparsa.formats.names import resolve_format

LENGTH = 400_000
"""A running float32 total of this many tenths is off by 4e-3, and by 4e-4 in eight lanes."""


def assert_accurate(result, expected, dtype=np.float32):
    result = to_numpy(result)
    assert result.dtype == dtype
    np.testing.assert_allclose(result, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("format", "dtype"), [("csr", "f4"), ("csc", "f4"), ("coo", "f4"), (sa.bsr(2, 2), "f4"), ("csr", "c8")]
)
def test_sums_along_any_axis(format, dtype, threads):
    dense = np.full((2, LENGTH), 0.1 + 0.3j if dtype == "c8" else 0.1, dtype)
    A, expected = sa.asarray(dense, format), dense.sum(axis=1, dtype=np.result_type(dtype, "f8"))
    for count in (1, 2):
        threads(count)
        assert_accurate(A.sum(axis=1), expected, dtype)
        assert_accurate(A.stored.sum(axis=1, keepdims=True), expected[:, None], dtype)
        assert_accurate(sa.einsum("ij->i", A), expected, dtype)


@pytest.mark.parametrize(
    "function",
    [
        lambda A, x: np.einsum("ij,ij->", A, A),
        lambda A, x: np.einsum("ij,j,ik,k->", A, x, A[:, :3], x[:3]),
        lambda A, x: np.vdot(A, A),
        lambda A, x: A[0] @ x,
        lambda A, x: A[:1] @ x,
        lambda A, x: (A * x).sum(axis=1),
        lambda A, x: A.sum(axis=1) @ x[:2],
        lambda A, x: (A + 1).sum(axis=1),
        lambda A, x: np.linalg.norm(A, np.inf),
        lambda A, x: np.average(A, axis=1, weights=x),
    ],
)
def test_totals_eagerly_and_fused(function):
    dense, x = np.full((2, LENGTH), 0.1, np.float32), np.full(LENGTH, 0.7, np.float32)
    A, expected = sa.asarray(dense, "csc"), function(dense.astype(float), x.astype(float))
    assert_accurate(function(A, x), expected)
    assert_accurate(sa.jit(function)(A, x), expected)


def test_softmax_weights_add_up_to_one():
    scores = np.full((2, LENGTH), -2.3, np.float32)
    scores[:, 0] = 0.001
    weights = np.exp(scores.astype(float))
    assert_accurate(sa.asarray(scores, "csc").stored.softmax(axis=1), weights / weights.sum(axis=1, keepdims=True))


def test_a_sum_over_a_semiring():
    x = np.full(LENGTH, 0.1, np.float32)
    assert_accurate(sa.matmul(sa.asarray(x), x, semiring=(np.add, np.minimum)), x.sum(dtype=float))


@pytest.mark.parametrize(
    ("format", "dtype"), [("csr", "f4"), ("coo", "f4"), (sa.bsr(2, 2), "f4"), ("csr", "c8"), ("csr", "f2")]
)
def test_many_duplicates(format, dtype):
    values = np.full(LENGTH, 0.1, dtype)
    A = sa.from_coords(np.ones((2, LENGTH), int), values, (3, 3), format)
    assert_accurate(A[1, 1], values.sum(dtype=np.result_type(dtype, "f8")).astype(dtype), dtype)


@pytest.mark.parametrize("format", ["csr", sa.bsr(2, 2), None])
@pytest.mark.parametrize(
    ("values", "dtype", "total"),
    [(np.array([255, 1], "u1"), "u2", 256), (np.array([100, 100], "i1"), "u2", 200), (np.array([0.5, 0.5]), "i4", 1)],
)
def test_duplicates_add_up_in_the_wider_type(format, values, dtype, total):
    source = from_valid_coords(np.ones((2, 2), np.int32), values, (2, 2), is_canonical=False)
    result = to_numpy(convert(source, format and resolve_format(format, 2), np.dtype(dtype)))
    assert (result.dtype, result.tolist()) == (dtype, [[0, 0], [0, total]])


def test_duplicates_in_a_file_fit_or_raise(tmp_path):
    path, banner = tmp_path / "twice.mtx", "%%MatrixMarket matrix coordinate integer general\n2 2 3\n"
    path.write_text(banner + "1 2 100\n2 2 100\n1 2 100\n")
    assert sa.read(path, dtype=np.uint8).todense().tolist() == [[0, 200], [0, 100]]
    with pytest.raises(sa.SparsaError, match=r"at \(1, 2\) add up to 200, which does not fit int8"):
        sa.read(path, dtype=np.int8)
    path.write_text(banner + f"1 2 {2**62}\n1 2 {2**62}\n2 2 1\n")
    with pytest.raises(sa.SparsaError, match="does not fit int64"):
        sa.read(path)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i8"])
@pytest.mark.parametrize(("fill", "absent"), [(0, 256), (0, 200), (3, 300), (2, 256)])
def test_integer_products_count_absent_cells_in_full(dtype, fill, absent):
    dense = np.array([5, *[fill] * absent], dtype)
    assert sa.asarray(dense, fill_value=fill).prod(dtype=dtype) == dense.prod(dtype=dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
def test_a_zero_outweighs_an_overflow_but_not_an_infinity(dtype):
    dense = np.full((4, 400), 10, dtype)
    dense[:3, 0], dense[1, 7], dense[2, 7], dense[3, 2:] = 0, np.inf, np.nan, 1
    for format in ("csc", sa.bsr(2, 2)):
        product = to_numpy(sa.asarray(dense, format).prod(axis=1))
        assert (product[0], product[3]) == (0, 100) and np.isnan(product[1:3]).all()


def test_factors_that_balance_are_not_regrouped(threads):
    threads(2)
    assert sa.asarray(np.tile([2.0, 0.5], 50_000)).prod() == 1


@pytest.mark.parametrize("shape", [(2**24 + 2, 1), (2**53 + 3, 1), (2**40 + 1, 2**40 + 1), (2**32, 2**32)])
def test_vast_counts_of_a_fill_value(shape):
    def filled(value, fill, dtype):
        return sa.from_coords([[0], [0]], [value], shape, dtype=dtype, fill_value=fill)

    absent = shape[0] * shape[1] - 1
    for dtype in ("f4", "i8"):
        assert filled(2, -1, dtype).prod() == 2 * (-1) ** (absent % 2)
    assert filled(2, 1j, "c8").prod() == 2 * [1, 1j, -1, -1j][absent % 4]
    assert filled(5, 3, "u8").prod() == 5 * pow(3, absent, 2**64) % 2**64
    assert filled(5, 2, "u8").prod() == 0
    assert filled(5, 3, "u8").sum() == (5 + 3 * absent) % 2**64
    assert sa.nanmean(filled(5, np.nan, "f8")) == 5


def test_a_count_past_64_bits_raises():
    with pytest.raises(sa.SparsaError, match="does not fit 64 bits"):
        sa.count_nonzero(sa.full((2**40, 2**40), 1.0))
