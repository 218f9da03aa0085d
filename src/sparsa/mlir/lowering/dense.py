"""Lowers the ops that make, read and cast tensors element by element, and those between tensors and memrefs."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import Operation, SSAValue

from sparsa.compiler.lowering import lifetimes, tensors
from sparsa.compiler.lowering.boundary import is_unranked
from sparsa.compiler.lowering.converting import convert, list_encoding
from sparsa.compiler.lowering.function import FunctionLowering, handles, unsupported
from sparsa.compiler.lowering.values import Lowered, Record, Uniform, duplicate, exclusive
from sparsa.emit.iterate.searching import dense_position, value_at
from sparsa.emit.iterate.walking import each_index
from sparsa.emit.storage import Storage
from sparsa.formats.encoding import row_major
from sparsa.ir import types
from sparsa.ir.attributes import operand_groups
from sparsa.ir.generic import sizes_of
from sparsa.kernel.kernel import allows_duplicates
from sparsa.mlir.lowering.constants import from_literal, sparse_literal
from sparsa.mlir.lowering.memrefs import check_same_sizes, erase_rank, restore_rank
from sparsa.mlir.lowering.views import as_memref, check_indices, copy_of


def encoded(lowering: FunctionLowering, op: Operation, dense: Storage) -> Storage:
    """Takes a row-major tensor, and gives it in the encoding of the op's result."""
    encoding = types.encoding_of(op.results[0].type)
    return dense if encoding is None else convert(lowering, op, lowering.temporary(dense), encoding, keeps_zeros=False)


def taken_dense(lowering: FunctionLowering, op: Operation, tensor: SSAValue) -> Storage:
    """The tensor in row-major form, with a reference of its own."""
    if types.encoding_of(tensor.type) is None:
        return lowering.take(tensor, op)
    return convert(lowering, op, lowering.borrow(tensor), None)


def borrowed_dense(lowering: FunctionLowering, op: Operation, tensor: SSAValue) -> Storage:
    """The tensor in row-major form, until the current op ends."""
    if types.encoding_of(tensor.type) is None:
        return lowering.borrow(tensor)
    return lowering.temporary(taken_dense(lowering, op, tensor))


def _summed(lowering: FunctionLowering, op: Operation, source: Storage) -> Storage:
    """Borrows a tensor, and lends one without duplicates, for a cast, which must see their sums."""
    if not allows_duplicates(source.encoding):
        return source
    return lowering.temporary(convert(lowering, op, source, list_encoding(source.encoding.dim_order, is_sorted=True)))


