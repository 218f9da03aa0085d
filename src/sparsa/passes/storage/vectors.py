"""Lowers a program's vector ops of any rank. Those that move elements about go through the stack."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from xdsl.dialects.builtin import TensorType, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from sparsa.dialects import types
from sparsa.dialects.attributes import attribute, operand_groups, static_entries, text_of
from sparsa.dialects.builder import Builder
from sparsa.dialects.control_flow import segments
from sparsa.dialects.value import Value
from sparsa.loops.scalar_ops import identity_of
from sparsa.loops.storage import linearize
from sparsa.passes.storage import tensors
from sparsa.passes.storage.boundary import memref_sizes
from sparsa.passes.storage.lowering import FunctionLowering, handles, unsupported
from sparsa.passes.storage.values import Lowered, Record, Uniform
from sparsa.passes.storage.views import as_memref, check_indices
from sparsa.passes.storage.walking import each_index, value_at

Reader = Callable[[Sequence[Value]], Value]
"""Gives the element at some indices."""


def _sizes(b: Builder, type: Any) -> list[Value]:
    return [b.constant(extent) for extent in type.get_shape()] if isinstance(type, VectorType) else []


def _position(b: Builder, indices: Sequence[Value], type: Any) -> Value:
    position = linearize(indices, _sizes(b, type), b.constant(0))
    assert isinstance(position, Value)
    return position


def _room(b: Builder, type: Any) -> Value:
    """An i1 takes a byte in memory and a bit in a vector, so it is kept as i8."""
    element, count = types.I8 if type.element_type == types.I1 else type.element_type, math.prod(type.get_shape())
    return b.reshape(
        b.value("memref.alloca", (), types.memref(element, (count,)), segments(0, 0)), [b.constant(count)], (None,)
    )


def _shaped(vector: Value, type: Any) -> Value:
    return vector if vector.type == type else vector.b.value("vector.shape_cast", (vector,), type)


def spilled(lowering: FunctionLowering, vector: SSAValue) -> Value:
    """A buffer with the vector's elements in row-major order."""
    b, value = lowering.b, lowering.values[vector]
    if isinstance(value, Record):
        return value.fields[0]
    room, flat = _room(b, vector.type), lowering.scalar(vector)
    flat = _shaped(flat, types.vector(flat.element_type, flat.lanes or 1))
    b.store_vector(room, 0, flat.convert("arith.extui", types.I8) if flat.element_type == types.I1 else flat)
    return room


def _reader(lowering: FunctionLowering, source: SSAValue) -> Reader:
    """A scalar counts as rank 0."""
    if not isinstance(source.type, VectorType):
        return lambda _: lowering.scalar(source)
    buffer, is_mask = spilled(lowering, source), source.type.element_type == types.I1

    def read(indices: Sequence[Value]) -> Value:
        element = buffer[_position(lowering.b, indices, source.type)]
        return element.ne(0) if is_mask else element

    return read


def _generated(lowering: FunctionLowering, op: Operation, element_at: Reader) -> Sequence[Lowered]:
    """The op's result. One that is only printed stays in memory, since LLVM is slow to compile long vectors."""
    b, result = lowering.b, op.results[0]
    if not isinstance(result.type, VectorType):
        return [element_at([])]
    room, is_mask = _room(b, result.type), result.type.element_type == types.I1
    with each_index(_sizes(b, result.type)) as indices:
        element = element_at(indices)
        room[_position(b, indices, result.type)] = element.convert("arith.extui", types.I8) if is_mask else element
    if all(use.operation.name == "vector.print" for use in result.uses):
        return [Record((room,))]
    flat = b.load_vector(room, 0, math.prod(result.type.get_shape()))
    return [_shaped(flat.ne(0) if is_mask else flat, result.type)]


class _Transfer:
    """Which element of a tensor or memref each element of a vector stands for."""

    def __init__(self, lowering: FunctionLowering, op: Operation, sizes: Sequence[Value], rank: int) -> None:
        groups, permutation = operand_groups(op), attribute(op, "permutation_map")
        self.b, self.sizes, self.starts = lowering.b, sizes, lowering.scalars(groups["indices"])
        self.dims: list[int | None] = list(range(len(sizes) - rank, len(sizes)))
        if permutation is not None:
            self.dims = [x.position if isinstance(x, AffineDimExpr) else None for x in permutation.data.results]
        self.mask = _reader(lowering, groups["mask"][0]) if groups.get("mask") else None

    def locate(self, indices: Sequence[Value]) -> tuple[list[Value], Value]:
        """The element's indices, and whether it is within bounds and not masked off."""
        steps = {dim: index for dim, index in zip(self.dims, indices) if dim is not None}
        place = [start + steps.get(dim, 0) for dim, start in enumerate(self.starts)]
        is_used = self.mask([steps[dim] for dim in sorted(steps)]) if self.mask else self.b.flag(True)
        return place, reduce(Value.__and__, map(Value.within, place, self.sizes), is_used)


