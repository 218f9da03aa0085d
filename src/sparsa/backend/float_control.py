"""Defines the functions that read and set a thread's rounding mode and its handling of subnormal numbers."""

from sparsa.backend.writer import FunctionWriter, ModuleWriter

GET_FLOAT_CONTROL, SET_FLOAT_CONTROL = "float_control.get", "float_control.set"

_MXCSR_CONTROL_BITS = 0xFFC0
"""The others only record the exceptions that have occurred."""


def define_float_control(module: ModuleWriter) -> None:
    """Defines those that the module calls. The state is one word: MXCSR on x86, and FPCR on AArch64."""
    getter, setter = module.symbol(GET_FLOAT_CONTROL), module.symbol(SET_FLOAT_CONTROL)
    if getter in module.declarations:
        w = FunctionWriter(module)
        w.do(f"ret i64 {_read(w)}")
        w.define(getter, "i64", [])
    if setter in module.declarations:
        w = FunctionWriter(module)
        _write(w, "%state")
        w.do("ret void")
        w.define(setter, "void", [("i64", "%state")])


def _read(w: FunctionWriter) -> str:
    if not w.module.target.is_x86:
        return w.call("@llvm.aarch64.get.fpcr", ["i64"], [])[0]
    slot = w.stack_slot("i32")
    w.call("@llvm.x86.sse.stmxcsr", [], [("ptr", slot)])
    register = w.emit(f"zext i32 {w.emit(f'load i32, ptr {slot}')} to i64")
    return w.emit(f"and i64 {register}, {_MXCSR_CONTROL_BITS}")


def _write(w: FunctionWriter, state: str) -> None:
    if not w.module.target.is_x86:
        w.call("@llvm.aarch64.set.fpcr", [], [("i64", state)])
        return
    slot = w.stack_slot("i32")
    w.do(f"store i32 {w.emit(f'trunc i64 {state} to i32')}, ptr {slot}")
    w.call("@llvm.x86.sse.ldmxcsr", [], [("ptr", slot)])
