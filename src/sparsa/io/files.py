"""`read` and `write`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparsa.array.api import asarray, from_coords
from sparsa.io.entries import Entries, read_entries, write_entries
from sparsa.io.streams import PathLike

SMALLEST_HUGE_EXTENT = 1 << 26


def read(path: PathLike, format: str | None = None, dtype: DTypeLike | None = None) -> Any:
    """The array in a file."""
    entries = read_entries(path, None if dtype is None else np.dtype(dtype))
    is_huge = max(entries.shape) > max(SMALLEST_HUGE_EXTENT, len(entries.values))
    format = format or ("csr" if len(entries.shape) == 2 and not is_huge else "csf")
    return from_coords(entries.coordinates, entries.values, entries.shape, format, dtype)


def write(path: PathLike, array: Any) -> None:
    """Writes an array to a file."""
    array = asarray(array, "coo")
    levels, values = array.disassemble()
    write_entries(path, Entries(array.shape, levels[1:], values))
