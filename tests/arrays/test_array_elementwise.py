import copy
import itertools
import pickle

import numpy as np
import pytest
from array_checks import assert_close, check, sample

import sparsa as sa
from sparsa.graph.to_ir.ufuncs import ROWS
from sparsa.ir.scalar_table import ufunc_ops

FLOATS = [-np.inf, -7.5, -2.0, -0.5, 0.0, 0.25, 1.0, 3.0, np.inf, np.nan]
SPECIAL = {
    np.float64: FLOATS,
    np.int8: [-128, -7, -1, 0, 1, 2, 5, 9, 127],
    np.uint64: [0, 1, 2, 63, 64, 2**63, 2**64 - 1],
    np.bool_: [False, True],
    np.complex64: [1, 0.5j, -2 + 1j, 0.25 - 3j],
}


def _takes(ufunc, dtype):
    if (ufunc is np.power and dtype is np.int8) or (ufunc is np.reciprocal and dtype in (np.int8, np.uint64, np.bool_)):
        return False
    try:
        loop = ufunc.resolve_dtypes((np.dtype(dtype),) * ufunc.nin + (None,))
    except TypeError:
        return False
    name, kind = ufunc.__name__, loop[0].kind
    return loop[0] == dtype and ((name, kind) in ufunc_ops() or kind in "".join(ROWS.get(name, "")))


