"""PageRank on a matrix that is larger than the memory limit of each Dask worker.

The workers are processes on this machine. With `Client(address)`, the same code runs on a cluster.
"""

import argparse
import itertools

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import sparsa as sa

DAMPING = 0.85


def links_from(first, count, pages, degree):
    """The rows of `count` pages of a random web. Pages with low numbers are linked to most."""
    rng = np.random.default_rng(first)
    # Sums of positive gaps are sorted and distinct, so `assemble` has nothing to sort.
    weights = np.arange(1, degree + 1)
    targets = rng.integers(1, (pages - 1) * weights // weights.sum(), (count, degree), np.int32, endpoint=True)
    targets.cumsum(axis=1, out=targets)
    positions = np.arange(count + 1, dtype=np.int32) * degree
    return sa.assemble([positions, targets.ravel()], rng.random(targets.size), shape=(count, pages), format="csr")


def random_web(pages, degree, chunks):
    """A Dask array of link weights. Each chunk is made by the worker that keeps it."""
    bounds = np.linspace(0, pages, chunks + 1, dtype=int).tolist()
    meta = sa.asarray(np.empty((0, 0)))
    return da.concatenate(
        [
            da.from_delayed(
                dask.delayed(links_from)(first, end - first, pages, degree), (end - first, pages), meta=meta
            )
            for first, end in itertools.pairwise(bounds)
        ]
    )


def pagerank(links, tolerance=1e-6):
    """Only vectors pass between the processes."""
    pages = links.shape[0]
    outgoing = links.sum(axis=1).compute()
    share = np.divide(DAMPING, outgoing, out=np.zeros(pages), where=outgoing > 0)
    rank, change = np.full(pages, 1 / pages), np.inf
    while change > tolerance:
        followed = (da.from_array(rank * share, links.chunks[:1]) @ links).compute()
        following = followed + (1 - followed.sum()) / pages
        rank, change = following, np.abs(following - rank).sum()
    return rank


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=200_000)
    parser.add_argument("--degree", type=int, default=300, help="links on each page")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--memory-limit", type=int, default=600, help="of each worker, in MB")
    given = parser.parse_args()
    limit = given.memory_limit * 10**6
    with (
        LocalCluster(
            n_workers=given.workers, threads_per_worker=1, memory_limit=limit, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        links = random_web(given.pages, given.degree, chunks=8 * given.workers).persist()
        wait(links)
        size = links.map_blocks(lambda chunk: np.array([[chunk.nbytes]]), chunks=(1, 1), dtype=int).sum().compute()
        print(f"the matrix takes {size / 1e6:,.0f} MB, and a worker may use {given.memory_limit:,} MB")
        rank = pagerank(links)
    for page in np.argsort(-rank)[:5]:
        print(f"page {page}: {rank[page]:.3e}")


if __name__ == "__main__":
    main()
