"""Rounds a kernel's values as it stores them, where another kernel would do only that.

    S = generic(A) : f64;  R = truncf(S) : f32     =>    R = rounded_generic(A) : f32

A sum that is kept in double precision then takes no pass and no buffer of its own.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from sparsa.backend.target import Target
from sparsa.compiler.lowering.function import FunctionLowering, Lowered, handles
from sparsa.compiler.passes.rewriting import loops_of
from sparsa.configuration import Options
from sparsa.emit.checks import check_sizes
from sparsa.emit.nest import Nest
from sparsa.emit.sinks.store import build_in_place
from sparsa.ir import types
from sparsa.ir.attributes import producer
from sparsa.ir.registry import op_class
from sparsa.kernel.kernel import kernel_of
from sparsa.kernel.plan import Method
from sparsa.planner.lanes import is_lane_type
from sparsa.planner.planner import choose_plan

_ROUNDING = ["sparse_tensor.unary", "arith.truncf", "sparse_tensor.yield", "linalg.yield"]


def fuse_rounding(module: ModuleOp, options: Options, target: Target) -> None:
    """Fuses each kernel that only rounds into the one before it. Conversions must have been staged."""
    for op in [op for op in module.walk() if _only_rounds(op)]:
        source = op.operands[0]
        kernel = producer(source, "linalg.generic")
        has_one_reader = all(use.operation is op or use.operation.name == "tensor.dim" for use in source.uses)
        if kernel is None or not has_one_reader:
            continue
        if is_lane_type(types.element_of(op.results[0].type)) and _stores_finished_values(kernel, options, target):
            fused = op_class("sparsa.rounded_generic").create(
                operands=kernel.operands,
                result_types=op.result_types,
                properties=loops_of(kernel),
                attributes=kernel.attributes,
                regions=[kernel.detach_region(0)],
            )
            Rewriter.replace_op(kernel, fused)
            Rewriter.replace_op(op, [], fused.results)


def _only_rounds(op: Operation) -> bool:
    if op.name != "linalg.generic" or len(op.operands) != 2 or [x.name for x in op.regions[0].walk()] != _ROUNDING:
        return False
    kernel = kernel_of(op)
    source, result = kernel.accesses
    is_whole = [subscript.bare for subscript in result.subscripts if subscript.terms] == list(range(kernel.rank))
    is_alike = (source.encoding, source.subscripts, source.shape) == (result.encoding, result.subscripts, result.shape)
    return is_whole and is_alike and not source.is_sparse and kernel.body.previous is None


def _stores_finished_values(op: Operation, options: Options, target: Target) -> bool:
    """Whether the kernel starts from zeros, and never reads back what it has stored."""
    if not producer(op.operands[-1], "tensor.empty"):
        return False
    plan = choose_plan(kernel_of(op), options, target)
    is_private = plan.threads is not None and plan.threads.is_private
    return plan.output.method is Method.DENSE and plan.output.is_once and not is_private and plan.flat is None


@handles("sparsa.rounded_generic")
def _rounded_generic(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    kernel = kernel_of(op)
    plan = choose_plan(kernel, lowering.options, lowering.shared.target)
    lowering.shared.record(op, plan)
    inputs = [lowering.borrow(access.tensor) for access in kernel.inputs]
    nest = Nest(lowering.b, plan, inputs, lowering.sizes(kernel.output.tensor), lowering)
    check_sizes(nest)
    return [build_in_place(nest, lowering.b.constant(0, kernel.output.element), types.element_of(op.results[0].type))]
