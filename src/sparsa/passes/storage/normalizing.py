"""Rewrites the kernels that the planner does not take into ones that it does.

generic outs(%memref)        =>   %t = generic outs(to_tensor %memref);  copy %t to %memref
C += A * B   (C sparse)      =>   T = A * B;  C = C + T
fill 1.0 into sparse         =>   generic { yield 1.0 }
for { expand ... compress }  =>   expand;  for { ... compress }
"""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import BlockArgument, Operation, Region
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.dialects import types
from sparsa.dialects.attributes import located
from sparsa.dialects.generic import empty, generic, semiring_region, size_of
from sparsa.dialects.value import Value
from sparsa.errors import CompileError
from sparsa.loops.body import Combiner, analyze
from sparsa.loops.kernel import is_empty, kernel_of
from sparsa.loops.presence import is_literal_zero
from sparsa.passes.rewriting import building_at, replace


def normalize_kernels(module: ModuleOp) -> None:
    """Leaves every `linalg.generic` with one result, on tensors and scalars."""
    for op in [op for op in module.walk() if op.name == "sparse_tensor.expand"]:
        _hoist_expansion(op)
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


def _identity(tensor: Value) -> AffineMap:
    return AffineMap.identity(len(types.shape_of(tensor.type)))


def _empty_like(tensor: Value) -> Value:
    return empty(tensor.b, tensor.type, lambda dim: size_of(tensor, dim))


def _fill_by_kernel(op: Operation) -> None:
    with building_at(InsertPoint.before(op), op) as b:
        value, target = (Value(b, operand) for operand in op.operands)
        result = generic([_empty_like(target)], [_identity(target)], lambda _: value)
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
    block = op.regions[0].block
    combiner = analyze(block, {}, block.args[-1]).combiner
    if combiner is None or (combiner.merge is None and combiner.identity is None):
        raise CompileError(located(op, "this reduction needs a sparse output that starts empty"))
    with building_at(InsertPoint.before(op), op) as b:
        initial = Value(b, op.operands[-1])
        op.operands[len(op.operands) - 1] = _empty_like(initial).ssa
    uses = set(op.results[0].uses)
    with building_at(InsertPoint.after(op), op) as b:
        initial, partial = Value(b, initial.ssa), Value(b, op.results[0])
        operands = (initial, partial, _empty_like(initial))
        total = generic(operands, [_identity(initial)] * 3, lambda x, y, _: _united(combiner, x, y))
    op.results[0].replace_uses_with_if(total.ssa, uses.__contains__)


def _united(combiner: Combiner, left: Value, right: Value) -> Value:
    b, name = left.b, combiner.merge
    if name is None:
        overlap = combiner.op.regions[0].clone()
    else:
        overlap = semiring_region(b, [left.type] * 2, lambda x, y: x.apply(name, y))
    properties = {"left_identity": b.unit, "right_identity": b.unit}
    return b.results(
        b.op("sparse_tensor.binary", (left, right), (left.type,), properties, [overlap, Region(), Region()])
    )[0]
