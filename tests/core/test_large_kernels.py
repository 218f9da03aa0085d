"""The forms that kernels take only on operands of some size, each against SciPy or NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from support import assert_equals, pattern_of, random_dense

import sparsa as sa


def random_matrix(seed, shape, entries):
    """Small integers, in rows of very different lengths."""
    rng = np.random.default_rng(seed)
    rows, columns = ((size * rng.random(entries) ** power).astype("i4") for size, power in zip(shape, (3, 1)))
    rows = rng.permutation(shape[0]).astype("i4")[rows]
    return sp.csr_array((rng.integers(1, 4, entries).astype(float), (rows, columns)), shape)


def assert_same_matrix(result, expected):
    result, expected = result.asformat("csr").to_scipy(), sp.csr_array(expected).sorted_indices()
    for name in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(result, name), getattr(expected, name))


@pytest.fixture(scope="module")
def matrix():
    return random_matrix(0, (15_000, 900), 60_000)


def test_tails_that_read_past_a_row_drop_what_they_read(matrix):
    A, x = sa.asarray(matrix), np.arange(900.0)
    x[::50] = np.inf
    np.testing.assert_array_equal(A @ x, matrix @ x)
    np.testing.assert_array_equal(A.sum(axis=1), matrix.sum(axis=1))


@pytest.mark.parametrize("format", ["csr", "csc", sa.bsr(3, 2)])
def test_dense_operands_of_every_width(format):
    a = random_matrix(1, (60, 40), 900)
    A, rng = sa.asarray(a, format), np.random.default_rng(1)
    for width in [*range(20), 31, 32, 33, 50, 67]:
        X = random_dense(rng, (40, width), 1)
        np.testing.assert_array_equal(A @ X, a @ X)


@pytest.mark.parametrize("entries", [5, 2000], ids=["as it is", "transposed"])
def test_a_dense_matrix_on_the_left(entries):
    a, Y = random_matrix(2, (70, 50), entries), random_dense(np.random.default_rng(2), (9, 70), 1)
    np.testing.assert_array_equal(Y @ sa.asarray(a), Y @ a)


def test_a_block_of_the_result_can_be_subtracted_from():
    text = """
    #BSR = #sparse_tensor.encoding<{
      map = (i, j) -> (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense) }>
    func.func @residual(%A: tensor<?x?xf64, #BSR>, %x: tensor<?xf64>, %b: tensor<?xf64>) -> tensor<?xf64> {
      %r = linalg.generic {
        indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>],
        iterator_types = ["parallel", "reduction"]
      } ins(%A, %x : tensor<?x?xf64, #BSR>, tensor<?xf64>) outs(%b : tensor<?xf64>) {
      ^bb0(%a: f64, %v: f64, %s: f64):
        %p = arith.mulf %a, %v : f64
        %d = arith.subf %s, %p : f64
        linalg.yield %d : f64
      } -> tensor<?xf64>
      return %r : tensor<?xf64>
    }"""
    a, x, b = random_matrix(3, (7, 9), 30), np.arange(9.0), np.arange(7.0)
    np.testing.assert_array_equal(sa.compile(text).residual(sa.asarray(a, sa.bsr(2, 2)), x, b), b - a @ x)


def test_coordinates_that_share_a_slot_of_the_table():
    columns = np.arange(6) << 23
    a, b = (sp.csr_array((np.arange(len(x)) + 1.0, x, [0, len(x)]), (1, 1 << 26)) for x in (columns[1:], columns[::2]))
    assert_same_matrix(sa.asarray(a) * sa.asarray(b), sp.csr_array(([4.0, 12], columns[2::2], [0, 2]), a.shape))


def test_rows_that_agree_at_first(matrix, threads):
    threads(3)
    other = matrix.copy()
    other.indices[other.indptr[1:][np.diff(other.indptr) > 0][::2] - 1] = 899
    A, B = sa.asarray(matrix), sa.asarray(other)
    assert_same_matrix(A + B, matrix + other)
    assert_same_matrix(A * B, matrix * other)


@pytest.mark.parametrize("columns", [500, 300_000, 900_000])
def test_workspaces_of_every_size(columns):
    a, b = random_matrix(4, (300, 400), 1500), random_matrix(5, (400, columns), 30_000)
    assert_same_matrix(sa.asarray(a) @ sa.asarray(b), a @ b)


def test_threads_share_a_sparse_vector(matrix, threads):
    threads(3)
    x = random_dense(np.random.default_rng(6), 15_000, 0.8)
    assert_equals(sa.asarray(x) @ sa.asarray(matrix), x @ matrix, x @ matrix != 0)


def test_threads_copy_in_place(matrix, threads):
    threads(3)
    assert_same_matrix(sa.asarray(matrix).asformat("coo"), matrix)


@pytest.mark.parametrize("count", [100, 3000, 70_000])
@pytest.mark.parametrize("spread", [1, 40])
def test_wide_coordinates_are_sorted_and_merged(count, spread, threads):
    threads(3)
    rng = np.random.default_rng(count)
    coordinates = (np.array([[10**15], [4], [10**9]]) * rng.random((3, count)) ** spread).astype(int)
    (_, *listed), values = sa.from_coords(coordinates, 1.0, (10**15,) * 3, "coo").disassemble()
    distinct, repeats = np.unique(coordinates, axis=1, return_counts=True)
    np.testing.assert_array_equal(listed, distinct)
    np.testing.assert_array_equal(values, repeats)


@pytest.mark.parametrize("columns", [3, 300, 100_000])
def test_threads_close_the_gaps_that_duplicates_leave(columns, threads):
    threads(5)
    rng = np.random.default_rng(columns)
    coordinates, values = rng.integers([[2000], [columns]], size=(2, 60_000), dtype="i4"), np.arange(60_000.0)
    expected = sp.csr_array((values, coordinates), (2000, columns))
    assert_same_matrix(sa.from_coords(coordinates, values, expected.shape, "csr"), expected)


def test_ell_checks_its_permutation(matrix):
    F = sa.asarray(matrix, "(i, j) -> (i : dense, j : ell[8])")
    np.testing.assert_array_equal(F @ np.arange(900.0), matrix @ np.arange(900.0))
    (positions, words), values = F.disassemble()
    assert_same_matrix(sa.assemble([positions, words], values, shape=F.shape, format=F.format), matrix)
    broken = positions.copy()
    broken[1] ^= 1
    with pytest.raises(ValueError, match="each parent one lane"):
        sa.assemble([broken, words], values, shape=F.shape, format=F.format)


@pytest.mark.parametrize("format", ["csr", "dcsr", "coo"])
def test_masked_products_around_hubs(format):
    half = random_matrix(3, (400, 400), 1500)
    a = (half + half.T).toarray()
    a[7] = a[:, 7] = 1
    A, products = sa.asarray(a, format), a @ a
    assert_equals(sa.matmul(A, A, mask=A), products * (a != 0), (products != 0) & (a != 0))
    assert sa.einsum("ij,jk,ik->", A, A, A) == (products * a).sum()
    assert_equals(sa.jit(lambda A: A * (A @ A.T))(A), a * products)


def test_an_operand_that_may_be_absent_is_searched_where_it_is_long():
    a, x = random_matrix(4, (300, 300), 3000).toarray(), np.zeros(300)
    b, x[[5, 250]] = a[::-1], 2
    got = sa.jit(lambda A, B, x: ((A + B) * x).sum(axis=1))(
        sa.asarray(a, "csr"), sa.asarray(b, "csr"), sa.asarray(x, "coo")
    )
    assert_equals(got, (a + b) @ x)


@pytest.mark.parametrize(
    "left, right, size",
    [((2, 2), (2, 2), 60), ((3, 5), (5, 6), 60), ((4, 6), (4, 6), 60), ((4, 4), (4, 4), 61), ((20, 20), (20, 20), 100)],
)
def test_a_product_of_blocks_stores_every_cell_that_two_blocks_give(left, right, size):
    rng = np.random.default_rng(5)
    a, b = (random_dense(rng, (size, size), 0.3 / (rows * columns)) for rows, columns in (left, right))
    A, B = sa.asarray(a, sa.bsr(*left)), sa.asarray(b, sa.bsr(*right))
    for got, expected, other in ((A @ B, a @ b, pattern_of(B)), (A @ A.T, a @ a.T, pattern_of(A).T)):
        assert got.format == "csr"
        assert_equals(got, expected)
        np.testing.assert_array_equal(pattern_of(got), pattern_of(A) @ other)
    assert_equals(sa.matmul(A, B, format=sa.bsr(left[0], right[1])), a @ b)


def test_a_contraction_of_tensors_in_blocks():
    rng, dims = np.random.default_rng(6), "abcd"
    levels = [*(f"{x} floordiv 3 : compressed" for x in dims), *(f"{x} mod 3 : dense" for x in dims)]
    x, y = (random_dense(rng, (9,) * 4, 0.003) for _ in range(2))
    X, Y = (sa.asarray(z, f"({', '.join(dims)}) -> ({', '.join(levels)})") for z in (x, y))
    got = sa.einsum("abcd,cdij->abij", X, Y)
    assert got.format == "csf"
    assert_equals(got, np.tensordot(x, y))
    np.testing.assert_array_equal(pattern_of(got), np.tensordot(pattern_of(X), pattern_of(Y)))
