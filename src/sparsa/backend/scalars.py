"""Lowers arith and math ops, on scalars and vectors alike. No operand makes one of them trap."""

from collections.abc import Callable

from xdsl.ir import Operation

from sparsa.backend.llvm_types import literal, mangled, parts_of, splat, with_scalar
from sparsa.backend.writer import FunctionWriter, lowers, lowers_template
from sparsa.ir import types
from sparsa.ir.attributes import attribute, integer_of
from sparsa.ir.enums import FLOAT_PREDICATES, INTEGER_PREDICATES
from sparsa.ir.literals import is_literal, literal_of


def operand_type(op: Operation, number: int = 0) -> str:
    return parts_of(op.operands[number].type)[0]


def result_type(op: Operation) -> str:
    return parts_of(op.results[0].type)[0]


def fast_math(op: Operation) -> str:
    flags = attribute(op, "fastmath").data if "fastmath" in op.properties else ()
    return "".join(sorted(f"{flag.value} " for flag in flags))


def _lane_by_lane(w: FunctionWriter, type: str, operands: list[str], scalar: Callable[..., str]) -> str:
    """Applies `scalar(element type, *operands)` to each lane."""
    if not type.startswith("<"):
        return scalar(type, *operands)
    lanes, _, element = type[1:-1].split(" ")
    result = "poison"
    for lane in range(int(lanes)):
        value = scalar(element, *(w.emit(f"extractelement {type} {x}, i32 {lane}") for x in operands))
        result = w.emit(f"insertelement {type} {result}, {element} {value}, i32 {lane}")
    return result


@lowers("arith.constant")
def _constant(w: FunctionWriter, op: Operation) -> str:
    value, scalar = attribute(op, "value"), types.scalar_of(op.results[0].type)
    if not is_literal(value):
        return literal(value.value.data, scalar)
    element, numbers = parts_of(scalar)[0], [literal(x, scalar) for x in literal_of(value).values.ravel().tolist()]
    if len(set(numbers)) == 1:
        return splat(result_type(op), numbers[0])
    return "<" + ", ".join(f"{element} {number}" for number in numbers) + ">"


@lowers_template("instruction")
def _instruction(w: FunctionWriter, op: Operation, instruction: str) -> str:
    operands = ", ".join(map(w.one, op.operands))
    return w.emit(f"{instruction} {fast_math(op)}{result_type(op)} {operands}")


@lowers_template("shift")
def _shift(w: FunctionWriter, op: Operation, instruction: str) -> str:
    """A shift by the width or more moves every bit out, as in NumPy."""
    type, (value, amount) = result_type(op), map(w.one, op.operands)
    last = types.bit_width(types.scalar_of(op.results[0].type)) - 1
    if amount.isdigit() and int(amount) <= last:
        return w.emit(f"{instruction} {type} {value}, {amount}")
    if instruction == "ashr":
        return w.emit(f"ashr {type} {value}, {w.intrinsic('umin', type, amount, splat(type, last))}")
    shifted = w.emit(f"{instruction} {type} {value}, {amount}")
    fits = w.emit(f"icmp ule {type} {amount}, {splat(type, last)}")
    return w.emit(f"select {with_scalar(type, 'i1')} {fits}, {type} {shifted}, {type} zeroinitializer")


def divide(w: FunctionWriter, instruction: str, type: str, left: str, right: str) -> str:
    """Division by zero gives 0 and the smallest integer over -1 wraps, as in NumPy."""
    if right.isdigit() and right != "0":
        return w.emit(f"{instruction} {type} {left}, {right}")
    flag, zero, one = with_scalar(type, "i1"), "zeroinitializer", splat(type, 1)
    is_special = w.emit(f"icmp eq {type} {right}, {zero}")
    if instruction.startswith("s"):
        is_special = w.emit(f"icmp ule {type} {w.emit(f'add {type} {right}, {one}')}, {one}")
    divisor = w.emit(f"select {flag} {is_special}, {type} {one}, {type} {right}")
    result = w.emit(f"{instruction} {type} {left}, {divisor}")
    special = w.emit(f"mul {type} {left}, {right}") if instruction.endswith("div") else zero
    return w.emit(f"select {flag} {is_special}, {type} {special}, {type} {result}")


@lowers_template("division")
def _division(w: FunctionWriter, op: Operation, instruction: str) -> str:
    return divide(w, instruction, result_type(op), *map(w.one, op.operands))


