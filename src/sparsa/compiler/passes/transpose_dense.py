"""Gives a kernel a second form on transposed copies of its dense operands, taken where the sizes make it pay.

Y = X @ A   (A sparse)    =>    Y = if entries(A) are many:  copy(copy(X)ᵀ @ A)ᵀ  else:  X @ A
"""

import math
from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from sparsa.backend.target import Target
from sparsa.compiler.passes.rewriting import rewrite, values_of
from sparsa.compiler.passes.stage_conversions import copy_as, encoded, hints_of, positions_of
from sparsa.configuration import Options
from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.generic import empty_like, size_of
from sparsa.ir.value import Value
from sparsa.kernel.kernel import Kernel, is_empty, kernel_of
from sparsa.planner.dense_layouts import Transposition, choose_transposition


def transpose_dense(module: ModuleOp, options: Options, target: Target) -> None:
    """Adds the second form to each kernel for which the planner finds one."""

    def rule(b: Builder, op: Operation) -> Sequence[Value] | None:
        kernel = kernel_of(op)
        transposition = choose_transposition(kernel, options, target)
        if transposition is None:
            return None
        return b.choose(
            _pays(b, kernel, transposition, target.tuning.shortest_transposed),
            lambda: [_transposed(b, op, kernel, transposition)],
            lambda: [_on(b, op, values_of(b, op.operands))],
        )

    rewrite(module, {"linalg.generic": rule})


def _pays(b: Builder, kernel: Kernel, transposition: Transposition, shortest: int) -> Value:
    tensors = values_of(b, (access.tensor for access in kernel.accesses))
    extent = size_of(tensors[transposition.extent.operand], transposition.extent.dim)
    entries = b.value("sparse_tensor.number_of_entries", (tensors[transposition.driver],), types.INDEX)
    copied = sum(
        math.prod(size_of(tensors[number], dim).to_float() for dim in range(encoding.rank))  # pyright: ignore
        for number, encoding in transposition.encodings.items()
    )
    return (extent >= shortest) & (entries.to_float() * extent.to_float() >= copied)


def _transposed(b: Builder, op: Operation, kernel: Kernel, transposition: Transposition) -> Value:
    operands, hints = values_of(b, op.operands), hints_of(op)
    for number, encoding in transposition.encodings.items():
        tensor = Value(b, kernel.accesses[number].tensor)
        type = encoded(tensor.type, encoding)
        if number < len(kernel.inputs):
            copy = copy_as(tensor, type, hints)
            for position in positions_of(kernel, number):
                operands[position] = copy
        elif is_empty(tensor.ssa):
            operands[-1] = empty_like(tensor, type)
        else:
            operands[-1] = copy_as(tensor, type, hints)
    result = _on(b, op, operands)
    return result if result.type == op.results[0].type else copy_as(result, op.results[0].type, hints)


def _on(b: Builder, op: Operation, operands: Sequence[Value]) -> Value:
    """The same kernel on these operands."""
    return b.value(op.name, operands, operands[-1].type, op.properties, [op.regions[0].clone()], op.attributes)
