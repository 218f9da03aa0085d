"""Lowers `assemble`, which borrows and checks a program's buffers, and `disassemble`, which hands them back."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce

from xdsl.ir import Attribute, Operation

from sparsa.compiler.lowering import lifetimes, tensors
from sparsa.compiler.lowering.function import FunctionLowering, handles, unsupported
from sparsa.compiler.lowering.values import Lowered, Uniform
from sparsa.emit.storage import Storage, checked_product, product
from sparsa.errors import CoordinateError, ShapeError, StructureError
from sparsa.formats.encoding import Encoding, row_major
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value
from sparsa.mlir.lowering.batches import batch_depth, batch_sizes, by_batch, joined


def _checked_lengths(encoding: Encoding, sizes: Sequence[Value], buffers: Sequence[Value]) -> list[Value]:
    """How much of each buffer one batch uses, after a check of all that kernels rely on."""
    storage, layout = Storage(encoding, tuple(sizes), tuple(buffers)), layout_of(encoding)
    b, lengths = storage.b, {}
    count = b.constant(1)

    def need(field: int, length: Value, what: str) -> None:
        b.require(length.within(buffers[field].length + 1), StructureError, f"too few {what} are given")
        lengths[field] = length

    for number in range(batch_depth(encoding), len(encoding.levels)):
        type, parents = encoding.levels[number].type, count
        if type.extends_parent:
            continue
        if type.has_positions:
            need(layout.positions[number], type.position_count(parents), f"positions of level {number}")
            count = _checked_positions(storage, number, parents)
        else:
            count = checked_product(b, [parents, b.operand(type.first_child(None, storage.level_size(number), 1))])
        if type.full:
            continue
        group = [number]
        while encoding.has_runs(group[-1]):
            group.append(group[-1] + 1)
        for field in dict.fromkeys(layout.coordinates[level][0] for level in group):
            length = checked_product(b, [count, b.constant(layout.fields[field].stride)])
            need(field, length, f"coordinates of level {layout.fields[field].level}")
        _check_coordinates(storage, group, parents)
    need(len(layout.fields), count, "values")
    return [lengths[field] for field in sorted(lengths)]


def _checked_positions(storage: Storage, level: int, parents: Value) -> Value:
    """Gives the highest position."""
    b, message = storage.b, f"the positions of level {level} do not ascend from 0"
    highest = b.variable(0)
    if storage.encoding.levels[level].type.contiguous:
        b.require(storage.segment(level, b.constant(0), b.constant(0))[0].eq(0), StructureError, message)
    with b.for_(0, parents) as parent:
        start, end = storage.segment(level, parent, parent + 1)
        b.require((start >= 0) & (start <= end), StructureError, message)
        highest.set(highest.get().max(end))
    return highest.get()


def _check_coordinates(storage: Storage, group: Sequence[int], parents: Value) -> None:
    b, levels = storage.b, storage.encoding.levels
    ordered = list(itertools.takewhile(lambda level: levels[level].type.ordered, group))
    with b.for_(0, parents) as parent:
        start, end = storage.segment(group[0], parent, parent + 1)
        previous = [b.variable(-1) for _ in ordered]
        with b.for_(start, end) as position:
            coordinates = [storage.coordinate(level, position) for level in group]
            for level, coordinate in zip(group, coordinates):
                message = f"a coordinate of level {level} is out of range"
                b.require(coordinate.within(storage.level_size(level)), CoordinateError, message)
            may_tie = ordered != group or not levels[group[-1]].type.unique
            is_in_order = follows(coordinates[: len(ordered)], [x.get() for x in previous], b.flag(may_tie))
            message = f"the coordinates of level {group[0]} are not sorted and distinct, as its type says"
            b.require(is_in_order, StructureError, message)
            for variable, coordinate in zip(previous, coordinates):
                variable.set(coordinate)


def follows(later: Sequence[Value], earlier: Sequence[Value], on_tie: Value) -> Value:
    """Compares two lists of coordinates lexicographically."""
    pairs = reversed(list(zip(later, earlier, strict=True)))
    return reduce(lambda rest, pair: (pair[0] > pair[1]) | (pair[0].eq(pair[1]) & rest), pairs, on_tie)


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
