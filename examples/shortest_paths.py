"""Shortest paths by Bellman-Ford over the min-plus semiring. Only vertices that improved are relaxed."""

import numpy as np

import sparsa as sa


@sa.jit
def improvements(frontier, graph, best):
    offers = sa.matmul(frontier, graph, semiring="min_plus")
    return sa.where(offers.pattern & (offers < best), offers, np.inf).prune()


def distances(graph, source):
    best = np.full(graph.shape[0], np.inf)
    frontier = sa.from_coords([[source]], 0.0, best.shape, "csf", fill_value=np.inf)
    while frontier.nnz:
        (_, reached), lengths = frontier.disassemble()
        best[reached] = lengths
        frontier = improvements(frontier, graph, best)
    return best


if __name__ == "__main__":
    found = distances(sa.random((100_000, 100_000), nnz=500_000, rng=0), 0)
    print("farthest reachable vertex:", found[np.isfinite(found)].max())
