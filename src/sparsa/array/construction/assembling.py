"""Arrays from buffers and from coordinates, and back. This is where outside data is validated."""

import math
import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import starmap

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.annotations import ArrayLike
from sparsa.array.construction.batches import batch_rows, batch_shape, join_batches, split_batches
from sparsa.array.construction.validation import check_coordinates, check_structure, index_array
from sparsa.array.foreign import check_array_like
from sparsa.array.ops.conversion import convert, has_format
from sparsa.array.ownership import Loan, memory_of, read_only
from sparsa.array.sparse_array import SparseArray, make_array, with_fill
from sparsa.array.tracing.traced import Traced, concrete
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError, StructureError, WidthError
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import Field, layout_of
from sparsa.formats.levels.dense import Dense
from sparsa.formats.names import resolve_format
from sparsa.graph.kind import INT32_LIMIT, Kind, checked_dtype, kind_of
from sparsa.graph.result_format import stores_zeros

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
    check_array_like(values)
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
    """The encoding with its open widths set to those of the buffers, so that they can be shared."""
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
    """An array over buffers that need no check. Unless `is_canonical`, it can only be converted."""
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
    """An array with no entries. Any cells that the format stores even so hold `fill`."""
    if (blank := _blank_layout(encoding, shape, fill.dtype)) is None:
        return convert(without_entries(resolve_format("coo", len(shape)), shape, fill), encoding)
    return make_array(blank[0], (*shape, *starmap(np.zeros, blank[1])), fill)


@lru_cache(maxsize=256)
def _blank_layout(
    encoding: Encoding, shape: tuple[int, ...], dtype: np.dtype
) -> tuple[Kind, list[tuple[int, np.dtype]]] | None:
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
    dtype: np.dtype | None = None,
    is_exact: bool = False,
) -> SparseArray:
    """Validates one-dimensional buffers, and shares them if it can. Unless `is_exact`, they may be too long.

    Entries that have to be sorted are cast to `dtype` on the way, before duplicates add up. Others keep their type.
    """
    structure = check_structure(encoding, shape, levels, len(values))
    if is_exact:
        for field, given, used in zip(layout_of(encoding).fields, levels, structure.buffers):
            if len(given) != len(used):
                raise StructureError(f"level {field.level} needs {len(used)} {field.kind}, and {len(given)} are given")
        if len(values) > structure.value_count:
            raise StructureError(f"the levels describe {structure.value_count} values, and {len(values)} are given")
    own = encoding if structure.is_canonical else encoding.with_widths(0, 0)
    stored = _usable(values[: structure.value_count], checked_dtype(values.dtype))
    array = from_valid_buffers(own, shape, structure.buffers, stored, structure.is_canonical)
    return array if structure.is_canonical else convert(array, encoding, dtype)


def from_levels(
    levels: Sequence[ArrayLike], values: ArrayLike, shape: Sequence[int], format: str, dtype: np.dtype | None = None
) -> SparseArray:
    """`from_buffers` for array-likes in the shapes that `assemble` takes."""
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
    if batch_shape(encoding, sizes) and encoding.is_padded:
        tight = encoding.unpadded().with_widths(0, 0)
        *indices, stored = join_batches(tight, sizes, _each_batch_converted(buffers, sizes, encoding, tight))
        return convert(from_buffers(tight, sizes, indices, stored), encoding)
    if batch_shape(encoding, sizes):
        buffers = join_batches(encoding, sizes, buffers)
    for buffer, field in zip(buffers, fields):
        if buffer.ndim != 1 and buffer.shape[1:] != (field.stride,):
            raise StructureError(f"the {field.kind} of level {field.level} cannot have the shape {buffer.shape}")
    *indices, stored = (buffer.reshape(-1) for buffer in buffers)
    return from_buffers(encoding, sizes, indices, stored, dtype, is_exact=encoding.is_contiguous)


def _each_batch_converted(
    buffers: Sequence[np.ndarray], shape: tuple[int, ...], source: Encoding, target: Encoding
) -> list[np.ndarray]:
    """Converts buffers that have a row for each batch. A slice may span joined batches, so slices are never joined."""
    batches, single = batch_shape(source, shape), list(shape)
    for level in source.levels[: len(batches)]:
        single[level.dim] = level.divisor or 1
    source, target = (
        encoding.with_types([Dense() if x.type.splits_buffers else x.type for x in encoding.levels])
        for encoding in (source, target)
    )
    arrays = [
        convert(from_buffers(source, tuple(single), levels, values), target)
        for *levels, values in zip(*batch_rows(math.prod(batches), buffers))
    ]
    converted = []
    for number, buffer in enumerate(buffers):
        rows = [array._buffers[number] for array in arrays]
        width = max(map(len, rows), default=0)
        padded = np.array([np.pad(row, (0, width - len(row))) for row in rows], None if rows else buffer.dtype)
        converted.append(padded.reshape(*batches, width))
    return converted


def _untraced(parts: Sequence[ArrayLike], copy: bool | None) -> tuple[list[ArrayLike], bool | None]:
    """The values of any traced parts, and the `copy` to treat them with: their memory cannot be kept."""
    is_traced = any(isinstance(part, Traced) for part in parts)
    return list(map(concrete, parts)), True if is_traced else copy


