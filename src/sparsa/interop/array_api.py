"""The array API standard's namespace for `SparseArray`.

A result whose levels are all dense is an ndarray, so every function takes those too. Sorting and
searching are left out, since their results are dense.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array import api
from sparsa.array.annotations import ArrayLike, Result
from sparsa.errors import ArgumentError, ShapeError

__array_api_version__ = "2024.12"

# NumPy's functions follow the standard, and hand a sparse array to Sparsa.
_FROM_NUMPY = """
    e inf nan newaxis pi bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128
    __array_namespace_info__ can_cast isdtype result_type broadcast_shapes
    abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_invert bitwise_left_shift bitwise_or
    bitwise_right_shift bitwise_xor ceil clip conj copysign cos cosh divide equal exp expm1 floor floor_divide greater
    greater_equal hypot imag isfinite isinf isnan less less_equal log log1p log2 log10 logaddexp logical_and logical_not
    logical_or logical_xor maximum minimum multiply negative nextafter not_equal positive pow real reciprocal remainder
    round sign signbit sin sinh sqrt square subtract tan tanh trunc
    matmul matrix_transpose tensordot tril triu take nonzero where argmax argmin count_nonzero
    broadcast_to concat expand_dims flip moveaxis permute_dims squeeze stack unstack roll repeat tile diff
    all any max mean min prod std sum var
""".split()
_BEYOND_THE_STANDARD = """
    concatenate transpose swapaxes ravel einsum isclose nan_to_num pad cumsum cumprod
    nansum nanprod nanmean nanvar nanstd nanmin nanmax nanargmin nanargmax
""".split()
"""xarray looks these up in an array's namespace too."""
globals().update({name: getattr(np, name) for name in (*_FROM_NUMPY, *_BEYOND_THE_STANDARD)})


def _on_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def checked(*args: Any, device: str | None = None, **kwargs: Any) -> Result:
        if device not in (None, "cpu"):
            raise ArgumentError(f"the device must be 'cpu', not {device!r}")
        return function(*args, **kwargs)

    return checked


@_on_cpu
def asarray(obj: ArrayLike, /, dtype: DTypeLike | None = None, *, copy: bool | None = None) -> Result:
    """As `sparsa.asarray`, but scalars and ndarrays are left dense."""
    if isinstance(obj, np.ndarray) or np.isscalar(obj):
        return np.asarray(obj, dtype, copy=copy)
    return api.asarray(obj, dtype=dtype, copy=copy)


@_on_cpu
def zeros(shape: int | Sequence[int], *, dtype: DTypeLike | None = None) -> Result:
    """An array with no stored entries."""
    return api.full(shape, 0.0, dtype)


@_on_cpu
def ones(shape: int | Sequence[int], *, dtype: DTypeLike | None = None) -> Result:
    """An array with no stored entries and the fill value 1."""
    return api.full(shape, 1.0, dtype)


@_on_cpu
def eye(n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: DTypeLike | None = None) -> Result:
    """A matrix with ones on diagonal `k`."""
    return api.eye(n_rows, n_cols, k, np.dtype(dtype))


empty, full, astype = zeros, _on_cpu(api.full), _on_cpu(np.astype)
empty_like, full_like, ones_like, zeros_like = map(_on_cpu, (np.empty_like, np.full_like, np.ones_like, np.zeros_like))


def finfo(type: Any, /) -> np.finfo:
    """The limits of a floating-point type, or of an array's."""
    return np.finfo(np.result_type(type))


def iinfo(type: Any, /) -> np.iinfo:
    """The limits of an integer type, or of an array's."""
    return np.iinfo(np.result_type(type))


def reshape(x: ArrayLike, /, shape: Sequence[int], *, copy: bool | None = None) -> Result:
    """The same entries in another shape."""
    if copy is False and isinstance(x, api.SparseArray) and tuple(shape) != x.shape:
        raise ArgumentError("copy=False, but reshaping a sparse array takes a copy")
    return (x.copy() if copy else x).reshape(shape)


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Result:
    """The dot products along an axis, with the first operand conjugated."""
    x1, x2 = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
    if x1.shape[-1] != x2.shape[-1]:
        raise ShapeError(f"vecdot: the vectors have {x1.shape[-1]} and {x2.shape[-1]} entries")
    return api.einsum("...i,...i->...", np.conj(x1) if np.iscomplexobj(x1) else x1, x2)


def broadcast_arrays(*arrays: ArrayLike) -> list[Result]:
    """The arrays, each in the shape that they broadcast to."""
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    return [np.broadcast_to(x, shape) for x in arrays]


class UniqueCounts(NamedTuple):
    """Distinct values, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray


def unique_counts(x: ArrayLike, /) -> UniqueCounts:
    """The distinct values with their counts, absent entries included. A NaN fill value is listed once."""
    x = api.asarray(x, "coo")
    absent = x.size - x.nnz
    listed = np.append(x.values, x.fill_value) if absent else x.values
    values, places, counts = np.unique(listed, return_inverse=True, return_counts=True, equal_nan=False)
    if absent:
        counts[places[-1]] += absent - 1
    return UniqueCounts(values, counts)


def unique_values(x: ArrayLike, /) -> np.ndarray:
    """The distinct values, those of absent entries included."""
    return unique_counts(x).values
