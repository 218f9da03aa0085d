"""The set of cells that a key selects, in a form that an entry can be tested against without listing them."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from sparsa.array.annotations import Operand, Result, Sparse
from sparsa.array.construction.assembling import from_valid_coords
from sparsa.array.ops.conversion import convert
from sparsa.array.ops.keys import Complement, Key
from sparsa.array.ops.scattering import NOWHERE
from sparsa.backend.target import host
from sparsa.formats.names import resolve_format
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import BOOL
from sparsa.graph.nests import Loops
from sparsa.graph.nodes import Node


class IndexGroup(NamedTuple):
    """Index arrays that vary together, and apart from the key's others. `numpy.ix_` gives one for each axis."""

    axes: tuple[int, ...]
    is_last: np.ndarray
    """In the shape that the arrays broadcast to: whether no later element names the same cell."""
    cells: list[np.ndarray]
    """The distinct cells in row-major order, one vector an axis."""


def groups_of(key: Key) -> list[IndexGroup]:
    """The key's index arrays, in groups that share no dimension."""
    groups: list[tuple[set[int], list[int]]] = []
    for axis, item in enumerate(key.items):
        if isinstance(item, np.ndarray):
            dims, axes = {dim for dim in range(-item.ndim, 0) if item.shape[dim] != 1}, [axis]
            for other in [group for group in groups if group[0] & dims]:
                groups.remove(other)
                dims, axes = dims | other[0], other[1] + axes
            groups.append((dims, sorted(axes)))
    return [_group(tuple(axes), np.broadcast_arrays(*(key.items[axis] for axis in axes))) for _, axes in groups]


def _group(axes: tuple[int, ...], lists: Sequence[np.ndarray]) -> IndexGroup:
    rows = [item.reshape(-1) for item in lists]
    order = np.lexsort(rows[::-1])
    rows, ends_run = [row[order] for row in rows], np.ones(len(order), bool)
    ends_run[:-1] = reduce(np.logical_or, (row[1:] != row[:-1] for row in rows))
    is_last = np.empty_like(ends_run)
    is_last[order] = ends_run
    return IndexGroup(axes, is_last.reshape(lists[0].shape), [row[ends_run] for row in rows])


def last_only(key: Key, groups: Sequence[IndexGroup]) -> list[Result]:
    """The key's items, where an index that is repeated later leads nowhere."""
    items = list(key.items)
    for axes, is_last, _ in groups:
        items[axes[0]] = np.where(is_last, items[axes[0]], NOWHERE)
    return items


class Region(NamedTuple):
    """How to test whether a key selects a cell. The operands are three bounds for each range, and then the masks."""

    ranged: tuple[int, ...]
    """The axes that a range restricts."""
    masked: tuple[tuple[int, ...], ...]
    """The axes of each mask."""

    @property
    def operand_count(self) -> int:
        return 3 * len(self.ranged) + len(self.masked)


def region_of(array: Sparse, key: Key, groups: Sequence[IndexGroup]) -> tuple[Region, list[Operand]]:
    """The region that a key selects in an array, and its operands."""
    bounds: dict[int, tuple[int, int, int]] = {}
    for axis, (item, size) in enumerate(zip(key.items, array.shape)):
        span = range(item, item + 1) if type(item) is int else item
        if type(span) is range and len(span) < size:
            step = abs(span.step) if len(span) > 1 else 1
            bounds[axis] = (min(span[0], span[-1]), max(span[0], span[-1]), step) if span else (1, 0, 1)
    masks = {group.axes: _mask_of(array, group) for group in groups}
    if key.complement is not None:
        masks[tuple(axis for axis, x in enumerate(key.items) if isinstance(x, Complement))] = key.complement.mask
    scalars = [np.asarray(bound, np.int64) for own in bounds.values() for bound in own]
    return Region(tuple(bounds), tuple(masks)), [*scalars, *masks.values()]


def _mask_of(array: Sparse, group: IndexGroup) -> Result:
    """The group's cells as a mask. A dense one is the quicker to read, where the array already costs as much."""
    shape = tuple(array.shape[axis] for axis in group.axes)
    dense_extents = [level.size(array.shape) for level in array._encoding.levels[:1] if level.type.full]
    if math.prod(shape) <= max([host().tuning.smallest_hypersparse_extent, *dense_extents]):
        mask = np.zeros(shape, bool)
        mask[tuple(group.cells)] = True
        return mask
    listed = from_valid_coords(group.cells, np.ones(len(group.cells[0]), bool), shape)
    return convert(listed, resolve_format("csf", len(shape)))


def describe_erasure(region: Region, node: Node, *operands: Node) -> Node:
    """The array without its entries in the region."""
    loops, remaining = Loops(), iter(operands)
    entry, is_outside = loops.stored(node, range(node.ndim)), []
    for axis in region.ranged:
        index, (first, last, step) = loops.index(axis), (loops.value(next(remaining)) for _ in range(3))
        offset = ex.apply("fmod", ex.apply("subtract", index, first), step)
        is_outside += [ex.test("less", index, first), ex.test("greater", index, last), ex.cast(offset, BOOL)]
    is_outside += [ex.apply("invert", loops.value(mask, axes)) for axes, mask in zip(region.masked, remaining)]
    is_kept = reduce(partial(ex.apply, "bitwise_or"), is_outside, ex.literal(False, BOOL))
    return loops.finish(ex.select(is_kept, entry), range(node.ndim), fill=node.fill)
