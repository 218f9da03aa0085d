"""Lines as a user of each field writes them, beside the best form that we could write by hand in SciPy and NumPy.

A line of several operations runs under `sa.jit`, with the operands that it names as arguments. By hand, a sparse
tensor is a matrix of SciPy's or a list of entries, prepared outside the timing.
"""

import json
import os
import re
import sys
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import sparsa as sa
from benchmarks.timing import seconds

BUDGET = 0.1

LINES = {
    "graphs": [
        ("G @ G @ x", "G @ (G @ x)"),
        ("G.T @ G @ G.T @ x", "G.T @ (G @ (G.T @ x))"),
        ("(G @ G).sum(axis=1)", "G @ G.sum(axis=1)"),
        ("(G @ G.T).diagonal()", "G.multiply(G).sum(axis=1)"),
        ("(G @ G.T).trace()", "G.data @ G.data"),
        ("(R @ R @ R).trace()", "(R @ R).multiply(R.T).sum()"),
        ("((R @ R) * R).sum()", "(R @ R).multiply(R).sum()"),
        ("(x[:, None] * G * x) @ F", "x[:, None] * (G @ (x[:, None] * F))"),
        ("G @ G @ F @ W", "G @ (G @ (F @ W))"),
        ("np.einsum('ij,jk,k->i', arrow, arrow, x)", "arrow @ (arrow @ x)"),
        ("sa.matmul(arrow, arrow, mask=arrow)", "masked_arrow(arrow)"),
        ("(G @ G)[seeds]", "G[seeds] @ G"),
        ("G[:, seeds]", "G[:, seeds]"),
        ("(G + G.T) * (F @ F.T)", "sampled(G + G.T, F, F)"),
        ("x @ (G - x[:, None] * x / G.sum()) @ x", "x @ (G @ x) - (x @ x) ** 2 / G.sum()"),
        ("np.einsum('ijk,ljk->il', K, K)", "K_rows @ K_rows.T"),
    ],
    "statistics": [
        ("(X - X.mean(0)) @ V", "X @ V - X.mean(0) @ V"),
        ("(X - X.mean(0)).T @ U", "X.T @ U - np.outer(X.mean(0), U.sum(0))"),
        ("((X - X.mean(0)) / s) @ V", "X @ (V / s[:, None]) - (X.mean(0) / s) @ V"),
        ("X.T @ X @ v", "X.T @ (X @ v)"),
        ("(X.T * u) @ X @ v", "X.T @ (u * (X @ v))"),
        ("(X.T @ X).diagonal()", "np.bincount(X.indices, X.data**2, X.shape[1])"),
        ("((X - U @ V.T) ** 2).sum()", "X.data @ X.data - 2 * ((X @ V) * U).sum() + ((U.T @ U) * (V.T @ V)).sum()"),
        ("(X - U @ V.T) @ V", "X @ V - U @ (V.T @ V)"),
        ("U * (X @ V) / (U @ V.T @ V)", "U * (X @ V) / (U @ (V.T @ V))"),
        ("(X * np.log(U @ V.T)).sum()", "X.data @ np.log(sampled(X != 0, U, V).data)"),
        ("((X @ X.T) * ((X @ X.T) > 3)).prune()", "above(X, 3)"),
        ("np.einsum('ij,k->i', X, v)", "X.sum(axis=1) * v.sum()"),
    ],
    "optimization": [
        ("(X * v) @ X.T @ u", "X @ (v * (X.T @ u))"),
        ("(X.T @ X + 0.1 * I) @ v", "X.T @ (X @ v) + 0.1 * v"),
        ("(X * v @ X.T).diagonal()", "X.multiply(X) @ v"),
        ("v @ X.T @ X @ v", "np.square(X @ v).sum()"),
        ("(G + F @ F.T) @ x", "G @ x + F @ (F.T @ x)"),
        ("(G * (F @ F.T)).sum()", "((G @ F) * F).sum()"),
        ("G * (F @ F.T) + R * (F @ F.T)", "sampled(G + R, F, F)"),
        ("P.T @ R @ P", "P.T.tocsr() @ (R @ P)"),
    ],
    "quantum chemistry": [
        ("np.einsum('pqrs,pi,qj,rk,sl->ijkl', E, C, C, C, C)", "transformed(E_pairs, C)"),
        ("np.einsum('pqrs,rs->pq', E, C)", "(E_pairs @ C.ravel()).reshape(C.shape)"),
        ("np.einsum('pqrs,pq,rs->', E, C, C)", "C.ravel() @ (E_pairs @ C.ravel())"),
        ("np.einsum('pqrs,ri,si->pq', E, C, C)", "(E_pairs @ (C @ C.T).ravel()).reshape(C.shape)"),
        ("np.einsum('abcd,cdij->abij', B, B)", "B_pairs @ B_pairs"),
    ],
    "tensor networks": [
        (
            "np.einsum('abc,bde,cdf,efg,ag->', N1, N2, N3, N4, N5)",
            "network('abc,bde,cdf,efg,ag->', N1, N2, N3, N4, N5)",
        ),
        ("np.einsum('ijk,jr,kr->ir', T, T2, T3)", "T_entries @ (T2[T_j] * T3[T_k])"),
        ("np.einsum('ijk,ia,jb,kc->abc', T, T1, T2, T3)", "core(T_fibers, T1, T2, T3)"),
        ("((T - np.einsum('ir,jr,kr->ijk', T1, T2, T3)) ** 2).sum()", "misfit(T_entries, T_j, T_k, T1, T2, T3)"),
        ("np.einsum('ij,kl->', G, R)", "G.data.sum() * R.data.sum()"),
    ],
}
LATER_LINES = [
    ("x + 0.5 * G @ x + 0.25 * G @ G @ x", "x + 0.5 * (y := G @ x) + 0.25 * (G @ y)"),
    ("G.T @ (G / (1 + G.sum(1))[:, None]) @ x", "G.T @ ((G @ x) / (1 + G.sum(1)))"),
    ("(R @ G).sum()", "R.sum(0) @ G.sum(1)"),
    ("(R @ G @ R.T).sum(axis=0)", "R @ (R.sum(0) @ G)"),
    ("(F.T @ G @ F).trace()", "np.vdot(F, G @ F)"),
    ("(P.T @ G @ P).diagonal()", "P.multiply(G @ P).sum(0)"),
    ("(R @ R)[:, seeds]", "R @ R[:, seeds]"),
    ("(F @ F.T)[seeds] @ R", "F[seeds] @ (R.T @ F).T"),
    ("((G > 0.5) * (F @ F.T)).sum(1)", "(((G > 0.5) @ F) * F).sum(1)"),
    ("(G - G.T) @ (G - G.T).T @ x", "G @ (y := G.T @ x - G @ x) - G.T @ y"),
    ("((R @ R.T) ** 2).sum()", "np.square((R @ R.T).data).sum()"),
    ("(X - X.mean(0)).T @ (X - X.mean(0)) @ V", "X.T @ (Y := X @ V - (m := X.mean(0)) @ V) - np.outer(m, Y.sum(0))"),
    ("((X - X.mean(0)) ** 2).sum(0)", "np.bincount(X.indices, X.data**2, len(v)) - len(u) * X.mean(0) ** 2"),
    ("(X - u[:, None] - v) @ V", "X @ V - np.outer(u, V.sum(0)) - v @ V"),
    ("((X - U @ V.T) * (X != 0)) @ V", "(X - sampled(X != 0, U, V)) @ V"),
    ("(X / (U @ V.T)).T @ U", "X.multiply(sampled(X != 0, U, V).power(-1)).T @ U"),
    ("(U @ V.T).max(axis=1)", "np.concatenate([(rows @ V.T).max(1) for rows in np.array_split(U, 200)])"),
    ("((U @ V.T) ** 2).sum()", "np.vdot(U.T @ U, V.T @ V)"),
    ("V.T @ X.T @ X @ V", "(Y := X @ V).T @ Y"),
    ("(X @ (v[:, None] * X.T) + 2 * u[:, None] * u) @ u", "X @ (v * (X.T @ u)) + 2 * u * (u @ u)"),
    ("np.einsum('pqrs,pi,qi,rj,sj->ij', E, C, C, C, C)", "(D := (C[:, None] * C).reshape(-1, 26)).T @ (E_pairs @ D)"),
    ("np.einsum('pqrs,rstu->pqtu', E, E)", "E_pairs @ E_pairs"),
    ("np.einsum('ijk,ljk,lr->ir', T, T, T1)", "T_rows @ (T_rows.T @ T1)"),
    ("np.einsum('abc,abd,cde->e', N1, N4, N2.transpose(1, 0, 2))", "network('abc,abd,dce->e', N1, N4, N2)"),
]
"""Written once the optimizer stood, from all of those fields."""


