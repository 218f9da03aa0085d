"""The scalar body of a loop nest, as plain, hashable data.

An expression is a tuple: a name, a dtype, and arguments. The name is that of a NumPy ufunc, or of one
of the forms below. An expression is absent where it has no entry. `multiply` and `cast` pass absence
on; the other ufuncs take only arguments that are present everywhere.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

Expression = tuple[Any, ...]

BOOL, INT64, FLOAT64 = np.dtype(bool), np.dtype(np.int64), np.dtype(np.float64)
LEAVES = ("operand", "index", "literal")


def operand(number: int, dtype: np.dtype) -> Expression:
    return ("operand", dtype, number)


def index(loop: int) -> Expression:
    return ("index", INT64, loop)


def literal(number: Any, dtype: np.dtype) -> Expression:
    """Holds the number as text, because NaN is not equal to itself and -0.0 is equal to 0.0."""
    return ("literal", dtype, repr(np.asarray(number).astype(dtype).item()))


def zero(dtype: np.dtype) -> Expression:
    return ("literal", dtype, "0")


def cast(expression: Expression, dtype: np.dtype) -> Expression:
    return expression if expression[1] == dtype else ("cast", dtype, expression)


def apply(name: str, *arguments: Expression) -> Expression:
    """A ufunc whose result has the dtype of its first argument."""
    return (name, arguments[0][1], *arguments)


def test(name: str, *arguments: Expression) -> Expression:
    """A ufunc whose result is a truth value."""
    return (name, BOOL, *arguments)


def where(condition: Expression, then: Expression, otherwise: Expression) -> Expression:
    return ("where", then[1], condition, then, otherwise)


def same(left: Expression, right: Expression) -> Expression:
    """Equality under which NaN equals NaN."""
    return apply(
        "bitwise_or", test("equal", left, right), apply("bitwise_and", *(test("isnan", x) for x in (left, right)))
    )


def filled(expression: Expression, fill: Expression | None = None) -> Expression:
    """Present everywhere: `fill`, or zero, stands in where `expression` is absent."""
    if presence(expression) is None:
        return expression
    return ("filled", expression[1], expression, fill or zero(expression[1]))


def at(guard: Expression | None, value: Expression) -> Expression:
    """`value`, only where `guard` is present too."""
    guard = guard and presence(guard)
    return value if guard is None or guard == presence(value) else ("at", value[1], guard, value)


def select(condition: Expression, value: Expression) -> Expression:
    """`value`, only where `condition` is present and true."""
    return at(("select", BOOL, cast(condition, BOOL)), value)


def either(left: Expression, right: Expression) -> Expression:
    """A guard that is present where either is."""
    guards = presence(left), presence(right)
    if guards[0] is None or guards[1] is None:
        return literal(True, BOOL)
    return guards[0] if guards[0] == guards[1] else ("either", BOOL, *guards)


def presence(expression: Expression) -> Expression | None:
    """An expression that is present in the same places and computes no more than that takes. None is everywhere."""
    name, _, *arguments = expression
    if name in ("operand", "select", "either"):
        return expression
    if name not in ("cast", "multiply", "at"):
        return None
    guards = [guard for guard in map(presence, arguments) if guard is not None]
    return reduce(at, guards) if guards else None


def required(expression: Expression) -> set[int]:
    """The operands without which the expression is absent."""
    name, _, *arguments = expression
    if name == "operand":
        return {arguments[0]}
    if name == "either":
        return required(arguments[0]) & required(arguments[1])
    if name in ("cast", "multiply", "at", "select"):
        return set().union(*map(required, arguments))
    return set()


_REBUILDERS: dict[str, Callable[..., Expression]] = {"at": at, "either": either, "filled": filled}


def rewrite(expression: Expression, leaf: Callable[[Expression], Expression]) -> Expression:
    """The expression with each leaf replaced by `leaf` of it."""
    name, dtype, *arguments = expression
    if name in LEAVES:
        return leaf(expression)
    arguments = [rewrite(argument, leaf) for argument in arguments]
    return _REBUILDERS[name](*arguments) if name in _REBUILDERS else (name, dtype, *arguments)


def leaves(expression: Expression) -> list[Expression]:
    if expression[0] in LEAVES:
        return [expression]
    return [leaf for argument in expression[2:] for leaf in leaves(argument)]
