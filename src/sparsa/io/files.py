"""`read` and `write`."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.api import SparseArray, asarray, from_coords
from sparsa.array.arguments import optional_dtype
from sparsa.array.construction.assembling import from_levels
from sparsa.formats.names import resolve_format
from sparsa.graph.kind import checked_dtype
from sparsa.io import archives, matrix_market
from sparsa.io.entries import MATRIX_MARKET_SUFFIXES, Entries, read_entries, write_entries
from sparsa.io.errors import FileFormatError
from sparsa.io.replacing import replacing
from sparsa.io.streams import PathLike, format_suffix, reading, writing

SMALLEST_HUGE_EXTENT = 1 << 26
"""From here on, an extent larger than the entry count gets no dense level by default."""


def is_huge(extent: int, entries: int) -> bool:
    return extent >= max(SMALLEST_HUGE_EXTENT, entries)


def _default_format(shape: tuple[int, ...], entries: int) -> str:
    return "csr" if len(shape) == 2 and not is_huge(max(shape), entries) else "csf"


def _narrowed(path: PathLike, values: np.ndarray, dtype: np.dtype | None) -> np.ndarray:
    """Real numbers are rounded. Nothing else may be lost: a fraction, high bits or an imaginary part."""
    if dtype is None or np.can_cast(values.dtype, dtype) or dtype.kind in "bc":
        return np.asarray(values, dtype)
    with np.errstate(invalid="ignore"):
        narrow = np.real(values).astype(dtype)
    if (is_lost := narrow != values if dtype.kind in "iu" else np.imag(values) != 0).any():
        raise FileFormatError(f"{path}: the value {values.flat[is_lost.argmax()]} does not fit {dtype}")
    return narrow


def _from_entries(entries: Entries, values: np.ndarray, format: str) -> SparseArray:
    """The array, in this format or in one that is cheaper to make."""
    shape, coordinates = entries.shape, entries.coordinates
    # Most matrices are saved row by row or column by column, and then the lists are the buffers.
    if len(shape) == 2 and format in ("csr", "csc"):
        for major, name in enumerate(("csr", "csc")):
            row, size = coordinates[major], shape[major]
            if size <= len(values) < 1 << 31 and (row[1:] >= row[:-1]).all():
                positions = np.searchsorted(row, np.arange(size + 1, dtype=row.dtype)).astype(np.int32)
                return from_levels([positions, coordinates[1 - major]], values, shape, name)
    return from_coords(coordinates, values, shape, format)


def read(path: PathLike, format: str | None = None, dtype: DTypeLike | None = None) -> Result:
    """The array in a Matrix Market, FROSTT, `.npz` or `.npy` file. Text may be compressed with gzip, bzip2 or xz.

    Without `format`, a matrix is CSR (DCSR if an extent is huge) and anything else is CSF. With
    `format="dense"`, the result is an ndarray. Symmetric files are mirrored, and duplicates add up.
    """
    wanted, suffix = optional_dtype(dtype), format_suffix(path)
    if suffix in (".npy", ".npz"):
        with reading(path) as (stream, _):
            array = archives.read_npy(stream) if suffix == ".npy" else archives.read_npz(stream, wanted)
        values = array if isinstance(array, np.ndarray) else array.disassemble()[1]
        _narrowed(path, values, wanted)
        format = format or _default_format(array.shape, values.size)
    else:
        entries = read_entries(path, wanted)
        format = format or _default_format(entries.shape, len(entries.values))
        array = _from_entries(entries, _narrowed(path, entries.values, wanted), format)
    if resolve_format(format, array.ndim).is_dense:
        return np.asarray(array if isinstance(array, np.ndarray) else array.todense(), wanted)
    return asarray(array, format, wanted)


def write(path: PathLike, array: ArrayLike, *, header: bool = True) -> None:
    """Writes whatever `asarray` takes, in the format that the suffix names, so that it reads back exactly.

    A failure leaves the old file as it was. `header=False` writes plain FROSTT, which must imply the shape.
    """
    suffix = format_suffix(path)
    if suffix in (".npy", ".npz") and Path(path).suffix.lower() != suffix:
        raise FileFormatError(f"{path}: only text files are compressed; end the name in {suffix}")
    if type(array) is np.ndarray or isinstance(array, np.generic):
        array = np.asarray(array, checked_dtype(array.dtype))
    else:
        array = asarray(array)
    if suffix == ".npy":
        with replacing(path) as stream:
            # Given a real file, NumPy bypasses Python and asks for its position, which a pipe does not have.
            sink: Any = SimpleNamespace(write=stream.write)
            archives.write_npy(sink, array if isinstance(array, np.ndarray) else array.todense())
    elif suffix == ".npz":
        with replacing(path) as stream:
            archives.write_npz(stream, asarray(array))
    elif suffix in MATRIX_MARKET_SUFFIXES and isinstance(array, np.ndarray):
        with writing(path) as stream:
            matrix_market.write_dense(stream, array)
    else:
        listed = asarray(array, "coo")
        if listed.fill_value != 0:
            raise FileFormatError(f"{path}: a text file cannot hold the fill value {listed.fill_value}; use .npz")
        levels, values = listed.disassemble()
        write_entries(path, Entries(listed.shape, levels[1:], values), header=header)
