"""Parses a block of lines with the generated scanner, and the few words that it leaves with `Column.parse`."""

from collections.abc import Sequence

import numpy as np

from sparsa.compiler.loading import library_entry
from sparsa.io.columns import Column
from sparsa.io.errors import Malformed
from sparsa.runtime.linker import EntryResult
from sparsa.runtime.scanning import Spelling, powers_of_ten


def _described(column: Column) -> tuple[int, int, int]:
    if column.bounds is None:
        return Spelling.REAL, 0, 0
    lowest, highest = column.bounds
    return Spelling.DIGITS if column.digits_only else Spelling.INTEGER, lowest, min(highest, np.iinfo(np.int64).max)


def parse_block(block: bytes, columns: Sequence[Column]) -> tuple[list[np.ndarray], int] | None:
    """One array a column, and the number of lines. None if a line is malformed."""
    text = block if len(block) >= 8 and block.endswith(b"\n") else block.removesuffix(b"\n").rjust(8) + b"\n"
    numbers, undecided = (np.empty(len(text) // 2 * words, np.int64) for words in (1, 3))
    described = np.array([word for column in columns for word in _described(column)], np.int64)
    scan = library_entry("scanner", "scan", (EntryResult(None),) * 4)
    count, left, lines, ragged = scan(np.frombuffer(text, np.uint8), described, powers_of_ten(), numbers, undecided)
    if ragged:
        return None
    width = len(columns)
    parsed = [numbers[number:count:width].view(f"{column.dtype.kind}8") for number, column in enumerate(columns)]
    try:
        for number, start, end in undecided[:left].reshape(-1, 3).tolist():
            parsed[number % width][number // width] = columns[number % width].parse(text[start:end])
    except Malformed:
        return None
    return parsed, lines
