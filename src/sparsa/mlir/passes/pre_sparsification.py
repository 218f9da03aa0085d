"""The rewrites that MLIR makes before it sparsifies. Each shows in what is stored, or in the work that is done."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from sparsa.compiler.passes.rewriting import (
    building_before,
    copy_ops,
    is_dead,
    remove_dead,
    rewrite,
    values_of,
)
from sparsa.ir import types
from sparsa.ir.attributes import attribute, producer, terminator
from sparsa.ir.builder import Builder
from sparsa.ir.generic import converted, empty_like, generic
from sparsa.ir.literals import is_literal, literal_of
from sparsa.ir.structured import indexing_maps
from sparsa.ir.value import Value
from sparsa.kernel.kernel import is_empty
from sparsa.kernel.scalar_ops import is_literal_zero
from sparsa.mlir.passes.fold_constants import fold_constants
from sparsa.mlir.passes.fuse_elementwise import private_producer
from sparsa.mlir.passes.stored_zeros import spell_out_zeros

_SUMS, _PRODUCTS = ("arith.addf", "arith.addi"), ("arith.mulf", "arith.muli")


def pre_sparsification_rewrite(module: ModuleOp) -> None:
    """Applies these rewrites to a module whose kernels are all `linalg.generic`."""
    fold_constants(module)
    rewrite(module, {"tensor.cast": _cast_as_conversion, "linalg.generic": _invariant_zero})
    rewrite(module, {"sparse_tensor.convert": _convert_in_producer})
    rewrite(module, {"linalg.generic": _sample_inside_sum})
    remove_dead(module, "linalg.generic")
    spell_out_zeros(module)


def _is_zero(tensor: SSAValue) -> bool:
    if source := producer(tensor, "linalg.fill"):
        return is_literal_zero(source.operands[0])
    if source := producer(tensor, "bufferization.alloc_tensor"):
        return any(x.type == tensor.type and _is_zero(x) for x in source.operands)
    if source := producer(tensor, "linalg.generic"):
        written = terminator(source.regions[0].block).operands
        leaves_zeros = indexing_maps(source)[-1].is_projected_permutation() or is_empty(source.operands[-1])
        return len(written) == 1 and is_literal_zero(written[0]) and leaves_zeros
    value = attribute(source, "value") if (source := producer(tensor, "arith.constant")) else None
    return is_literal(value) and not literal_of(value).values.any()


def _starts_afresh(op: Operation) -> bool:
    """Whether the kernel's one output gives it nothing but a shape."""
    output = op.operands[-1]
    is_ignored = not op.regions[0].block.args[-1].uses and types.encoding_of(output.type) is None
    is_ignored &= indexing_maps(op)[-1].is_projected_permutation()
    return len(op.results) == 1 and (is_ignored or (is_empty(output) and not producer(output, "linalg.fill")))


def _cast_as_conversion(b: Builder, op: Operation) -> Sequence[Value] | None:
    source, result = Value(b, op.operands[0]), op.results[0].type
    before, after = types.encoding_of(source.type), types.encoding_of(result)
    if before == after or not isinstance(source.type, TensorType) or not isinstance(result, TensorType):
        return None
    sliced = producer(source.ssa, "tensor.extract_slice")
    if sliced and types.shape_of(source.type) == types.shape_of(result):
        return [b.value(sliced.name, values_of(b, sliced.operands), result, sliced.properties)]
    encoded = converted(source, after)
    return [encoded if encoded.type == result else b.value("tensor.cast", [encoded], result)]


def _invariant_zero(b: Builder, op: Operation) -> Sequence[Value] | None:
    """A kernel that writes zeros into an empty sparse tensor leaves it empty."""
    if len(op.results) != 1 or not types.has_sparse_level(op.results[0].type):
        return None
    return [Value(b, op.operands[-1])] if is_empty(op.operands[-1]) and _is_zero(op.results[0]) else None


def _convert_in_producer(b: Builder, op: Operation) -> Sequence[Value] | None:
    """T = kernel(...); U = convert T   =>   U = kernel(...)"""
    source, result = op.operands[0], op.results[0].type
    kernel = private_producer(source)
    if kernel is None or not _starts_afresh(kernel) or op.attributes:
        return None
    assert isinstance(result, TensorType) and isinstance(source.type, TensorType)
    is_alike = (result.shape, result.element_type) == (source.type.shape, source.type.element_type)
    if not is_alike or (kernel.regions[0].block.args[-1].uses and not types.has_sparse_level(op.results[0].type)):
        return None
    with building_before(kernel) as before:
        kernel.operands[-1] = empty_like(Value(before, kernel.operands[-1]), result).ssa
    return [Value(b, Rewriter.replace_value_with_new_type(source, result))]


def _is_product(value: SSAValue, kernel: Operation) -> bool:
    block = kernel.regions[0].block
    if not kernel.is_ancestor(value.owner):
        return True
    if factors := producer(value, *_PRODUCTS):
        return all(_is_product(x, kernel) for x in factors.operands)
    return value in block.args[:-1]


def _term_of_sum(kernel: Operation) -> SSAValue | None:
    """The product, if the body adds one of its inputs to its output."""
    block = kernel.regions[0].block
    total = producer(terminator(block).operands[0], *_SUMS)
    terms = [x for x in total.operands if x is not block.args[-1]] if total else []
    return terms[0] if len(terms) == 1 and _is_product(terms[0], kernel) else None


def _sample_inside_sum(b: Builder, op: Operation) -> Sequence[Value] | None:
    """T(i, j) = sum(A(i, k) * B(k, j));  X = S * T   =>   X(i, j) = sum(S(i, j) * A(i, k) * B(k, j))"""
    block, maps = op.regions[0].block, indexing_maps(op)
    if len(op.operands) != 3 or not _starts_afresh(op) or any(x != x.identity(x.num_dims) for x in maps):
        return None
    product = producer(terminator(block).operands[0], *_PRODUCTS)
    if product is None or set(product.operands) != set(block.args[:2]):
        return None
    sample, dense = op.operands[:2]
    if not types.has_sparse_level(sample.type):
        sample, dense = dense, sample
    source = private_producer(dense)
    if source is None or not types.has_sparse_level(sample.type):
        return None
    term = _term_of_sum(source)
    if term is None or not _is_zero(source.operands[-1]) or is_dead(op):
        return None
    inner = source.regions[0].block

    def body(*arguments: Value) -> Value:
        *inputs, weight, total = arguments
        mapping = dict[SSAValue, SSAValue](zip(inner.args, (x.ssa for x in (*inputs, total))))
        copy_ops(b, [x for x in inner.ops if x.name in _PRODUCTS], mapping)
        return total + Value(b, mapping.get(term, term)) * weight

    if types.has_sparse_level(op.results[0].type) or source.operands[-1].type != op.results[0].type:
        output = op.operands[-1]
        if not is_empty(output):
            return None
    else:
        output = source.operands[-1]
    inner_maps = indexing_maps(source)
    return [generic(values_of(b, [*source.operands[:-1], sample, output]), [*inner_maps, inner_maps[-1]], body)]
