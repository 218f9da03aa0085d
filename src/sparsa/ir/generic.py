"""Builds `linalg.generic` and the tensor ops around it."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr
from xdsl.ir import Attribute, Block, Region
from xdsl.ir.affine import AffineMap

from sparsa.formats.encoding import Encoding
from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.control_flow import segments
from sparsa.ir.enums import keyword
from sparsa.ir.value import Value


def size_of(tensor: Value, dim: int) -> Value:
    b, extent = tensor.b, types.shape_of(tensor.type)[dim]
    return (
        b.value(f"{tensor.type.name}.dim", (tensor, b.constant(dim)), types.INDEX)
        if extent is None
        else b.constant(extent)
    )


def sizes_of(shaped: Value) -> tuple[Value, ...]:
    """The extents of a ranked tensor or memref."""
    return tuple(size_of(shaped, dim) for dim in range(len(types.shape_of(shaped.type))))


def empty(b: Builder, type: Attribute, size: Callable[[int], Value]) -> Value:
    """`size` is asked for each dynamic dimension."""
    return b.value("tensor.empty", [size(dim) for dim, x in enumerate(types.shape_of(type)) if x is None], type)


def empty_like(model: Value, type: Attribute | None = None) -> Value:
    """With the model's sizes, and its type unless another is given."""
    return empty(model.b, type or model.type, lambda dim: size_of(model, dim))


def converted(tensor: Value, encoding: Encoding | None) -> Value:
    """The tensor in this encoding."""
    type = types.tensor(tensor.element_type, types.shape_of(tensor.type), encoding)
    return tensor if type == tensor.type else tensor.b.value("sparse_tensor.convert", [tensor], type)


def scalar_region(b: Builder, arguments: Sequence[Attribute], body: Callable[..., Value], terminator: str) -> Region:
    with b.inside(Block(arg_types=arguments)) as frame:
        b.op(terminator, (body(*(Value(b, argument) for argument in frame.block.args)),))
    return Region(frame.block)


def semiring_region(b: Builder, arguments: Sequence[Attribute], body: Callable[..., Value]) -> Region:
    return scalar_region(b, arguments, body, "sparse_tensor.yield")


def if_nonzero(value: Value) -> Value:
    """`value`, absent where it is zero."""
    region = semiring_region(value.b, [value.type], lambda x: x.ne(0))
    return value.b.results(value.b.op("sparse_tensor.select", (value,), (value.type,), regions=[region]))[0]


def generic(
    operands: Sequence[Value],
    maps: Sequence[AffineMap],
    body: Callable[..., Value],
    attributes: Mapping[str, Attribute] = {},
) -> Value:
    """The last operand is the output. Loops that its map does not mention are reductions."""
    b, kept = operands[-1].b, maps[-1].used_dims()
    iterators = ["parallel" if loop in kept else "reduction" for loop in range(maps[-1].num_dims)]
    properties = generic_properties(len(operands) - 1, maps, iterators)
    region = scalar_region(b, [operand.element_type for operand in operands], body, "linalg.yield")
    return b.results(b.op("linalg.generic", operands, (operands[-1].type,), properties, [region], attributes))[0]


def generic_properties(inputs: int, maps: Sequence[AffineMap], iterators: Sequence[str]) -> dict[str, Attribute]:
    """Those of a `linalg.generic` with this many inputs."""
    return {
        **segments(inputs, len(maps) - inputs),
        "indexing_maps": ArrayAttr([AffineMapAttr(indexing) for indexing in maps]),
        "iterator_types": ArrayAttr([keyword("linalg.iterator_type", kind) for kind in iterators]),
    }
