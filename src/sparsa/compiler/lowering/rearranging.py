"""Lowers the ops of `array_ops` that move entries. The graph has put their operands in the order that they need."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import reduce

from xdsl.ir import Operation

from sparsa.compiler.lowering.converting import convert, listing
from sparsa.compiler.lowering.function import FunctionLowering, Lowered, handles
from sparsa.emit.iterate.searching import value_at
from sparsa.emit.iterate.walking import each_entry
from sparsa.emit.rearrange import moves
from sparsa.emit.rearrange.destination import Destination, EntryWriter
from sparsa.emit.rearrange.selection import Choice, wrapped
from sparsa.emit.rearrange.slabs import Slab, has_slabs, joined
from sparsa.emit.storage import Storage, checked_product
from sparsa.errors import ShapeError
from sparsa.formats.encoding import row_major
from sparsa.formats.selectors import Selector
from sparsa.ir import types
from sparsa.ir.array_ops import detail_of
from sparsa.ir.value import Value


def _inputs(lowering: FunctionLowering, op: Operation) -> list[Storage]:
    return [lowering.borrow(operand) for operand in op.operands[:-1]]


def _destination(lowering: FunctionLowering, op: Operation) -> Destination:
    sizes, type = lowering.sizes(op.operands[-1]), op.results[0].type
    encoding, is_narrow = types.encoding_of(type) or row_major(len(sizes)), "sparsa.narrow" in op.attributes
    return Destination(encoding, sizes, types.element_of(type), lowering.shared.target.tuning, is_narrow)


@handles("sparsa.gather")
def _gather(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (source, bounds, *lists) = lowering.b, _inputs(lowering, op)
    counts, listed, choices = iter(lowering.sizes(op.operands[-1])), iter(lists), []
    for dim, selector in enumerate(map(Selector, detail_of(op))):
        choice = Choice.whole(b.constant(1) if selector is Selector.POINT else next(counts))._replace(selector=selector)
        if selector is Selector.LIST:
            choice = choice._replace(listed=next(listed).values)
        elif selector is not Selector.WHOLE:
            choice = choice._replace(start=bounds.values[2 * dim].to_index())
        if selector in (Selector.FORWARD, Selector.BACKWARD):
            choice = choice._replace(step=bounds.values[2 * dim + 1].to_index())
        choices.append(choice)
    result = _destination(lowering, op)
    if has_slabs(source.encoding, result.encoding):
        first, *others = (choices[dim] for dim in result.encoding.dim_order)
        if first.selector in (Selector.WHOLE, Selector.RANGE) and all(x.selector is Selector.WHOLE for x in others):
            return [joined([Slab(source, first.start, first.length)], result)]
    return [moves.gather(source, choices, result)]


@handles("sparsa.scatter")
def _scatter(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Lists each entry at its new coordinates, once for each place that it is broadcast to, and sorts the list.

    A coordinate is an affine function of the entry's place in the selection, or is read from a list at such a
    position. A negative one drops the entry.
    """
    b, (source, lengths, maps, *lists) = lowering.b, _inputs(lowering, op)
    (encoding, sizes, element, *_), rank, listed = _destination(lowering, op), len(source.sizes), iter(lists)
    tables = [next(listed).values if is_listed else None for is_listed in detail_of(op)]
    terms = [maps.values[number].to_index() for number in range(len(sizes) * (rank + 1))]
    repeats = [b.select(size.eq(1), lengths.values[dim].to_index(), 1) for dim, size in enumerate(source.sizes)]
    count = checked_product(b, [source.values.length, *repeats])
    writer = EntryWriter(listing(lowering, encoding.dim_order, sizes, element), count.to_float())
    is_empty = reduce(Value.__or__, (times.eq(0) for times in repeats))
    with writer.entries({}, count) as put, b.when(~is_empty), each_entry(source) as entry, ExitStack() as loops:
        place = [loops.enter_context(b.for_(first, first + times)) for first, times in zip(entry.dims, repeats)]
        coordinates = []
        for axis, table in enumerate(tables):
            start, *strides = terms[axis * (rank + 1) : (axis + 1) * (rank + 1)]
            position = sum((number * stride for number, stride in zip(place, strides)), start)
            coordinates.append(position if table is None else table[position].to_index())
        put(dict(enumerate(coordinates)), entry.value, reduce(Value.__and__, map(Value.within, coordinates, sizes)))
    return [convert(lowering, op, lowering.temporary(writer.finish()), encoding)]


@handles("sparsa.concatenate")
def _concatenate(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    sources, (axis,), result = _inputs(lowering, op), detail_of(op), _destination(lowering, op)
    if result.encoding.dim_order[0] == axis and has_slabs(sources[0].encoding, result.encoding):
        return [joined([Slab(source, lowering.b.constant(0), source.sizes[axis]) for source in sources], result)]
    return [moves.concatenate(sources, axis, result)]


@handles("sparsa.reshape")
def _reshape(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (source,), detail, result = lowering.b, _inputs(lowering, op), detail_of(op), _destination(lowering, op)
    if types.encoding_of(op.results[0].type) is None:
        values = b.realloc(b.share(source.values), source.values.length)
        return [Storage(result.encoding, tuple(result.sizes), (values,))]
    return [moves.reshape(source, list(zip(detail[::2], detail[1::2])), result)]


@handles("sparsa.shift")
def _shift(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    source, listed = _inputs(lowering, op)
    offsets = [listed.values[dim].to_index() for dim in range(len(source.sizes))]
    return [moves.shift(source, offsets, _destination(lowering, op))]


@handles("sparsa.diagonal")
def _diagonal(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    (source,) = _inputs(lowering, op)
    return [moves.relocated(source, lambda at: {0: at[0], 1: at[0]} if at else {}, _destination(lowering, op))]


@handles("sparsa.lookup")
def _lookup(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (source, fill, *indices), sizes = lowering.b, _inputs(lowering, op), lowering.sizes(op.operands[-1])
    count = indices[0].values.length
    values = b.alloc(source.values.element_type, count)
    with b.for_(0, count) as number:
        coordinates = [wrapped(own.values[number], size) for own, size in zip(indices, source.sizes)]
        values[number] = value_at(source, coordinates, fill.values[0])
    return [Storage(row_major(len(sizes)), sizes, (values,))]


@handles("sparsa.values")
def _values(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    values = lowering.take(op.operands[0], op)
    lowering.b.dealloc(*values.buffers[:-1])
    return [Storage(row_major(1), (values.values.length,), (values.values,))]


@handles("sparsa.with_values")
def _with_values(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (pattern, values) = lowering.b, _inputs(lowering, op)
    b.require(values.values.length.eq(pattern.values.length), ShapeError, "with_values needs one value a stored entry")
    return [Storage(pattern.encoding, pattern.sizes, tuple(map(b.share, (*pattern.buffers[:-1], values.values))))]
