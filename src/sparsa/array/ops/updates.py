"""`array.at[key].set(values)` and `.add(values)`: a new array with some cells changed.

    A.at[key].set(V)    =>    merge(A without its entries under key, scatter(the entries of V, key))
    A.at[key].add(V)    =>    merge(A, scatter(the entries of V, key))

The selected cells are never listed: each entry of A is tested against the key, and each entry of V is moved.
"""

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from sparsa.array.annotations import ArrayLike, Operand, Result, Sparse
from sparsa.array.execution import as_operand, evaluate, is_sparse
from sparsa.array.ops.casting import addends, assigned
from sparsa.array.ops.elementwise import in_dtype
from sparsa.array.ops.folds import fill_of, tally_dtype
from sparsa.array.ops.keys import Key, KeyItem, parse_key
from sparsa.array.ops.long_axes import occupied
from sparsa.array.ops.operands import has_absent_cells, is_fill_of, is_same
from sparsa.array.ops.regions import Region, describe_erasure, groups_of, last_only, region_of
from sparsa.array.ops.scattering import Targets, scattered, targets_of
from sparsa.array.ops.shaping import reshape
from sparsa.array.tracing.traced import concrete
from sparsa.errors import OperandTypeError, ShapeError
from sparsa.formats.names import resolve_format
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import BOOL, Expression
from sparsa.graph.nests import Loops, converted
from sparsa.graph.nodes import Node


class Updater:
    """What `array.at` gives: index it, and then call `set` or `add`."""

    __slots__ = ("_array", "_key", "_mask")

    def __init__(self, array: Sparse, key: Key | None = None, mask: Operand | None = None) -> None:
        """A `mask` of the array's shape stands in for the key, since one value needs no list of its cells."""
        self._array, self._key, self._mask = array, key, mask

    def __getitem__(self, key: ArrayLike) -> Updater:
        array = self._array
        item: ArrayLike = key[0] if type(key) is tuple and len(key) == 1 else key
        if getattr(item, "dtype", None) == BOOL and item.shape == array.shape:
            return Updater(array, mask=as_operand(item))
        key = parse_key(key, array.shape, takes_traced_masks=True)
        # The indices have been checked, so a later change to the caller's must not reach them.
        return Updater(array, key._replace(items=[x.copy() if isinstance(x, np.ndarray) else x for x in key.items]))

    def set(self, values: ArrayLike) -> Result:
        """A new array with these cells replaced. The fill value removes entries. Of repeated indices, the last wins."""
        by_lists = self._key is not None and self._key.shape is not None
        return self._update(assigned(values, self._array.dtype, by_lists or self._mask is not None), adds=False)

    def add(self, values: ArrayLike) -> Result:
        """A new array with the values added to these cells. Repeated indices add up."""
        return self._update(addends(values, self._array.dtype), adds=True)

    def _update(self, values: Operand, adds: bool) -> Result:
        array, key, mask = self._array, self._key, self._mask
        if key is None and mask is None:
            raise OperandTypeError("index .at first, as in A.at[i, j].set(value)")
        if not array.ndim or (mask is not None and values.size == 1):
            mask = np.array(True) if mask is None else mask
            return evaluate(_describe_masked_update, adds, array, mask, reshape(_dense(values), ()))
        key = key or parse_key(mask, array.shape, takes_traced_masks=True)
        values = _aligned(values, key)
        return _added(array, key, values) if adds else _replaced(array, key, values)


def _dense(values: ArrayLike) -> Result:
    return values.todense() if is_sparse(values) else values


def _aligned(values: Operand, key: Key) -> Result:
    """The values with one dimension for each of `key.lengths`."""
    wanted = list(key.lengths) if key.shape or key.range_dims else []
    for axis in key.new_axes:
        wanted.insert(axis, 1)
    padded = (1,) * (len(wanted) - values.ndim) + values.shape
    extra, sizes = padded[: len(padded) - len(wanted)], padded[len(padded) - len(wanted) :]
    if math.prod(extra) != 1 or any(size not in (1, length) for size, length in zip(sizes, wanted)):
        raise ShapeError(f"values of shape {values.shape} do not broadcast to the selected shape {tuple(wanted)}")
    return reshape(values, [size for dim, size in enumerate(sizes) if dim not in key.new_axes] or [1])


def _lists_each_cell(key: Key) -> bool:
    """Whether the key is as large as the selection."""
    sizes = [item.size for item in key.items if isinstance(item, np.ndarray)]
    return not key.range_dims and math.prod(key.lengths) <= max(sizes, default=1)


def _added(array: Operand, key: Key, values: Operand) -> Result:
    values = values if is_fill_of(values, 0) else _dense(values)
    # As in `from_coords`, the pattern of a list of cells and their values does not depend on those values.
    is_assembly = _lists_each_cell(key) and values.size > 1
    keeps_zeros = not has_absent_cells(array) or is_assembly
    key, values = _with_lists(key, values, 0)
    targets = _targets(key, key.items)
    update = _Update(_UpdateMode.ADD, not keeps_zeros, targets.is_listed)
    return evaluate(_describe_update, update, array, values, *targets.operands)


