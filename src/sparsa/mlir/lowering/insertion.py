"""Lowers `tensor.insert`, `load`, `expand` and `compress`."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import Operation

from sparsa.compiler.lowering import growing
from sparsa.compiler.lowering.function import FunctionLowering, handles
from sparsa.compiler.lowering.opaque import type_suffix
from sparsa.compiler.lowering.values import Growing, Lowered, Uniform
from sparsa.emit.iterate.searching import dense_position
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.sinks.assembly import level_groups
from sparsa.emit.sinks.workspace import Expansion
from sparsa.emit.validator import follows
from sparsa.errors import CoordinateError, ShapeError, StructureError
from sparsa.ir import types
from sparsa.ir.value import Value
from sparsa.mlir.lowering.views import cast_memref, check_indices


def _advanced(op: Operation, tensor: Growing, first: Sequence[Value], last: Sequence[Value], on_tie: Value) -> Growing:
    """Checks that entries from the level coordinates `first` to `last` can come next.

    Order is free in trailing dense levels, and from the first level that is not ordered on.
    """
    levels = tensor.encoding.levels[: level_groups(tensor.encoding)[-1][1].stop]
    depth = next((number for number, level in enumerate(levels) if not level.type.ordered), len(levels))
    message = f"'{op.name}' needs coordinates in the order of the tensor's levels, and these precede earlier ones"
    on_tie.b.require(follows(first[:depth], tensor.last[:depth], on_tie), StructureError, message)
    return replace(tensor, last=tuple(last))


@handles("tensor.insert")
def _insert(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    (value, *dims), operand = lowering.scalars([op.operands[0], *op.operands[2:]]), op.operands[1]
    check_indices(op, dims, lowering.sizes(operand))
    tensor = lowering.opened(lowering.take_any(operand, op), operand.type)
    if not isinstance(tensor, Growing):
        tensor.values[dense_position(tensor, dims)] = value
        return [tensor]

    coordinates = tensor.encoding.level_coordinates(dims)
    tensor = _advanced(op, tensor, coordinates, coordinates, lowering.b.flag(True))
    name = f"lexInsert{type_suffix(value.type)}"
    return [growing.extend(lowering.outliner, name, tensor, (value, *coordinates), growing.insert)]


@handles("sparse_tensor.load")
def _load(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    source = lowering.values[op.operands[0]]
    return [source if isinstance(source, Uniform) else lowering.closed(lowering.take_any(op.operands[0], op))]


@handles("sparse_tensor.expand")
def _expand(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Allocates the buffers of an `Expansion`. They go on the heap, and are cleared here alone."""
    b, type = lowering.b, op.operands[0].type
    size = b.operand(types.sparse_encoding(type).levels[-1].size(lowering.sizes(op.operands[0])))
    buffers = [b.alloc(types.element_of(type), size, 0), b.alloc(types.I1, size, False), b.alloc(types.INDEX, size)]
    return [*map(cast_memref, buffers, op.result_types), b.constant(0)]


@handles("sparse_tensor.compress")
def _compress(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Empties the program's workspace into the tensor, after checking what the program has put there."""
    b, operand, known = lowering.b, op.operands[4], lowering.scalars(op.operands[5:])
    values, filled, added, count = lowering.scalars(op.operands[:4])
    tensor = lowering.opened(lowering.take_any(operand, op), operand.type)
    sizes = [b.operand(level.size(tensor.sizes)) for level in tensor.encoding.levels]
    check_indices(op, known, sizes[:-1])
    b.require(count.within(added.length + 1), ShapeError, "the count is larger than the list of added coordinates")
    limit, lowest, highest = sizes[-1].min(values.length).min(filled.length), b.variable(sizes[-1]), b.variable(-1)
    # Clearing the flags on the way shows a coordinate that is listed twice.
    with b.for_(0, count) as number:
        index = added[number]
        b.require(index.within(limit), CoordinateError, "an added coordinate is out of range")
        b.require(filled[index], StructureError, "an added coordinate is not marked as filled, or is listed twice")
        filled[index] = False
        lowest.set(lowest.get().min(index))
        highest.set(highest.get().max(index))
    if not isinstance(tensor, Growing):
        workspace = Expansion(b.constant(0, values.element_type), (values, filled, added), count)
        with workspace.drain() as index:
            position = dense_position(tensor, tensor.encoding.dim_coordinates([*known, index]))
            tensor.values[position] = workspace.take(index)
        return [tensor]

    def add(appender: Appender, values: Value, filled: Value, added: Value, count: Value, *known: Value) -> None:
        # The program's buffers have no room for the bitmap that kernels sort with.
        inner, scratch = appender.b, appender.b.alloc(types.INDEX, count * 4 + 1, 0)
        workspace = Expansion(inner.constant(0, values.element_type), (values, filled, added))
        with inner.when(count > 1):
            inner.call("sparsa.sort.permutation", (added, 1, count, scratch))
        with appender.entries(known, count) as push, inner.for_(0, count) as number:
            index = added[scratch[number]]
            push([*known, index], workspace.take(index), inner.flag(False))
        inner.dealloc(scratch)

    is_empty, has_entries = count.eq(0), tensor.state[-1 - len(level_groups(tensor.encoding))] > 0
    first, last = (
        [b.select(is_empty, old, new) for old, new in zip(tensor.last, (*known, end.get()))]
        for end in (lowest, highest)
    )
    tensor = _advanced(op, tensor, first, last, is_empty | ~has_entries | tensor.encoding.levels[-1].type.full)
    name = f"expInsert{type_suffix(values.element_type)}"
    return [growing.extend(lowering.outliner, name, tensor, (values, filled, added, count, *known), add)]
