"""PageRank by power iteration. Pages without links hand their rank to all."""

import numpy as np

import sparsa as sa


@sa.jit
def step(incoming, rank, share):
    passed = incoming @ (rank * share)
    new = passed + (1 - passed.sum()) / len(rank)
    return new, abs(new - rank).sum()


def pagerank(links, damping=0.85, tolerance=1e-10):
    degrees = links.sum(axis=1)
    share = np.divide(damping, degrees, out=np.zeros(len(degrees)), where=degrees > 0)
    incoming, rank, change = links.T.asformat("csr"), np.full(len(share), 1 / len(share)), np.inf
    while change > tolerance:
        rank, change = step(incoming, rank, share)
    return rank


if __name__ == "__main__":
    links = sa.random((100_000, 100_000), nnz=1_000_000, rng=0, values=np.ones)
    print("top pages:", np.argsort(-pagerank(links))[:5])
