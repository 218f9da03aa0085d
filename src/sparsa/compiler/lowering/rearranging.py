"""Lowers the ops of `array_ops` that move entries."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial, reduce

from xdsl.ir import Operation

from sparsa.compiler.lowering.converting import EntryList, convert
from sparsa.compiler.lowering.function import FunctionLowering, Lowered, handles
from sparsa.compiler.lowering.walking import each_entry
from sparsa.emit.iterate.searching import search
from sparsa.emit.rearrange.division import Divisor
from sparsa.emit.rearrange.slabs import Slab, has_slabs, joined
from sparsa.emit.rearrange.walk import Choice, Walk, in_turns, wrapped
from sparsa.emit.rearrange.writer import Coordinates, Writer
from sparsa.emit.storage import Storage, checked_product, linearize
from sparsa.errors import ShapeError
from sparsa.formats.encoding import Encoding, row_major
from sparsa.formats.selectors import Selector
from sparsa.ir import types
from sparsa.ir.array_ops import detail_of
from sparsa.ir.value import Value

_HEADROOM = 1.1


def _inputs(lowering: FunctionLowering, op: Operation) -> list[Storage]:
    return [lowering.borrow(operand) for operand in op.operands[:-1]]


def _result(lowering: FunctionLowering, op: Operation) -> tuple[Encoding, Sequence[Value]]:
    sizes = lowering.sizes(op.operands[-1])
    return types.encoding_of(op.results[0].type) or row_major(len(sizes)), sizes


def _writer(lowering: FunctionLowering, op: Operation, expected: Value) -> Writer:
    element, is_narrow = types.element_of(op.results[0].type), "sparsa.narrow" in op.attributes
    return Writer(lowering.b, *_result(lowering, op), element, expected, is_narrow)


def _shifted(offsets: Coordinates, at: Coordinates) -> Coordinates:
    return {dim: coordinate + offsets.get(dim, 0) for dim, coordinate in at.items()}


@handles("sparsa.gather")
def _gather(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (source, bounds, *lists) = lowering.b, _inputs(lowering, op)
    counts, listed, choices = iter(lowering.sizes(op.operands[-1])), iter(lists), []
    expected = source.values.length.to_float()
    for dim, selector in enumerate(map(Selector, detail_of(op))):
        choice = Choice.whole(b.constant(1) if selector is Selector.POINT else next(counts))._replace(selector=selector)
        if selector is Selector.LIST:
            choice = choice._replace(listed=next(listed).values)
        elif selector is not Selector.WHOLE:
            choice = choice._replace(start=bounds.values[2 * dim].to_index())
        if selector in (Selector.FORWARD, Selector.BACKWARD):
            choice = choice._replace(step=bounds.values[2 * dim + 1].to_index())
        choices.append(choice)
        expected *= choice.length.to_float() / source.sizes[dim].to_float().max(1.0)
    encoding, sizes = _result(lowering, op)
    if has_slabs(source.encoding, encoding):
        first, *others = (choices[dim] for dim in encoding.dim_order)
        if first.selector in (Selector.WHOLE, Selector.RANGE) and all(x.selector is Selector.WHOLE for x in others):
            return [joined([Slab(source, first.start, first.length)], encoding, sizes)]
    kept = [dim for dim, choice in enumerate(choices) if choice.selector is not Selector.POINT]
    writer = _writer(lowering, op, expected * _HEADROOM + 1.0)
    Walk(source, choices, lambda at: {new: at[old] for new, old in enumerate(kept) if old in at}, writer).run()
    return [writer.finish()]


@handles("sparsa.scatter")
def _scatter(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Lists each entry at its new coordinates, once for each place that it is broadcast to, and sorts the list.

    A coordinate is an affine function of the entry's place in the selection, or is read from a list at such a
    position. A negative one drops the entry.
    """
    b, (source, lengths, maps, *lists) = lowering.b, _inputs(lowering, op)
    (encoding, sizes), rank, listed = _result(lowering, op), len(source.sizes), iter(lists)
    tables = [next(listed).values if is_listed else None for is_listed in detail_of(op)]
    terms = [maps.values[number].to_index() for number in range(len(sizes) * (rank + 1))]
    repeats = [b.select(size.eq(1), lengths.values[dim].to_index(), 1) for dim, size in enumerate(source.sizes)]
    entries = EntryList(b, len(sizes), source.values.element_type, checked_product(b, [source.values.length, *repeats]))
    is_empty = reduce(Value.__or__, (count.eq(0) for count in repeats))
    with b.when(~is_empty), each_entry(source) as entry, ExitStack() as loops:
        place = [loops.enter_context(b.for_(first, first + count)) for first, count in zip(entry.dims, repeats)]
        coordinates = []
        for axis, table in enumerate(tables):
            start, *strides = terms[axis * (rank + 1) : (axis + 1) * (rank + 1)]
            position = sum((number * stride for number, stride in zip(place, strides)), start)
            coordinates.append(position if table is None else table[position].to_index())
        with b.when(reduce(Value.__and__, (x.within(size) for x, size in zip(coordinates, sizes)))):
            entries.add(coordinates, entry.value)
    with entries.finished(sizes, encoding.dim_order, is_sorted=False) as unsorted:
        result = convert(lowering, op, unsorted, encoding)
    return [result]


