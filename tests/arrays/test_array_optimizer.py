"""The optimizer picks the expert's order, and no plan changes a result."""

import re
from functools import partial

import numpy as np
import pytest
from array_checks import assert_close, check, sample
from support import pattern_of, to_numpy

import sparsa as sa
from sparsa.array import execution, runners
from sparsa.backend.target import host, tune_host


@pytest.fixture
def retuned():
    """Changes the host's tuning for one test."""
    before = host().tuning

    def retune(**changes):
        tune_host(before._replace(**changes))
        execution._repeats.clear()

    yield retune
    retune()


ALWAYS = {"least_gain": 0.0, "step_cost": 1.0, "most_effort": 0}
NEVER = {"least_gain": 1e30, "most_effort": 0}


def planned_work(function, *arguments):
    """The estimated work of each step of the contractions."""
    return list(map(float, re.findall(r"[tx], work (\S+),", sa.jit(function).explain(*arguments))))


def arrow(n):
    line, zeros = np.arange(n), np.zeros(n, int)
    return sa.from_coords([np.r_[line, zeros[1:]], np.r_[zeros, line[1:]]], 1.0, (n, n), "csr")


@pytest.mark.parametrize("seed", range(24))
def test_a_random_einsum_has_the_same_values_format_and_pattern_under_any_plan(seed, retuned):
    rng = np.random.default_rng(seed)
    extents = dict(zip("ijklm", rng.integers(1, 6, 5).tolist()))
    terms = ["".join(rng.choice(list(extents), rng.integers(1, 4))) for _ in range(rng.integers(2, 5))]
    used = sorted(set("".join(terms)))
    subscripts = f"{','.join(terms)}->{''.join(rng.permutation(used)[: rng.integers(0, min(len(used), 4))])}"
    dtype, operands = rng.choice(["f8", "f4", "i1", "c16", "?"]), []
    for number, term in enumerate(terms):
        array = sample([extents[x] for x in term], rng.choice(["csf", "coo"]), dtype, seed + number, rng.random())
        operands.append(array if number == 0 or rng.random() < 0.6 else array.todense())
    results = []
    for tuning in (ALWAYS | {"most_dense_growth": rng.choice([0.0, 8.0])}, NEVER):
        retuned(**tuning)
        results.append(check(lambda *xs: np.einsum(subscripts, *xs), *operands))
    assert type(results[0]) is type(results[1])
    assert getattr(results[0], "format", None) == getattr(results[1], "format", None)
    np.testing.assert_array_equal(*map(pattern_of, results))


def test_a_hub_changes_the_order():
    n = 100_000
    A, x = arrow(n), np.ones(n)
    assert sum(planned_work(lambda A, x: A @ A @ x, A, x)) < 100 * n
    assert_close(sa.einsum("ij,jk,k->i", A, A, x), np.r_[2 * n - 1, np.full(n - 1, n)].astype(float))


def test_private_indices_are_summed_first():
    n = 100_000
    assert sa.einsum("ij,kl->", arrow(n), arrow(n)) == (2 * n - 1) ** 2
    assert sa.einsum("ij,k->i", arrow(n), np.ones(n))[:2].tolist() == [n * n, n]


def test_tensors_meet_as_matrices():
    T = sa.random((3000, 5, 3000), nnz=6000, rng=0)
    matrix = T.reshape(3000, -1).asformat("csr").to_scipy()
    assert "a product of sparse matrices" in sa.jit(lambda T: sa.einsum("ijk,ljk->il", T, T)).explain(T)
    assert abs(sa.einsum("ijk,ljk->il", T, T).to_scipy() - matrix @ matrix.T).max() < 1e-12


