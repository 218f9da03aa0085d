"""Operations on the stored entries alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from sparsa.array import expressions as ex
from sparsa.array.arguments import Axes, integer, normalized_axes, one_axis
from sparsa.array.conversion import convert
from sparsa.array.elementwise import describe_cast, in_dtype, pointwise
from sparsa.array.execution import Traced, as_operand, evaluate, is_sparse
from sparsa.array.folds import Over, count_stored, fill_of, mean_dtype, over_stored, precise, sum_dtype, total_dtype
from sparsa.array.graph import Node, constant, derived
from sparsa.array.kind import kind_of
from sparsa.array.nests import Loops, accumulator, converted, rearranged, walkable
from sparsa.array.reductions import count_nonzero
from sparsa.array.result_format import unblocked
from sparsa.array.stored_array import StoredArray, checked_fill, make_array
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError
from sparsa.formats.names import resolve_format
from sparsa.formats.selectors import Selector

__all__ = ["find", "nonzero", "prune"]


class EntryCount:
    """Under jit, the length of an array's values. It is known only when the kernel runs."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EntryCount)

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "nnz"

    def _refuse(self, *_: object) -> NoReturn:
        raise OperandTypeError(
            "under jit, the number of stored values is not known; use .stored or elementwise functions"
        )

    __index__ = __float__ = __mul__ = __rmul__ = __lt__ = __gt__ = _refuse


def _describe_values(_: None, node: Node) -> Node:
    source = _unpadded(node)
    return Node("values", (), (source,), (EntryCount(),), kind_of(None, node.dtype, 1))  # pyright: ignore


def _unpadded(node: Node) -> Node:
    return rearranged(node) if node.encoding.is_padded else node


def values_of(array: Any) -> Any:
    if isinstance(array, Traced):
        return evaluate(_describe_values, None, array)
    encoding = array._encoding
    return (convert(array, encoding.unpadded()) if encoding.is_padded else array)._fields[-1].view()


def _describe_with_values(_: None, node: Node, values: Node, fill: Node | None = None) -> Node:
    source = _unpadded(node)
    if fill is None and node.fill is not None:
        fill = describe_cast(values.dtype, node.fill)
    result = derived("with_values", (), [source, values], node.shape, values.dtype, source.encoding, fill)
    # Copying clears the cells past the edge of the last blocks.
    return converted(result, source.encoding) if source.kind.is_ragged else result


def with_values(array: Any, values: Any) -> Any:
    """The same pattern and fill value with other stored values, in the order of `values`."""
    values = as_operand(values)
    if is_sparse(values) or values.ndim != 1:
        raise ShapeError(f"with_values takes a dense vector, not an array of shape {values.shape}")
    if isinstance(values, Traced) or isinstance(array, Traced) or array._kind.has_padding:
        return evaluate(_describe_with_values, None, array, values)
    if len(values) != len(array._fields[-1]):
        raise ShapeError(f"the array stores {len(array._fields[-1])} values, and {len(values)} are given")
    kind = kind_of(array._encoding, values.dtype, array.shape, len(values))
    fill = checked_fill(array.fill_value, values.dtype) if array._signature.is_filled else 0
    return make_array(kind, (*array._fields[:-1], np.require(values, requirements=["C", "A"]).view()), fill)


def _describe_pattern(_: None, node: Node) -> Node:
    loops = Loops()
    return loops.finish(ex.at(loops.stored(node), ex.literal(True, ex.BOOL)))


def pattern(array: Any) -> Any:
    return evaluate(_describe_pattern, None, array)


def _describe_pruning(_: None, node: Node, *tolerance: Node) -> Node:
    loops = Loops()
    entry, fill = loops.stored(node), loops.value(fill_of(node))
    is_dropped = ex.same(ex.filled(entry), fill)
    for limit in tolerance:
        gap = ex.apply("subtract", *(ex.cast(x, precise(node.dtype)) for x in (ex.filled(entry), fill)))
        is_dropped = ex.apply(
            "bitwise_or", is_dropped, ex.test("less_equal", ("absolute", ex.FLOAT64, gap), loops.value(limit))
        )
    return loops.finish(ex.select(ex.apply("invert", is_dropped), entry), fill=node.fill)


def prune(array: Any, tolerance: float = 0) -> Any:
    """The array without the stored entries that equal the fill value, or lie within `tolerance` of it."""
    return evaluate(_describe_pruning, None, as_operand(array), *[np.asarray(float(tolerance))] * bool(tolerance))


def _describe_listing(_: None, node: Node) -> Node:
    is_in_order = node.encoding.dim_order == tuple(range(node.ndim))
    source = walkable(node) if is_in_order else rearranged(node, range(node.ndim))
    listed = resolve_format("coo", node.ndim).with_widths(64, 64)
    operands = source, constant([0], ex.INT64)
    return derived("gather", (int(Selector.WHOLE),) * node.ndim, operands, node.shape, node.dtype, listed)


