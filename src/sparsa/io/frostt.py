"""FROSTT files. An extended one starts with the order and the entry count, and then the sizes."""

from collections.abc import Sequence
from typing import IO

import numpy as np

from sparsa.array.construction.assembling import LARGEST_EXTENT, MOST_DIMENSIONS
from sparsa.io.columns import coordinate_column, parse_words, size_column, value_columns
from sparsa.io.errors import FileFormatError, Malformed
from sparsa.io.lines import Lines
from sparsa.io.table import Entries, read_table, write_table

EXTENDED_COMMENT = b"# extended FROSTT format"


def _has_header(lines: Lines) -> bool:
    """Whether the file is extended. A plain one has as many numbers on each line, and two at least."""
    says_so = lines.beginning.lstrip().lower().startswith(EXTENDED_COMMENT.lower())
    first, second, third = lines.look_ahead(3)
    if not first:
        raise Malformed("the file has no entries and no header, so its shape is unknown")
    if len(first) > 2 or not first[0].isdigit() or first[0].lstrip(b"0") != b"%d" % len(second):
        return says_so and len(first) <= 2
    if first == [b"2", b"0"] and not third and not says_so:
        raise Malformed(
            "the file is either an empty matrix or a vector of two entries; "
            f"for the matrix, start it with the line {EXTENDED_COMMENT.decode()!r}"
        )
    return says_so or len(first) != len(second) or len(third) > 2


def read(lines: Lines, dtype: np.dtype, digits_only: bool = False) -> Entries:
    """The entries, with real values in `dtype`. With a header, two numbers after the coordinates are a complex one."""
    shape, count = None, None
    if _has_header(lines):
        words = lines.take_words()
        rank, *counts = parse_words(
            words, [size_column("order"), size_column("entry count")][: len(words)], lines.number
        )
        count = counts[0] if counts else None
        _check_rank(rank, lines.number)
        sizes = [size_column(f"size of mode {mode + 1}") for mode in range(rank)]
        shape = tuple(parse_words(lines.take_words(), sizes, lines.number))
        dtype = np.dtype(np.complex128) if len(lines.look_ahead(1)[0]) == rank + 2 else dtype
    else:
        rank = max(len(lines.look_ahead(1)[0]) - 1, 1)
        _check_rank(rank, None)
    extents = enumerate(shape or [LARGEST_EXTENT] * rank, 1)
    columns = [coordinate_column(f"mode {mode} coordinate", extent) for mode, extent in extents]
    coordinates, values = read_table(lines, [*columns, *value_columns(dtype, digits_only)], count)
    if shape is None:
        shape = _implied_shape(coordinates)
        for mode, extent in enumerate(shape):
            coordinates[mode] = coordinates[mode].astype(coordinate_column("", extent).dtype, copy=False)
    return Entries(shape, coordinates, values)


def _check_rank(rank: int, line: int | None) -> None:
    if not 1 <= rank <= MOST_DIMENSIONS:
        raise Malformed(f"the order is {rank}, and it must be from 1 to {MOST_DIMENSIONS}", line)


def _implied_shape(coordinates: Sequence[np.ndarray]) -> tuple[int, ...]:
    return tuple(int(row.max()) + 1 if len(row) else 0 for row in coordinates)


def write(stream: IO[bytes], entries: Entries, header: bool) -> None:
    shape, count = entries.shape, len(entries.values)
    if not shape:
        raise FileFormatError("FROSTT cannot hold an array of 0 dimensions")
    if header:
        stream.write(EXTENDED_COMMENT + f"\n{len(shape)} {count}\n{' '.join(map(str, shape))}\n".encode())
    elif not count or _implied_shape(entries.coordinates) != tuple(shape):
        raise FileFormatError(f"FROSTT without a header cannot hold the shape {shape}: no entry is in a last slice")
    elif entries.values.dtype.kind == "c":
        raise FileFormatError("FROSTT without a header cannot hold complex values")
    write_table(stream, entries.coordinates, entries.values)
