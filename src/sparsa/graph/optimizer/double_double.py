"""Arithmetic with twice the digits of a float64, for differences that cancel.

A number is the sum of a high and a low float64, kept as the two parts of a complex128. A real number cast to
complex is therefore itself. The formulas are Knuth's and Dekker's, and need each operation rounded by itself.
"""

from functools import partial

import numpy as np

from sparsa.graph import expressions as ex
from sparsa.graph.expressions import FLOAT64, Expression
from sparsa.graph.operations import Combiner

DTYPE = np.dtype(np.complex128)
EPSILON = 2.0**-104

_add, _subtract, _multiply = (partial(ex.apply, name) for name in ("add", "subtract", "multiply"))


def _parts(number: Expression) -> tuple[Expression, Expression]:
    return ex.Ufunc(FLOAT64, "real", (number,)), ex.Ufunc(FLOAT64, "imag", (number,))


def _number(high: Expression, low: Expression) -> Expression:
    """Their sum, with the low part below the last digit of the high one."""
    total = _add(high, low)
    rest = _subtract(low, _subtract(total, high))
    return _add(ex.cast(total, DTYPE), _multiply(ex.cast(rest, DTYPE), ex.literal(1j, DTYPE)))


def _halves(value: Expression) -> tuple[Expression, Expression]:
    """Two floats of 26 bits each, whose products are exact."""
    scaled = _multiply(value, ex.literal(2.0**27 + 1, FLOAT64))
    upper = _subtract(scaled, _subtract(scaled, value))
    return upper, _subtract(value, upper)


def product(left: Expression, right: Expression) -> Expression:
    (x, x_low), (y, y_low) = _parts(left), _parts(right)
    rounded, (a, b), (c, d) = _multiply(x, y), _halves(x), _halves(y)
    error = _subtract(_multiply(a, c), rounded)
    for first, second in ((a, d), (b, c), (b, d), (x, y_low), (x_low, y)):
        error = _add(error, _multiply(first, second))
    return _number(rounded, error)


def addition() -> Combiner:
    (x, x_low), (y, y_low) = _parts(ex.Load(DTYPE, 0)), _parts(ex.Load(DTYPE, 1))
    rounded = _add(x, y)
    taken = _subtract(rounded, x)
    error = _add(_subtract(x, _subtract(rounded, taken)), _subtract(y, taken))
    return Combiner(_number(rounded, _add(error, _add(x_low, y_low))), ex.zero(DTYPE))
