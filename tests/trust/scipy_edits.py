"""Changes SciPy matrices in place after Sparsa has shared their buffers, and then computes with them."""

import warnings
from contextlib import suppress

import numpy as np
import scipy.sparse as sp
from support import assert_safe_to_read

import sparsa as sa

SIZE = 24


def eliminate_some(matrix, rng):
    matrix.data[rng.random(len(matrix.data)) < 0.4] = 0
    matrix.eliminate_zeros()


EDITS = {
    "eliminate_zeros": eliminate_some,
    "fewer columns": lambda S, rng: S.resize(S.shape[0], max(S.shape[1] - 2 * rng.integers(1, 6), 2)),
    "fewer rows": lambda S, rng: S.resize(max(S.shape[0] - 2 * rng.integers(1, 6), 2), S.shape[1]),
    "more rows": lambda S, rng: S.resize(S.shape[0] + 1000, S.shape[1]),
    "more columns": lambda S, rng: S.resize(S.shape[0], S.shape[1] + 1000),
    "setdiag": lambda S, rng: S.setdiag(rng.integers(2), k=1),
    "one entry": lambda S, rng: S.__setitem__((S.shape[0] - 1, S.shape[1] - 1), 7),
    "a row": lambda S, rng: S.__setitem__((0, slice(None)), rng.integers(2)),
    "scaling": lambda S, rng: S.__imul__(0.0),
    "sum_duplicates": lambda S, rng: S.sum_duplicates(),
    "sort_indices": lambda S, rng: (setattr(S, "has_sorted_indices", False), S.sort_indices()),
    "prune": lambda S, rng: S.prune(),
    "check_format": lambda S, rng: S.check_format(),
}
OPERATIONS = {
    "A @ x": lambda A, B: A @ np.ones(SIZE),
    "A.T @ X": lambda A, B: A.T @ np.ones((SIZE, 5)),
    "A + B": lambda A, B: A + B,
    "A * B": lambda A, B: A * B,
    "A + A.T": lambda A, B: A + A.T,
    "A @ B": lambda A, B: A @ B,
    "masked": lambda A, B: sa.matmul(A, B.T, mask=A),
    "A + dense": lambda A, B: A + np.ones((SIZE, SIZE)),
    "todense": lambda A, B: A.todense(),
    "max": lambda A, B: A.max(axis=1),
    "argmin": lambda A, B: A.argmin(axis=1),
    "slices": lambda A, B: A[2:20, 5:17],
    "backward": lambda A, B: A[::-1, ::-2],
    "lists": lambda A, B: A[[3, 1, 3]][:, [5, 2, 9]],
    "cells": lambda A, B: A[[3, 1], [2, 2]],
    "reshape": lambda A, B: A.reshape(SIZE // 2, -1),
    "hstack": lambda A, B: sa.hstack([A, B]),
    "vstack": lambda A, B: sa.vstack([A, B]),
    "triu": lambda A, B: sa.triu(A),
    "prune": lambda A, B: A.prune(),
    "topk": lambda A, B: A.stored.topk(3, axis=1),
    "softmax": lambda A, B: A.stored.softmax(axis=1),
    "diagonal": lambda A, B: A.diagonal(),
    "kron": lambda A, B: sa.kron(A, B[:2]),
    **{
        format: lambda A, B, format=format: A.asformat(format)
        for format in (
            "csc",
            "dcsr",
            "coo",
            sa.bsr(3, 4),
            "(i, j) -> (i : compressed, j : dense)",
            *(f"(i, j) -> (i : dense, j : {level}[4])" for level in ("ell", "columns", "diagonals")),
            "(i, j) -> (i : dense, j floordiv 3 : dense, j mod 3 : structured[3, 3])",
        )
    },
}


def edited(rng, format):
    dense = (rng.random((SIZE, SIZE)) < rng.choice([0.1, 0.5, 1])) * 1.0
    source = sp.bsr_array(dense, blocksize=(2, 2)) if format == "bsr" else sp.coo_array(dense).asformat(format)
    source.sum_duplicates()
    array = sa.asarray(source, copy=False)
    for name in rng.choice(list(EDITS), 4):
        # Not every format has every method.
        with suppress(AttributeError, NotImplementedError, TypeError), warnings.catch_warnings(action="ignore"):
            EDITS[name](source, rng)
    return array


def compute_after_edits(format, names):
    """The values may be anything. The checked mode raises if a kernel leaves its buffers."""
    rng = np.random.default_rng(0)
    pairs = [(edited(rng, format), edited(rng, format)) for _ in range(60)]
    for name in names:
        for pair in pairs:
            assert_safe_to_read(OPERATIONS[name](*pair))
