"""Sparse arrays from whatever the user has, and from nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.arguments import integer, optional_dtype
from sparsa.array.assembling import (
    checked_shape,
    from_coords,
    from_valid_buffers,
    from_valid_coords,
    index_dtype,
    without_entries,
)
from sparsa.array.conversion import convert, copied, has_format
from sparsa.array.elementwise import astype
from sparsa.array.execution import Traced, as_operand, is_sparse
from sparsa.array.foreign import converter_for, is_scipy
from sparsa.array.kind import INT32_LIMIT, checked_dtype
from sparsa.array.scipy_bridge import from_scipy
from sparsa.array.shaping import broadcast_to
from sparsa.array.stored_array import StoredArray, checked_fill, make_array, with_fill
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError
from sparsa.formats.encoding import Encoding
from sparsa.formats.names import resolve_format

__all__ = ["asarray", "diags", "eye", "full", "full_like", "ones_like", "random", "zeros", "zeros_like"]

if TYPE_CHECKING:
    from sparsa.array.sparse_array import SparseArray

Shape = int | Iterable[int]


def _default_format(shape: tuple[int, ...]) -> str:
    return "csr" if len(shape) == 2 and shape[0] <= INT32_LIMIT else "csf"


def _from_lists(obj: Any, dtype: np.dtype | None) -> np.ndarray:
    try:
        return np.asarray(obj, dtype)
    except ValueError as error:
        raise ArgumentError(f"{error} For coordinates use from_coords, and for index buffers assemble.") from None


def asarray(
    obj: Any,
    format: str | None = None,
    dtype: DTypeLike | None = None,
    copy: bool | None = None,
    fill_value: Any = None,
) -> SparseArray:
    """A sparse array from a Sparsa, SciPy, pydata/sparse, PyTorch or NumPy array, or from nested lists.

    A sparse source keeps its format unless `format` is given; a dense one becomes CSR at rank 2 and
    CSF otherwise. `copy=None` shares buffers where it can, `True` never does, and `False` does or raises.
    `fill_value` is what a dense source's dropped cells hold, or a sparse source's absent ones from now on.
    """
    wanted = optional_dtype(dtype)
    if (read := converter_for(obj)) is not None:
        obj, copy = (
            from_scipy(obj, copy, format) if is_scipy(obj) else read(obj, copy),
            False if copy is False else None,
        )
    source: Any = as_operand(obj if isinstance(obj, StoredArray | Traced | np.ndarray) else _from_lists(obj, wanted))
    wanted = wanted or source.dtype
    if is_sparse(source):
        source = source if fill_value is None else with_fill(source, fill_value)
        encoding = source._encoding if format is None else resolve_format(format, source.ndim)
        if has_format(source, encoding) and wanted == source.dtype:
            if not copy or isinstance(source, Traced):
                return source  # pyright: ignore[reportReturnType]
            buffers = [copied(buffer, buffer.dtype) for buffer in source._buffers]
            return make_array(source._kind, (*source.shape, *buffers), source.fill_value)
    else:
        encoding = resolve_format(format or _default_format(source.shape), source.ndim)
    if copy is False:
        raise ArgumentError("copy=False, but changing the format or dtype takes a copy")
    has_fill = fill_value is not None and not is_sparse(source)
    return convert(source, encoding, wanted, *([checked_fill(fill_value, wanted)] if has_fill else []))


def full(shape: Shape, fill_value: Any, dtype: DTypeLike | None = None, format: str | None = None) -> SparseArray:
    """An array with no stored entries and this fill value. It is CSR at rank 2 if that is affordable, and else CSF."""
    sizes = checked_shape(shape)
    return _full(sizes, np.asarray(fill_value, dtype), resolve_format(format or _default_format(sizes), len(sizes)))


def _full(shape: tuple[int, ...], value: np.ndarray, encoding: Encoding) -> SparseArray:
    if value.ndim:
        raise ShapeError(f"the fill value must be a scalar, not an array of shape {value.shape}")
    return without_entries(encoding, shape, as_operand(value)) if shape else asarray(value)


def zeros(shape: Shape, dtype: DTypeLike = np.float64, format: str | None = None) -> SparseArray:
    """An array with no stored entries."""
    return full(shape, 0, dtype, format)


def full_like(
    array: Any,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: bool = True,
    shape: Shape | None = None,
) -> Any:
    """As `full`, with the shape, dtype and format of an array unless they are given."""
    array = as_operand(array)
    sizes = array.shape if shape is None else checked_shape(shape)
    dtype = np.dtype(array.dtype if dtype is None else dtype)
    if isinstance(array, Traced) and not is_sparse(array):
        value = astype(fill_value, dtype) if isinstance(fill_value, Traced) else np.asarray(fill_value, dtype)
        return broadcast_to(array._trace.lift(value), sizes)
    value = np.asarray(fill_value).astype(dtype)
    if not is_sparse(array) or len(sizes) != array.ndim or array._encoding.is_padded:
        return full(sizes, value)
    return _full(sizes, value, array._encoding if sizes == array.shape else array._encoding.with_widths(0, 0))


def zeros_like(array: Any, *args: Any, **kwargs: Any) -> Any:
    """As `full_like` with the fill value 0."""
    return full_like(array, 0, *args, **kwargs)


def ones_like(array: Any, *args: Any, **kwargs: Any) -> Any:
    """As `full_like` with the fill value 1."""
    return full_like(array, 1, *args, **kwargs)


def diags(
    diagonals: Any, offsets: Any = 0, shape: Shape | None = None, format: str = "csr", dtype: DTypeLike | None = None
) -> SparseArray:
    """A matrix with these diagonals, as SciPy's `diags_array`. A scalar fills its diagonal, and then needs `shape`."""
    if not np.ndim(offsets):
        diagonals, offsets = [diagonals], [offsets]
    if any(isinstance(line, Traced) for line in diagonals):
        raise OperandTypeError("under jit, diags takes no traced values; use np.diag(vector, k)")
    diagonals = [line.todense() if is_sparse(line) else line for line in diagonals]
    lines, offsets = [np.asarray(line, dtype) for line in diagonals], [integer(k, "an offset") for k in offsets]
    if len(lines) != len(offsets) or len(set(offsets)) != len(offsets) or not lines:
        raise ArgumentError(f"diags needs one offset of its own for each of {len(lines)} diagonals, not {offsets}")
    sizes = checked_shape((lines[0].size + abs(offsets[0]),) * 2 if shape is None else shape)
    if len(sizes) != 2:
        raise ShapeError(f"diags makes a matrix, not an array of shape {sizes}")
    counts = [max(min(sizes[0] + min(k, 0), sizes[1] - max(k, 0)), 0) for k in offsets]
    for line, count, k in zip(lines, counts, offsets):
        if line.ndim > 1 or line.size not in (1, count):
            raise ShapeError(f"diagonal {k} of the shape {sizes} has {count} values, and {line.shape} are given")
    values = np.empty(sum(counts), checked_dtype(np.result_type(*lines)))
    for line, start, count in zip(lines, accumulate(counts, initial=0), counts):
        values[start : start + count] = line
    starts = [(min(max(-k, 0), sizes[0]), min(max(k, 0), sizes[1])) for k in offsets]
    encoding, index = resolve_format(format, 2), index_dtype(max(sizes))
    if len(lines) == 1:
        return asarray(_one_diagonal(values, starts[0], sizes, encoding), format)
    coords = [
        np.concatenate([np.arange(start, start + count, dtype=index) for start, count in zip(own, counts)])
        for own in zip(*starts)
    ]
    return convert(from_valid_coords(coords, values, sizes, is_canonical=False), encoding)


