"""`array[key]`, as NumPy reads a key."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sparsa.array import expressions as ex
from sparsa.array.arguments import integer, normalized_axes, one_axis
from sparsa.array.entries import nonzero
from sparsa.array.errors import IndexingError
from sparsa.array.execution import Traced, as_operand, evaluate
from sparsa.array.graph import Node, derived
from sparsa.array.kind import SMALLEST_HYPERSPARSE_EXTENT, Kind, kind_of
from sparsa.array.nests import Loops, converted, rearranged, walkable
from sparsa.array.reductions import fill_of, sum
from sparsa.array.result_format import alike, sized, unblocked
from sparsa.array.shaping import broadcast_to, expand_dims, moveaxis, ravel, reshape
from sparsa.array.stored_array import StoredArray, make_array
from sparsa.errors import AxisError, OperandTypeError
from sparsa.formats.encoding import row_major
from sparsa.formats.names import resolve_format
from sparsa.formats.selectors import Selector

MOST_SEARCHED_IN_EACH_FIBER = 4
"""A longer list on an inner sparse level is applied as a product with a selection matrix."""


class Key(NamedTuple):
    items: list[Any]
    """One for each dimension: an int, a range, or an array of ints."""
    new_axes: list[int]
    """Where None stands in the result."""
    place: int
    """Where the dimensions of the index arrays go, in the result without its new axes."""
    shape: tuple[int, ...] | None
    """That of the index arrays, if there are any."""


def _index_item(item: Any) -> Any:
    if item is None or item is Ellipsis or type(item) in (int, slice):
        return item
    array: Any = item if isinstance(item, StoredArray | Traced) else np.asarray(item)
    if isinstance(item, list | tuple) and not array.size:
        return array.astype(np.int64)
    if array.dtype.kind not in "biu" or (array.dtype.kind == "b" and not array.ndim):
        raise IndexingError(
            f"an index is an integer, a slice, None, ... or an array of integers or booleans, not {item!r}"
        )
    if isinstance(array, Traced) and array.dtype.kind == "b":
        raise OperandTypeError("under jit, a boolean mask cannot index: the result's shape would depend on data")
    return int(array) if isinstance(array, np.ndarray) and not array.ndim else array


def _checked(item: Any, size: int, dim: int) -> Any:
    if type(item) is slice:
        try:
            return range(*item.indices(size))
        except (TypeError, ValueError) as error:
            raise IndexingError(f"the slice of axis {dim}: {error}") from None
    if isinstance(item, Traced):
        return item.todense().astype(np.int64, copy=False)
    item = item.todense() if isinstance(item, StoredArray) else item  # pyright: ignore[reportAttributeAccessIssue]
    lowest, highest = (
        (item, item) if type(item) is int else (int(item.min()), int(item.max())) if item.size else (0, -1)
    )
    if lowest < -size or highest >= size:
        raise IndexingError(
            f"index {lowest if lowest < -size else highest} is out of bounds for axis {dim} with size {size}"
        )
    item = item if type(item) is int else np.asarray(item, np.int64)
    return item % size if lowest < 0 else item


def parse_key(key: Any, shape: Sequence[int]) -> Key:
    given: list[Any] = [_index_item(item) for item in (key if type(key) is tuple else (key,))]
    is_mask = [getattr(item, "dtype", None) == np.bool_ for item in given]
    ellipses = [number for number, item in enumerate(given) if item is Ellipsis]
    used = 0
    for item, masks in zip(given, is_mask):
        used += item.ndim if masks else item is not None and item is not Ellipsis
    if len(ellipses) > 1 or used > len(shape):
        raise IndexingError(
            "an index has at most one ..." if used <= len(shape) else f"{used} indices for {len(shape)} dimensions"
        )
    items: list[Any] = []
    layout: list[str] = []
    given += [] if ellipses else [Ellipsis]
    for item, masks in zip(given, [*is_mask, False]):
        if item is None:
            layout.append("new")
        elif item is Ellipsis:
            items += map(range, shape[len(items) : len(items) + len(shape) - used])
            layout += ["gap", *["range"] * (len(shape) - used)]
        elif masks:
            if item.shape != (wanted := tuple(shape[len(items) : len(items) + item.ndim])):
                raise IndexingError(f"a boolean index of shape {item.shape} does not match the sizes {wanted}")
            items += nonzero(item)
            layout.append("index")
        else:
            items.append(_checked(item, shape[len(items)], len(items)))
            layout.append("range" if type(item) is slice else "index")
    shapes = [item.shape for item in items if type(item) not in (int, range)]
    if not shapes:
        return Key(items, _places(layout, 0, 0), 0, None)
    try:
        common = shapes[0] if len(set(shapes)) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexingError(f"index arrays of the shapes {shapes} do not broadcast") from None
    first = layout.index("index")
    first = first if set(layout[first : first + layout.count("index")]) == {"index"} else 0
    return Key(items, _places(layout, first, len(common)), layout[:first].count("range"), common)


def _places(layout: list[str], first: int, count: int) -> list[int]:
    if "new" not in layout:
        return []
    dims = [kind for kind in (*layout[:first], *["range"] * count, *layout[first:]) if kind in ("new", "range")]
    return [dim for dim, kind in enumerate(dims) if kind == "new"]


def _describe_gather(picks: tuple[tuple[Selector, int], ...], node: Node, *indices: Node) -> Node:
    selectors = tuple(int(selector) for selector, _ in picks)
    kept = [dim for dim, selector in enumerate(selectors) if selector != Selector.POINT]
    shape, encoding = [picks[dim][1] for dim in kept], None
    if not node.is_sparse:
        node = node if node.kind.encoding is None else converted(node, row_major(node.ndim))
    else:
        node = walkable(node)
        encoding = unblocked(node.encoding, node.shape, keeps_dense=True)
        encoding = sized(encoding.with_widths(0, 0), shape, [node.kind])
        if len(kept) < node.ndim:
            dims = [dim for dim in encoding.dim_order if dim in kept]
            is_rooted = dims[0] == encoding.dim_order[0]
            encoding = alike(encoding, shape, [kept.index(dim) for dim in dims], shape[kept.index(dims[0])] * is_rooted)
    return derived("gather", selectors, [node, *indices], shape, node.dtype, encoding, node.fill)


def _gather(array: Any, items: Sequence[Any]) -> Any:
    """Each item is an int, a range or a vector of ints, and they are not all ints."""
    picks, bounds, lists = [], [], []
    for item, size in zip(items, array.shape):
        if type(item) is range:
            selector = (
                Selector.RANGE
                if item.step == 1 or len(item) < 2
                else Selector.FORWARD
                if item.step > 0
                else Selector.BACKWARD
            )
            picks.append((Selector.WHOLE if len(item) == size and selector is Selector.RANGE else selector, len(item)))
            bounds += (item.start, item.step if len(item) > 1 else 1)
        else:
            picks.append((Selector.POINT, 1) if type(item) is int else (Selector.LIST, item.shape[0]))
            bounds += (item if type(item) is int else 0, 1)
            lists += [] if type(item) is int else [item]
    if all(selector is Selector.WHOLE for selector, _ in picks):
        return array
    return evaluate(_describe_gather, tuple(picks), array, np.array(bounds, np.int64), *lists)


def _describe_lookup(_: None, node: Node, *indices: Node) -> Node:
    return derived("lookup", (), [node, fill_of(node), *indices], indices[0].shape, node.dtype, None)


def _describe_selection(axes: tuple[int, ...], node: Node, selection: Node) -> Node:
    """`selection` lists an entry for each place of the new axis, at the coordinates that it takes."""
    node, loops = rearranged(node), Loops()
    is_small = selection.ndim == 2 and selection.shape[0] <= max(selection.shape[1], SMALLEST_HYPERSPARSE_EXTENT)
    selection = converted(selection, resolve_format("csr" if is_small else "csf", selection.ndim))
    body = ex.at(loops.lookup(selection, [*axes, "new"]), loops.stored(node, range(node.ndim)))
    result: list[Any] = [dim for dim in range(node.ndim) if dim not in axes]
    result.insert(axes[0], "new")
    if not node.is_sparse:
        return loops.finish(body, result)
    shape = [selection.shape[-1] if label == "new" else node.shape[label] for label in result]
    dims = dict.fromkeys(result.index("new" if dim in axes else dim) for dim in node.encoding.dim_order)
    format = alike(node.encoding, shape, list(dims), node.shape[node.encoding.dim_order[0]]).with_widths(0, 0)
    return loops.finish(body, result, fill=node.fill, format=format)


@lru_cache(maxsize=256)
def _listing(shape: tuple[int, ...]) -> Kind:
    encoding = resolve_format("coo", len(shape)).with_widths(64, 64)
    return kind_of(encoding, ex.BOOL, shape, shape[-1], is_canonical=False)


def _select(array: Any, axes: Sequence[int], lists: Sequence[np.ndarray]) -> Any:
    count = len(lists[0])
    shape = (*(array.shape[axis] for axis in axes), count)
    fields = (*shape, np.array([0, count]), *lists, np.arange(count), np.ones(count, bool))
    selection = make_array(_listing(shape), fields)
    return evaluate(_describe_selection, tuple(axes), array, selection)


def _is_searchable(array: Any, axis: int, indices: Any) -> bool:
    encoding = (array._node.kind if isinstance(array, Traced) else array._kind).encoding
    if encoding is None or isinstance(indices, Traced) or len(indices) <= MOST_SEARCHED_IN_EACH_FIBER:
        return True
    return encoding.dim_order[0] == axis or all(x.type.full for x in encoding.levels if x.dim == axis)


def _take_lists(array: Any, axes: Sequence[int], lists: Sequence[Any], shape: tuple[int, ...]) -> Any:
    """The dimensions of `shape` take the place of the first of `axes`."""
    if len(axes) == array.ndim > 1 and not _is_outer(lists, shape):
        return evaluate(
            _describe_lookup, None, array, *(x if x.shape == shape else broadcast_to(x, shape) for x in lists)
        )
    rest = [size for dim, size in enumerate(array.shape) if dim not in axes]
    if len(axes) == 1 or _is_outer(lists, shape):
        for axis, item in zip(axes, lists if len(shape) == 1 else map(ravel, lists)):
            items = [item if dim == axis else range(size) for dim, size in enumerate(array.shape)]
            array = _gather(array, items) if _is_searchable(array, axis, item) else _select(array, [axis], [item])
        if len(shape) == 1:
            return array
        array = moveaxis(array, axes, range(axes[0], axes[0] + len(axes)))
    elif any(isinstance(item, Traced) for item in lists):
        raise OperandTypeError("under jit, several traced index arrays must cover every axis")
    else:
        array = _select(array, axes, [np.broadcast_to(item, shape).reshape(-1) for item in lists])
    return reshape(array, (*rest[: axes[0]], *shape, *rest[axes[0] :]))


def _is_outer(lists: Sequence[Any], shape: tuple[int, ...]) -> bool:
    """Whether each array varies along its own axis, as those of `numpy.ix_` do."""
    if len(lists) != len(shape):
        return False
    own_shapes = [tuple(size if dim == own else 1 for dim, size in enumerate(shape)) for own in range(len(shape))]
    return all((1,) * (len(shape) - item.ndim) + item.shape == own for item, own in zip(lists, own_shapes))


def getitem(array: Any, key: Any) -> Any:
    items, new_axes, place, shape = parse_key(key, array.shape)
    if shape is not None:
        is_list = [type(item) not in (int, range) for item in items]
        basic = _gather(array, [range(size) if listed else x for x, size, listed in zip(items, array.shape, is_list)])
        axes = [
            dim for dim, listed in enumerate(x for x, item in zip(is_list, items) if type(item) is not int) if listed
        ]
        lists = [item for item, listed in zip(items, is_list) if listed]
        if array.ndim > 1 and basic.ndim == 1:
            result = evaluate(_describe_lookup, None, basic, *lists)
        else:
            result = _take_lists(basic, axes, lists, shape)
        if axes[0] != place:
            result = moveaxis(result, range(axes[0], axes[0] + len(shape)), range(place, place + len(shape)))
    elif items and all(type(item) is int for item in items):
        result = evaluate(_describe_lookup, None, array, *(np.array([item]) for item in items))
        result = reshape(result, ()) if isinstance(result, Traced) else result[0]
    else:
        result = _gather(array, items)
    return expand_dims(result, new_axes) if new_axes else result


def take(array: Any, indices: Any, axis: int | None = None) -> Any:
    """The entries at these positions along an axis, or of the flattened array."""
    array = as_operand(array)
    if isinstance(array, np.ndarray) and isinstance(indices, Traced):
        array = indices._trace.lift(array)
    key: Any = (slice(None),) * (0 if axis is None else one_axis(axis, array.ndim)) + (indices,)
    return (ravel(array) if axis is None else array)[key]


def flip(array: Any, axis: Any = None) -> Any:
    """The array with some axes, or all, in reverse."""
    array = as_operand(array)
    axes = normalized_axes(axis, array.ndim)
    return array[tuple(slice(None, None, -1 if dim in axes else 1) for dim in range(array.ndim))]


def _describe_diagonal(axes: tuple[int, int], node: Node) -> Node:
    labels = ["diagonal" if dim in axes else dim for dim in range(node.ndim)]
    result = [*(dim for dim in range(node.ndim) if dim not in axes), "diagonal"]
    loops = Loops()
    diagonal = loops.finish(loops.stored(node, labels), result, fill=node.fill)
    if diagonal.is_sparse or node.fill is None:
        return diagonal
    loops = Loops()
    return loops.finish(loops.value(node, labels), result)


def diagonal(array: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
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


def trace(array: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    """The sum along a diagonal."""
    return sum(diagonal(array, offset, axis1, axis2), -1, dtype)
