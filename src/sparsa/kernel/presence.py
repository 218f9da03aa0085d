"""The presence algebra: where a result has an entry, given where its operands have one. Imports no xDSL.

The rules hold over any values with an "and" and an "or": the formulas here, which the planner reads; the conditions
of the IR; densities; and the guards of array expressions.
"""

import operator
from collections.abc import Callable, Collection, Sequence
from functools import reduce
from typing import NamedTuple

from sparsa.ir.scalar_table import Rule


class Stored(NamedTuple):
    """The formula that holds where this operand of the kernel has an entry."""

    operand: int


class Junction:
    """The "and" or the "or" of two formulas. It equals only itself, as formulas share their parts."""

    def __init__(self, is_and: bool, left: Formula, right: Formula) -> None:
        self.is_and, self.left, self.right = is_and, left, right


type Formula = bool | Stored | Junction


def both(left: Formula, right: Formula) -> Formula:
    if left is False or right is False:
        return False
    if left is True or left == right:
        return right
    return left if right is True else Junction(True, left, right)


def either(left: Formula, right: Formula) -> Formula:
    if left is True or right is True:
        return True
    if left is False or left == right:
        return right
    return left if right is False else Junction(False, left, right)


def presence_under[T](
    rule: Rule, operands: Sequence[T], everywhere: T, and_: Callable[[T, T], T], or_: Callable[[T, T], T]
) -> T:
    """Where the result of an op with this rule is present. For `Rule.CHOOSES`, pass only the choices."""
    if rule is Rule.DENSIFIES or not operands:
        return everywhere
    if rule is Rule.FOLLOWS_FIRST:
        return operands[0]
    return reduce(and_ if rule is Rule.INTERSECTS else or_, operands)


def evaluate[T](
    formula: Formula,
    operands: Sequence[T],
    constant: Callable[[bool], T] = bool,
    and_: Callable[[T, T], T] = operator.and_,
    or_: Callable[[T, T], T] = operator.or_,
) -> T:
    """The formula's value, given one for each operand of the kernel."""
    known: dict[Junction, T] = {}

    def value(node: Formula) -> T:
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
