"""Arrays from buffers and from coordinates, and back. This is where outside data is validated."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import starmap
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from sparsa.array.batches import batch_shape, join_batches, split_batches
from sparsa.array.conversion import convert
from sparsa.array.kind import INT32_LIMIT, Kind, checked_dtype, kind_of
from sparsa.array.result_format import stores_zeros
from sparsa.array.stored_array import StoredArray, make_array, with_fill
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError, StructureError, WidthError
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import Field, layout_of
from sparsa.formats.names import resolve_format
from sparsa.formats.validation import check_coordinates, check_structure, index_array

if TYPE_CHECKING:
    from sparsa.array.sparse_array import SparseArray

LARGEST_EXTENT = 1 << 62
MOST_DIMENSIONS = 32


def checked_shape(shape: int | Iterable[int]) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, shape if hasattr(shape, "__iter__") else (shape,)))  # pyright: ignore
    except TypeError:
        raise OperandTypeError(f"a shape is a tuple of integers, not {shape!r}") from None
    if len(sizes) > MOST_DIMENSIONS or (sizes and not 0 <= min(sizes) <= max(sizes) <= LARGEST_EXTENT):
        raise ShapeError(f"a shape has at most {MOST_DIMENSIONS} sizes, each from 0 to 2^62, unlike {sizes}")
    return sizes


def _value_array(values: ArrayLike, dtype: DTypeLike | None = None) -> np.ndarray:
    array = np.asarray(values, dtype)
    return array.astype(checked_dtype(array.dtype), copy=False)


def _usable(buffer: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A view of its own, so that the caller cannot reshape or retype what kernels read."""
    is_usable = buffer.dtype == dtype and buffer.flags.c_contiguous and buffer.flags.aligned
    return buffer.view() if is_usable else buffer.astype(dtype, order="C")


def _narrowed(buffer: np.ndarray, field: Field) -> np.ndarray:
    if buffer.dtype == field.dtype:
        return _usable(buffer, field.dtype)
    if buffer.itemsize > field.dtype.itemsize:
        limit = field.limit if field.kind == "positions" else (1 << field.width) - 1
        if (largest := int(buffer.max(initial=0))) > limit:
            name = "posWidth" if field.kind == "positions" else "crdWidth"
            raise WidthError(
                f"the {field.kind} of level {field.level} reach {largest}, which does not fit {name} = {field.width}"
            )
    return _usable(buffer.view(field.dtype) if buffer.itemsize == field.dtype.itemsize else buffer, field.dtype)


def _with_widths(encoding: Encoding, shape: Sequence[int], buffers: Sequence[np.ndarray]) -> Encoding:
    """Open widths follow the buffers, so that those can be shared."""
    widths = {"positions": 32, "coordinates": 64 if max(shape, default=0) > INT32_LIMIT else 32}
    for field, buffer in zip(layout_of(encoding).fields, buffers):
        if buffer.itemsize == 8:
            widths[field.kind] = 64
    return encoding.with_widths(encoding.pos_width or widths["positions"], encoding.crd_width or widths["coordinates"])


def index_dtype(largest: int) -> type[np.signedinteger]:
    return np.int32 if largest <= INT32_LIMIT else np.int64


def from_valid_buffers(
    encoding: Encoding,
    shape: tuple[int, ...],
    levels: Sequence[np.ndarray],
    values: np.ndarray,
    is_canonical: bool = True,
) -> SparseArray:
    """For buffers that need no check. Unless `is_canonical`, the result can only be converted."""
    own = _with_widths(encoding, shape, levels)
    kind = kind_of(own, values.dtype, shape, len(values), is_canonical)
    return make_array(kind, (*shape, *map(_narrowed, levels, layout_of(own).fields), values))


def from_valid_coords(
    coords: Sequence[np.ndarray], values: np.ndarray, shape: tuple[int, ...], is_canonical: bool = True
) -> SparseArray:
    """`from_valid_buffers` for COO."""
    positions = np.array([0, len(values)], index_dtype(len(values)))
    return from_valid_buffers(resolve_format("coo", len(shape)), shape, [positions, *coords], values, is_canonical)


def without_entries(encoding: Encoding, shape: tuple[int, ...], fill: np.ndarray) -> SparseArray:
    """Any cells that the format stores even so hold `fill`."""
    if (blank := _blank_layout(encoding, shape, fill.dtype)) is None:
        return convert(without_entries(resolve_format("coo", len(shape)), shape, fill), encoding)
    return make_array(blank[0], (*shape, *starmap(np.zeros, blank[1])), fill)


@lru_cache(maxsize=256)
def _blank_layout(encoding: Encoding, shape: tuple[int, ...], dtype: np.dtype) -> tuple[Kind, list[Any]] | None:
    """The kind of an array without entries, and each buffer's length and dtype, if buffers of zeros make one."""
    if encoding.is_dense or any(level.type.repacked for level in encoding.levels):
        return None
    own = _with_widths(encoding, shape, ())
    first, *others = layout_of(own).fields
    roots = math.prod(level.size(shape) for level in own.levels[: first.level])
    buffers = [(roots + 1, first.dtype), *((int(x.kind == "positions"), x.dtype) for x in others), (0, dtype)]
    return kind_of(own, dtype, shape), buffers


