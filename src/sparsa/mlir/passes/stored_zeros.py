"""Spells out in a kernel's body what MLIR's sparsifier takes for granted about stored and absent entries."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Region
from xdsl.rewriter import InsertPoint

from sparsa.compiler.passes.rewriting import building_at, building_before
from sparsa.ir import types
from sparsa.ir.attributes import producer, terminator
from sparsa.ir.generic import if_nonzero, semiring_region
from sparsa.ir.structured import iterator_types
from sparsa.ir.syntax.attribute_parser import number_in
from sparsa.ir.value import Value
from sparsa.kernel.kernel import is_empty
from sparsa.mlir.passes.simplify import fold_integers
from sparsa.mlir.semantics.dense_values import keep_dense_values
from sparsa.mlir.semantics.duplicates import sum_duplicates
from sparsa.mlir.semantics.tensor_places import check_tensor_places


def spell_out_zeros(module: ModuleOp) -> None:
    """Makes explicit what a kernel sees of stored and absent entries, and where it stores no zeros."""
    check_tensor_places(module)
    for op in [op for op in module.walk() if op.name == "linalg.generic" and len(op.results) == 1]:
        fold_integers(op)
        keep_dense_values(op)
        _use_explicit_values(op)
        sum_duplicates(op)
        if "reduction" not in iterator_types(op):
            _store_only_nonzeros(op)


def _use_explicit_values(op: Operation) -> None:
    """A kernel does not load the values of an input whose encoding says what they all are."""
    block = op.regions[0].block
    for argument, type in zip(block.args, op.operand_types[:-1]):
        encoding, uses = types.encoding_of(type), set(argument.uses)
        number = number_in(encoding.explicit_value) if encoding and encoding.explicit_value else None
        if number is None or not uses:
            continue
        with building_before(op) as b:
            value = b.constant(number, argument.type)
        with building_at(InsertPoint.at_start(block), op) as b:
            regions = [semiring_region(b, [argument.type], lambda _, value=value: value), Region()]
            known = b.op("sparse_tensor.unary", [Value(b, argument)], [argument.type], regions=regions)
        argument.replace_uses_with_if(known.results[0], uses.__contains__)


def _store_only_nonzeros(op: Operation) -> None:
    """A kernel without sparse inputs does not store the zeros that it computes."""
    last = terminator(op.regions[0].block)
    is_new_and_sparse = types.has_sparse_level(op.results[0].type) and is_empty(op.operands[-1])
    has_sparse_input = any(map(types.encoding_of, op.operand_types[:-1]))
    if is_new_and_sparse and not has_sparse_input and not producer(last.operands[0], "sparse_tensor.select"):
        with building_before(last) as b:
            last.operands[0] = if_nonzero(Value(b, last.operands[0])).ssa
