"""Defines the conversions of f16 and bf16 that LLVM calls where the CPU has no instruction for them."""

from sparsa.backend.writer import FunctionWriter, ModuleWriter

_DROPPED_BITS = 23 - 10
_REBIAS = (127 - 15) << 23
"""The difference between the exponent biases of f32 and f16, in the place of f32's exponent."""
_HALF_LEAST_NORMAL, _HALF_INFINITY, _FLOAT_INFINITY = 0x400, 0x7C00, 0x7F800000


def define_half_float_conversions(module: ModuleWriter) -> None:
    text = "".join(module.definitions.values())
    if "bfloat" in text:
        _define_float_to_bfloat(module)
        _define_from_double(module, "bfloat", "@__truncdfbf2")
    if "half" in text:
        _define_from_double(module, "half", "@__truncdfhf2")
        if module.target.is_x86:
            _define_half_to_float(module)
            _define_float_to_half(module)


def _define_half_to_float(module: ModuleWriter) -> None:
    """No step sees a subnormal float, so flushing those to zero changes nothing."""
    w = FunctionWriter(module)
    bits = w.emit(f"zext i16 {w.emit('bitcast half %x to i16')} to i32")
    magnitude = w.emit(f"and i32 {bits}, {0x7FFF}")
    shifted = w.emit(f"shl i32 {magnitude}, {_DROPPED_BITS}")
    normal, special = w.emit(f"add i32 {shifted}, {_REBIAS}"), w.emit(f"or i32 {shifted}, {_FLOAT_INFINITY}")
    scaled = w.emit(f"fmul float {w.emit(f'sitofp i32 {magnitude} to float')}, {2.0**-24:.20e}")
    finite = _select_below(w, magnitude, _HALF_LEAST_NORMAL, w.emit(f"bitcast float {scaled} to i32"), normal)
    unsigned = _select_below(w, magnitude, _HALF_INFINITY, finite, special)
    sign = w.emit(f"shl i32 {w.emit(f'lshr i32 {bits}, 15')}, 31")
    signed = w.emit(f"or i32 {unsigned}, {sign}")
    w.do(f"ret float {w.emit(f'bitcast i32 {signed} to float')}")
    w.define("@__extendhfsf2", "float", [("half", "%x")], "weak")


def _define_float_to_half(module: ModuleWriter) -> None:
    """Rounds to nearest, ties to even. Adding 0.5 does that for a subnormal result, whose unit is 2^-24 as well."""
    w = FunctionWriter(module)
    bits = w.emit("bitcast float %x to i32")
    magnitude = w.emit(f"and i32 {bits}, {0x7FFFFFFF}")
    upper = w.emit(f"lshr i32 {magnitude}, {_DROPPED_BITS}")
    bias = w.emit(f"add i32 {w.emit(f'and i32 {upper}, 1')}, {(1 << _DROPPED_BITS - 1) - 1 - _REBIAS}")
    rounded = w.emit(f"lshr i32 {w.emit(f'add i32 {magnitude}, {bias}')}, {_DROPPED_BITS}")
    normal = w.intrinsic("umin", "i32", rounded, str(_HALF_INFINITY))
    aligned = w.emit(f"fadd float {w.intrinsic('fabs', 'float', '%x')}, 0.5")
    subnormal = w.emit(f"and i32 {w.emit(f'bitcast float {aligned} to i32')}, {0xFFFF}")
    number = _select_below(w, magnitude, (_HALF_LEAST_NORMAL << _DROPPED_BITS) + _REBIAS, subnormal, normal)
    quiet = w.emit(f"or i32 {w.emit(f'and i32 {upper}, 1023')}, {0x7E00}")
    unsigned = _select_below(w, magnitude, _FLOAT_INFINITY + 1, number, quiet)
    sign = w.emit(f"shl i32 {w.emit(f'lshr i32 {bits}, 31')}, 15")
    narrow = w.emit(f"trunc i32 {w.emit(f'or i32 {unsigned}, {sign}')} to i16")
    w.do(f"ret half {w.emit(f'bitcast i16 {narrow} to half')}")
    w.define("@__truncsfhf2", "half", [("float", "%x")], "weak")


def _select_below(w: FunctionWriter, bits: str, limit: int, below: str, otherwise: str) -> str:
    return w.emit(f"select i1 {w.emit(f'icmp ult i32 {bits}, {limit}')}, i32 {below}, i32 {otherwise}")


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
