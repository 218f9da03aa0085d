"""SciPy's sparse arrays, in and out. SciPy is imported only by `to_scipy`."""

import re
import sys
from collections.abc import Callable
from functools import cache
from types import FrameType
from typing import Any

import numpy as np

from sparsa.array.construction.assembling import checked_shape, from_buffers, from_triplets, index_dtype
from sparsa.array.construction.validation import index_array
from sparsa.array.ops.conversion import convert, copied, has_format
from sparsa.array.ownership import Loan
from sparsa.array.sparse_array import SparseArray
from sparsa.errors import FormatError, ShapeError, StructureError
from sparsa.formats.names import bsr, format_name, resolve_format
from sparsa.graph.kind import Kind
from sparsa.graph.nests import accumulator
from sparsa.runtime.extras import require

_OPERATOR = re.compile("__(add|sub|mul|matmul|truediv|eq|ne|lt|le|gt|ge)__")


def read_scipy(source: Any, dtype: np.dtype | None = None, format: str | None = None) -> Loan:
    shape, name = checked_shape(source.shape), source.format
    if name not in ("coo", "csr", "csc", "bsr"):
        _check_lengths(source)
        return Loan(read_scipy(source.tocoo(), dtype, format or ("csr" if len(shape) == 2 else "coo")).array, ())
    values = np.asarray(source.data)
    if name == "coo" and format is not None and not resolve_format(format, len(shape)).is_dense:
        rows = [index_array(row, "SciPy's indices") for row in source.coords]
        return Loan(from_triplets(rows, values, shape, format, dtype), ())
    if name == "coo":
        given = list(source.coords)
        levels = [np.array([0, len(values)], given[0].dtype), *given]
    else:
        given = levels = [source.indptr, source.indices]
        name = bsr(*source.blocksize) if name == "bsr" else name if len(shape) == 2 else "csf"
    levels = [index_array(level, "SciPy's indices") for level in levels]
    array = from_buffers(resolve_format(name, len(shape)), shape, levels, values.reshape(-1), dtype)
    return Loan(array, [*given, values])


def _check_lengths(source: Any) -> None:
    """SciPy's own conversions trust these, and would read or leave uninitialized memory."""
    if source.format == "dia" and len(source.offsets) != len(source.data):
        raise StructureError(f"the DIA array has {len(source.offsets)} offsets and {len(source.data)} rows of data")
    if source.format == "lil":
        lengths = list(map(len, source.rows))
        if len(lengths) != source.shape[0] or lengths != list(map(len, source.data)):
            raise StructureError("a LIL array needs a list of columns for each row, and one value for each column")


def to_scipy(array: SparseArray) -> Any:
    """A SciPy sparse array with buffers of its own, in this format or the nearest that SciPy has."""
    scipy_sparse = require("scipy.sparse")
    if array.fill_value:
        raise FormatError(f"SciPy's sparse arrays have no fill value, and this array's is {array.fill_value}")
    if not array.ndim:
        raise ShapeError("SciPy has no sparse array of 0 dimensions")
    name = _nearest_format(array._kind)
    encoding = resolve_format(name, array.ndim)
    source = array if has_format(array, encoding) else convert(array, encoding)
    *indices, values = source._buffers
    index = np.dtype(index_dtype(max(len(values), *array.shape)))
    indices = [copied(x if x.dtype == index else x.view(f"u{x.itemsize}"), index) for x in indices]
    # SciPy has no half-precision kernels; float32 holds those values exactly.
    dtype = accumulator(array.dtype)
    if dtype != values.dtype or source is array or np.may_share_memory(values, array._buffers[-1]):
        values = copied(values, dtype)
    if name == "coo":
        matrix = scipy_sparse.coo_array((values, tuple(indices[1:])), shape=array.shape)
    else:
        blocks = [level.modulus for level in encoding.levels if level.modulus]
        constructor = getattr(scipy_sparse, f"{name[:3]}_array")
        matrix = constructor((values.reshape(-1, *blocks), indices[1], indices[0]), shape=array.shape)
    matrix.has_canonical_format = True
    return matrix


@cache
def _nearest_format(kind: Kind) -> str:
    assert kind.encoding is not None
    name = format_name(kind.encoding.with_widths(0, 0))
    if name in ("csr", "csc") or (name.startswith("bsr") and not kind.is_ragged):
        return name
    return "csr" if kind.ndim == 2 and kind.encoding.levels[0].type.full and not kind.is_hypersparse else "coo"


def yielding_to_operators(refuse: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """An `__array__` that lets `S @ A`, `S + A` and the like reach our reflected operators, and else calls `refuse`.

    SciPy's operators heed neither `__array_priority__` nor `__array_ufunc__`. They call `np.asanyarray` on the right
    operand, and give it its turn only if that makes an object scalar. Anyone else who got such a scalar would compute
    nonsense with it, and NumPy does not say who is asking. Only the callers' frames do.
    """

    def __array__(self: object, dtype: object = None, copy: bool | None = None) -> np.ndarray:
        return np.empty((), object) if _is_in_an_operator(sys._getframe(1)) else refuse(self)

    return __array__


def _is_in_an_operator(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_globals.get("__name__", "").startswith("scipy.sparse._"):
        if _OPERATOR.fullmatch(frame.f_code.co_name):
            return True
        frame = frame.f_back
    return False
