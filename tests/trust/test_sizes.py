"""Coordinates past 2^32, products of extents past 2^63, and results that outgrow their index type."""

import numpy as np
import pytest
from support import stored_entries

import sparsa as sa

N = 2**62
A_ENTRIES = {(3, 2**32 + 3): 1.0, (2**32 + 3, 3): 2.0, (2**32 + 3, N - 1): 3.0, (N - 1, 2**31): 4.0}
NARROW = "(i, j) -> (i : dense, j : compressed), posWidth = 8, crdWidth = 8"


def array_of(entries, shape, format):
    return sa.from_coords(np.array(list(entries)).T, list(entries.values()), shape=shape, format=format)


def moved(place):
    return {new: value for old, value in A_ENTRIES.items() if (new := place(*old)) is not None}


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        (lambda A: A + A.T, {**A_ENTRIES, **moved(lambda i, j: (j, i)), (3, 2**32 + 3): 3, (2**32 + 3, 3): 3}),
        (lambda A: A @ A, {(3, 3): 2, (3, N - 1): 3, (2**32 + 3, 2**32 + 3): 2, (2**32 + 3, 2**31): 12}),
        (lambda A: A.sum(axis=0), moved(lambda i, j: (j,))),
        (lambda A: A[::-1, 4:], moved(lambda i, j: (N - 1 - i, j - 4) if j >= 4 else None)),
        (lambda A: sa.triu(A, 2**33), {(2**32 + 3, N - 1): 3}),
        (lambda A: A.reshape(2**31, 2**31, N), moved(lambda i, j: (*divmod(i, 2**31), j))),
    ],
)
def test_the_largest_extents(operation, expected):
    assert stored_entries(operation(array_of(A_ENTRIES, (N, N), "dcsr"))) == expected


def test_reductions_count_more_cells_than_64_bits_do():
    A = array_of(A_ENTRIES, (N, N), "coo")
    assert (A.size, A.min(), A.mean(), (A + 1).sum()) == (N * N, 0, 10 / N / N, float(N * N))


@pytest.mark.parametrize(
    "operation",
    [
        lambda A: A.todense(),
        lambda A: A.asformat("csr"),
        lambda A: A.asformat("(i, j) -> (i : compressed, j : dense)"),
        lambda A: A.ravel(),
        lambda A: A.reshape(2**31, N, 2**31),
        lambda A: A.argmax(),
        lambda A: sa.kron(A, A),
        lambda A: sa.vstack([A, A]),
        lambda A: A.asformat("(i, j) -> (i : compressed, j : compressed), crdWidth = 32"),
    ],
)
def test_what_cannot_be_held_is_refused(operation):
    with pytest.raises(sa.SparsaError):
        operation(array_of(A_ENTRIES, (N, N), "dcsr"))


def test_a_dense_size_that_wraps_to_nothing():
    T = array_of({(1, 1, 1): 1.0}, (2**32, 2**32, 4), "csf")
    for format in (
        "dense",
        "(i, j, k) -> (i : dense, j : dense, k : compressed)",
        "(i, j, k) -> (k : compressed, i : dense, j : dense)",
    ):
        with pytest.raises(MemoryError):
            T.asformat(format)


def test_coordinates_outgrow_32_bits():
    n = 2**31 - 1
    A = array_of({(1, n - 1): 2.0}, (2, n), "csr")
    assert A.disassemble()[0][1].itemsize == 4
    assert stored_entries(sa.hstack([A, A, A])) == {(1, k * n - 1): 2 for k in (1, 2, 3)}
    assert stored_entries(sa.kron(A, A)) == {(3, n * n - 1): 4}
    assert stored_entries(A.ravel()) == {(2 * n - 1,): 2}


def test_a_result_outgrows_a_narrow_operand():
    dense = np.eye(200)
    dense[0] = dense[:, 0] = 0
    dense[0, :20] = dense[:20, 0] = 1
    A = sa.asarray(dense, NARROW)
    for operation in (lambda x: x @ x, lambda x: x + x[::-1], lambda x: np.hstack([x, x])):
        np.testing.assert_array_equal(operation(A).todense(), operation(dense))
    for refused in (lambda: sa.matmul(A, A, format=NARROW), lambda: sa.asarray(np.eye(2, 301, 299), NARROW)):
        with pytest.raises(OverflowError, match="Width"):
            refused()
