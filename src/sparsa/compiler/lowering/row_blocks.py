"""Lowers `by_rows`: a loop that runs its region on views of a block of rows, and puts each result together.

while first < rows:
    end = the row at which the block has its share of the operands' entries
    parts = region(operands[first:end], totals)
    append each part to its result, or make it the next total
"""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from sparsa.compiler.lowering.function import FunctionLowering, Lowered, handles
from sparsa.emit.rearrange.slabs import Slab
from sparsa.emit.rearrange.stacking import Stack
from sparsa.emit.storage import Storage
from sparsa.formats.encoding import row_major
from sparsa.formats.layout import layout_of
from sparsa.formats.selectors import BlockRole
from sparsa.ir import types
from sparsa.ir.array_ops import detail_of
from sparsa.ir.value import Value
from sparsa.planner.block_sizes import BlockSizer


def _rows_of(source: Storage, first: Value, end: Value) -> tuple[Storage, list[Value]]:
    """A view of these rows, and the position buffers that it needs of its own."""
    b, layout, row_dim = source.b, layout_of(source.encoding), source.encoding.dim_order[0]
    sizes = tuple(end - first if dim == row_dim else size for dim, size in enumerate(source.sizes))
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


class _Total:
    """A dense result that each block replaces."""

    def __init__(self, initial: Storage) -> None:
        self._initial, self._values = initial, initial.b.variable(initial.values)

    def add(self, total: Storage) -> None:
        self._values.set(total.values)

    def finish(self) -> Storage:
        return Storage(self._initial.encoding, self._initial.sizes, (self._values.get(),))


def _result(lowering: FunctionLowering, op: Operation, operand: SSAValue, role: int) -> Stack | _Total:
    if role == BlockRole.REDUCED:
        return _Total(lowering.take(operand, op))
    sizes, type = lowering.sizes(operand), operand.type
    return Stack(lowering.b, types.encoding_of(type) or row_major(len(sizes)), sizes, types.element_of(type))


@handles("sparsa.by_rows")
def _by_rows(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, block, roles = lowering.b, op.regions[0].block, list(zip(op.operands, detail_of(op)))

    def borrowed(wanted: BlockRole) -> list[Storage]:
        return [lowering.borrow(operand) for operand, role in roles if role == wanted]

    cut, (widest,) = borrowed(BlockRole.CUT), borrowed(BlockRole.WIDEST_ROW)
    sizer = BlockSizer(cut, borrowed(BlockRole.WHOLE), borrowed(BlockRole.REDUCED), widest.values[0].to_index())
    results = [_result(lowering, op, x, role) for x, role in roles if role in (BlockRole.STACKED, BlockRole.REDUCED)]
    sources, totals = iter(cut), (result for result in results if isinstance(result, _Total))
    with sizer.each_block() as (first, end):
        own: list[Value] = []
        for argument, role in zip(block.args, (x for _, x in roles if x in (BlockRole.CUT, BlockRole.REDUCED))):
            view, positions = (
                _rows_of(next(sources), first, end) if role == BlockRole.CUT else (next(totals).finish(), [])
            )
            lowering.define(argument, view, is_owned=role == BlockRole.REDUCED)
            own += positions
        for result, part in zip(results, lowering.lower_block(block)):
            assert isinstance(part, Storage)
            result.add(part)
        made = [lowering.values[result] for inner in block.ops for result in inner.results]
        sizer.measure([x for x in made if isinstance(x, Storage)])
        b.dealloc(*own)
    return [result.finish() for result in results]