def _kept(array: SparseArray, sources: Sequence[ArrayLike], copy: bool | None) -> SparseArray:
    return Loan(array, [buffer for source in sources for buffer in memory_of(source)]).kept(copy)


def assemble(
    levels: Sequence[ArrayLike],
    values: ArrayLike,
    *,
    shape: Sequence[int],
    format: str,
    fill_value: ArrayLike = 0,
    copy: bool | None = None,
) -> SparseArray:
    """An array from position and coordinate buffers, given level by level as MLIR's `assemble` takes them.

    Entries are sorted, and duplicates add up. `copy` is as for `asarray`.
    """
    (*levels, values), copy = _untraced([*levels, values], copy)
    array, fill_value = _kept(from_levels(levels, values, shape, format), [*levels, values], copy), concrete(fill_value)
    return with_fill(array, fill_value) if fill_value else array


def index_view(buffer: np.ndarray, field: Field, shape: Sequence[int]) -> np.ndarray:
    """An array's index buffer as the numbers that it means: kernels keep 32-bit coordinates past 2^31 in int32."""
    is_unsigned = field.kind == "coordinates" and buffer.dtype == np.int32 and max(shape) > INT32_LIMIT
    return buffer.view(np.uint32) if is_unsigned else buffer


def disassemble(array: SparseArray) -> tuple[list[np.ndarray], np.ndarray]:
    """The position and coordinate buffers in MLIR's order, and the values. All are read-only."""
    encoding, buffers = array._encoding, list(array._buffers)
    if batch_shape(encoding, array.shape) and encoding.is_padded:
        tight = convert(array, encoding.unpadded())
        buffers = split_batches(tight._encoding, array.shape, tight._buffers)
        buffers = _each_batch_converted(buffers, array.shape, tight._encoding, encoding)
    elif batch_shape(encoding, array.shape):
        buffers = split_batches(encoding, array.shape, buffers)
    levels = []
    for buffer, field in zip(buffers, layout_of(encoding).fields):
        view = index_view(read_only(buffer), field, array.shape)
        levels.append(
            view.reshape(*view.shape[:-1], view.shape[-1] // field.stride, field.stride) if field.stride > 1 else view
        )
    return levels, read_only(buffers[-1])


def from_coords(
    coords: ArrayLike,
    values: ArrayLike,
    shape: Sequence[int] | None = None,
    format: str = "coo",
    dtype: DTypeLike | None = None,
    fill_value: ArrayLike = 0,
    copy: bool | None = None,
) -> SparseArray:
    """An array from one row of coordinates for each dimension, in any order. Duplicates add up.

    `values` has one value an entry, or is a scalar. Without `shape`, the array just holds its entries.
    `copy` is as for `asarray`: only sorted and distinct entries can be shared, and only as COO.
    """
    (coords, values), copy = _untraced([coords, values], copy)
    given, copy = _untraced(list(coords), copy)
    rows, fill_value = [index_array(row, "coordinates") for row in given], concrete(fill_value)
    if not rows or any(row.ndim != 1 or len(row) != len(rows[0]) for row in rows):
        raise ShapeError("coords must have the shape (ndim, entries): one row for each dimension, all of one length")
    sizes = checked_shape([int(row.max(initial=0)) + bool(len(row)) for row in rows] if shape is None else shape)
    if len(rows) != len(sizes):
        raise ShapeError(f"coords has {len(rows)} rows, and the shape {sizes} needs one for each of its dimensions")
    encoding, count, stored = resolve_format(format, len(sizes)), len(rows[0]), _value_array(values, dtype)
    if stored.shape not in ((), (count,)):
        raise ShapeError(f"there are {count} entries in coords, and the values have the shape {stored.shape}")
    stored = stored if stored.ndim else np.full(count, stored)
    if copy is False:
        listed = from_levels([np.array([0, count], index_dtype(count)), *rows], stored, sizes, "coo")
        if not has_format(listed, encoding):
            raise ArgumentError(f"copy=False, but coordinates take a copy to become the format {format!r}")
        array = _kept(listed, [*given, values], copy)
    elif encoding.is_dense or (fill_value and stores_zeros(encoding, sizes)):
        return convert(with_fill(from_triplets(rows, stored, sizes, "coo"), fill_value), encoding)
    else:
        array = from_triplets(rows, stored, sizes, format)
    return with_fill(array, fill_value) if fill_value else array


def from_triplets(
    rows: Sequence[np.ndarray], values: np.ndarray, shape: tuple[int, ...], format: str, dtype: np.dtype | None = None
) -> SparseArray:
    """Checks entries in any order, and sorts them into new buffers. Duplicates add up in `dtype`."""
    if len(rows) != len(shape) or values.ndim != 1 or any(row.shape != values.shape for row in rows):
        shapes = [row.shape for row in rows]
        raise ShapeError(f"coordinates of the shapes {shapes} and values of {values.shape} are no entries of {shape}")
    rows = [np.ascontiguousarray(row) for row in rows]
    check_coordinates(rows, shape)
    unsorted = from_valid_coords(rows, _value_array(values), shape, is_canonical=False)
    return convert(unsorted, resolve_format(format, len(shape)), dtype)