def sampled(mask, left, right):
    mask = sp.csr_array(mask)
    rows = np.repeat(left, np.diff(mask.indptr), axis=0)
    values = mask.data * np.einsum("ij,ij->i", rows, right[mask.indices])
    return sp.csr_array((values, mask.indices, mask.indptr), shape=mask.shape)


def masked_arrow(arrow):
    """The hub's row and column take a product with a vector each, and the diagonal one elementwise product."""
    first = arrow[[0]]
    row, column = (first @ arrow).toarray()[0], (arrow @ first.T).toarray()[:, 0]
    return arrow_of(row, column, arrow.multiply(arrow.T).sum(axis=1))


def arrow_of(row, column, diagonal):
    line = np.arange(1, len(row))
    coords = np.r_[0, 0 * line, line, line], np.r_[0, line, 0 * line, line]
    return sp.csr_array((np.r_[row, column[1:], diagonal[1:]], coords))


def above(X, threshold, rows=500):
    transposed, blocks = X.T.tocsr(), []
    for start in range(0, X.shape[0], rows):
        block = X[start : start + rows] @ transposed
        block.data[block.data <= threshold] = 0
        block.eliminate_zeros()
        blocks.append(block.copy())
    return sp.vstack(blocks, format="csr")


def transformed(pairs, C):
    n = len(C)
    result = (pairs.reshape(n**3, n).tocsr() @ C).reshape(n, -1)
    result = np.matmul(C.T, (C.T @ result).reshape(n, n, -1)).reshape(-1, n, n)
    return np.matmul(C.T, result)


