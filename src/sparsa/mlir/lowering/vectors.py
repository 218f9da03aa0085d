"""Lowers the vector ops of any rank that move elements about. They go through the stack."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from xdsl.dialects.builtin import IntegerType, Signedness, VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from sparsa.compiler.lowering import tensors
from sparsa.compiler.lowering.function import FunctionLowering, handles
from sparsa.compiler.lowering.values import Lowered, Record
from sparsa.emit.iterate.walking import each_index
from sparsa.emit.storage import linearize
from sparsa.ir import types
from sparsa.ir.attributes import attribute, error_at, integers_of, operand_groups, static_entries
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value
from sparsa.mlir.lowering.constants import global_buffer
from sparsa.mlir.lowering.memrefs import local_buffer
from sparsa.mlir.lowering.views import check_indices

type ElementAt = Callable[[Sequence[Value]], Value]
"""Gives the element at some indices."""


def extents(b: Builder, type: Attribute) -> list[Value]:
    """The sizes of a vector. A scalar has none."""
    return [b.constant(extent) for extent in type.get_shape()] if isinstance(type, VectorType) else []


def _position(b: Builder, indices: Sequence[Value], type: VectorType) -> Value:
    position = linearize(indices[: len(type.get_shape())], extents(b, type), b.constant(0))
    assert isinstance(position, Value)
    return position


def _in_memory(element: Attribute) -> Attribute:
    """The type that holds an element in a buffer. A vector packs an integer of an odd width, and a buffer pads it."""
    if not isinstance(element, IntegerType):
        return element
    return IntegerType(max(8, 1 << (element.bitwidth - 1).bit_length()), element.signedness.data)


def _widened(value: Value) -> Value:
    element = types.scalar_of(value.type)
    if _in_memory(element) == element:
        return value
    is_unsigned = isinstance(element, IntegerType) and element.signedness.data is Signedness.UNSIGNED
    return value.convert("arith.extui" if is_unsigned or element == types.I1 else "arith.extsi", _in_memory(element))


def _narrowed(value: Value, element: Attribute) -> Value:
    return value if _in_memory(element) == element else value.convert("arith.trunci", element)


def _room(lowering: FunctionLowering, type: VectorType) -> Value:
    """A buffer for a vector, until the current op ends."""
    b, count = lowering.b, math.prod(type.get_shape())
    room = local_buffer(lowering, types.memref(_in_memory(type.element_type), (count,)))
    return lowering.temporary(b.reshape(room, [b.constant(count)], (None,)))


def _shaped(vector: Value, type: Attribute) -> Value:
    return vector if vector.type == type else vector.b.value("vector.shape_cast", (vector,), type)


def spilled(lowering: FunctionLowering, vector: SSAValue) -> Value:
    """A buffer with the vector's elements in row-major order."""
    b, value = lowering.b, lowering.values[vector]
    if isinstance(value, Record):
        return value.fields[0]
    assert isinstance(vector.type, VectorType)
    room, flat = _room(lowering, vector.type), lowering.scalar(vector)
    flat = _shaped(flat, types.vector(flat.element_type, flat.lanes or 1))
    b.store_vector(room, 0, _widened(flat))
    return room


def reader(lowering: FunctionLowering, source: SSAValue) -> ElementAt:
    """Gives access to the elements of a vector. A scalar counts as rank 0."""
    if not isinstance(type := source.type, VectorType):
        return lambda _: lowering.scalar(source)
    buffer = spilled(lowering, source)
    return lambda indices: _narrowed(buffer[_position(lowering.b, indices, type)], type.element_type)


def mask_reader(lowering: FunctionLowering, op: Operation, mask: SSAValue, shape: Sequence[int | None]) -> ElementAt:
    """As `reader`, for the mask of an op that has loops of these extents."""
    if types.shape_of(mask.type) not in (tuple(shape), tuple(shape or [1])):
        raise error_at(op, f"'{op.name}' op needs a mask of the shape {list(shape)}")
    return reader(lowering, mask)


def generated(lowering: FunctionLowering, op: Operation, element_at: ElementAt, number: int = 0) -> Sequence[Lowered]:
    """The op's result. One that is only printed stays in memory, since LLVM is slow to compile long vectors."""
    b, result = lowering.b, op.results[number]
    if not isinstance(result.type, VectorType):
        return [element_at([])]
    room = _room(lowering, result.type)
    with each_index(extents(b, result.type)) as indices:
        room[_position(b, indices, result.type)] = _widened(element_at(indices))
    if all(use.operation.name == "vector.print" for use in result.uses):
        return [Record((b.share(room),))]
    flat = b.load_vector(room, 0, math.prod(result.type.get_shape()))
    return [_shaped(_narrowed(flat, result.type.element_type), result.type)]


