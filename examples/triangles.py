"""Counts the triangles of an undirected graph. L @ L is never formed."""

import numpy as np

import sparsa as sa


@sa.jit
def triangles(graph):
    L = sa.tril(graph, -1)
    return ((L @ L) * L).sum()


if __name__ == "__main__":
    edges = sa.random((20_000, 20_000), nnz=400_000, rng=0, values=np.ones)
    print("triangles:", triangles(((edges + edges.T) > 0).astype(np.int64)))