@handles("vector.transfer_read", "vector.load", "vector.maskedload")
def _read(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, source, type, groups = lowering.b, op.operands[0], op.results[0].type, operand_groups(op)
    if isinstance(types.element_of(source.type), VectorType):
        raise unsupported(op, "on a memref of vectors")
    lowered, is_tensor = lowering.values[source], isinstance(source.type, TensorType)
    storage = lowering.borrow(source) if is_tensor and not isinstance(lowered, Uniform) else None
    sizes = lowering.sizes(source) if is_tensor else memref_sizes(lowering.scalar(source))
    transfer, padding = (
        _Transfer(lowering, op, sizes, len(_sizes(b, type))),
        groups.get("padding") or groups.get("pass_thru"),
    )
    outside = _reader(lowering, padding[0]) if padding else lambda _: b.constant(0, types.element_of(type))

    def load(place: Sequence[Value]) -> Value:
        if isinstance(lowered, Value):
            return b.value("memref.load", (lowered, *place), lowered.element_type)
        return lowered.value if storage is None else value_at(storage, place)  # pyright: ignore[reportAttributeAccessIssue]

    def element_at(indices: Sequence[Value]) -> Value:
        (place, is_inside), element = transfer.locate(indices), b.variable(outside(indices))
        with b.when(is_inside):
            element.set(load(place))
        return element.get()

    return _generated(lowering, op, element_at)


@handles("vector.transfer_write", "vector.store", "vector.maskedstore")
def _write(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, groups = lowering.b, operand_groups(op)
    (vector,), (target,) = groups["valueToStore"], groups["base"]
    if types.encoding_of(target.type) is not None or isinstance(types.element_of(target.type), VectorType):
        raise unsupported(op, "on a sparse tensor or a memref of vectors")
    results = [lowering.take_writable(target, op)] if op.results else []
    memref, read = as_memref(results[0]) if results else lowering.scalar(target), _reader(lowering, vector)
    transfer = _Transfer(lowering, op, memref_sizes(memref), len(_sizes(b, vector.type)))
    with each_index(_sizes(b, vector.type)) as indices:
        place, is_inside = transfer.locate(indices)
        with b.when(is_inside):
            b.op("memref.store", (read(indices), memref, *place))
    return results


def _leading(lowering: FunctionLowering, op: Operation, whole: SSAValue) -> list[Value]:
    position = tensors.mixed(lowering, static_entries(op, "static_position"), operand_groups(op)["dynamic_position"])
    check_indices(op, position, _sizes(lowering.b, whole.type)[: len(position)])
    return position


@handles("vector.extract")
def _extract(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    read, leading = _reader(lowering, op.operands[0]), _leading(lowering, op, op.operands[0])
    return _generated(lowering, op, lambda indices: read([*leading, *indices]))


@handles("vector.insert")
def _insert(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, leading = lowering.b, _leading(lowering, op, op.operands[1])
    part, whole = (_reader(lowering, operand) for operand in op.operands[:2])

    def element_at(indices: Sequence[Value]) -> Value:
        is_replaced = reduce(Value.__and__, map(Value.eq, indices, leading), b.flag(True))
        return b.select(is_replaced, part(indices[len(leading) :]), whole(indices))

    return _generated(lowering, op, element_at)


@handles("vector.extract_strided_slice")
def _extract_slice(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    read, offsets = _reader(lowering, op.operands[0]), dict(enumerate(x.value.data for x in attribute(op, "offsets")))
    return _generated(lowering, op, lambda indices: read([x + offsets.get(dim, 0) for dim, x in enumerate(indices)]))


@handles("vector.transpose")
def _transpose(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    read, order = _reader(lowering, op.operands[0]), static_entries(op, "permutation")
    return _generated(lowering, op, lambda indices: read([indices[order.index(dim)] for dim in range(len(order))]))


@handles("vector.broadcast", "vector.splat")
def _broadcast(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (source,) = lowering.b, op.operands
    read, sizes = _reader(lowering, source), _sizes(b, source.type)
    if not isinstance(source.type, VectorType):
        return [b.value("vector.broadcast", (read([]),), op.results[0].type)]
    return _generated(lowering, op, lambda at: read([x % size for x, size in zip(at[len(at) - len(sizes) :], sizes)]))


@handles("vector.create_mask", "vector.constant_mask")
def _mask(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b = lowering.b
    limits = lowering.scalars(op.operands) or tensors.mixed(lowering, static_entries(op, "mask_dim_sizes"), ())
    return _generated(lowering, op, lambda at: reduce(Value.__and__, map(Value.__lt__, at or [b.constant(0)], limits)))


@handles("vector.reduction", "vector.multi_reduction")
def _reduction(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """From the first element to the last."""
    b, (source, *initial), kind = lowering.b, op.operands, text_of(op, "kind")
    sizes, read, element = _sizes(b, source.type), _reader(lowering, source), types.element_of(source.type)
    reduced = static_entries(op, "reduction_dims") if op.name == "vector.multi_reduction" else range(len(sizes))
    suffix = "i" if types.is_integer(element) else "f"
    name = f"arith.{kind}{suffix if len(kind) <= 3 else ''}"
    start = _reader(lowering, initial[0]) if initial else lambda _: b.constant(identity_of(name, element), element)

    def element_at(kept: Sequence[Value]) -> Value:
        total = b.variable(start(kept))
        with each_index([size for dim, size in enumerate(sizes) if dim in reduced]) as inner:
            indices = iter(kept), iter(inner)
            total.set(total.get().apply(name, read([next(indices[dim in reduced]) for dim in range(len(sizes))])))
        return total.get()

    return _generated(lowering, op, element_at)
