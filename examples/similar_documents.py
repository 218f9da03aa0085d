"""Each document's ten nearest by the cosine of TF-IDF. One row of similarities is held at a time."""

import numpy as np

import sparsa as sa


@sa.jit
def similar_documents(counts):
    weights = counts * (np.log((1 + counts.shape[0]) / (1 + counts.stored.count(axis=0))) + 1)
    unit = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    return (unit @ unit.T).stored.topk(10, axis=1)


if __name__ == "__main__":
    counts = sa.random((5_000, 8_000), 0.01, dtype=np.int32, rng=0)
    print("nearest to document 0:", similar_documents(counts)[0].nonzero()[0])
