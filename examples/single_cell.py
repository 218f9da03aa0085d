"""Normalises counts of cells by genes, takes log1p, and finds each gene's variance."""

import numpy as np

import sparsa as sa


@sa.jit
def gene_variances(counts):
    return np.log1p(counts * (1e4 / counts.sum(axis=1, keepdims=True))).var(axis=0)


if __name__ == "__main__":
    counts = sa.random((10_000, 2_000), 0.05, dtype=np.int32, rng=0)
    print("most variable genes:", np.argsort(-gene_variances(counts))[:5])
