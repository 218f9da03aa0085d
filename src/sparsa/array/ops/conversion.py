"""Changes of format and dtype. Each is the identity kernel."""

from dataclasses import replace

import numpy as np

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.execution import evaluate
from sparsa.array.ops.elementwise import describe_cast
from sparsa.array.sparse_array import SparseArray, make_array
from sparsa.backend.target import host
from sparsa.formats.encoding import Encoding, row_major
from sparsa.formats.names import resolve_format
from sparsa.graph.kind import kind_of
from sparsa.graph.nests import accumulator, converted
from sparsa.graph.nodes import Node, derived


def _describe_conversion(parameters: tuple[Encoding | None, np.dtype], source: Node, fill: Node | None = None) -> Node:
    wanted, dtype = parameters
    if source.dtype != dtype:
        source = describe_cast(dtype, source)
    node = converted(source, wanted or row_major(source.ndim), fill)
    if wanted is None or not wanted.is_dense:
        return node
    # Asked for by its format, an array with all levels dense is still a `SparseArray`.
    wrapped = derived(node.op, node.operands, node.shape, dtype, wanted.with_widths(32, 32))
    return replace(wrapped, fixed=wanted)


def convert(source: ArrayLike, encoding: Encoding | None, dtype: np.dtype | None = None, *fill: np.ndarray) -> Result:
    """The array in another format and dtype, or as an ndarray if `encoding` is None.

    A sparse source keeps its stored zeros; a dense one drops `fill`, or zero.
    Duplicates are added up in a type that holds both the source's values and those of `dtype`.
    """
    wanted: np.dtype = source.dtype if dtype is None else dtype
    if isinstance(source, SparseArray) and not source._kind.is_canonical:
        source = _with_values_in(source, _common_dtype(source.dtype, wanted))
        is_dense = encoding is None or encoding.is_dense
        if is_dense or source.dtype != wanted:
            # Only a sparse result adds duplicates up, and a cast must see their sums.
            summed = resolve_format("coo", source.ndim) if is_dense else encoding
            source = evaluate(_describe_conversion, (summed, source.dtype), source)
    return evaluate(_describe_conversion, (encoding, wanted), source, *fill)


def _common_dtype(source: np.dtype, target: np.dtype) -> np.dtype:
    if np.can_cast(source, target):
        return target
    if source.kind in "iu" and target.kind in "iu":
        return target if target.itemsize >= source.itemsize else source
    return np.result_type(accumulator(source), accumulator(target))


def _with_values_in(array: SparseArray, dtype: np.dtype) -> SparseArray:
    """Casts each value of an array that is not canonical, which a kernel might add to its duplicates first."""
    if array.dtype == dtype:
        return array
    *structure, values = array._fields
    kind = kind_of(array._encoding, dtype, array.shape, len(values), is_canonical=False)
    return make_array(kind, (*structure, copied(values, dtype)), np.asarray(array.fill_value).astype(dtype))


def copied(buffer: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A copy in a dtype. A kernel makes a large one, with threads and in freed memory that needs no page faults."""
    is_large = buffer.size >= host().tuning.smallest_copied_by_a_kernel
    return convert(buffer, None, dtype) if is_large else buffer.astype(dtype)


def has_format(array: ArrayLike, encoding: Encoding) -> bool:
    """Whether the array is in this format. Widths that `encoding` leaves open match any."""
    own = array._encoding
    return (
        own.levels == encoding.levels
        and encoding.pos_width in (0, own.pos_width)
        and encoding.crd_width in (0, own.crd_width)
    )
