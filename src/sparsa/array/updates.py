"""`array.at[key].set(values)` and `.add(values)`: a new array with some cells changed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from sparsa.array import expressions as ex
from sparsa.array.assembling import from_coords
from sparsa.array.elementwise import astype, typed_scalar
from sparsa.array.entries import coordinates, with_values
from sparsa.array.execution import Traced, as_operand, evaluate
from sparsa.array.expressions import INT64
from sparsa.array.graph import Node
from sparsa.array.keys import Key, parse_key
from sparsa.array.nests import Loops
from sparsa.array.products import matmul
from sparsa.array.shaping import broadcast_to, ravel, reshape, squeeze
from sparsa.array.stored_array import StoredArray
from sparsa.errors import OperandTypeError


class Updater:
    """What `array.at` gives: index it, and then call `set` or `add`."""

    __slots__ = ("_array", "_key")

    def __init__(self, array: Any, key: Key | None = None) -> None:
        self._array, self._key = array, key

    def __getitem__(self, key: Any) -> Updater:
        return Updater(self._array, parse_key(key, self._array.shape))

    def set(self, values: Any) -> Any:
        """A new array with these cells replaced. Of repeated indices, the last wins."""
        return self._update(values, adds=False)

    def add(self, values: Any) -> Any:
        """A new array with the values added to these cells. Repeated indices add up."""
        return self._update(values, adds=True)

    def _update(self, values: Any, adds: bool) -> Any:
        array, key = self._array, self._key
        if key is None:
            raise OperandTypeError("index .at first, as in A.at[i, j].set(value)")
        if any(isinstance(item, Traced) for item in key.items):
            raise OperandTypeError("under jit, .at takes indices that are not traced")
        values = typed_scalar(values, array.dtype) if type(values) in (int, float) else as_operand(values)
        values = (
            values.astype(array.dtype, copy=False)
            if isinstance(values, np.ndarray)
            else astype(values, array.dtype, copy=False)
        )
        shape = _selected_shape(key)
        values = squeeze(values, range(values.ndim - len(shape))) if values.ndim > len(shape) else values
        if key.shape is None and isinstance(array, StoredArray) and _is_blank(values, 0 if adds else array.fill_value):
            return _update_sparsely(array, key, values, shape, adds)
        values = values.todense() if isinstance(values, StoredArray | Traced) else values  # pyright: ignore
        return _scatter(array, _cells(key), ravel(broadcast_to(values, shape)), adds)


def _is_blank(values: Any, blank: Any) -> bool:
    """Whether all cells hold `blank`, or all that are not stored."""
    if isinstance(values, StoredArray):
        return values._kind.is_sparse and np.array_equal(values.fill_value, blank, equal_nan=True)
    return isinstance(values, np.ndarray) and not values.ndim and np.array_equal(values, blank, equal_nan=True)


def _selected_shape(key: Key) -> tuple[int, ...]:
    sizes = [len(item) for item in key.items if type(item) is range]
    sizes[key.place : key.place] = key.shape or ()
    for axis in key.new_axes:
        sizes.insert(axis, 1)
    return tuple(sizes)


def _cells(key: Key) -> list[np.ndarray]:
    """The coordinates of each selected cell, in the order of the selection."""
    shape, listed = _selected_shape(key._replace(new_axes=[])), len(key.shape or ())
    axes = iter([dim for dim in range(len(shape)) if not key.place <= dim < key.place + listed])
    rows = []
    for item in key.items:
        after = len(shape) - (next(axes) + 1 if type(item) is range else key.place + listed)
        own = np.arange(item.start, item.stop, item.step) if type(item) is range else np.asarray(item)
        rows.append(np.broadcast_to(own.reshape(own.shape + (1,) * after), shape).reshape(-1))
    return rows


def _update_sparsely(array: Any, key: Key, values: Any, shape: tuple[int, ...], adds: bool) -> Any:
    """Costs what the arrays store, however many cells the slices span."""
    ranges = [item if type(item) is range else range(item, item + 1) for item in key.items]
    if not adds and all(ranges):
        bounds = [(min(x[0], x[-1]), max(x[0], x[-1]), abs(x.step) if len(x) > 1 else 1) for x in ranges]
        array = evaluate(_describe_erasure, None, array, *(np.asarray(x, np.int64) for own in bounds for x in own))
    if not isinstance(values, StoredArray) or not all(ranges):
        return array
    *places, stored = coordinates(reshape(broadcast_to(values, shape), list(map(len, ranges))))
    return _scatter(array, [x.start + x.step * own for x, own in zip(ranges, places)], stored, adds)


def _describe_erasure(_: None, node: Node, *bounds: Node) -> Node:
    loops = Loops()
    entry, tests = loops.stored(node, range(node.ndim)), []
    for dim in range(node.ndim):
        index, (first, last, step) = loops.index(dim), map(loops.value, bounds[3 * dim : 3 * dim + 3])
        offset = ex.apply("fmod", ex.apply("subtract", index, first), step)
        tests += [
            ex.test("less", index, first),
            ex.test("greater", index, last),
            ex.test("not_equal", offset, ex.zero(INT64)),
        ]
    is_kept = reduce(lambda x, y: ex.apply("bitwise_or", x, y), tests, ex.literal(False, ex.BOOL))
    return loops.finish(ex.select(is_kept, entry), range(node.ndim), fill=node.fill)


def _scatter(array: Any, rows: Sequence[np.ndarray], values: Any, adds: bool) -> Any:
    if isinstance(values, np.ndarray) and adds:
        return evaluate(_describe_merge, adds, array, from_coords(rows, values, array.shape))
    order = np.lexsort(rows[::-1])
    is_last = np.ones(len(order), bool)
    is_last[:-1] = np.any([np.diff(row[order]) != 0 for row in rows], axis=0)
    pattern = from_coords([row[order[is_last]] for row in rows], True, array.shape)
    if adds:
        cells = np.cumsum(is_last) - is_last
        merged = matmul(from_coords([cells, order], True, (pattern.nnz, len(order)), "csr"), values)
    else:
        merged = values[order[is_last]]
    return evaluate(_describe_merge, adds, array, with_values(pattern, merged))


def _describe_merge(adds: bool, node: Node, changes: Node) -> Node:
    loops = Loops()
    old = loops.value(node)
    entry, change = loops.stored(node), (loops.stored if node.is_sparse else loops.lookup)(changes)
    new = ex.at(change, ex.apply("add", old, ex.filled(change))) if adds else change
    return loops.finish(ex.at(ex.either(entry, change), ex.filled(new, old)), fill=node.fill)
