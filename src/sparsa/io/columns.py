"""What the words of a line may be. The scanner must agree with this on the words that it takes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import numpy as np

from sparsa.array.construction.assembling import LARGEST_EXTENT
from sparsa.io.errors import Malformed, quoted
from sparsa.io.lines import words_of

FORTRAN_EXPONENTS = bytes.maketrans(b"dD", b"ee")


@dataclass(frozen=True)
class Column:
    """Real numbers, or integers within `bounds`, both included."""

    name: str
    dtype: np.dtype
    bounds: tuple[int, int] | None = None
    is_coordinate: bool = False
    digits_only: bool = False
    """Whether `1e+05` and `1.0` are refused as integers."""

    def parse(self, word: bytes) -> float | int:
        if self.bounds is None:
            return self._real(word)
        number = int(word) if word.isdigit() and len(word) < 30 else self._whole(word)
        low, high = self.bounds
        if low <= number <= high:
            return int(number)
        if self.is_coordinate and number == 0:
            raise Malformed(f"the {self.name} is 0, and coordinates start at 1")
        if number < 0 <= low:
            raise Malformed(f"the {self.name} {number} is negative, which is out of range")
        raise Malformed(f"the {self.name} {number} is out of range: it must be from {low} to {high}")

    def _real(self, word: bytes) -> float:
        try:
            # Python would take 1_000.
            return float(word.translate(FORTRAN_EXPONENTS).replace(b"_", b"?"))
        except ValueError:
            is_comma = re.fullmatch(rb"[-+]?[\d.]+,\d[\d,.eE+-]*", word)
            hint = "; write a decimal point, not a comma, and no thousands separators" if is_comma else ""
            raise Malformed(f"the {self.name} {quoted(word)} is not a number{hint}") from None

    def _whole(self, word: bytes) -> Decimal:
        self._real(word)
        try:
            number = Decimal(word.translate(FORTRAN_EXPONENTS).decode())
            is_whole = number.is_finite() and number == number.to_integral_value()
        except InvalidOperation:
            raise Malformed(f"the {self.name} {quoted(word)} is out of range") from None
        if not is_whole or (self.digits_only and not word.lstrip(b"+-").isdigit()):
            hint = ", as the file's type says that it is" if self.name == "value" else ""
            raise Malformed(f"the {self.name} {quoted(word)} is not an integer{hint}")
        return number


def size_column(name: str) -> Column:
    return Column(name, np.dtype(np.int64), (0, LARGEST_EXTENT))


def coordinate_column(name: str, extent: int) -> Column:
    return Column(name, np.dtype(np.int32 if extent < 1 << 31 else np.int64), (1, extent), is_coordinate=True)


def value_columns(dtype: np.dtype, digits_only: bool = False) -> list[Column]:
    if dtype.kind in "iu":
        return [Column("value", dtype, (np.iinfo(dtype).min, np.iinfo(dtype).max), digits_only=digits_only)]
    names = ["real part", "imaginary part"] if dtype.kind == "c" else ["value"]
    return [Column(name, np.dtype(np.float64)) for name in names]


def parse_words(words: Sequence[bytes], columns: Sequence[Column], line: int) -> list:
    try:
        if len(words) != len(columns):
            raise Malformed(_wrong_count(words, columns))
        return [column.parse(word) for column, word in zip(columns, words)]
    except Malformed as error:
        raise Malformed(error.cause, line) from None


def _wrong_count(words: Sequence[bytes], columns: Sequence[Column]) -> str:
    text = b" ".join(words)
    if len(words) > len(columns):
        cause = "too many numbers"
    elif b"," in text or b";" in text:
        cause = "numbers must be separated by spaces, not by commas or semicolons"
    else:
        cause = f"the {columns[len(words)].name} is missing"
    names = ", ".join(column.name for column in columns)
    return f"{cause}: expected {len(columns)} ({names}), found {len(words)} in {quoted(text)}"


def parse_lines(lines: Sequence[bytes], columns: Sequence[Column]) -> list[np.ndarray]:
    """One array a column. An error counts lines from the first of these."""
    numbered = enumerate(map(words_of, lines), 1)
    rows = [parse_words(words, columns, number) for number, words in numbered if words]
    return [np.array([row[index] for row in rows], column.dtype) for index, column in enumerate(columns)]
