"""NumPy's scalar semantics in MLIR's ops. Integers are signless there, so the dtype picks the op."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Region

from sparsa.array.program import Expression
from sparsa.dialects import types
from sparsa.dialects.generic import if_nonzero, semiring_region
from sparsa.dialects.value import Value

_FLOATS = {"float16": builtin.f16, "bfloat16": builtin.bf16, "float32": types.F32, "float64": types.F64}
_COMPLEX = {"complex64": builtin.ComplexType(types.F32), "complex128": builtin.ComplexType(types.F64)}


def element_type(dtype: np.dtype) -> Attribute:
    if dtype.kind in "biu":
        return types.I1 if dtype.kind == "b" else types.integer(8 * dtype.itemsize)
    return (_FLOATS | _COMPLEX)[dtype.name]


def where_stored(value: Value, type: Attribute, function: Callable[[Value], Value]) -> Value:
    """`function(value)` where `value` is present, whatever ops it takes."""
    b = value.b
    regions = [semiring_region(b, [value.type], function), Region()]
    return b.results(b.op("sparse_tensor.unary", (value,), (type,), regions=regions))[0]


def _convert(value: Value, source: np.dtype, target: np.dtype) -> Value:
    type, b = element_type(target), value.b
    if target.kind == "b":
        return value.ne(0)
    if "c" in (source.kind, target.kind):
        real_source, real_target = (np.dtype(f"f{x.itemsize // 2}") if x.kind == "c" else x for x in (source, target))
        parts = (
            [value.convert(f"complex.{x}", element_type(real_source)) for x in ("re", "im")]
            if source.kind == "c"
            else [value]
        )
        parts = [_convert(part, real_source, real_target) for part in parts]
        if target.kind != "c":
            return parts[0]
        return b.value("complex.create", [*parts, b.constant(0, parts[0].type)][:2], type)
    if type == value.type:
        return value
    sign, grows = "s" if source.kind == "i" else "u", types.bit_width(type) > types.bit_width(value.type)
    if source.kind in "biu":
        name = f"{sign}itofp" if target.kind not in "iu" else f"ext{sign}i" if grows else "trunci"
        return value.convert(f"arith.{name}", type)
    if target.kind in "iu":
        wide = value.convert("arith.fptoui" if target == np.uint64 else "arith.fptosi", types.I64)
        return wide if target.itemsize == 8 else wide.convert("arith.trunci", type)
    if source.itemsize == target.itemsize:
        value = value.convert("arith.extf", types.F32)
    return value.convert("arith.extf" if grows else "arith.truncf", type)


def add(left: Value, right: Value) -> Value:
    return left | right if left.type == types.I1 else left + right


OPS: dict[str, Callable[..., Value]] = {
    "add": add,
    "subtract": Value.__sub__,
    "multiply": lambda left, right: left & right if left.type == types.I1 else left * right,
    "negative": lambda x: where_stored(x, x.type, lambda y: -y),
    "nonzero": if_nonzero,
    "one": lambda x: where_stored(x, types.I64, lambda _: x.b.constant(1, types.I64)),
}


def emit(expression: Expression, operands: Sequence[Value]) -> Value:
    name, dtype, *arguments = expression
    if name == "operand":
        return operands[arguments[0]]
    values = [emit(argument, operands) for argument in arguments]
    if name == "cast":
        return where_stored(values[0], element_type(dtype), lambda x: _convert(x, arguments[0][1], dtype))
    return OPS[name](*values)
