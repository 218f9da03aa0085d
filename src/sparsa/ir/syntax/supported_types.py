"""Which of the types that xDSL reads are supported, and in what form."""

from typing import Any

from xdsl.dialects.builtin import AnyFloat, MemRefType, NoneAttr, ShapedType, StridedLayoutAttr, TensorType
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineMap

from sparsa.ir import types
from sparsa.ir.syntax.literals import MOST_DIMENSIONS, MOST_LANES

_LARGEST_EXTENT = (1 << 63) - 1


def with_strides(type: MemRefType, layout: AffineMap) -> MemRefType | None:
    """The same type with `strided<>` in place of an affine map, if that is a sum of multiples of the indices."""
    rank, zero = type.get_num_dims(), [0] * layout.num_dims
    if layout == AffineMap.identity(rank):
        return MemRefType(type.element_type, type.shape)
    kinds = {x.kind for result in layout.results for x in result.dfs() if isinstance(x, AffineBinaryOpExpr)}
    if (layout.num_dims, len(layout.results)) != (rank, 1) or kinds - {AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul}:
        return None
    # What changes with the symbols is dynamic.
    points = [zero, *([int(dim == unit) for dim in range(rank)] for unit in range(rank))]
    samples = [[layout.results[0].eval(x, [value] * layout.num_symbols) for x in points] for value in (0, 1)]
    terms = ([offset, *(x - offset for x in rest)] for offset, *rest in samples)
    offset, *strides = (x if x == y else None for x, y in zip(*terms))
    return MemRefType(type.element_type, type.shape, StridedLayoutAttr(strides, offset))


def problem_with(type: Any) -> str | None:
    """Why the type is refused, if it is."""
    if type.name == "integer_type" and not 0 < type.bitwidth <= 128:
        return "integers of 1 to 128 bits are supported"
    if isinstance(type, AnyFloat) and type.name not in ("f16", "bf16", "f32", "f64"):
        return "the floating-point types f16, bf16, f32 and f64 are supported"
    if not isinstance(type, ShapedType):
        return None
    shape, element = types.shape_of(type), types.element_of(type)
    if len(shape) > MOST_DIMENSIONS or any(extent and extent > _LARGEST_EXTENT for extent in shape):
        return f"a shape may have at most {MOST_DIMENSIONS} extents, each below 2^63"
    is_nested = element.name.endswith("memref") and type.name != "memref"
    if is_nested or element.name.endswith(("tensor", "fun", "none", "none_type", "tuple")):
        return f"{element} is not a valid element type"
    if isinstance(type, MemRefType) and types.is_strided(type) and len(type.get_strides() or ()) != len(shape):
        return "expected one stride for each dimension"
    if type.name == "vector" and not (all(shape) and type.element_count() <= MOST_LANES):
        return f"a vector has a static shape and 1 to {MOST_LANES} elements"
    if not isinstance(type, TensorType) or isinstance(type.encoding, NoneAttr):
        return None
    encoding = types.encoding_of(type)
    if encoding is None:
        return "expected a sparse tensor encoding"
    if encoding.rank != len(shape):
        return f"dimension-rank mismatch between encoding and tensor shape: {encoding.rank} != {len(shape)}"
    return None
