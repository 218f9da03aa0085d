"""What the rows of `scalar_table` mean for loops: presence, and how reductions may be split."""

from __future__ import annotations

from xdsl.ir import Attribute, Operation

from sparsa.ir import types
from sparsa.ir.scalar_table import SCALAR_OPS, Rule

ASSOCIATIVE = frozenset(name for name, row in SCALAR_OPS.items() if row.identity)
SUBTRACTIONS = {"arith.subf": "arith.addf", "arith.subi": "arith.addi", "complex.sub": "complex.add"}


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
    identity, half = SCALAR_OPS[name].identity, 1 << (types.bit_width(type) - 1)
    assert identity is not None
    if identity in ("lowest", "highest"):
        return -half if identity == "lowest" else half - 1
    return int(identity) if identity[-1].isdigit() else float(identity)


def addition_of(type: Attribute) -> str:
    """The op that adds up duplicate entries."""
    if types.is_integer(type):
        return "arith.ori" if type == types.I1 else "arith.addi"
    return "complex.add" if types.is_complex(type) else "arith.addf"
