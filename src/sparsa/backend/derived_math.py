"""Lowers the arith and math ops that take several instructions."""

from collections.abc import Callable

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from sparsa.backend.llvm_types import mangled, splat, with_scalar
from sparsa.backend.scalars import operand_type, result_type
from sparsa.backend.writer import FunctionWriter, lowers, lowers_template
from sparsa.ir import types, vector_math
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value

_VECTOR_MATH = {"exp": vector_math.exp, "log": vector_math.log, "log1p": vector_math.log1p}


def _expand(w: FunctionWriter, op: Operation, formula: Callable[..., Value]) -> str:
    """Writes, in place of an op, the simpler ops that `formula` builds from its operands."""
    block = Block(arg_types=op.operand_types)
    b = Builder(block, ModuleOp([]))
    result = formula(*(Value(b, argument) for argument in block.args))
    w.bind(block.args, [w.one(operand) for operand in op.operands])
    for simpler in block.ops:
        w.write(simpler)
    return w.one(result.ssa)


@lowers_template("vector_math")
def _vector_math(w: FunctionWriter, op: Operation, name: str) -> str:
    """Scalars take the same formula as vectors, so that a result does not depend on where a loop's tail begins."""
    function, scalar = _VECTOR_MATH[name], types.scalar_of(op.results[0].type)

    def in_single_precision(x: Value) -> Value:
        return function(x.convert("arith.extf", types.F32)).convert("arith.truncf", scalar)

    return _expand(w, op, function if scalar in (types.F32, types.F64) else in_single_precision)


@lowers_template("class")
def _classify(w: FunctionWriter, op: Operation, mask: str) -> list[str]:
    arguments = [*w.typed(op.operands), ("i32", str(int(mask, 16)))]
    return w.call(f"@llvm.is.fpclass.{mangled(operand_type(op))}", [result_type(op)], arguments)


@lowers("math.rsqrt")
def _reciprocal_root(w: FunctionWriter, op: Operation) -> str:
    return _expand(w, op, lambda x: x.b.constant(1, x.type) / x.convert("math.sqrt", x.type))


@lowers("math.sincos")
def _sine_and_cosine(w: FunctionWriter, op: Operation) -> list[str]:
    return [w.intrinsic(name, result_type(op), w.one(op.operands[0])) for name in ("sin", "cos")]


@lowers("math.clampf")
def _clamp(w: FunctionWriter, op: Operation) -> str:
    type, (value, low, high) = result_type(op), map(w.one, op.operands)
    return w.intrinsic("maximum", type, w.intrinsic("minimum", type, value, high), low)


@lowers("math.fpowi")
def _float_to_integer_power(w: FunctionWriter, op: Operation) -> str:
    type, (base, exponent) = result_type(op), map(w.one, op.operands)
    return w.intrinsic("pow", type, base, w.emit(f"sitofp {operand_type(op, 1)} {exponent} to {type}"))


@lowers("math.ipowi")
def _integer_power(w: FunctionWriter, op: Operation) -> str:
    def power(base: Value, exponent: Value) -> Value:
        # A negative power is 0 unless the base is 1 or -1.
        is_large = (base + 1).compare("ugt", base.b.constant(2, base.type))
        return base.b.select(is_large & (exponent < 0), 0, vector_math.integer_power(base, exponent))

    return _expand(w, op, power)


@lowers("arith.addui_extended")
def _add_with_carry(w: FunctionWriter, op: Operation) -> list[str]:
    type, (left, right) = result_type(op), map(w.one, op.operands)
    total = w.emit(f"add {type} {left}, {right}")
    return [total, w.emit(f"icmp ult {type} {total}, {left}")]


@lowers("arith.mulsi_extended", "arith.mului_extended")
def _wide_product(w: FunctionWriter, op: Operation) -> list[str]:
    type, width = result_type(op), types.bit_width(types.scalar_of(op.results[0].type))
    wide, extend = with_scalar(type, f"i{2 * width}"), "sext" if "mulsi" in op.name else "zext"
    left, right = (w.emit(f"{extend} {type} {w.one(x)} to {wide}") for x in op.operands)
    low = w.emit(f"mul {wide} {left}, {right}")
    return [w.emit(f"trunc {wide} {x} to {type}") for x in (low, w.emit(f"lshr {wide} {low}, {splat(wide, width)}"))]
