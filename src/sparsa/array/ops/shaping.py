"""Operations that rearrange an array's axes."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.arguments import Axes, integer, normalized_axes, one_axis, optional_format
from sparsa.array.construction.assembling import checked_shape
from sparsa.array.execution import as_operand, evaluate
from sparsa.array.sparse_array import SparseArray, make_array
from sparsa.array.tracing.traced import Traced, as_view, concrete
from sparsa.errors import ArgumentError, AxisError, ShapeError
from sparsa.graph.kind import Kind, Signature, kind_of
from sparsa.graph.nests import Loops, as_ndarray, converted, permuted, rearranged
from sparsa.graph.nodes import Node, derived
from sparsa.graph.operations import Reshape
from sparsa.graph.result_format import alike

__all__ = ["broadcast_to", "expand_dims", "moveaxis", "ravel", "reshape", "squeeze", "swapaxes", "transpose"]


def _describe_transpose(axes: tuple[int, ...], node: Node) -> Node:
    return permuted(node, axes)


@lru_cache(maxsize=1024)
def _transposed_kind(signature: Signature, order: tuple[int, ...]) -> Kind:
    kind, shape = signature.kind, [signature.shape[axis] for axis in order]
    assert kind.encoding is not None
    entries = 0 if kind.is_hypersparse else max(shape, default=0)
    return kind_of(kind.encoding.transposed(order), kind.dtype, shape, entries)


def transpose(array: ArrayLike, axes: Axes = None) -> Result:
    """The array with its axes in this order, or reversed. A sparse array keeps its buffers."""
    array = as_operand(array)
    order = normalized_axes(range(array.ndim)[::-1] if axes is None else axes, array.ndim)
    if len(order) != array.ndim:
        raise AxisError(f"transpose needs all {array.ndim} axes, and {len(order)} are given")
    if isinstance(array, Traced) and array._node.is_sparse and array._node.encoding.is_padded:
        # No nest keeps a padded layout.
        return array._trace.lift(transpose(concrete(array), order))
    if isinstance(array, Traced):
        return as_view(array, evaluate(_describe_transpose, order, array), lambda base: base.transpose(order))
    if not isinstance(array, SparseArray):
        return array.transpose(order)
    shape = tuple(array.shape[axis] for axis in order)
    return make_array(_transposed_kind(array._signature, order), (*shape, *array._buffers), array.fill_value)


def moveaxis(array: ArrayLike, source: Axes, destination: Axes) -> Result:
    """The array with some axes in new places, and the others in their old order."""
    array = as_operand(array)
    sources, places = normalized_axes(source, array.ndim), normalized_axes(destination, array.ndim)
    if len(sources) != len(places):
        raise AxisError(f"moveaxis has {len(sources)} axes to move and {len(places)} places")
    order = [axis for axis in range(array.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources)):
        order.insert(place, axis)
    return array if order == sorted(order) else transpose(array, order)


def swapaxes(array: ArrayLike, axis1: int, axis2: int) -> Result:
    """The array with two axes exchanged."""
    array = as_operand(array)
    first, second = one_axis(axis1, array.ndim), one_axis(axis2, array.ndim)
    return transpose(array, [{first: second, second: first}.get(axis, axis) for axis in range(array.ndim)])


def _groups(old: Sequence[int], new: Sequence[int]) -> tuple[int, ...]:
    """Splits both shapes into runs of equal size: their lengths, in pairs."""
    counts, taken = [], [0, 0]
    while taken != [len(old), len(new)]:
        start = list(taken)
        while True:
            sizes = [math.prod(shape[first:end]) for shape, first, end in zip((old, new), start, taken)]
            if taken != start and sizes[0] == sizes[1]:
                break
            is_unit = taken == start and list(new[taken[1] : taken[1] + 1]) == [1]
            taken[int(is_unit or taken[0] == len(old) or sizes[0] > sizes[1])] += 1
        if sizes[0] >= 1 << 63:
            raise ShapeError(f"reshaping {tuple(old)} to {tuple(new)} merges axes of 2^63 cells or more")
        counts += [taken[0] - start[0], taken[1] - start[1]]
    return tuple(counts)


def describe_reshape(parameters: tuple[tuple[int, ...], str | None], node: Node, model: Node | None = None) -> Node:
    """The array in another shape, and by default in a format of the family of `model`'s, or else of its own."""
    shape, format = parameters[0], optional_format(parameters[1], len(parameters[0]))
    if not node.is_sparse or not shape:
        result = derived(Reshape(()), [as_ndarray(node)], shape, node.dtype, None)
    else:
        model = model or node
        source, roots = rearranged(node, range(node.ndim)), model.shape[model.encoding.dim_order[0]]
        encoding = alike(model.encoding, shape, range(len(shape)), 4 * roots)
        groups = (node.ndim, len(shape)) if 0 in shape else _groups(node.shape, shape)
        result = derived(Reshape(groups), [source], shape, node.dtype, encoding, node.fill)
    return result if format is None else converted(result, format)


