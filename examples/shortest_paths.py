"""Shortest paths by Bellman-Ford over the min-plus semiring. Only vertices that improved are relaxed."""

import numpy as np

import sparsa as sa


@sa.jit
def relax(frontier, graph, best):
    offers = sa.matmul(frontier, graph, semiring="min_plus", format="dense")
    return sa.asarray(np.where(offers < best, offers, np.inf), fill_value=np.inf), np.minimum(offers, best)


def distances(graph, source):
    frontier = sa.from_coords([[source]], 0.0, graph.shape[:1], "csf", fill_value=np.inf)
    best = frontier.todense()
    while frontier.nnz:
        frontier, best = relax(frontier, graph, best)
    return best


if __name__ == "__main__":
    found = distances(sa.random((100_000, 100_000), nnz=500_000, rng=0), 0)
    print("farthest reachable vertex:", found[np.isfinite(found)].max())
