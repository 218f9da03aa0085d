"""Lowers the complex dialect to arithmetic on real and imaginary parts.

Division and the elementary functions are computed in double precision.
"""

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.ir import Operation

from sparsa.backend.llvm_types import aggregate, literal, parts_of
from sparsa.backend.scalars import operand_type, result_type
from sparsa.backend.writer import FunctionWriter, lowers, lowers_template
from sparsa.ir import types
from sparsa.ir.attributes import attribute


@lowers("complex.constant")
def _constant(w: FunctionWriter, op: Operation) -> list[str]:
    return [literal(part.value.data, types.element_of(op.results[0].type)) for part in attribute(op, "value")]


@lowers("complex.create")
def _create(w: FunctionWriter, op: Operation) -> list[str]:
    return [w.one(part) for part in op.operands]


@lowers("complex.re", "complex.im")
def _part(w: FunctionWriter, op: Operation) -> str:
    return w.parts(op.operands[0])[op.name == "complex.im"]


@lowers_template("partwise")
def _partwise(w: FunctionWriter, op: Operation, instruction: str) -> list[str]:
    return [w.emit(f"{instruction} {operand_type(op)} {', '.join(parts)}") for parts in zip(*map(w.parts, op.operands))]


@lowers("complex.conj")
def _conjugate(w: FunctionWriter, op: Operation) -> list[str]:
    real, imaginary = w.parts(op.operands[0])
    return [real, w.emit(f"fneg {operand_type(op)} {imaginary}")]


@lowers("complex.mul")
def _multiply(w: FunctionWriter, op: Operation) -> list[str]:
    type, ((a, b), (c, d)) = operand_type(op), map(w.parts, op.operands)
    ac, bd, ad, bc = (w.emit(f"fmul {type} {x}, {y}") for x, y in ((a, c), (b, d), (a, d), (b, c)))
    return [w.emit(f"fsub {type} {ac}, {bd}"), w.emit(f"fadd {type} {ad}, {bc}")]


@lowers("complex.eq", "complex.neq")
def _compare(w: FunctionWriter, op: Operation) -> str:
    predicate, join = ("oeq", "and") if op.name == "complex.eq" else ("une", "or")
    parts = [w.emit(f"fcmp {predicate} {operand_type(op)} {x}, {y}") for x, y in zip(*map(w.parts, op.operands))]
    return w.emit(f"{join} i1 {parts[0]}, {parts[1]}")


type ComplexFormula = Callable[..., Sequence[str]]
"""Takes the writer and the parts of the operands as doubles, and gives the parts of the result."""


def _widened(formula: ComplexFormula, w: FunctionWriter, op: Operation) -> Sequence[str]:
    parts = [
        part if type == "double" else w.emit(f"{'sitofp' if type[0] == 'i' else 'fpext'} {type} {part} to double")
        for type, part in w.typed(op.operands)
    ]
    results, type = formula(w, *parts), result_type(op)
    return results if type == "double" else [w.emit(f"fptrunc double {x} to {type}") for x in results]


def _in_double(name: str) -> Callable[[ComplexFormula], ComplexFormula]:
    def register(formula: ComplexFormula) -> ComplexFormula:
        lowers(f"complex.{name}")(partial(_widened, formula))
        return formula

    return register


def _libm(w: FunctionWriter, name: str, results: int, *parts: str) -> list[str]:
    """On x86-64 and AArch64, C passes and returns a complex double as two doubles."""
    return w.call(f"@{name}", ["double"] * results, [("double", part) for part in parts])


def _f(w: FunctionWriter, instruction: str, left: str, right: str) -> str:
    return w.emit(f"f{instruction} double {left}, {right}")


def _choose(w: FunctionWriter, condition: str, then: str, otherwise: str) -> str:
    return w.emit(f"select i1 {condition}, double {then}, double {otherwise}")


@lowers_template("complex_libm")
def _library_function(w: FunctionWriter, op: Operation, name: str) -> Sequence[str]:
    return _widened(lambda w, *parts: _libm(w, name, len(parts_of(op.results[0].type)), *parts), w, op)


@_in_double("powi")
def _integer_power(w: FunctionWriter, real: str, imaginary: str, exponent: str) -> list[str]:
    return _libm(w, "cpow", 2, real, imaginary, exponent, "0.0")