def reshape(array: ArrayLike, shape: int | Iterable[int], order: str = "C", *, copy: bool | None = None) -> Result:
    """The same values in another shape, of which one size may be -1."""
    array = as_operand(array)
    sizes = [integer(size, "a size") for size in (shape if isinstance(shape, Iterable) else (shape,))]
    if order not in ("C", "F"):
        raise ArgumentError(f"order must be 'C' or 'F', not {order!r}")
    cells, given = math.prod(array.shape), tuple(sizes)
    if sizes.count(-1) == 1 and (known := -math.prod(sizes)) > 0:
        sizes[sizes.index(-1)] = cells // known
    if math.prod(sizes) != cells or min(sizes, default=0) < 0:
        raise ShapeError(f"cannot reshape an array of shape {array.shape} into the shape {given}")
    if isinstance(array, np.ndarray):
        return array.reshape(sizes, order=order)
    if tuple(sizes) == array.shape:
        return as_view(array, array, np.ndarray.view) if isinstance(array, Traced) else array
    if order == "F":
        return transpose(reshape(transpose(array), sizes[::-1]))
    result = evaluate(describe_reshape, (checked_shape(sizes), None), array)
    return as_view(array, result, lambda base: base.reshape(sizes)) if isinstance(array, Traced) else result


def ravel(array: ArrayLike, order: str = "C") -> Result:
    """The array in one dimension."""
    return reshape(array, math.prod(as_operand(array).shape), order)


def expand_dims(array: ArrayLike, axis: Axes) -> Result:
    """The array with new axes of size 1 in these places."""
    array = as_operand(array)
    rank, sizes = array.ndim + np.size(axis), iter(array.shape)  # pyright: ignore[reportArgumentType]
    new = normalized_axes(axis, rank)
    return reshape(array, [1 if dim in new else next(sizes) for dim in range(rank)])


def at_least(rank: int, array: ArrayLike) -> Result:
    """The array with leading axes of size 1, until it has this many."""
    array = as_operand(array)
    return array if array.ndim >= rank else expand_dims(array, tuple(range(rank - array.ndim)))


def squeeze(array: ArrayLike, axis: Axes = None) -> Result:
    """The array without some axes of size 1, or without all of them."""
    array = as_operand(array)
    axes = normalized_axes(axis, array.ndim)
    if axis is not None and any(array.shape[dim] != 1 for dim in axes):
        raise ShapeError(f"cannot squeeze the axes {axes} of the shape {array.shape}: their sizes are not 1")
    return reshape(array, [size for dim, size in enumerate(array.shape) if size != 1 or dim not in axes])


def _describe_broadcast(shape: tuple[int, ...], node: Node) -> Node:
    if node.ndim > len(shape) or any(old not in (1, new) for old, new in zip(node.shape[::-1], shape[::-1])):
        raise ShapeError(f"cannot broadcast the shape {node.shape} to {shape}")
    loops, labels = Loops(), range(-len(shape), 0)
    body = loops.stored(node)
    format = alike(node.encoding, shape, range(len(shape))).with_widths(0, 0) if node.is_sparse else None
    return loops.finish(body, labels, fill=node.fill, format=format, extents=dict(zip(labels, shape)))


def broadcast_to(array: ArrayLike, shape: int | Iterable[int]) -> Result:
    """The array repeated to fill this shape. A sparse result stores each repeat."""
    array, sizes = as_operand(array), checked_shape(shape)
    return array if sizes == array.shape else evaluate(_describe_broadcast, sizes, array)
