import numpy as np
import pytest
from array_checks import assert_close, sample
from support import stored_entries, to_numpy

import sparsa as sa

s = np.s_
LONG = 7 * 10**9
ROWS = np.array([True, False, True, True, False, True])
MATRIX_KEYS = [
    *(s[1, 2], s[:, 3], s[::-2, 1:5], s[4:2], s[None, 2, ..., None], s[[3, 3, -1, 0]], s[:, [6, 0, 0]], s[ROWS, 1:]),
    *(s[[1, 1, 4], [0, 0, 6]], np.ix_([4, 1, 4], [0, 6, 0]), s[[]], np.eye(6, 7, dtype=bool)),
]
CUBE_KEYS = [s[[0, 2, 2], :, [1, 4, 4]], s[1, ::2, [[0, 1], [4, 0]]], s[np.eye(3, 4, dtype=bool)]]


def both(function, *operands):
    """The eager result, which `jit` must match in format, fill value and entries."""
    eager, jitted = function(*operands), sa.jit(function)(*operands)
    assert (jitted.shape, jitted.format, jitted.fill_value) == (eager.shape, eager.format, eager.fill_value)
    for ours, theirs in zip(jitted.disassemble()[0], eager.disassemble()[0], strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert_close(jitted.values, eager.values)
    return eager


def assigned(array, key, values):
    dense = to_numpy(array).copy()
    dense[key] = to_numpy(values) if isinstance(values, sa.SparseArray) else values
    return dense


def added(array, key, values):
    dense = to_numpy(array).copy()
    np.add.at(dense, key, to_numpy(values) if isinstance(values, sa.SparseArray) else values)
    return dense


def check_updates(array, key, seed=1):
    """With sparse values and a broadcast row, and with the fill value, which must leave no entry behind."""
    fill, shape = array.fill_value, array.todense()[key].shape
    row = np.arange(shape[-1], dtype=float) if shape else 9
    for values in (row, *([sample(shape, "coo", seed=seed) + fill] if shape else [])):
        assert_close(array.at[key].set(values), assigned(array, key, values))
        assert_close(array.at[key].add(values), added(array, key, values))
    outside = assigned(np.ones(array.shape, bool), key, False)
    assert stored_entries(array.at[key].set(fill)) == {at: x for at, x in stored_entries(array).items() if outside[at]}
    assert stored_entries(array.at[key].add(0)) == stored_entries(array)


@pytest.mark.parametrize("key", MATRIX_KEYS, ids=str)
def test_matrix_keys(key):
    check_updates(sample((6, 7), "csr"), key)


@pytest.mark.parametrize("key", [s[1, 2], s[:, [6, 0, 0]], s[[1, 1, 4], [0, 0, 6]]], ids=str)
def test_a_fill_value(key):
    check_updates(sample((6, 7), "coo") + 1, key)


def test_cube_keys():
    for key in CUBE_KEYS:
        check_updates(sample((3, 4, 5), "csf"), key)


@pytest.mark.parametrize("format", ["csc", sa.bsr(4, 3), "(i, j) -> (i : compressed, j : dense)"])
def test_formats_are_kept(format):
    A, B = sample((6, 7), format), sample((2, 7), seed=1)
    result = both(lambda a, rows, b: a.at[rows].set(b), A, np.array([5, 1]), B)
    assert_close(result, assigned(A, [5, 1], B))
    assert result.format == A.format


def test_no_dimensions():
    assert_close(sa.asarray(np.array(2.0)).at[()].set(3), 3.0)
    assert_close(sa.asarray(np.array(2.0)).at[...].add(3), 5.0)


def test_single_cells_are_removed():
    A = sa.asarray([[1.0, 2], [3, 4]])
    assert stored_entries(A.at[[0, 1, 1], [0, 1, 1]].set([0, 7, 0])) == {(0, 1): 2, (1, 0): 3}
    assert (A + np.nan).at[0, 0].set(np.nan).nnz == 3


def test_assembly_keeps_its_pattern():
    assert stored_entries(sa.zeros((2, 2)).at[[0, 1, 0], [1, 0, 1]].add([1, 0, -1])) == {(0, 1): 0, (1, 0): 0}


@pytest.mark.parametrize("mask", [lambda a: a > 1, lambda a: a < 1, lambda a: a.todense() < 1])
def test_one_value_under_a_mask(mask):
    A = sample((6, 7))
    dense = to_numpy(mask(A))
    assert_close(both(lambda a: a.at[mask(a)].set(5), A), assigned(A, dense, 5))
    assert_close(both(lambda a: a.at[mask(a)].add(5), A), added(A, dense, 5))
    assert both(lambda a: a.at[mask(a)].set(0), A).nnz == np.count_nonzero(assigned(A, dense, 0))


def test_boundary_conditions_cost_what_is_stored():
    n = 200_000
    A, rows = sa.eye(n), np.arange(0, n, 2)
    for key in (rows, np.arange(n) % 2 == 0, s[:, rows], np.ix_(rows, rows), s[::2]):
        assert both(lambda a, key=key: a.at[key].set(0), A).nnz == n // 2
        assert A.at[key].add(0).nnz == n
    assert A.at[rows].set(3 * A[rows]).sum() == A.at[rows].add(2 * A[rows]).sum() == 2 * n
    assert A.at[A < 2].set(0).nnz == 0


def test_long_axes():
    A = sa.from_coords([[5, 9, LONG - 1], [LONG - 1, 2, 0]], [1.0, 2.0, 3.0], (LONG, LONG))
    first, second, third = ({at: value} for at, value in stored_entries(A).items())
    assert stored_entries(A.at[:, [0, 2]].set(0)) == first
    assert stored_entries(both(lambda a, x: a.at[6:].set(x), A, np.array(0.0))) == first
    assert stored_entries(both(lambda a: a.at[:6].set(a[4:10]), A)) == {(1, LONG - 1): 1, (5, 2): 2} | second | third
    assert stored_entries(A.at[:, 1].add(A[:, 2])) == first | second | third | {(9, 1): 2}
    assert stored_entries(A.at[:].add(sa.zeros((1, LONG)))) == first | second | third
    filled = A.at[A == 0].set(4)
    assert (filled.fill_value, stored_entries(filled)) == (4, first | second | third)


def test_a_long_mask_that_is_mostly_true():
    A = sa.from_coords([[5, 9, LONG - 1], [1, 2, 0]], [1.0, 2.0, 3.0], (LONG, 3))
    mask = sa.from_coords([[3, 9]], True, (LONG,)) == 0
    assert stored_entries(A[mask]) == {(4, 1): 1, (LONG - 3, 0): 3}
    assert stored_entries(both(lambda a, m: a.at[m].set(0), A, mask)) == {(9, 2): 2}
    assert stored_entries(A.at[mask].add(0)) == stored_entries(A)
    assert stored_entries(A.at[mask].set(-A[mask])) == {(5, 1): -1, (9, 2): 2, (LONG - 1, 0): -3}


def test_traced_keys_and_values():
    A, x, rows = sample((6, 7)), np.array([1.0, 0.0, 3.0]), np.array([1, 4, 1])
    assert_close(both(lambda a, i, x: a.at[i + 1, 2].add(2 * x), A, rows, x), added(A, (rows + 1, 2), 2 * x))
    assert_close(both(lambda a, m: a.at[~m].set(a.sum() * 0), A, ROWS), assigned(A, ~ROWS, 0))
    assert_close(both(lambda a, i: a.at[[i[0], 2], : i[1]].set(7), A, rows), assigned(A, s[[1, 2], :4], 7))
    assert_close(sa.jit(lambda x: x.at[1:].set(0).at[[1, 1]].add(x[::2]).at[x > 2].set(8))(x), [1.0, 4, 8])
    with pytest.raises(IndexError, match="index 8 is out of bounds for axis 0"):
        sa.jit(lambda a, i: a.at[2 * i].set(0))(A, rows)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [("u8", [2**64 - 3, 1]), ("u1", np.array([300, 5])), ("i8", [1.5, -2.5]), ("?", [2, 0]), ("f4", 0.1)],
    ids=str,
)
def test_values_are_cast_as_in_an_assignment(dtype, values):
    A = sa.asarray(np.ones(3, dtype))
    assert_close(A.at[[0, 1]].set(values), assigned(A, [0, 1], values))