def test_temporaries_turn_dense_and_go_to_blas():
    G, C = sample((9,) * 4, density=0.05), sample((9, 9)).todense()
    function = lambda G, C: np.einsum("pqrs,pi,qj,rk,sl->ijkl", G, C, C, C, C, optimize=True)  # noqa: E731
    assert "a dense matrix product" in sa.jit(function).explain(G, C)
    check(function, G, C)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda A, x: ((A * x) @ A.T @ x)[1], lambda n: n),
        (lambda A, x: (A @ A.T).diagonal()[0], lambda n: n),
        (lambda A, x: (A @ A.T).trace(), lambda n: 2 * n - 1),
        (lambda A, x: ((A - A.mean(0)) @ x)[1], lambda n: 1 - (2 * n - 1) / n),
        (lambda A, x: ((A - x[:, None] * x) ** 2).sum(), lambda n: n * n - (2 * n - 1)),
        (lambda A, x: np.linalg.norm(A - x[:, None] * x), lambda n: n - 1),
        (lambda A, x: (abs(A - x[:, None] * x) ** 2).sum(), lambda n: (n - 1) ** 2),
        (lambda A, x: np.vdot(E := A - x[:, None] * x, E), lambda n: (n - 1) ** 2),
        (lambda A, x: ((A - 2 * x).T @ ((A - 2 * x) @ x) / 4)[1], lambda n: (n + 2 * (n - 1) * (2 * n - 1)) / 4),
        (lambda A, x: (A.astype(np.int32) @ A.astype(np.int32) @ x)[1], lambda n: n),
        (lambda A, x: ((1j * A @ A).conj().T @ x)[1], lambda n: -1j * n),
        (lambda A, x: ((A @ A) / np.outer(2 * x, x) @ x)[1], lambda n: n / 2),
        (lambda A, x: ((A + 1) @ (A + 1) @ x)[1], lambda n: 4 * n + (n - 1) * (n + 1)),
        (lambda A, x: sa.einsum("ij,jk,k->i", A, A, x, semiring="min_plus")[1], lambda n: 3),
    ],
)
def test_a_jitted_line_never_forms_its_square(function, expected):
    n = 200_000
    np.testing.assert_allclose(sa.jit(function)(arrow(n), np.ones(n)), expected(n), rtol=1e-9)


def test_a_sampled_product_stays_one_program():
    A, Q = sa.eye(10_000), np.ones((10_000, 8))
    for function in (lambda A, Q: A * (Q @ Q.T), lambda A, Q: A * np.tanh(2 * (Q @ Q.T))):
        assert not planned_work(function, A, Q)


def test_no_order_turns_a_finite_result_into_nan(retuned):
    retuned(**ALWAYS)
    A, B = sa.asarray([[np.inf, 1.0]] * 4), sa.asarray([[0, 0, 0], [1.0, 2.0, 3.0]])
    for result in (sa.einsum("ij,jk,k->i", A, B, np.ones(3)), sa.jit(lambda A, B, x: A @ B @ x)(A, B, np.ones(3))):
        assert to_numpy(result).tolist() == [6] * 4


def test_a_difference_that_cancels_is_computed_as_written(retuned):
    retuned(**ALWAYS)
    X = sa.asarray(1e15 + np.arange(12.0).reshape(4, 3))
    check(lambda X, m, v: (X - m) @ v, X, np.full(3, 1e15), np.array([0.1, 0.7, 0.3]), jit=True)


def test_a_sum_of_squares_keeps_the_digits_of_each_cell(retuned):
    retuned(**ALWAYS)
    rng = np.random.default_rng(0)
    X = np.stack([1e6 * rng.random(50), 1e3 + 1e-4 * rng.random(50), np.full(50, 0.75)], axis=1)
    spread = sa.jit(lambda X, m: np.sqrt(((X - m) ** 2).mean(0)))(sa.asarray(X), X.mean(0))
    np.testing.assert_allclose(spread, X.std(0), rtol=1e-9)


def test_a_huge_fill_costs_a_chain_no_digits(retuned):
    retuned(**ALWAYS, most_cells_swept=0)
    A = sa.asarray(np.arange(16.0).reshape(4, 4), fill_value=1e20)
    check(lambda A, x: A @ A @ x, A, np.arange(4.0), jit=True)


