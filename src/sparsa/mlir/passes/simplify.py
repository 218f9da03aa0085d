"""`--canonicalize` and `--cse`: folds that change no result, and the removal of repeated and unused ops."""

import operator
from collections import ChainMap
from collections.abc import Callable, Hashable, Sequence

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.compiler.passes.rewriting import Rewrite, inline, remove_dead, rewrite, values_of
from sparsa.ir import types
from sparsa.ir.attributes import attribute, constant_of, integer_of, producer, text_of
from sparsa.ir.builder import Builder
from sparsa.ir.effects import effects_of
from sparsa.ir.enums import INTEGER_PREDICATES
from sparsa.ir.type_rules import is_float
from sparsa.ir.value import Value

# For each op: how to fold it, the right operand that changes nothing, and the one that is the result.
_INTEGER_OPS: dict[str, tuple[Callable[[int, int], int], int | None, int | None]] = {
    "arith.addi": (operator.add, 0, None),
    "arith.subi": (operator.sub, 0, None),
    "arith.muli": (operator.mul, 1, 0),
    "arith.andi": (operator.and_, -1, 0),
    "arith.ori": (operator.or_, 0, -1),
    "arith.xori": (operator.xor, 0, None),
    "arith.minsi": (min, None, None),
    "arith.maxsi": (max, None, None),
}
_FLOAT_OPS = {"arith.addf": operator.add, "arith.subf": operator.sub, "arith.mulf": operator.mul}
_CONSTANTS = ("arith.constant", "complex.constant")


def canonicalize(module: ModuleOp) -> None:
    """Folds until nothing changes, and leaves each function's constants once each, at its start."""
    while rewrite(module, _FOLDS):
        remove_dead(module)
    remove_dead(module)
    for function in [op for op in module.walk() if op.name == "func.func" and op.regions[0].blocks]:
        entry, seen = function.regions[0].blocks[0], {}
        for op in [op for op in function.walk() if op.name in _CONSTANTS]:
            if (first := seen.setdefault(_key(op), op)) is not op:
                Rewriter.replace_op(op, (), first.results)
        for op in reversed(seen.values()):
            op.detach()
            Rewriter.insert_op(op, InsertPoint.at_start(entry))


def fold_integers(root: Operation) -> None:
    """Folds integer arithmetic. In a kernel this shows in what is stored: `x + 0` is as sparse as `x`."""
    rewrite(root, dict.fromkeys(_INTEGER_OPS, _integer_arithmetic))


def eliminate_common(module: ModuleOp) -> None:
    """An op without effects or regions is replaced by an equal one earlier in its block or a block around it."""
    _share(module.body.block, ChainMap())
    remove_dead(module)


def _key(op: Operation) -> Hashable:
    return op.name, tuple(op.operands), op.result_types, *map(frozenset, (op.properties.items(), op.attributes.items()))


def _share(block: Block, known: ChainMap[Hashable, Operation]) -> None:
    for op in list(block.ops):
        for inner in (x for region in op.regions for x in region.blocks):
            _share(inner, ChainMap() if op.name in ("func.func", "builtin.module") else known.new_child())
        # Each tensor may be released or updated on its own.
        makes_tensor = any(isinstance(type, TensorType) for type in op.result_types) and op.name not in _CONSTANTS
        if op.regions or effects_of(op) or makes_tensor:
            continue
        if (first := known.setdefault(_key(op), op)) is not op:
            Rewriter.replace_op(op, (), first.results)


def _integer_arithmetic(b: Builder, op: Operation) -> Sequence[Value] | None:
    fold, neutral, absorbing = _INTEGER_OPS[op.name]
    operands, (left, right) = values_of(b, op.operands), map(constant_of, op.operands)
    if left is not None and right is not None:
        return [b.constant(fold(left, right), op.results[0].type)]
    if left is not None and op.name != "arith.subi":
        operands, right = operands[::-1], left
    if right is None or right not in (neutral, absorbing):
        return None
    return operands[:1] if right == neutral else operands[1:]


def _float_arithmetic(b: Builder, op: Operation) -> Sequence[Value] | None:
    (left, right), type = map(constant_of, op.operands), op.results[0].type
    result = None if left is None or right is None else _FLOAT_OPS[op.name](left, right)
    if result is not None and is_float(type) and abs(result) < 6e4:
        return [b.constant(result, type)]
    return values_of(b, op.operands[:1]) if op.name == "arith.mulf" and right == 1 else None