@cache
def _path(subscripts, *shapes):
    return np.einsum_path(subscripts, *map(np.empty, shapes), optimize=("optimal", 10**9))[0]


def network(subscripts, *operands):
    dense = [x.toarray() if sp.issparse(x) else x for x in operands]
    return np.einsum(subscripts, *dense, optimize=_path(subscripts, *(x.shape for x in dense)))


def core(fibers, first, second, third):
    partial = (fibers @ third).reshape(len(first), -1)
    return np.matmul(second.T, (first.T @ partial).reshape(first.shape[1], len(second), -1))


def misfit(entries, j, k, first, second, third):
    grams = (first.T @ first) * (second.T @ second) * (third.T @ third)
    return entries.data @ entries.data - 2 * ((entries @ (second[j] * third[k])) * first).sum() + grams.sum()


def operands():
    """For Sparsa, and for the forms by hand."""
    rng, n = np.random.default_rng(0), 20_000

    def random(shape, count, skew=1):
        coords = [(size * rng.random(count) ** skew).astype(int) for size in shape]
        return sa.from_coords(coords, rng.random(count), shape, "csr" if len(shape) == 2 else "csf")

    def matrix(tensor, rows):
        return tensor.reshape(rows, -1).asformat("csr").to_scipy()

    blocks = np.einsum("abcd,ijkl->aibjckdl", rng.random((4,) * 4) < 0.25, np.ones((6,) * 4)).reshape((24,) * 4)
    blocks *= rng.random(blocks.shape)
    levels = "a floordiv 6 : dense, b floordiv 6 : compressed, c floordiv 6 : compressed, d floordiv 6 : compressed"
    in_blocks = f"(a, b, c, d) -> ({levels}, {', '.join(f'{x} mod 6 : dense' for x in 'abcd')})"
    shapes = {"x": n, "F": (n, 16), "W": (16, 4), "u": 8000, "v": 3000, "U": (8000, 8), "V": (3000, 8), "C": (26, 26)}
    shapes |= {"N1": (40, 40, 30), "N2": (40, 30, 40), "N3": (30, 30, 40), "N4": (40, 40, 40)}
    shapes |= {"T1": (500, 8), "T2": (300, 8), "T3": (400, 8)}
    ours = {name: rng.random(shape) for name, shape in shapes.items()} | {
        "G": random((n, n), 200_000, skew=2),
        "R": random((n, n), 200_000),
        "P": sa.from_coords([np.arange(n), np.arange(n) // 8], 1.0, format="csr"),
        "arrow": sa.asarray(arrow_of(*np.ones((3, n)))),
        "K": random((41_000, 11, 41_000), 90_000),
        "X": random((8000, 3000), 240_000),
        "I": sa.eye(3000),
        "E": random((26,) * 4, 4570),
        "B": sa.asarray(blocks, in_blocks),
        "N5": random((40, 40), 300),
        "T": random((500, 300, 400), 200_000),
        "s": 1 + rng.random(3000),
        "seeds": rng.choice(n, 100, replace=False),
    }
    theirs = {name: x.to_scipy() if isinstance(x, sa.SparseArray) and x.ndim == 2 else x for name, x in ours.items()}
    i, j, k, values = sa.find(ours["T"])
    pairs = blocks.reshape((4, 6) * 4).transpose(0, 2, 1, 3, 4, 6, 5, 7).reshape(576, 576)
    return ours, theirs | {
        "K_rows": matrix(ours["K"], 41_000),
        "E_pairs": matrix(ours["E"], 26 * 26),
        "B_pairs": sp.bsr_array(pairs, blocksize=(36, 36)),
        "T_rows": matrix(ours["T"], 500),
        "T_fibers": matrix(ours["T"], 500 * 300),
        "T_entries": sp.csr_array((values, (i, np.arange(len(i))))),
        "T_j": j,
        "T_k": k,
    }


def calls(line, by_hand, ours, theirs):
    names = [name for name in ours if re.search(rf"(?<![\w.'])\b{name}\b", re.sub("'.*'", "", line))]
    function, arguments = eval(f"lambda {', '.join(names)}: {line}"), [ours[name] for name in names]
    if not re.fullmatch(r"(np\.einsum|sa\.matmul)\([^()]*\)", line):
        function = sa.jit(function)
    return lambda: function(*arguments), eval(f"lambda: {by_hand}", globals() | theirs)


def moments(result):
    """Numbers that change with any value. They allow for another order of the cells, as a matricized result has."""
    values = result.values if isinstance(result, sa.SparseArray) else result.data if sp.issparse(result) else result
    return np.sum(values), np.sum(np.square(values))


def peak_megabytes(call):
    """How far one call raises the resident memory of a forked process that has run nothing yet."""
    reader, writer = os.pipe()
    if not os.fork():
        Path("/proc/self/clear_refs").write_text("5")
        marks = []
        for step in (int, call):
            step()
            marks.append(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]))
        os.write(writer, str((marks[1] - marks[0]) / 1024).encode())
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        os.wait()
        return float(pipe.read())


def measure(what, chosen):
    ours, theirs = operands()
    for field, lines in (LINES | {"later": LATER_LINES}).items():
        for line, by_hand in lines:
            if not re.search(chosen, f"{field} {line}"):
                continue
            pair = calls(line, by_hand, ours, theirs)
            if what == "memory":
                yield line, *map(peak_megabytes, pair)
                continue
            if not np.allclose(*(moments(call()) for call in pair), rtol=1e-8, atol=1e-6):
                sys.exit(f"error: a wrong result for {line}")
            yield line, *(seconds(call, BUDGET) for call in pair)


if __name__ == "__main__":
    sa.set_num_threads(1)
    warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)  # The other threads are idle.
    print(json.dumps(list(measure(*sys.argv[1:]))))
