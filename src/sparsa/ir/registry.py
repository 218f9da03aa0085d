"""Finds the definition and the class of an op by its MLIR name."""

from __future__ import annotations

from xdsl.ir import Operation

from sparsa.ir.definition import Definition, Effect
from sparsa.ir.ops import arrays, control, linalg, memory, native, scalars, sparse, tensors, vectors

DEFINITIONS: dict[str, Definition] = {
    definition.name: definition
    for table in (arrays, control, linalg, memory, native, scalars, sparse, tensors, vectors)
    for definition in table.OPS
}


def op_class(name: str) -> type[Operation]:
    """Its `create` takes operands and properties as in MLIR's generic form."""
    return DEFINITIONS[name].op_class


def effects_of(op: Operation) -> set[Effect]:
    """What the op and the ops inside it do besides computing results."""
    effect = DEFINITIONS[op.name].effect
    if effect is not Effect.OF_REGIONS:
        return {effect} - {Effect.NONE}
    if op.name.startswith("linalg.") and any(operand.type.name == "memref" for operand in op.operands):
        return {Effect.ANY}
    inner = [effects_of(x) for region in op.regions for block in region.blocks for x in block.ops]
    return set[Effect]().union(*inner) - {Effect.TERMINATES}