def coordinates(array: Any) -> tuple[np.ndarray, ...]:
    """The coordinates of the stored entries in row-major order, one vector a dimension, and then their values."""
    return evaluate(_describe_listing, None, array)._buffers[1:]


def find(array: Any) -> tuple[np.ndarray, ...]:
    """The coordinates of the nonzero values in row-major order, one vector a dimension, and then those values."""
    array = as_operand(array)
    if isinstance(array, Traced):
        raise OperandTypeError("under jit, nonzero and find are not supported: the result's shape would depend on data")
    if not array.ndim:
        raise ShapeError("an array of 0 dimensions has no coordinates")
    if not isinstance(array, StoredArray) or not array._kind.is_sparse or array._signature.is_filled:
        # With a nonzero fill value, the result is itself as large as the dense array.
        dense = convert(array, None) if isinstance(array, StoredArray) else array
        places = np.nonzero(dense)
        return *places, dense[places]
    columns = coordinates(array)
    if count_nonzero(columns[-1]) == len(columns[-1]):
        return columns
    kept = np.flatnonzero(columns[-1])
    return tuple(column[kept] for column in columns)


def nonzero(array: Any) -> tuple[np.ndarray, ...]:
    """The coordinates of the nonzero values in row-major order, one vector a dimension."""
    if isinstance(array, np.ndarray):
        return np.nonzero(array)
    return find(array)[:-1]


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
        result = _total(node, over, total_dtype(node, over, dtype))
    else:
        dtype, operands = mean_dtype(node.dtype), [_total(node, over, precise(node.dtype)), count_stored(node, over)]
        result = pointwise(lambda total, count: ex.apply("divide", total, ex.cast(count, total[1])), operands)
    return in_dtype(result, dtype)


def _describe_softmax(axes: tuple[int, ...], node: Node) -> Node:
    dtype, over = mean_dtype(node.dtype), Over(axes, keepdims=True)

    def with_reduced(entries: Node, name: str, function: Callable[..., ex.Expression]) -> Node:
        loops, labels = Loops(), range(node.ndim)
        entry = loops.stored(entries, labels)
        reduced = loops.lookup(over_stored(entries, over, lambda _, x: x, name), over.labels(node.ndim))
        return loops.finish(ex.at(entry, function(ex.filled(entry), ex.filled(reduced))), labels)

    scores = in_dtype(node, accumulator(dtype))
    weights = with_reduced(scores, "maximum", lambda x, largest: ex.apply("exp", ex.apply("subtract", x, largest)))
    result = with_reduced(weights, "add", lambda x, total: ex.apply("divide", x, total))
    return in_dtype(result, dtype)


def _describe_topk(parameters: tuple[int, bool], node: Node, k: Node) -> Node:
    axis, largest = parameters
    own = unblocked(node.encoding, node.shape)
    encoding = unblocked(own, node.shape, [*(dim for dim in own.dim_order if dim != axis), axis])
    source = node if node.encoding == encoding else converted(node, encoding.with_widths(0, 0))
    detail = (int(largest), int(node.dtype.kind in "bu"))
    result = derived("topk", detail, [source, k], node.shape, node.dtype, source.encoding, node.fill)
    return result if encoding == own else converted(result, own.with_widths(0, 0))


class Stored:
    """What `array.stored` gives: operations that see the stored entries alone, stored zeros included."""

    __slots__ = ("_array",)

    def __init__(self, array: Any) -> None:
        self._array = array

    def _reduce(self, name: str, axis: Axes, keepdims: bool) -> Any:
        over = Over(tuple(sorted(normalized_axes(axis, self._array.ndim))), bool(keepdims))
        return evaluate(_describe_reduction, (name, over), self._array)

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Any:
        """The sum of the stored values."""
        return self._reduce("sum", axis, keepdims)

    def mean(self, axis: Axes = None, keepdims: bool = False) -> Any:
        """The mean of the stored values; NaN where there is none."""
        return self._reduce("mean", axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> Any:
        """The least stored value; the fill value where there is none."""
        return self._reduce("minimum", axis, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = False) -> Any:
        """The greatest stored value; the fill value where there is none."""
        return self._reduce("maximum", axis, keepdims)

    def count(self, axis: Axes = None, keepdims: bool = False) -> Any:
        """The number of stored entries."""
        return self._reduce("count", axis, keepdims)

    def map(self, function: Callable[[Any], Any]) -> Any:
        """The same pattern and fill value, with an elementwise function applied to the vector of stored values."""
        values = values_of(self._array)
        if isinstance(values, np.ndarray):
            values.flags.writeable = False
        return with_values(self._array, function(values))

    def softmax(self, axis: Axes = -1) -> Any:
        """The softmax of the stored values along an axis. Absent entries get no weight, and stay absent."""
        self._refuse_complex("softmax")
        return evaluate(_describe_softmax, tuple(sorted(normalized_axes(axis, self._array.ndim))), self._array)

    def topk(self, k: int, axis: int = -1, largest: bool = True) -> Any:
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
