"""Math functions in plain arithmetic, so that they run in vectors. `exp`, `log` and `log1p` are within 2 ULP."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Attribute

from sparsa.ir import types
from sparsa.ir.value import Value


class _FloatFormat(NamedTuple):
    """The constants that the functions need for one type of float."""

    integer: Attribute
    fraction_bits: int
    bias: int
    log2_high: float
    """The leading bits of log(2): its product with any exponent is exact."""
    log2_low: float
    exp_terms: int
    log_terms: int


_FORMATS = {
    types.F32: _FloatFormat(types.I32, 23, 127, 0.693359375, math.log(2) - 0.693359375, 8, 4),
    types.F64: _FloatFormat(types.I64, 52, 1023, 0.6931471803691238, 1.9082149292705877e-10, 14, 10),
}


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluates a polynomial by Horner's rule. The constant term comes first."""
    total = x.b.constant(coefficients[-1], x.type)
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def exp(x: Value) -> Value:
    """2^n times the Taylor series at x - n log(2)."""
    format, b = _FORMATS[types.scalar_of(x.type)], x.b
    limit = (format.bias + format.fraction_bits + 4) * math.log(2)
    x = b.select(x > limit, limit, b.select(x < -limit, -limit, x))
    # Adding this rounds to a whole number, and leaves that number in the low bits.
    rounder = b.constant(1.5 * 2.0**format.fraction_bits, x.type)
    shifted = x * (1 / math.log(2)) + rounder
    whole = shifted - rounder
    rest = x - whole * format.log2_high - whole * format.log2_low
    result = _polynomial(rest, [1 / math.factorial(n) for n in range(2, format.exp_terms)]) * rest * rest + rest + 1
    exponent = shifted.convert("arith.bitcast", format.integer) - rounder.convert("arith.bitcast", format.integer)
    # In two halves, which reach both infinity and the subnormal numbers.
    half = exponent.apply("arith.shrsi", 1)
    for part in (half, exponent - half):
        result *= ((part + format.bias) << format.fraction_bits).convert("arith.bitcast", x.type)
    return result


def log(x: Value) -> Value:
    return _logarithm(x, x.b.constant(0, x.type))


def log1p(x: Value) -> Value:
    """The logarithm of the rounded sum, and a first-order term for what rounding took."""
    total = x + 1
    return x.b.select(x.eq(0), x, _logarithm(total, (x - (total - 1)) / total))


def _logarithm(x: Value, correction: Value) -> Value:
    """With x = 2^n (1 + f) and s = f / (2 + f), log(1 + f) is the series of 2 artanh(s)."""
    format, b = _FORMATS[types.scalar_of(x.type)], x.b
    is_subnormal, boost = x < 2.0 ** (1 - format.bias), format.fraction_bits + 1
    bits = b.select(is_subnormal, x * 2.0**boost, x).convert("arith.bitcast", format.integer)
    lowest = b.constant(math.sqrt(0.5), x.type).convert("arith.bitcast", format.integer)
    exponent = (bits - lowest).apply("arith.shrsi", format.fraction_bits)
    f = (bits - (exponent << format.fraction_bits)).convert("arith.bitcast", x.type) - 1
    whole = exponent.convert("arith.sitofp", x.type)
    whole = b.select(is_subnormal, whole - boost, whole)
    s, half_square = f / (f + 2), f * f * 0.5
    square = s * s
    tail = square * _polynomial(square, [2 / (2 * n + 3) for n in range(format.log_terms)])
    small = s * (half_square + tail) + (whole * format.log2_low + correction)
    result = whole * format.log2_high + (f - (half_square - small))
    special = b.select(x.eq(0), -math.inf, b.select(x < 0, math.nan, x))
    return b.select((x > 0) & (x < math.inf), result, special)


def integer_power(x: Value, exponent: Value) -> Value:
    """Squares and multiplies. The exponent counts as unsigned."""
    b, width = x.b, types.bit_width(types.scalar_of(exponent.type))
    steps = width if exponent.lanes else width - exponent.convert("math.ctlz", exponent.type).to_index()
    result, square, rest = b.variable(1, x.type), b.variable(x), b.variable(exponent)
    with b.for_(0, steps, polls=False):
        result.set(b.select((rest.get() & 1).ne(0), result.get() * square.get(), result.get()))
        square.set(square.get() * square.get())
        rest.set(rest.get() >> 1)
    return result.get()
