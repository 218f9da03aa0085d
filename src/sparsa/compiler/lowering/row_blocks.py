"""Lowers `by_rows`: a loop that runs its region on views of a block of rows, and copies each result into place."""

from collections.abc import Sequence

from xdsl.ir import Operation

from sparsa.compiler.lowering.function import FunctionLowering, Lowered, handles
from sparsa.emit.rearrange.copying import copy_range, sharing
from sparsa.emit.rearrange.slabs import Slab
from sparsa.emit.storage import Storage, product
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.array_ops import detail_of
from sparsa.ir.value import Value
from sparsa.planner.block_sizes import rows_in_a_block


def _rows_of(source: Storage, first: Value, end: Value) -> tuple[Storage, list[Value]]:
    """A view of these rows, and the position buffers that it needs of its own."""
    b, layout, sizes = source.b, layout_of(source.encoding), (end - first, *source.sizes[1:])
    buffers, own, spans = list(source.buffers), [], Slab(source, first, end - first).spans()
    for number, level in list(enumerate(source.encoding.levels))[1:]:
        parents, (first, end) = spans[number - 1 : number + 1]
        if level.type.has_positions:
            field, count = layout.positions[number], parents[1] - parents[0] + 1
            own.append(b.alloc(buffers[field].element_type, count))
            with b.for_(0, count) as parent:
                own[-1][parent] = buffers[field][parents[0] + parent] - first.from_index(own[-1].element_type)
            buffers[field] = own[-1]
        if not level.type.full:
            field = layout.coordinates[number][0]
            buffers[field] = _part(source.buffers[field], first, end, layout.fields[field].stride)
    return Storage(source.encoding, sizes, (*buffers[:-1], _part(source.values, first, end))), own


def _part(buffer: Value, first: Value, end: Value, stride: int = 1) -> Value:
    """An empty part starts at the buffer's start, where one element can always be read."""
    b, length = buffer.b, (end - first) * stride
    return b.reshape(b.window(buffer, b.select(first < end, first * stride, 0), length), [length], (None,))


@handles("sparsa.by_rows")
def _by_rows(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, block, sizes = lowering.b, op.regions[0].block, lowering.sizes(op.operands[-1])
    inputs = list(zip(map(lowering.borrow, op.operands[:-1]), detail_of(op)))
    result, width = lowering.new_dense(sizes, types.element_of(op.results[0].type)), product(b, sizes[1:])
    entries = sum((x.values.length for x, is_cut in inputs if is_cut and not x.encoding.is_dense), b.constant(0))
    whole = sum((x.values.length for x, is_cut in inputs if not is_cut), b.constant(0))
    threads = b.call("sparsa.core.thread_count", (), [types.INDEX])[0]
    step = rows_in_a_block(sizes[0], entries, width, whole, threads)
    with b.for_(0, sizes[0], step) as first:
        end, own = (first + step).min(sizes[0]), []
        for argument, (source, is_cut) in zip(block.args, inputs):
            view, positions = _rows_of(source, first, end) if is_cut else (source, [])
            lowering.define(argument, view, is_owned=False)
            own += positions
        (part,) = lowering.lower_block(block)
        assert isinstance(part, Storage)
        cells = (end - first) * width
        with sharing(cells) as share:
            copy_range(share, part.values, (b.constant(0), cells), result.values, first * width)
        b.dealloc(part.values, *own)
    return [result]
