"""Questions that indexing, updating and joining ask of their arguments, with one answer inside and outside `jit`."""

from typing import TypeGuard

import numpy as np

from sparsa.array.annotations import ArrayLike, Operand, Result, Sparse
from sparsa.array.execution import is_sparse
from sparsa.array.sparse_array import SparseArray
from sparsa.array.tracing.trace import active
from sparsa.array.tracing.traced import concrete


def known(value: ArrayLike) -> Result:
    """`concrete` of a value, or of each value in nested lists, tuples and slices."""
    if active.get() is not None:
        if type(value) in (list, tuple):
            return type(value)(map(known, value))
        if type(value) is slice:
            return slice(concrete(value.start), concrete(value.stop), concrete(value.step))
    return concrete(value)


def known_dense(value: ArrayLike) -> Result:
    """As `known`, but a sparse array becomes an ndarray."""
    value = known(value)
    return value.todense() if isinstance(value, SparseArray) else value


def has_absent_cells(array: Operand) -> TypeGuard[Sparse]:
    """Whether the array has a format that can leave cells to its fill value."""
    return not isinstance(array, np.ndarray) and is_sparse(array) and not array._encoding.is_dense


def is_fill_of(array: Operand, value: ArrayLike) -> bool:
    """Whether the array is sparse, and holds this value where it has no entry."""
    return has_absent_cells(array) and bool(is_same(array.fill_value, value))


def is_same(values: ArrayLike, scalar: ArrayLike) -> Result:
    """Where values equal a scalar, with NaN equal to NaN."""
    return values == scalar if scalar == scalar else np.isnan(values)
