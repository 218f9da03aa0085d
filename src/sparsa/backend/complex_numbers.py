"""Lowers the complex dialect to arithmetic on real and imaginary parts."""

from xdsl.ir import Operation

from sparsa.backend.llvm_types import literal
from sparsa.backend.scalars import operand_type
from sparsa.backend.writer import FunctionWriter, lowers, lowers_template
from sparsa.ir import types
from sparsa.ir.attributes import attribute


@lowers("complex.constant")
def _constant(w: FunctionWriter, op: Operation) -> list[str]:
    return [literal(part.value.data, types.element_of(op.results[0].type)) for part in attribute(op, "value")]


@lowers("complex.create")
def _create(w: FunctionWriter, op: Operation) -> list[str]:
    return [w.one(part) for part in op.operands]


@lowers("complex.re", "complex.im")
def _part(w: FunctionWriter, op: Operation) -> str:
    return w.parts(op.operands[0])[op.name == "complex.im"]


@lowers_template("partwise")
def _partwise(w: FunctionWriter, op: Operation, instruction: str) -> list[str]:
    return [w.emit(f"{instruction} {operand_type(op)} {', '.join(parts)}") for parts in zip(*map(w.parts, op.operands))]


@lowers("complex.conj")
def _conjugate(w: FunctionWriter, op: Operation) -> list[str]:
    real, imaginary = w.parts(op.operands[0])
    return [real, w.emit(f"fneg {operand_type(op)} {imaginary}")]


@lowers("complex.mul")
def _multiply(w: FunctionWriter, op: Operation) -> list[str]:
    type, ((a, b), (c, d)) = operand_type(op), map(w.parts, op.operands)
    ac, bd, ad, bc = (w.emit(f"fmul {type} {x}, {y}") for x, y in ((a, c), (b, d), (a, d), (b, c)))
    return [w.emit(f"fsub {type} {ac}, {bd}"), w.emit(f"fadd {type} {ad}, {bc}")]


@lowers("complex.eq", "complex.neq")
def _compare(w: FunctionWriter, op: Operation) -> str:
    predicate, join = ("oeq", "and") if op.name == "complex.eq" else ("une", "or")
    parts = [w.emit(f"fcmp {predicate} {operand_type(op)} {x}, {y}") for x, y in zip(*map(w.parts, op.operands))]
    return w.emit(f"{join} i1 {parts[0]}, {parts[1]}")
