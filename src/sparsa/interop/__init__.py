"""SciPy aside, the libraries that Sparsa works with. None of them is imported before it is used."""

from __future__ import annotations

from typing import Any

import numpy as np

from sparsa.array import foreign
from sparsa.array.api import SparseArray
from sparsa.errors import ArgumentError


def _shared_as_asked(array: Any, source_values: Any, copy: bool | None) -> Any:
    if not isinstance(array, SparseArray):
        return array
    is_shared = isinstance(source_values, np.ndarray) and np.may_share_memory(array.values, source_values)
    if copy is False and array.nnz and not is_shared:
        raise ArgumentError("copy=False, but the entries are unsorted, duplicated or in a layout that takes a copy")
    return array.copy() if copy else array


def _read_pydata(source: Any, copy: bool | None) -> Any:
    from sparsa.interop.pydata import from_pydata

    return _shared_as_asked(from_pydata(source), source.data, copy)


def _read_torch(tensor: Any, copy: bool | None) -> Any:
    from sparsa.interop.pytorch import from_torch, stored_values

    return _shared_as_asked(from_torch(tensor), stored_values(tensor), copy)


foreign.register("sparse", _read_pydata)
foreign.register("torch", _read_torch)
