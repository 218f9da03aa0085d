"""Finds the definition and the class of an op by its MLIR name."""

from xdsl.ir import Operation

from sparsa.ir.definition import Definition
from sparsa.ir.ops import arrays, control, linalg, memory, native, scalars, sparse, tensors, vectors

DEFINITIONS: dict[str, Definition] = {
    definition.name: definition
    for table in (arrays, control, linalg, memory, native, scalars, sparse, tensors, vectors)
    for definition in table.OPS
}


def op_class(name: str) -> type[Operation]:
    """The op's class, whose `create` takes operands and properties as in MLIR's generic form."""
    return DEFINITIONS[name].op_class
