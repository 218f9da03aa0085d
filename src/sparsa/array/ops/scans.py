"""Running sums and products. An entry changes all the cells after it, so their results are dense."""

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.arguments import Out, deliver, one_axis, optional_dtype
from sparsa.array.execution import as_operand, evaluate
from sparsa.array.ops.elementwise import ufunc_expression
from sparsa.array.ops.shaping import ravel
from sparsa.formats.encoding import row_major
from sparsa.graph import expressions as ex
from sparsa.graph.nests import Loops
from sparsa.graph.nodes import Node, derived
from sparsa.graph.operations import Scan

__all__ = ["cumprod", "cumsum"]


def _describe_scan(parameters: tuple[np.ufunc, int, np.dtype | None], node: Node) -> Node:
    """The entries are written to the result, which is then scanned in place."""
    ufunc, axis, dtype = parameters
    dtype = ufunc.accumulate(np.zeros(1, node.dtype if dtype is None else dtype), dtype=dtype).dtype
    loops = Loops()
    cells = loops.finish(ex.cast(loops.value(node), dtype), format=row_major(node.ndim))
    combine = ufunc_expression(ufunc, ex.Load(dtype, 0), ex.Load(dtype, 1))
    return derived(Scan(axis, combine), [cells], node.shape, dtype, None)


def accumulate(ufunc: np.ufunc, array: ArrayLike, axis: int | None = 0, dtype: DTypeLike | None = None) -> Result:
    array = ravel(array) if axis is None else as_operand(array)
    return evaluate(_describe_scan, (ufunc, one_axis(axis or 0, array.ndim), optional_dtype(dtype)), array)


def cumsum(array: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Out = None) -> Result:
    """The running sums along an axis, or over the flattened array, as an ndarray."""
    return deliver(accumulate(np.add, array, axis, dtype), out)


def cumprod(array: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Out = None) -> Result:
    """The running products along an axis, or over the flattened array, as an ndarray."""
    return deliver(accumulate(np.multiply, array, axis, dtype), out)
