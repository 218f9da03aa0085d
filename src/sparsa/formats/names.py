"""The names that users give encodings: "csr", "coo", `bsr(2, 3)` and so on."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache

from sparsa.errors import FormatError
from sparsa.formats.encoding import Encoding, Level, coordinate_list, plain, row_major
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.levels.dense import Dense
from sparsa.formats.levels.structured import Structured
from sparsa.formats.syntax import parse_encoding

_MATRIX_FORMATS = {
    "csr": plain([Dense(), Compressed()]),
    "csc": plain([Dense(), Compressed()], (1, 0)),
    "dcsr": plain([Compressed(), Compressed()]),
    "dcsc": plain([Compressed(), Compressed()], (1, 0)),
}
_ANY_RANK_FORMATS: dict[str, Callable[[int], Encoding]] = {
    "dense": row_major,
    "csf": lambda rank: plain([Compressed()] * rank),
    "coo": lambda rank: plain(coordinate_list(rank)[:rank]),
}
_SIZE = r"\s*([1-9][0-9]{0,8})\s*"


def bsr(rows: int, columns: int) -> str:
    """The format of a matrix stored as compressed rows of dense `rows` x `columns` blocks."""
    if min(operator.index(rows), operator.index(columns)) < 1:
        raise FormatError(f"a block needs positive sizes, not {rows} x {columns}")
    return f"bsr({rows}, {columns})"


def _block_rows(rows: int, columns: int) -> Encoding:
    outer = (Level(0, Dense(), divisor=rows), Level(1, Compressed(), divisor=columns))
    return Encoding((*outer, Level(0, Dense(), modulus=rows), Level(1, Dense(), modulus=columns)))


def _n_of_m(kept: int, size: int) -> Encoding:
    last = Level(1, Structured(parameters=(kept, size)), modulus=size)
    return Encoding((Level(0, Dense()), Level(1, Dense(), divisor=size), last))


def resolve_format(format: str, rank: int) -> Encoding:
    """The encoding that a name or an MLIR map means for a tensor of this rank."""
    if not isinstance(format, str):
        raise FormatError(f"a format is a string such as 'csr', not {type(format).__name__}")
    return _resolve(format, rank)


@lru_cache(maxsize=1024)
def _resolve(format: str, rank: int) -> Encoding:
    name = format.strip().lower()
    if name in _ANY_RANK_FORMATS:
        return _ANY_RANK_FORMATS[name](rank)
    if name in _MATRIX_FORMATS:
        encoding = _MATRIX_FORMATS[name]
    elif sizes := re.fullmatch(rf"bsr\({_SIZE},{_SIZE}\)", name):
        encoding = _block_rows(int(sizes[1]), int(sizes[2]))
    elif sizes := re.fullmatch(f"{_SIZE}:{_SIZE}", name):
        encoding = _n_of_m(int(sizes[1]), int(sizes[2]))
    elif re.match(r"[(#{]|\w+\s*=", name):
        encoding = parse_encoding(format)
    else:
        names = ", ".join([*_MATRIX_FORMATS, *_ANY_RANK_FORMATS, "sparsa.bsr(rows, columns)", "2:4"])
        raise FormatError(
            f"unknown format {format!r}: use one of {names}, or a map such as '(i, j) -> (i : dense, j : compressed)'"
        )
    if encoding.rank != rank:
        raise FormatError(f"the format {format!r} has {encoding.rank} dimensions, and the array has {rank}")
    if encoding.slices:
        raise FormatError(f"the format {format!r} describes a slice, which an array cannot be stored as")
    return encoding


@lru_cache(maxsize=1024)
def format_name(encoding: Encoding) -> str:
    """The shortest text that `resolve_format` reads as this encoding."""
    rank = encoding.rank
    names = [*_MATRIX_FORMATS] if rank == 2 else []
    if rank == 2 and encoding.is_blocked:
        blocks = [level.modulus for level in encoding.levels if level.modulus]
        names += [bsr(*blocks)] if len(blocks) == 2 else []
        names += [":".join(map(str, lvl.type.parameters)) for lvl in encoding.levels if lvl.type.parameters[1:]]
    for name in (*names, *_ANY_RANK_FORMATS):
        if _resolve(name, rank) == encoding:
            return name
    letters = list("ijklmnpq") if rank <= 8 else [f"d{dim}" for dim in range(rank)]
    return encoding.map_text(letters) + encoding.fields_text()
