"""Defines the roundings to f16 and bf16 that LLVM calls where the CPU has no instruction for them."""

from __future__ import annotations

from sparsa.backend.writer import FunctionWriter, ModuleWriter


def define_half_float_conversions(module: ModuleWriter) -> None:
    text = "".join(module.definitions.values())
    if "bfloat" in text:
        _define_float_to_bfloat(module)
        _define_from_double(module, "bfloat", "@__truncdfbf2")
    if "half" in text:
        _define_from_double(module, "half", "@__truncdfhf2")


def _define_float_to_bfloat(module: ModuleWriter) -> None:
    """Rounds to nearest, ties to even, by adding to the bits."""
    w = FunctionWriter(module)
    bits = w.emit("bitcast float %x to i32")
    upper = w.emit(f"lshr i32 {bits}, 16")
    bias = w.emit(f"add i32 {w.emit(f'and i32 {upper}, 1')}, 32767")
    rounded = w.emit(f"lshr i32 {w.emit(f'add i32 {bits}, {bias}')}, 16")
    is_nan, quiet = w.emit("fcmp uno float %x, %x"), w.emit(f"or i32 {upper}, 64")
    narrow = w.emit(f"trunc i32 {w.emit(f'select i1 {is_nan}, i32 {quiet}, i32 {rounded}')} to i16")
    w.do(f"ret bfloat {w.emit(f'bitcast i16 {narrow} to bfloat')}")
    w.define("@__truncsfbf2", "bfloat", [("float", "%x")], "weak")


def _define_from_double(module: ModuleWriter, type: str, name: str) -> None:
    """Goes through float, rounded to odd, so that the second rounding sees that bits were lost."""
    w = FunctionWriter(module)
    nearest = w.emit("fptrunc double %x to float")
    widened = w.emit(f"fpext float {nearest} to double")
    magnitudes = [w.intrinsic("fabs", "double", value) for value in (widened, "%x")]
    went_up = w.emit(f"zext i1 {w.emit(f'fcmp ogt double {magnitudes[0]}, {magnitudes[1]}')} to i32")
    is_inexact = w.emit(f"zext i1 {w.emit(f'fcmp one double {widened}, %x')} to i32")
    truncated = w.emit(f"sub i32 {w.emit(f'bitcast float {nearest} to i32')}, {went_up}")
    odd = w.emit(f"bitcast i32 {w.emit(f'or i32 {truncated}, {is_inexact}')} to float")
    w.do(f"ret {type} {w.emit(f'fptrunc float {odd} to {type}')}")
    w.define(name, type, [("double", "%x")], "weak")