@handles("sparsa.concatenate")
def _concatenate(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """The sources have the levels of the result."""
    b, sources, (axis,) = lowering.b, _inputs(lowering, op), detail_of(op)
    encoding, sizes = _result(lowering, op)
    level = encoding.dim_order.index(axis)
    if level == 0 and has_slabs(sources[0].encoding, encoding):
        return [joined([Slab(source, b.constant(0), source.sizes[axis]) for source in sources], encoding, sizes)]
    writer = _writer(lowering, op, sum((source.values.length for source in sources), b.constant(1)).to_float())
    walks, offset = [], b.constant(0)
    for source in sources:
        walks.append(Walk(source, list(map(Choice.whole, source.sizes)), partial(_shifted, {axis: offset}), writer))
        offset += source.sizes[axis]
    in_turns(walks, level)
    return [writer.finish()]


@handles("sparsa.reshape")
def _reshape(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    """Source and result are in row-major order, which reshaping keeps."""
    b, (source,), detail = lowering.b, _inputs(lowering, op), detail_of(op)
    if types.encoding_of(op.results[0].type) is None:
        sizes = lowering.sizes(op.operands[-1])
        return [Storage(row_major(len(sizes)), sizes, (b.realloc(b.share(source.values), source.values.length),))]
    writer = _writer(lowering, op, (source.values.length + 1).to_float())
    cells = math.prod((size.to_float() for size in source.sizes), start=b.constant(1).to_float())
    divisors = [Divisor(size, cells) for size in writer.sizes]

    def relocate(at: Coordinates) -> Coordinates:
        placed, old, new = {}, range(0), range(0)
        for old_count, new_count in zip(detail[::2], detail[1::2]):
            old, new = range(old.stop, old.stop + old_count), range(new.stop, new.stop + new_count)
            if all(dim in at for dim in old):
                rest = linearize([at[dim] for dim in old], [source.sizes[dim] for dim in old], b.constant(0))
                assert isinstance(rest, Value)
                for dim in reversed(new[1:]):
                    rest, placed[dim] = divisors[dim].divide(rest)
                placed.update(dict.fromkeys(new[:1], rest))
        return placed

    Walk(source, list(map(Choice.whole, source.sizes)), relocate, writer).run()
    return [writer.finish()]


@handles("sparsa.shift")
def _shift(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    source, listed = _inputs(lowering, op)
    writer = _writer(lowering, op, (source.values.length + 1).to_float())
    offsets = [listed.values[dim].to_index() for dim in range(len(source.sizes))]
    Walk(source, list(map(Choice.whole, source.sizes)), partial(_shifted, dict(enumerate(offsets))), writer).run()
    return [writer.finish()]


@handles("sparsa.diagonal")
def _diagonal(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    (source,) = _inputs(lowering, op)
    writer = _writer(lowering, op, (source.values.length + 1).to_float())
    Walk(source, [Choice.whole(source.sizes[0])], lambda at: {0: at[0], 1: at[0]} if at else {}, writer).run()
    return [writer.finish()]


@handles("sparsa.lookup")
def _lookup(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, (source, fill, *indices), sizes = lowering.b, _inputs(lowering, op), lowering.sizes(op.operands[-1])
    count = indices[0].values.length
    values = b.alloc(source.values.element_type, count)
    with b.for_(0, count) as number:
        coordinates = [wrapped(own.values[number], size) for own, size in zip(indices, source.sizes)]
        span = b.constant(0), b.constant(1)
        for depth, level in enumerate(source.encoding.levels):
            span = search(source, depth, span, level.coordinate(coordinates))
        is_stored = span[0] < span[1]
        values[number] = b.select(is_stored, source.values[b.select(is_stored, span[0], 0)], fill.values[0])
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
