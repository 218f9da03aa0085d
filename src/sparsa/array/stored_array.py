"""The old names of `sparse_array`."""

from sparsa.array.sparse_array import SparseArray, checked_fill, make_array, with_fill

StoredArray = SparseArray

__all__ = ["StoredArray", "checked_fill", "make_array", "with_fill"]
