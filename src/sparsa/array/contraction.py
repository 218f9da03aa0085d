"""Sums of products: `einsum`, `matmul` and `sum`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from sparsa.array.einsum_syntax import parse_subscripts
from sparsa.array.execution import Operand, Operation, as_operand, evaluate
from sparsa.array.indexed import Labels, accumulator, describe_indexed
from sparsa.array.kind import checked_dtype
from sparsa.array.program import apply, cast, operand
from sparsa.errors import ArgumentError, AxisError, OperandTypeError, ShapeError


def _sum_of_products(
    operands: Sequence[Operand], labels: Sequence[Labels], result: Labels, dtype: np.dtype | None, format: str | None
) -> Operation:
    dtype = checked_dtype(np.result_type(*(array.dtype for array in operands)) if dtype is None else dtype)
    is_summed = any(label not in result for own in labels for label in own)
    working = accumulator(dtype) if is_summed else dtype
    factors = [cast(cast(operand(number, array.dtype), dtype), working) for number, array in enumerate(operands)]
    body = reduce(lambda left, right: apply("multiply", left, right), factors)
    if format is not None and not is_summed and all(isinstance(array, np.ndarray) for array in operands):
        body = apply("nonzero", body)
    return describe_indexed(operands, labels, result, body, dtype, format)


def _describe_einsum(parameters: tuple[str, np.dtype | None, str | None], *operands: Operand) -> Operation:
    subscripts, dtype, format = parameters
    labels, result = parse_subscripts(subscripts, [array.ndim for array in operands])
    return _sum_of_products(operands, labels, result, dtype, format)


def einsum(
    subscripts: str,
    *operands: Any,
    format: str | None = None,
    out: np.ndarray | None = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """NumPy's `einsum` over sparse and dense operands, as one loop nest over their stored entries.

    `format` overrides the result's format. `out` is an ndarray to write a dense result to.
    """
    if not isinstance(subscripts, str):
        raise OperandTypeError(f"einsum takes its subscripts as a string, not {type(subscripts).__name__}")
    parameters = (subscripts, None if dtype is None else np.dtype(dtype), _format_for(out, format))
    return deliver(evaluate(_describe_einsum, parameters, *map(as_operand, operands)), out)


def describe_matmul(format: str | None, left: Operand, right: Operand) -> Operation:
    if not left.ndim or not right.ndim:
        raise ShapeError("matmul takes no operand of 0 dimensions; use *")
    inner = left.shape[-1], right.shape[-min(right.ndim, 2)]
    if inner[0] != inner[1]:
        raise ShapeError(
            f"matmul: the shapes {left.shape} and {right.shape} do not match: {inner[0]} is not {inner[1]}"
        )
    rows, columns = ["row"] * (left.ndim > 1), ["column"] * (right.ndim > 1)
    labels = [[*range(2 - left.ndim, 0), *rows, "inner"], [*range(2 - right.ndim, 0), "inner", *columns]]
    result = [*range(2 - max(left.ndim, right.ndim), 0), *rows, *columns]
    return _sum_of_products((left, right), labels, result, None, format)


def matmul(left: Any, right: Any, *, format: str | None = None, out: np.ndarray | None = None) -> Any:
    """The matrix product, batched as NumPy's is. `format` and `out` are as in `einsum`."""
    return deliver(evaluate(describe_matmul, _format_for(out, format), as_operand(left), as_operand(right)), out)


def normalized_axes(axis: int | Sequence[int] | None, ndim: int) -> tuple[int, ...]:
    try:
        return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)  # pyright: ignore
    except ValueError as error:
        raise AxisError(str(error)) from None


def describe_sum(parameters: tuple[Any, np.dtype | None, bool, str | None], array: Operand) -> Operation:
    axis, dtype, keepdims, format = parameters
    axes = normalized_axes(axis, array.ndim)
    if dtype is None:
        dtype = np.dtype({"b": np.int64, "i": np.int64, "u": np.uint64}.get(array.dtype.kind, array.dtype))
    result = [None if dim in axes else dim for dim in range(array.ndim) if keepdims or dim not in axes]
    return _sum_of_products([array], [range(array.ndim)], result, dtype, format)


def sum(
    array: Any,
    axis: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    keepdims: bool = False,
) -> Any:
    """The sum over some axes, or over all."""
    axis = tuple(axis) if isinstance(axis, list) else axis
    parameters = (
        axis,
        None if dtype is None else np.dtype(dtype),
        keepdims,
        None if out is None else _format_for(out, None),
    )
    return deliver(evaluate(describe_sum, parameters, as_operand(array)), out)


def _format_for(out: np.ndarray | None, format: str | None) -> str | None:
    if out is None:
        return format
    if not isinstance(out, np.ndarray):
        raise OperandTypeError(f"out must be an ndarray, not {type(out).__name__}; a sparse array's structure is fixed")
    if format not in (None, "dense"):
        raise ArgumentError(f"out takes a dense result, so the format cannot be {format!r}")
    if not out.flags.writeable:
        raise ArgumentError("out is read-only")
    return "dense"


def deliver(result: Any, out: np.ndarray | None) -> Any:
    """Copies a finished result to `out`, which may therefore overlap an operand."""
    if out is None:
        return result
    if out.shape != result.shape:
        raise ShapeError(f"out has the shape {out.shape}, and the result has {result.shape}")
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise OperandTypeError(f"a result of dtype {result.dtype} cannot be written to out of dtype {out.dtype}")
    np.copyto(out, result)
    return out
