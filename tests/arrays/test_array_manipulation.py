import numpy as np
import pytest
from array_checks import assert_close, check, sample
from support import stored_entries

import sparsa as sa

s = np.s_


@pytest.mark.parametrize(("format", "fill"), [("csr", 0), ("coo", 1)])
def test_functions_made_of_slices_and_joins(format, fill):
    A = sample((4, 6), format) + fill
    functions = [
        lambda a: (np.roll(a, (1, -8), (0, 1)), np.roll(a, 5)),
        lambda a: (np.pad(a, ((1, 0), (2, 3))), np.pad(a, 1, constant_values=1), np.pad(a, (5, 1), "reflect")),
        lambda a: (np.tile(a, 3), np.tile(a, (2, 0)), np.repeat(a, 2, 0), np.repeat(a, [1, 0, 2, 1], 0)),
        lambda a: (np.diff(a, 2), np.diff(a, axis=0, prepend=0.0), np.delete(a, [1, 2], 0), *np.array_split(a, 3)),
        lambda a: (np.diag(a, -1), np.diag(a[1], 2), np.block([[a, a], [np.ones((1, 12))]])),
        lambda a: (np.cumsum(a), a.cumprod(1), np.maximum.accumulate(a), np.average(a, 0, np.arange(4))),
    ]
    for function in functions:
        check(function, A)


def test_blocks():
    A, B = sample((2, 3), "csc"), sample((4, 1), "coo", seed=1)
    expected = np.block([[A.todense(), np.zeros((2, 1))], [np.zeros((4, 3)), B.todense()]])
    assert_close(sa.block([[A, None], [None, B]]), expected)
    assert_close(sa.block_diag([A, B.todense()]), expected)
    with pytest.raises(ValueError, match="cannot join"):
        sa.block([[A, B]])


