"""NumPy's ufuncs in MLIR's ops: one row a ufunc.

A row has an entry for each family of dtypes that it takes: b, i, u, f and c. An entry is a function of
the arguments. The ufuncs that are just one op are in `scalar_table` instead.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sparsa.errors import ArgumentError, OperandTypeError
from sparsa.ir import types
from sparsa.ir.scalar_table import ufunc_ops
from sparsa.ir.value import Value
from sparsa.ir.vector_math import integer_power

Emitter = Callable[..., Value]


def _op(name: str, *arguments: Value) -> Value:
    return arguments[0].b.value(name, arguments, arguments[0].type)


def _part(name: str, z: Value) -> Value:
    return z.convert(f"complex.{name}", z.element_type)


_re, _im, _magnitude = partial(_part, "re"), partial(_part, "im"), partial(_part, "abs")
_abs, _floor = partial(_op, "math.absf"), partial(_op, "math.floor")


def _where(condition: Value, then: Value | float, otherwise: Value | float) -> Value:
    return condition.b.select(condition, then, otherwise)


def _complex(model: Value, real: Value, imaginary: Value) -> Value:
    return model.b.value("complex.create", (real, imaginary), model.type)


def _partwise(function: Emitter) -> Emitter:
    return lambda z: _complex(z, function(_re(z)), function(_im(z)))


def _rotated(name: str, turns_back: bool) -> Emitter:
    """A hyperbolic function from the circular one at `i z`."""

    def emit(z: Value) -> Value:
        w = _op(name, _complex(z, -_im(z), _re(z)))
        return _complex(z, _im(w), -_re(w)) if turns_back else w

    return emit


def _same(x: Value) -> Value:
    return x


def _truth(x: Value) -> Value:
    return x if x.type == types.I1 else x.ne(0)


def _is_nan(x: Value) -> Value:
    return x.ne(x)


def _is_inf(x: Value) -> Value:
    return x.convert("math.isinf", types.I1)


def _is_finite(x: Value) -> Value:
    return x.convert("math.isfinite", types.I1)


def _bits(x: Value) -> Value:
    return x.convert("arith.bitcast", types.integer(types.bit_width(x.type)))


def _below(x: Value, y: Value) -> Value:
    return x.compare("ult", y)


def _precedes(x: Value, y: Value) -> Value:
    """NumPy orders complex numbers by their real parts first."""
    return ((_re(x) < _re(y)) & ~_is_nan(_im(x)) & ~_is_nan(_im(y))) | (_re(x).eq(_re(y)) & (_im(x) < _im(y)))


_LESS: dict[str, Emitter] = {"bu": _below, "if": Value.__lt__, "c": _precedes}


def _ordering(swaps: bool, or_equal: bool) -> dict[str, Emitter]:
    def emit(less: Emitter, x: Value, y: Value) -> Value:
        is_less = less(y, x) if swaps else less(x, y)
        return is_less | x.eq(y) if or_equal else is_less

    return {kinds: partial(emit, less) for kinds, less in _LESS.items()}


def _complex_extreme(x: Value, y: Value, is_max: bool, skips_nan: bool) -> Value:
    wins = _precedes(y, x) if is_max else _precedes(x, y)
    return _where(wins | _is_nan(y if skips_nan else x), x, y)


def _float_remainder(x: Value, y: Value) -> Value:
    rest = _op("arith.remf", x, y)
    moved = _where((rest < 0) ^ (y < 0), rest + y, rest)
    return _where(rest.eq(0), _op("math.copysign", rest, y), moved)


def _float_quotient(x: Value, y: Value) -> Value:
    rest = _op("arith.remf", x, y)
    quotient = (x - rest) / y
    quotient = _where(rest.ne(0) & ((rest < 0) ^ (y < 0)), quotient - 1, quotient)
    whole = _floor(quotient)
    rounded = _op("math.copysign", _where(quotient - whole > 0.5, whole + 1, whole), x / y)
    return _where(y.eq(0), x / y, rounded)


def _integer_remainder(x: Value, y: Value) -> Value:
    rest = _op("arith.remsi", x, y)
    return _where(rest.ne(0) & ((rest ^ y) < 0), rest + y, rest)


def _signed_power(x: Value, y: Value) -> Value:
    x.b.require(y >= 0, ArgumentError, "Integers to negative integer powers are not allowed.")
    return integer_power(x, y)


def _gcd(x: Value, y: Value) -> Value:
    b = x.b
    larger, smaller = b.variable(x), b.variable(y)
    with b.while_(lambda: smaller.get().ne(0)):
        rest = larger.get() % smaller.get()
        larger.set(smaller.get())
        smaller.set(rest)
    return larger.get()


def _lcm(x: Value, y: Value) -> Value:
    return x // _gcd(x, y) * y


def _of_magnitudes(function: Emitter) -> Emitter:
    return lambda *xs: function(*(_op("math.absi", x) for x in xs))


def _hypot(x: Value, y: Value) -> Value:
    larger, smaller = _op("arith.maximumf", _abs(x), _abs(y)), _op("arith.minimumf", _abs(x), _abs(y))
    ratio = _where(larger.eq(0), larger, smaller / larger)
    return _where(_is_inf(x) | _is_inf(y), math.inf, larger * _op("math.sqrt", ratio * ratio + 1))


def _log_of_sum(scale: float, x: Value, y: Value) -> Value:
    """The logarithm of a sum of two powers, to the base `exp(scale)`."""
    gap = _where(x.eq(y), 0.0, -_abs(x - y))
    return _op("arith.maximumf", x, y) + _op("math.log1p", _op("math.exp", gap * scale)) * (1 / scale)


def _next_after(x: Value, y: Value) -> Value:
    bits = _bits(_where(x.eq(0), _op("math.copysign", x, y), x))
    moved = _where(x.eq(0) | ((x < y) ^ (x < 0)), bits + 1, bits - 1).convert("arith.bitcast", x.type)
    return _where(_is_nan(x) | _is_nan(y), x + y, _where(x.eq(y), y, moved))


def _ldexp(x: Value, exponent: Value) -> Value:
    """In three steps, so that no factor overflows."""
    limit = 2100 if x.type == types.F64 else 280
    whole = exponent.min(limit).max(-limit).convert("arith.sitofp", x.type)
    third = _op("math.trunc", whole / 3)
    factor = _op("math.exp2", third)
    return x * factor * factor * _op("math.exp2", whole - third * 2)


def _logarithm(base: float) -> dict[str, Emitter]:
    return {"c": lambda z: _partwise(lambda x: x / math.log(base))(_op("complex.log", z))}


_ALL = "biufc"
ROWS: dict[str, dict[str, Emitter]] = {
    "floor_divide": {"f": _float_quotient},
    "remainder": {"i": _integer_remainder, "f": _float_remainder},
    "power": {"i": _signed_power, "u": integer_power},
    "integer_power": {"c": integer_power},
    "negative": {"iufc": Value.__neg__},
    "positive": {"iufc": _same},
    "absolute": {"bu": _same, "c": _magnitude},
    "sign": {"u": lambda x: _where(x.eq(0), x, 1), "if": lambda x: _where(x > 0, 1, _where(x < 0, -1, x))},
    "conjugate": {"biuf": _same},
    "real": {"biuf": _same, "c": _re},
    "imag": {"biuf": lambda x: x.b.constant(0, x.type), "c": _im},
    "square": {"iufc": lambda x: x * x},
    "reciprocal": {
        "i": lambda x: _op("arith.divsi", x.b.constant(1, x.type), x),
        "u": lambda x: _op("arith.divui", x.b.constant(1, x.type), x),
        "f": lambda x: x.b.constant(1, x.type) / x,
        "c": lambda z: _op("complex.div", z.b.constant(1, z.type), z),
    },
    "exp2": {"c": lambda z: _op("complex.exp", _partwise(lambda x: x * math.log(2))(z))},
    "log2": _logarithm(2),
    "log10": _logarithm(10),
    "sinh": {"c": _rotated("complex.sin", turns_back=True)},
    "cosh": {"c": _rotated("complex.cos", turns_back=False)},
    "hypot": {"f": _hypot},
    "logaddexp": {"f": partial(_log_of_sum, 1.0)},
    "logaddexp2": {"f": partial(_log_of_sum, math.log(2))},
    **{name: {"f": lambda x: x * (math.pi / 180)} for name in ("deg2rad", "radians")},
    **{name: {"f": lambda x: x * (180 / math.pi)} for name in ("rad2deg", "degrees")},
    **{name: {"biu": _same} for name in ("floor", "ceil", "trunc")},
    "rint": {"c": _partwise(partial(_op, "math.roundeven"))},
    "signbit": {"f": lambda x: _bits(x) < 0},
    "nextafter": {"f": _next_after},
    "ldexp": {"f": _ldexp},
    "heaviside": {"f": lambda x, y: _where(x.eq(0), y, _where(x > 0, 1, _where(x < 0, 0, x)))},
    "gcd": {"u": _gcd, "i": _of_magnitudes(_gcd)},
    "lcm": {"u": _lcm, "i": _of_magnitudes(_lcm)},
    "maximum": {"c": partial(_complex_extreme, is_max=True, skips_nan=False)},
    "minimum": {"c": partial(_complex_extreme, is_max=False, skips_nan=False)},
    "fmax": {"c": partial(_complex_extreme, is_max=True, skips_nan=True)},
    "fmin": {"c": partial(_complex_extreme, is_max=False, skips_nan=True)},
    "equal": {_ALL: Value.eq},
    "not_equal": {_ALL: Value.ne},
    "less": _ordering(swaps=False, or_equal=False),
    "less_equal": _ordering(swaps=False, or_equal=True),
    "greater": _ordering(swaps=True, or_equal=False),
    "greater_equal": _ordering(swaps=True, or_equal=True),
    "isnan": {_ALL: _is_nan},
    "isinf": {"biu": _is_nan, "f": _is_inf, "c": lambda z: _is_inf(_re(z)) | _is_inf(_im(z))},
    "isfinite": {"biu": lambda x: x.eq(x), "f": _is_finite, "c": lambda z: _is_finite(_re(z)) & _is_finite(_im(z))},
    "logical_and": {_ALL: lambda x, y: _truth(x) & _truth(y)},
    "logical_or": {_ALL: lambda x, y: _truth(x) | _truth(y)},
    "logical_xor": {_ALL: lambda x, y: _truth(x) ^ _truth(y)},
    "logical_not": {_ALL: lambda x: ~_truth(x)},
    "invert": {"biu": Value.__invert__},
    "bitwise_count": {"i": _of_magnitudes(partial(_op, "math.ctpop"))},
}


def emitter_for(name: str, dtypes: Sequence[np.dtype]) -> Emitter:
    """The function that emits this ufunc on arguments of these dtypes."""
    kind = dtypes[0].kind
    if row := ufunc_ops().get((name, kind)):
        emitter = partial(_op, row.name)
    else:
        emitter = next((entry for kinds, entry in ROWS.get(name, {}).items() if kind in kinds), None)
    if emitter is None:
        raise OperandTypeError(f"the ufunc {name!r} is not supported for the dtype {dtypes[0]}")
    return partial(_across_signs, emitter, dtypes) if {x.kind for x in dtypes} == {"i", "u"} else emitter


def _across_signs(compare: Emitter, dtypes: Sequence[np.dtype], *values: Value) -> Value:
    """NumPy compares int64 with uint64 exactly. Where a top bit is set, the signed one is the smaller."""
    is_decided = (values[0] | values[1]) < 0
    return compare(*(_where(is_decided, int(dtype.kind == "u"), value) for dtype, value in zip(dtypes, values)))
