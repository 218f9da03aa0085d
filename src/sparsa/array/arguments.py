"""Checks the arguments that many operations share: axes, `dtype`, `format` and `out`."""

import operator
from collections.abc import Iterable

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from sparsa.array.annotations import ArrayLike, Operand, Result
from sparsa.array.sparse_array import SparseArray
from sparsa.array.tracing.traced import Traced
from sparsa.array.tracing.writes import assign, store
from sparsa.errors import ArgumentError, AxisError, OperandTypeError, ShapeError
from sparsa.formats.encoding import Encoding
from sparsa.formats.names import resolve_format
from sparsa.graph.kind import checked_dtype

type Axes = int | Iterable[int] | None
type Out = np.ndarray | None


def integer(value: ArrayLike, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise OperandTypeError(f"{what} must be an integer, not {value!r}") from None


def normalized_axes(axis: Axes, ndim: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(ndim))
    if type(axis) is int and -ndim <= axis < ndim:
        return (axis % ndim,)
    given = [integer(one, "an axis") for one in (axis if isinstance(axis, Iterable) else (axis,))]
    try:
        return normalize_axis_tuple(given, ndim)
    except ValueError as error:
        raise AxisError(str(error)) from None


def one_axis(axis: int, ndim: int) -> int:
    return normalized_axes(integer(axis, "the axis"), ndim)[0]


def optional_dtype(dtype: DTypeLike | None) -> np.dtype | None:
    return None if dtype is None else checked_dtype(np.dtype(dtype))


def optional_format(format: str | None, rank: int) -> Encoding | None:
    return None if format is None else resolve_format(format, rank)


def format_for(out: np.ndarray | None, format: str | None) -> str | None:
    if out is None:
        return format
    if format not in (None, "dense"):
        raise ArgumentError(f"out takes a dense result, so the format cannot be {format!r}")
    return "dense"


def deliver(result: Operand, out: np.ndarray | Traced | None) -> Result:
    """Copies a finished result to `out`, which may therefore overlap an operand."""
    if out is None:
        return result
    if not (out._is_ndarray if isinstance(out, Traced) else isinstance(out, np.ndarray)):
        raise OperandTypeError(f"out must be an ndarray, not {type(out).__name__}; a sparse array's structure is fixed")
    memory = out._memory if isinstance(out, Traced) else out
    if memory is not None and not memory.flags.writeable:
        raise ArgumentError("out is read-only")
    if out.shape != result.shape:
        raise ShapeError(f"out has the shape {out.shape}, and the result has {result.shape}")
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise OperandTypeError(f"a result of dtype {result.dtype} cannot be written to out of dtype {out.dtype}")
    dense = result.todense() if isinstance(result, SparseArray | Traced) else result  # pyright: ignore
    if isinstance(out, Traced):
        assign(out, dense)
    elif isinstance(dense, Traced):
        store(dense._trace, out, ..., dense)
    else:
        np.copyto(out, dense)
    return out
