import os
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
from random_kernels import check_random_kernel
from support import MATRIX_FORMATS, assert_equals, pattern_of, random_dense

import sparsa as sa

DTYPES = [bool, np.int8, np.uint8, np.int32, np.uint64, np.float16, ml_dtypes.bfloat16, np.float32, np.complex64]


@pytest.mark.parametrize("seed", range(60))
def test_random_kernel(seed):
    check_random_kernel(seed)


@pytest.mark.parametrize("number", range(len(MATRIX_FORMATS)))
def test_each_format_multiplies_and_adds(number):
    rng = np.random.default_rng(number)
    a, b, x = random_dense(rng, (19, 14)), random_dense(rng, (19, 14)), random_dense(rng, 14, 1)
    A, B = sa.asarray(a, MATRIX_FORMATS[number]), sa.asarray(b, MATRIX_FORMATS[number - 3])
    assert_equals(A @ x, a @ x)
    assert_equals(A - B, a - b, pattern_of(A) | pattern_of(B))


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: np.dtype(dtype).name)
def test_value_types(dtype):
    a = random_dense(np.random.default_rng(2), (9, 9), dtype=dtype)
    A, exact = sa.asarray(a), a if np.dtype(dtype).kind in "biuc" else a.astype(float)
    assert_equals(A @ a[0], (exact @ exact[0]).astype(dtype))
    assert_equals(A * A.T, a * a.T)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_rounding_to_half_precision(dtype):
    rng = np.random.default_rng(3)
    wide = np.append(
        rng.standard_normal(500) * 10.0 ** rng.integers(-9, 4, 500), [np.inf, np.nan, 1 + 2**-8, 1 + 2**-11]
    )
    np.testing.assert_array_equal(
        sa.asarray(wide).astype(dtype).todense().astype(float), wide.astype(dtype).astype(float)
    )


@pytest.fixture(scope="module")
def large():
    """Enough entries for threads, with empty rows and a few very long ones."""
    rng = np.random.default_rng(4)
    ends = (3000 * rng.random((2, 2, 60_000)) ** 3).astype(int)
    return [sp.csr_array((rng.integers(1, 4, 60_000).astype(float), (i * 2 % 3000, j)), (3000, 3000)) for i, j in ends]


@pytest.mark.parametrize("format", ["csr", "dcsr", "coo", sa.bsr(2, 2)])
def test_threads_agree_with_scipy(large, format, threads):
    (a, b), x = large, random_dense(np.random.default_rng(5), (3000, 37), 1)
    A, B = sa.asarray(a, format), sa.asarray(b, format)
    products = [(lambda: A @ x, a @ x), (lambda: A.T @ x[:, 0], a.T @ x[:, 0]), (lambda: A.sum(), a.sum())]
    sparse = [(lambda: A @ B, a @ b), (lambda: A + B, a + b), (lambda: A * B, a * b), (lambda: A.asformat("csc"), a)]
    for count in (1, 3):
        threads(count)
        for run, expected in products:
            np.testing.assert_array_equal(run(), expected)
        for run, expected in sparse:
            result = run()
            sa.asarray(result.to_scipy(), copy=False)  # Raises unless sorted and free of duplicates.
            assert (result.to_scipy() != expected).nnz == 0
            assert format.startswith("bsr") or result.nnz == expected.nnz


def test_the_same_bits_on_every_run(large, threads):
    threads(5)
    A, x = sa.asarray(large[0] * 0.1), np.random.default_rng(6).random(3000)
    assert len({(A.T @ x).tobytes() + A.sum().tobytes() for _ in range(30)}) == 1


def test_a_block_that_one_operand_lacks_is_cleared():
    a, b = np.array([[1.0, 2, 3], [0, 0, 0]]), np.array([[0.0, 0, 0], [0, 4, 0]])
    assert_equals(sa.asarray(a, "(i, j) -> (i : compressed, j : dense)") + sa.asarray(b, "dcsr"), a + b)


def test_an_absent_zero_annihilates():
    assert (sa.asarray([[0, 2.0]]) @ np.array([np.inf, 1])).tolist() == [2]


def test_result_formats():
    A, x = sa.asarray(np.eye(3)), np.ones(3)
    assert [(A + A).format, (A @ A).format, (A * np.eye(3)).format, (A.T @ A.T).format] == ["csr", "csr", "csr", "csc"]
    assert all(type(result) is np.ndarray for result in (A @ x, A @ np.eye(3), A.sum(axis=0), A + np.eye(3)))


def test_out_may_overlap_an_operand():
    a, x = random_dense(np.random.default_rng(7), (5, 5), 0.6), np.arange(5.0)
    expected = a @ x
    assert sa.einsum("ij,j->i", sa.asarray(a), x, out=x) is x
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: np.repeat(x, 2)[::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f8"),
        lambda x: np.frombuffer(b"." + x.tobytes(), offset=1),
    ],
)
def test_awkward_numpy_operands(view):
    a, x = random_dense(np.random.default_rng(8), (5, 6), 0.6), np.arange(6.0)
    assert_equals(sa.asarray(a) @ view(x), a @ x)


@pytest.mark.parametrize(
    ("subscripts", "shape", "message"),
    [
        ("ij,j->i", (4,), "index 'j': dimension 0 of .* has size 4"),
        ("ij,j->k", (3,), "'k' of the result appears in no operand"),
        ("ij,j->ii", (3,), "appears twice"),
        ("ij->i", (3,), "name 1 operands, and 2 are given"),
        ("ij,jk->i", (3,), "operand 1 has 1 dimensions"),
        ("i$,j->i", (3,), r"unexpected '\$' at column 2"),
    ],
)
def test_a_malformed_einsum_names_its_fault(subscripts, shape, message):
    A = sa.asarray(np.eye(3))
    sa.einsum("ij,j->i", A, np.ones(3))
    with pytest.raises(ValueError, match=message):
        sa.einsum(subscripts, A, np.ones(shape))


@pytest.mark.parametrize(
    ("matrix", "level"),
    [
        (sp.diags_array([1.0, 2, 3, 4, 5], offsets=[-50, -1, 0, 1, 50], shape=(3003, 2990)), "diagonals"),
        (sp.kron(sp.random_array((60, 600), density=0.05, rng=0) != 0, np.ones((8, 1))), "columns"),
        (sp.random_array((3001, 70_000), density=6e-5, rng=0) != 0, "ell"),
    ],
)
def test_optimize_changes_the_layout_alone(matrix, level):
    source = sp.csr_array(matrix, dtype=float)
    A, x = sa.asarray(source), np.arange(source.shape[1]) % 7.0
    F = sa.optimize(A)
    assert (F.nnz, F.nbytes <= 2 * A.nbytes) == (A.nnz, True)
    for array in (F, A.asformat(f"(i, j) -> (i : dense, j : {level}[8])")):
        x[::11] = np.inf  # Padding must not turn these into NaN.
        np.testing.assert_array_equal(array @ x, source @ x)
        assert_equals(array.sum(axis=0), source.sum(axis=0))
        assert (array.asformat("csr").to_scipy() != source).nnz == 0
        assert (array + A).nnz == A.nnz


def test_an_empty_list_whose_levels_share_a_buffer_is_not_read():
    code = """
import numpy as np, sparsa as sa
empty = sa.asarray(np.zeros((3, 4)), "(i, j) -> (i : compressed(nonunique), j : singleton)")
assert (empty + np.ones((3, 4))).sum() == 12
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"SPARSA_CHECK": "1"}, check=True)
