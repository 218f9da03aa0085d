"""Keeps a tensor with one value everywhere from being built or looped over, as MLIR's folders do.

T = dense<2.0>;  X = A * T     =>   X = A * 2.0
generic outs(X) { yield %c }   =>   fill %c into X
convert(fill %c)               =>   fill %c into empty
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp, ShapedType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from sparsa.compiler.passes.rewriting import remove_dead, rewrite, values_of
from sparsa.errors import ShapeError
from sparsa.ir import types
from sparsa.ir.attributes import attribute, constant_of, producer
from sparsa.ir.builder import Builder
from sparsa.ir.generic import empty_like, generic_properties, size_of
from sparsa.ir.literals import SplatAttr, literal_of
from sparsa.ir.scalar_table import Rule
from sparsa.ir.structured import indexing_maps, inputs_and_outputs, iterator_types
from sparsa.ir.value import Value
from sparsa.kernel.scalar_ops import is_arithmetic, is_literal_zero, rule_of
from sparsa.mlir.semantics.buffer_stores import is_stored_into

_RELABELLINGS = ("sparse_tensor.convert", "tensor.collapse_shape", "tensor.expand_shape", "tensor.extract_slice")


def fold_constants(module: ModuleOp) -> None:
    """Folds in the order of the text, so that what one kernel fills is folded into the next."""
    rules = {"tensor.splat": _splat, "tensor.generate": _generate, "linalg.fill": _fill, "linalg.generic": _kernel}
    rewrite(module, rules | dict.fromkeys(_RELABELLINGS, _relabelled))
    # A sparse tensor would be built even if it is only measured, or not used at all.
    for op in [op for op in module.walk() if op.name == "tensor.dim"]:
        while source := producer(op.operands[0], "linalg.fill"):
            op.operands[0] = source.operands[1]
    remove_dead(module, "linalg.fill", "arith.constant")


def _uniform_value(tensor: SSAValue) -> SSAValue | complex | None:
    """What the tensor holds everywhere, if that is known: a scalar of the program, or a number."""
    if is_stored_into(tensor):
        return None
    if source := producer(tensor, "linalg.fill"):
        return source.operands[0] if source.operands[0].type == types.element_of(tensor.type) else None
    if source := producer(tensor, "tensor.cast"):
        return _uniform_value(source.operands[0])
    if producer(tensor, "tensor.empty"):
        return 0
    literal = attribute(source, "value") if (source := producer(tensor, "arith.constant")) else None
    return literal_of(literal).values.item() if isinstance(literal, SplatAttr) else None


def _scalar(b: Builder, value: SSAValue | complex, tensor: SSAValue) -> Value:
    return Value(b, value) if isinstance(value, SSAValue) else b.constant(value, types.element_of(tensor.type))


def _is_zero(value: SSAValue) -> bool:
    """Whether a scalar is a zero constant of any type, or a cast of one."""
    op = value.owner
    if not isinstance(op, Operation):
        return False
    if op.name == "complex.constant":
        return all(part.value.data == 0 for part in attribute(op, "value"))
    keeps_zero = op.name == "complex.create" or (rule_of(op) is Rule.FOLLOWS_FIRST and len(op.operands) == 1)
    return all(map(_is_zero, op.operands)) if keeps_zero else is_literal_zero(value)


def _filled(value: Value, target: Value) -> Sequence[Value]:
    b = value.b
    if types.has_sparse_level(target.type) and _is_zero(value.ssa):
        return [empty_like(target)]
    return b.fill(target, value)


def _fill(b: Builder, op: Operation) -> Sequence[Value] | None:
    value, target = values_of(b, op.operands)
    is_hidden_zero = _is_zero(value.ssa) and not is_literal_zero(value.ssa)
    return [empty_like(target)] if is_hidden_zero and types.has_sparse_level(target.type) else None


def _splat(b: Builder, op: Operation) -> Sequence[Value]:
    value, *sizes = values_of(b, op.operands)
    return _filled(value, b.value("tensor.empty", sizes, op.results[0].type))


def _generate(b: Builder, op: Operation) -> Sequence[Value] | None:
    value = _invariant_result(b, op)
    if value is None:
        return None
    return _filled(value, b.value("tensor.empty", values_of(b, op.operands), op.results[0].type))


def _relabelled(b: Builder, op: Operation) -> Sequence[Value] | None:
    """An op whose sizes are checked as it runs stays."""
    source, type = op.operands[0], op.results[0].type
    shapes, value = (types.shape_of(source.type), types.shape_of(type)), _uniform_value(source)
    is_verified = shapes[0] == shapes[1] if op.name == "sparse_tensor.convert" else None not in shapes[0] + shapes[1]
    is_alike = types.element_of(source.type) == types.element_of(type) and types.encoding_of(source.type) is None
    if value is None or len(op.operands) > 1 or not is_verified or not is_alike:
        return None
    return _filled(_scalar(b, value, source), empty_like(Value(b, source), type))


def _invariant_result(b: Builder, op: Operation) -> Value | None:
    """What the op's body gives, if that is the same at every point. It is then computed before the op."""
    *body, last = op.regions[0].block.ops
    inner = {result for x in body for result in x.results}
    is_invariant = all(x in inner or not op.is_ancestor(x.owner) for user in (*body, last) for x in user.operands)
    if not is_invariant or not all(map(is_arithmetic, body)):
        return None
    for x in body:
        x.detach()
        b.frames[-1].block.add_op(x)
    return Value(b, last.operands[0])


