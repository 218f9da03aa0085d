"""The entry lines of a text file, read and written block by block on several threads."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np

from sparsa.io import bulk
from sparsa.io.columns import Column, parse_lines
from sparsa.io.errors import Malformed
from sparsa.io.lines import Lines, words_of
from sparsa.io.printing import format_lines
from sparsa.io.streams import progress
from sparsa.runtime.affinity import unbind_thread
from sparsa.runtime.threads import get_num_threads

SMALLEST_BULK_BLOCK = 1 << 13
"""Below this, parsing line by line is over before the scanner has been loaded."""
MOST_THREADS = 8
MOST_BYTES_ON_TRUST = 1 << 28
"""Room beyond this is made as entries arrive, since a header may declare any number."""
LINES_A_BLOCK = 1 << 16

type Check = Callable[[Sequence[np.ndarray]], tuple[int, str] | None]
"""Finds the first bad entry in a block's columns, and says what is wrong with it."""


@dataclass(frozen=True)
class Entries:
    """A tensor as a list. Duplicates have not been added up."""

    shape: tuple[int, ...]
    coordinates: Sequence[np.ndarray]
    """One row of 0-based integers for each dimension."""
    values: np.ndarray


def real_parts(values: np.ndarray) -> list[np.ndarray]:
    """Views with one column of text each."""
    return [np.real(values), np.imag(values)] if values.dtype.kind == "c" else [values]


def _in_order[In, Mapped](function: Callable[[In], Mapped], items: Iterable[In]) -> Iterator[Mapped]:
    """A threaded `map` that works only a little ahead of its consumer."""
    items, threads = iter(items), min(get_num_threads(), MOST_THREADS)
    yield from map(function, itertools.islice(items, None if threads == 1 else 1))
    with ThreadPoolExecutor(threads, initializer=unbind_thread) as pool:
        yield from pool.map(function, items, buffersize=threads + 1)


def _parse_block(columns: Sequence[Column], block: bytes) -> tuple[bytes, list[np.ndarray] | Malformed, int]:
    """The block, its columns or what is wrong with it, and its number of lines."""
    if len(block) >= SMALLEST_BULK_BLOCK and (scanned := bulk.parse_block(block, columns)) is not None:
        return block, *scanned
    lines = block.splitlines()
    try:
        return block, parse_lines(lines, columns), len(lines)
    except Malformed as error:
        return block, error, len(lines)


def _line_of_entry(block: bytes, entry: int) -> int:
    return [number for number, line in enumerate(block.splitlines(), 1) if words_of(line)][entry]


def _checked_blocks(
    lines: Lines, columns: Sequence[Column], declared: int | None, check: Check | None
) -> Iterator[list[np.ndarray]]:
    count, line = 0, lines.number
    for block, parsed, line_count in _in_order(partial(_parse_block, columns), lines.blocks()):
        if isinstance(parsed, Malformed):
            is_cut = parsed.line == line_count and block[-1] not in b"\r\n" and "is missing" in parsed.cause
            raise Malformed("the file ends within an entry: " * is_cut + parsed.cause, line + (parsed.line or 0))
        if declared is not None and count + len(parsed[0]) > declared:
            cause = f"too many entries: the header declares {declared}, and this is entry {declared + 1}"
            raise Malformed(cause, line + _line_of_entry(block, declared - count))
        if check and (problem := check(parsed)):
            raise Malformed(problem[1], line + _line_of_entry(block, problem[0]))
        yield parsed
        count, line = count + len(parsed[0]), line + line_count
    if declared is not None and count < declared:
        raise Malformed(f"too few entries: the header declares {declared}, and the file ends after {count}", line)


def read_table(
    lines: Lines, columns: Sequence[Column], declared: int | None, check: Check | None = None
) -> tuple[list[np.ndarray], np.ndarray]:
    """The 0-based coordinates and the values. Two value columns make complex numbers, and none makes ones."""
    rank = sum(column.is_coordinate for column in columns)
    is_complex, is_pattern = len(columns) == rank + 2, len(columns) == rank
    dtypes = [column.dtype for column in columns[:rank]] + [np.complex128] * is_complex
    dtypes += [] if is_complex or is_pattern else [columns[rank].dtype]
    room = min(declared or 0, MOST_BYTES_ON_TRUST // sum(np.dtype(dtype).itemsize for dtype in dtypes))
    arrays, count = [np.empty(room, dtype) for dtype in dtypes], 0
    for parsed in _checked_blocks(lines, columns, declared, check):
        end = count + len(parsed[0])
        if end > len(arrays[0]):
            for number, dtype in enumerate(dtypes):
                arrays[number], old = np.empty(min(2 * end, declared or 2 * end), dtype), arrays[number]
                arrays[number][:count] = old[:count]
        for array, coordinates in zip(arrays[:rank], parsed):
            np.subtract(coordinates, 1, out=array[count:end], casting="unsafe")
        for part, numbers in zip(real_parts(arrays[-1]), parsed[rank:]):
            part[count:end] = numbers
        count = end
    return [array[:count] for array in arrays[:rank]], np.ones(count) if is_pattern else arrays[rank][:count]


def text_dtype(dtype: np.dtype) -> np.dtype:
    """The type that values are written in and read back in. It holds them exactly."""
    if dtype == np.uint64:
        return dtype
    return np.dtype(np.int64 if dtype.kind in "biu" else np.complex128 if dtype.kind == "c" else np.float64)


def write_table(stream: IO[bytes], coordinates: Sequence[np.ndarray], values: np.ndarray) -> None:
    def format_block(start: int) -> np.ndarray:
        part = slice(start, start + LINES_A_BLOCK)
        numbers = values[part].astype(text_dtype(values.dtype), copy=False)
        return format_lines([row[part].astype(np.int64) + 1 for row in coordinates] + real_parts(numbers))

    starts = range(0, len(values), LINES_A_BLOCK)
    for done, text in enumerate(_in_order(format_block, starts), 1):
        stream.write(text.data)
        progress.get()(done / len(starts))
