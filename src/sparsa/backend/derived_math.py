"""Lowers the arith and math ops that take several instructions."""

from __future__ import annotations

from xdsl.ir import Operation

from sparsa.backend.control import counted_loop
from sparsa.backend.llvm_types import literal, mangled, splat, with_scalar
from sparsa.backend.scalars import lane_by_lane, operand_type, result_type
from sparsa.backend.writer import FunctionWriter, lowers, lowers_template
from sparsa.ir import types


@lowers_template("class")
def _classify(w: FunctionWriter, op: Operation, mask: str) -> list[str]:
    arguments = [*w.typed(op.operands), ("i32", str(int(mask, 16)))]
    return w.call(f"@llvm.is.fpclass.{mangled(operand_type(op))}", [result_type(op)], arguments)


@lowers("math.rsqrt")
def _reciprocal_root(w: FunctionWriter, op: Operation) -> str:
    type = result_type(op)
    one = splat(type, literal(1.0, types.scalar_of(op.results[0].type)))
    return w.emit(f"fdiv {type} {one}, {w.intrinsic('sqrt', type, w.one(op.operands[0]))}")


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
    """Squares and multiplies. A negative power is 0 unless the base is 1 or -1."""
    width = types.bit_width(types.scalar_of(op.results[0].type))

    def power(type: str, base: str, exponent: str) -> str:
        steps = w.emit(f"sub {type} {width}, {w.intrinsic('ctlz', type, exponent, extra=[('i1', 'false')])}")
        with counted_loop(w, type, "0", steps, "1", [(type, "1"), (type, base)]) as loop:
            result, square = loop.carried
            is_set = w.emit(f"trunc {type} {w.emit(f'lshr {type} {exponent}, {loop.index}')} to i1")
            factor = w.emit(f"select i1 {is_set}, {type} {square}, {type} 1")
            loop.carried = [w.emit(f"mul {type} {result}, {factor}"), w.emit(f"mul {type} {square}, {square}")]
        is_large = w.emit(f"icmp ugt {type} {w.emit(f'add {type} {base}, 1')}, 2")
        vanishes = w.emit(f"and i1 {is_large}, {w.emit(f'icmp slt {type} {exponent}, 0')}")
        return w.emit(f"select i1 {vanishes}, {type} 0, {type} {loop.carried[0]}")

    return lane_by_lane(w, result_type(op), [w.one(x) for x in op.operands], power)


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


@lowers("vector.fma")
def _fused_multiply_add(w: FunctionWriter, op: Operation) -> str:
    return w.intrinsic("fma", result_type(op), *map(w.one, op.operands))