def _kernel(b: Builder, op: Operation) -> Sequence[Value] | None:
    if len(inputs_and_outputs(op)[1]) != 1:
        return None
    for number in reversed(range(len(op.operands) - 1)):
        _fold_input(b, op, number)
    written = indexing_maps(op)[-1]
    is_whole = written.is_projected_permutation() and len(written.results) == written.num_dims
    if len(op.operands) > 1 or not op.results or not is_whole or (value := _invariant_result(b, op)) is None:
        return None
    return _filled(value, Value(b, op.operands[0]))


def _fold_input(b: Builder, op: Operation, number: int) -> None:
    """The body reads a scalar in place of the input, which stays only if a loop has no other extent."""
    tensor, block, maps = op.operands[number], op.regions[0].block, indexing_maps(op)
    if (value := _uniform_value(tensor) if isinstance(tensor.type, ShapedType) else tensor) is None:
        return
    # A sparse tensor stores no zeros that it is filled with, and a kernel can tell.
    if types.encoding_of(tensor.type) and not (constant_of(value) if isinstance(value, SSAValue) else value):
        return
    block.args[number].replace_all_uses_with(_scalar(b, value, tensor).ssa)
    others, own = [x for n, x in enumerate(op.operands) if n != number], maps.pop(number)
    extents = {
        subscript.position: (operand, dim)
        for operand, indexing in zip(others, maps)
        for dim, subscript in enumerate(indexing.results)
        if isinstance(subscript, AffineDimExpr)
    }
    is_static = not own.results or None not in (x for y in (tensor, *others) for x in _shape(y))
    if len(extents) < own.num_dims or not (is_static or all(isinstance(x, AffineDimExpr) for x in own.results)):
        return
    for dim, subscript in enumerate(() if is_static else own.results):
        assert isinstance(subscript, AffineDimExpr)
        operand, its_dim = extents[subscript.position]
        is_equal = size_of(Value(b, tensor), dim).eq(size_of(Value(b, operand), its_dim))
        b.require(is_equal, ShapeError, "the operands of a kernel differ in size")
    op.properties.update(generic_properties(len(others) - 1, maps, iterator_types(op)))
    op.set_operands(others)
    block.erase_arg(block.args[number])


def _shape(operand: SSAValue) -> types.StaticShape:
    return types.shape_of(operand.type) if isinstance(operand.type, ShapedType) else ()
