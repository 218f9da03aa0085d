"""Starts a custom reduction into a dense tensor from its identity, as MLIR does.

MLIR keeps the running value in a register where the reduction loops are innermost, and then never reads
what the output held. Elements that no stored entry reaches keep their value.
"""

import itertools
from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from sparsa.compiler.passes.rewriting import building_before
from sparsa.ir.attributes import defining_op, terminator
from sparsa.ir.value import Value
from sparsa.kernel.kernel import Access, Kernel, kernel_of


def restart_reductions(module: ModuleOp) -> None:
    """Takes the kernels that the program spells out, before other passes add reductions of their own."""
    owners = dict.fromkeys(op.parent_op() for op in module.walk() if op.name == "sparse_tensor.reduce")
    for op in owners:
        if op is not None and op.name == "linalg.generic" and len(op.results) == 1:
            kernel = kernel_of(op)
            combiner = kernel.body.combiner
            if combiner and combiner.identity and kernel.output.encoding.is_dense and _reduces_innermost(kernel):
                _restart(op, kernel, combiner.identity)


def _loops_by_level(access: Access) -> list[list[int]]:
    return [access.subscripts[level.dim].variables for level in access.encoding.levels if not level.modulus]


def _mlir_order(kernel: Kernel, accesses: Sequence[Access]) -> list[int] | None:
    """The loops in the order of these operands' levels, parallel ones first where that leaves a choice."""
    after = {
        (inner, outer)
        for access in accesses
        for above, below in itertools.pairwise(_loops_by_level(access))
        for outer, inner in itertools.product(above, below)
        if inner != outer and outer < kernel.rank
    }
    order, waiting = [], sorted(range(kernel.rank), key=kernel.reductions.__contains__)
    while ready := [x for x in waiting if not any((x, outer) in after for outer in waiting)]:
        order.append(ready[0])
        waiting.remove(ready[0])
    return None if waiting else order


def _reduces_innermost(kernel: Kernel) -> bool:
    """MLIR follows the dense operands too, for as long as they agree with the sparse ones."""
    sparse = [x for x in kernel.inputs if x.is_sparse]
    choices = (kernel.accesses, kernel.inputs, [*sparse, kernel.output], sparse)
    order = next(filter(None, (_mlir_order(kernel, accesses) for accesses in choices)), [])
    return bool(kernel.reductions) and set(order[-len(kernel.reductions) :]) == set(kernel.reductions)


def _restart(op: Operation, kernel: Kernel, identity: SSAValue) -> None:
    reaches_all = all(
        level.type.full or set(x.subscripts[level.dim].variables) & set(kernel.reductions)
        for x in kernel.inputs
        for level in x.encoding.levels
    )
    source = identity.owner
    if op.is_ancestor(source) and not (isinstance(source, Operation) and source.name.endswith(".constant")):
        return
    with building_before(op) as b:
        if isinstance(source, Operation) and op.is_ancestor(source):
            identity = b.value(source.name, (), identity.type, source.properties).ssa
        if reaches_all:
            start = defining_op(b.fill(Value(b, op.operands[-1]), Value(b, identity))[0].ssa)
        else:
            start = op.clone()
            b.frames[-1].block.add_op(start)
            reduction = defining_op(terminator(start.regions[0].block).operands[0])
            terminator(reduction.regions[0].block).set_operands([identity])
    op.operands[-1] = start.results[0]
