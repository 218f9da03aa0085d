"""Lowers the ops that make and measure tensors."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation

from sparsa.dialects import types
from sparsa.passes.storage.lowering import FunctionLowering, Lowered, Uniform, handles


@handles("tensor.empty")
def _empty(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, type, dynamic = lowering.b, op.results[0].type, map(lowering.scalar, op.operands)
    sizes = tuple(next(dynamic) if extent is None else b.constant(extent) for extent in types.shape_of(type))
    return [Uniform(sizes, b.constant(0, types.element_of(type)))]


@handles("linalg.fill")
def _fill(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    return [Uniform(lowering.sizes(op.operands[1]), lowering.scalar(op.operands[0]))]


@handles("tensor.dim")
def _dim(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    b, wanted = lowering.b, lowering.scalar(op.operands[1])
    size = b.constant(0)
    for dim, candidate in enumerate(lowering.sizes(op.operands[0])):
        size = b.select(wanted.eq(dim), candidate, size)
    return [size]
