"""Sparse arrays from whatever the user has, and from nothing."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.arguments import optional_dtype
from sparsa.array.construction.assembling import checked_shape, without_entries
from sparsa.array.execution import Traced, as_operand, is_sparse
from sparsa.array.foreign import check_array_like, reader_for
from sparsa.array.ops.conversion import convert, has_format
from sparsa.array.ops.elementwise import astype
from sparsa.array.ops.shaping import broadcast_to
from sparsa.array.ownership import Loan
from sparsa.array.sparse_array import SparseArray, checked_fill, with_fill
from sparsa.errors import ArgumentError, ShapeError
from sparsa.formats.encoding import Encoding
from sparsa.formats.names import resolve_format
from sparsa.graph.kind import INT32_LIMIT

__all__ = ["asarray", "full", "full_like", "ones_like", "zeros", "zeros_like"]

type ShapeLike = int | Iterable[int]


def default_format(shape: tuple[int, ...]) -> str:
    return "csr" if len(shape) == 2 and shape[0] <= INT32_LIMIT else "csf"


def _from_lists(obj: ArrayLike, dtype: np.dtype | None) -> np.ndarray:
    check_array_like(obj)
    try:
        return np.asarray(obj, dtype)
    except ValueError as error:
        raise ArgumentError(f"{error} For coordinates use from_coords, and for index buffers assemble.") from None


def asarray(
    obj: ArrayLike,
    format: str | None = None,
    dtype: DTypeLike | None = None,
    copy: bool | None = None,
    fill_value: ArrayLike = None,
) -> SparseArray:
    """A sparse array from a Sparsa, SciPy, pydata/sparse, PyTorch or NumPy array, a NetworkX graph, or nested lists.

    A sparse source keeps its format unless `format` is given; a dense one becomes CSR at rank 2 and CSF otherwise.
    `copy=None` copies what the caller could still change, `True` copies everything, and `False` shares or raises.
    `fill_value` is what a dense source's dropped cells hold, or a sparse source's absent ones from now on.
    """
    wanted = optional_dtype(dtype)
    if (read := reader_for(obj)) is not None:
        source, memory = read(obj, wanted, format if copy is not False and fill_value is None else None)
        return Loan(_converted(as_operand(source), format, wanted, fill_value, copy), memory).kept(copy)
    source = as_operand(obj if isinstance(obj, SparseArray | Traced | np.ndarray) else _from_lists(obj, wanted))
    array = _converted(source, format, wanted, fill_value, copy)
    if copy and isinstance(source, SparseArray):
        return Loan(array, source._buffers).kept(copy)
    return array.copy() if copy and array is source else array


def _converted(
    source: ArrayLike, format: str | None, dtype: np.dtype | None, fill_value: ArrayLike, copy: bool | None
) -> Result:
    """The result of `asarray`, which may still share the buffers of a sparse source."""
    wanted: np.dtype = dtype or source.dtype
    if is_sparse(source):
        source = source if fill_value is None else with_fill(source, fill_value)
        encoding = source._encoding if format is None else resolve_format(format, source.ndim)
        if has_format(source, encoding) and wanted == source.dtype:
            return source
    else:
        encoding = resolve_format(format or default_format(source.shape), source.ndim)
    if copy is False:
        raise ArgumentError("copy=False, but changing the format or dtype takes a copy")
    has_fill = fill_value is not None and not is_sparse(source)
    return convert(source, encoding, wanted, *([checked_fill(fill_value, wanted)] if has_fill else []))


def full(
    shape: ShapeLike, fill_value: ArrayLike, dtype: DTypeLike | None = None, format: str | None = None
) -> SparseArray:
    """An array with no stored entries and this fill value. It is CSR at rank 2 if that is affordable, and else CSF."""
    sizes = checked_shape(shape)
    return _full(sizes, np.asarray(fill_value, dtype), resolve_format(format or default_format(sizes), len(sizes)))


def _full(shape: tuple[int, ...], value: np.ndarray, encoding: Encoding) -> SparseArray:
    if value.ndim:
        raise ShapeError(f"the fill value must be a scalar, not an array of shape {value.shape}")
    return without_entries(encoding, shape, as_operand(value)) if shape else asarray(value)


def zeros(shape: ShapeLike, dtype: DTypeLike = np.float64, format: str | None = None) -> SparseArray:
    """An array with no stored entries."""
    return full(shape, 0, dtype, format)


def full_like(
    array: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
) -> Result:
    """As `full`, with the shape, dtype and format of an array unless they are given."""
    array = as_operand(array)
    sizes = array.shape if shape is None else checked_shape(shape)
    dtype = np.dtype(array.dtype if dtype is None else dtype)
    if isinstance(array, Traced) and not is_sparse(array):
        value = astype(fill_value, dtype) if isinstance(fill_value, Traced) else np.asarray(fill_value, dtype)
        return broadcast_to(array._trace.lift(value), sizes)
    value = np.asarray(fill_value).astype(dtype)
    if not is_sparse(array) or len(sizes) != array.ndim or array._encoding.is_padded:
        return full(sizes, value)
    return _full(sizes, value, array._encoding if sizes == array.shape else array._encoding.with_widths(0, 0))


def zeros_like(array: ArrayLike, *args: Any, **kwargs: Any) -> Result:
    """As `full_like` with the fill value 0."""
    return full_like(array, 0, *args, **kwargs)


def ones_like(array: ArrayLike, *args: Any, **kwargs: Any) -> Result:
    """As `full_like` with the fill value 1."""
    return full_like(array, 1, *args, **kwargs)