def from_buffers(
    encoding: Encoding,
    shape: tuple[int, ...],
    levels: Sequence[np.ndarray],
    values: np.ndarray,
    copy: bool | None = None,
    is_exact: bool = False,
) -> SparseArray:
    """Validates one-dimensional buffers. Unless `is_exact`, they may be longer than what is in use."""
    structure = check_structure(encoding, shape, levels)
    for field, given, used in zip(layout_of(encoding).fields, levels, structure.buffers) if is_exact else ():
        if len(given) != len(used):
            raise StructureError(f"level {field.level} needs {len(used)} {field.kind}, and {len(given)} are given")
    if len(values) < structure.value_count or (is_exact and len(values) > structure.value_count):
        raise StructureError(f"the levels describe {structure.value_count} values, and {len(values)} are given")
    own = _with_widths(encoding if structure.is_canonical else encoding.with_widths(0, 0), shape, structure.buffers)
    given = (*structure.buffers, values[: structure.value_count])
    buffers = [*map(_narrowed, given, layout_of(own).fields), _usable(given[-1], checked_dtype(values.dtype))]
    is_shared = (
        [] if copy is None else [np.may_share_memory(old, new) or not old.size for old, new in zip(given, buffers)]
    )
    if copy is False and not (structure.is_canonical and all(is_shared)):
        cause = (
            "buffers are strided or of another type" if structure.is_canonical else "entries are unsorted or duplicated"
        )
        raise ArgumentError(f"copy=False, but the {cause}, which takes a copy")
    if copy and structure.is_canonical:
        buffers = [buffer.copy() if shared else buffer for buffer, shared in zip(buffers, is_shared)]
    kind = kind_of(own, buffers[-1].dtype, shape, structure.value_count, structure.is_canonical)
    array = make_array(kind, (*shape, *buffers))
    return array if structure.is_canonical else convert(array, encoding)


def assemble(
    levels: Sequence[ArrayLike], values: ArrayLike, *, shape: Sequence[int], format: str, fill_value: Any = 0
) -> SparseArray:
    """An array over position and coordinate buffers, given level by level as MLIR's `assemble` takes them.

    The buffers are shared if they are sorted and of a type that the format can use, and must then not
    be changed. Otherwise they are copied, sorted, and duplicates are added up.
    """
    sizes = checked_shape(shape)
    encoding = resolve_format(format, len(sizes))
    fields = layout_of(encoding).fields
    if len(levels) != len(fields):
        names = ", ".join(f"{field.kind} of level {field.level}" for field in fields)
        raise StructureError(
            f"the format {format!r} takes {len(fields)} buffers ({names}), and {len(levels)} are given"
        )
    buffers = [index_array(level, f"the {field.kind} of level {field.level}") for level, field in zip(levels, fields)]
    buffers.append(_value_array(values))
    if batch_shape(encoding, sizes):
        buffers = join_batches(encoding, sizes, buffers)
    for buffer, field in zip(buffers, fields):
        if buffer.ndim != 1 and buffer.shape[1:] != (field.stride,):
            raise StructureError(f"the {field.kind} of level {field.level} cannot have the shape {buffer.shape}")
    *indices, stored = (buffer.reshape(-1) for buffer in buffers)
    array = from_buffers(encoding, sizes, indices, stored, is_exact=encoding.is_contiguous)
    return with_fill(array, fill_value) if fill_value else array


def disassemble(array: StoredArray) -> tuple[list[np.ndarray], np.ndarray]:
    encoding, buffers = array._encoding, list(array._buffers)
    if batch_shape(encoding, array.shape):
        buffers = split_batches(encoding, array.shape, buffers)
    levels = []
    for buffer, field in zip(buffers, layout_of(encoding).fields):
        is_unsigned = field.kind == "coordinates" and field.width == 32 and array._kind.is_vast
        view = buffer.view(np.uint32 if is_unsigned else buffer.dtype)
        levels.append(
            view.reshape(*view.shape[:-1], view.shape[-1] // field.stride, field.stride) if field.stride > 1 else view
        )
        levels[-1].flags.writeable = False
    return levels, buffers[-1].view()


def from_coords(
    coords: Any,
    values: ArrayLike,
    shape: Sequence[int] | None = None,
    format: str = "coo",
    dtype: DTypeLike | None = None,
    fill_value: Any = 0,
) -> SparseArray:
    """An array from one row of coordinates for each dimension, in any order. Duplicates add up.

    `values` has one value an entry, or is a scalar. Without `shape`, the array just holds its entries.
    """
    rows = [index_array(row, "coordinates") for row in coords]
    if not rows or any(row.ndim != 1 or len(row) != len(rows[0]) for row in rows):
        raise ShapeError("coords must have the shape (ndim, entries): one row for each dimension, all of one length")
    sizes = checked_shape([int(row.max(initial=0)) + bool(len(row)) for row in rows] if shape is None else shape)
    if len(rows) != len(sizes):
        raise ShapeError(f"coords has {len(rows)} rows, and the shape {sizes} needs one for each of its dimensions")
    encoding, count, stored = resolve_format(format, len(sizes)), len(rows[0]), _value_array(values, dtype)
    if stored.shape not in ((), (count,)):
        raise ShapeError(f"there are {count} entries in coords, and the values have the shape {stored.shape}")
    for dim, (row, size) in enumerate(zip(rows, sizes)):
        check_coordinates(row, size, f"dimension {dim}")
    unsorted = from_valid_coords(rows, stored if stored.ndim else np.full(count, stored), sizes, is_canonical=False)
    if encoding.is_dense or (fill_value and stores_zeros(encoding, sizes)):
        return convert(with_fill(convert(unsorted, resolve_format("coo", len(sizes))), fill_value), encoding)
    array = convert(unsorted, encoding)
    return with_fill(array, fill_value) if fill_value else array
