"""Checks of constants, casts and vector ops."""

from __future__ import annotations

import math
from typing import Any

from xdsl.dialects.builtin import FloatAttr, IntegerAttr, ShapedType, VectorType
from xdsl.ir import Operation
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr

from sparsa.dialects import types
from sparsa.dialects.attributes import attribute, operand_groups, static_entries, text_of
from sparsa.dialects.registry import DEFINITIONS
from sparsa.dialects.scalar_table import SCALAR_OPS
from sparsa.dialects.type_rules import CONSTRAINTS, is_float, lane_type, with_element
from sparsa.dialects.verify.checks import agree, checks, rank, require, same_elements, same_types, shape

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
    require(
        len(parts) == 2 and all(isinstance(x, FloatAttr) and x.type == element for x in parts), f"needs two {element}"
    )


def _same_form(left: Any, right: Any) -> bool:
    if isinstance(left, ShapedType) and isinstance(right, ShapedType):
        return left.name == right.name and agree(types.shape_of(left), types.shape_of(right))
    return not isinstance(left, ShapedType) and not isinstance(right, ShapedType)


@checks(*_CASTS)
def _cast(op: Operation) -> None:
    name, (whole, result) = op.name.removeprefix("arith."), (op.operands[0].type, op.results[0].type)
    source, target = lane_type(whole), lane_type(result)
    is_valid = _same_form(whole, result) and all(is_float(x) or types.is_integer(x) for x in (source, target))
    if is_valid:
        growth = types.bit_width(target) - types.bit_width(source)
        is_valid = [source, target].count(types.INDEX) == name.startswith("index") and (
            growth > 0
            if name.startswith("ext")
            else growth < 0
            if name.startswith("trunc")
            else name != "bitcast" or not growth
        )
    require(is_valid, f"operand type {whole} and result type {result} are cast incompatible")


@checks("arith.select")
def _select(op: Operation) -> None:
    require(
        op.operands[0].type == types.I1 or _same_form(*op.operand_types[:2]), "needs a condition of its result's shape"
    )


@checks("vector.broadcast")
def _broadcast(op: Operation) -> None:
    source, result = op.operands[0], op.results[0]
    same_types([types.scalar_of(source.type)], [types.element_of(result.type)], "elements")
    extents = shape(source) if isinstance(source.type, VectorType) else ()
    fits = len(extents) <= rank(result) and all(x in (1, y) for x, y in zip(extents[::-1], shape(result)[::-1]))
    require(fits, "cannot broadcast to that shape")


@checks("vector.bitcast", "vector.shape_cast")
def _vector_cast(op: Operation) -> None:
    sides: list[Any] = [op.operands[0].type, op.results[0].type]
    require(
        len({x.element_count() * types.bit_width(x.element_type) for x in sides}) == 1, "must keep the number of bits"
    )
    if op.name == "vector.shape_cast":
        same_elements(op.operands[0], op.results[0])
    else:
        require(sides[0].get_shape()[:-1] == sides[1].get_shape()[:-1], "may change the last dimension only")


@checks("vector.extract", "vector.insert")
def _lane(op: Operation) -> None:
    part, whole = (op.results[0], op.operands[0]) if op.name == "vector.extract" else op.operands[:2]
    position = static_entries(op, "static_position")
    require(
        position.count(None) == len(operand_groups(op)["dynamic_position"]),
        "needs an operand for each dynamic position",
    )
    is_inside = all(x is None or -1 <= x < (extent or 0) for x, extent in zip(position, shape(whole)))
    require(len(position) <= rank(whole) and is_inside, "has a position outside the vector")
    extents = shape(part) if isinstance(part.type, VectorType) else ()
    is_part = extents == shape(whole)[len(position) :] and types.scalar_of(part.type) == types.element_of(whole.type)
    require(is_part, f"cannot have {part.type} at that position")


@checks("vector.shuffle")
def _shuffle(op: Operation) -> None:
    same_elements(*op.operands)
    count = sum((shape(x) or (1,))[0] or 0 for x in op.operands)
    require(all(-1 <= lane < count for lane in attribute(op, "mask").get_values()), "has a mask index out of range")


@checks("vector.transpose")
def _transpose(op: Operation) -> None:
    order, source = attribute(op, "permutation").get_values(), op.operands[0]
    require(sorted(order) == list(range(rank(source))), "needs a permutation of the dimensions")
    require(shape(op.results[0]) == tuple(shape(source)[dim] for dim in order), "has the wrong result shape")
    same_elements(source, op.results[0])


@checks("vector.create_mask", "vector.constant_mask")
def _mask(op: Operation) -> None:
    count = len(op.operands) if op.name == "vector.create_mask" else len(attribute(op, "mask_dim_sizes"))
    require(count == max(rank(op.results[0]), 1), "needs one size for each dimension")
    same_types([types.element_of(op.results[0].type)], [types.I1], "elements")


@checks("vector.from_elements", "tensor.from_elements")
def _from_elements(op: Operation) -> None:
    extents: Any = shape(op.results[0])
    require(None not in extents and math.prod(extents) == len(op.operands), "needs one operand for each element")


@checks("vector.reduction")
def _reduction(op: Operation) -> None:
    kind, element = text_of(op, "kind"), op.results[0].type
    require(rank(op.operands[0]) <= 1, "needs a vector of one dimension")
    require(kind in ("add", "mul") or kind.endswith("f") == is_float(element), f"cannot reduce {element} with {kind}")


@checks(*(f"vector.{x}" for x in "load store maskedload maskedstore expandload compressstore gather scatter".split()))
def _access(op: Operation) -> None:
    groups = operand_groups(op)
    (base,), (vector,) = groups["base"], groups.get("valueToStore", op.results)
    require(len(groups.get("offsets", groups["indices"])) == rank(base), "needs one index for each dimension")
    if types.element_of(base.type) != vector.type:
        same_elements(base, vector)
    same_types(
        (x.type for x in groups.get("mask", ())), [with_element(vector.type, types.I1)] * ("mask" in groups), "a mask"
    )
    require("offsets" not in groups or shape(groups["indices"][0]) == shape(vector), "needs one index for each lane")


@checks("vector.transfer_read", "vector.transfer_write")
def _transfer(op: Operation) -> None:
    groups, indexing = operand_groups(op), attribute(op, "permutation_map").data
    (base,), (vector,) = groups["base"], groups.get("valueToStore", op.results)
    require(len(groups["indices"]) == rank(base) == indexing.num_dims, f"requires {rank(base)} indices")
    same_elements(base, vector)
    is_scalar = not rank(base) and shape(vector) == (1,)
    require(
        is_scalar or len(indexing.results) == rank(vector),
        "needs a permutation map with a result for each vector dimension",
    )
    require(
        all(isinstance(x, AffineDimExpr | AffineConstantExpr) for x in indexing.results),
        "needs a projected permutation",
    )
    flags = attribute(op, "in_bounds").data
    require(
        len(flags) == rank(vector) and all(isinstance(x, IntegerAttr) for x in flags), "needs a flag for each dimension"
    )
    require(all(isinstance(x.type, VectorType) for x in groups["mask"]), "needs a vector as its mask")
    require("padding" in groups or len(op.results) == (base.type.name == "tensor"), "has a result just on tensors")