def _replaced(array: Sparse, key: Key, values: Operand) -> Result:
    if not has_absent_cells(array) or (_lists_each_cell(key) and not has_absent_cells(values)):
        key = key.listed()
        targets = _targets(key, last_only(key, groups_of(key)))
        update = _Update(_UpdateMode.OVERWRITE, False, targets.is_listed)
        return evaluate(_describe_update, update, array, _dense(values), *targets.operands)
    values = values if is_fill_of(values, array.fill_value) else _dense(values)
    groups = groups_of(key)
    region, tests = region_of(array, key, groups)
    if values.size == 1 and not is_sparse(values):
        # Erasing keeps a level of fixed capacity and merging does not, so there `jit` must choose as eager code does.
        value = concrete(values) if any(level.type.parameters for level in array._encoding.levels) else values
        if isinstance(value, np.ndarray) and is_fill_of(array, value.flat[0]):
            return evaluate(describe_erasure, region, array, *tests)
    key, values = _with_lists(key, values, array.fill_value)
    targets = _targets(key, last_only(key, groups))
    update = _Update(_UpdateMode.INSERT, True, targets.is_listed, region)
    return evaluate(_describe_update, update, array, values, *targets.operands, *tests)


def _with_lists(key: Key, values: Operand, blank: ArrayLike) -> tuple[Key, Operand]:
    """Replaces a `Complement` by lists of those of its cells that get something other than `blank`."""
    if key.complement is None:
        return key, values
    if values.shape[key.place] == 1 and np.all(is_same(concrete(values), blank)):
        return key.listed(np.zeros(0, np.int64)), values
    if values.shape[key.place] == 1 or not has_absent_cells(values):
        return key.listed(), values
    numbers = occupied(values, key.place)
    return key.listed(numbers), values.take(numbers, key.place)


def _targets(key: Key, items: Sequence[KeyItem]) -> Targets:
    lengths, listed = key.lengths, len(key.shape or ())
    before, after = key.place + listed, len(lengths) - key.place - listed
    aligned = [
        x.reshape((1,) * (before - x.ndim) + x.shape + (1,) * after) if isinstance(x, np.ndarray) else x for x in items
    ]
    return targets_of(aligned, lengths, key.range_dims)


class _UpdateMode(Enum):
    ADD = auto()
    OVERWRITE = auto()
    """Every selected cell has a change, and one that equals the fill value removes the entry."""
    INSERT = auto()
    """The selected cells are erased first."""


class _Update(NamedTuple):
    mode: _UpdateMode
    skips_blanks: bool
    """Whether dense values are first made sparse, so that those which store nothing are not broadcast."""
    is_listed: tuple[bool, ...]
    region: Region = Region((), ())


def _plus(old: Expression, change: Expression) -> Expression:
    return ex.cast(ex.apply("add", ex.cast(old, change.dtype), change), old.dtype)


def _describe_update(update: _Update, node: Node, values: Node, *operands: Node) -> Node:
    adds, count = update.mode is _UpdateMode.ADD, len(operands) - update.region.operand_count
    if update.skips_blanks and not values.is_sparse:
        values = converted(values, resolve_format("coo", values.ndim), None if adds else node.fill)
    values = in_dtype(values, tally_dtype(node.dtype)) if adds else values
    changes = scattered(values, update.is_listed, operands[:count], node.shape, node)
    if update.mode is _UpdateMode.INSERT:
        node = describe_erasure(update.region, node, *operands[count:])
    loops = Loops()
    old = loops.value(node)
    entry, change = loops.stored(node), (loops.stored if node.is_sparse else loops.lookup)(changes)
    new = ex.filled(ex.at(change, _plus(old, ex.filled(change))) if adds else change, old)
    body = ex.at(ex.either(entry, change), new)
    if update.mode is _UpdateMode.OVERWRITE and node.is_sparse:
        is_blank = ex.filled(ex.at(change, ex.same(ex.filled(change), loops.value(fill_of(node)))))
        body = ex.select(ex.apply("invert", is_blank), body)
    return loops.finish(body, fill=node.fill)


def _describe_masked_update(adds: bool, node: Node, mask: Node, value: Node) -> Node:
    """One value under a mask. Where the mask's fill value is true, the array's changes too."""
    value = in_dtype(value, tally_dtype(node.dtype)) if adds else value

    def updated(loops: Loops, old: Node, is_selected: Node) -> Expression:
        before, given = loops.value(old), loops.value(value)
        return ex.where(loops.value(is_selected), _plus(before, given) if adds else given, before)

    fill, loops = node.fill, Loops()
    if node.is_sparse and mask.fill is not None:
        scalar = Loops()
        fill = scalar.finish(updated(scalar, fill_of(node), mask.fill), ())
    new = updated(loops, node, mask)
    if not node.is_sparse:
        return loops.finish(new)
    entry = loops.stored(node)
    stays = ex.filled(ex.at(entry, ex.literal(True, BOOL) if adds else ex.apply("invert", loops.value(mask))))
    is_kept = ex.apply("bitwise_or", stays, ex.differs(new, loops.value(fill) if fill else ex.zero(node.dtype)))
    return loops.finish(ex.select(is_kept, ex.at(ex.either(entry, loops.stored(mask)), new)), fill=fill)
