"""Lowers one-dimensional vector ops. LLVM splits a vector that is wider than the target's."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from sparsa.backend.llvm_types import alignment, mangled, parts_of, with_scalar
from sparsa.backend.memory import MemRef
from sparsa.backend.scalars import operand_type, result_type
from sparsa.backend.writer import FunctionWriter, lowers
from sparsa.dialects import types
from sparsa.dialects.attributes import attribute


def _broadcast(w: FunctionWriter, type: str, scalar: str) -> str:
    first = w.emit(f"insertelement {type} poison, {type[:-1].rpartition(' ')[2]} {scalar}, i32 0")
    return w.emit(f"shufflevector {type} {first}, {type} poison, {with_scalar(type, 'i32')} zeroinitializer")


def _lane_list(lanes: Sequence[int], scalar: str = "i32") -> str:
    return f"<{len(lanes)} x {scalar}> <{', '.join(f'{scalar} {lane}' for lane in lanes)}>"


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


@lowers("vector.create_mask")
def _create_mask(w: FunctionWriter, op: Operation) -> str:
    lanes = types.lanes_of(op.results[0].type) or 1
    clamped = w.intrinsic("smax", "i64", w.intrinsic("smin", "i64", w.one(op.operands[0]), str(lanes)), "0")
    count = _broadcast(w, f"<{lanes} x i32>", w.emit(f"trunc i64 {clamped} to i32"))
    return w.emit(f"icmp slt {_lane_list(range(lanes))}, {count}")


@lowers("vector.load")
def _load(w: FunctionWriter, op: Operation) -> str:
    address, align = _pointer(w, op.operands[0], op.operands[1:])
    return w.emit(f"load {result_type(op)}, ptr {address}, align {align}")


@lowers("vector.store")
def _store(w: FunctionWriter, op: Operation) -> None:
    address, align = _pointer(w, op.operands[1], op.operands[2:])
    w.do(f"store {operand_type(op)} {w.one(op.operands[0])}, ptr {address}, align {align}")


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