def test_a_sparse_result_keeps_its_pattern_while_its_values_go_to_blas():
    W, rng = (sa.random((8, 8, 3, 3), nnz=80, rng=0) * np.arange(3)[:, None]).prune(), np.random.default_rng(0)
    operands = rng.random((30, 8, 30)), W, W, rng.random((30, 8, 30)), rng.random((30, 3, 3, 30))
    function = partial(np.einsum, "awb,wxij,xykl,cyd,bjld->aikc", optimize=("greedy", 10**9))
    assert " at " in sa.jit(function).explain(*operands).split("result")[-1]
    result = check(function, *operands)
    is_reached = np.einsum("wxij,xykl->ik", pattern_of(W), pattern_of(W))
    assert not is_reached.all()
    np.testing.assert_array_equal(pattern_of(result), np.broadcast_to(is_reached[:, :, None], result.shape))


@pytest.mark.parametrize("subscripts", ["ij,jk,k->i", "ij,jk,k->ij", "ij,kl,l->i", "ij,jk,i->"])
def test_a_semiring_product_in_pairs_finds_the_same_paths(subscripts):
    A, B, x = sample((6, 6), seed=1, density=0.25), sample((6, 6), seed=2, density=0.25), np.arange(6.0)
    opaque = sa.Semiring(lambda a, b: np.minimum(a, b), np.add, np.inf)
    result, single = (sa.einsum(subscripts, A, B, x, semiring=ring) for ring in ("min_plus", opaque))
    assert getattr(result, "format", None) == getattr(single, "format", None)
    np.testing.assert_array_equal(pattern_of(result), pattern_of(single))
    terms, kept = subscripts.split("->")
    weights = [np.where(pattern_of(matrix), matrix.todense(), np.inf) for matrix in (A, B)]
    letters = sorted(set(terms) - {","})
    grid = dict(zip(letters, np.ix_(*[range(6)] * len(letters))))
    lengths = sum(array[tuple(map(grid.get, term))] for array, term in zip([*weights, x], terms.split(",")))
    assert_close(result, lengths.min(tuple(n for n, letter in enumerate(letters) if letter not in kept)))


def test_each_step_keeps_its_dtype(retuned):
    retuned(**ALWAYS)
    A = sa.asarray(np.full((5, 5), 100, np.int8))
    check(lambda A, x: (A @ A) @ x, A, np.ones(5), jit=True)
    check(lambda A, x: ((A > 0) @ (A > 0)) @ x, A, np.ones(5, int), jit=True)


def test_many_matrices_compile_few_kernels():
    compiled = runners._kernel.cache_info().misses
    for n in range(3000, 3040):
        A = sa.random((n, n), nnz=5 * n + n % 7 * 2000, rng=n)
        assert_close(sa.einsum("ij,jk,k->i", A, A, np.ones(n)) / 100, A @ (A @ np.ones(n)) / 100)
    assert runners._kernel.cache_info().misses - compiled < 12


def test_einsum_takes_sublists_and_checks_optimize():
    A, x = sample((4, 4)), np.arange(4.0)
    check(lambda A, x: np.einsum(A, [0, 1], A, [1, 30], x, [30]), A, x)
    check(lambda A: np.einsum(A, [..., 1], [1, ...]), A)
    check(lambda A, x: np.einsum("ij,jk,k", A, A, x, optimize=["einsum_path", (1, 2), (0, 1)]), A, x)
    for optimize in ("fastest", ["einsum_path", (0, 5)], ["einsum_path", (0, 1)]):
        with pytest.raises(ValueError, match=r"optimize is|einsum path"):
            sa.einsum("ij,jk,k", A, A, x, optimize=optimize)


