"""Breadth-first search. The frontier is a sparse vector, so a level costs the edges that leave it."""

import numpy as np

import sparsa as sa


def levels(graph, source):
    """The number of edges from the source to each vertex, or -1."""
    level, is_new = np.full(graph.shape[0], -1), np.ones(graph.shape[0], bool)
    frontier, depth = sa.from_coords([[source]], True, level.shape, "csf"), 0
    while frontier.nnz:
        reached = frontier.nonzero()[0]
        level[reached], is_new[reached] = depth, False
        if frontier.nnz * 100 < len(level):
            frontier = sa.matmul(frontier, graph, semiring="or_and", mask=is_new)
        else:  # So many edges leave the frontier that a sweep over all vertices is cheap beside them.
            frontier = sa.asarray(sa.matmul(frontier, graph, semiring="or_and", format="dense") & is_new)
        depth += 1
    return level


if __name__ == "__main__":
    graph = sa.random((100_000, 100_000), nnz=500_000, rng=0, values=np.ones)
    print("vertices unreached, and at each level:", np.bincount(levels(graph, 0) + 1))
