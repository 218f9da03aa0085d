"""Builds the arithmetic that an affine expression stands for."""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineDimExpr, AffineExpr, AffineSymExpr

from sparsa.ir.builder import Builder
from sparsa.ir.types import I64, INDEX
from sparsa.ir.value import Value


def evaluate(
    b: Builder, expression: AffineExpr, dims: Sequence[Value] | Mapping[int, Value], symbols: Sequence[Value] = ()
) -> Value:
    """The value of an expression. Divisions round as in MLIR, also for negative operands."""
    if isinstance(expression, AffineDimExpr | AffineSymExpr):
        return (dims if isinstance(expression, AffineDimExpr) else symbols)[expression.position]
    if not isinstance(expression, AffineBinaryOpExpr):
        return b.constant(expression.eval((), ()))
    left, right = (evaluate(b, side, dims, symbols) for side in (expression.lhs, expression.rhs))
    match expression.kind:
        case AffineBinaryOpKind.Add:
            return left + right
        case AffineBinaryOpKind.Mul:
            return left * right
        case AffineBinaryOpKind.Mod:
            return left - left.apply("arith.floordivsi", right) * right
        case AffineBinaryOpKind.FloorDiv:
            return left.apply("arith.floordivsi", right)
        case AffineBinaryOpKind.CeilDiv:
            return left.apply("arith.ceildivsi", right)


def loop_indices(b: Builder, loops: Iterable[int]) -> dict[int, Value]:
    """A `linalg.index` for each of these loops."""
    return {loop: b.value("linalg.index", (), INDEX, {"dim": IntegerAttr(loop, I64)}) for loop in sorted(loops)}