def _one_diagonal(values: np.ndarray, start: tuple[int, int], shape: tuple[int, ...], near: Encoding) -> SparseArray:
    """Its entries are sorted whichever dimension comes first, so it is made in the nearest of CSR, CSC and COO."""
    count, (outer, inner) = len(values), near.dim_order
    inners = np.arange(start[inner], start[inner] + count + 1, dtype=index_dtype(max(shape) + 1))
    if not near.levels[0].type.full:
        coords = [inners[:-1] + (first - start[inner]) if first != start[inner] else inners[:-1] for first in start]
        return from_valid_coords(coords, values, shape)
    positions = inners
    if any(start) or count < shape[outer]:
        positions = np.arange(-start[outer], shape[outer] + 1 - start[outer], dtype=inners.dtype)
        positions[: start[outer]], positions[start[outer] + count :] = 0, count
    return from_valid_buffers(resolve_format("csc" if outer else "csr", 2), shape, [positions, inners[:-1]], values)


def eye(
    rows: int, columns: int | None = None, k: int = 0, dtype: DTypeLike = np.float64, format: str = "csr"
) -> SparseArray:
    """A matrix with ones on diagonal `k`."""
    shape = integer(rows, "the number of rows"), rows if columns is None else columns
    return diags(1, k, shape, format, dtype)


def random(
    shape: Shape,
    density: float = 0.01,
    *,
    nnz: int | None = None,
    format: str | None = None,
    dtype: DTypeLike = np.float64,
    rng: Any = None,
    values: Callable[[int], Any] | None = None,
) -> SparseArray:
    """An array with `nnz` entries, or this share of its cells, in uniformly random places.

    `rng` is a seed or a NumPy generator. `values(count)` gives the values; by default they are uniform
    in [0, 1), or from 1 to 100 for integers.
    """
    sizes, generator, wanted = checked_shape(shape), np.random.default_rng(rng), np.dtype(dtype)
    cells = math.prod(sizes)
    count = round(density * cells) if nnz is None else integer(nnz, "nnz")
    if not 0 <= count <= cells or not 0 <= density <= 1:
        raise ArgumentError(f"the shape {sizes} cannot have {count} entries; the density must be from 0 to 1")
    coords = _random_places(sizes, count, generator)
    if values is not None:
        stored = values(count)
    elif wanted.kind in "biu":
        stored = generator.integers(1, 101, count)
    else:
        stored = (
            generator.random(count) + 1j * generator.random(count) if wanted.kind == "c" else generator.random(count)
        )
    stored = as_operand(np.asarray(stored).astype(wanted))
    if stored.shape not in ((), (count,)):
        raise ShapeError(f"values({count}) must give that many values, not an array of shape {stored.shape}")
    listed = from_valid_coords(coords, stored if stored.ndim else np.full(count, stored), sizes)
    return asarray(listed, format or _default_format(sizes))


def _random_places(shape: tuple[int, ...], count: int, generator: np.random.Generator) -> Sequence[np.ndarray]:
    """The coordinates of distinct cells, in row-major order."""
    if not shape:
        raise ShapeError("a random array needs at least one dimension")
    if math.prod(shape) < 1 << 63:
        rest, coords = np.sort(generator.choice(math.prod(shape), count, replace=False, shuffle=False)), []
        for size in reversed(shape):
            above = rest // max(size, 1)
            coords.insert(0, (rest - above * size).astype(index_dtype(max(shape))))
            rest = above
        return coords
    coords = [np.zeros(0, index_dtype(max(shape)))] * len(shape)
    while missing := count - len(coords[0]):
        drawn = [
            np.append(own, generator.integers(size, size=missing, dtype=own.dtype)) for own, size in zip(coords, shape)
        ]
        coords = from_coords(drawn, True, shape)._buffers[1:-1]
    return coords
