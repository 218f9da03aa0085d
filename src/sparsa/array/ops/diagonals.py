"""Diagonals and triangles."""

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.arguments import integer, one_axis, optional_format
from sparsa.array.execution import as_operand, evaluate
from sparsa.array.ops.elementwise import is_plain_sparse
from sparsa.array.ops.manipulation import pad
from sparsa.array.ops.reductions import sum
from sparsa.errors import AxisError, ShapeError
from sparsa.formats.names import resolve_format
from sparsa.graph import expressions as ex
from sparsa.graph.nests import Loops
from sparsa.graph.nodes import Node, derived
from sparsa.graph.operations import Diagonal
from sparsa.graph.result_format import sized

__all__ = ["diag", "diagonal", "trace", "tril", "triu"]


def _describe_diagonal(axes: tuple[int, int], node: Node) -> Node:
    labels = ["diagonal" if dim in axes else dim for dim in range(node.ndim)]
    result = [*(dim for dim in range(node.ndim) if dim not in axes), "diagonal"]
    loops = Loops()
    diagonal = loops.finish(loops.stored(node, labels), result, fill=node.fill)
    if diagonal.is_sparse or node.fill is None:
        return diagonal
    loops = Loops()
    return loops.finish(loops.value(node, labels), result)


def diagonal(array: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Result:
    """The entries at `(i, i + offset)` of two axes, along a new last axis."""
    array, offset = as_operand(array), integer(offset, "the offset")
    axes = one_axis(axis1, array.ndim), one_axis(axis2, array.ndim)
    if axes[0] == axes[1]:
        raise AxisError("a diagonal needs two different axes")
    if not offset and array.shape[axes[0]] == array.shape[axes[1]]:
        return evaluate(_describe_diagonal, axes, array)
    starts = dict(zip(axes, (max(-offset, 0), max(offset, 0))))
    length = max(min(array.shape[axis] - start for axis, start in starts.items()), 0)
    square = array[
        tuple(slice(starts[dim], starts[dim] + length) if dim in starts else slice(None) for dim in range(array.ndim))
    ]
    return evaluate(_describe_diagonal, axes, square)


def trace(array: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None) -> Result:
    """The sum along a diagonal."""
    return sum(diagonal(array, offset, axis1, axis2), -1, dtype)


def diag(array: ArrayLike, k: int = 0) -> Result:
    """Diagonal `k` of a matrix, or the sparse matrix that has a vector as its diagonal `k`."""
    array, k = as_operand(array), integer(k, "k")
    if array.ndim == 2:
        return diagonal(array, k)
    if array.ndim != 1:
        raise ShapeError(f"diag takes a vector or a matrix, not an array of shape {array.shape}")
    square = evaluate(_describe_spreading, None, array)
    return pad(square, [(max(-k, 0), max(k, 0)), (max(k, 0), max(-k, 0))])


def _describe_spreading(_: None, node: Node) -> Node:
    loops, size = Loops(), node.shape[0]
    value = loops.nonzero(node)
    vector = loops.finish(value if is_plain_sparse(node) else ex.select(value, value), format=resolve_format("csf", 1))
    encoding = resolve_format("coo" if node.kind.is_hypersparse else "csr", 2)
    return derived(Diagonal(), [vector], (size, size), node.dtype, sized(encoding, (size,), [vector.kind]))


def _describe_triangle(parameters: tuple[str, str | None], node: Node, offset: Node) -> Node:
    comparison, format = parameters
    if node.ndim < 2:
        raise ShapeError(f"a triangle needs two dimensions, and the array has {node.ndim}")
    loops = Loops()
    value = loops.nonzero(node)
    is_kept = ex.test(comparison, ex.apply("subtract", loops.index(-1), loops.index(-2)), loops.value(offset))
    return loops.finish(ex.select(is_kept, value), format=optional_format(format, node.ndim))


def tril(array: ArrayLike, k: int = 0, format: str | None = None) -> Result:
    """The entries on and below diagonal `k` of the last two axes."""
    offset = np.asarray(integer(k, "k"), np.int64)
    return evaluate(_describe_triangle, ("less_equal", format), as_operand(array), offset)


def triu(array: ArrayLike, k: int = 0, format: str | None = None) -> Result:
    """The entries on and above diagonal `k` of the last two axes."""
    offset = np.asarray(integer(k, "k"), np.int64)
    return evaluate(_describe_triangle, ("greater_equal", format), as_operand(array), offset)
