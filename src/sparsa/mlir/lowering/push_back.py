"""Lowers `push_back`, which grows a program's own buffer."""

from collections.abc import Callable, Sequence

from xdsl.ir import Operation

from sparsa.compiler.lowering.function import FunctionLowering, handles
from sparsa.compiler.lowering.values import Lowered
from sparsa.errors import ShapeError
from sparsa.ir.value import Value
from sparsa.mlir.lowering.memrefs import resized


def emit_push_back(op: Operation, operands: Sequence[Value], resize: Callable[[Value, Value], Value]) -> list[Value]:
    """Doubles the buffer's capacity until the data fits. `resize` reallocates it."""
    size, given, value, *repeats = operands
    b, count = size.b, repeats[0] if repeats else size.b.constant(1)
    buffer, needed = b.variable(given), size + count
    b.require(size.within(given.length + 1) & count.within(1 << 61), ShapeError, "the size or count is out of range")
    if "inbounds" in op.properties:
        b.require(needed <= given.length, ShapeError, "the buffer has no room, although 'inbounds' says that it has")
    else:
        with b.when(needed > given.length):
            capacity = b.variable(given.length.max(1))
            with b.while_(lambda: capacity.get() < needed):
                capacity.set(capacity.get() * 2)
            buffer.set(resize(given, capacity.get()))
    if repeats:
        b.fill(b.window(buffer.get(), size, count), value)
    else:
        buffer.get()[size] = value
    return [buffer.get(), needed]


@handles("sparse_tensor.push_back")
def _push_back(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    operands, buffer = lowering.scalars(op.operands), lowering.take_any(op.operands[1], op)
    assert isinstance(buffer, Value)
    return emit_push_back(op, [operands[0], buffer, *operands[2:]], resized)
