"""SciPy's sparse arrays, in and out. SciPy is imported only by `to_scipy`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from sparsa.array.assembling import checked_shape, from_buffers, from_coords
from sparsa.array.conversion import convert, has_format
from sparsa.array.foreign import register
from sparsa.array.kind import INT32_LIMIT
from sparsa.array.stored_array import StoredArray
from sparsa.errors import FormatError, ShapeError
from sparsa.formats.names import bsr, format_name, resolve_format
from sparsa.formats.validation import index_array
from sparsa.runtime.extras import require

if TYPE_CHECKING:
    from sparsa.array.sparse_array import SparseArray


def from_scipy(source: Any, copy: bool | None, format: str | None = None) -> SparseArray:
    """`format` is where the caller is heading; unsorted triplets go straight there."""
    shape, name = checked_shape(source.shape), source.format
    if name == "coo" and format is not None and copy is not False:
        return from_coords(source.coords, source.data, shape, format)
    if name == "coo":
        levels = [np.array([0, len(source.data)], source.coords[0].dtype), *source.coords]
    elif name in ("csr", "csc", "bsr"):
        levels = [source.indptr, source.indices]
        name = bsr(*source.blocksize) if name == "bsr" else name if len(shape) == 2 else "csf"
    else:
        return from_scipy(
            source.tocoo(), False if copy is False else None, format or ("csr" if len(shape) == 2 else "coo")
        )
    levels = [index_array(level, "SciPy's indices") for level in levels]
    return from_buffers(resolve_format(name, len(shape)), shape, levels, source.data.reshape(-1), copy)


register("scipy.sparse", from_scipy)


def to_scipy(array: StoredArray) -> Any:
    scipy_sparse = require("scipy.sparse")
    if array.fill_value:
        raise FormatError(f"SciPy's sparse arrays have no fill value, and this array's is {array.fill_value}")
    if not array.ndim:
        raise ShapeError("SciPy has no sparse array of 0 dimensions")
    name = format_name(array._encoding.with_widths(0, 0))
    if name not in ("csr", "csc") and (not name.startswith("bsr") or array._kind.is_ragged):
        name = (
            "csr"
            if array.ndim == 2 and array._encoding.levels[0].type.full and not array._kind.is_hypersparse
            else "coo"
        )
    encoding = resolve_format(name, array.ndim)
    # SciPy has no half-precision kernels; float32 holds those values exactly.
    dtype = np.dtype(np.float32) if array.dtype.name in ("float16", "bfloat16") else array.dtype
    source = array if has_format(array, encoding) else convert(array, encoding)
    *indices, values = source._buffers
    index_type = np.int64 if max(len(values), *array.shape) > INT32_LIMIT else np.int32
    indices = [buffer.view(f"u{buffer.itemsize}").astype(index_type) for buffer in indices]
    values = values.astype(dtype, copy=source is array)
    if name == "coo":
        return scipy_sparse.coo_array((values, tuple(indices[1:])), shape=array.shape)
    blocks = [level.modulus for level in encoding.levels if level.modulus]
    constructor = getattr(scipy_sparse, f"{name[:3]}_array")
    return constructor((values.reshape(-1, *blocks), indices[1], indices[0]), shape=array.shape)
