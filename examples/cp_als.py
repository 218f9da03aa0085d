"""The CP decomposition of a sparse tensor by alternating least squares."""

import numpy as np

import sparsa as sa


def cp_als(T, factors, sweeps):
    U, V, W = factors
    for _ in range(sweeps):
        U = sa.einsum("ijk,jr,kr->ir", T, V, W, format="dense") @ np.linalg.inv((V.T @ V) * (W.T @ W))
        V = sa.einsum("ijk,ir,kr->jr", T, U, W, format="dense") @ np.linalg.inv((U.T @ U) * (W.T @ W))
        W = sa.einsum("ijk,ir,jr->kr", T, U, V, format="dense") @ np.linalg.inv((U.T @ U) * (V.T @ V))
    return U, V, W


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    T = sa.random((300, 200, 100), 0.01, rng=rng)
    U, V, W = cp_als(T, [rng.random((size, 16)) for size in T.shape], sweeps=10)
    print("share of the squared norm explained:", sa.einsum("ijk,ir,jr,kr", T, U, V, W) / (T * T).sum())
