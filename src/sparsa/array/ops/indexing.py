"""`array[key]`: picks slices, lists and single cells."""

from collections.abc import Sequence

import numpy as np

from sparsa.array.annotations import ArrayLike, Operand, Result
from sparsa.array.arguments import one_axis
from sparsa.array.construction.assembling import from_valid_coords
from sparsa.array.execution import Traced, as_operand, evaluate
from sparsa.array.ops.folds import fill_of
from sparsa.array.ops.keys import Complement, KeyItem, parse_key
from sparsa.array.ops.long_axes import without
from sparsa.array.ops.operands import has_absent_cells, known_dense
from sparsa.array.ops.shaping import broadcast_to, expand_dims, moveaxis, ravel, reshape
from sparsa.backend.target import host
from sparsa.formats.names import resolve_format
from sparsa.formats.selectors import Selector
from sparsa.graph import expressions as ex
from sparsa.graph.nests import Loops, converted, rearranged
from sparsa.graph.nodes import Node, derived
from sparsa.graph.operations import Lookup
from sparsa.graph.result_format import in_family_of
from sparsa.graph.selections import gathered, picked_by_matrix

__all__ = ["take"]


def _describe_gather(picks: tuple[tuple[Selector, int], ...], node: Node, *indices: Node) -> Node:
    shape = [length for selector, length in picks if selector is not Selector.POINT]
    return gathered(node, [selector for selector, _ in picks], shape, *indices)


def _gather(array: Operand, items: Sequence[KeyItem]) -> Result:
    """Picks along each axis by its item: an int, a range or a vector of ints. They are not all ints."""
    picks, bounds, lists = [], [], []
    for item, size in zip(items, array.shape):
        if isinstance(item, range):
            step = item.step if len(item) > 1 else 1
            if step == 1:
                selector = Selector.WHOLE if len(item) == size else Selector.RANGE
            else:
                selector = Selector.FORWARD if step > 0 else Selector.BACKWARD
            picks.append((selector, len(item)))
            bounds += (item.start, step)
        elif isinstance(item, int):
            picks.append((Selector.POINT, 1))
            bounds += (item, 1)
        else:
            picks.append((Selector.LIST, item.shape[0]))
            bounds += (0, 1)
            lists.append(item)
    if all(selector is Selector.WHOLE for selector, _ in picks):
        return array
    return evaluate(_describe_gather, tuple(picks), array, np.array(bounds, np.int64), *lists)


def _describe_lookup(_: None, node: Node, *indices: Node) -> Node:
    return derived(Lookup(), [node, fill_of(node), *indices], indices[0].shape, node.dtype, None)


def _describe_selection(axes: tuple[int, ...], node: Node, selection: Node) -> Node:
    """`selection` lists an entry for each place of the new axis, at the coordinates that it takes."""
    node, loops = rearranged(node), Loops()
    affordable = max(selection.shape[1], host().tuning.smallest_hypersparse_extent)
    is_small = selection.ndim == 2 and selection.shape[0] <= affordable
    selection = converted(selection, resolve_format("csr" if is_small else "csf", selection.ndim))
    if len(axes) == 1:
        return picked_by_matrix(node, axes[0], selection)
    body = ex.at(loops.lookup(selection, [*axes, "new"]), loops.stored(node, range(node.ndim)))
    result: list[int | str] = [dim for dim in range(node.ndim) if dim not in axes]
    result.insert(axes[0], "new")
    if not node.is_sparse:
        return loops.finish(body, result)
    shape = [selection.shape[-1] if isinstance(label, str) else node.shape[label] for label in result]
    dims = dict.fromkeys(result.index("new" if dim in axes else dim) for dim in node.encoding.dim_order)
    format = in_family_of(node, shape, list(dims)).with_widths(0, 0)
    return loops.finish(body, result, fill=node.fill, format=format)


def _select(array: Operand, axes: Sequence[int], lists: Sequence[np.ndarray]) -> Result:
    count = len(lists[0])
    shape = (*(array.shape[axis] for axis in axes), count)
    selection = from_valid_coords([*lists, np.arange(count)], np.ones(count, bool), shape, is_canonical=False)
    return evaluate(_describe_selection, tuple(axes), array, selection)


def _is_searchable(array: Operand, axis: int, indices: np.ndarray) -> bool:
    """Whether to look each index up. The other way is a product with a selection matrix."""
    if not has_absent_cells(array) or len(indices) <= host().tuning.most_searched_in_each_fiber:
        return True
    encoding = array._encoding
    return encoding.dim_order[0] == axis or all(x.type.full for x in encoding.levels if x.dim == axis)


def _take_lists(array: Operand, axes: Sequence[int], lists: Sequence[np.ndarray], shape: tuple[int, ...]) -> Result:
    """Indexes these axes by lists that broadcast to `shape`, whose dimensions take the place of the first."""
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
    else:
        array = _select(array, axes, [np.broadcast_to(item, shape).reshape(-1) for item in lists])
    return reshape(array, (*rest[: axes[0]], *shape, *rest[axes[0] :]))


def _is_outer(lists: Sequence[np.ndarray], shape: tuple[int, ...]) -> bool:
    """Whether each array varies along its own axis, as those of `numpy.ix_` do."""
    if len(lists) != len(shape):
        return False
    own_shapes = [tuple(size if dim == own else 1 for dim, size in enumerate(shape)) for own in range(len(shape))]
    return all((1,) * (len(shape) - item.ndim) + item.shape == own for item, own in zip(lists, own_shapes))


def _take_complement(array: Operand, axes: Sequence[int], complement: Complement) -> Result:
    merged = (*array.shape[: axes[0]], complement.mask.size, *array.shape[axes[-1] + 1 :])
    return without(reshape(array, merged), axes[0], complement.holes)


def getitem(array: ArrayLike, key: object) -> Result:
    key = parse_key(key, array.shape)
    # Single cells of a matrix or tensor make an ndarray, which is as large as their list.
    picks_cells = key.complement is not None and array.ndim > 1 and not key.range_dims
    items, new_axes, place, shape, complement = key.listed() if picks_cells else key
    if shape is not None:
        is_list = [type(item) not in (int, range) for item in items]
        others = [range(size) if listed else x for x, size, listed in zip(items, array.shape, is_list)]
        basic = array if all(is_list) else _gather(array, others)
        kept = [listed for item, listed in zip(items, is_list) if type(item) is not int]
        axes = [dim for dim, listed in enumerate(kept) if listed]
        lists = [item for item, listed in zip(items, is_list) if listed]
        if complement is not None:
            result = _take_complement(basic, axes, complement)
        elif array.ndim > 1 and basic.ndim == 1:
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


def take(array: ArrayLike, indices: ArrayLike, axis: int | None = None) -> Result:
    """The entries at these positions along an axis, or of the flattened array."""
    array = as_operand(array)
    if isinstance(array, np.ndarray) and isinstance(indices, Traced):
        array = indices._trace.lift(array)
    indices = known_dense(indices)
    if type(indices) is not int:
        # To NumPy's `take`, booleans are 0 and 1, not a mask.
        indices = np.asarray(indices)
        indices = indices.astype(np.int64) if indices.dtype == bool or not indices.size else indices
    key = (slice(None),) * (0 if axis is None else one_axis(axis, array.ndim)) + (indices,)
    return (ravel(array) if axis is None else array)[key]
