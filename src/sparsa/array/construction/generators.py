"""Sparse arrays made to a pattern: diagonals, the identity, and random places."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.annotations import ArrayLike
from sparsa.array.arguments import integer
from sparsa.array.construction.assembling import (
    checked_shape,
    from_coords,
    from_valid_buffers,
    from_valid_coords,
    index_dtype,
)
from sparsa.array.construction.creation import ShapeLike, asarray, default_format
from sparsa.array.execution import as_operand
from sparsa.array.ops.operands import known, known_dense
from sparsa.array.sparse_array import SparseArray
from sparsa.backend.target import host
from sparsa.errors import ArgumentError, ShapeError
from sparsa.formats.encoding import Encoding
from sparsa.formats.names import resolve_format
from sparsa.graph.kind import checked_dtype

__all__ = ["diags", "eye", "random"]


def diags(
    diagonals: ArrayLike,
    offsets: ArrayLike = 0,
    shape: ShapeLike | None = None,
    format: str = "csr",
    dtype: DTypeLike | None = None,
) -> SparseArray:
    """A matrix with these diagonals, as SciPy's `diags_array`. A scalar fills its diagonal, and then needs `shape`."""
    diagonals, offsets = known(diagonals), known(offsets)
    if not np.ndim(offsets):
        diagonals, offsets = [diagonals], [offsets]
    lines = [np.asarray(known_dense(line), dtype) for line in diagonals]
    offsets = [integer(k, "an offset") for k in offsets]
    if len(lines) != len(offsets) or len(set(offsets)) != len(offsets) or not lines:
        raise ArgumentError(f"diags needs one offset of its own for each of {len(lines)} diagonals, not {offsets}")
    sizes = checked_shape((lines[0].size + abs(offsets[0]),) * 2 if shape is None else shape)
    if len(sizes) != 2:
        raise ShapeError(f"diags makes a matrix, not an array of shape {sizes}")
    counts = [max(min(sizes[0] + min(k, 0), sizes[1] - max(k, 0)), 0) for k in offsets]
    for line, count, k in zip(lines, counts, offsets):
        if line.ndim > 1 or line.size not in (1, count):
            raise ShapeError(f"diagonal {k} of the shape {sizes} has {count} values, and {line.shape} are given")
    dtype, near = checked_dtype(np.result_type(*lines)), resolve_format(format, 2)
    if sum(counts) * host().tuning.most_diagonal_rows_an_entry < len(lines) * sizes[near.dim_order[0]]:
        near = resolve_format("coo", 2)
    parts = [
        _one_diagonal(np.full(count, line, dtype), (min(max(-k, 0), sizes[0]), min(max(k, 0), sizes[1])), sizes, near)
        for line, count, k in zip(lines, counts, offsets)
    ]
    while len(parts) > 1:
        parts = [sum(parts[number + 1 : number + 2], parts[number]) for number in range(0, len(parts), 2)]
    return asarray(parts[0], format)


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
    shape: ShapeLike,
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
    elif wanted.kind == "c":
        stored = generator.random(count) + 1j * generator.random(count)
    else:
        stored = generator.random(count)
    stored = as_operand(np.asarray(stored).astype(wanted))
    if stored.shape not in ((), (count,)):
        raise ShapeError(f"values({count}) must give that many values, not an array of shape {stored.shape}")
    listed = from_valid_coords(coords, stored if stored.ndim else np.full(count, stored), sizes)
    return asarray(listed, format or default_format(sizes))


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
