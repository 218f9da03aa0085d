"""Rewrites a reduction into a sparse tensor that has entries.

C += A * B   =>   T = A * B;  C = C + T
"""

from xdsl.ir import Operation, Region, Use
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint

from sparsa.compiler.passes.rewriting import building_at, building_before, replace, values_of
from sparsa.ir import types
from sparsa.ir.attributes import error_at
from sparsa.ir.generic import empty_like, generic, generic_properties, semiring_region
from sparsa.ir.scalar_table import SCALAR_OPS, Rule
from sparsa.ir.structured import indexing_maps, iterator_types
from sparsa.ir.value import Value
from sparsa.kernel.body import Accumulation, analyze
from sparsa.kernel.kernel import kernel_of
from sparsa.kernel.scalar_ops import addition_of, identity_of


def accumulate_apart(op: Operation) -> None:
    """Splits the kernel in two. Without a reduction, the planner reads the initial value like any other input."""
    if not kernel_of(op).reductions:
        return
    op = _with_pattern_as_input(op)
    block = op.regions[0].block
    combiner = analyze(block, {}, block.args[-1]).combiner
    if combiner is None or (combiner.merge is None and combiner.identity is None):
        cause = "a reduction into a sparse tensor with entries must use the running value once, in an associative op"
        raise error_at(op, cause)
    with building_before(op) as b:
        initial = Value(b, op.operands[-1])
        op.operands[-1] = empty_like(initial).ssa
    if combiner.identity is None and combiner.merge != addition_of(initial.element_type):
        _start_from_identity(combiner)
    uses = set(op.results[0].uses)
    with building_at(InsertPoint.after(op), op) as b:
        initial, partial = Value(b, initial.ssa), Value(b, op.results[0])
        operands = (initial, partial, empty_like(initial))
        identity = AffineMap.identity(len(types.shape_of(initial.type)))
        total = generic(operands, [identity] * 3, lambda x, y, _: _united(combiner, x, y))
    op.results[0].replace_uses_with_if(total.ssa, uses.__contains__)


def _asks_only_for_presence(use: Use) -> bool:
    """Whether a `unary` or `binary` takes the value, and none of its cases looks at it."""
    op = use.operation
    if op.name not in ("sparse_tensor.unary", "sparse_tensor.binary"):
        return False
    cases = [(op.regions[0], use.index), *([(op.regions[1 + use.index], 0)] if len(op.operands) == 2 else [])]
    is_passed_on = ("left_identity", "right_identity")[use.index] in op.properties
    return not is_passed_on and not any(region.blocks and region.block.args[n].uses for region, n in cases)


def _with_pattern_as_input(op: Operation) -> Operation:
    """A body that asks where its output has entries, as a sampled product in place does, asks an input instead."""
    block, maps = op.regions[0].block, indexing_maps(op)
    output = block.args[-1]
    if not any(map(_asks_only_for_presence, output.uses)):
        return op
    output.replace_uses_with_if(block.insert_arg(output.type, output.index), _asks_only_for_presence)
    with building_before(op) as b:
        operands = values_of(b, [*op.operands, op.operands[-1]])
        properties = generic_properties(len(op.operands), [*maps, maps[-1]], iterator_types(op))
        wider = b.op(op.name, operands, op.result_types, properties, [op.detach_region(0)], op.attributes)
    replace(op, b.results(wider))
    return wider


def _start_from_identity(combiner: Accumulation) -> None:
    """An entry of an empty output starts as zero, which a product or a minimum would take for a term."""
    op, name = combiner.op, combiner.merge
    assert name is not None
    with building_before(op) as b:
        x, y = values_of(b, op.operands)
        region = semiring_region(b, [x.type] * 2, lambda x, y: x.apply(name, y))
        operands = (x, y, b.constant(identity_of(name, x.type), x.type))
        reduction = b.op("sparse_tensor.reduce", operands, [x.type], regions=[region])
    replace(op, b.results(reduction))


def _united(combiner: Accumulation, initial: Value, partial: Value) -> Value:
    """Where there is no initial entry, a plain op meets a zero and a custom reduction nothing."""
    b, name = initial.b, combiner.merge
    properties, alone = {"left_identity": b.unit}, Region()
    if combiner.identity is not None or name is None:
        overlap, properties["right_identity"] = combiner.op.regions[0].clone(), b.unit
    else:
        overlap = semiring_region(b, [initial.type] * 2, lambda x, y: x.apply(name, y))
        if SCALAR_OPS[name].rule is not Rule.INTERSECTS:
            alone = semiring_region(b, [initial.type], lambda y: y.apply(name, 0))
    regions = [overlap, Region(), alone]
    return b.value("sparse_tensor.binary", (initial, partial), initial.type, properties, regions)