def _comparison(b: Builder, op: Operation) -> Sequence[Value] | None:
    (left, right), predicate = map(constant_of, op.operands), INTEGER_PREDICATES[integer_of(op, "predicate")]
    if left is None or right is None:
        return None
    if predicate.startswith("u"):
        left, right = (x % (1 << types.bit_width(op.operands[0].type)) for x in (left, right))
    return [b.flag(getattr(operator, predicate[-2:])(left, right))]


def _index_cast(b: Builder, op: Operation) -> Sequence[Value] | None:
    number = constant_of(op.operands[0])
    return None if number is None else [b.constant(number, op.results[0].type)]


def _select(b: Builder, op: Operation) -> Sequence[Value] | None:
    condition, (_, then, otherwise) = constant_of(op.operands[0]), op.operands
    return [Value(b, then if condition else otherwise)] if condition is not None or then is otherwise else None


def _if(b: Builder, op: Operation) -> Sequence[Value] | None:
    condition = constant_of(op.operands[0])
    region = op.regions[0 if condition else 1]
    return None if condition is None else inline(b, region.block, ()) if region.blocks else []


def _for(b: Builder, op: Operation) -> Sequence[Value] | None:
    start, end = map(constant_of, op.operands[:2])
    is_idle = start is not None and end is not None and start >= end and "unsignedCmp" not in op.properties
    return values_of(b, op.operands[3:]) if is_idle else None


def same_type_folds(b: Builder, op: Operation) -> Sequence[Value] | None:
    """A conversion between identical types is its operand."""
    return values_of(b, op.operands) if op.operand_types == op.result_types else None


def _reinterpret_map(b: Builder, op: Operation) -> Sequence[Value] | None:
    inner = producer(op.operands[0], op.name)
    return values_of(b, inner.operands) if inner and inner.operand_types == op.result_types else same_type_folds(b, op)


def _extent(b: Builder, op: Operation) -> Sequence[Value] | None:
    type, number = op.operands[0].type, constant_of(op.operands[1])
    if number is None or type.name.startswith("unranked"):
        return None
    shape, encoding = types.shape_of(type), types.encoding_of(type)
    if op.name == "sparse_tensor.lvl" and encoding is not None:
        shape = encoding.level_shape(shape)
    if not 0 <= number < len(shape):
        return None
    if (source := producer(op.operands[0], "tensor.empty")) and op.name == "tensor.dim" and shape[number] is None:
        return [Value(b, source.operands[shape[:number].count(None)])]
    return None if (extent := shape[number]) is None else [b.constant(extent)]


def _translation(b: Builder, op: Operation) -> Sequence[Value] | None:
    encoding, coordinates = attribute(op, "encoder").data, values_of(b, op.operands)
    if encoding.is_blocked:
        return None
    order = encoding.dim_order
    is_forward = text_of(op, "direction") == "dim_to_lvl"
    return [coordinates[order[x] if is_forward else order.index(x)] for x in range(len(order))]


def _specifier_field(b: Builder, op: Operation) -> Sequence[Value] | None:
    specifier = op.operands[0]
    while setter := producer(specifier, "sparse_tensor.storage_specifier.set"):
        if setter.properties == op.properties:
            return [Value(b, setter.operands[1])]
        specifier = setter.operands[0]
    return None


_FOLDS: dict[str, Rewrite] = {
    **dict.fromkeys(_INTEGER_OPS, _integer_arithmetic),
    **dict.fromkeys(_FLOAT_OPS, _float_arithmetic),
    **dict.fromkeys(("tensor.dim", "memref.dim", "sparse_tensor.lvl"), _extent),
    **dict.fromkeys(("sparse_tensor.convert", "tensor.cast", "memref.cast"), same_type_folds),
    "arith.cmpi": _comparison,
    "arith.index_cast": _index_cast,
    "arith.select": _select,
    "scf.if": _if,
    "scf.for": _for,
    "sparse_tensor.reinterpret_map": _reinterpret_map,
    "sparse_tensor.crd_translate": _translation,
    "sparse_tensor.storage_specifier.get": _specifier_field,
}
