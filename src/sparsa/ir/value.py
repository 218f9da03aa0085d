"""An SSA value with operators, so that the emitter reads like the code that it emits."""

import operator
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, NoReturn

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, SSAValue

from sparsa.ir import types
from sparsa.ir.enums import FLOAT_PREDICATES, INTEGER_PREDICATES
from sparsa.ir.types import I1, I64, INDEX

if TYPE_CHECKING:
    from sparsa.ir.builder import Builder

# For each comparison: how to fold it, and its predicate in arith.cmpi and arith.cmpf.
_COMPARISONS: dict[str, tuple[Callable[[int, int], bool], str, str]] = {
    "eq": (operator.eq, "eq", "oeq"),
    "neq": (operator.ne, "ne", "une"),
    "lt": (operator.lt, "slt", "olt"),
    "le": (operator.le, "sle", "ole"),
    "gt": (operator.gt, "sgt", "ogt"),
    "ge": (operator.ge, "sge", "oge"),
}


@cache
def _predicate(name: str, is_integer: bool) -> dict[str, Attribute]:
    return {"predicate": IntegerAttr((INTEGER_PREDICATES if is_integer else FLOAT_PREDICATES).index(name), I64)}


class Value:
    """An SSA value and its builder. `constant` holds a scalar integer that is known now; operators fold it."""

    __slots__ = ("b", "constant", "ssa", "type")

    def __init__(self, b: Builder, ssa: SSAValue, constant: int | None = None) -> None:
        self.b = b
        self.ssa = ssa
        self.type: Attribute = ssa.type
        self.constant = constant

    def __bool__(self) -> NoReturn:
        raise TypeError("an IR value has no truth value while the program is being built")

    @property
    def element_type(self) -> Attribute:
        return types.element_of(self.type)

    @property
    def lanes(self) -> int | None:
        return types.lanes_of(self.type)

    def apply(self, name: str, other: ValueLike) -> Value:
        """The binary op `name`, whose result has the type of its operands."""
        left, right = self.b.unify(self, other)
        return self.b.value(name, (left, right), left.type)

    def _arithmetic(
        self,
        name: str,
        other: ValueLike,
        fold: Callable[[int, int], int],
        neutral: int | None = None,
        absorbing: int | None = None,
    ) -> Value:
        """`name` is the op for integers; addi, subi and muli also serve floats and complex numbers."""
        scalar = types.scalar_of(self.type)
        if not types.is_integer(scalar):
            return self.apply(f"complex.{name[:3]}" if types.is_complex(scalar) else f"arith.{name[:3]}f", other)
        known = other.constant if isinstance(other, Value) else int(other.real)
        if known is not None and self.constant is not None:
            return self.b.constant(fold(self.constant, known), self.type)
        if known is not None and known == neutral:
            return self
        if known is not None and known == absorbing:
            return self.b.constant(known, self.type)
        return self.apply(f"arith.{name}", other)

    def _commuting(
        self, name: str, other: ValueLike, fold: Callable[[int, int], int], neutral: int, absorbing: int | None
    ) -> Value:
        if not isinstance(other, Value | int | float | complex):
            return NotImplemented
        if self.constant is not None and isinstance(other, Value):
            return other._arithmetic(name, self, fold, neutral, absorbing)
        return self._arithmetic(name, other, fold, neutral, absorbing)

    def _all_ones(self) -> int:
        return 1 if types.scalar_of(self.type) == I1 else -1

    def __add__(self, other: ValueLike) -> Value:
        return self._commuting("addi", other, operator.add, 0, None)

    def __mul__(self, other: ValueLike) -> Value:
        return self._commuting("muli", other, operator.mul, 1, 0)

    def __and__(self, other: ValueLike) -> Value:
        return self._commuting("andi", other, operator.and_, self._all_ones(), 0)

    def __or__(self, other: ValueLike) -> Value:
        return self._commuting("ori", other, operator.or_, 0, self._all_ones())

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__

    def __xor__(self, other: ValueLike) -> Value:
        return self._commuting("xori", other, operator.xor, 0, None)

    def __invert__(self) -> Value:
        return self ^ self._all_ones()

    def __sub__(self, other: ValueLike) -> Value:
        return self._arithmetic("subi", other, operator.sub, 0)

    def __rsub__(self, other: int | float) -> Value:
        return self.b.constant(other, self.type) - self

    def __neg__(self) -> Value:
        scalar = types.scalar_of(self.type)
        if types.is_integer(scalar):
            return 0 - self
        return self.convert("complex.neg" if types.is_complex(scalar) else "arith.negf", scalar)

    def __truediv__(self, other: ValueLike) -> Value:
        return self.apply("arith.divf", other)

    def __floordiv__(self, other: ValueLike) -> Value:
        """Divides operands that are not negative, as `%` does."""
        return self._arithmetic("divui", other, lambda x, y: x // y if y else 0, 1)

    def __mod__(self, other: ValueLike) -> Value:
        return self._arithmetic("remui", other, lambda x, y: x % y if y else 0)

    def __lshift__(self, other: ValueLike) -> Value:
        return self._arithmetic("shli", other, operator.lshift, 0)

    def __rshift__(self, other: ValueLike) -> Value:
        return self._arithmetic("shrui", other, operator.rshift, 0)

    def min(self, other: ValueLike) -> Value:
        if types.is_integer(types.scalar_of(self.type)):
            return self._arithmetic("minsi", other, min)
        return self.apply("arith.minnumf", other)

    def max(self, other: ValueLike) -> Value:
        if types.is_integer(types.scalar_of(self.type)):
            return self._arithmetic("maxsi", other, max)
        return self.apply("arith.maxnumf", other)

    def _compare(self, name: str, other: ValueLike) -> Value:
        fold, for_integers, for_floats = _COMPARISONS[name]
        left, right = self.b.unify(self, other)
        if left.constant is not None and right.constant is not None:
            return self.b.constant(fold(left.constant, right.constant), I1)
        scalar = types.scalar_of(left.type)
        if types.is_complex(scalar):
            return self.b.value(f"complex.{name}", (left, right), I1)
        return left.compare(for_integers if types.is_integer(scalar) else for_floats, right)

    def compare(self, predicate: str, other: Value) -> Value:
        """`arith.cmpi` or `arith.cmpf` with a value of the same type."""
        is_integer = types.is_integer(types.scalar_of(self.type))
        name, type = "arith.cmpi" if is_integer else "arith.cmpf", types.shaped_like(self.type, I1)
        return self.b.value(name, (self, other), type, _predicate(predicate, is_integer))

    def eq(self, other: ValueLike) -> Value:
        return self._compare("eq", other)

    def ne(self, other: ValueLike) -> Value:
        return self._compare("neq", other)

    def __lt__(self, other: ValueLike) -> Value:
        return self._compare("lt", other)

    def __le__(self, other: ValueLike) -> Value:
        return self._compare("le", other)

    def __gt__(self, other: ValueLike) -> Value:
        return self._compare("gt", other)

    def __ge__(self, other: ValueLike) -> Value:
        return self._compare("ge", other)

    def within(self, extent: ValueLike) -> Value:
        """Whether `0 <= self < extent`."""
        left, right = self.b.unify(self, extent)
        if left.constant is not None and right.constant is not None:
            return self.b.constant(0 <= left.constant < right.constant, I1)
        return left.compare("ult", right)

    def convert(self, name: str, type: Attribute) -> Value:
        """The op `name` on this value alone, lane by lane. Its lanes are like those of `type`."""
        return self.b.value(name, (self,), types.shaped_like(self.type, types.scalar_of(type)))

    def to_index(self) -> Value:
        """Widens an integer as unsigned, which is how positions and coordinates are stored."""
        scalar = types.scalar_of(self.type)
        if scalar == INDEX:
            return self
        if self.constant is not None:
            return self.b.constant(self.constant % (1 << types.bit_width(scalar)))
        return self.convert("arith.index_castui", INDEX)

    def from_index(self, type: Attribute) -> Value:
        if type == INDEX:
            return self
        return self.convert("arith.index_cast", type)

    def to_float(self) -> Value:
        """An index as f64."""
        if self.constant is not None:
            return self.b.constant(self.constant, types.F64)
        return self.from_index(I64).convert("arith.sitofp", types.F64)

    def float_to_index(self) -> Value:
        return self.convert("arith.fptosi", I64).convert("arith.index_cast", INDEX)

    def __getitem__(self, index: ValueLike) -> Value:
        """Loads from a one-dimensional memref."""
        return self.b.value("memref.load", (self, self.b.operand(index)), self.element_type)

    def __setitem__(self, index: ValueLike, value: ValueLike) -> None:
        self.b.op("memref.store", (self.b.operand(value, self.element_type), self, self.b.operand(index)))

    @property
    def length(self) -> Value:
        """The extent of a one-dimensional memref."""
        return self.b.value("memref.dim", (self, self.b.constant(0)), INDEX)


type ValueLike = Value | int | float | complex
