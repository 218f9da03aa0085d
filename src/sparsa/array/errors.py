"""The exceptions that only array operations raise."""

from sparsa.errors import SparsaError


class IndexingError(SparsaError, IndexError):
    """An index is out of bounds or malformed."""


class ScalarOverflowError(SparsaError, OverflowError):
    """A Python integer does not fit the dtype of the array beside it."""