@pytest.mark.parametrize("dtype", SPECIAL)
def test_every_ufunc_agrees_with_numpy_on_stored_values(dtype):
    pairs = np.array(list(itertools.product(SPECIAL[dtype], repeat=2)), dtype).T.copy()
    names = sorted({*ROWS, *(name for name, _ in ufunc_ops())})
    ufuncs = [x for name in names if isinstance(x := getattr(np, name, None), np.ufunc) and _takes(x, dtype)]
    results = sa.jit(lambda *xs: [ufunc(*xs[: ufunc.nin]) for ufunc in ufuncs])(*pairs)
    for ufunc, result in zip(ufuncs, results, strict=True):
        with np.errstate(all="ignore"):
            expected = ufunc(*pairs[: ufunc.nin])
        assert result.dtype == expected.dtype, ufunc
        rtol = {"f": 1e-14, "c": 1e-5}.get(expected.dtype.kind if dtype is not np.complex64 else "c")
        if rtol is None or expected.dtype == bool:
            np.testing.assert_array_equal(result, expected, err_msg=ufunc.__name__)
        else:
            np.testing.assert_allclose(result, expected, rtol=rtol, atol=rtol, err_msg=ufunc.__name__)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exp_and_log_are_within_two_ulp(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    wide = np.exp(rng.uniform(np.log(float(info.smallest_subnormal)), np.log(float(info.max)) - 1, 50_000))
    x = np.concatenate([wide, -wide, rng.uniform(-1, 3, 50_000), rng.uniform(-760, 720, 50_000)]).astype(dtype)
    for ufunc, result in zip((np.exp, np.log, np.log1p), sa.jit(lambda x: (np.exp(x), np.log(x), np.log1p(x)))(x)):
        with np.errstate(all="ignore"):
            exact = ufunc(x.astype(np.longdouble))
            rounded = exact.astype(dtype)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(result[~finite], rounded[~finite])
        assert (abs(result[finite] - exact[finite]) / np.spacing(abs(rounded[finite]))).max() <= 2


@pytest.mark.parametrize("formats", [("csr", "csr"), ("coo", "csc"), (sa.bsr(2, 3), "csr")])
def test_fill_values_keep_results_sparse(formats):
    A, B = sample((5, 7), formats[0]), sample((5, 7), formats[1], seed=1)
    for function, fill in [
        (lambda a, b: np.exp(a), 1),
        (lambda a, b: (a + 1) * (b - 2), -2),
        (lambda a, b: a == b, True),
        (lambda a, b: (a + 3) * b, 0),
    ]:
        result = check(function, A, B)
        assert isinstance(result, sa.SparseArray)
        assert result.fill_value == fill


def test_blocks_hold_the_fill_value_beside_their_entries():
    filled = sample((5, 7)) + 2
    assert_close(filled.asformat(sa.bsr(2, 3)), filled.todense())


def test_broadcasting_and_result_types():
    A, row, column = sample((4, 6)), np.arange(1.0, 7), np.arange(1.0, 5)[:, None]
    assert isinstance(check(lambda a, x: a + x, A, row), np.ndarray)
    assert check(lambda a, x: x * a, A, column).format == "csr"
    assert check(lambda a, x: a / x, A, row).nnz == A.nnz
    check(lambda a, b: a - b, A, sample((6,)))
    check(lambda a, b: a * b, sample((4, 1), "coo"), sample((1, 6), "csr"))


def test_numbers_promote_as_in_numpy():
    small = sample((3, 4), dtype=np.uint8)
    check(lambda a: (a + 250, a * 0.5, a < 300, a > -1, a + np.int16(1)), small)
    check(lambda a: (a**2, a * 1j), sample((3, 4), dtype=np.float16))
    check(lambda a, b: a < b, sample((3, 4), dtype=np.int64), sample((3, 4), dtype=np.uint64, seed=1))
    with pytest.raises(OverflowError, match="300"):
        small + 300
    with pytest.raises(ValueError, match="negative integer powers"):
        sample((3, 4), dtype=np.int64) ** -1
    with pytest.raises(ValueError, match="negative integer powers"):
        2 ** sample((3, 4), dtype=np.int64)
    check(lambda a: a ** abs(a), sample((3, 4), "csc", np.int64))


def test_an_absent_zero_annihilates():
    A = sa.asarray([[0.0, 2.0], [0.0, 0.0]])
    assert_close(A * np.array([np.nan, np.inf]), [[0, np.inf], [0, 0]])
    assert_close(A / 0, [[0, np.inf], [0, 0]])
    assert_close(A / A.T, [[0, np.inf], [0, 0]])
    assert (A / A.sum(axis=1, keepdims=True)).nnz == 1


def test_where_clip_and_parts():
    A, B, mask = sample((4, 5)), sample((4, 5), seed=1), np.eye(4, 5, dtype=bool)
    assert check(lambda a, b: np.where(a > 0, a, b), A, B).format == "csr"
    assert check(lambda a, m: np.where(m, a, 0), A, mask).format == "csr"
    assert check(lambda a, x: np.where(a, x, 0), A, np.ones((4, 5))).nnz == A.nnz
    check(
        lambda a: (np.where(a, np.nan, 1), np.clip(a, -1, 2), a.clip(1), (a / 3).round(1), a.astype(np.int8)),
        A,
        jit=True,
    )
    check(lambda z: (z.real, z.imag, z.conj(), abs(z)), sample((3, 4), dtype=np.complex128), jit=True)
    assert np.allclose(A, A + 1e-12)
    assert not np.array_equal(A, B)


def test_a_nan_fill():
    dense = np.array([[np.nan, 0, 2], [np.nan, np.nan, -1]])
    A = sa.asarray(dense, fill_value=np.nan)
    assert A.nnz == 3
    assert np.nan_to_num(A).fill_value == 0
    check(lambda a: (a * 2, np.isnan(a), np.nansum(a, axis=0), a.T, a[:, ::-1]), A)


def test_arrays_are_immutable():
    A = B = sample((3, 3))
    A += 1
    assert B.fill_value == 0
    with pytest.raises(TypeError, match=r"\.at"):
        A[0, 0] = 1
    with pytest.raises(TypeError, match="todense"):
        np.sort(A)
    with pytest.raises(ValueError, match=r"\.any\(\)"):
        bool(A)


@pytest.mark.parametrize("format", ["csr", "coo", sa.bsr(2, 2)])
def test_pickle_copy_and_repr(format):
    A = sample((3, 5), format) + 1
    for other in (pickle.loads(pickle.dumps(A)), copy.copy(A), copy.deepcopy(A)):
        assert (other.format, other.fill_value) == (format, 1)
        assert not np.shares_memory(other.values, A.values)
        assert_close(other, A.todense())
    assert repr(A) == f"<SparseArray shape=(3, 5) dtype=float64 nnz={A.nnz} format={format!r} fill_value=1.0>"


def test_scipy_operands():
    scipy_sparse = pytest.importorskip("scipy.sparse")
    A = sample((4, 4))
    other = scipy_sparse.csr_array(A.todense())
    assert_close(A + other, 2 * A.todense())
    assert_close(sa.einsum("ij,jk", other, A), A.todense() @ A.todense())
    with pytest.raises(ValueError, match="fill value"):
        (A + 1).to_scipy()


@pytest.mark.parametrize("function", [lambda x: np.modf(x)[0], lambda x: np.modf(x)[1], np.angle, np.ptp])
def test_functions_that_are_made_of_others(function):
    dense = np.array([[0, -1.25, np.inf], [3.5, 0, 0]])
    result = function(sa.asarray(dense))
    np.testing.assert_array_equal(result.todense() if result.ndim else result, function(dense))


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "dcsr"])
@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a > 1,
        lambda a, b: a <= 1,
        lambda a, b: a == b,
        lambda a, b: (a != 0) & (b > 0),
        lambda a, b: a.astype(bool) * (b * 0).astype(bool),
        lambda a, b: ~(a > 0),
        lambda a, b: np.isnan(a),
        lambda a, b: np.isclose(a, b),
    ],
)
def test_truth_values_are_stored_only_where_they_differ_from_the_fill(function, format):
    result = check(function, sample((6, 7), format), sample((6, 7), format, seed=1))
    assert result.format == format
    assert result.nnz == np.count_nonzero(result.todense() != result.fill_value)


@pytest.mark.parametrize("function", [lambda a: a > 1, lambda a: a <= 1])
def test_a_comparison_drops_the_blocks_that_hold_only_the_fill(function):
    result = check(function, sa.asarray(np.diag([1.0, 1, 1, 2]), sa.bsr(2, 2)))
    assert (result.format, result.nnz) == (sa.bsr(2, 2), 4)
