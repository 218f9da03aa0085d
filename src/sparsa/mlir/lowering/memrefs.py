"""Lowers a program's own memref ops, with checks.

What `memref.alloc` gives stays allocated until the program deallocates it, and also for as long as
any value refers to it. So a missing `dealloc` is a leak, and an early or repeated one is harmless.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, StridedLayoutAttr
from xdsl.ir import Attribute, Operation

from sparsa.backend.llvm_types import byte_size
from sparsa.backend.memory import MANUAL
from sparsa.compiler.lowering import tensors
from sparsa.compiler.lowering.boundary import is_unranked
from sparsa.compiler.lowering.function import FunctionLowering, handles, unsupported
from sparsa.compiler.lowering.values import Lowered, Record, duplicate
from sparsa.emit.storage import checked_product, product
from sparsa.errors import ShapeError
from sparsa.ir import types
from sparsa.ir.attributes import integer_of
from sparsa.ir.builder import SHARES, Builder, static_list
from sparsa.ir.control_flow import segments
from sparsa.ir.enums import atomic_op
from sparsa.ir.generic import dynamic_sizes, sizes_of
from sparsa.ir.value import Value, ValueLike
from sparsa.mlir.lowering.views import Box, check_indices


def check_same_sizes(op: Operation, left: Sequence[Value], right: Sequence[Value]) -> None:
    """Ends the call unless two operands of the op have the same extents."""
    for dim, (x, y) in enumerate(zip(left, right, strict=True)):
        x.b.require(x.eq(y), ShapeError, f"the operands of '{op.name}' differ in dimension {dim}")


def row_major_strides(b: Builder, sizes: Sequence[Value]) -> list[Value]:
    """The strides of a contiguous memref."""
    return [product(b, sizes[dim + 1 :]) for dim in range(len(sizes))]


def _strides(memref: Value) -> list[Value]:
    b, sizes = memref.b, sizes_of(memref)
    if not types.is_strided(memref.type):
        return row_major_strides(b, sizes)
    parts = [types.memref(memref.element_type, ()), *[types.INDEX] * (1 + 2 * len(sizes))]
    return b.results(b.op("memref.extract_strided_metadata", (memref,), parts))[2 + len(sizes) :]


def erase_rank(memref: Value) -> Record:
    """Takes a ranked memref, and gives it as an unranked one."""
    b, sizes = memref.b, sizes_of(memref)
    layout = b.alloc(types.INDEX, 2 * len(sizes))
    for slot, word in enumerate((*sizes, *_strides(memref))):
        layout[slot] = word
    return Record((layout, b.reshape(memref, [product(b, sizes)], (None,))))


def restore_rank(record: Record, type: Attribute) -> tuple[tuple[Value, ...], list[Value]]:
    """The sizes and strides of an unranked value, checked against a ranked type."""
    layout, rank = record.fields[0], len(types.shape_of(type))
    layout.b.require(layout.length.eq(2 * rank), ShapeError, f"the operand of a cast does not have rank {rank}")
    words = [layout[slot] for slot in range(2 * rank)]
    return tensors.checked_sizes(words[:rank], type), words[rank:]


def _checked_cast(memref: Value, type: MemRefType) -> Value:
    b = memref.b
    tensors.checked_sizes(sizes_of(memref), type)
    result = b.value("memref.cast", (memref,), type)
    if types.is_strided(memref.type):
        expected = type.get_strides() if types.is_strided(type) else _strides(result)
        for size, stride, wanted in zip(sizes_of(memref), _strides(memref), expected or ()):
            if wanted is not None:
                b.require((size <= 1) | stride.eq(wanted), ShapeError, "a cast changes the strides of a memref")
    return result


@handles("memref.cast")
def _cast(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, source, type = lowering.b, lowering.values[op.operands[0]], op.results[0].type
    if not isinstance(type, MemRefType):
        return [erase_rank(b.share(source)) if isinstance(source, Value) else duplicate(source)]
    if isinstance(source, Record):
        sizes, strides = restore_rank(source, type)
        rank, dynamic = len(sizes), static_list(*[None] * len(sizes))
        strided = MemRefType(type.element_type, [DYNAMIC_INDEX] * rank, StridedLayoutAttr([None] * rank, 0))
        lists = {"static_offsets": static_list(0), "static_sizes": dynamic, "static_strides": dynamic}
        operands = (source.fields[1], *sizes, *strides)
        source = b.value("memref.reinterpret_cast", operands, strided, {**segments(1, 0, rank, rank), **lists})
    assert isinstance(source, Value)
    return [_checked_cast(source, type)]


def _manual(lowering: FunctionLowering, op: Operation, operands: Sequence[Value]) -> list[Value]:
    b = lowering.b
    return b.results(b.op(op.name, operands, op.result_types, op.properties, (), {MANUAL: b.unit}))


def local_buffer(lowering: FunctionLowering, type: MemRefType, sizes: Sequence[Value] = ()) -> Value:
    """On the stack if it is small, and else on the heap until its last use."""
    b, most = lowering.b, lowering.shared.target.tuning.largest_on_stack
    is_small = not sizes and type.element_count() * byte_size(type.element_type) <= most
    return b.value("memref.alloca" if is_small else "memref.alloc", sizes, type, segments(len(sizes), 0))


def resized(buffer: Value, length: ValueLike) -> Value:
    """`memref.realloc` of a buffer that the program manages."""
    b = buffer.b
    return b.value("memref.realloc", (buffer, b.operand(length)), buffer.type, {}, (), {MANUAL: b.unit})


@handles("memref.alloc", "memref.alloca")
def _allocate(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    type = op.results[0].type
    assert isinstance(type, MemRefType)
    row_major = StridedLayoutAttr(type.strides_for_shape(type.get_shape()), 0)
    if types.is_strided(type) and type.layout != row_major:
        raise unsupported(op, "with a layout that is not row-major")
    tensors.new_sizes(lowering, type, op.operands[: types.shape_of(type).count(None)])
    if op.name == "memref.alloc":
        return _manual(lowering, op, lowering.scalars(op.operands))
    return [local_buffer(lowering, type, lowering.scalars(op.operands))]


@handles("memref.realloc")
def _reallocate(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    source = lowering.take_any(op.operands[0], op)
    assert isinstance(source, Value)
    return _manual(lowering, op, [source, *lowering.scalars(op.operands[1:])])


@handles("memref.dealloc")
def _deallocate(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    source = lowering.values[op.operands[0]]
    return _manual(lowering, op, [source.fields[1] if isinstance(source, Record) else lowering.scalar(op.operands[0])])


@handles("bufferization.clone")
def _clone(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, source, type = lowering.b, lowering.scalar(op.operands[0]), op.results[0].type
    if SHARES in op.attributes:
        return [duplicate(source)]
    sizes = dynamic_sizes(source, type)
    copy = b.value("memref.alloc", sizes, type, segments(len(sizes), 0), (), {MANUAL: b.unit})
    b.copy(source, copy)
    return [copy]


@handles("memref.load", "memref.store", "memref.atomic_rmw")
def _access(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    memref, *indices = lowering.scalars(op.operands[op.name != "memref.load" :])
    check_indices(op, indices, sizes_of(memref))
    if op.name != "memref.atomic_rmw":
        return [duplicate(result) for result in lowering.copy_op(op)]
    name, value = atomic_op(integer_of(op, "kind")), lowering.scalar(op.operands[0])
    old = lowering.b.value("memref.load", (memref, *indices), value.type)
    new = value if name is None else old.apply(name, value)
    lowering.b.op("memref.store", (new, memref, *indices))
    return [old]


@handles("memref.dim")
def _dim(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    if is_unranked(op.operands[0].type):
        return tensors.dim(lowering, op)
    source, wanted = lowering.scalars(op.operands)
    return [tensors.pick(sizes_of(source), wanted)]


@handles("memref.subview")
def _subview(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    Box.of(lowering, op, sizes_of(lowering.scalar(op.operands[0])))
    return lowering.copy_op(op)


@handles("memref.view")
def _view(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (source, shift), type = lowering.b, lowering.scalars(op.operands[:2]), op.results[0].type
    sizes = tensors.new_sizes(lowering, type, op.operands[2:])
    needed = checked_product(b, [*sizes, b.constant(byte_size(types.element_of(type)))])
    b.require((shift >= 0) & (needed <= source.length - shift), ShapeError, "a view reaches outside its source")
    return lowering.copy_op(op)


@handles("memref.copy")
def _copy(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    if any(map(is_unranked, op.operand_types)):
        raise unsupported(op, "on unranked memrefs")
    check_same_sizes(op, *map(sizes_of, lowering.scalars(op.operands)))
    return lowering.copy_op(op)


@handles("memref.expand_shape", "memref.reshape")
def _reshape(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (source, *shape), type = lowering.b, lowering.scalars(op.operands), op.results[0].type
    if is_unranked(type):
        raise unsupported(op, "with an unranked result")
    if op.name == "memref.reshape":
        sizes = tensors.checked_sizes([shape[0][dim].to_index() for dim in range(len(types.shape_of(type)))], type)
        result = b.reshape(b.share(source), sizes, types.shape_of(type))
    else:
        (result,) = lowering.copy_op(op)
    counts = [product(b, sizes_of(memref)) for memref in (source, result)]
    b.require(counts[0].eq(counts[1]), ShapeError, f"'{op.name}' changes the number of elements")
    return [result]


@handles("memref.extract_strided_metadata", "memref.assume_alignment")
def _alias(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    return [duplicate(result) for result in lowering.copy_op(op)]
