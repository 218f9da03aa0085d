"""Vector and matrix norms."""

import numpy as np

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.arguments import Axes, normalized_axes
from sparsa.array.execution import as_operand, evaluate
from sparsa.array.ops.elementwise import describe_ufunc, in_dtype
from sparsa.array.ops.folds import Over, extreme, mean_dtype, reduced
from sparsa.errors import ArgumentError
from sparsa.graph.expressions import BOOL, FLOAT64
from sparsa.graph.nodes import Node, constant

__all__ = ["norm"]


def _describe_norm(parameters: tuple[float | str | None, Axes, bool], node: Node) -> Node:
    order, axis, keepdims = parameters
    axes = normalized_axes(axis, node.ndim)
    over, sizes = Over(axes, keepdims), describe_ufunc(np.absolute, in_dtype(node, mean_dtype(node.dtype)))
    dtype = sizes.dtype
    if order is None or order == ("fro" if len(axes) == 2 else 2):
        squares = describe_ufunc(np.square, in_dtype(sizes if node.dtype.kind == "c" else node, FLOAT64))
        return in_dtype(describe_ufunc(np.sqrt, reduced(squares, over, "add", FLOAT64)), dtype)
    if len(axes) == 2 and order in (1, -1, np.inf, -np.inf):
        sums = reduced(sizes, Over((axes[order not in (1, -1)],), True), "add", FLOAT64)
        return in_dtype(extreme("max" if order > 0 else "min", sums, over), dtype)
    if len(axes) != 1 or isinstance(order, str):
        raise ArgumentError(f"the norm of order {order!r} over {len(axes)} axes is not supported")
    if order in (np.inf, -np.inf):
        return extreme("max" if order > 0 else "min", sizes, over)
    if order in (0, 1):
        return in_dtype(reduced(in_dtype(sizes, FLOAT64 if order else BOOL), over, "add", FLOAT64), dtype)
    powers = describe_ufunc(np.power, sizes, constant(order, FLOAT64))
    return in_dtype(describe_ufunc(np.power, reduced(powers, over, "add", FLOAT64), constant(1 / order)), dtype)


def norm(array: ArrayLike, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False) -> Result:
    """A vector or matrix norm, as `numpy.linalg.norm`. Those that need singular values are not supported."""
    array = as_operand(array)
    return evaluate(
        _describe_norm, (ord, axis if axis is None else normalized_axes(axis, array.ndim), bool(keepdims)), array
    )
