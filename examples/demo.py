"""Runs four kernels through Sparsa and SciPy, checks that they agree, and prints the ratios.

python examples/demo.py [matrix.mtx | tensor.tns]
"""

import sys
import time

import numpy as np
import scipy.sparse as sp

import sparsa as sa

COLUMNS = 32


def stencil(side=40):
    """The 27-point stencil on a cube, with random weights."""
    line = sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    matrix = sp.kron(sp.kron(line, line, format="csr"), line, format="csr")
    matrix.data = np.random.default_rng(0).random(matrix.nnz)
    return matrix


def seconds(function, budget=0.3):
    """The shortest of as many runs as fit the budget, after one that compiles."""
    function()
    best, end = np.inf, time.perf_counter() + budget
    while (start := time.perf_counter()) < end or best == np.inf:
        function()
        best = min(best, time.perf_counter() - start)
    return best


def agree(ours, theirs):
    if sp.issparse(theirs):
        ours, theirs = (ours.to_scipy() - theirs).data, theirs.data
    else:
        ours = ours - theirs
    return np.abs(ours).max(initial=0) <= 1e-10 * np.abs(theirs).max(initial=0)


def matrix_jobs(A, rng):
    S = A.to_scipy()
    x, X, Y = rng.random(A.shape[1]), rng.random((A.shape[1], COLUMNS)), rng.random((A.shape[0], COLUMNS))
    rows = np.repeat(np.arange(S.shape[0]), np.diff(S.indptr))

    def sddmm():
        return sp.csr_array((S.data * np.einsum("ek,ek->e", Y[rows], X[S.indices]), S.indices, S.indptr), S.shape)

    return {
        "SpMV   A @ x": (lambda: A @ x, lambda: S @ x),
        "SpMM   A @ X": (lambda: A @ X, lambda: S @ X),
        "SDDMM  A * (Y @ X.T)": (lambda: sa.einsum("ij,ik,jk->ij", A, Y, X), sddmm),
        "SpGEMM A @ A.T": (lambda: A @ A.T, lambda: (S @ S.T).sorted_indices()),
    }


def tensor_jobs(T, rng):
    entries = T.to_scipy()
    (i, j, k), U, V = entries.coords, rng.random((T.shape[1], COLUMNS)), rng.random((T.shape[2], COLUMNS))
    gather = sp.csr_array((entries.data, (i, np.arange(entries.nnz))), (T.shape[0], entries.nnz))
    return {"MTTKRP ijk,jr,kr->ir": (lambda: sa.einsum("ijk,jr,kr->ir", T, U, V), lambda: gather @ (U[j] * V[k]))}


def main(path=None):
    array = sa.asarray(stencil()) if path is None else sa.read(path)
    if array.ndim not in (2, 3):
        sys.exit(f"error: the demo takes a matrix or a 3-d tensor, and {path} has {array.ndim} dimensions")
    array = array.astype(np.result_type(array.dtype, np.float64))
    print(f"{path or 'a 27-point stencil'}: {array}, {sa.get_num_threads()} threads\n")
    print(f"{'kernel':<24}{'Sparsa':>12}{'SciPy':>12}{'speed-up':>10}  result")
    jobs, all_agree = (matrix_jobs if array.ndim == 2 else tensor_jobs)(array, np.random.default_rng(1)), True
    for name, (ours, theirs) in jobs.items():
        is_right, mine, other = agree(ours(), theirs()), seconds(ours), seconds(theirs)
        verdict = "matches SciPy" if is_right else "DIFFERS from SciPy"
        print(f"{name:<24}{mine * 1e3:>9.3f} ms{other * 1e3:>9.3f} ms{other / mine:>9.1f}x  {verdict}")
        all_agree &= is_right
    return 0 if all_agree else 1


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:2]))
    except (sa.SparsaError, OSError) as error:
        sys.exit(f"error: {error}")
