"""Reads the key of `array[key]` as NumPy does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsa.array.entries import nonzero
from sparsa.array.errors import IndexingError
from sparsa.array.execution import Traced
from sparsa.array.stored_array import StoredArray
from sparsa.errors import OperandTypeError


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
    if type(item) is int:
        lowest = highest = item
    else:
        lowest, highest = (int(x.reduce(item, None)) for x in (np.minimum, np.maximum)) if item.size else (0, -1)
        item = np.asarray(item, np.int64)
    if lowest < -size or highest >= size:
        raise IndexingError(
            f"index {lowest if lowest < -size else highest} is out of bounds for axis {dim} with size {size}"
        )
    return item % size if lowest < 0 else item


def parse_key(key: Any, shape: Sequence[int]) -> Key:
    given: list[Any] = [_index_item(item) for item in (key if type(key) is tuple else (key,))]
    is_mask = [hasattr(item, "dtype") and item.dtype.kind == "b" for item in given]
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
