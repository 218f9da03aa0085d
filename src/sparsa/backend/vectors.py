"""Lowers one-dimensional vector ops. LLVM splits a vector that is wider than the target's."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from sparsa.backend.llvm_types import alignment, byte_size, mangled, parts_of, stored_type, with_scalar
from sparsa.backend.memory import MemRef
from sparsa.backend.scalars import fast_math, operand_type, result_type
from sparsa.backend.writer import FunctionWriter, Typed, lowers
from sparsa.ir import types
from sparsa.ir.attributes import attribute, integer_of

# For each kind of `vector.reduction`: LLVM's reduction, and the intrinsic that takes in a start value.
_REDUCTIONS = {f"{name}{sign}i": (sign + name, sign + name) for name in ("min", "max") for sign in "su"} | {
    "minnumf": ("fmin", "minnum"),
    "maxnumf": ("fmax", "maxnum"),
    "minimumf": ("fminimum", "minimum"),
    "maximumf": ("fmaximum", "maximum"),
}


def _broadcast(w: FunctionWriter, type: str, scalar: str) -> str:
    first = w.emit(f"insertelement {type} poison, {type[:-1].rpartition(' ')[2]} {scalar}, i32 0")
    return w.emit(f"shufflevector {type} {first}, {type} poison, {with_scalar(type, 'i32')} zeroinitializer")


def _lane_list(lanes: Sequence[int]) -> str:
    return f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"


def _pointer(w: FunctionWriter, buffer: SSAValue, indices: Sequence[SSAValue]) -> tuple[str, int]:
    source = MemRef(w, buffer)
    return source.address([w.one(index) for index in indices]), alignment(source.element)


@lowers("vector.broadcast")
def _vector_broadcast(w: FunctionWriter, op: Operation) -> str:
    return _broadcast(w, result_type(op), w.one(op.operands[0]))


@lowers("vector.from_elements")
def _from_elements(w: FunctionWriter, op: Operation) -> str:
    result = "poison"
    for lane, element in enumerate(op.operands):
        result = w.emit(f"insertelement {result_type(op)} {result}, {operand_type(op)} {w.one(element)}, i32 {lane}")
    return result


@lowers("vector.extract")
def _extract(w: FunctionWriter, op: Operation) -> str:
    (lane,) = attribute(op, "static_position").get_values()
    return w.emit(f"extractelement {operand_type(op)} {w.one(op.operands[0])}, i32 {lane}")


@lowers("vector.shuffle")
def _shuffle(w: FunctionWriter, op: Operation) -> str:
    type, (left, right) = operand_type(op), map(w.one, op.operands)
    return w.emit(f"shufflevector {type} {left}, {type} {right}, {_lane_list(attribute(op, 'mask').get_values())}")


@lowers("vector.bitcast")
def _bitcast(w: FunctionWriter, op: Operation) -> str:
    return w.emit(f"bitcast {operand_type(op)} {w.one(op.operands[0])} to {result_type(op)}")


@lowers("vector.fma")
def _fused_multiply_add(w: FunctionWriter, op: Operation) -> str:
    return w.intrinsic("fma", result_type(op), *map(w.one, op.operands))


def _steps(w: FunctionWriter, type: str) -> str:
    return w.call(f"@llvm.stepvector.{mangled(type)}", [type], [])[0]


@lowers("vector.step")
def _step(w: FunctionWriter, op: Operation) -> str:
    return _steps(w, result_type(op))


@lowers("vector.vscale")
def _vscale(w: FunctionWriter, op: Operation) -> str:
    return w.call("@llvm.vscale.i64", ["i64"], [])[0] if w.module.target.has("sve") else "1"


@lowers("vector.create_mask")
def _create_mask(w: FunctionWriter, op: Operation) -> str:
    clamped = w.intrinsic("smax", "i64", w.intrinsic("smin", "i64", w.one(op.operands[0]), str((1 << 31) - 1)), "0")
    type = with_scalar(result_type(op), "i32")
    count = _broadcast(w, type, w.emit(f"trunc i64 {clamped} to i32"))
    return w.emit(f"icmp slt {type} {_steps(w, type)}, {count}")


@lowers("vector.reduction")
def _reduction(w: FunctionWriter, op: Operation) -> str:
    scalar, type, kind = result_type(op), operand_type(op), str(attribute(op, "kind").data)
    vector, start = w.typed(op.operands[:1]), w.typed(op.operands[1:])
    if kind in ("add", "mul") and not types.is_integer(op.results[0].type):
        start = start or [(scalar, "-0.0" if kind == "add" else "1.0")]
        return w.call(f"@llvm.vector.reduce.f{kind}.{mangled(type)}", [scalar], start + vector, fast_math(op))[0]
    name, combine = _REDUCTIONS.get(kind, (kind, None))
    (result,) = w.call(f"@llvm.vector.reduce.{name}.{mangled(type)}", [scalar], vector)
    if not start:
        return result
    if combine:
        return w.intrinsic(combine, scalar, result, start[0][1])
    return w.emit(f"{kind} {scalar} {result}, {start[0][1]}")


def _pointers(w: FunctionWriter, buffer: SSAValue, indices: Sequence[SSAValue], offsets: SSAValue) -> Typed:
    (address, align), ((type, lanes),) = _pointer(w, buffer, indices), w.typed([offsets])
    pointers = w.emit(f"getelementptr {stored_type(types.element_of(buffer.type))}, ptr {address}, {type} {lanes}")
    return with_scalar(type, "ptr"), f"align {align} {pointers}"


def _indirect_name(name: str, type: str) -> str:
    return f"@llvm.masked.{name}.{mangled(type)}.{mangled(with_scalar(type, 'p0'))}"


@lowers("vector.gather")
def _gather(w: FunctionWriter, op: Operation) -> list[str]:
    buffer, *indices, offsets, mask, otherwise = op.operands
    arguments = [_pointers(w, buffer, indices, offsets), *w.typed([mask, otherwise])]
    return w.call(_indirect_name("gather", result_type(op)), [result_type(op)], arguments)


@lowers("vector.scatter")
def _scatter(w: FunctionWriter, op: Operation) -> None:
    buffer, *indices, offsets, mask, value = op.operands
    arguments = [*w.typed([value]), _pointers(w, buffer, indices, offsets), *w.typed([mask])]
    w.call(_indirect_name("scatter", arguments[0][0]), [], arguments)


@lowers("memref.prefetch")
def _prefetch(w: FunctionWriter, op: Operation) -> None:
    hints = [abs(integer_of(op, name)) for name in ("isWrite", "localityHint", "isDataCache")]
    address, _ = _pointer(w, op.operands[0], op.operands[1:])
    w.call("@llvm.prefetch.p0", [], [("ptr", address), *(("i32", str(hint)) for hint in hints)])


@lowers("vector.load")
def _load(w: FunctionWriter, op: Operation) -> str:
    address, align = _pointer(w, op.operands[0], op.operands[1:])
    return w.emit(f"load {result_type(op)}, ptr {address}, align {align}")


@lowers("vector.store")
def _store(w: FunctionWriter, op: Operation) -> None:
    address, align = _pointer(w, op.operands[1], op.operands[2:])
    store = f"store {operand_type(op)} {w.one(op.operands[0])}, ptr {address}"
    if "sparsa.streams" not in op.attributes:
        w.do(f"{store}, align {align}")
        return
    # The empty assembly keeps LLVM from merging this with the plain store in the other arm of a branch.
    barrier = 'call void asm sideeffect "", "~{memory}"()'
    w.do(barrier)
    w.do(f"{store}, align {min(byte_size(op.operands[0].type), 64)}, !nontemporal !{{i32 1}}")
    w.do(barrier)


@lowers("vector.maskedload")
def _masked_load(w: FunctionWriter, op: Operation) -> list[str]:
    buffer, *indices, mask, otherwise = op.operands
    address, align = _pointer(w, buffer, indices)
    arguments = [("ptr", f"align {align} {address}"), *w.typed([mask, otherwise])]
    return w.call(f"@llvm.masked.load.{mangled(result_type(op))}.p0", [result_type(op)], arguments)


@lowers("vector.maskedstore")
def _masked_store(w: FunctionWriter, op: Operation) -> None:
    buffer, *indices, mask, value = op.operands
    address, align = _pointer(w, buffer, indices)
    arguments = [*w.typed([value]), ("ptr", f"align {align} {address}"), *w.typed([mask])]
    w.call(f"@llvm.masked.store.{mangled(parts_of(value.type)[0])}.p0", [], arguments)
