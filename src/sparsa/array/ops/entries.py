"""An array's entries: their values, their pattern and their coordinates."""

import numpy as np

from sparsa.array.annotations import ArrayLike, Operand, Result, Sparse
from sparsa.array.borrowing import borrow
from sparsa.array.execution import Traced, as_operand, evaluate, is_sparse
from sparsa.array.ops.conversion import convert, copied
from sparsa.array.ops.elementwise import describe_cast
from sparsa.array.ops.folds import fill_of, precise
from sparsa.array.ops.reductions import count_nonzero
from sparsa.array.ownership import Loan, memory_of, read_only
from sparsa.array.sparse_array import SparseArray, checked_fill, make_array
from sparsa.array.tracing.traced import concrete
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError
from sparsa.formats.encoding import row_major
from sparsa.formats.names import resolve_format
from sparsa.formats.selectors import Selector
from sparsa.graph import expressions as ex
from sparsa.graph.kind import kind_of
from sparsa.graph.nests import Loops, converted, rearranged, walkable
from sparsa.graph.nodes import Node, constant, derived
from sparsa.graph.operations import Gather, Values, WithValues

__all__ = ["find", "nonzero", "prune"]


def _describe_values(count: int, node: Node) -> Node:
    return Node(Values(), (_unpadded(node),), (count,), kind_of(None, node.dtype, 1))


def _unpadded(node: Node) -> Node:
    return rearranged(node) if node.encoding.is_padded else node


def without_padding(array: SparseArray) -> Result:
    return convert(array, array._encoding.unpadded()) if array._encoding.is_padded else array


def _value_count(array: SparseArray) -> int:
    """The length of `values`, which lacks the padding of slices and has the cells past the edge of the last blocks."""
    if array._encoding.is_padded and not array._kind.is_ragged:
        return int(array.stored.count())
    return len(without_padding(array)._fields[-1])


def values_of(array: ArrayLike) -> Result:
    if isinstance(array, Traced):
        return evaluate(_describe_values, _value_count(concrete(array)), array)
    return read_only(without_padding(array)._fields[-1])


def _describe_with_values(copies: bool, node: Node, values: Node) -> Node:
    source, fill = _unpadded(node), node.fill and describe_cast(values.dtype, node.fill)
    if copies and not source.kind.is_ragged:
        # Fusion joins this to the loop that computes the values, if nothing else reads them.
        values = converted(values, row_major(1))
    result = derived(WithValues(), [source, values], node.shape, values.dtype, source.encoding, fill)
    # Copying clears the cells past the edge of the last blocks.
    return converted(result, source.encoding) if source.kind.is_ragged else result


def with_values(array: Sparse, values: Operand, *, copy: bool | None = None) -> Result:
    """The same pattern and fill value with other stored values, in the order of `values`.

    `copy` is as for `asarray`, and concerns the values alone.
    """
    if isinstance(values, Traced) or isinstance(array, Traced):
        return evaluate(_describe_with_values, True, array, _checked_values(concrete(array), values))
    source, memory = borrow(values)
    given = _checked_values(array, source)
    if array._kind.is_ragged:
        if copy is False:
            raise ArgumentError("copy=False, but clearing the cells past the edge of the last blocks takes a copy")
        return over_values(array, given)
    usable = np.require(given, requirements=["C", "A"])
    return over_values(array, Loan(usable, memory or memory_of(source)).kept(copy))


def _checked_values(array: SparseArray, values: ArrayLike) -> Result:
    values = as_operand(values)
    if is_sparse(values) or values.ndim != 1:
        raise ShapeError(f"with_values takes a dense vector, not an array of shape {values.shape}")
    if len(values) != (count := _value_count(array)):
        raise ShapeError(f"the array stores {count} values, and {len(values)} are given")
    if array._signature.is_filled:
        checked_fill(array.fill_value, values.dtype)
    return values


def over_values(array: SparseArray, values: np.ndarray) -> Result:
    """`with_values` for a vector of the right length, which it shares if it can."""
    if array._kind.has_padding:
        return evaluate(_describe_with_values, False, array, values)
    kind = kind_of(array._encoding, values.dtype, array.shape, len(values))
    fill = checked_fill(array.fill_value, values.dtype) if array._signature.is_filled else 0
    return make_array(kind, (*array._fields[:-1], np.require(values, requirements=["C", "A"]).view()), fill)


def _describe_pattern(_: None, node: Node) -> Node:
    loops = Loops()
    return loops.finish(ex.at(loops.stored(node), ex.literal(True, ex.BOOL)))


def pattern(array: Operand) -> Result:
    return evaluate(_describe_pattern, None, array)


def _describe_pruning(_: None, node: Node, *tolerance: Node) -> Node:
    loops = Loops()
    entry, fill = loops.stored(node), loops.value(fill_of(node))
    is_dropped = ex.same(ex.filled(entry), fill)
    for limit in tolerance:
        gap = ex.apply("subtract", *(ex.cast(x, precise(node.dtype)) for x in (ex.filled(entry), fill)))
        is_near = ex.test("less_equal", ex.Ufunc(ex.FLOAT64, "absolute", (gap,)), loops.value(limit))
        is_dropped = ex.apply("bitwise_or", is_dropped, is_near)
    return loops.finish(ex.select(ex.apply("invert", is_dropped), entry), fill=node.fill)


def prune(array: ArrayLike, tolerance: float = 0) -> Result:
    """The array without the stored entries that equal the fill value, or lie within `tolerance` of it."""
    limits = [np.asarray(float(tolerance))] if tolerance else []
    return evaluate(_describe_pruning, None, as_operand(array), *limits)


def _describe_listing(_: None, node: Node) -> Node:
    is_in_order = node.encoding.dim_order == tuple(range(node.ndim))
    source = walkable(node) if is_in_order else rearranged(node, range(node.ndim))
    listed = resolve_format("coo", node.ndim).with_widths(64, 64)
    operands = source, constant([0], ex.INT64)
    return derived(Gather((int(Selector.WHOLE),) * node.ndim), operands, node.shape, node.dtype, listed)


def find(array: ArrayLike) -> tuple[np.ndarray, ...]:
    """The coordinates of the nonzero values in row-major order, one vector a dimension, and then those values."""
    array = as_operand(array)
    if isinstance(array, Traced):
        raise OperandTypeError("under jit, nonzero and find are not supported: the result's shape would depend on data")
    if not array.ndim:
        raise ShapeError("an array of 0 dimensions has no coordinates")
    if not isinstance(array, SparseArray) or not array._kind.is_sparse or array._signature.is_filled:
        # With a nonzero fill value, the result is itself as large as the dense array.
        dense = convert(array, None) if isinstance(array, SparseArray) else array
        places = np.nonzero(dense)
        return *places, dense[places]
    listing = evaluate(_describe_listing, None, array)
    if count_nonzero(listing._fields[-1]) < listing.nnz:
        listing = prune(listing)
    # A buffer that the listing shares with the array is read-only.
    return tuple(x if x.flags.writeable else copied(x, x.dtype) for x in listing._buffers[1:])


def nonzero(array: ArrayLike) -> tuple[np.ndarray, ...]:
    """The coordinates of the nonzero values in row-major order, one vector a dimension."""
    if isinstance(array, np.ndarray):
        return np.nonzero(array)
    return find(array)[:-1]
