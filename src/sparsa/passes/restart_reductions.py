"""Starts a custom reduction into a dense tensor from its identity, as MLIR does.

MLIR keeps the running value in a register where the reduction loops are innermost, and then never reads
what the output held. Elements that no stored entry reaches keep their value.
"""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from sparsa.dialects.control_flow import segments
from sparsa.dialects.generic import scalar_region
from sparsa.dialects.value import Value
from sparsa.loops.kernel import Kernel, kernel_of
from sparsa.passes.rewriting import building_at, terminator


def restart_reductions(module: ModuleOp) -> None:
    """Takes the kernels that the program spells out, before other passes add reductions of their own."""
    owners = dict.fromkeys(op.parent_op() for op in module.walk() if op.name == "sparse_tensor.reduce")
    for op in owners:
        if op is not None and op.name == "linalg.generic" and len(op.results) == 1:
            kernel = kernel_of(op)
            combiner = kernel.body.combiner
            if combiner and combiner.identity and kernel.output.encoding.is_dense and _reduces_innermost(kernel):
                _restart(op, kernel, combiner.identity)


def _levels(kernel: Kernel) -> list[list[tuple[bool, bool]]]:
    """For each level of each sparse input: whether a reduction runs over it, and whether it is dense."""
    return [
        [
            (bool({*x.subscripts[level.dim].variables} & {*kernel.reductions}), level.type.full)
            for level in x.encoding.levels
        ]
        for x in kernel.inputs
        if x.is_sparse
    ]


def _reduces_innermost(kernel: Kernel) -> bool:
    orders = [[is_reduced for is_reduced, _ in levels] for levels in _levels(kernel)]
    return bool(kernel.reductions) and all(order == sorted(order) for order in orders)


def _restart(op: Operation, kernel: Kernel, identity: SSAValue) -> None:
    reaches_all = all(is_reduced or is_dense for levels in _levels(kernel) for is_reduced, is_dense in levels)
    source = identity.owner
    if op.is_ancestor(source) and not (isinstance(source, Operation) and source.name.endswith(".constant")):
        return
    with building_at(InsertPoint.before(op), op) as b:
        if isinstance(source, Operation) and op.is_ancestor(source):
            identity = b.value(source.name, (), identity.type, source.properties).ssa
        if reaches_all:
            operands = (Value(b, identity), Value(b, op.operands[-1]))
            body = scalar_region(b, [identity.type] * 2, lambda value, _: value, "linalg.yield")
            start = b.op("linalg.fill", operands, op.result_types, segments(1, 1), [body])
        else:
            start = op.clone()
            b.frames[-1].block.add_op(start)
            reduction = terminator(start.regions[0].block).operands[0].owner
            assert isinstance(reduction, Operation)
            terminator(reduction.regions[0].block).operands = [identity]
    op.operands[len(op.operands) - 1] = start.results[0]
