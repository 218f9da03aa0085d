"""Where a body may have a result, as a formula over which operands are present."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Operation, SSAValue

from sparsa.ir.scalar_table import Rule
from sparsa.kernel.scalar_ops import rule_of


@dataclass(frozen=True, eq=False)
class Junction:
    is_and: bool
    left: Formula
    right: Formula


@dataclass(frozen=True)
class Stored:
    operand: int


Formula = bool | Stored | Junction


def both(left: Formula, right: Formula) -> Formula:
    if left is False or right is False:
        return False
    return right if left is True or left == right else left if right is True else Junction(True, left, right)


def either(left: Formula, right: Formula) -> Formula:
    if left is True or right is True:
        return True
    return right if left is False or left == right else left if right is False else Junction(False, left, right)


def evaluate(
    formula: Formula,
    operands: Sequence[Any],
    constant: Callable[[bool], Any] = bool,
    and_: Callable[[Any, Any], Any] = operator.and_,
    or_: Callable[[Any, Any], Any] = operator.or_,
) -> Any:
    """The formula over any algebra: truth values, IR conditions, or densities."""
    known: dict[Junction, Any] = {}

    def value(node: Formula) -> Any:
        if isinstance(node, bool):
            return constant(node)
        if isinstance(node, Stored):
            return operands[node.operand]
        if node not in known:
            known[node] = (and_ if node.is_and else or_)(value(node.left), value(node.right))
        return known[node]

    return value(formula)


def holds_without(formula: Formula, absent: Collection[int], count: int) -> bool:
    """Whether the body may have a result where these of the `count` operands are absent."""
    return evaluate(formula, [operand not in absent for operand in range(count)])


def is_literal_zero(value: SSAValue) -> bool:
    owner = value.owner
    literal = owner.properties.get("value") if isinstance(owner, Operation) else None
    return isinstance(literal, IntegerAttr | FloatAttr) and literal.value.data == 0


def has_case(op: Operation, region: int) -> bool:
    """Whether a `unary` or `binary` gives a result in the case that this region stands for."""
    is_identity = region > 0 and ("left_identity", "right_identity")[region - 1] in op.properties
    return is_identity or bool(op.regions[region].blocks)


def presence_after(op: Operation, known: Mapping[SSAValue, Formula]) -> tuple[Formula, bool]:
    """Where the op's result may be present, and whether it is present in all of those places."""
    operands = [known.get(operand, True) for operand in op.operands]
    if op.name == "sparse_tensor.unary":
        on_present, on_absent = has_case(op, 0), has_case(op, 1)
        return either(both(operands[0], on_present), on_absent), on_present
    if op.name == "sparse_tensor.binary":
        (x, y), (overlap, left, right) = operands, (has_case(op, region) for region in range(3))
        alone = either(both(x, left), both(y, right))
        return (alone if left or right else both(both(x, y), overlap)), overlap
    if op.name == "sparse_tensor.select":
        return operands[0], False
    if op.name == "sparse_tensor.reduce":
        return both(operands[0], operands[1]), True
    match rule_of(op):
        case Rule.INTERSECTS:
            return reduce(both, operands), True
        case Rule.UNITES:
            return reduce(either, operands), True
        case Rule.FOLLOWS_FIRST:
            return operands[0], True
        case Rule.CHOOSES:
            choices = [known.get(x, True) for x in op.operands[-2:] if not is_literal_zero(x)]
            return reduce(either, choices, not choices), True
        case Rule.DENSIFIES:
            return True, True
