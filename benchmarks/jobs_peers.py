"""The jobs of `examples/` in other libraries. Each function takes a job's inputs, and gives the call to time."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph, linalg


def scipy_attention(A, Q, K, V):
    lengths = np.diff(A.indptr)
    rows, starts = np.repeat(np.arange(A.shape[0]), lengths), A.indptr[:-1][lengths > 0]
    lengths = lengths[lengths > 0]

    def run():
        scores = A.data * np.einsum("ek,ek->e", Q[rows], K[A.indices])
        weights = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), lengths))
        weights /= np.repeat(np.add.reduceat(weights, starts), lengths)
        return sp.csr_array((weights, A.indices, A.indptr), A.shape) @ V

    return run


def torch_attention(A, Q, K, V):
    import torch

    offsets, columns, values, Q, K, V = map(torch.from_numpy, (A.indptr, A.indices, A.data, Q, K, V))
    graph, lengths = torch.sparse_csr_tensor(offsets, columns, values, A.shape), offsets.diff()

    def run():
        scores = torch.sparse.sampled_addmm(graph, Q, K.T, beta=0).values() * values
        largest = torch.segment_reduce(scores, "max", offsets=offsets)
        weights = torch.sparse_csr_tensor(
            offsets, columns, (scores - largest.repeat_interleave(lengths)).exp(), A.shape
        )
        totals = torch.segment_reduce(weights.values(), "sum", offsets=offsets).clamp(min=1)
        return ((weights @ V) / totals[:, None]).numpy()

    return run


def scipy_single_cell(X):
    def run():
        data = np.log1p(X.data * np.repeat(1e4 / np.maximum(X.sum(axis=1), 1), np.diff(X.indptr)))
        mean, square = (np.bincount(X.indices, x, X.shape[1]) / X.shape[0] for x in (data, data * data))
        return square - mean * mean

    return run


def scipy_similar_documents(X):
    def run():
        idf = np.log((1 + X.shape[0]) / (1 + np.bincount(X.indices, minlength=X.shape[1]))) + 1
        unit = sp.csr_array((X.data * idf[X.indices], X.indices, X.indptr), X.shape)
        unit.data /= np.repeat(linalg.norm(unit, axis=1), np.diff(X.indptr))
        columns, best = unit.T.tocsr(), []
        for start in range(0, X.shape[0], 256):
            block = (unit[start : start + 256] @ columns).toarray()
            best.append(np.take_along_axis(block, np.argpartition(block, -10)[:, -10:], 1))
        return np.concatenate(best).sum(axis=1)

    return run


def scipy_cp_als(T, factors, sweeps):
    entries = np.arange(T.nnz)
    adders = [sp.csr_array((T.data, (row, entries)), (size, T.nnz)) for row, size in zip(T.coords, T.shape)]

    def run():
        own = list(factors)
        for mode in [0, 1, 2] * sweeps:
            (X, x), (Y, y) = ((own[other], T.coords[other]) for other in range(3) if other != mode)
            own[mode] = adders[mode] @ (X[x] * Y[y]) @ np.linalg.inv((X.T @ X) * (Y.T @ Y))
        return own[0]

    return run


def _power_iteration(multiply, degrees):
    share = np.divide(0.85, degrees, out=np.zeros(len(degrees)), where=degrees > 0)
    rank, change = np.full(len(share), 1 / len(share)), np.inf
    while change > 1e-10:
        new = multiply(rank * share)
        new += (1 - new.sum()) / len(new)
        rank, change = new, abs(new - rank).sum()
    return rank


def _torch_product(A):
    import torch

    matrix = torch.sparse_csr_tensor(*map(torch.from_numpy, (A.indptr, A.indices, A.data)), A.shape)
    return lambda x: (matrix @ torch.from_numpy(x)).numpy()


def scipy_pagerank(A):
    return lambda: _power_iteration(A.T.tocsr().dot, A.sum(axis=1))


def torch_pagerank(A):
    return lambda: _power_iteration(_torch_product(A.T.tocsr()), A.sum(axis=1))


def scipy_conjugate_gradients(A, b):
    return lambda: linalg.cg(A, b, rtol=1e-8)[0]


def torch_conjugate_gradients(A, b):
    operator = linalg.LinearOperator(A.shape, _torch_product(A), dtype=A.dtype)
    return lambda: linalg.cg(operator, b, rtol=1e-8)[0]


def scipy_breadth_first(A):
    def run():
        order, parents = csgraph.breadth_first_order(A, 0)
        # Pointer doubling turns parents into depths in a few vector steps.
        level, parents = (parents >= 0).astype(np.int64), np.maximum(parents, 0)
        while parents.any():
            level, parents = level + level[parents], parents[parents]
        result = np.full(len(level), -1)
        result[order] = level[order]
        return result

    return run


def graphblas_breadth_first(A):
    import graphblas as gb

    graph = gb.io.from_scipy_sparse(A)

    def run():
        level, frontier, depth = gb.Vector(int, A.shape[0]), gb.Vector.from_coo([0], True, size=A.shape[0]), 0
        while frontier.nvals:
            level(frontier.S) << depth
            frontier(~level.S, replace=True) << gb.semiring.any_pair[bool](frontier @ graph)
            depth += 1
        return level.to_dense(-1)

    return run


def scipy_shortest_paths(A):
    return lambda: csgraph.dijkstra(A, indices=0)


def graphblas_shortest_paths(A):
    import graphblas as gb

    graph = gb.io.from_scipy_sparse(A)

    def run():
        best = gb.Vector.from_dense(np.full(A.shape[0], np.inf))
        frontier = gb.Vector.from_coo([0], 0.0, size=A.shape[0])
        while frontier.nvals:
            best(gb.binary.min) << frontier
            offers = gb.semiring.min_plus(frontier @ graph).new()
            frontier = offers.dup(mask=offers.ewise_mult(best, gb.binary.lt).new().V)
        return best.to_dense()

    return run


def scipy_triangles(A):
    def run():
        L = sp.tril(A, -1, "csr")
        return ((L @ L) * L).sum()

    return run


def graphblas_triangles(A):
    import graphblas as gb

    graph = gb.io.from_scipy_sparse(A)

    def run():
        L = gb.select.tril(graph, -1).new()
        return gb.semiring.plus_pair(L @ L).new(mask=L.S).reduce_scalar().new().get(0)

    return run
