"""Emits an expression: its casts, and where it is present. `ufuncs` has the arithmetic."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Region

from sparsa.backend.target import host
from sparsa.graph import expressions as ex
from sparsa.graph.expressions import Expression
from sparsa.graph.kind import real_dtype
from sparsa.graph.nests import accumulator
from sparsa.graph.to_ir.ufuncs import emitter_for
from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.generic import semiring_region
from sparsa.ir.value import Value

_FLOATS = {"float16": builtin.f16, "bfloat16": builtin.bf16, "float32": types.F32, "float64": types.F64}
_COMPLEX = {"complex64": builtin.ComplexType(types.F32), "complex128": builtin.ComplexType(types.F64)}

Case = Callable[..., Value] | None


def element_type(dtype: np.dtype) -> Attribute:
    if dtype.kind in "biu":
        return types.I1 if dtype.kind == "b" else types.integer(8 * dtype.itemsize)
    return (_FLOATS | _COMPLEX)[dtype.name]


def _cases(
    name: str, operands: Sequence[Value], type: Attribute, cases: Sequence[tuple[Case, Sequence[Value]]]
) -> Value:
    b = operands[0].b
    regions = [Region() if case is None else semiring_region(b, [x.type for x in given], case) for case, given in cases]
    return b.results(b.op(f"sparse_tensor.{name}", operands, (type,), regions=regions))[0]


def _binary(x: Value, y: Value, type: Attribute, overlap: Case, left: Case = None, right: Case = None) -> Value:
    return _cases("binary", (x, y), type, [(overlap, (x, y)), (left, (x,)), (right, (y,))])


def _either(x: Value, y: Value) -> Value:
    def true(*_: Value) -> Value:
        return x.b.flag(True)

    return _binary(x, y, types.I1, true, true, true)


def _convert(value: Value, source: np.dtype, target: np.dtype) -> Value:
    type, b = element_type(target), value.b
    if type == value.type:
        return value
    if target.kind == "b":
        return value.ne(0)
    if "c" in (source.kind, target.kind):
        real_source, real_target = real_dtype(source), real_dtype(target)
        parts = (
            [value.convert(f"complex.{x}", element_type(real_source)) for x in ("re", "im")]
            if source.kind == "c"
            else [value]
        )
        parts = [_convert(part, real_source, real_target) for part in parts]
        if target.kind != "c":
            return parts[0]
        return b.value("complex.create", [*parts, b.constant(0, parts[0].type)][:2], type)
    sign, grows = "s" if source.kind == "i" else "u", types.bit_width(type) > types.bit_width(value.type)
    if source.kind in "biu":
        name = f"{sign}itofp" if target.kind not in "iu" else f"ext{sign}i" if grows else "trunci"
        return value.convert(f"arith.{name}", type)
    if target.kind in "iu":
        wide = _to_integer(_convert(value, source, accumulator(source)), target)
        return wide if wide.type == type else wide.convert("arith.trunci", type)
    if source.itemsize == target.itemsize:
        value = value.convert("arith.extf", types.F32)
    return value.convert("arith.extf" if grows else "arith.truncf", type)


def _to_integer(value: Value, target: np.dtype) -> Value:
    """Of 32 or 64 bits. Out of range, NumPy gives what the CPU does: Arm saturates, and x86 gives the least integer."""
    if not host().is_x86:
        return value.convert(
            f"arith.fpto{'u' if target.kind == 'u' else 's'}i", types.integer(max(32, 8 * target.itemsize))
        )
    bits = 32 if np.can_cast(target, np.int32) else 64
    b, least = value.b, -(1 << (bits - 1))

    def signed(x: Value) -> Value:
        return b.select(x < -float(least), x.convert("arith.fptosi", types.integer(bits)), least)

    if target != np.uint64:
        return signed(value)
    return b.select(value >= -float(least), signed(value + float(least)) ^ least, signed(value))


def _ufunc(name: str, dtype: np.dtype, values: Sequence[Value], dtypes: Sequence[np.dtype]) -> Value:
    """Half-precision values are computed with in float32 and rounded, as in NumPy."""
    wide = [accumulator(own) for own in dtypes]
    result = emitter_for(name, wide)(*map(_convert, values, dtypes, wide))
    if types.is_integer(result.type) and result.type != element_type(dtype):
        return _convert(result, np.dtype(f"u{-(-types.bit_width(result.type) // 8)}"), dtype)
    return _convert(result, accumulator(dtype), dtype)


def emit(b: Builder, expression: Expression, operands: Sequence[Value]) -> Value:
    """The expression's value, given an element of each operand. Equal parts are emitted once."""

    @cache
    def value_of(expression: Expression) -> Value:
        type, values = element_type(expression.dtype), list(map(value_of, expression.children))
        match expression:
            case ex.Load(operand=number):
                return operands[number]
            case ex.Number():
                return b.constant(expression.value, type)
            case ex.LoopIndex(loop=loop):
                dim = {"dim": builtin.IntegerAttr(loop, types.I64)}
                return b.value("linalg.index", (), types.INDEX, dim).from_index(type)
            case ex.Cast(dtype, inner):
                return _cases("unary", values, type, [(lambda x: _convert(x, inner.dtype, dtype), values), (None, ())])
            case ex.Ufunc(dtype, name, arguments):
                return _ufunc(name, dtype, values, [argument.dtype for argument in arguments])
            case ex.Where():
                return b.select(values[0], values[1], values[2])
            case ex.FilledIn():
                return _binary(values[0], values[1], type, lambda x, _: x, right=lambda fill: fill)
            case ex.At():
                return _binary(values[0], values[1], type, lambda _, x: x)
            case ex.Select():
                return _cases("select", values, type, [(lambda x: x, values)])
        assert isinstance(expression, ex.Either)
        return _either(*values)

    return value_of(expression)
