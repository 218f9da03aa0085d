"""Attention over the edges of a graph. The scores of all pairs, Q @ K.T, are never formed."""

import numpy as np

import sparsa as sa


@sa.jit
def attention(A, Q, K, V):
    return (A * (Q @ K.T)).stored.softmax(axis=1) @ V


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    graph = sa.random((50_000, 50_000), nnz=500_000, dtype=np.float32, rng=rng)
    Q, K, V = rng.standard_normal((3, 50_000, 64), np.float32)
    print(attention.explain(graph, Q, K, V))
    print("result:", attention(graph, Q, K, V).shape)
