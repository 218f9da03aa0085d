"""PageRank by power iteration. Pages without links hand their rank to all."""

import numpy as np

import sparsa as sa


@sa.jit
def step(shares, rank):
    passed = shares @ rank
    new = passed + (1 - passed.sum()) / len(rank)
    return new, abs(new - rank).sum()


def pagerank(links, damping=0.85, tolerance=1e-10):
    shares = (links / (links.sum(axis=1, keepdims=True) / damping)).T.asformat("csr")
    rank, change = np.full(links.shape[0], 1 / links.shape[0]), np.inf
    while change > tolerance:
        rank, change = step(shares, rank)
    return rank


if __name__ == "__main__":
    links = sa.random((100_000, 100_000), nnz=1_000_000, rng=0, values=np.ones)
    print("top pages:", np.argsort(-pagerank(links))[:5])
