"""Reads lines of plainly spelled numbers. It lists every other word for its caller, who has the whole grammar."""

from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from sparsa.ir import types
from sparsa.ir.builder import Builder, function
from sparsa.ir.control_flow import Variable
from sparsa.ir.types import I64, INDEX
from sparsa.ir.value import Value
from sparsa.runtime.scanning import LARGEST_POWER, WORD_ENDINGS, Spelling

EFFORT = 2

_WORDS = types.memref(INDEX)
_FULL = 10**18
"""From here on, a significand takes no more digits."""
_DROPPED_BITS = 11
_MOST_ERROR = 24
"""In the last of 64 bits: under 19 from digits that were dropped, and under 4 from the product's truncations."""
_EACH_BYTE = 0x0101010101010101


class Decimal(NamedTuple):
    """The number is `significand` times ten to the `exponent`, or a little more unless `is_whole`."""

    is_negative: Value
    significand: Value
    exponent: Value
    is_whole: Value
    has_digits_only: Value
    is_valid: Value


class TextCursor:
    """A place in the text. That ends with a newline, which stops every loop over a word or a line."""

    def __init__(self, text: Value) -> None:
        self.b, self.text, self.place = text.b, text, text.b.variable(0)

    def byte(self, ahead: int = 0) -> Value:
        return self.text[self.place.get() + ahead].to_index()

    def is_at(self, characters: bytes) -> Value:
        """Which are all below 64."""
        mask = self.b.constant(sum(1 << character for character in characters))
        return (self.byte() < 64) & (mask >> (self.byte() & 63) & 1).ne(0)

    def is_at_digit(self) -> Value:
        return (self.byte() - ord("0")).within(10)

    def skip_to(self, characters: bytes) -> None:
        with self.b.while_(lambda: ~self.is_at(characters), polls=False):
            self.place.add(1)

    def sign(self) -> Value:
        is_negative = self.is_at(b"-")
        with self.b.when(self.is_at(b"+-")):
            self.place.add(1)
        return is_negative

    def digits(self, number: Variable, dropped: Variable) -> Value:
        """Appends digits to `number` until it is full, and counts the rest as dropped. Gives how many it met."""
        b, start = self.b, self.place.get()
        with b.while_(self.is_at_digit, polls=False):
            digit = self.byte() - ord("0")
            b.branch(number.get().within(_FULL), lambda: number.set(number.get() * 10 + digit), lambda: dropped.add(1))
            self.place.add(1)
        return self.place.get() - start

    def eight_digits_at_a_time(self, number: Variable) -> None:
        b = self.b

        def digits() -> Value:
            """Near the end, these take in the newline."""
            place = self.place.get().min(self.text.length - 8)
            word = b.value("vector.bitcast", (b.load_vector(self.text, place, 8),), types.vector(I64, 1))
            return b.lane(word, 0).to_index() ^ _EACH_BYTE * ord("0")

        def proceeds() -> Value:
            merged = digits()
            return number.get().within(_FULL // 10**7) & ((merged | merged + _EACH_BYTE * 6) & _EACH_BYTE * 0xF0).eq(0)

        with b.while_(proceeds, polls=False):
            merged = digits()
            for bits, mask in ((8, 0x00FF00FF00FF00FF), (16, 0x0000FFFF0000FFFF), (32, 0xFFFFFFFF)):
                merged = (merged * 10 ** (bits // 8) + (merged >> bits)) & mask
            number.set(number.get() * 10**8 + merged)
            self.place.add(8)

    def decimal(self) -> Decimal:
        b, is_negative = self.b, self.sign()
        significand, dropped = b.variable(0), b.variable(0)
        count = b.variable(self.digits(significand, dropped))
        exponent, end = b.variable(0), self.place.get()
        with b.when(self.is_at(b".")):
            self.place.add(1)
            self.eight_digits_at_a_time(significand)
            self.digits(significand, dropped)
            exponent.set(end + 1 - self.place.get())
            count.add(-exponent.get())
        is_valid = b.variable(count.get() > 0)
        # Fortran writes D for E.
        with b.when((self.byte() | 0x21).eq(ord("e"))):
            self.place.add(1)
            is_small, power = self.sign(), b.variable(0)
            is_valid.set(is_valid.get() & (self.digits(power, b.variable(0)) - 1).within(9))
            exponent.add(b.select(is_small, -power.get(), power.get()))
        is_whole, is_plain = dropped.get().eq(0), self.place.get().eq(end)
        is_number = is_valid.get() & self.is_at(WORD_ENDINGS)
        return Decimal(is_negative, significand.get(), exponent.get() + dropped.get(), is_whole, is_plain, is_number)


def _real(number: Decimal, powers: Value) -> tuple[Value, Value]:
    """The bits of the nearest float64, and whether 64 bits of the power of ten were enough to be sure of them."""
    b, is_zero = powers.b, number.significand.eq(0)
    row = number.exponent + LARGEST_POWER
    is_listed = row.within(2 * LARGEST_POWER + 1)
    row = b.select(is_listed, row, 0) * 2
    spare = (number.significand | 1).convert("math.ctlz", INDEX)
    factors = [factor.from_index(I64) for factor in (number.significand << spare, powers[row])]
    product = b.results(b.op("arith.mului_extended", factors, (I64, I64)))[1].to_index()
    shift = product >> 63 ^ 1
    product, scale = product << shift, powers[row + 1] - spare - shift + (127 + 1023)
    half, rest = 1 << (_DROPPED_BITS - 1), product & ((1 << _DROPPED_BITS) - 1)
    is_sure = is_listed & (scale - 1).within(2045) & ~(half - rest).within(_MOST_ERROR)
    # The leading one, and a carry from rounding, add to the exponent.
    bits = ((scale - 1) << 52) + (product >> _DROPPED_BITS) + (rest > half).to_index()
    return b.select(is_zero, 0, bits) | number.is_negative.to_index() << 63, is_zero | is_sure


def _integer(number: Decimal, lowest: Value, highest: Value) -> tuple[Value, Value]:
    b = lowest.b
    size, exponent = b.variable(number.significand), b.variable(number.exponent)
    with b.when(exponent.get().ne(0) & size.get().ne(0)):
        with b.while_(lambda: (exponent.get() < 0) & (size.get() % 10).eq(0), polls=False):
            size.set(size.get() // 10)
            exponent.add(1)
        with b.while_(lambda: (exponent.get() > 0) & size.get().within(_FULL), polls=False):
            size.set(size.get() * 10)
            exponent.add(-1)
    value = b.select(number.is_negative, -size.get(), size.get())
    return value, number.is_whole & exponent.get().eq(0) & (size.get() >= 0) & (value >= lowest) & (value <= highest)


def build(module: ModuleOp) -> None:
    """`scan(text, columns, powers, numbers, undecided)`, as `runtime.scanning` describes it."""
    with function(module, "scan", [types.memref(types.I8), *[_WORDS] * 4], "sparsa.entry") as (b, arguments):
        b.op("func.return", _scan(b, *arguments))


def _scan(b: Builder, text: Value, columns: Value, powers: Value, numbers: Value, undecided: Value) -> list[Value]:
    cursor, width = TextCursor(text), columns.length // 3
    count, lines, undecided_count, column, ragged_lines = (b.variable(0) for _ in range(5))

    def word() -> None:
        """Most words are short integers, which get a loop of their own."""
        spelling, lowest, highest = (columns[column.get().min(width - 1) * 3 + part] for part in range(3))
        start, value = cursor.place.get(), b.variable(0)
        with b.when(spelling.ne(Spelling.REAL)), b.while_(cursor.is_at_digit, polls=False):
            value.set(value.get() * 10 + cursor.byte() - ord("0"))
            cursor.place.add(1)
        numbers[count.get()] = value.get()
        is_short = cursor.is_at(WORD_ENDINGS) & (cursor.place.get() - start <= 18)
        with b.when(~(is_short & (value.get() >= lowest) & (value.get() <= highest))):
            cursor.place.set(start)
            any_word(spelling, lowest, highest)
        count.add(1)
        column.add(1)

    def any_word(spelling: Value, lowest: Value, highest: Value) -> None:
        start, number = cursor.place.get(), cursor.decimal()
        is_decided = b.variable(number.is_valid & (number.has_digits_only | spelling.ne(Spelling.DIGITS)))

        def store(value: Value, is_sure: Value) -> None:
            numbers[count.get()] = value
            is_decided.set(is_decided.get() & is_sure)

        b.branch(
            spelling.eq(Spelling.REAL),
            lambda: store(*_real(number, powers)),
            lambda: store(*_integer(number, lowest, highest)),
        )
        with b.when(~is_decided.get()):
            cursor.skip_to(WORD_ENDINGS)
            for part in (count.get(), start, cursor.place.get()):
                undecided[undecided_count.get()] = part
                undecided_count.add(1)

    with b.while_(lambda: cursor.place.get() < text.length):
        with b.when(~cursor.is_at(WORD_ENDINGS)):
            word()
        with b.when(cursor.is_at(b"%#")):
            cursor.skip_to(b"\r\n")
        with b.when(cursor.is_at(b"\r\n")):
            with b.when(cursor.is_at(b"\r")):
                cursor.place.add(cursor.byte(1).eq(ord("\n")))
            ragged_lines.add(column.get().ne(0) & column.get().ne(width))
            lines.add(1)
            column.set(0)
        cursor.place.add(1)
    return [count.get(), undecided_count.get(), lines.get(), ragged_lines.get()]
