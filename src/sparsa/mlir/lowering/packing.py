"""Lowers `assemble`, which borrows and checks a program's buffers, and `disassemble`, which hands them back."""

from collections.abc import Sequence

from xdsl.ir import Attribute, Operation

from sparsa.compiler.lowering import lifetimes, tensors
from sparsa.compiler.lowering.function import FunctionLowering, handles, unsupported
from sparsa.compiler.lowering.values import Lowered, Uniform
from sparsa.emit.batches import batch_depth, batch_sizes, by_batch, joined
from sparsa.emit.storage import Storage, checked_product, product
from sparsa.emit.validator import Validator
from sparsa.errors import ShapeError, StructureError
from sparsa.formats.encoding import Encoding, row_major
from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value


def _checked_lengths(encoding: Encoding, sizes: Sequence[Value], buffers: Sequence[Value]) -> list[Value]:
    """How much of each buffer one batch uses, after a check of all that kernels rely on."""
    b = buffers[-1].b
    level_sizes = [b.operand(level.size(sizes)) for level in encoding.levels]
    validator = Validator(encoding, level_sizes, buffers[:-1], buffers[-1].length)
    lengths = validator.check(batch_depth(encoding))
    for level, is_in_order in validator.is_in_order.items():
        message = f"the coordinates of level {level} are not sorted and distinct, as its type says"
        b.require(is_in_order, StructureError, message)
    return lengths


@handles("sparse_tensor.assemble")
def _assemble(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, type = lowering.b, op.results[0].type
    encoding = types.encoding_of(type)
    if encoding is None or None in types.shape_of(type):
        raise unsupported(op, "with a dynamic shape")
    if encoding.is_padded:
        raise unsupported(op, f"for {encoding.levels[-1].type} levels; assemble a compressed level and convert it")
    sizes = tensors.new_sizes(lowering, type, ())
    buffers = [lowering.take(operand, op).values for operand in op.operands]

    def measure(parts: Sequence[Value]) -> list[Value]:
        def body(_: Builder, *given: Value) -> list[Value]:
            return _checked_lengths(encoding, given[: len(sizes)], given[len(sizes) :])

        return lowering.outliner.call("checkAssembled", (encoding, op.location), (*sizes, *parts), body)

    if batch_depth(encoding):
        whole = joined(encoding, sizes, buffers, measure)
        b.dealloc(*buffers)
        return [Storage(encoding, sizes, tuple(whole))]
    return [Storage(encoding, sizes, tuple(b.reshape(x, [n], (None,)) for x, n in zip(buffers, measure(buffers))))]


def _count_as(count: Value, type: Attribute) -> Lowered:
    if types.is_integer(type):
        return count.from_index(type)
    return Uniform((), count.from_index(types.element_of(type)))


def _room_for(length: Value, sizes: Sequence[Value], type: Attribute) -> tuple[Value, ...]:
    """The sizes of an output. A first one that is dynamic grows until this many elements fit."""
    if types.shape_of(type)[:1] != (None,):
        return tuple(sizes)
    each = product(length.b, sizes[1:])
    return sizes[0].max((length + each - 1) // each.max(1)), *sizes[1:]


def _resized(buffer: Value, length: Value, fill: Value) -> Value:
    """Takes a buffer. One of the right length is handed on as it is."""
    b, result = buffer.b, buffer.b.variable(buffer)
    with b.when(buffer.length.ne(length)):
        result.set(b.realloc(buffer, length))
        b.fill(b.window(result.get(), buffer.length, length - buffer.length), fill)
    return result.get()


def _copied_by_batch(source: Storage, field: int, target: Storage, message: str) -> Value:
    b, (rows, length) = source.b, by_batch(source, field)
    count = product(b, batch_sizes(source))
    room = target.values.length // count.max(1)
    b.require(length <= room, ShapeError, message)
    with b.for_(0, count) as batch:
        b.copy(b.window(rows, batch * length, length), b.window(target.values, batch * room, length))
    b.dealloc(rows)
    return length


@handles("sparse_tensor.disassemble")
def _disassemble(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """The part of each output that is not needed keeps its contents. One that has none gets the tensor's own buffer."""
    b, source, filled, lengths = lowering.b, lowering.take(op.operands[0], op), [], []
    for field, (operand, buffer) in enumerate(zip(op.operands[1:], source.buffers)):
        given, message = lowering.values[operand], f"buffer {field} of '{op.name}' is too small"
        if batch_sizes(source):
            filled.append(lowering.take_writable(operand, op))
            lengths.append(_copied_by_batch(source, field, filled[-1], message))
            continue
        lengths.append(length := buffer.length)
        sizes = _room_for(length, lowering.sizes(operand), operand.type)
        b.require(length <= (room := checked_product(b, sizes)), ShapeError, message)
        if isinstance(given, Uniform) and not lifetimes.is_exposed(op.operands[0]):
            values = _resized(buffer, room, given.value)
        else:
            values = b.realloc(lowering.take(operand, op).values, room)
            b.copy(buffer, b.window(values, 0, length))
            b.dealloc(buffer)
        filled.append(Storage(row_major(len(sizes)), sizes, (values,)))
    b.dealloc(*source.buffers if batch_sizes(source) else ())
    return [*filled, *(_count_as(n, type) for n, type in zip(lengths, op.result_types[len(filled) :]))]
