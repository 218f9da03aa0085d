"""Sees tensors as memrefs and memrefs as tensors, and checks indices against either."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, StridedLayoutAttr
from xdsl.ir import Attribute, Operation

from sparsa.compiler.lowering.function import FunctionLowering
from sparsa.compiler.lowering.tensors import mixed_list
from sparsa.compiler.lowering.values import Exclusive
from sparsa.emit.storage import Storage
from sparsa.errors import CoordinateError
from sparsa.ir.builder import static_list
from sparsa.ir.control_flow import segments
from sparsa.ir.generic import sizes_of
from sparsa.ir.value import Value


def as_memref(storage: Storage, sizes: Sequence[Value] | None = None) -> Value:
    """A dense tensor's values, borrowed, in its own shape or in one of as many elements."""
    sizes = storage.sizes if sizes is None else sizes
    return storage.b.reshape(storage.values, sizes, (None,) * len(sizes))


def cast_memref(memref: Value, type: Attribute) -> Value:
    """The memref with this type, unchecked."""
    return memref if memref.type == type else memref.b.value("memref.cast", (memref,), type)


def copy_of(lowering: FunctionLowering, memref: Value) -> Exclusive:
    """A new tensor with the elements of a ranked memref."""
    result = lowering.new_dense(sizes_of(memref), memref.element_type)
    lowering.b.copy(memref, as_memref(result))
    return result


def check_indices(op: Operation, indices: Sequence[Value], sizes: Sequence[Value]) -> None:
    """Ends the call unless each index is below its size."""
    for dim, (index, size) in enumerate(zip(indices, sizes, strict=True)):
        index.b.require(index.within(size), CoordinateError, f"'{op.name}' is out of range in dimension {dim}")


@dataclass(frozen=True)
class Box:
    """The part of a tensor or memref that a slice selects."""

    offsets: Sequence[Value]
    sizes: Sequence[Value]
    strides: Sequence[Value]

    @staticmethod
    def of(lowering: FunctionLowering, op: Operation, whole: Sequence[Value]) -> Box:
        """The op's offsets, sizes and strides, checked against the extents `whole`."""
        box = Box(*(mixed_list(lowering, op, name) for name in ("offsets", "sizes", "strides")))
        for dim, (offset, size, stride, extent) in enumerate(zip(box.offsets, box.sizes, box.strides, whole)):
            reach = (size - 1).to_float() * stride.to_float() if stride.constant is None else None
            fits = (size > 0) & (size <= extent) & offset.within(extent) & (offset + (size - 1) * stride).within(extent)
            if reach is not None:
                fits &= (reach < 2.0**62) & (reach > -(2.0**62))
            message = f"dimension {dim} of '{op.name}' reaches outside its source"
            lowering.b.require(size.eq(0) | fits, CoordinateError, message)
        return box

    def view(self, memref: Value) -> Value:
        """That part of a memref."""
        rank = len(self.sizes)
        type = MemRefType(memref.element_type, [DYNAMIC_INDEX] * rank, StridedLayoutAttr([None] * rank, None))  # pyright: ignore[reportArgumentType]
        lists = {f"static_{name}": static_list(*[None] * rank) for name in ("offsets", "sizes", "strides")}
        operands = (memref, *self.offsets, *self.sizes, *self.strides)
        return memref.b.value("memref.subview", operands, type, {**segments(1, rank, rank, rank), **lists})