@pytest.mark.parametrize(
    ("dtype", "values", "error"),
    [
        *(("u1", [300, 5], OverflowError), ("u1", -1, OverflowError), ("i1", np.int64(300), OverflowError)),
        *(("f8", 1j, TypeError), ("f8", [1j, 1], TypeError), ("i8", np.nan, ValueError)),
        *(("i8", [np.inf, 1], OverflowError), ("f8", [1, 2, 3], ValueError)),
    ],
    ids=str,
)
def test_values_that_an_assignment_refuses(dtype, values, error):
    A = sa.zeros(3, dtype)
    with pytest.raises(error):
        assigned(A, s[:2], values)
    with pytest.raises(error) as caught:
        A.at[:2].set(values)
    assert isinstance(caught.value, sa.SparsaError)


def test_a_computed_scalar_is_checked_under_jit():
    with pytest.raises(OverflowError):
        sa.jit(lambda a, x: a.at[0].set(x.sum()))(sa.zeros(3, "i1"), np.array([100, 200]))


def test_imaginary_parts_are_not_dropped_silently():
    with pytest.warns(np.exceptions.ComplexWarning):
        assert_close(sa.zeros(2).at[:].set(sa.asarray([1 + 1j, 0])), [1.0, 0])


def test_what_can_be_added():
    small, large = sa.asarray(np.ones(2, "u1")), sa.asarray(np.ones(2, "u8"))
    assert_close(small.at[[0, 0]].add(np.array([300, 5])), added(small, [0, 0], np.array([300, 5])))
    assert_close(large.at[:].add([2**64 - 3, 1]), np.array([2**64 - 2, 2], "u8"))
    assert_close(sa.zeros(2, bool).at[[0, 0]].add(True), [True, False])
    for array, values, error in [(small, [300, 5], OverflowError), (small, 0.5, TypeError), (small / 2, 1j, TypeError)]:
        with pytest.raises(error) as caught:
            array.at[:].add(values)
        assert isinstance(caught.value, sa.SparsaError)