def test_nothing_costs_an_extent():
    n = 10**12
    A = sa.from_coords([[5, n - 1], [n - 1, 0]], [1.0, 2.0], (n, n))
    assert stored_entries(np.roll(A, 2, 1)) == {(5, 1): 1, (n - 1, 2): 2}
    assert stored_entries(np.pad(A, 3)) == {(8, n + 2): 1, (n + 2, 3): 2}
    assert stored_entries(A[:, ::3]) == {(5, (n - 1) // 3): 1, (n - 1, 0): 2}
    wide = sa.from_coords([[3], [2**60 - 1]], [1.0], (4, 2**60))
    assert stored_entries(wide.reshape(2**61, 2)) == {(2**61 - 1, 1): 1}


@pytest.mark.parametrize(("format", "axis"), [("coo", 0), ("csr", 1)])
def test_long_axes_are_not_listed(format, axis):
    """At a length that NumPy can check, and then at one that it cannot."""
    widths = [(0, 0), (0, 0)]
    widths[axis] = (3, 2)

    def rearranged(a, counts):
        padded = [np.pad(a, widths, mode) for mode in ("edge", "reflect", "symmetric", "wrap")]
        deleted = [np.delete(a, removed, axis) for removed in ([-1, 2, 2], s[::-3], s[1:4])]
        return *padded, *deleted, np.repeat(a, counts, axis), np.diff(a, axis=1 - axis, prepend=0.0)

    for n in (2**20 + 2, 7 * 10**9):
        places, counts = [0, 1, 2, 4, n - 2, n - 1], sa.from_coords([[1, 3, 4]], [2, 4, -1], (n,)) + 1
        A = sa.from_coords([places, [0, 1] * 3], np.arange(1.0, 7), (n, 2))
        A = (A.T if axis else A).asformat(format)
        results = rearranged(A, counts) if n > 2**21 else check(rearranged, A, counts)
        assert [x.nnz for x in results] == [11, 9, 11, 10, 4, 4, 4, 7, 9]
        assert {x.format for x in results} == {format}


def test_a_wide_border_repeats_the_array():
    A = sa.from_coords([[1]], [1.0], (2**16,))
    check(lambda a: tuple(np.pad(a, (2**20 + 5, 2**17), mode) for mode in ("edge", "reflect", "symmetric", "wrap")), A)


def test_counts_and_positions_may_be_traced():
    A, numbers = sample((4, 6)), np.array([1, 0, 2, 1])
    check(lambda a, n: (np.repeat(a, n, 0), np.delete(a, n > 0, 0), np.roll(a, n[2], 0)), A, numbers, jit=True)


@pytest.mark.parametrize("jit", [False, True])
def test_different_fill_values_join(jit):
    A, B = sample((2, 3)), sample((9, 3), "coo", seed=1) + 1
    joined, *_ = check(lambda a, b: (np.concatenate([a, b]), np.stack([a + np.nan, a]), np.append(b, a)), A, B, jit=jit)
    assert (joined.format, joined.fill_value, joined.nnz) == ("csr", 1, B.nnz + np.sum(A.todense() != 1))


def test_the_largest_part_gives_the_fill_value():
    n, A = 10**6, sa.asarray([[2.0, 0.0]])
    assert np.pad(A, n, constant_values=1).nnz == 2
    assert sa.block([[A + 1, None], [None, sa.zeros((n, n))]]).nnz == 2
    assert sa.block_diag([A + 1, sa.zeros((n, n))]).nnz == 2
    assert sa.concatenate([sa.zeros((1, n)), sa.full((n, n), 1.0)]).nnz == n
    assert_close(sa.block_diag([A + 1, A]), [[3.0, 1, 0, 0], [0, 0, 2, 0]])


def test_the_constants_of_pad_are_cast_as_in_numpy():
    check(lambda a: np.pad(a, 1, constant_values=(1.5, 0.5)), sa.asarray([1, 0]))
    for dtype, value, error in [("i1", 300, OverflowError), ("i8", np.nan, ValueError)]:
        for make in (np.zeros, sa.zeros):
            with pytest.raises(error):
                np.pad(make(2, dtype), 1, constant_values=value)


def test_kron_skips_the_zeros_of_a_dense_factor():
    assert check(np.kron, np.eye(30), sa.eye(30)).nnz == check(np.kron, sa.eye(30), np.eye(30), jit=True).nnz == 900


@pytest.mark.parametrize("format", [sa.bsr(4, 3), "(i, j) -> (i : dense, j : ell[4])"])
def test_blocks_and_padding_are_sliced_in_place(format):
    A = sample((9, 11), format)
    for key in (s[2:7, 1:10:2], s[[8, 0, 0], ::-1], s[:, 10], s[[0, 8], [10, 3]]):
        check(lambda a, key=key: a[key], A)
    assert "conversion" not in (plan := sa.jit(lambda a: a[2:7]).explain(A)) and plan.count(" = ") == 1


def test_joining_along_an_inner_level():
    A, B = sample((3, 4, 5), "csf", density=0.1), sample((3, 2, 5), "csf", seed=1, density=0.1)
    assert check(lambda a, b: np.concatenate([a, b], axis=1), A, B).format == "csf"


def test_a_ufunc_under_a_mask():
    A, B = sample((4, 6)), sample((4, 6), seed=1)
    expected = np.divide(A.todense(), B.todense(), out=np.zeros((4, 6)), where=B.todense() != 0)
    assert_close(np.divide(A, B, where=B != 0), expected)
    assert_close(np.negative(A, out=np.ones((4, 6)), where=A > 0), np.where(A.todense() > 0, -A.todense(), 1))


def test_powers():
    check(lambda a: ((a > 0) ** 2, np.linalg.matrix_power(a, 5), np.linalg.matrix_power(a, 0)), sample((4, 4)))


def test_find():
    rows, columns, values = sa.find(sa.from_coords([[1, 0, 0], [0, 2, 1]], [5, 0, 7], format="csc"))
    assert (rows.tolist(), columns.tolist(), values.tolist()) == ([0, 1], [1, 0], [7, 5])


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "dcsc", sa.bsr(2, 2), "(i, j) -> (i : dense, j : ell[4])"])
def test_arrays_made_without_a_check_are_valid(format):
    made = [(sa.eye(3, 5, k, format=format), np.eye(3, 5, k)) for k in (-4, -1, 3)]
    for array, expected in [*made, (sa.zeros((3, 5), format=format), np.zeros((3, 5)))]:
        assert_close(sa.assemble(*array.disassemble(), shape=(3, 5), format=format), expected)


def test_vector_ufuncs():
    A, x = sample((3, 3), dtype=np.complex128), np.array([1j, 2, 3])
    check(lambda a, x: (np.vecdot(a, x), np.matvec(a, x), np.vecmat(x, a)), A, x)


def test_the_spellings_of_other_libraries_name_ours():
    A = sample((3, 3))
    with pytest.raises(AttributeError, match="todense"):
        A.toarray()
    with pytest.raises(AttributeError, match=r"numpy\.isnan"):
        sa.isnan(A)
    with pytest.raises(ValueError, match="from_coords"):
        sa.asarray(([1.0], ([0], [1])))
    with pytest.raises(TypeError, match="to_scipy"):
        A.to_scipy().multiply(A)
    assert "toarray" not in dir(A)


def test_every_public_name_has_a_docstring():
    owners = [(sa, [*sa.__all__, "read", "write", "compile"]), (sa.SparseArray, dir(sample((3, 3))))]
    assert not [x for owner, names in owners for x in names if x[0] != "_" and not getattr(owner, x).__doc__]


def test_long_buffers_are_copied_by_threads(threads):
    threads(3)
    A = sa.random((500, 400), 0.5, rng=0)
    check(lambda a: (np.concatenate([a, a[7:]]), a.copy()), A)
    matrix = A.to_scipy()
    assert_close(matrix.toarray(), A.todense())
    matrix.resize((300, 300))
    matrix.eliminate_zeros()
    assert not np.shares_memory(A.copy().values, A.values) and A.nnz == np.count_nonzero(A.todense())
