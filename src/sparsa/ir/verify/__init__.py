"""Checks a module as MLIR's verifier does, so that nothing malformed reaches code generation."""

from collections.abc import Iterable

from xdsl.dialects.builtin import DenseArrayBase, ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl.dominance import DominanceInfo

from sparsa.ir.attributes import error_at
from sparsa.ir.definition import SEGMENTS, Definition, Effect, grouped
from sparsa.ir.property_kinds import kind_named, unfit_property
from sparsa.ir.registry import DEFINITIONS
from sparsa.ir.structured import MalformedOpError
from sparsa.ir.type_rules import CONSTRAINTS, derived
from sparsa.ir.verify import control, linalg, own_ops, scalars, shapes, sparse, vectors
from sparsa.ir.verify.checks import CHECKS, require

__all__ = ["control", "linalg", "own_ops", "scalars", "shapes", "sparse", "vectors", "verify"]

_UNTERMINATED = ("builtin.module", "scf.forall.in_parallel")


def verify(module: ModuleOp) -> None:
    """Raises `CompileError` at the first op that is wrong."""
    # An op's own check may look at other ops, so all must first have the form of their definitions.
    for stage in (_check_form, _check_meaning):
        for op in module.walk():
            try:
                stage(op)
            except MalformedOpError as error:
                raise error_at(op, f"'{op.name}' op {error}") from None
    _check_dominance(module.body, set())


def _check_meaning(op: Operation) -> None:
    for check in CHECKS.get(op.name, ()):
        check(op)


def check_form(op: Operation, definition: Definition) -> None:
    """The op has the properties, values, regions and successors that `definition` lists."""
    if cause := unfit_property(op, definition):
        raise MalformedOpError(cause)
    sizes = op.properties.get(SEGMENTS)
    is_list = isinstance(sizes, DenseArrayBase) and kind_named("list").admits(sizes)
    require(is_list == definition.has_segments, f"needs an array<i32> as '{SEGMENTS}'")
    operands = grouped(definition.operands, op.operand_types, sizes)
    results = grouped(definition.results, op.result_types)
    if operands is None or results is None:
        raise MalformedOpError(f"has the wrong number of {'operands' if operands is None else 'results'}")
    require(grouped(definition.regions, op.regions) is not None, "has the wrong number of regions")
    require(grouped(definition.successors, list(op.successors)) is not None, "has the wrong number of successors")
    known, entries = results | operands, definition.operands | definition.results
    for entry in sorted(entries.values(), key=lambda entry: entry.rule is not None):
        for type in known[entry.name]:
            if entry.kind and not CONSTRAINTS[entry.kind][1](type):
                raise MalformedOpError(f"needs '{entry.name}' to be {CONSTRAINTS[entry.kind][0]}, but it is {type}")
            if entry.rule and type != (expected := derived(entry.rule, known, op.properties)):
                raise MalformedOpError(f"needs '{entry.name}' to have the type {expected}, but it has {type}")


def _check_form(op: Operation) -> None:
    definition = DEFINITIONS[op.name]
    check_form(op, definition)
    require(definition.effect is not Effect.TERMINATES or op.next_op is None, "must be the last op of its block")
    for block in (block for region in op.regions for block in region.blocks if op.name not in _UNTERMINATED):
        ends = block.last_op is not None and DEFINITIONS[block.last_op.name].effect is Effect.TERMINATES
        require(ends, "has a block that does not end in a terminator, such as return or a yield")


def _defined_in(block: Block) -> Iterable[SSAValue]:
    return (*block.args, *(result for op in block.ops for result in op.results))


def _check_dominance(region: Region, visible: set[SSAValue]) -> None:
    dominance = DominanceInfo(region) if len(region.blocks) > 1 else None
    for block in region.blocks:
        above = [x for x in region.blocks if dominance.strictly_dominates(x, block)] if dominance else []
        inherited = [value for earlier in above for value in _defined_in(earlier)]
        visible.update(inherited, block.args)
        for op in block.ops:
            if not visible.issuperset(op.operands):
                raise error_at(op, f"'{op.name}' op uses a value whose definition does not dominate it")
            for inner in op.regions:
                _check_dominance(inner, set() if op.name in ("func.func", "builtin.module") else visible)
            visible.update(op.results)
        visible.difference_update(inherited, _defined_in(block))
