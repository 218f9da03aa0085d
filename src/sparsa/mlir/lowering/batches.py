"""The old home of `emit.batches`."""

from sparsa.emit.batches import batch_sizes, by_batch, values_in_use

__all__ = ["batch_sizes", "by_batch", "values_in_use"]
