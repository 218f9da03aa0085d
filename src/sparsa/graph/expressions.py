"""The scalar body of a loop nest: its classes, and the functions that build them in their simplest form.

An expression is absent where it has no entry. A product and a cast pass absence on; the other ufuncs
take only arguments that are present everywhere.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from sparsa.graph.variant import Variant
from sparsa.ir.scalar_table import Rule
from sparsa.kernel.presence import presence_under

BOOL, INT64, FLOAT64 = np.dtype(bool), np.dtype(np.int64), np.dtype(np.float64)
_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}


class Expression(Variant):
    """`rule` says where it is present, given where its children are."""

    rule = Rule.DENSIFIES
    dtype: np.dtype

    @property
    def children(self) -> tuple[Expression, ...]:
        """The expressions that it is computed from."""
        return self[2:]

    def text(self, operands: Sequence[str] = ()) -> str:
        """The expression for a reader, with these names for the nest's operands."""
        parts = [child.text(operands) for child in self.children]
        match self:
            case Load(operand=number):
                return operands[number]
            case LoopIndex(loop=loop):
                return f"d{loop}"
            case Number(digits=digits):
                return digits
            case FilledIn(fill=Number(digits="0")):
                return parts[0]
            case At():
                return f"({parts[1]} at {parts[0]})"
            case Either():
                return f"({parts[0]} | {parts[1]})"
            case Ufunc(name=name) if name in _SYMBOLS:
                return f"({parts[0]} {_SYMBOLS[name]} {parts[1]})"
            case Ufunc(name=name):
                return f"{name}({', '.join(parts)})"
            case FilledIn():
                return f"filled({', '.join(parts)})"
        return f"{self.dtype if isinstance(self, Cast) else type(self).__name__.lower()}({', '.join(parts)})"


class Leaf(Expression):
    children = ()  # pyright: ignore[reportAssignmentType, reportIncompatibleMethodOverride]


class Load(Leaf):
    """The element of one of the nest's operands, which is absent where a sparse one has no entry."""

    operand: int


class LoopIndex(Leaf):
    loop: int


class Number(Leaf):
    """A number as text, because NaN is not equal to itself and -0.0 is equal to 0.0."""

    digits: str

    @property
    def value(self) -> int | float | complex:
        if self.dtype.kind in "biu":
            return int({"True": "1", "False": "0"}.get(self.digits, self.digits))
        return complex(self.digits) if self.dtype.kind == "c" else float(self.digits)


class Cast(Expression):
    rule = Rule.FOLLOWS_FIRST
    operand: Expression


class Ufunc(Expression):
    """NumPy's ufunc of this name, or another row of `to_ir.ufuncs`."""

    name: str
    arguments: tuple[Expression, ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.arguments

    @property
    def rule(self) -> Rule:  # pyright: ignore[reportIncompatibleVariableOverride]
        return Rule.INTERSECTS if self.name == "multiply" else Rule.DENSIFIES


class Where(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


class Correction(Where):
    """Both branches compute one number, and `then` does so more soundly in the cells where that is needed."""


class FilledIn(Expression):
    """Present everywhere: `fill` stands in where `value` is absent."""

    value: Expression
    fill: Expression


class At(Expression):
    """`value`, only where `guard` is present too."""

    rule = Rule.INTERSECTS
    guard: Expression
    value: Expression


class Select(Expression):
    """A guard that is present where the condition is present and true."""

    rule = Rule.FOLLOWS_FIRST
    condition: Expression


class Either(Expression):
    """A guard that is present where either is."""

    rule = Rule.UNITES
    left: Expression
    right: Expression


def literal(number: ArrayLike, dtype: np.dtype) -> Number:
    return Number(dtype, repr(np.asarray(number).astype(dtype).item()))


def zero(dtype: np.dtype) -> Number:
    return Number(dtype, "0")


def cast(expression: Expression, dtype: np.dtype) -> Expression:
    return expression if expression.dtype == dtype else Cast(dtype, expression)


def apply(name: str, *arguments: Expression) -> Expression:
    """A ufunc whose result has the dtype of its first argument."""
    return Ufunc(arguments[0].dtype, name, arguments)


def test(name: str, *arguments: Expression) -> Expression:
    """A ufunc whose result is a truth value."""
    return Ufunc(BOOL, name, arguments)


def where(condition: Expression, then: Expression, otherwise: Expression) -> Expression:
    return Where(then.dtype, condition, then, otherwise)


def same(left: Expression, right: Expression) -> Expression:
    """Equality under which NaN equals NaN."""
    are_nan = apply("bitwise_and", test("isnan", left), test("isnan", right))
    return apply("bitwise_or", test("equal", left, right), are_nan)


def differs(left: Expression, right: Expression) -> Expression:
    return apply("invert", same(left, right))


def filled(value: Expression, fill: Expression | None = None) -> Expression:
    return value if presence(value) is None else FilledIn(value.dtype, value, fill or zero(value.dtype))


def at(guard: Expression | None, value: Expression) -> Expression:
    guard = guard and presence(guard)
    return value if guard is None or guard == presence(value) else At(value.dtype, guard, value)


def select(condition: Expression, value: Expression) -> Expression:
    """`value`, only where `condition` is present and true."""
    return at(Select(BOOL, cast(condition, BOOL)), value)


def either(left: Expression, right: Expression) -> Expression:
    first, second = presence(left), presence(right)
    if first is None or second is None:
        return literal(True, BOOL)
    return first if first == second else Either(BOOL, first, second)


def presence(expression: Expression) -> Expression | None:
    """An expression that is present in the same places and computes no more than that takes. None is everywhere."""
    if isinstance(expression, (Load, Select, Either)):
        return expression
    if expression.rule is Rule.DENSIFIES:
        return None
    guards = [guard for guard in map(presence, expression.children) if guard is not None]
    return presence_under(expression.rule, guards, expression, at, either) if guards else None


def required(expression: Expression) -> set[int]:
    """The operands without which the expression is absent."""
    if isinstance(expression, Load):
        return {expression.operand}
    if expression.rule is Rule.DENSIFIES:
        return set()
    return presence_under(expression.rule, list(map(required, expression.children)), set(), set.union, set.intersection)


_SIMPLIFYING: dict[type, Callable[..., Expression]] = {At: at, Either: either, FilledIn: filled}


def rewrite(expression: Expression, replacement: Callable[[Leaf], Expression]) -> Expression:
    """The expression with each leaf replaced, and simplified again."""
    if isinstance(expression, Leaf):
        return replacement(expression)
    children = [rewrite(child, replacement) for child in expression.children]
    if isinstance(expression, Ufunc):
        return Ufunc(expression.dtype, expression.name, tuple(children))
    if builder := _SIMPLIFYING.get(type(expression)):
        return builder(*children)
    return type(expression)(expression.dtype, *children)


def leaves(expression: Expression) -> list[Leaf]:
    if isinstance(expression, Leaf):
        return [expression]
    return [leaf for child in expression.children for leaf in leaves(child)]