@lowers("arith.floordivsi", "arith.ceildivsi", "arith.ceildivui")
def _rounded_division(w: FunctionWriter, op: Operation) -> str:
    type, (left, right) = result_type(op), map(w.one, op.operands)
    flag, sign, rounds_down = with_scalar(type, "i1"), op.name[-2], "floor" in op.name
    remainder = divide(w, f"{sign}rem", type, left, right)
    moves = w.emit(f"icmp ne {type} {remainder}, zeroinitializer")
    if sign == "s":
        signs = w.emit(f"xor {type} {left}, {right}")
        is_toward_zero = w.emit(f"icmp {'slt' if rounds_down else 'sge'} {type} {signs}, zeroinitializer")
        moves = w.emit(f"and {flag} {moves}, {is_toward_zero}")
    step = w.emit(f"select {flag} {moves}, {type} {splat(type, -1 if rounds_down else 1)}, {type} zeroinitializer")
    return w.emit(f"add {type} {divide(w, f'{sign}div', type, left, right)}, {step}")


@lowers_template("intrinsic")
def _intrinsic(w: FunctionWriter, op: Operation, name: str) -> str:
    return w.intrinsic(name, result_type(op), *map(w.one, op.operands))


@lowers_template("total")
def _total_intrinsic(w: FunctionWriter, op: Operation, name: str) -> str:
    """An intrinsic with a flag that would make one operand give poison."""
    return w.intrinsic(name, result_type(op), w.one(op.operands[0]), extra=[("i1", "false")])


@lowers_template("libm")
def _libm(w: FunctionWriter, op: Operation, name: str) -> str:
    def call(type: str, *operands: str) -> str:
        if type in ("float", "double"):
            return w.call(f"@{name}{'f' * (type == 'float')}", [type], [(type, x) for x in operands])[0]
        widened = [w.emit(f"fpext {type} {x} to float") for x in operands]
        return w.emit(f"fptrunc float {call('float', *widened)} to {type}")

    return _lane_by_lane(w, result_type(op), [w.one(x) for x in op.operands], call)


@lowers_template("cast")
def _cast(w: FunctionWriter, op: Operation, instruction: str) -> str:
    return w.emit(f"{instruction} {operand_type(op)} {w.one(op.operands[0])} to {result_type(op)}")


@lowers("arith.fptosi", "arith.fptoui")
def _float_to_integer(w: FunctionWriter, op: Operation) -> str:
    """Saturates where LLVM's plain casts would give poison."""
    source, target = operand_type(op), result_type(op)
    name = f"@llvm.{op.name.removeprefix('arith.')}.sat.{mangled(target)}.{mangled(source)}"
    return w.call(name, [target], [(source, w.one(op.operands[0]))])[0]


@lowers("arith.index_cast", "arith.index_castui")
def _index_cast(w: FunctionWriter, op: Operation) -> str:
    source, target = (types.bit_width(types.scalar_of(x.type)) for x in (op.operands[0], op.results[0]))
    if source == target:
        return w.one(op.operands[0])
    name = "trunc" if source > target else "zext" if op.name.endswith("ui") else "sext"
    return w.emit(f"{name} {operand_type(op)} {w.one(op.operands[0])} to {result_type(op)}")


@lowers("arith.cmpi", "arith.cmpf")
def _compare(w: FunctionWriter, op: Operation) -> str:
    name, predicates = ("icmp", INTEGER_PREDICATES) if op.name == "arith.cmpi" else ("fcmp", FLOAT_PREDICATES)
    left, right = map(w.one, op.operands)
    return w.emit(f"{name} {predicates[integer_of(op, 'predicate')]} {operand_type(op)} {left}, {right}")


def _blend(w: FunctionWriter, condition: str, type: str, then: str, otherwise: str) -> str:
    """Selects between floats by their bits. Before AVX-512, x86 has no scalar select and LLVM would branch."""
    bits = {"float": "i32", "double": "i64"}[type]
    x, y = (w.emit(f"bitcast {type} {value} to {bits}") for value in (then, otherwise))
    # The empty assembly keeps LLVM from making it a select of floats again.
    x = w.emit(f'call {bits} asm "", "=r,0"({bits} {x}) memory(none)')
    chosen = w.emit(f"select i1 {condition}, {bits} {x}, {bits} {y}, !unpredictable !{{}}")
    return w.emit(f"bitcast {bits} {chosen} to {type}")


@lowers("arith.select")
def _select(w: FunctionWriter, op: Operation) -> list[str]:
    condition, then, otherwise = op.operands
    target, (type, *_) = w.module.target, parts_of(then.type)
    would_branch = type in ("float", "double") and target.is_x86 and not target.has("avx512f")
    if would_branch and "sparsa.unpredictable" in op.attributes:
        return [_blend(w, w.one(condition), type, x, y) for x, y in zip(w.parts(then), w.parts(otherwise))]
    # A select in the IR is a decision against a branch, which LLVM would otherwise revisit.
    return [
        w.emit(f"select {operand_type(op)} {w.one(condition)}, {type} {x}, {type} {y}, !unpredictable !{{}}")
        for type, x, y in zip(parts_of(then.type), w.parts(then), w.parts(otherwise))
    ]
