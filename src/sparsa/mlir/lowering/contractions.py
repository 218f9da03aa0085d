"""Lowers the vector ops that reduce or multiply out, and `vector.mask` around an op."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from sparsa.compiler.lowering.function import FunctionLowering, handler_of, handles, unsupported
from sparsa.compiler.lowering.values import Lowered
from sparsa.emit.iterate.walking import each_index
from sparsa.ir import types
from sparsa.ir.attributes import attribute, static_entries, text_of
from sparsa.ir.structured import cast
from sparsa.ir.value import Value
from sparsa.kernel.scalar_ops import identity_of
from sparsa.mlir.lowering.vectors import extents, generated, mask_reader, reader

_CONTRACTIONS = ("vector.reduction", "vector.multi_reduction", "vector.contract", "vector.outerproduct")
_TAKING_MASKS = (*_CONTRACTIONS, "vector.transfer_read", "vector.transfer_write", "vector.gather")


def _subscripts(op: Operation) -> list[Sequence[int]]:
    """The loops that index each factor, and then the result."""
    if op.name == "vector.contract":
        return [[x.position for x in indexing.data.results] for indexing in attribute(op, "indexing_maps")]
    if op.name == "vector.outerproduct":
        loops = range(len(types.shape_of(op.results[0].type)))
        return [loops[:1], loops[1:], loops]
    loops = range(len(types.shape_of(op.operands[0].type)))
    reduced = static_entries(op, "reduction_dims") if op.name == "vector.multi_reduction" else loops
    return [loops, [loop for loop in loops if loop not in reduced]]


@handles(*_CONTRACTIONS)
def _contract(lowering: FunctionLowering, op: Operation, mask: SSAValue | None = None) -> Sequence[Lowered]:
    """Combines the products of the factors' elements, from the first to the last."""
    b, (*subscripts, kept), kind = lowering.b, _subscripts(op), text_of(op, "kind")
    element, initial = types.scalar_of(op.results[0].type), op.operands[len(subscripts) :]
    factors = [(reader(lowering, x), loops) for x, loops in zip(op.operands, subscripts)]
    sizes = {n: size for x, loops in zip(op.operands, subscripts) for n, size in zip(loops, extents(b, x.type))}
    reduced = sorted(sizes.keys() - set(kept))
    name = f"arith.{kind}{('i' if types.is_integer(element) else 'f') if len(kind) <= 3 else ''}"
    start = reader(lowering, initial[0]) if initial else lambda _: b.constant(identity_of(name, element), element)
    is_used = mask and mask_reader(lowering, op, mask, [sizes[n].constant for n in sorted(sizes)])

    def element_at(outer: Sequence[Value]) -> Value:
        total = b.variable(start(outer))
        with each_index([sizes[loop] for loop in reduced]) as inner:
            at = dict(zip([*kept, *reduced], [*outer, *inner]))
            with b.when(is_used([at[n] for n in sorted(at)]) if is_used else b.flag(True)):
                term = reduce(Value.__mul__, (cast(read([at[n] for n in loops]), element) for read, loops in factors))
                total.set(total.get().apply(name, term))
        return total.get()

    return generated(lowering, op, element_at)


@handles("vector.mask")
def _masked(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    (mask, *passed), block = op.operands, op.regions[0].block
    inner: Any = block.first_op
    if inner.name in _TAKING_MASKS:
        handler: Any = handler_of(inner)
        results = handler(lowering, inner, mask)
    else:
        results = list[Any](lowering.lower_block(block))
    if not passed:
        return results
    if not isinstance(type := passed[0].type, VectorType) or types.shape_of(type) != types.shape_of(mask.type):
        raise unsupported(op, "with a passthru value of another shape than its mask")
    return [lowering.b.value("arith.select", [lowering.scalar(mask), *results, *lowering.scalars(passed)], type)]
