"""Rewrites the kernels that the planner does not take into ones that it does.

generic outs(%memref)        =>   %t = generic outs(to_tensor %memref);  copy %t to %memref
C += A * B   (C sparse)      =>   T = A * B;  C = C + T
fill 1.0 into sparse         =>   generic { yield 1.0 }
for { expand ... compress }  =>   expand;  for { ... compress }
for { insert;  load }        =>   for { insert };  load
"""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import BlockArgument, Operation, Region, Use
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.dialects import types
from sparsa.dialects.attributes import located
from sparsa.dialects.generic import empty, generic, if_nonzero, semiring_region, size_of
from sparsa.dialects.scalar_table import SCALAR_OPS, Rule
from sparsa.dialects.structured import generic_properties, indexing_maps, iterator_types
from sparsa.dialects.value import Value
from sparsa.errors import CompileError
from sparsa.loops.body import Combiner, analyze
from sparsa.loops.kernel import is_empty, kernel_of
from sparsa.loops.presence import is_literal_zero
from sparsa.loops.scalar_ops import addition_of, identity_of
from sparsa.passes.rewriting import building_at, replace, values_of

_GROWING = ("tensor.insert", "sparse_tensor.compress", "scf.for", "scf.yield")


def normalize_kernels(module: ModuleOp) -> None:
    """Leaves every `linalg.generic` with one result, on tensors and scalars."""
    for op in [op for op in module.walk() if op.name == "sparse_tensor.expand"]:
        _hoist_expansion(op)
    for op in [op for op in module.walk() if op.name == "sparse_tensor.load"]:
        _sink_load(op)
    for op in [op for op in module.walk() if op.name in ("linalg.generic", "linalg.fill")]:
        encoding = types.encoding_of(op.operands[-1].type)
        is_sparse = encoding is not None and not encoding.is_dense
        if op.name == "linalg.fill":
            if is_sparse and not is_literal_zero(op.operands[0]):
                _fill_by_kernel(op)
            continue
        terminator = op.regions[0].block.last_op
        if terminator is None or len(terminator.operands) != 1:
            raise CompileError(located(op, "a kernel with several outputs that depend on each other is not supported"))
        if any(isinstance(type, MemRefType) for type in op.operand_types):
            _on_tensors(op)
        elif is_sparse and not is_empty(op.operands[-1]) and op.regions[0].block.args[-1].uses:
            _accumulate_apart(op)


def _hoist_expansion(op: Operation) -> None:
    """Each `compress` clears the buffers, so one set serves a whole nest of loops."""
    tensor, users = op.operands[0], [use.operation for use in op.results[0].uses]
    if not any(user.name == "sparse_tensor.compress" and user.parent is op.parent for user in users):
        return
    while (outer := op.parent_op()) is not None and outer.name in ("scf.for", "scf.while", "scf.if"):
        # Only the size matters, which the tensor that enters the loop has too.
        if outer.is_ancestor(tensor.owner):
            same = [operand for operand in outer.operands if operand.type == tensor.type]
            if len(same) != 1 or not isinstance(tensor, BlockArgument):
                return
            (tensor,) = same
        op.operands = [tensor]
        op.detach()
        Rewriter.insert_op(op, InsertPoint.before(outer))


def _sink_load(op: Operation) -> None:
    """Finishing a tensor that the next iteration only adds to would cost all its entries each time."""
    loaded = op.results[0]
    while loaded.has_one_use() and (loop := op.parent_op()) is not None and loop.name == "scf.for":
        (use,), block = loaded.uses, loop.regions[0].block
        if use.operation is not block.last_op:
            return
        if any(x.operation.name not in _GROWING for x in block.args[1 + use.index].uses):
            return
        loaded.replace_all_uses_with(op.operands[0])
        op.detach()
        loop.results[use.index].replace_all_uses_with(loaded)
        op.operands = [loop.results[use.index]]
        Rewriter.insert_op(op, InsertPoint.after(loop))


def _identity(tensor: Value) -> AffineMap:
    return AffineMap.identity(len(types.shape_of(tensor.type)))


def _empty_like(tensor: Value) -> Value:
    return empty(tensor.b, tensor.type, lambda dim: size_of(tensor, dim))


def _fill_by_kernel(op: Operation) -> None:
    with building_at(InsertPoint.before(op), op) as b:
        value, target = (Value(b, operand) for operand in op.operands)
        result = generic([_empty_like(target)], [_identity(target)], lambda _: if_nonzero(value))
    replace(op, [result])


def _on_tensors(op: Operation) -> None:
    with building_at(InsertPoint.before(op), op) as b:
        given = [Value(b, operand) for operand in op.operands]
        operands = [
            b.value("bufferization.to_tensor", (x,), types.tensor(x.element_type, types.shape_of(x.type)))
            if isinstance(x.type, MemRefType)
            else x
            for x in given
        ]
        kernel = b.op(op.name, operands, [operands[-1].type], op.properties, [op.detach_region(0)], op.attributes)
        if not op.results:
            b.op("bufferization.materialize_in_destination", (*b.results(kernel), given[-1]), (), {"writable": b.unit})
    replace(op, b.results(kernel)[: len(op.results)])


def _accumulate_apart(op: Operation) -> None:
    """Without a reduction, the planner reads the initial value like any other input."""
    if not kernel_of(op).reductions:
        return
    op = _with_pattern_as_input(op)
    block = op.regions[0].block
    combiner = analyze(block, {}, block.args[-1]).combiner
    if combiner is None or (combiner.merge is None and combiner.identity is None):
        cause = "a reduction into a sparse tensor with entries must use the running value once, in an associative op"
        raise CompileError(located(op, cause))
    with building_at(InsertPoint.before(op), op) as b:
        initial = Value(b, op.operands[-1])
        op.operands[len(op.operands) - 1] = _empty_like(initial).ssa
    if combiner.identity is None and combiner.merge != addition_of(initial.element_type):
        _start_from_identity(combiner)
    uses = set(op.results[0].uses)
    with building_at(InsertPoint.after(op), op) as b:
        initial, partial = Value(b, initial.ssa), Value(b, op.results[0])
        operands = (initial, partial, _empty_like(initial))
        total = generic(operands, [_identity(initial)] * 3, lambda x, y, _: _united(combiner, x, y))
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
    with building_at(InsertPoint.before(op), op) as b:
        operands = values_of(b, [*op.operands, op.operands[-1]])
        properties = generic_properties(len(op.operands), [*maps, maps[-1]], iterator_types(op))
        wider = b.op(op.name, operands, op.result_types, properties, [op.detach_region(0)], op.attributes)
    replace(op, b.results(wider))
    return wider


def _start_from_identity(combiner: Combiner) -> None:
    """An entry of an empty output starts as zero, which a product or a minimum would take for a term."""
    op, name = combiner.op, combiner.merge
    assert name is not None
    with building_at(InsertPoint.before(op), op) as b:
        x, y = values_of(b, op.operands)
        region = semiring_region(b, [x.type] * 2, lambda x, y: x.apply(name, y))
        operands = (x, y, b.constant(identity_of(name, x.type), x.type))
        reduction = b.op("sparse_tensor.reduce", operands, [x.type], regions=[region])
    replace(op, b.results(reduction))


def _united(combiner: Combiner, initial: Value, partial: Value) -> Value:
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
    return b.results(b.op("sparse_tensor.binary", (initial, partial), (initial.type,), properties, regions))[0]
