"""Thresholds, masks and selections move into their producers: nothing large is formed, and no result changes."""

import subprocess
import sys

import numpy as np
import pytest
from array_checks import assert_close, sample
from support import pattern_of, to_numpy

import sparsa as sa
from sparsa.backend.target import host, tune_host

N = 23
EVERYWHERE = {
    "fewest_cells_by_rows": 0,
    "least_expansion": 0.0,
    "fewest_block_rows": 2,
    "row_block_entries": 8,
    "row_block_cells": 8,
    "largest_pushed_share": 0.99,
    "least_gain": 1e30,
    "most_effort": 0,
}


@pytest.fixture
def rewriting_small_arrays():
    before = host().tuning
    tune_host(before._replace(**EVERYWHERE))
    with sa.options(parallelization_strategy="none", vl=0):
        yield
    tune_host(before)


def small_arrays(format):
    rng = np.random.default_rng(0)
    A, B = (sample((N, N), format, seed=seed, density=0.12) for seed in range(2))
    Q, K = rng.integers(-2, 3, (2, N, 3)).astype(float)
    Q[4, 1], K[7, 0] = np.inf, np.nan
    rows, columns = np.array([5, -1, 0, 5, 9, 2]), np.array([3, 3, 20, -2, 7, 1])
    return {"A": A, "B": B, "Q": Q, "K": K, "y": np.arange(N) - 4.0, "rows": rows, "columns": columns}


def as_function(line, arrays):
    return eval(f"lambda {', '.join(arrays)}: ({line})")


def assert_as_eager(line, arrays):
    """Gives the plan."""
    function = as_function(line, arrays)
    with np.errstate(all="ignore"):
        results, expected = sa.jit(function)(**arrays), function(**arrays)
    for got, wanted in zip(results, expected, strict=True) if type(expected) is tuple else [(results, expected)]:
        assert type(got) is type(wanted)
        assert_close(got, to_numpy(wanted))
        if isinstance(wanted, sa.SparseArray):
            assert got.format == wanted.format
            np.testing.assert_array_equal(pattern_of(got), pattern_of(wanted))
    return sa.jit(function).explain(**arrays)


def in_formats(lines, others):
    """Each line in CSR, and in one of the other formats."""
    return [(line, x) for n, line in enumerate(lines) for x in ("csr", others[n % len(others)])[: 1 + ("A" in line)]]


BY_ROWS = [
    "((C := A @ A.T) * (C > 0.2)).prune()",
    "(A.T @ B) > 1",
    "sa.triu(A @ B, 1)",
    "np.tanh(A @ B).sum(1)",
    "(A @ B).max(1)",
    "(A @ B).max()",
    "np.tanh(A @ B).sum(0), (A @ B > 0).sum()",
    "((C := A @ B) * (C > 0.5 * C.stored.max(1, keepdims=True))).prune(), C.stored.count(1)",
    "((A @ B) * y[:, None] * y).stored.topk(2, axis=1) @ np.ones((N, 2))",
    "np.where((C := A @ B) > 1, C, 0) + A.T",
    "sa.asarray((C := Q @ K.T) * (C > 2))",
    "sa.tril(np.tanh(Q @ K.T))",
    "sa.triu(C := Q @ K.T) * C.sum(1, keepdims=True)",
    "np.exp(-(Q @ Q.T)) @ y",
    "(Q @ K.T).argmax(1), np.tanh(Q @ K.T).T @ y",
    "np.cumsum(abs(y[:, None] - y), axis=1).min(1)",
    "np.maximum(A @ (y[:, None] * y).T, Q @ K.T).min(0)",
]


@pytest.mark.parametrize(("line", "format"), in_formats(BY_ROWS, ["coo", "csc", "dcsr"]))
def test_what_follows_a_product_runs_in_blocks_of_rows(line, format, rewriting_small_arrays):
    plan = assert_as_eager(line, small_arrays(format))
    assert "by_rows" in plan or format != "csr"


@pytest.mark.parametrize(
    "line",
    [
        "sa.asarray((C := Q @ Q.T) * (C > 2))",
        "sa.asarray(np.triu(Q @ Q.T) > 1, 'coo'), y + 1",
        "np.exp(2 * Q @ K.T - (y[:, None] + y)).T @ y",
        "(C := (Q + 1) @ Q.T).argmax(1), np.tanh(C).sum(0), C.max(), np.maximum(C, A.T) * 2",
        "np.tanh(((Q @ Q.T).max(1)[:, None] * Q) @ K.T).sum(1)",
    ],
)
def test_blocks_of_a_dense_product_go_to_blas(line, rewriting_small_arrays, monkeypatch):
    blas = {
        "threaded_blas_block_cells": 0,
        "blas_block_rows": 2,
        "blas_block_cells": 0,
        "least_gain": 0.0,
        "step_cost": 1.0,
    }
    tune_host(host().tuning._replace(**blas, blas_call_cost=0.0, dense_cell_cost=0.0, vector_gain=1.0))
    shapes, matmul = [], np.matmul
    arrays = small_arrays("csr") | {"Q": np.nan_to_num(small_arrays("csr")["Q"], posinf=1)}
    assert_as_eager(line, arrays)
    monkeypatch.setattr(
        np, "matmul", lambda left, right: shapes.append((product := matmul(left, right)).size) or product
    )
    sa.jit(as_function(line, arrays))(**arrays)
    assert 0 < max(shapes) <= 2 * N


