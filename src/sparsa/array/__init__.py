"""Sparse arrays. This layer describes computations; it has no loops over entries."""
