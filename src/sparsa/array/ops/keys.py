"""Reads the key of `array[key]` as NumPy does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.errors import IndexingError
from sparsa.array.execution import Traced, as_operand
from sparsa.array.foreign import is_scipy
from sparsa.array.ops.entries import nonzero
from sparsa.array.ops.operands import is_fill_of, known, known_dense
from sparsa.array.ops.shaping import ravel
from sparsa.array.sparse_array import SparseArray
from sparsa.backend.target import host
from sparsa.errors import OperandTypeError

type KeyItem = int | range | np.ndarray
"""What a key picks along one axis."""


class Complement:
    """A large sparse mask whose fill value is true. It is known by its false cells, since the others are too many."""

    def __init__(self, mask: ArrayLike) -> None:
        self.mask = mask
        self.holes = nonzero(ravel(~mask))[0]
        """The row-major positions of the false cells."""
        self.shape = (mask.size - len(self.holes),)

    def coordinates(self, numbers: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """Of the true cells with these numbers in row-major order, or of all."""
        numbers = np.arange(self.shape[0]) if numbers is None else numbers
        skipped = np.searchsorted(self.holes - np.arange(len(self.holes)), numbers, side="right")
        return np.unravel_index(numbers + skipped, self.mask.shape)


class Key(NamedTuple):
    """A key with its bounds checked, and its ellipsis, slices and masks spelled out."""

    items: list[ArrayLike]
    """One for each dimension: an int, a range, an array of ints, or the `Complement` that covers it."""
    new_axes: list[int]
    """Where None stands in the result."""
    place: int
    """Where the dimensions of the index arrays go, in the result without its new axes."""
    shape: tuple[int, ...] | None
    """That of the index arrays, if there are any."""
    complement: Complement | None = None
    """If there is one, the key has no other array."""

    @property
    def range_dims(self) -> list[int]:
        """The dimension of `lengths` that each range gives."""
        count = sum(type(item) is range for item in self.items)
        return [dim if dim < self.place else dim + len(self.shape or ()) for dim in range(count)]

    @property
    def lengths(self) -> tuple[int, ...]:
        """The shape of the selection without its new axes. A single cell counts as a vector."""
        sizes = [len(item) for item in self.items if type(item) is range]
        sizes[self.place : self.place] = self.shape or ()
        return tuple(sizes) or (1,)

    def listed(self, numbers: np.ndarray | None = None) -> Key:
        """The key with index arrays in place of its complement, for the cells with these numbers or for all."""
        if self.complement is None:
            return self
        lists, first = self.complement.coordinates(numbers), self.items.index(self.complement)
        items = [*self.items[:first], *lists, *self.items[first + len(lists) :]]
        return Key(items, self.new_axes, self.place, lists[0].shape)


def _index_item(item: ArrayLike, takes_traced_masks: bool) -> Result:
    if item is None or item is Ellipsis or type(item) in (int, slice):
        return item
    if isinstance(item, Traced) and item.dtype.kind == "b" and item.ndim and not takes_traced_masks:
        raise OperandTypeError("under jit, a boolean mask cannot index: the result's shape would depend on data")
    item = as_operand(item) if is_scipy(item) else known(item)
    if isinstance(item, SparseArray) and item.dtype.kind == "b" and item.ndim:
        return item
    array = np.asarray(known_dense(item) if isinstance(item, SparseArray) else item)
    if isinstance(item, list | tuple | range) and not array.size:
        return array.astype(np.int64)
    if array.dtype.kind not in "biu" or (array.dtype.kind == "b" and not array.ndim):
        raise IndexingError(
            f"an index is an integer, a slice, None, ... or an array of integers or booleans, not {item!r}"
        )
    return array if array.ndim else int(array)


def _checked(item: ArrayLike, size: int, dim: int) -> Result:
    if type(item) is slice:
        try:
            return range(*known(item).indices(size))
        except (TypeError, ValueError) as error:
            raise IndexingError(f"the slice of axis {dim}: {error}") from None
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


def _is_mask(item: ArrayLike) -> bool:
    return hasattr(item, "dtype") and item.dtype.kind == "b"


def parse_key(key: object, shape: Sequence[int], takes_traced_masks: bool = False) -> Key:
    """Reads a key for an array of this shape. Under `jit`, its arrays are computed now."""
    given = [_index_item(item, takes_traced_masks) for item in (key if type(key) is tuple else (key,))]
    ellipses = [item for item in given if item is Ellipsis]
    used = sum(item.ndim if _is_mask(item) else 1 for item in given if item is not None and item is not Ellipsis)
    if len(ellipses) > 1 or used > len(shape):
        raise IndexingError(
            "an index has at most one ..." if used <= len(shape) else f"{used} indices for {len(shape)} dimensions"
        )
    items: list[ArrayLike] = []
    layout: list[str] = []
    complement = None
    given += [] if ellipses else [Ellipsis]
    for item in given:
        if item is None:
            layout.append("new")
        elif item is Ellipsis:
            items += map(range, shape[len(items) : len(items) + len(shape) - used])
            layout += ["gap", *["range"] * (len(shape) - used)]
        elif _is_mask(item):
            if item.shape != (wanted := tuple(shape[len(items) : len(items) + item.ndim])):
                raise IndexingError(f"a boolean index of shape {item.shape} does not match the sizes {wanted}")
            is_large = item.size > host().tuning.smallest_hypersparse_extent and is_fill_of(item, True)
            complement = Complement(item) if is_large and sum(hasattr(x, "dtype") for x in given) == 1 else None
            items += nonzero(item) if complement is None else [complement] * item.ndim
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
    return Key(items, _places(layout, first, len(common)), layout[:first].count("range"), common, complement)


def _places(layout: list[str], first: int, count: int) -> list[int]:
    if "new" not in layout:
        return []
    dims = [kind for kind in (*layout[:first], *["range"] * count, *layout[first:]) if kind in ("new", "range")]
    return [dim for dim, kind in enumerate(dims) if kind == "new"]
