"""Rewrites the affine, index and ub dialects, and a few rare ops of others, with arith, loops and branches."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial, reduce

from xdsl.dialects.builtin import IntegerType, ModuleOp, TensorType
from xdsl.ir import Operation, Region, SSAValue
from xdsl.ir.affine import AffineConstraintKind as Relation

from sparsa.compiler.passes.rewriting import Rewrite, assign, inline, mixed, rewrite, values_of
from sparsa.ir import types
from sparsa.ir.affine import evaluate
from sparsa.ir.attributes import attribute, integer_of, integers_of, operand_groups, static_entries, terminator, text_of
from sparsa.ir.builder import Builder
from sparsa.ir.enums import atomic_op
from sparsa.ir.generic import empty
from sparsa.ir.literals import dense_attribute, literal_of
from sparsa.ir.type_rules import is_float
from sparsa.ir.value import Value
from sparsa.kernel.scalar_ops import identity_of

_INDEX_OPS = {
    **{name: f"{name}i" for name in "add sub mul divs divu ceildivs ceildivu floordivs rems remu".split()},
    **{name: f"{name}i" for name in "maxs maxu mins minu shl shrs shru and or xor".split()},
    **{"casts": "index_cast", "castu": "index_castui", "constant": "constant", "bool.constant": "constant"},
}


_COMPARISONS = {Relation.ge: Value.__ge__, Relation.le: Value.__le__, Relation.eq: Value.eq}


def lower_affine(module: ModuleOp) -> None:
    """Leaves none of those ops."""
    rewrite(module, _RULES)


def _applied(b: Builder, op: Operation, name: str, operands: Sequence[SSAValue]) -> list[Value]:
    indexing, values = attribute(op, name).data, values_of(b, operands)
    return [evaluate(b, x, values, values[indexing.num_dims :]) for x in indexing.results]


def _extreme(b: Builder, op: Operation) -> Sequence[Value]:
    return [reduce(Value.max if op.name == "affine.max" else Value.min, _applied(b, op, "map", op.operands))]


def _access(b: Builder, op: Operation) -> Sequence[Value]:
    indices = operand_groups(op)["indices"]
    operands = [*values_of(b, op.operands[: len(op.operands) - len(indices)]), *_applied(b, op, "map", indices)]
    return b.results(b.op(op.name.replace("affine", "memref"), operands, op.result_types))


def _for(b: Builder, op: Operation) -> Sequence[Value]:
    lower, upper, initial = operand_groups(op).values()
    start = reduce(Value.max, _applied(b, op, "lowerBoundMap", lower))
    end = reduce(Value.min, _applied(b, op, "upperBoundMap", upper))
    carried = [b.variable(x) for x in values_of(b, initial)]
    with b.for_(start, end, integer_of(op, "step")) as index:
        assign(carried, inline(b, op.regions[0].block, [index, *(x.get() for x in carried)]))
    return [x.get() for x in carried]


def _inlined(b: Builder, region: Region) -> Sequence[Value]:
    return inline(b, region.block, ()) if region.blocks else ()


def _if(b: Builder, op: Operation) -> Sequence[Value]:
    constraints, values, holds = attribute(op, "condition").data, values_of(b, op.operands), b.flag(True)
    for constraint in constraints.constraints:
        left, right = (evaluate(b, x, values, values[constraints.num_dims :]) for x in (constraint.lhs, constraint.rhs))
        holds &= _COMPARISONS[constraint.kind](left, right)
    return b.choose(holds, *(partial(_inlined, b, region) for region in op.regions))


def _switch(b: Builder, op: Operation) -> Sequence[Value]:
    """Finds the number of the region, and then halves the range of regions."""
    chosen = b.constant(0)
    for number, case in enumerate(attribute(op, "cases").get_values(), 1):
        chosen = b.select(Value(b, op.operands[0]).eq(case), number, chosen)

    def among(low: int, high: int) -> Sequence[Value]:
        if high == low + 1:
            return _inlined(b, op.regions[low])
        middle = (low + high) // 2
        return b.choose(chosen < middle, partial(among, low, middle), partial(among, middle, high))

    return among(0, len(op.regions))


def _forall(b: Builder, op: Operation) -> Sequence[Value]:
    groups, block, bounds = operand_groups(op), op.regions[0].block, []
    for name in ("LowerBound", "UpperBound", "Step"):
        bounds.append(mixed(b, static_entries(op, f"static{name}"), values_of(b, groups[f"dynamic{name}"])))
    outputs = [b.variable(x) for x in values_of(b, groups["outputs"])]
    inserts = [x for inner in terminator(block).regions[0].blocks for x in inner.ops]
    targets = [outputs[block.args.index(x.operands[1]) - len(bounds[0])] for x in inserts]
    with ExitStack() as loops:
        indices = [loops.enter_context(b.for_(*loop)) for loop in zip(*bounds)]
        inline(b, block, [*indices, *(x.get() for x in outputs)])
        for insert, output in zip(inserts, targets):
            part, _, *rest = values_of(b, insert.operands)
            output.set(b.value("tensor.insert_slice", [part, output.get(), *rest], output.type, insert.properties))
    return [x.get() for x in outputs]


def _unsigned_for(b: Builder, op: Operation) -> Sequence[Value] | None:
    """With their top bits flipped, unsigned numbers compare as signed ones."""
    if "unsignedCmp" not in op.properties:
        return None
    start, end, step, *initial = values_of(b, op.operands)
    carried, top = [b.variable(x) for x in initial], 1 << 63
    with b.for_(start.to_index() ^ top, end.to_index() ^ top, step.to_index()) as index:
        counter = (index ^ top).from_index(start.type)
        assign(carried, inline(b, op.regions[0].block, [counter, *(x.get() for x in carried)]))
    return [x.get() for x in carried]


def _parallel(b: Builder, op: Operation) -> Sequence[Value]:
    operands, bounds = op.operands, []
    for side, extreme in (("lower", Value.max), ("upper", Value.min)):
        indexing, values = attribute(op, f"{side}BoundsMap").data, iter(_applied(b, op, f"{side}BoundsMap", operands))
        counts = literal_of(attribute(op, f"{side}BoundsGroups")).elements()
        bounds.append([reduce(extreme, itertools.islice(values, count)) for count in counts])
        operands = operands[indexing.num_dims + indexing.num_symbols :]
    names = [atomic_op(kind) or "" for kind in integers_of(op, "reductions")]
    totals = [b.variable(identity_of(name, type), type) for name, type in zip(names, op.result_types)]
    with ExitStack() as loops:
        indices = [loops.enter_context(b.for_(*loop)) for loop in zip(*bounds, integers_of(op, "steps"))]
        for total, name, term in zip(totals, names, inline(b, op.regions[0].block, indices)):
            total.set(total.get().apply(name, term))
    return [x.get() for x in totals]


def _inner_sizes(b: Builder, op: Operation, count: int) -> list[Value]:
    """The basis, with a stand-in for its first size, which is only a hint."""
    basis = mixed(b, static_entries(op, "static_basis"), values_of(b, operand_groups(op)["dynamic_basis"]))
    return [b.constant(1), *basis[len(basis) + 1 - count :]]


def _linearize(b: Builder, op: Operation) -> Sequence[Value]:
    indices = values_of(b, operand_groups(op)["multi_index"])
    pairs = zip(indices, _inner_sizes(b, op, len(indices)))
    return [reduce(lambda total, pair: total * pair[1] + pair[0], pairs, b.constant(0))]


def _delinearize(b: Builder, op: Operation) -> Sequence[Value]:
    rest, indices = Value(b, op.operands[0]), []
    for size in reversed(_inner_sizes(b, op, len(op.results))[1:]):
        quotient = rest.apply("arith.floordivsi", size)
        rest, indices = quotient, [rest - quotient * size, *indices]
    return [rest, *indices]


def _index_op(b: Builder, op: Operation) -> Sequence[Value]:
    name = "arith." + _INDEX_OPS[op.name.removeprefix("index.")]
    return [b.value(name, values_of(b, op.operands), op.results[0].type, op.properties)]


def _compare(b: Builder, op: Operation) -> Sequence[Value]:
    left, right = values_of(b, op.operands)
    return [left.compare(text_of(op, "pred"), right)]


def _poison(b: Builder, op: Operation) -> Sequence[Value] | None:
    type = op.results[0].type
    if isinstance(type, TensorType):
        return [empty(b, type, lambda _: b.constant(0))]
    if type.name == "vector":
        return [b.value("arith.constant", (), type, {"value": dense_attribute(type, 0)})]
    return [b.constant(0, type)] if types.is_integer(type) or types.is_complex(type) or is_float(type) else None


def _change_of_sign(b: Builder, op: Operation) -> Sequence[Value] | None:
    """StableHLO's lowering casts tensors of unsigned integers to signless ones and back in this way."""
    listed = (*op.operand_types, *op.result_types)
    if (len(op.operands), len(op.results)) != (1, 1) or not all(isinstance(x, TensorType) for x in listed):
        return None
    if not all(isinstance(types.element_of(x), IntegerType) for x in listed):
        return None
    forms = {(types.shape_of(x), types.encoding_of(x), types.bit_width(types.element_of(x))) for x in listed}
    return [b.value("tensor.bitcast", values_of(b, op.operands), listed[1])] if len(forms) == 1 else None


_RULES: dict[str, Rewrite] = {
    **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), _extreme),
    **dict.fromkeys(("affine.load", "affine.store"), _access),
    **{f"index.{name}": _index_op for name in _INDEX_OPS},
    "affine.for": _for,
    "affine.if": _if,
    "affine.parallel": _parallel,
    "affine.linearize_index": _linearize,
    "affine.delinearize_index": _delinearize,
    "scf.for": _unsigned_for,
    "index.cmp": _compare,
    "index.sizeof": lambda b, _: [b.constant(64)],
    "scf.forall": _forall,
    "scf.index_switch": _switch,
    "ub.poison": _poison,
    "builtin.unrealized_conversion_cast": _change_of_sign,
}
