"""Looks for cliffs: other formats and dtypes against SciPy, threads, and the two conversion strategies."""

import json
from functools import partial

import numpy as np
import scipy.sparse as sp

import sparsa as sa
from benchmarks import matrices
from benchmarks.latency import peak_over_result
from benchmarks.timing import geometric_mean, in_process, seconds, serve_or_run, table

KERNELS = {
    "`A @ x`": lambda A, B, x, X: A @ x,
    "`A.T @ x`": lambda A, B, x, X: A.T @ x,
    "`A @ X`": lambda A, B, x, X: A @ X,
    "`Y @ A`": lambda A, B, x, X: X.reshape(X.shape[::-1]) @ A,
    "`A @ B`": lambda A, B, x, X: in_order(A @ B),
    "`A + B`": lambda A, B, x, X: A + B,
    "`A * B`": lambda A, B, x, X: A * B,
    "Row sums": lambda A, B, x, X: A.sum(axis=1),
}
VARIANTS = {
    "CSR": ("csr", "float64"),
    "CSC": ("csc", "float64"),
    "COO": ("coo", "float64"),
    "DCSR (SciPy: CSR)": ("dcsr", "float64"),
    "BSR 3 x 3": (sa.bsr(3, 3), "float64"),
    "CSR, complex128": ("csr", "complex128"),
}


def in_order(result):
    if sp.issparse(result) and result.format != "coo":
        result.sort_indices()
    return result


def timings(format, dtype, library, threads=None):
    times = []
    for pattern in [matrices.block_fem(60), *([] if "bsr" in format else [matrices.uniform(30_000, 10)])]:
        case = matrices.Case(pattern.tocsr(), dtype, "int32")
        operands = [sa.asarray(matrix, format) for matrix in (case.A, case.B)]
        if library == "scipy":
            operands = [matrix.asformat("csr" if format == "dcsr" else format).to_scipy() for matrix in operands]
        sa.set_num_threads(threads or sa.get_num_threads())
        calls = [partial(kernel, *operands, case.x, case.dense(case.columns, 32)) for kernel in KERNELS.values()]
        times.append([(call(), seconds(call, 0.05))[1] for call in calls])
    return times


def conversion(strategy):
    small, large = (sa.asarray(matrices.uniform(rows, 10).tocsr()) for rows in (100, 300_000))
    with sa.options(s2s_strategy=strategy):
        small.asformat("csc")
        return peak_over_result(lambda: large.asformat("csc")), seconds(lambda: large.asformat("csc"), 0.5)


def measured(*request):
    return np.array(in_process("benchmarks.cliffs", json.dumps(request)))


def row(title, slower, faster):
    return [title, *(f"{geometric_mean(list(ratios)):.1f}x" for ratios in (slower / faster).T)]


def main():
    rows = [row(x, *(measured("timings", *variant, y) for y in ("scipy", "sparsa"))) for x, variant in VARIANTS.items()]
    print(table(["Speed over SciPy", *KERNELS], rows))
    cores = sa.get_num_threads()
    one, each, crowded = (measured("timings", "csr", "float64", "sparsa", x) for x in (1, cores, 4 * cores))
    print(
        table(
            ["Speed over one thread", *KERNELS],
            [row(f"{cores} threads", one, each), row(f"{4 * cores} threads", one, crowded)],
        )
    )
    strategies = {x: measured("conversion", x) for x in ("direct", "via-coo")}
    rows = [[f"`{x}`", f"{duration * 1e3:.0f} ms", f"{peak:.1f}x"] for x, (peak, duration) in strategies.items()]
    print(table(["CSR to CSC, 3 million entries", "Time", "Peak memory over the result"], rows))


if __name__ == "__main__":
    serve_or_run(globals())
