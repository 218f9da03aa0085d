"""What each scalar op does with an absent operand: one row an op.

An op without a row makes its result present everywhere, and sees zero for what is absent.
"""

from __future__ import annotations

import math
from enum import Enum, auto

from xdsl.ir import Attribute, Operation

from sparsa.dialects import types


class Rule(Enum):
    INTERSECTS = auto()
    """Present where all operands are."""
    UNITES = auto()
    """Present where any operand is."""
    FOLLOWS_FIRST = auto()
    """Keeps a zero first operand zero."""
    CHOOSES = auto()
    """Gives one of its last two operands, so it is present where either is not a literal zero."""
    DENSIFIES = auto()


_ROWS = {
    Rule.INTERSECTS: "arith.mulf arith.muli arith.andi complex.mul",
    Rule.UNITES: """
        arith.addf arith.addi arith.subf arith.subi arith.ori arith.xori arith.cmpf arith.cmpi
        complex.add complex.sub complex.create complex.neq
    """,
    Rule.FOLLOWS_FIRST: """
        arith.divf arith.divsi arith.divui arith.shli arith.shrsi arith.shrui arith.negf
        arith.extf arith.extsi arith.extui arith.truncf arith.trunci arith.bitcast
        arith.fptosi arith.fptoui arith.sitofp arith.uitofp arith.index_cast arith.index_castui
        math.absf math.absi math.ceil math.floor math.sqrt math.expm1 math.log1p math.sin math.tanh
        complex.div complex.neg complex.abs complex.re complex.im complex.conj
        complex.sqrt complex.expm1 complex.log1p complex.sin complex.tanh
    """,
    Rule.CHOOSES: """
        arith.select arith.maximumf arith.minimumf arith.maxnumf arith.minnumf
        arith.maxsi arith.minsi arith.maxui arith.minui
    """,
}
_RULES = {name: rule for rule, names in _ROWS.items() for name in names.split()}

_IDENTITIES: dict[str, float] = {
    "arith.addf": 0,
    "arith.addi": 0,
    "complex.add": 0,
    "arith.mulf": 1,
    "arith.muli": 1,
    "complex.mul": 1,
    "arith.andi": -1,
    "arith.ori": 0,
    "arith.xori": 0,
    "arith.maximumf": -math.inf,
    "arith.minimumf": math.inf,
    "arith.maxnumf": math.nan,
    "arith.minnumf": math.nan,
    "arith.maxui": 0,
    "arith.minui": -1,
}
ASSOCIATIVE = frozenset([*_IDENTITIES, "arith.maxsi", "arith.minsi"])
SUBTRACTIONS = {"arith.subf": "arith.addf", "arith.subi": "arith.addi", "complex.sub": "complex.add"}


def rule_of(op: Operation) -> Rule:
    return _RULES.get(op.name, Rule.DENSIFIES)


def is_arithmetic(op: Operation) -> bool:
    """Whether the op has no effects and is harmless on any operands."""
    return op.name.partition(".")[0] in ("arith", "math", "complex")


def identity_of(name: str, type: Attribute) -> float:
    """The value that the associative op `name` leaves its other operand unchanged with."""
    if name in _IDENTITIES:
        return _IDENTITIES[name]
    half = 1 << (types.bit_width(type) - 1)
    return -half if name == "arith.maxsi" else half - 1


def addition_of(type: Attribute) -> str:
    """The op that adds up duplicate entries."""
    if types.is_integer(type):
        return "arith.ori" if type == types.I1 else "arith.addi"
    return "complex.add" if types.is_complex(type) else "arith.addf"
