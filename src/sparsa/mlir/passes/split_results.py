"""Leaves each `linalg.generic` with one output."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from sparsa.compiler.passes.rewriting import copy_ops, inline, replace, rewrite, values_of
from sparsa.emit.iterate.walking import each_index
from sparsa.errors import ShapeError
from sparsa.ir import types
from sparsa.ir.affine import evaluate
from sparsa.ir.attributes import error_at, integer_of, terminator
from sparsa.ir.builder import Builder
from sparsa.ir.effects import effects_of
from sparsa.ir.generic import converted, generic, size_of, sizes_of
from sparsa.ir.structured import indexing_maps, inputs_and_outputs, iterator_types
from sparsa.ir.value import Value
from sparsa.mlir.semantics.dense_values import has_semiring_ops


def split_results(module: ModuleOp) -> None:
    """Splits each kernel. Results that depend on each other, as a maximum and its position do, get plain loops."""
    rewrite(module, {"linalg.generic": _split})


def _needed(op: Operation, root: SSAValue) -> tuple[list[Operation], set[SSAValue]]:
    """The ops of the body that `root` depends on, and the values that they use."""
    used, ops = {root}, []
    for inner in reversed(list(op.regions[0].block.ops)):
        if used.intersection(inner.results):
            ops.insert(0, inner)
            used.update(x for nested in inner.walk() for x in nested.operands)
    return ops, used


def _split(b: Builder, op: Operation) -> Sequence[Value] | None:
    if len(inputs_and_outputs(op)[1]) == 1:
        return None
    if not op.results:
        return _as_loops(b, op)
    block, maps, first = op.regions[0].block, indexing_maps(op), len(op.operands) - len(op.results)
    roots = terminator(block).operands
    reads_others = any(
        _needed(op, x)[1] & (set(block.args[first:]) - {own}) for x, own in zip(roots, block.args[first:])
    )
    if effects_of(op) or (reads_others and "reduction" in iterator_types(op)):
        return _as_loops(b, op)

    def kernel(own: int, root: SSAValue) -> Value:
        ops, used = _needed(op, root)
        kept = [x for x in range(len(maps)) if x != own and (x < first or block.args[x] in used)] + [own]

        def body(*arguments: Value) -> Value:
            mapping = {block.args[x]: argument.ssa for x, argument in zip(kept, arguments)}
            copy_ops(b, ops, copies := dict[SSAValue, SSAValue](mapping.items()))
            return Value(b, copies.get(root, root))

        return generic([Value(b, op.operands[x]) for x in kept], [maps[x] for x in kept], body)

    return [kernel(own, root) for own, root in enumerate(roots, first)]


def _as_loops(b: Builder, op: Operation) -> Sequence[Value]:
    block, maps = op.regions[0].block, indexing_maps(op)
    if has_semiring_ops(op):
        raise error_at(op, "semiring ops are not supported in a kernel whose results depend on each other")
    operands = [converted(x, None) if types.encoding_of(x.type) else x for x in values_of(b, op.operands)]
    extents = {
        subscript.position: size_of(operand, dim)
        for operand, indexing in zip(operands, maps)
        for dim, subscript in enumerate(indexing.results)
        if isinstance(subscript, AffineDimExpr)
    }
    first = len(inputs_and_outputs(op)[0])
    outputs = [b.variable(x) for x in operands[first:]]
    with each_index([extents[loop] for loop in range(len(extents))]) as indices:
        for inner in [x for x in block.walk() if x.name == "linalg.index"]:
            replace(inner, [indices[integer_of(inner, "dim")]])
        places = [[evaluate(b, subscript, indices) for subscript in indexing.results] for indexing in maps]
        elements = map(_element, [*operands[:first], *(output.get() for output in outputs)], places)
        for output, place, value in zip(outputs, places[first:], inline(b, block, list(elements))):
            if op.results:
                output.set(b.value("tensor.insert", [value, output.get(), *place], output.type))
            else:
                b.op("memref.store", [value, output.get(), *place])
    return [converted(output.get(), types.encoding_of(type)) for output, type in zip(outputs, op.result_types)]


def _element(operand: Value, place: Sequence[Value]) -> Value:
    name = {"tensor": "tensor.extract", "memref": "memref.load"}.get(operand.type.name)
    for index, size in zip(place, sizes_of(operand) if place else ()):
        operand.b.require(index.within(size), ShapeError, "the operands of a kernel differ in size")
    return operand.b.value(name, [operand, *place], operand.element_type) if name else operand
