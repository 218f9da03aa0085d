"""Checks of constants, casts and selects."""

from xdsl.dialects.builtin import FloatAttr, IntegerAttr, ShapedType
from xdsl.ir import Attribute, Operation

from sparsa.ir import types
from sparsa.ir.attributes import attribute
from sparsa.ir.registry import DEFINITIONS
from sparsa.ir.scalar_table import SCALAR_OPS
from sparsa.ir.type_rules import CONSTRAINTS, is_float, lane_type
from sparsa.ir.verify.checks import agree, checks, require, same_types

_CASTS = [name for name in SCALAR_OPS if name.startswith("arith.") and "in" in DEFINITIONS[name].operands]


@checks("arith.constant")
def _constant(op: Operation) -> None:
    same_types([attribute(op, "value").type], op.result_types, "a value")
    type = op.results[0].type
    require(not types.is_integer(type) or CONSTRAINTS["integer"][1](type), "needs a signless integer type")
    require(type.name != "memref", "cannot make a memref")
    if isinstance(value := attribute(op, "value"), IntegerAttr) and type == types.INDEX:
        require(-(1 << 63) <= value.value.data < 1 << 64, "has a value that does not fit 64 bits")


@checks("complex.constant")
def _complex_constant(op: Operation) -> None:
    parts, element = attribute(op, "value").data, types.element_of(op.results[0].type)
    is_pair = len(parts) == 2 and all(isinstance(x, FloatAttr) and x.type == element for x in parts)
    require(is_pair, f"needs two {element}")


def _same_form(left: Attribute, right: Attribute) -> bool:
    if isinstance(left, ShapedType) and isinstance(right, ShapedType):
        return left.name == right.name and agree(types.shape_of(left), types.shape_of(right))
    return not isinstance(left, ShapedType) and not isinstance(right, ShapedType)


@checks(*_CASTS)
def _cast(op: Operation) -> None:
    name, (whole, result) = op.name.removeprefix("arith."), (op.operands[0].type, op.results[0].type)
    source, target = lane_type(whole), lane_type(result)
    cause = f"operand type {whole} and result type {result} are cast incompatible"
    require(_same_form(whole, result) and all(is_float(x) or types.is_integer(x) for x in (source, target)), cause)
    require([source, target].count(types.INDEX) == name.startswith("index"), cause)
    growth = types.bit_width(target) - types.bit_width(source)
    require(growth > 0 or not name.startswith("ext"), cause)
    require(growth < 0 or not name.startswith("trunc"), cause)
    require(growth == 0 or name != "bitcast", cause)


@checks("arith.select")
def _select(op: Operation) -> None:
    condition, value = op.operand_types[:2]
    require(condition == types.I1 or _same_form(condition, value), "needs a condition of its result's shape")
