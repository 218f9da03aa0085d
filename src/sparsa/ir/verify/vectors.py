"""Checks of the vector dialect."""

import math
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr

from sparsa.ir import types
from sparsa.ir.attributes import attribute, integers_of, operand_groups, static_entries, text_of
from sparsa.ir.type_rules import is_float, with_element
from sparsa.ir.verify.checks import check_region, checks, rank, require, same_elements, same_types, shape


@checks("vector.broadcast")
def _broadcast(op: Operation) -> None:
    source, result = op.operands[0], op.results[0]
    same_types([types.scalar_of(source.type)], [types.element_of(result.type)], "elements")
    extents = _extents(source)
    fits = len(extents) <= rank(result) and all(x in (1, y) for x, y in zip(extents[::-1], shape(result)[::-1]))
    require(fits, "cannot broadcast to that shape")


@checks("vector.bitcast", "vector.shape_cast")
def _vector_cast(op: Operation) -> None:
    source, result = op.operands[0], op.results[0]
    bits = {(types.lanes_of(x.type) or 1) * types.bit_width(types.element_of(x.type)) for x in (source, result)}
    require(len(bits) == 1, "must keep the number of bits")
    if op.name == "vector.shape_cast":
        same_elements(source, result)
    else:
        require(shape(source)[:-1] == shape(result)[:-1], "may change the last dimension only")


@checks("vector.extract", "vector.insert")
def _lane(op: Operation) -> None:
    part, whole = (op.results[0], op.operands[0]) if op.name == "vector.extract" else op.operands[:2]
    position = static_entries(op, "static_position")
    given = operand_groups(op)["dynamic_position"]
    require(position.count(None) == len(given), "needs an operand for each dynamic position")
    is_inside = all(x is None or -1 <= x < (extent or 0) for x, extent in zip(position, shape(whole)))
    require(len(position) <= rank(whole) and is_inside, "has a position outside the vector")
    extents = _extents(part)
    is_part = extents == shape(whole)[len(position) :] and types.scalar_of(part.type) == types.element_of(whole.type)
    require(is_part, f"cannot have {part.type} at that position")


@checks("vector.shuffle")
def _shuffle(op: Operation) -> None:
    same_elements(*op.operands)
    require(len({(rank(x), shape(x)[1:]) for x in op.operands}) == 1, "needs vectors that differ only in length")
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


@checks("vector.reduction", "vector.multi_reduction", "vector.contract", "vector.outerproduct")
def _reduction(op: Operation) -> None:
    kind, element = text_of(op, "kind"), types.scalar_of(op.results[0].type)
    require(op.name != "vector.reduction" or rank(op.operands[0]) <= 1, "needs a vector of one dimension")
    require(is_float(element) or types.is_integer(element), "needs a result of integers or floats")
    require(kind in ("add", "mul") or kind.endswith("f") == is_float(element), f"cannot reduce {element} with {kind}")


@checks(*(f"vector.{x}" for x in "load store maskedload maskedstore expandload compressstore gather scatter".split()))
def _access(op: Operation) -> None:
    groups = operand_groups(op)
    (base,), (vector,) = groups["base"], groups.get("valueToStore", op.results)
    require(len(groups.get("offsets", groups["indices"])) == rank(base), "needs one index for each dimension")
    if types.element_of(base.type) != vector.type:
        same_elements(base, vector)
    for mask in groups.get("mask", ()):
        same_types([mask.type], [with_element(vector.type, types.I1)], "a mask")
    require("offsets" not in groups or shape(groups["indices"][0]) == shape(vector), "needs one index for each lane")


@checks("vector.transfer_read", "vector.transfer_write")
def _transfer(op: Operation) -> None:
    groups, indexing = operand_groups(op), attribute(op, "permutation_map").data
    (base,), (vector,) = groups["base"], groups.get("valueToStore", op.results)
    require(len(groups["indices"]) == rank(base) == indexing.num_dims, f"requires {rank(base)} indices")
    same_elements(base, vector)
    is_scalar = not rank(base) and shape(vector) == (1,)
    fits = is_scalar or len(indexing.results) == rank(vector)
    require(fits, "needs a permutation map with a result for each vector dimension")
    is_projection = all(isinstance(x, AffineDimExpr | AffineConstantExpr) for x in indexing.results)
    require(is_projection, "needs a projected permutation")
    flags = attribute(op, "in_bounds").data
    has_flags = len(flags) == rank(vector) and all(isinstance(x, IntegerAttr) for x in flags)
    require(has_flags, "needs a flag for each dimension")
    require(all(isinstance(x.type, VectorType) for x in groups["mask"]), "needs a vector as its mask")
    require("padding" in groups or len(op.results) == (base.type.name == "tensor"), "has a result just on tensors")


