"""Text files as lists of entries, for `sparsa.read` and `write` and for `sparse_tensor.new` and `out`."""

import os
from contextlib import suppress

import numpy as np

from sparsa.graph.expressions import FLOAT64
from sparsa.io import frostt, matrix_market
from sparsa.io.duplicates import check_sums
from sparsa.io.errors import FileFormatError, Malformed
from sparsa.io.lines import Lines
from sparsa.io.streams import PathLike, format_suffix, reading, writing
from sparsa.io.table import Entries, text_dtype

__all__ = ["Entries", "read_entries", "write_entries"]

MATRIX_MARKET_SUFFIXES = (".mtx", ".mm")
KNOWN_SUFFIXES = ".npz, .npy, .mtx or .tns, the last two also with .gz, .bz2 or .xz"


def read_entries(path: PathLike, dtype: np.dtype | None = None) -> Entries:
    """The entries of a Matrix Market or FROSTT file in its order, followed by those that its symmetry implies.

    Values are float64, int64, uint64 or complex128. FROSTT declares no type: its values are read as integers
    if `dtype` is an integer type, or if they are all written as integers and float64 would round one.
    Duplicates that add up to an integer outside `dtype`, or else outside the file's own type, are an error.
    """
    entries = _parsed(path, dtype)
    check_sums(path, entries, entries.values.dtype if dtype is None else dtype)
    return entries


def _parsed(path: PathLike, dtype: np.dtype | None) -> Entries:
    suffix = format_suffix(path)
    with reading(path) as source:
        lines = Lines(*source)
        beginning = lines.beginning.lstrip().lower()
        if suffix in MATRIX_MARKET_SUFFIXES or beginning.lstrip(b"%").startswith(b"matrixmarket"):
            return matrix_market.read(lines)
        if suffix != ".tns" and not beginning.startswith(frostt.EXTENDED_COMMENT.lower()):
            raise Malformed(f"there is no Matrix Market banner, and the name does not end in {KNOWN_SUFFIXES}")
        entries = frostt.read(lines, text_dtype(dtype) if dtype is not None and dtype.kind in "iu" else FLOAT64)
    if dtype is None and entries.values.dtype.kind == "f" and os.path.isfile(path):
        low, high = entries.values.min(initial=0), entries.values.max(initial=0)
        if 2.0**53 <= max(-low, high) <= 2.0**64:
            for exact in (np.int64, np.uint64):
                with suppress(FileFormatError), reading(path) as source:
                    return frostt.read(Lines(*source), np.dtype(exact), digits_only=True)
    return entries


def write_entries(path: PathLike, entries: Entries, suffix: str | None = None, header: bool = True) -> None:
    """Writes atomically, in the format of `suffix` (".mtx" or ".tns"), or else of the path's.

    FROSTT is extended, as MLIR writes it, unless `header` is false.
    """
    suffix = suffix or format_suffix(path)
    if suffix not in (*MATRIX_MARKET_SUFFIXES, ".tns"):
        raise FileFormatError(f"{path}: the name must end in {KNOWN_SUFFIXES}")
    with writing(path) as stream:
        if suffix == ".tns":
            frostt.write(stream, entries, header)
        else:
            matrix_market.write(stream, entries)
