import numpy as np
import pytest
from array_checks import assert_close, check, sample
from support import pattern_of, stored_entries

import sparsa as sa


def test_known_cases():
    A = sa.asarray([[0, 2], [3, 4]])
    assert_close((A @ A) * A, [[0, 16], [36, 88]])
    assert_close(sa.jit(lambda a: (a @ a) * a)(A), [[0, 16], [36, 88]])
    assert_close(sa.zeros((2, 0)) @ sa.zeros((0, 3)), np.zeros((2, 3)))
    assert_close(sa.asarray([[0, 2.0]]) @ np.array([np.inf, 1]), [2.0])


def test_the_family_of_products():
    A, B, T, X = sample((4, 5)), sample((5, 3), "csc", seed=1), sample((2, 4, 5)), np.arange(8.0).reshape(2, 4)
    check(
        lambda a, b, t, x: (x @ a, t @ b, np.dot(t, b), np.tensordot(t, x, ([0, 1], [0, 1])), (a + 1) @ b), A, B, T, X
    )
    assert check(np.kron, A, B).format == "csr"
    check(lambda a, x: (np.kron(x, a), np.outer(a, x), np.einsum("...i,...i", a, a)), A, X)


def test_a_chain_is_contracted_from_its_cheap_end():
    A, x = sa.random((500, 500), 0.05, rng=0), np.ones(500)
    chain = sa.jit(lambda a, x: sa.einsum("ij,jk,kl,l", a, a, a, x))
    assert_close(chain(A, x), A @ (A @ (A @ x)))
    assert chain.explain(A, x).count("5e+02 cells") == 3


def _over(add, multiply, zero, A, B):
    terms = multiply(A.todense()[:, :, None], B.todense())
    edges = pattern_of(A)[:, :, None] & pattern_of(B)
    return np.array(
        [
            [add.reduce(t[e]) if e.any() else zero for t, e in zip(*row)]
            for row in zip(terms.transpose(0, 2, 1), edges.transpose(0, 2, 1))
        ]
    )


@pytest.mark.parametrize(
    ("semiring", "add", "multiply", "zero"),
    [
        ("min_plus", np.minimum, np.add, np.inf),
        ("max_plus", np.maximum, np.add, -np.inf),
        ("max_times", np.maximum, np.multiply, 0.0),
        ("or_and", np.logical_or, np.logical_and, False),
        (
            sa.Semiring(lambda x, y: np.maximum(x, y), lambda x, y: abs(x - 2 * y), 0),
            np.maximum,
            lambda x, y: abs(x - 2 * y),
            0.0,
        ),
    ],
)
def test_semirings(semiring, add, multiply, zero):
    A, B = sample((6, 5)), sample((5, 7), seed=1)
    expected = _over(add, multiply, zero, A, B)
    result = sa.matmul(A, B, semiring=semiring)
    assert (result.format, result.fill_value) == ("csr", zero)
    assert_close(result, expected)
    assert_close(sa.matmul(A, B, semiring=semiring, format="dense"), expected)


def test_a_semiring_sees_captured_values_as_they_are():
    A, scale = sample((3, 3)), [1.0]
    semiring = sa.Semiring(np.add, lambda x, y: x * y * scale[0])
    for scale[0] in (2.0, 3.0):
        assert_close(sa.matmul(A, A, semiring=semiring), A.todense() @ A.todense() * scale[0])


def test_integer_infinity_does_not_wrap():
    far = np.iinfo(np.int32).max
    graph = sa.asarray(np.array([[0, 5, 0], [0, 0, 2], [0, 0, 0]], np.int32))
    assert sa.matmul(np.array([0, far, far], np.int32), graph, semiring="min_plus").tolist() == [far, 5, far]


def test_masks():
    A, M, X = sample((6, 6)), sample((6, 6), seed=1), np.arange(36.0).reshape(6, 6)
    square, kept = A.todense() @ A.todense(), M.todense() != 0
    assert_close(sa.matmul(A, A, mask=M), square * kept)
    assert_close(sa.matmul(A, A, mask=M, complement=True), square * ~kept)
    assert_close(sa.matmul(A, A, mask=M == 0), square * ~kept)
    sampled = sa.matmul(X, X, mask=M)
    assert (sampled.format, sampled.nnz) == ("csr", M.nnz)
    assert_close(sampled, X @ X * kept)


