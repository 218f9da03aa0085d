"""NumPy's containers: `.npy`, and the `.npz` of SciPy and of pydata/sparse. Nothing is unpickled."""

import errno
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from sparsa.array.api import SparseArray, asarray, from_coords
from sparsa.array.construction.assembling import checked_shape, from_levels
from sparsa.array.sparse_array import with_fill
from sparsa.formats.names import bsr
from sparsa.graph.kind import checked_dtype
from sparsa.interop.layouts import compressed_layout
from sparsa.interop.pydata import from_gcxs
from sparsa.io.errors import FileFormatError, Malformed
from sparsa.io.table import text_dtype


@contextmanager
def _as_malformed() -> Iterator[None]:
    """Makes one error of the dozen that NumPy and `zipfile` raise for bad bytes, as EINVAL for a bad seek."""
    try:
        yield
    except KeyError as error:
        raise Malformed(f"it is not a sparse array of SciPy or pydata/sparse: it has no member {error}") from None
    except Exception as error:
        if isinstance(error, Malformed | MemoryError) or getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise Malformed(f"it is damaged, or the array in it cannot be read: {error}") from None


def _read_array(stream: IO[bytes], size: int) -> np.ndarray:
    """Tells an array that is too large from a header that only says so."""
    npy = np.lib.format
    try:
        return npy.read_array(stream, allow_pickle=False)
    except MemoryError:
        stream.seek(0)
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if math.prod(shape) * dtype.itemsize > size:
            raise Malformed(f"an array of {size} bytes declares the shape {shape}") from None
        raise


def read_npy(stream: IO[bytes]) -> np.ndarray:
    with _as_malformed():
        array = _read_array(stream, os.fstat(stream.fileno()).st_size)
        return array.astype(checked_dtype(array.dtype), copy=False)


def read_npz(stream: IO[bytes], dtype: np.dtype | None = None) -> SparseArray:
    """The array in an archive. If it is to become `dtype`, its values are widened, so that duplicates do not wrap."""
    with _as_malformed(), zipfile.ZipFile(stream) as archive:
        members = {
            x.filename.removesuffix(".npy"): _read_array(archive.open(x), x.file_size) for x in archive.infolist()
        }
        if dtype is not None and (dtype.kind in "iu" or dtype != members["data"].dtype):
            members["data"] = members["data"].astype(text_dtype(checked_dtype(members["data"].dtype)), copy=False)
        return _from_members(members)


def _from_members(members: dict[str, np.ndarray]) -> SparseArray:
    shape, values = checked_shape(members["shape"].tolist()), members["data"]
    fill_value = members["fill_value"][()] if "fill_value" in members else 0
    if "coords" in members or "row" in members:
        coordinates = members["coords"] if "coords" in members else [members["row"], members["col"]]
        return from_coords(coordinates, values, shape, fill_value=fill_value)
    if "offsets" in members:
        return _from_diagonals(members["offsets"], values, shape)
    levels = [members["indptr"], members["indices"]]
    if "compressed_axes" in members:
        return with_fill(from_gcxs(levels, values, shape, members["compressed_axes"].tolist()), fill_value)
    name = members["format"].astype(str).item()
    if name not in ("csr", "csc", "bsr"):
        raise Malformed(f"unknown sparse format {name!r}")
    format = bsr(*values.shape[1:]) if name == "bsr" else name if len(shape) == 2 else "csf"
    return from_levels(levels, values, shape, format)


def _from_diagonals(offsets: np.ndarray, values: np.ndarray, shape: tuple[int, ...]) -> SparseArray:
    """SciPy's DIA has a row of `values` for each diagonal, indexed by column. Its zeros are padding."""
    if len(shape) != 2 or values.ndim != 2 or offsets.shape != values.shape[:1]:
        raise Malformed(f"{offsets.size} offsets and data of shape {values.shape} are no diagonals of {shape}")
    diagonals, columns = np.nonzero(values[:, : shape[1]])
    rows = columns - offsets[diagonals]
    inside = (rows >= 0) & (rows < shape[0])
    return from_coords([rows[inside], columns[inside]], values[diagonals, columns][inside], shape)


def _storable(values: np.ndarray) -> np.ndarray:
    """NumPy's files have no bfloat16; float32 holds those values exactly."""
    return values.astype(np.float32) if values.dtype.name == "bfloat16" else values


def write_npy(stream: IO[bytes], array: np.ndarray) -> None:
    np.lib.format.write_array(stream, _storable(array), allow_pickle=False)


def write_npz(stream: IO[bytes], array: SparseArray) -> None:
    """Writes CSR, CSC and BSR as they are, for SciPy, and the rest as COO, which both libraries read."""
    if not array.ndim:
        raise FileFormatError(".npz cannot hold an array of 0 dimensions; use .npy")
    has_fill = bool(array.fill_value != 0)
    members: dict[str, Any]
    if not has_fill and (compressed := compressed_layout(array)):
        (name, blocks), ((positions, coordinates), values) = compressed, array.disassemble()
        members = {"format": name.encode(), "indptr": positions, "indices": coordinates}
        values = values.reshape(-1, *blocks)
    else:
        (_, *coordinates), values = asarray(array, "coo").disassemble()
        # pydata/sparse ignores the case. SciPy refuses "COO", where it would otherwise drop the fill value.
        members = {"format": "COO" if has_fill else "coo", "coords": np.array(coordinates)}
        members["fill_value"] = _storable(np.asarray(array.fill_value))
    np.savez(stream, **members, shape=array.shape, data=_storable(values), _is_array=True)
