"""Fuses an all-parallel kernel into its one user, as MLIR's `--linalg-fuse-elementwise-ops` does.

T(i, j) = A(i, j) * B(i, j);  x(i) += T(i, j)    =>    x(i) += A(i, j) * B(i, j)
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.rewriter import Rewriter

from sparsa.backend.target import host
from sparsa.compiler.passes.rewriting import building_before, copy_ops, replace, values_of
from sparsa.ir import types
from sparsa.ir.affine import evaluate, loop_indices
from sparsa.ir.attributes import defining_op, integer_of, producer, terminator
from sparsa.ir.builder import Builder
from sparsa.ir.effects import effects_of
from sparsa.ir.generic import generic_properties
from sparsa.ir.structured import indexing_maps, inputs_and_outputs, iterator_types
from sparsa.ir.value import Value
from sparsa.mlir.passes.fold_constants import fold_constants
from sparsa.mlir.semantics.buffer_stores import is_stored_into
from sparsa.mlir.semantics.dense_values import has_semiring_ops, may_skip_zeros

_BLIND_TO_ZEROS = ("arith.addf", "arith.addi", "arith.ori", "arith.xori", "complex.add", "sparse_tensor.reduce")


def fuse_elementwise(module: ModuleOp) -> None:
    """Folds constant operands, and fuses until nothing more can be."""
    fold_constants(module)
    for op in [op for op in module.walk() if op.name == "linalg.generic"]:
        while (number := _fusable_input(op)) is not None:
            op = _fuse(op, number)


def private_producer(tensor: SSAValue) -> Operation | None:
    """The kernel that computes this tensor and nothing else, for one user. That user may absorb it."""
    kernel = producer(tensor, "linalg.generic")
    if kernel is None or len(kernel.results) != 1 or not tensor.has_one_use():
        return None
    return None if any(map(is_stored_into, kernel.operands)) else kernel


def _fusable_input(op: Operation) -> int | None:
    inputs, _ = inputs_and_outputs(op)
    return next((number for number in range(len(inputs)) if _can_fuse(op, number)), None)


def _read_operands(op: Operation) -> list[int]:
    """The inputs, and the output if the body reads it."""
    return [x.index for x in op.regions[0].block.args if x.uses or x.index < len(op.operands) - 1]


def _fused_maps(op: Operation, number: int, source: Operation) -> tuple[list[AffineMap], AffineMap]:
    """The maps of the fused kernel, and the source's loops in terms of `op`'s."""
    outer, inner = indexing_maps(op), indexing_maps(source)
    inverse = inner[-1].inverse_permutation()
    assert inverse is not None
    loops = inverse.compose(outer[number])
    return [*outer[:number], *(inner[x].compose(loops) for x in _read_operands(source)), *outer[number + 1 :]], loops


def _can_fuse(op: Operation, number: int) -> bool:
    source = private_producer(op.operands[number])
    if source is None or "reduction" in iterator_types(source) or effects_of(source):
        return False
    written = indexing_maps(source)[-1]
    is_permutation = written.is_projected_permutation() and len(written.results) == written.num_dims
    if not is_permutation or len(op.operands) + len(source.operands) > host().tuning.most_fused_operands:
        return False
    if not all(isinstance(x.type, TensorType) for x in inputs_and_outputs(op)[1]) or not _keeps_meaning(op, source):
        return False
    if any(x.name == "linalg.index" and x.parent_op() is not source for x in source.walk()):
        return False
    maps = _fused_maps(op, number, source)[0]
    measured = {x.position for indexing in maps for x in indexing.results if isinstance(x, AffineDimExpr)}
    return len(measured) == maps[-1].num_dims


def _keeps_meaning(op: Operation, source: Operation) -> bool:
    """The zeros of a dense intermediate become absent entries, which a product or a minimum would skip.

    And a body that takes in semiring ops is no longer made to meet its absent zeros.
    """
    has_sparse_input = any(types.encoding_of(x.type) for x in source.operands[:-1])
    plain = [kernel for kernel in (op, source) if not has_semiring_ops(kernel)]
    if len(plain) == 1 and not may_skip_zeros(plain[0]):
        return False
    if "reduction" not in iterator_types(op) or not has_sparse_input:
        return True
    return all(producer(x, *_BLIND_TO_ZEROS) for x in terminator(op.regions[0].block).operands)


def _fuse(op: Operation, number: int) -> Operation:
    source = defining_op(op.operands[number])
    (maps, loops), taken = _fused_maps(op, number, source), _read_operands(source)
    inner, outer = source.regions[0].block, op.regions[0].block
    operands = [*op.operands[:number], *(source.operands[x] for x in taken), *op.operands[number + 1 :]]
    arguments = [*outer.args[:number], *(inner.args[x] for x in taken), *outer.args[number + 1 :]]
    with building_before(op) as b:
        block = Block(arg_types=[x.type for x in arguments])
        mapping = dict[SSAValue, SSAValue](zip(arguments, block.args))
        with b.inside(block):
            mapping[outer.args[number]] = _copy_body(b, inner, loops, mapping)[0].ssa
            copy_ops(b, outer.ops, mapping)
        properties = generic_properties(len(operands) - len(op.results), maps, iterator_types(op))
        fused = b.op(op.name, values_of(b, operands), op.result_types, properties, [Region(block)], op.attributes)
    replace(op, b.results(fused))
    Rewriter.erase_op(source)
    return fused


def _copy_body(b: Builder, block: Block, loops: AffineMap, mapping: dict[SSAValue, SSAValue]) -> Sequence[Value]:
    *ops, last = block.ops
    for op in ops:
        if op.name == "linalg.index":
            subscript = loops.results[integer_of(op, "dim")]
            mapping[op.results[0]] = evaluate(b, subscript, loop_indices(b, subscript.used_dims())).ssa
        else:
            copy_ops(b, [op], mapping)
    return values_of(b, (mapping.get(x, x) for x in last.operands))
