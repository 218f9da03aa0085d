"""`array.stored`: reductions and rankings that see the stored entries alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.arguments import Axes, integer, one_axis
from sparsa.array.execution import evaluate
from sparsa.array.ops.elementwise import in_dtype, pointwise
from sparsa.array.ops.entries import values_of, with_values
from sparsa.array.ops.folds import Over, count_stored, fill_of, mean_dtype, over_stored, precise, sum_dtype, total_dtype
from sparsa.errors import ArgumentError, OperandTypeError
from sparsa.graph import expressions as ex
from sparsa.graph.nests import Loops, accumulator, converted
from sparsa.graph.nodes import Node, derived
from sparsa.graph.operations import TopK
from sparsa.graph.result_format import unblocked


def _extreme(name: str, node: Node, over: Over) -> Node:
    extreme = over_stored(node, over, lambda _, value: value, name)
    if extreme.is_sparse:
        return replace(extreme, fill=node.fill)
    operands = [count_stored(node, over), extreme, fill_of(node)]
    return pointwise(lambda count, x, fill: ex.where(ex.cast(count, ex.BOOL), x, fill), operands)


def _total(node: Node, over: Over, dtype: np.dtype) -> Node:
    return over_stored(node, over, lambda _, value: ex.cast(value, dtype))


def _describe_reduction(parameters: tuple[str, Over], node: Node) -> Node:
    name, over = parameters
    if name == "count":
        return count_stored(node, over)
    if name in ("minimum", "maximum"):
        return _extreme(name, node, over)
    if name == "sum":
        dtype = sum_dtype(node.dtype)
        result = _total(node, over, total_dtype(dtype))
    else:
        dtype, operands = mean_dtype(node.dtype), [_total(node, over, precise(node.dtype)), count_stored(node, over)]
        result = pointwise(lambda total, count: ex.apply("divide", total, ex.cast(count, total.dtype)), operands)
    return in_dtype(result, dtype)


def _describe_softmax(over: Over, node: Node) -> Node:
    dtype = mean_dtype(node.dtype)

    def with_reduced(entries: Node, fibers: Node, function: Callable[..., ex.Expression]) -> Node:
        loops, labels = Loops(), range(node.ndim)
        entry = loops.stored(entries, labels)
        reduced = loops.lookup(fibers, over.labels(node.ndim))
        return loops.finish(ex.at(entry, function(ex.filled(entry), ex.filled(reduced))), labels)

    scores = in_dtype(node, accumulator(dtype))
    maxima = over_stored(scores, over, lambda _, x: x, "maximum")
    weights = with_reduced(scores, maxima, lambda x, largest: ex.apply("exp", ex.apply("subtract", x, largest)))
    totals = in_dtype(_total(weights, over, total_dtype(dtype)), weights.dtype)
    result = with_reduced(weights, totals, lambda x, total: ex.apply("divide", x, total))
    return in_dtype(result, dtype)


def _describe_topk(parameters: tuple[int, bool], node: Node, k: Node) -> Node:
    axis, largest = parameters
    own = unblocked(node.encoding, node.shape)
    encoding = unblocked(own, node.shape, [*(dim for dim in own.dim_order if dim != axis), axis])
    # Unlike a conversion, this keeps the zeros of a format whose levels are all dense.
    loops, format = Loops(), encoding.with_widths(0, 0)
    source = node if node.encoding == encoding else loops.finish(loops.stored(node), fill=node.fill, format=format)
    op = TopK(largest, is_unsigned=node.dtype.kind in "bu")
    result = derived(op, [source, k], node.shape, node.dtype, source.encoding, node.fill)
    return result if encoding == own else converted(result, own.with_widths(0, 0))


class StoredEntries:
    """What `array.stored` gives: operations that see the stored entries alone, stored zeros included."""

    __slots__ = ("_array",)

    def __init__(self, array: ArrayLike) -> None:
        self._array = array

    def _reduce(self, name: str, axis: Axes, keepdims: bool) -> Result:
        return evaluate(_describe_reduction, (name, Over.of(axis, self._array.ndim, keepdims)), self._array)

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Result:
        """The sum of the stored values."""
        return self._reduce("sum", axis, keepdims)

    def mean(self, axis: Axes = None, keepdims: bool = False) -> Result:
        """The mean of the stored values; NaN where there is none."""
        return self._reduce("mean", axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> Result:
        """The least stored value; the fill value where there is none."""
        return self._reduce("minimum", axis, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = False) -> Result:
        """The greatest stored value; the fill value where there is none."""
        return self._reduce("maximum", axis, keepdims)

    def count(self, axis: Axes = None, keepdims: bool = False) -> Result:
        """The number of stored entries."""
        return self._reduce("count", axis, keepdims)

    def map(self, function: Callable[[Result], ArrayLike]) -> Result:
        """The same pattern and fill value, with an elementwise function applied to the vector of stored values."""
        values = values_of(self._array)
        if isinstance(values, np.ndarray):
            values.flags.writeable = False
        return with_values(self._array, function(values))

    def softmax(self, axis: Axes = -1) -> Result:
        """The softmax of the stored values along an axis. Absent entries get no weight, and stay absent."""
        self._refuse_complex("softmax")
        return evaluate(_describe_softmax, Over.of(axis, self._array.ndim, keepdims=True), self._array)

    def topk(self, k: int, axis: int = -1, largest: bool = True) -> Result:
        """The array with only the `k` largest, or smallest, stored entries of each fiber along an axis.

        Of equal values, the lower coordinate is kept. NaN counts as larger than any number.
        """
        self._refuse_complex("topk")
        if integer(k, "k") < 0:
            raise ArgumentError(f"topk needs k of 0 or more, not {k}")
        parameters = one_axis(axis, self._array.ndim), bool(largest)
        return evaluate(_describe_topk, parameters, self._array, np.asarray(min(k, 1 << 62), np.int64))

    def _refuse_complex(self, name: str) -> None:
        if self._array.dtype.kind == "c":
            raise OperandTypeError(f"{name} needs real values, not {self._array.dtype}")