@_in_double("angle")
def _angle(w: FunctionWriter, real: str, imaginary: str) -> list[str]:
    return _libm(w, "atan2", 1, imaginary, real)


@_in_double("sign")
def _sign(w: FunctionWriter, real: str, imaginary: str) -> list[str]:
    (size,) = _libm(w, "hypot", 1, real, imaginary)
    is_zero = _f(w, "cmp oeq", size, "0.0")
    return [_choose(w, is_zero, part, _f(w, "div", part, size)) for part in (real, imaginary)]


@_in_double("div")
def _divide(w: FunctionWriter, a: str, b: str, c: str, d: str) -> list[str]:
    """Smith's method, which scales by the divisor's larger part so that nothing overflows on the way."""
    is_flat = _f(w, "cmp oge", w.intrinsic("fabs", "double", c), w.intrinsic("fabs", "double", d))
    large, small, first, second = (_choose(w, is_flat, x, y) for x, y in ((c, d), (d, c), (a, b), (b, a)))
    ratio = _choose(w, _f(w, "cmp oeq", large, "0.0"), "0.0", _f(w, "div", small, large))
    scale, scaled = _f(w, "add", large, _f(w, "mul", small, ratio)), _f(w, "mul", first, ratio)
    real = _f(w, "add", first, _f(w, "mul", second, ratio))
    imaginary = _choose(w, is_flat, _f(w, "sub", second, scaled), _f(w, "sub", scaled, second))
    return [_f(w, "div", real, scale), _f(w, "div", imaginary, scale)]


@_in_double("rsqrt")
def _reciprocal_root(w: FunctionWriter, real: str, imaginary: str) -> Sequence[str]:
    return _divide(w, "1.0", "0.0", *_libm(w, "csqrt", 2, real, imaginary))


@_in_double("expm1")
def _expm1(w: FunctionWriter, real: str, imaginary: str) -> list[str]:
    """Uses cos y - 1 = -2 sin(y / 2)^2, which keeps its digits near zero."""
    half = w.intrinsic("sin", "double", _f(w, "mul", imaginary, "0.5"))
    grown = _f(w, "mul", _libm(w, "expm1", 1, real)[0], w.intrinsic("cos", "double", imaginary))
    turned = _f(w, "mul", _f(w, "mul", half, half), "2.0")
    return [_f(w, "sub", grown, turned), _libm(w, "cexp", 2, real, imaginary)[1]]


@_in_double("log1p")
def _log1p(w: FunctionWriter, real: str, imaginary: str) -> list[str]:
    """Near zero, the real part comes from |1 + z|^2 - 1 = x (2 + x) + y^2."""
    far, angle = _libm(w, "clog", 2, _f(w, "add", real, "1.0"), imaginary)
    excess = _f(w, "add", _f(w, "mul", real, _f(w, "add", real, "2.0")), _f(w, "mul", imaginary, imaginary))
    near = _f(w, "mul", _libm(w, "log1p", 1, excess)[0], "0.5")
    return [_choose(w, _f(w, "cmp olt", w.intrinsic("fabs", "double", excess), "0.5"), near, far), angle]


@_in_double("atan2")
def _atan2(w: FunctionWriter, a: str, b: str, c: str, d: str) -> list[str]:
    """atan2(y, x) = -i log((x + i y) / sqrt(x^2 + y^2))."""
    real = _f(w, "add", *(_f(w, "sub", _f(w, "mul", x, x), _f(w, "mul", y, y)) for x, y in ((a, b), (c, d))))
    imaginary = _f(w, "mul", _f(w, "add", _f(w, "mul", a, b), _f(w, "mul", c, d)), "2.0")
    unit = _divide(w, _f(w, "sub", c, b), _f(w, "add", d, a), *_libm(w, "csqrt", 2, real, imaginary))
    size, angle = _libm(w, "clog", 2, *unit)
    return [angle, w.emit(f"fneg double {size}")]


@lowers("complex.bitcast")
def _bitcast(w: FunctionWriter, op: Operation) -> list[str]:
    (type, value), parts = w.pack(w.typed(op.operands)), parts_of(op.results[0].type)
    slot = w.stack_slot(f"[2 x {operand_type(op)}]")
    w.do(f"store {type} {value}, ptr {slot}")
    return w.unpack(parts, w.emit(f"load {aggregate(parts)}, ptr {slot}"))