@handles("tensor.from_elements")
def _from_elements(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    type = op.results[0].type
    result = lowering.new_dense(tensors.new_sizes(lowering, type, ()), types.element_of(type))
    for position, element in enumerate(lowering.scalars(op.operands)):
        result.values[position] = element
    return [encoded(lowering, op, result)]


@handles("tensor.generate")
def _generate(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    type = op.results[0].type
    result = lowering.new_dense(tensors.new_sizes(lowering, type, op.operands), types.element_of(type))
    with each_index(result.sizes) as indices:
        result.values[dense_position(result, indices)] = lowering.yielded(op.regions[0].block, indices)
    return [encoded(lowering, op, result)]


@handles("tensor.extract")
def _extract(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    source, indices = lowering.values[op.operands[0]], lowering.scalars(op.operands[1:])
    check_indices(op, indices, lowering.sizes(op.operands[0]))
    return [source.value if isinstance(source, Uniform) else value_at(lowering.borrow(op.operands[0]), indices)]


@handles("tensor.cast", "sparse_tensor.convert", "sparse_tensor.reorder_coo")
def _cast(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    operand, type = op.operands[0], op.results[0].type
    held, wanted, source = types.encoding_of(operand.type), types.encoding_of(type), lowering.values[operand]
    if isinstance(source, Record):
        record = lowering.take_any(operand, op)
        assert isinstance(record, Record)
        if is_unranked(type):
            return [record]
        sizes, _ = restore_rank(record, type)
        lowering.b.dealloc(record.fields[0])
        return [encoded(lowering, op, Storage(row_major(len(sizes)), sizes, record.fields[1:]))]
    if is_unranked(type):
        return [erase_rank(as_memref(taken_dense(lowering, op, operand)))]
    sizes = tensors.checked_sizes(lowering.sizes(operand), type)
    if held is None and wanted is not None and (literal := sparse_literal(operand)) is not None:
        result = from_literal(lowering, op, literal, types.element_of(operand.type), wanted)
    elif types.element_of(operand.type) != types.element_of(type):
        summed = _summed(lowering, op, lowering.borrow(operand))
        result = convert(lowering, op, summed, wanted, held is not None, types.element_of(type))
    elif held != wanted:
        result = convert(lowering, op, lowering.borrow(operand), wanted, held is not None)
    elif isinstance(source, Uniform):
        return [Uniform(sizes, source.value)]
    else:
        result = lowering.take(operand, op)
    return [replace(result, sizes=sizes)]


@handles("tensor.bitcast")
def _bitcast(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, type = lowering.b, op.results[0].type
    if is_unranked(type) or is_unranked(op.operands[0].type):
        raise unsupported(op, "on unranked tensors")
    source = _summed(lowering, op, lowering.borrow(op.operands[0]))
    values = b.alloc(types.element_of(type), source.values.length)
    with b.for_(0, values.length) as position:
        values[position] = source.values[position].convert("arith.bitcast", values.element_type)
    sizes = tensors.checked_sizes(source.sizes, type)
    result = lowering.temporary(Storage(source.encoding, sizes, (*map(b.share, source.buffers[:-1]), values)))
    return [convert(lowering, op, result, types.encoding_of(type), types.encoding_of(op.operands[0].type) is not None)]


@handles("bufferization.alloc_tensor")
def _allocate(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    copied = operand_groups(op)["copy"]
    return [lowering.take_any(copied[0], op)] if copied else tensors.empty(lowering, op)


@handles("bufferization.to_tensor")
def _to_tensor(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Copies, so that later stores into the memref leave the tensor as it is."""
    if is_unranked(op.operands[0].type) != is_unranked(op.results[0].type):
        raise unsupported(op, "between a ranked and an unranked type")
    if is_unranked(op.operands[0].type):
        return [duplicate(lowering.values[op.operands[0]])]
    return [encoded(lowering, op, copy_of(lowering, lowering.scalar(op.operands[0])))]


@handles("bufferization.to_buffer")
def _to_buffer(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (tensor,), type = lowering.b, op.operands, op.results[0].type
    if is_unranked(tensor.type) and not is_unranked(type):
        raise unsupported(op, "from an unranked tensor to a ranked memref")
    if is_unranked(tensor.type):
        return [lowering.take_any(tensor, op)]
    if is_unranked(type):
        return [erase_rank(as_memref(taken_dense(lowering, op, tensor)))]
    storage = taken_dense(lowering, op, tensor)
    storage = exclusive(storage) if lifetimes.is_written(op.results[0]) else storage
    memref = b.reshape(storage.values, storage.sizes, types.shape_of(type))
    return [b.value("memref.cast", (memref,), type) if types.is_strided(type) else memref]


@handles("bufferization.materialize_in_destination")
def _materialize(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    source, target = op.operands
    if is_unranked(source.type) != is_unranked(target.type) or (is_unranked(source.type) and not op.results):
        raise unsupported(op, "on unranked types")
    if op.results:
        check_same_sizes(op, lowering.sizes(source), lowering.sizes(target))
        return _cast(lowering, op)
    check_same_sizes(op, lowering.sizes(source), sizes_of(lowering.scalar(target)))
    lowering.b.copy(as_memref(borrowed_dense(lowering, op, source)), lowering.scalar(target))
    return []
