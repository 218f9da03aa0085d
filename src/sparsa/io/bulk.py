"""Parses and prints blocks of numbers with Arrow's CSV code, which is strict, exact and releases the GIL."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import csv

from sparsa.io.columns import Column
from sparsa.io.lines import COMMENT

_SPACE, _NEWLINE = b" \n"
_PLAIN_SPELLING = bytes.maketrans(b"\t\v\f\rdD", b"   \nee")
_EXACT_INTEGERS = 1 << 53


def parse_regular(block: bytes, columns: Sequence[Column]) -> list[np.ndarray] | None:
    """The columns, if every line is an entry with single spaces or tabs and plainly spelled numbers."""
    return _parse(block, columns, [column.dtype for column in columns])


def parse_irregular(block: bytes, columns: Sequence[Column]) -> list[np.ndarray] | None:
    """Also takes padding, comments, blank lines and integers spelled as reals. None leaves the block undecided."""
    block = _regularized(block)
    if (parsed := parse_regular(block, columns)) is not None:
        return parsed
    return _parse(block, columns, [x.dtype if x.digits_only else np.dtype(np.float64) for x in columns])


def _regularized(block: bytes) -> bytes:
    if b"%" in block or b"#" in block:
        block = COMMENT.sub(b"", block)
    text = np.frombuffer(b"\n" + block.translate(_PLAIN_SPELLING) + b"\n", np.uint8)
    is_space, is_newline = text == _SPACE, text == _NEWLINE
    text = text[:-1][~(is_space[:-1] & (is_space[1:] | is_newline[1:]))]
    is_newline = text == _NEWLINE
    text = text[1:][~(is_newline[:-1] & (text[1:] == _SPACE))]
    is_newline = np.concatenate([[True], text == _NEWLINE])
    is_blank = is_newline[:-1] & is_newline[1:]
    return (text[~is_blank] if is_blank.any() else text).tobytes()


def _parse(block: bytes, columns: Sequence[Column], dtypes: Sequence[np.dtype]) -> list[np.ndarray] | None:
    # Arrow would take 0x10, nan(1) and a byte-order mark.
    if b"x" in block or b"X" in block or b"(" in block or not block[:1].isascii():
        return None
    names = [str(number) for number in range(len(columns))]
    try:
        table = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            csv.ParseOptions(delimiter="\t" if b"\t" in block else " ", quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict(zip(names, map(pa.from_numpy_dtype, dtypes))), null_values=[]),
            pa.system_memory_pool(),
        )
    except pa.ArrowInvalid:
        return None
    parsed = [_to_numpy(chunks, dtype) for chunks, dtype in zip(table.columns, dtypes)]
    if not all(map(_is_valid, parsed, columns)):
        return None
    return [numbers.astype(column.dtype, copy=False) for numbers, column in zip(parsed, columns)]


def _is_valid(numbers: np.ndarray, column: Column) -> bool:
    if column.bounds is None or not len(numbers):
        return True
    low, high = column.bounds
    if numbers.dtype.kind == "f":
        low, high = max(low, 1 - _EXACT_INTEGERS), min(high, _EXACT_INTEGERS - 1)
        if (numbers != np.floor(numbers)).any():
            return False
    return low <= numbers.min().item() and numbers.max().item() <= high


# Arrow's own conversions from and to NumPy import pandas where it is installed, which takes longer than most files.
def _to_numpy(column: pa.ChunkedArray, dtype: np.dtype) -> np.ndarray:
    parts = [np.frombuffer(x.buffers()[1], dtype, len(x), x.offset * dtype.itemsize) for x in column.chunks if len(x)]
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def _to_arrow(numbers: np.ndarray) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def format_lines(columns: Sequence[np.ndarray]) -> pa.Buffer:
    """Each real number gets the fewest digits that read back as the same number."""
    batch = pa.RecordBatch.from_arrays(list(map(_to_arrow, columns)), [str(number) for number in range(len(columns))])
    sink = pa.BufferOutputStream()
    csv.write_csv(batch, sink, csv.WriteOptions(include_header=False, delimiter=" ", batch_size=8192))
    return sink.getvalue()
