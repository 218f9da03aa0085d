"""Fuses `topk` into the kernel that makes its source, and lowers the two as one.

    P = generic(X, X);  R = topk(P, k)     =>    R = ranked_generic(X, X, k)

Where that kernel does not finish one fiber after another, an identity kernel takes its place.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.backend.target import Target
from sparsa.compiler.lowering.function import FunctionLowering, Lowered, handles
from sparsa.compiler.passes.rewriting import building_at, loops_of
from sparsa.compiler.passes.stage_conversions import stage_conversions
from sparsa.configuration import Options
from sparsa.emit.checks import check_sizes
from sparsa.emit.nest import Nest
from sparsa.emit.parallel.private_buffers import build_by_appending
from sparsa.emit.sinks.rank import open_rank
from sparsa.ir import types
from sparsa.ir.array_ops import detail_of
from sparsa.ir.generic import generic
from sparsa.ir.registry import op_class
from sparsa.ir.value import Value
from sparsa.kernel.kernel import kernel_of
from sparsa.kernel.plan import Method, Plan
from sparsa.planner.output import OutputPlanner
from sparsa.planner.planner import choose_plan


def _ranked_plan(op: Operation, options: Options, target: Target) -> Plan:
    kernel = kernel_of(op)
    # Ranking drops entries, so the result cannot share an operand's pattern.
    plan = choose_plan(replace(kernel, body=replace(kernel.body, is_exact=False)), options, target)
    # Threads cut the outermost loop, and a fiber must be ranked whole.
    return plan if _fiber_depth(plan, options) else replace(plan, threads=None)


def _fiber_depth(plan: Plan, options: Options) -> int:
    """How many loops it takes to know the fiber. A blocked dimension takes two, and one of size 1 may take none."""
    return OutputPlanner(plan.space, options, plan.tuning).ordered_depths(plan.space.levels[-1][:-1], plan.order)[-1]


def _goes_by_fiber(op: Operation, options: Options, target: Target) -> bool:
    if op.name != "linalg.generic" or not op.results[0].has_one_use():
        return False
    output, rank = _ranked_plan(op, options, target).output, len(types.shape_of(op.results[0].type))
    return (output.method, output.ordered_levels) in ((Method.APPEND, rank), (Method.EXPAND, rank - 1))


def _own_attributes(op: Operation) -> dict[str, Attribute]:
    """All but the hints, for which the kernel's hold."""
    return {name: value for name, value in op.attributes.items() if not name.startswith("sparsa.")}


def fuse_ranking(module: ModuleOp, options: Options, target: Target) -> None:
    """Replaces each `topk` and the kernel before it by a `ranked_generic`."""
    rankings = [op for op in module.walk() if op.name == "sparsa.topk"]
    if rankings:
        stage_conversions(module, options, target)
    for op in rankings:
        source, k, empty = op.operands
        producer = source.owner
        if not isinstance(producer, Operation) or not _goes_by_fiber(producer, options, target):
            with building_at(InsertPoint.before(op), op) as b:
                maps = [AffineMap.identity(len(types.shape_of(source.type)))] * 2
                producer = generic((Value(b, source), Value(b, empty)), maps, lambda x, _: x, op.attributes).ssa.owner
        assert isinstance(producer, Operation)
        fused = op_class("sparsa.ranked_generic").create(
            operands=[*producer.operands, k, empty],
            result_types=op.result_types,
            properties={**loops_of(producer), **op.properties},
            attributes={**producer.attributes, **_own_attributes(op)},
            regions=[producer.detach_region(0)],
        )
        Rewriter.replace_op(op, fused)
        Rewriter.erase_op(producer)


def _is_worse(keeps_largest: bool, is_unsigned: bool, x: Value, y: Value) -> Value:
    low, high = (x, y) if keeps_largest else (y, x)
    if not types.is_integer(x.type):
        return ~(low >= high) & low.eq(low)
    return low.within(high) if is_unsigned else low < high


@handles("sparsa.ranked_generic")
def _ranked_generic(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    plan = _ranked_plan(op, lowering.options, lowering.shared.target)
    lowering.shared.record(op, plan)
    inputs = [lowering.borrow(access.tensor) for access in plan.space.kernel.inputs]
    nest = Nest(lowering.b, plan, inputs, lowering.sizes(op.operands[-1]), lowering)
    check_sizes(nest)
    k = lowering.borrow(op.operands[-2]).values[0].to_index()
    is_worse = partial(_is_worse, *map(bool, detail_of(op)))
    return [build_by_appending(nest, partial(open_rank, k, is_worse, _fiber_depth(plan, lowering.options)))]