def _leading(lowering: FunctionLowering, op: Operation, whole: SSAValue) -> list[Value]:
    position = tensors.mixed(lowering, static_entries(op, "static_position"), operand_groups(op)["dynamic_position"])
    check_indices(op, position, extents(lowering.b, whole.type)[: len(position)])
    return position


@handles("vector.extract")
def _extract(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    read, leading = reader(lowering, op.operands[0]), _leading(lowering, op, op.operands[0])
    return generated(lowering, op, lambda indices: read([*leading, *indices]))


@handles("vector.insert")
def _insert(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, leading = lowering.b, _leading(lowering, op, op.operands[1])
    part, whole = (reader(lowering, operand) for operand in op.operands[:2])

    def element_at(indices: Sequence[Value]) -> Value:
        is_replaced = reduce(Value.__and__, map(Value.eq, indices, leading), b.flag(True))
        return b.select(is_replaced, part(indices[len(leading) :]), whole(indices))

    return generated(lowering, op, element_at)


@handles("vector.extract_strided_slice")
def _extract_slice(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    read, offsets = reader(lowering, op.operands[0]), dict(enumerate(integers_of(op, "offsets")))
    return generated(lowering, op, lambda indices: read([x + offsets.get(dim, 0) for dim, x in enumerate(indices)]))


@handles("vector.transpose")
def _transpose(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    read, order = reader(lowering, op.operands[0]), static_entries(op, "permutation")
    return generated(lowering, op, lambda indices: read([indices[order.index(dim)] for dim in range(len(order))]))


@handles("vector.broadcast")
def _broadcast(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (source,) = lowering.b, op.operands
    read, sizes = reader(lowering, source), extents(b, source.type)
    if not isinstance(source.type, VectorType):
        return [b.value("vector.broadcast", (read([]),), op.results[0].type)]
    return generated(lowering, op, lambda at: read([x % size for x, size in zip(at[len(at) - len(sizes) :], sizes)]))


@handles("vector.create_mask", "vector.constant_mask")
def _mask(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b = lowering.b
    limits = lowering.scalars(op.operands) or tensors.mixed(lowering, static_entries(op, "mask_dim_sizes"), ())
    return generated(lowering, op, lambda at: reduce(Value.__and__, map(Value.__lt__, at or [b.constant(0)], limits)))


@handles("vector.insert_strided_slice")
def _insert_slice(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, offsets = lowering.b, dict(enumerate(integers_of(op, "offsets")))
    (part, whole), sizes = (reader(lowering, x) for x in op.operands), extents(b, op.operands[0].type)

    def element_at(indices: Sequence[Value]) -> Value:
        steps, missing = [x - offsets.get(dim, 0) for dim, x in enumerate(indices)], len(indices) - len(sizes)
        element = b.variable(whole(indices))
        with b.when(reduce(Value.__and__, map(Value.within, steps, [*[1] * missing, *sizes]), b.flag(True))):
            element.set(part(steps[missing:]))
        return element.get()

    return generated(lowering, op, element_at)


@handles("vector.shuffle")
def _shuffle(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (first, second) = lowering.b, (reader(lowering, x) for x in op.operands)
    lanes = global_buffer(lowering, types.INDEX, np.maximum(np.array(attribute(op, "mask").get_values(), np.int64), 0))
    length = (*extents(b, op.operands[0].type), b.constant(1))[0]

    def element_at(indices: Sequence[Value]) -> Value:
        lane, rest = lanes[indices[0]], indices[1:]
        return b.select(lane < length, first([lane.min(length - 1), *rest]), second([(lane - length).max(0), *rest]))

    return generated(lowering, op, element_at)


@handles("vector.interleave")
def _interleave(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    even, odd = (reader(lowering, x) for x in op.operands)

    def element_at(indices: Sequence[Value]) -> Value:
        halved = [*indices[:-1], indices[-1] >> 1]
        return lowering.b.select((indices[-1] & 1).eq(0), even(halved), odd(halved))

    return generated(lowering, op, element_at)


@handles("vector.deinterleave")
def _deinterleave(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    read = reader(lowering, op.operands[0])
    return [generated(lowering, op, lambda at, n=n: read([*at[:-1], at[-1] * 2 + n]), n)[0] for n in range(2)]


@handles("vector.to_elements")
def _to_elements(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    read, shape = reader(lowering, op.operands[0]), [extent or 0 for extent in types.shape_of(op.operands[0].type)]
    return [read(list(map(lowering.b.constant, indices))) for indices in itertools.product(*map(range, shape))]