@checks("vector.extract_strided_slice", "vector.insert_strided_slice")
def _strided_slice(op: Operation) -> None:
    part, whole = (op.results[0], op.operands[0]) if "extract" in op.name else op.operands
    same_elements(part, whole)
    offsets, sizes = integers_of(op, "offsets"), (1,) * (rank(whole) - rank(part)) + shape(part)
    require(rank(part) <= rank(whole) >= len(offsets), "has more offsets or dimensions than the whole vector")
    require(set(integers_of(op, "strides")) <= {1}, "needs strides of 1")
    for offset, size, extent in zip([*offsets, *[0] * rank(whole)], sizes, shape(whole)):
        require(0 <= offset <= (extent or 0) - (size or 0), "has a slice that reaches outside the vector")


@checks("vector.interleave", "vector.deinterleave")
def _interleave(op: Operation) -> None:
    half, whole = (op.operands[0], op.results[0])[:: 1 if op.name == "vector.interleave" else -1]
    same_elements(half, whole)
    *leading, last = shape(half) or (1,)
    require(shape(whole) == (*leading, 2 * (last or 0)), "needs one last dimension to be twice the other")


@checks("vector.to_elements")
def _to_elements(op: Operation) -> None:
    require(types.lanes_of(op.operands[0].type) == len(op.results), "needs one result for each element")


def _extents(value: SSAValue) -> types.StaticShape:
    return shape(value) if isinstance(value.type, VectorType) else ()


@checks("vector.multi_reduction")
def _multi_reduction(op: Operation) -> None:
    source, result, reduced = op.operands[0], op.results[0], attribute(op, "reduction_dims").get_values()
    kept = tuple(extent for dim, extent in enumerate(shape(source)) if dim not in reduced)
    is_valid = _extents(result) == kept and types.scalar_of(result.type) == types.element_of(source.type)
    require(is_valid, f"cannot reduce {source.type} to {result.type}")


@checks("vector.outerproduct")
def _outer_product(op: Operation) -> None:
    (left, right), result = op.operands[:2], op.results[0]
    require(rank(left) == 1 >= len(_extents(right)), "needs vectors of one dimension")
    require(shape(result) == shape(left) + _extents(right), "has the wrong result shape")
    require(len({types.scalar_of(x.type) for x in (left, right, result)}) == 1, "needs one element type throughout")


@checks("vector.contract")
def _contract(op: Operation) -> None:
    maps, loops = [x.data for x in attribute(op, "indexing_maps")], len(attribute(op, "iterator_types"))
    require(len(maps) == 3, "needs three indexing maps")
    extents: dict[int, int | None] = {}
    for operand, indexing in zip(op.operands, maps):
        is_plain = indexing.num_dims == loops and not indexing.num_symbols and indexing.is_projected_permutation()
        require(is_plain and len(indexing.results) == len(_extents(operand)), f"has a map unfit for {operand.type}")
        for subscript, extent in zip(indexing.results, _extents(operand)):
            require(extents.setdefault(subscript.position, extent) == extent, "has operands that differ in size")
    require(len(extents) == loops, "has a loop whose extent no operand gives")
    kinds = {is_float(types.scalar_of(x.type)) for x in op.operands}
    require(len(kinds) == 1, "needs either integers or floats throughout")


@checks("vector.mask")
def _masked(op: Operation) -> None:
    last = check_region(op.regions[0], (), "vector.yield", op.result_types)
    inner, mask = last.prev_op, op.operands[0]
    require(inner is None or inner.prev_op is None, "may mask only one op")
    require(inner is None or tuple(last.operands) == inner.results, "must yield the results of the op that it masks")
    same_types([types.element_of(mask.type)], [types.I1], "a mask with elements")
    same_types(op.operand_types[1:], op.result_types if op.operands[1:] else (), "a passthru value")
