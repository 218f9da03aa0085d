"""What an op reads, writes and aliases. Its definition says so, with an `Effect` and a `Role` for each operand."""

from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from sparsa.ir.definition import SEGMENTS, Effect, Role, grouped
from sparsa.ir.registry import DEFINITIONS
from sparsa.ir.structured import STRUCTURED, indexing_maps, inputs_and_outputs

LOOPS = (
    *("scf.for", "scf.while", "scf.parallel", "scf.forall", "affine.for"),
    *("sparse_tensor.foreach", "sparse_tensor.iterate", "sparse_tensor.coiterate"),
)


class BufferUse(NamedTuple):
    """What an op does with the buffers of one operand. `aliases` are the values that may share them."""

    reads: bool
    writes: bool
    aliases: tuple[SSAValue, ...] = ()


def effects_of(op: Operation) -> set[Effect]:
    """What the op and the ops inside it do besides computing results."""
    effect = DEFINITIONS[op.name].effect
    if effect is not Effect.OF_REGIONS:
        return {effect} - {Effect.NONE}
    if op.name.startswith("linalg.") and any(operand.type.name == "memref" for operand in op.operands):
        return {Effect.ANY}
    inner = [effects_of(x) for region in op.regions for block in region.blocks for x in block.ops]
    return set[Effect]().union(*inner) - {Effect.TERMINATES}


def ops_with(role: Role) -> frozenset[str]:
    """The names of the ops that have an operand in this role."""
    return frozenset(
        name for name, definition in DEFINITIONS.items() if f"!{role.name.lower()}" in definition.signature
    )


def role_of(op: Operation, number: int) -> Role:
    """The role of one operand."""
    fields = DEFINITIONS[op.name].operands
    groups = grouped(fields, range(len(op.operands)), op.properties.get(SEGMENTS))
    assert groups is not None
    return next(fields[name].role for name, numbers in groups.items() if number in numbers)


def buffer_use(op: Operation, number: int) -> BufferUse:
    """What the op does with one operand. It follows from the operand's role, except where regions decide."""
    results, parent = tuple(op.results), op.parent_op()
    # Initial values come last among the operands, one for each result.
    tied = number - (len(op.operands) - len(results))
    if op.name in STRUCTURED and number >= len(inputs_and_outputs(op)[0]):
        covers = indexing_maps(op)[number].is_projected_permutation()
        return BufferUse(bool(op.regions[0].block.args[number].uses) or not covers, True, results[tied : tied + 1])
    if op.name == "scf.while":
        return BufferUse(True, True, results)
    if op.name in LOOPS and tied >= 0:
        return BufferUse(True, True, (results[tied],))
    if op.name == "scf.yield" and parent is not None and parent.name not in LOOPS:
        return BufferUse(True, False, (parent.results[number],))
    if op.name == "bufferization.to_buffer":
        return BufferUse(True, "read_only" not in op.properties)
    role = role_of(op, number)
    if op.name == "sparse_tensor.disassemble":
        results = results[number - 1 : number]
    return BufferUse(role.reads, role.writes, results if role.aliases else ())
