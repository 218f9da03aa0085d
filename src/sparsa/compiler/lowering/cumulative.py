"""Lowers `scan`: each cell of a dense tensor is combined with the result of the cell before it along an axis."""

from collections.abc import Sequence

from xdsl.ir import Operation

from sparsa.compiler.lowering.function import FunctionLowering, Lowered, handles
from sparsa.emit.storage import product
from sparsa.ir.array_ops import detail_of


@handles("sparsa.scan")
def _scan(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, block, (axis,) = lowering.b, op.regions[0].block, detail_of(op)
    result = lowering.take_writable(op.operands[0], op)
    stride, slab = product(b, result.sizes[axis + 1 :]), product(b, result.sizes[axis:])
    with b.for_(0, result.values.length, slab.max(1)) as start, b.for_(start + stride, start + slab) as cell:
        result.values[cell] = lowering.yielded(block, (result.values[cell - stride], result.values[cell]))
    return [result]
