"""Matrix Market files, with the `vector` object and SciPy's `unsigned-integer` field."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import IO

import numpy as np

from sparsa.io.columns import coordinate_column, parse_words, size_column, value_columns
from sparsa.io.errors import FileFormatError, Malformed, quoted
from sparsa.io.lines import Lines
from sparsa.io.table import Entries, read_table, real_parts, text_dtype, write_table

_OBJECTS = {"matrix": ("row", "column"), "vector": ("row",)}
_FIELDS = {
    "real": np.dtype(np.float64),
    "integer": np.dtype(np.int64),
    "complex": np.dtype(np.complex128),
    "pattern": None,
    "unsigned-integer": np.dtype(np.uint64),
    "double": np.dtype(np.float64),
}
_MIRRORS = {"general": None, "symmetric": np.positive, "skew-symmetric": np.negative, "hermitian": np.conjugate}
_BANNER: dict[str, Collection[str]] = {
    "object": _OBJECTS,
    "format": ("coordinate", "array"),
    "field": _FIELDS,
    "symmetry": _MIRRORS,
}


def _read_banner(lines: Lines) -> list[str]:
    while (line := lines.take()) is not None and not line.strip():
        pass
    if line is None:
        raise Malformed("the file is empty; it must start with the banner %%MatrixMarket", 1)
    name, *words = line.lstrip().lstrip(b"%").lower().split() or [b""]
    if name != b"matrixmarket" or b"%" not in line:
        raise Malformed(f"the banner must start with %%MatrixMarket, unlike {quoted(line.strip())}", lines.number)
    for number, (part, choices) in enumerate(_BANNER.items()):
        if number == len(words):
            raise Malformed(f"the banner has no {part}; expected one of {', '.join(choices)}", lines.number)
        if words[number].decode("latin-1") not in choices:
            cause = f"unknown {part} {quoted(words[number])} in the banner; expected one of {', '.join(choices)}"
            raise Malformed(cause, lines.number)
    if len(words) > len(_BANNER) and not words[len(_BANNER)].startswith(b"%"):
        raise Malformed(f"the banner goes on after the symmetry, with {quoted(words[len(_BANNER)])}", lines.number)
    kind, layout, field, symmetry = (word.decode() for word in words[: len(_BANNER)])
    if (layout, field) == ("array", "pattern") or (field, symmetry) == ("unsigned-integer", "skew-symmetric"):
        raise Malformed(f"the field of a {symmetry} {layout} file cannot be {field}", lines.number)
    return [kind, layout, field, symmetry]


def read(lines: Lines) -> Entries:
    kind, layout, field, symmetry = _read_banner(lines)
    axes, dtype, is_listed = _OBJECTS[kind], _FIELDS[field], layout == "coordinate"
    if not (words := lines.take_words()):
        raise Malformed("the file ends before the size line", lines.number)
    names = [*axes, *["entry"] * is_listed]
    sizes = parse_words(words, [size_column(f"{name} count") for name in names], lines.number)
    shape = tuple(sizes[: len(axes)])
    if symmetry != "general" and shape != (shape[0], shape[0]):
        raise Malformed(f"only a square matrix can be {symmetry}, and the shape is {shape}", lines.number)
    columns = [] if dtype is None else value_columns(dtype)
    if is_listed:
        columns = [*map(coordinate_column, axes, shape), *columns]
        check = partial(_find_asymmetry, symmetry) if symmetry in ("skew-symmetric", "hermitian") else None
        coordinates, values = read_table(lines, columns, sizes[-1], check)
    else:
        gap = int(symmetry == "skew-symmetric")
        count = math.prod(shape) if symmetry == "general" else (shape[0] - gap) * (shape[0] - gap + 1) // 2
        coordinates, values = _nonzeros(read_table(lines, columns, count)[1], shape, symmetry, gap)
        if symmetry != "general" and (problem := _find_asymmetry(symmetry, [*coordinates, *real_parts(values)])):
            raise Malformed(problem[1])
    if (mirror := _MIRRORS[symmetry]) is None:
        return Entries(shape, coordinates, values)
    rows, cols = coordinates
    _check_one_triangle(rows, cols, symmetry)
    is_off = rows != cols
    values = np.concatenate([values, mirror(values[is_off])])
    return Entries(shape, [np.concatenate([rows, cols[is_off]]), np.concatenate([cols, rows[is_off]])], values)


def _nonzeros(
    values: np.ndarray, shape: tuple[int, ...], symmetry: str, gap: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """Of an array file, which lists its columns from the top, or from `gap` below the diagonal. Keeps -0."""
    places = np.flatnonzero(values.view(np.uint64).reshape(-1, values.itemsize // 8).any(axis=1))
    if len(shape) == 1:
        return [places], values[places]
    if symmetry == "general":
        return list(np.divmod(places, max(shape[0], 1))[::-1]), values[places]
    ends = np.cumsum(shape[0] - gap - np.arange(shape[0]))
    cols = np.searchsorted(ends, places, side="right")
    return [shape[0] - (ends[cols] - places), cols], values[places]


def _find_asymmetry(symmetry: str, columns: Sequence[np.ndarray]) -> tuple[int, str] | None:
    rows, cols, *parts = columns
    problems = []
    if symmetry == "hermitian" and len(parts) == 2:
        problems.append(((rows == cols) & (abs(parts[1]) > 0), "a hermitian matrix must have a real diagonal"))
    if symmetry == "skew-symmetric":
        is_nonzero = np.any([part != 0 for part in parts], axis=0) if parts else True
        problems.append(((rows == cols) & is_nonzero, "a skew-symmetric matrix must have a zero diagonal"))
        if parts and parts[0].dtype.kind == "i":
            problems.append((parts[0] == np.iinfo(np.int64).min, "the negated value is out of range for int64"))
    return next(((int(is_bad.argmax()), cause) for is_bad, cause in problems if is_bad.any()), None)


def _check_one_triangle(rows: np.ndarray, cols: np.ndarray, symmetry: str) -> None:
    """Each entry may be in either triangle, but one that is in both might or might not be meant twice."""
    is_upper = rows < cols
    if not is_upper.any() or not (rows > cols).any():
        return
    high, low = np.maximum(rows, cols), np.minimum(rows, cols)
    order = np.lexsort((low, high))
    high, low, is_upper = high[order], low[order], is_upper[order]
    is_twice = (high[1:] == high[:-1]) & (low[1:] == low[:-1]) & (is_upper[1:] != is_upper[:-1])
    if is_twice.any():
        row, col = high[is_twice.argmax()] + 1, low[is_twice.argmax()] + 1
        raise Malformed(
            f"both ({row}, {col}) and ({col}, {row}) are listed, and a {symmetry} file has one triangle; "
            "if this is the whole matrix, change the banner to general"
        )


def _write_header(stream: IO[bytes], layout: str, shape: Sequence[int], dtype: np.dtype, *count: int) -> None:
    if len(shape) not in (1, 2):
        raise FileFormatError(f"Matrix Market holds 1 or 2 dimensions, not {len(shape)}; use .tns or .npz")
    field = next(name for name, held in _FIELDS.items() if held is not None and held == text_dtype(dtype))
    banner = f"%%MatrixMarket {'matrix' if len(shape) == 2 else 'vector'} {layout} {field} general"
    stream.write(f"{banner}\n{' '.join(map(str, (*shape, *count)))}\n".encode())


def write(stream: IO[bytes], entries: Entries) -> None:
    _write_header(stream, "coordinate", entries.shape, entries.values.dtype, len(entries.values))
    write_table(stream, entries.coordinates, entries.values)


def write_dense(stream: IO[bytes], array: np.ndarray) -> None:
    _write_header(stream, "array", array.shape, array.dtype)
    write_table(stream, [], array.ravel(order="F"))
