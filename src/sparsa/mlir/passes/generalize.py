"""Turns named linalg ops, and elementwise ops on tensors, into `linalg.generic`."""

import math
from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation
from xdsl.ir.affine import AffineMap

from sparsa.compiler.passes.rewriting import Rewrite, rewrite, values_of
from sparsa.ir import types
from sparsa.ir.attributes import integer_of
from sparsa.ir.builder import Builder
from sparsa.ir.generic import converted, empty, empty_like, generic, generic_properties, size_of
from sparsa.ir.scalar_table import SCALAR_OPS
from sparsa.ir.structured import (
    STRUCTURED,
    cast,
    implied_region,
    indexing_maps,
    inputs_and_outputs,
    iterator_types,
    projection,
)
from sparsa.ir.value import Value
from sparsa.mlir.passes.tensor_buffers import buffer_of

_NAMED = STRUCTURED - {"linalg.generic"}
_ELEMENTWISE = [x for x in SCALAR_OPS if not x.startswith("complex.") and x != "arith.constant"]


def generalize(module: ModuleOp, keeps_fills: bool = False, only: Callable[[Operation], bool] = lambda _: True) -> None:
    """Rewrites each softmax, and the other named ops that `only` picks.

    With `keeps_fills`, a fill stays one, and only its cast moves out.
    """
    rules: dict[str, Rewrite] = dict.fromkeys(_NAMED, lambda b, op: _generalized(b, op) if only(op) else None)
    rules["linalg.softmax"] = _softmax
    rewrite(module, rules | ({"linalg.fill": _plain_fill} if keeps_fills else {}))


def elementwise_to_linalg(module: ModuleOp) -> None:
    """`arith.addf %a, %b : tensor<...>` becomes a kernel that adds scalars."""
    rewrite(module, dict.fromkeys(_ELEMENTWISE, _mapped))


def _generalized(b: Builder, op: Operation) -> Sequence[Value]:
    properties = generic_properties(len(inputs_and_outputs(op)[0]), indexing_maps(op), iterator_types(op))
    operands, regions = values_of(b, op.operands), [op.detach_region(0)]
    return b.results(b.op("linalg.generic", operands, op.result_types, properties, regions, op.attributes))


def _plain_fill(b: Builder, op: Operation) -> None:
    argument, element = op.regions[0].block.args
    if argument.type != element.type:
        op.operands[0] = cast(Value(b, op.operands[0]), element.type).ssa
        op.detach_region(0).drop_all_references()
        op.add_region(implied_region(op))


def _softmax(b: Builder, op: Operation) -> Sequence[Value]:
    """`exp(x - max(x)) / sum(exp(x - max(x)))`. The zeros of a sparse input count, so all of it is dense."""
    source, output = values_of(b, op.operands)
    element, shape, axis = source.element_type, types.shape_of(source.type), integer_of(op, "dimension")
    dense = types.tensor(element, shape)
    scores = converted(source, None) if op.results else b.value("bufferization.to_tensor", [source], dense)
    kept = [dim for dim in range(len(shape)) if dim != axis]
    whole, part = AffineMap.identity(len(shape)), projection(len(shape), kept)

    def reduced(tensor: Value, name: str, initial: float) -> Value:
        totals = empty(b, types.tensor(element, tuple(shape[x] for x in kept)), lambda x: size_of(scores, kept[x]))
        totals = generic([totals], [AffineMap.identity(len(kept))], lambda _: b.constant(initial, element))
        return generic([tensor, totals], [whole, part], lambda x, total: total.apply(name, x))

    peaks, maps = reduced(scores, "arith.maxnumf", -math.inf), [whole, part, whole]
    weights = generic(
        [scores, peaks, empty_like(scores)], maps, lambda x, peak, _: b.value("math.exp", [x - peak], element)
    )
    operands = [weights, reduced(weights, "arith.addf", 0.0), empty_like(scores)]
    result = generic(operands, maps, lambda x, total, _: x.apply("arith.divf", total))
    if not op.results:
        b.op("memref.copy", [buffer_of(result), output])
        return []
    if types.shape_of(output.type) != shape:
        result = b.value("tensor.cast", [result], types.tensor(element, types.shape_of(output.type)))
    return [converted(result, types.encoding_of(output.type))]


def _mapped(b: Builder, op: Operation) -> Sequence[Value] | None:
    if not isinstance(op.results[0].type, TensorType):
        return None
    operands = values_of(b, op.operands)
    if operands[0].type == types.I1:
        chosen = b.variable(operands[2])
        with b.when(operands[0]):
            chosen.set(operands[1])
        return [chosen.get()]
    maps = [AffineMap.identity(len(types.shape_of(operands[0].type)))] * (len(operands) + 1)
    elements = [types.element_of(type) for type in op.result_types]

    def kernel(number: int) -> Value:
        output = empty_like(operands[0], op.results[number].type)
        return generic(
            [*operands, output], maps, lambda *x: b.results(b.op(op.name, x[:-1], elements, op.properties))[number]
        )

    return [kernel(number) for number in range(len(op.results))]