def test_a_sparse_vector_times_a_huge_matrix():
    n = 10**12
    A = sa.from_coords([[3, 3, n - 1], [1, n - 1, 0]], [1.0, 2.0, 3.0], (n, n), "dcsr")
    assert stored_entries(sa.from_coords([[3]], [5.0], (n,)) @ A) == {(1,): 5, (n - 1,): 10}


def test_operators_for_solvers():
    Z, x = sample((4, 3), "coo", np.complex128), np.array([1j, 2, 3, 4])
    assert_close(Z.rmatvec(x), Z.todense().conj().T @ x)
    assert_close(Z.matvec(x[:3]), Z.todense() @ x[:3])


def test_bad_arguments():
    A = sample((3, 4))
    with pytest.raises(ValueError, match="unknown semiring"):
        sa.matmul(A, A.T, semiring="tropical")
    with pytest.raises(ValueError, match="shapes do not match"):
        sa.matmul(A, A.T, mask=A)
    with pytest.raises(ValueError, match="do not match"):
        sa.tensordot(A, A, 1)


def test_a_fill_value_costs_only_the_stored_entries():
    n = 10**6
    A, x = sa.from_coords([[0, 5], [7, 7]], [2.0, -3.0], (n, n), "csr"), np.arange(n, dtype=float)
    expected = np.full(n, x.sum())
    expected[[0, 5]] += [14, -21]
    assert_close((A + 1) @ x, expected)
    assert sa.einsum("ij,j->", A + 1, x) == pytest.approx(expected.sum())


@pytest.mark.parametrize("outlier", [1.0, 1e30, np.inf])
def test_a_fill_value_does_not_cancel(outlier):
    x = np.arange(80.0)
    x[3] = outlier
    check(lambda a, x: (a == 0) @ x, sample((70, 80)), x)


def test_fill_values_on_both_sides():
    check(lambda a, b: (a + 100) @ (b - 3), sample((70, 80), dtype=np.int8), sample((80, 60), dtype=np.int8, seed=1))


def test_column_major_operands():
    X = np.asfortranarray(np.arange(42.0).reshape(7, 6))
    check(lambda a, x: (a @ x, a * x.T[::-1], x * a.T, np.concatenate([a.T, x])), sample((6, 7)), X)
    assert_close(sa.asarray(X), X)
    assert "transposed copies of a1" in sa.jit(lambda a, x: a @ x.T).explain(sample((6, 7)), X.T)


@pytest.mark.parametrize(
    "format",
    [
        sa.bsr(2, 2),
        "(i, j) -> (i : compressed, j : dense)",
        "(i, j) -> (i : dense, j floordiv 3 : dense, j mod 3 : structured[3, 3])",
    ],
)
@pytest.mark.parametrize(
    ("semiring", "add", "multiply", "zero"),
    [("min_plus", np.minimum, np.add, np.inf), ("max_times", np.maximum, np.multiply, 0)],
)
def test_cells_that_fill_up_a_block_are_no_edges(format, semiring, add, multiply, zero):
    def expected(left, right, is_edge):
        start = np.inf if add is np.minimum else -np.inf
        best = add.reduce(multiply(left[:, :, None], right), axis=1, where=is_edge, initial=start)
        return np.where(is_edge.any(axis=1), best, zero)

    dense, x = sample((6, 6)).todense(), np.array([[0.0], [-1], [2], [-3], [4], [5]])
    A, edges = sa.asarray(dense, format), (dense != 0)[:, :, None]
    assert_close(sa.matmul(A, x, semiring=semiring), expected(dense, x, edges))
    assert_close(sa.matmul(A, A, semiring=semiring), expected(dense, dense, edges & (dense != 0)))


def test_a_zero_in_a_block_is_an_edge_under_another_fill_value():
    A = sa.asarray([[np.inf, 0], [3, np.inf]], sa.bsr(2, 2), fill_value=np.inf)
    assert sa.matmul(A, np.array([1.0, 7.0]), semiring="min_plus").tolist() == [7, 4]
    assert sa.matmul(A, np.array([1.0, 7.0]), semiring="max_plus").tolist() == [7, 4]
