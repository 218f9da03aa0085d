"""Emits an expression: its casts, and where it is present. `ufunc_ir` has the arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Region

from sparsa.backend.target import host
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


_FORMS: dict[str, Callable[..., Value]] = {
    "filled": lambda x, fill: _binary(x, fill, x.type, lambda x, _: x, right=lambda fill: fill),
    "at": lambda guard, x: _binary(guard, x, x.type, lambda _, x: x),
    "either": _either,
    "select": lambda x: _cases("select", (x,), x.type, [(lambda x: x, (x,))]),
    "in_order": lambda x: x,
    "where": lambda condition, x, y: x.b.select(condition, x, y),
}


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
    @cache
    def value_of(expression: Expression) -> Value:
        name, dtype, *arguments = expression
        type = element_type(dtype)
        if name == "operand":
            return operands[arguments[0]]
        if name == "literal":
            return b.constant(_number(arguments[0], dtype), type)
        if name == "index":
            dim = {"dim": builtin.IntegerAttr(arguments[0], types.I64)}
            return b.value("linalg.index", (), types.INDEX, dim).from_index(type)
        values, dtypes = list(map(value_of, arguments)), [argument[1] for argument in arguments]
        if name == "cast":
            cases = [(lambda x: _convert(x, dtypes[0], dtype), values), (None, ())]
            return _cases("unary", values, type, cases)
        return _FORMS[name](*values) if name in _FORMS else _ufunc(name, dtype, values, dtypes)

    return value_of(expression)


def _number(text: str, dtype: np.dtype) -> Any:
    if dtype.kind in "biu":
        return int({"True": "1", "False": "0"}.get(text, text))
    return complex(text) if dtype.kind == "c" else float(text)
