"""What the ops of a scalar body mean for loops: where their results are present, and how reductions may be split."""

from typing import NamedTuple

from xdsl.ir import Attribute, Operation, SSAValue

from sparsa.ir import types
from sparsa.ir.attributes import constant_of
from sparsa.ir.scalar_table import SCALAR_OPS, Rule

ASSOCIATIVE = frozenset(name for name, row in SCALAR_OPS.items() if row.identity)
VECTOR_MATH = frozenset(name for name, row in SCALAR_OPS.items() if (row.lowering or "").startswith("vector_math"))
SUBTRACTIONS = {"arith.subf": "arith.addf", "arith.subi": "arith.addi", "complex.sub": "complex.add"}
SEMIRING_CASES = {
    "sparse_tensor.unary": [((0,), ()), ((), (0,))],
    "sparse_tensor.binary": [((0, 1), ()), ((0,), (1,)), ((1,), (0,))],
    "sparse_tensor.reduce": [((0, 1), ())],
    "sparse_tensor.select": [((0,), ())],
}
"""For each region of these ops, the operands that are present and those that are absent where it applies."""


class SemiringCase(NamedTuple):
    """One case in which a semiring op gives a result. A region without a block passes its operand on."""

    region: int
    present: tuple[int, ...]
    absent: tuple[int, ...]


def cases_of(op: Operation) -> list[SemiringCase]:
    passes_on = (False, "left_identity" in op.properties, "right_identity" in op.properties)
    cases = (SemiringCase(region, *operands) for region, operands in enumerate(SEMIRING_CASES[op.name]))
    return [case for case in cases if passes_on[case.region] or op.regions[case.region].blocks]


def is_literal_zero(value: SSAValue) -> bool:
    return constant_of(value) == 0


def deciding_operands(op: Operation) -> list[SSAValue]:
    """The operands to which the op's presence rule applies."""
    if rule_of(op) is Rule.CHOOSES:
        return [choice for choice in op.operands[-2:] if not is_literal_zero(choice)]
    return list(op.operands)


def rule_of(op: Operation) -> Rule:
    return SCALAR_OPS[op.name].rule if is_arithmetic(op) else Rule.DENSIFIES


def is_arithmetic(op: Operation) -> bool:
    """Whether the op has no effects and is harmless on any operands."""
    return op.name in SCALAR_OPS


def zeros_of(op: Operation) -> list[complex]:
    """What stands for each absent operand. In a sum it leaves the other's bits alone, or just negates it."""
    type = op.operands[0].type
    if types.is_integer(type) or SUBTRACTIONS.get(op.name, op.name) != addition_of(type):
        return [0] * len(op.operands)
    negative = complex(-0.0, -0.0) if types.is_complex(type) else -0.0
    return [negative, 0.0 if op.name in SUBTRACTIONS else negative]


def identity_of(name: str, type: Attribute) -> float:
    """The value that the associative op `name` leaves its other operand unchanged with."""
    return SCALAR_OPS[name].identity_at(types.bit_width(type))


def addition_of(type: Attribute) -> str:
    """The op that adds up duplicate entries."""
    if types.is_integer(type):
        return "arith.ori" if type == types.I1 else "arith.addi"
    return "complex.add" if types.is_complex(type) else "arith.addf"
