"""Rewrites the kernels that the planner does not take into ones that it does.

generic outs(%memref)        =>   %t = generic outs(to_tensor %memref);  copy %t to %memref
C += A * B   (C sparse)      =>   T = A * B;  C = C + T
fill 1.0 into sparse         =>   generic { yield 1.0 }
for { expand ... compress }  =>   expand;  for { ... compress }
for { insert;  load }        =>   for { insert };  load
"""

from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import BlockArgument, Operation
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.compiler.passes.accumulating import accumulate_apart
from sparsa.compiler.passes.rewriting import building_before, replace
from sparsa.ir import types
from sparsa.ir.attributes import error_at, terminator
from sparsa.ir.generic import empty_like, generic, if_nonzero
from sparsa.ir.value import Value
from sparsa.kernel.kernel import is_empty
from sparsa.kernel.scalar_ops import is_literal_zero

_GROWING = ("tensor.insert", "sparse_tensor.compress", "scf.for", "scf.yield")


def normalize_kernels(module: ModuleOp) -> None:
    """Leaves every `linalg.generic` with one result, on tensors and scalars."""
    for op in [op for op in module.walk() if op.name == "sparse_tensor.expand"]:
        _hoist_expansion(op)
    for op in [op for op in module.walk() if op.name == "sparse_tensor.load"]:
        _sink_load(op)
    for op in [op for op in module.walk() if op.name in ("linalg.generic", "linalg.fill")]:
        is_sparse = types.has_sparse_level(op.operands[-1].type)
        if op.name == "linalg.fill":
            if is_sparse and not is_literal_zero(op.operands[0]):
                _fill_by_kernel(op)
            continue
        if len(terminator(op.regions[0].block).operands) != 1:
            raise error_at(op, "a kernel with several outputs that depend on each other is not supported")
        if any(isinstance(type, MemRefType) for type in op.operand_types):
            _on_tensors(op)
        elif is_sparse and not is_empty(op.operands[-1]) and op.regions[0].block.args[-1].uses:
            accumulate_apart(op)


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
        op.set_operands([tensor])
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
        op.set_operands([loop.results[use.index]])
        Rewriter.insert_op(op, InsertPoint.after(loop))


def _fill_by_kernel(op: Operation) -> None:
    with building_before(op) as b:
        value, target = (Value(b, operand) for operand in op.operands)
        identity = AffineMap.identity(len(types.shape_of(target.type)))
        result = generic([empty_like(target)], [identity], lambda _: if_nonzero(value))
    replace(op, [result])


def _on_tensors(op: Operation) -> None:
    with building_before(op) as b:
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
