"""pydata/sparse's arrays, in and out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsa.array.api import SparseArray, asarray, assemble, from_coords
from sparsa.errors import StructureError
from sparsa.runtime.extras import require


def from_gcxs(
    levels: Sequence[np.ndarray], values: np.ndarray, shape: tuple[int, ...], compressed: Sequence[int], fill_value: Any
) -> SparseArray:
    """GCXS is CSR with the `compressed` axes flattened into rows, and the others into columns."""
    if len(shape) == 1:
        return from_coords(levels[1:], values, shape, "csf", fill_value=fill_value)
    rest = [axis for axis in range(len(shape)) if axis not in compressed]
    if not rest or not len(compressed) or len(rest) + len(compressed) != len(shape):
        raise StructureError(f"an array of shape {shape} cannot have the compressed axes {compressed}")
    if len(shape) == 2:
        return assemble(levels, values, shape=shape, format="csr" if rest == [1] else "csc", fill_value=fill_value)
    groups = [[shape[axis] for axis in axes] for axes in (compressed, rest)]
    matrix = assemble(levels, values, shape=[math.prod(sizes) for sizes in groups], format="csr")
    (_, *flat), values = asarray(matrix, "coo").disassemble()
    rows = [row for index, sizes in zip(flat, groups) for row in np.unravel_index(index, [max(x, 1) for x in sizes])]
    coordinates = [rows[place] for place in np.argsort([*compressed, *rest])]
    return from_coords(coordinates, values, shape, "csf", fill_value=fill_value)


def from_pydata(source: Any) -> SparseArray:
    if getattr(source, "compressed_axes", None) is not None:
        levels = [source.indptr, source.indices]
        return from_gcxs(levels, source.data, source.shape, source.compressed_axes, source.fill_value)
    if not source.ndim:
        return asarray(source.todense())
    source = source.asformat("coo")
    levels = [np.array([0, source.nnz], np.int64), *source.coords]
    return assemble(levels, source.data, shape=source.shape, format="coo", fill_value=source.fill_value)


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
