"""Lowers `scan`: each cell of a dense tensor is combined with the result of the cell before it along an axis."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation

from sparsa.dialects.array_ops import detail_of
from sparsa.dialects.value import Value
from sparsa.loops.storage import product
from sparsa.passes.storage.lowering import FunctionLowering, Lowered, handles


@handles("sparsa.scan")
def _scan(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, block, (axis,) = lowering.b, op.regions[0].block, detail_of(op)
    result = lowering.take_writable(op.operands[0], op)
    stride, slab = product(b, result.sizes[axis + 1 :]), product(b, result.sizes[axis:])
    with b.for_(0, result.values.length, slab.max(1)) as start, b.for_(start + stride, start + slab) as cell:
        for argument, value in zip(block.args, (result.values[cell - stride], result.values[cell])):
            lowering.define(argument, value, is_owned=False)
        (combined,) = lowering.lower_block(block)
        assert isinstance(combined, Value)
        result.values[cell] = combined
    return [result]
