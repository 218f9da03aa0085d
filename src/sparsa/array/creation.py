"""`asarray`: a sparse array from whatever the user has."""

from __future__ import annotations

import typing
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.conversion import convert, has_format
from sparsa.array.execution import as_operand
from sparsa.array.kind import checked_dtype
from sparsa.array.scipy_bridge import from_scipy, is_scipy
from sparsa.array.stored_array import StoredArray, make_array
from sparsa.errors import ArgumentError
from sparsa.formats.names import resolve_format

if TYPE_CHECKING:
    from sparsa.array.sparse_array import SparseArray


def asarray(
    obj: Any, format: str | None = None, dtype: DTypeLike | None = None, copy: bool | None = None
) -> SparseArray:
    """A sparse array from a Sparsa, SciPy or NumPy array, or from nested lists.

    A sparse source keeps its format unless `format` is given; a dense one becomes CSR at rank 2 and
    CSF otherwise. `copy=None` shares buffers where it can, `True` never does, and `False` does or raises.
    """
    wanted = None if dtype is None else checked_dtype(np.dtype(dtype))
    if is_scipy(obj):
        obj, copy = from_scipy(obj, copy, format), False if copy is False else None
    source: Any = obj if isinstance(obj, StoredArray | np.ndarray) else np.asarray(obj, wanted)
    source = as_operand(source)
    if isinstance(source, StoredArray):
        encoding = source._encoding if format is None else resolve_format(format, source.ndim)
        if has_format(source, encoding) and (wanted is None or wanted == source.dtype):
            return (
                make_array(source._kind, (*source.shape, *(x.copy() for x in source._buffers)))
                if copy
                else typing.cast("SparseArray", source)
            )
    else:
        encoding = resolve_format(format or ("csr" if source.ndim == 2 else "csf"), source.ndim)
    if copy is False:
        raise ArgumentError("copy=False, but changing the format or dtype takes a copy")
    return convert(source, encoding, wanted)