def test_blocks_together_may_outgrow_narrow_positions(rewriting_small_arrays):
    narrow = "(i, j) -> (i : dense, j : compressed), posWidth = 8"
    arrays = {"Q": np.ones((N, 2)), "A": sa.asarray(np.ones((N, 2)), narrow)}
    assert "by_rows" in assert_as_eager("(A @ A.T) > 1", arrays)
    with pytest.raises(sa.SparsaError, match="posWidth"):
        sa.jit(lambda Q: sa.asarray(Q @ Q.T > 1, narrow))(arrays["Q"])


PEAK_MEMORY = """
import resource, numpy as np, sparsa as sa
sa.set_num_threads(2)
n = 7000
x = np.arange(n) / n
# After many empty rows come n that all meet in one column.
U = sa.from_coords([np.arange(n) + 10 * n, np.zeros(n, int)], x, (11 * n, 3), "csr")
Q = np.repeat(x[:, None], 64, axis=1) / 8
expected = sum(int((value * x > 0.99).sum()) for value in x)
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for X in (U, Q):
    assert sa.jit(lambda X: sa.asarray((C := X @ X.T) * (C > 0.99)).prune())(X).nnz == expected
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the unit of ru_maxrss differs")
def test_a_thresholded_product_takes_a_fraction_of_its_memory():
    kilobytes = subprocess.run([sys.executable, "-c", PEAK_MEMORY], capture_output=True, text=True, check=True).stdout
    # The products have 590 and 390 MB, and this includes the compiler's memory.
    assert int(kilobytes) < 250_000


MASKED = [
    "A * (P := Q @ K.T) + B * P",
    "(A + A.T) * (Q @ K.T)",
    "(A + B) * np.tanh(Q @ K.T)",
    "np.where(A > 0, Q @ K.T, 0)",
    "A * (P := Q @ K.T) - A * P * P",
    "A * (T := np.tanh(Q @ K.T)), (B * T.T).sum(1)",
    "(S := A * (P := Q @ K.T)), S * P",
    "A * (P := Q @ K.T) + B * np.exp(P) + y",
    "np.where(A, Q @ K.T, y)",
    "A * (P := sa.matmul(B, y[:, None] + y, semiring='min_plus')) + A.T * P",
]


@pytest.mark.parametrize(("line", "format"), in_formats(MASKED, ["csc", "coo", "bsr(2,2)"]))
def test_a_product_is_computed_only_under_its_masks(line, format, rewriting_small_arrays):
    plan = assert_as_eager(line, small_arrays(format))
    products = [
        step for step in plan.splitlines() if " over " in step and "] = " in step and ", d" in step.split("=")[0]
    ]
    assert products
    assert not any(": dense" in step for step in products) or format != "csr"


SELECTED = [
    "(A @ B)[rows]",
    "(A @ B)[:, 10:20]",
    "(A @ B)[::-3, 4]",
    "(A @ B)[5], (A @ B)[:, :0]",
    "(A @ B)[rows, columns]",
    "(A @ A)[rows][:, columns.shape[0] :][:, [3, 1, 1, 0, 8, 2]]",
    "(A @ A.T).diagonal(1)",
    "(A * np.exp(Q @ K.T) + B)[rows[:, None], columns[:2] + rows[:, None] * 0]",
    "((C := A @ B) * (C > 1) + C.T)[rows]",
    "sa.triu(A @ B)[3:9, 2::2]",
    "((A @ B) + 1)[3, 4], np.cos(A @ B)[2:5]",
    "sa.matmul(A, B, semiring='min_plus').diagonal(-2)",
    "(Q @ K.T)[5]",
    "(Q @ K.T)[rows, columns]",
    "np.exp(Q @ K.T).diagonal()",
    "((E := np.exp(Q @ Q.T)) / E.sum(1, keepdims=True))[rows]",
]


@pytest.mark.parametrize(("line", "format"), in_formats(SELECTED, ["csc", "coo", "dcsr", "bsr(2,2)"]))
def test_a_selection_of_a_product_is_the_product_of_selections(line, format, rewriting_small_arrays):
    assert_as_eager(line, small_arrays(format))


def test_an_index_is_still_checked(rewriting_small_arrays):
    with pytest.raises(IndexError, match="out of bounds"):
        sa.jit(lambda Q, rows: (Q @ Q.T)[rows])(np.ones((N, 2)), np.array([N]))


def test_masks_and_selections_need_no_product_that_would_not_fit_in_memory():
    n = 200_000
    x, line = np.arange(n) % 7.0, np.arange(n)
    Q, rows = np.stack([x, np.ones(n)], axis=1), np.array([3, n - 1, 12])
    A = sa.from_coords([line, np.zeros(n, int)], x + 1, (n, n), "csr")
    B, below = sa.eye(n, k=1), x[:-1] * x[1:] + 1
    arrays = {"A": A, "B": B, "Q": Q, "rows": rows}
    for text, expected in {
        "(B * (P := Q @ Q.T) - B.T * P * P).sum()": (below - below**2).sum(),
        "((B + B.T) * np.tanh(Q @ Q.T)).sum()": 2 * np.tanh(below).sum(),
        "np.sqrt(Q @ Q.T)[rows]": np.sqrt(Q[rows] @ Q.T),
        "(Q @ Q.T)[rows, rows[::-1]]": x[rows] * x[rows[::-1]] + 1,
        "(A @ A.T)[:, 10:12]": np.outer(x + 1, x[10:12] + 1),
        "(A @ A.T)[:, [9, 8, 7, 6, 5]]": np.outer(x + 1, x[9:4:-1] + 1),
        "(A @ A.T).diagonal(1)": (x[:-1] + 1) * (x[1:] + 1),
    }.items():
        np.testing.assert_allclose(to_numpy(sa.jit(as_function(text, arrays))(**arrays)), expected, rtol=1e-9)
