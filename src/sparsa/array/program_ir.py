"""Builds a `Program` as `linalg.generic` on tensors. Imported only when a kernel has to be compiled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute
from xdsl.ir.affine import AffineExpr, AffineMap

from sparsa.array import scalar_ir
from sparsa.array.kind import Kind
from sparsa.array.program import Program, Step
from sparsa.dialects import types
from sparsa.dialects.builder import Builder, function
from sparsa.dialects.generic import empty, generic, size_of
from sparsa.dialects.value import Value
from sparsa.formats.layout import layout_of
from sparsa.runtime.linker import Result

ENTRY = "kernel"


def tensor_type(kind: Kind) -> Attribute:
    return types.tensor(scalar_ir.element_type(kind.dtype), (None,) * kind.ndim, kind.stored)


def results_of(kind: Kind) -> tuple[Result, ...]:
    if kind.encoding is None:
        return (Result(kind.dtype.name, kind.ndim),)
    indices = [Result(field.dtype.name, 1) for field in layout_of(kind.encoding).fields]
    return (*[Result(None)] * kind.ndim, *indices, Result(kind.dtype.name, 1))


def build(program: Program) -> tuple[ModuleOp, dict[str, tuple[Result, ...]]]:
    module = ModuleOp([])
    hints = {
        "hypersparse": any(kind.is_hypersparse for kind in program.inputs),
        "whole_blocks": program.whole_blocks,
        "narrow": program.narrow,
    }
    attributes = {f"sparsa.{name}": Builder.unit for name, holds in hints.items() if holds}
    with function(module, ENTRY, [tensor_type(kind) for kind in program.inputs], "sparsa.entry") as (b, arrays):
        for step in program.steps:
            arrays.append(_build_step(b, step, [arrays[number] for number in step.operands], attributes))
        b.op("func.return", arrays[-1:])
    return module, {ENTRY: results_of(program.steps[-1].result)}


def _build_step(b: Builder, step: Step, operands: Sequence[Value], hints: Mapping[str, Attribute]) -> Value:
    sources = {
        loop: (operand, dim)
        for operand, subscripts in zip(operands, step.subscripts)
        for dim, loop in enumerate(subscripts)
        if loop is not None
    }
    kept = step.subscripts[-1]
    maps = [
        AffineMap(
            len(sources), 0, tuple(AffineExpr.constant(0) if x is None else AffineExpr.dimension(x) for x in loops)
        )
        for loops in step.subscripts
    ]

    def size(dim: int) -> Value:
        loop = kept[dim]
        return b.constant(1) if loop is None else size_of(*sources[loop])

    def body(*arguments: Value) -> Value:
        term = scalar_ir.emit(step.body, arguments)
        return term if set(sources) <= set(kept) else scalar_ir.add(arguments[-1], term)

    return generic((*operands, empty(b, tensor_type(step.result), size)), maps, body, hints)
