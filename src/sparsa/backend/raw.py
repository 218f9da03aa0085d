"""Lowers the `native` dialect."""

from xdsl.ir import Operation

from sparsa.backend.scalars import operand_type, result_type
from sparsa.backend.writer import FunctionWriter, flat_parts, lowers
from sparsa.ir.attributes import integer_of, text_of


def _pointer(w: FunctionWriter, op: Operation) -> str:
    return w.emit(f"inttoptr i64 {w.one(op.operands[0])} to ptr")


@lowers("native.address")
def _address(w: FunctionWriter, op: Operation) -> str:
    name = text_of(op, "symbol")
    symbol = w.module.symbol(name)
    if "bytes" in op.attributes and symbol not in w.module.definitions:
        w.module.definitions[symbol] = f"{symbol} = global [{integer_of(op, 'bytes')} x i8] zeroinitializer, align 128"
        w.module.exports.append(name)
    linkage = "extern_weak" if "optional" in op.attributes else "external"
    w.module.declarations.setdefault(symbol, f"{symbol} = {linkage} global i8")
    return w.emit(f"ptrtoint ptr {symbol} to i64")


@lowers("native.text")
def _text(w: FunctionWriter, op: Operation) -> str:
    return w.emit(f"ptrtoint ptr {w.module.string(text_of(op, 'value'))} to i64")


@lowers("native.call")
def _call(w: FunctionWriter, op: Operation) -> list[str]:
    if name := text_of(op, "symbol"):
        return w.call(w.module.symbol(name), flat_parts(op.result_types), w.typed(op.operands))
    return w.call(_pointer(w, op), flat_parts(op.result_types), w.typed(op.operands[1:]))


@lowers("native.stack")
def _stack(w: FunctionWriter, op: Operation) -> str:
    size = w.one(op.operands[0])
    room = w.stack_slot(f"[{size} x i8]") if size.isdigit() else w.emit(f"alloca i8, i64 {size}, align 16")
    return w.emit(f"ptrtoint ptr {room} to i64")


@lowers("native.load")
def _load(w: FunctionWriter, op: Operation) -> str:
    if "atomic" in op.attributes:
        return w.emit(f"load atomic {result_type(op)}, ptr {_pointer(w, op)} seq_cst, align 8")
    return w.emit(f"load {result_type(op)}, ptr {_pointer(w, op)}")


@lowers("native.store")
def _store(w: FunctionWriter, op: Operation) -> None:
    operands = f"{operand_type(op, 1)} {w.one(op.operands[1])}, ptr {_pointer(w, op)}"
    w.do(f"store atomic {operands} release, align 8" if "atomic" in op.attributes else f"store {operands}")


@lowers("native.fetch_add")
def _fetch_add(w: FunctionWriter, op: Operation) -> str:
    return w.emit(f"atomicrmw add ptr {_pointer(w, op)}, i64 {w.one(op.operands[1])} seq_cst")


@lowers("native.compare_exchange")
def _compare_exchange(w: FunctionWriter, op: Operation) -> str:
    expected, new = map(w.one, op.operands[1:])
    outcome = w.emit(f"cmpxchg ptr {_pointer(w, op)}, i64 {expected}, i64 {new} seq_cst seq_cst")
    return w.emit(f"extractvalue {{i64, i1}} {outcome}, 1")


@lowers("native.pause")
def _pause(w: FunctionWriter, op: Operation) -> None:
    if w.module.target.is_x86:
        w.call("@llvm.x86.sse2.pause", [], [])
    else:
        w.call("@llvm.aarch64.hint", [], [("i32", "1")])
