"""pydata/sparse's arrays, in and out."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsa.array.api import SparseArray, asarray, from_coords
from sparsa.array.construction.assembling import from_levels
from sparsa.array.ownership import Loan
from sparsa.array.sparse_array import with_fill
from sparsa.errors import StructureError
from sparsa.runtime.extras import require


def from_gcxs(
    levels: Sequence[np.ndarray],
    values: np.ndarray,
    shape: tuple[int, ...],
    compressed: Sequence[int],
    dtype: np.dtype | None = None,
) -> SparseArray:
    """An array over the buffers of a GCXS: CSR with the `compressed` axes as rows, and the others as columns."""
    if len(shape) == 1:
        return from_levels([[0, len(values)], levels[1]], values, shape, "csf", dtype)
    rest = [axis for axis in range(len(shape)) if axis not in compressed]
    if not rest or not len(compressed) or len(rest) + len(compressed) != len(shape):
        raise StructureError(f"an array of shape {shape} cannot have the compressed axes {compressed}")
    if len(shape) == 2:
        return from_levels(levels, values, shape, "csr" if rest == [1] else "csc", dtype)
    groups = [[shape[axis] for axis in axes] for axes in (compressed, rest)]
    matrix = from_levels(levels, values, [math.prod(sizes) for sizes in groups], "csr", dtype)
    (_, *flat), values = asarray(matrix, "coo").disassemble()
    rows = [row for index, sizes in zip(flat, groups) for row in np.unravel_index(index, [max(x, 1) for x in sizes])]
    coordinates = [rows[place] for place in np.argsort([*compressed, *rest])]
    return from_coords(coordinates, values, shape, "csf")


def read_pydata(source: Any, dtype: np.dtype | None = None, format: str | None = None) -> Loan:
    if not source.ndim:
        return Loan(asarray(source.todense()), ())
    if hasattr(source, "compressed_axes"):
        memory = [np.asarray(source.indptr), source.indices, source.data]
        array = from_gcxs(memory[:-1], source.data, source.shape, source.compressed_axes, dtype)
    else:
        listed = source.asformat("coo")
        memory = [*listed.coords, listed.data]
        levels = [np.array([0, len(listed.data)], np.int64), *memory[:-1]]
        array = from_levels(levels, listed.data, listed.shape, "coo", dtype)
    with np.errstate(invalid="ignore"):
        return Loan(with_fill(array, np.asarray(source.fill_value).astype(array.dtype)), memory)


def to_pydata(array: SparseArray) -> Any:
    """A pydata/sparse array with buffers of its own: GCXS for CSR and CSC, and else COO."""
    sparse = require("sparse")
    if not array.ndim:
        return sparse.COO.from_numpy(array.todense())
    common = {"shape": array.shape, "fill_value": array.fill_value}
    if array.format in ("csr", "csc"):
        levels, values = array.disassemble()
        buffers = (values.copy(), *(level.astype(np.intp) for level in reversed(levels)))
        return sparse.GCXS(buffers, compressed_axes=(int(array.format == "csc"),), **common)
    (_, *coordinates), values = asarray(array, "coo").disassemble()
    return sparse.COO(np.array(coordinates, np.intp), values.copy(), has_duplicates=False, sorted=True, **common)
