"""Builds `linalg.generic` and the tensor ops around it."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr
from xdsl.ir import Attribute, Region
from xdsl.ir.affine import AffineMap

from sparsa.formats.encoding import Encoding
from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.control_flow import segments
from sparsa.ir.enums import keyword
from sparsa.ir.value import Value


def size_of(tensor: Value, dim: int) -> Value:
    """One extent of a ranked tensor or memref."""
    b, extent = tensor.b, types.shape_of(tensor.type)[dim]
    if extent is not None:
        return b.constant(extent)
    return b.value(f"{tensor.type.name}.dim", (tensor, b.constant(dim)), types.INDEX)


def sizes_of(shaped: Value) -> tuple[Value, ...]:
    """The extents of a ranked tensor or memref."""
    return tuple(size_of(shaped, dim) for dim in range(len(types.shape_of(shaped.type))))


def dynamic_sizes(model: Value, type: Attribute) -> list[Value]:
    """The model's extents in the dimensions that `type` leaves open."""
    return [size_of(model, dim) for dim, extent in enumerate(types.shape_of(type)) if extent is None]


def empty(b: Builder, type: Attribute, size: Callable[[int], Value]) -> Value:
    """A new tensor. `size` is asked for each dynamic dimension."""
    return b.value("tensor.empty", [size(dim) for dim, x in enumerate(types.shape_of(type)) if x is None], type)


def empty_like(model: Value, type: Attribute | None = None) -> Value:
    """A new tensor with the model's sizes, and its type unless another is given."""
    return model.b.value("tensor.empty", dynamic_sizes(model, type or model.type), type or model.type)


def allocated_like(model: Value, copies: bool) -> Value:
    """A `bufferization.alloc_tensor` of the model's type and sizes, and with its contents if it `copies`."""
    sizes = [] if copies else dynamic_sizes(model, model.type)
    operands = [model] if copies else sizes
    return model.b.value("bufferization.alloc_tensor", operands, model.type, segments(len(sizes), int(copies), 0))


def converted(tensor: Value, encoding: Encoding | None) -> Value:
    """The tensor in this encoding."""
    type = types.tensor(tensor.element_type, types.shape_of(tensor.type), encoding)
    return tensor if type == tensor.type else tensor.b.value("sparse_tensor.convert", [tensor], type)


def scalar_region(b: Builder, arguments: Sequence[Attribute], body: Callable[..., Value], terminator: str) -> Region:
    """A region that gives one value."""
    return b.region(arguments, lambda *given: [body(*given)], terminator)


def semiring_region(b: Builder, arguments: Sequence[Attribute], body: Callable[..., Value]) -> Region:
    """A region of a `sparse_tensor` op."""
    return scalar_region(b, arguments, body, "sparse_tensor.yield")


def if_nonzero(value: Value) -> Value:
    """`value`, absent where it is zero."""
    region = semiring_region(value.b, [value.type], lambda x: x.ne(0))
    return value.b.value("sparse_tensor.select", (value,), value.type, regions=[region])


def generic(
    operands: Sequence[Value],
    maps: Sequence[AffineMap],
    body: Callable[..., Value],
    attributes: Mapping[str, Attribute] = {},
) -> Value:
    """A kernel. The last operand is the output. Loops that its map does not mention are reductions."""
    b, kept = operands[-1].b, maps[-1].used_dims()
    iterators = ["parallel" if loop in kept else "reduction" for loop in range(maps[-1].num_dims)]
    properties = generic_properties(len(operands) - 1, maps, iterators)
    region = scalar_region(b, [operand.element_type for operand in operands], body, "linalg.yield")
    return b.value("linalg.generic", operands, operands[-1].type, properties, [region], attributes)


def generic_properties(inputs: int, maps: Sequence[AffineMap], iterators: Sequence[str]) -> dict[str, Attribute]:
    """Those of a `linalg.generic` with this many inputs."""
    return {
        **segments(inputs, len(maps) - inputs),
        "indexing_maps": ArrayAttr([AffineMapAttr(indexing) for indexing in maps]),
        "iterator_types": ArrayAttr([keyword("linalg.iterator_type", kind) for kind in iterators]),
    }