def test_an_explicit_path_is_followed():
    A, x = sample((4, 4)), np.arange(4.0)
    for first, product in (((0, 1), "f0[i, j] * f0[j, k]"), ((1, 2), "f0[j, k] * f1[k]")):
        path = ["einsum_path", first, (0, 1)]
        assert product in sa.jit(lambda A, x, p=path: np.einsum("ij,jk,k", A, A, x, optimize=p)).explain(A, x)


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-3])
def test_a_close_fit_keeps_its_digits_at_the_cost_of_the_entries(noise):
    n, rng = 200_000, np.random.default_rng(0)
    U, V = np.zeros((2, n, 2))
    U[:30], V[:20] = rng.integers(1, 2**20, (30, 2)) / 2**20, rng.integers(1, 2**20, (20, 2)) / 2**20
    block = U[:30] @ V[:20].T
    values = block + noise * rng.normal(size=block.shape)
    T = sa.from_coords(np.nonzero(block), values.ravel(), (n, n), "csr")
    loss = sa.jit(lambda T, U, V: ((T - U @ V.T) ** 2).sum())(T, U, V)
    np.testing.assert_allclose(loss, ((values - block) ** 2).sum(), rtol=1e-9)


def test_a_temporary_with_several_readers_and_a_divisor():
    def covariance_product(A, scales, v):
        standardized = (A - A.mean(0)) / scales
        return standardized.T @ (standardized @ v)

    n = 200_000
    A, v = sa.random((n, n), nnz=n, rng=0), np.random.default_rng(0).random(n)
    S = A.to_scipy()
    u = S @ (v / 2) - S.mean(0) @ (v / 2)
    expected = (S.T @ u - S.mean(0) * u.sum()) / 2
    np.testing.assert_allclose(sa.jit(covariance_product)(A, np.full(n, 2.0), v), expected, atol=1e-9)


def random_expression(rng, depth):
    """Of square matrices."""
    if not depth:
        return rng.choice(["A", "B", "C", "X", "A.T", "B.T"])
    forms = ["({0} @ {1})"] * 6 + ["({0} * {1})", "({0} + {1})", "({0} - {1})", "({0} * v)", "({0} / s[:, None])"]
    forms += ["{0}.T", "({0} ** 2)", "(-{0})", "(2 * {0})", "({0} - v)", "({0} * {0}.sum(1, keepdims=True))"]
    forms += ["{0}.conj()", "(abs({0}) ** 2)", "({0} + 2)", "({0} / np.outer(s, s))", "({0} * 0.5)"]
    return rng.choice(forms).format(*(random_expression(rng, rng.integers(depth)) for _ in range(2)))


def check_random_expression(seed):
    rng = np.random.default_rng(seed)
    ending = rng.choice(["", "", " @ v", ".sum()", ".sum(0)", ".diagonal()", ".trace()"])
    source = f"lambda A, B, C, X, v, s: ({random_expression(rng, 3)} @ {random_expression(rng, 2)}){ending}"
    dtype, formats = (
        rng.choice(["f8", "f8", "f4", "i8", "i1", "c16"]),
        ["csr", "csr", "csc", "coo", "dcsr", sa.bsr(2, 2)],
    )
    matrices = [sample((4, 4), "csr", dtype, seed + number, rng.uniform(0, 0.7)).todense() for number in range(4)]
    if dtype in ("f8", "f4") and rng.random() < 0.15:
        matrices[rng.integers(4)][tuple(rng.integers(4, size=2))] = rng.choice([np.inf, np.nan])
    sparse = [sa.asarray(matrix, rng.choice(formats)) for matrix in matrices[:3]]
    arguments = *sparse, matrices[3], rng.integers(-2, 3, 4).astype(dtype), (2 ** rng.integers(3, size=4)).astype(dtype)
    with np.errstate(all="ignore"):
        expected, result = eval(source)(*arguments), sa.jit(eval(source))(*arguments)
    assert type(result) is type(expected), source
    assert getattr(result, "format", None) == getattr(expected, "format", None), source
    np.testing.assert_array_equal(pattern_of(result), pattern_of(expected), source)
    expected, result = to_numpy(expected), to_numpy(result)
    assert result.dtype == expected.dtype, source
    tolerance = 1e-5 if dtype == "f4" else 1e-12
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance, err_msg=source)


@pytest.mark.parametrize("seed", range(16))
def test_a_reordered_expression_is_as_undecorated(seed, retuned):
    retuned(**ALWAYS)
    check_random_expression(seed)
