"""Lowers calls, and printing through C's `printf`."""

from xdsl.dialects.builtin import IntegerType, MemRefType, Signedness
from xdsl.ir import Operation, SSAValue

from sparsa.backend.memory import MemRef
from sparsa.backend.writer import FunctionWriter, Typed, flat_parts, lowers
from sparsa.ir import types
from sparsa.ir.attributes import attribute, error_at, text_of
from sparsa.runtime.abi import LIBRARY_PREFIX

_PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}


@lowers("func.call")
def _call(w: FunctionWriter, op: Operation) -> list[str]:
    """A function that is only declared is C's, and takes each memref as the fields of MLIR's descriptor."""
    name, results = text_of(op, "callee"), flat_parts(op.result_types)
    callee = w.module.symbols.get(name)
    if callee is None or callee.regions[0].blocks or name.startswith(LIBRARY_PREFIX):
        return w.call_with_context(name, results, w.typed(op.operands))
    if any(isinstance(type, MemRefType) for type in op.result_types):
        raise error_at(op, "a function that is only declared cannot return a tensor or memref")
    return w.call(w.module.symbol(name), results, [field for x in op.operands for field in _c_fields(w, x)])


def _c_fields(w: FunctionWriter, value: SSAValue) -> list[Typed]:
    if not isinstance(value.type, MemRefType):
        return w.typed([value])
    memref = MemRef(w, value)
    return [*[("ptr", memref.data)] * 2, *(("i64", word) for word in ("0", *memref.sizes, *memref.strides))]


def _printable(w: FunctionWriter, op: Operation) -> tuple[str, Typed]:
    """The conversion and the argument for a scalar. Signless integers are signed, but for i1 and `index`."""
    scalar, ((type, value),) = op.operands[0].type, w.typed(op.operands)
    if type == "ptr":
        return "%p", (type, value)
    if not types.is_integer(scalar):
        return "%g", ("double", value if type == "double" else w.emit(f"fpext {type} {value} to double"))
    if types.bit_width(scalar) > 64:
        raise error_at(op, "integers wider than 64 bits cannot be printed")
    is_signed = isinstance(scalar, IntegerType) and scalar.signedness.data != Signedness.UNSIGNED and type != "i1"
    wide = value if type == "i64" else w.emit(f"{'sext' if is_signed else 'zext'} {type} {value} to i64")
    return "%lld" if is_signed else "%llu", ("i64", wide)


@lowers("vector.print")
def _print(w: FunctionWriter, op: Operation) -> None:
    """Of a scalar, of text, or of punctuation alone. As in MLIR, none follows text."""
    ending = _PUNCTUATION[text_of(op, "punctuation") or "newline"]
    if attribute(op, "stringLiteral") is not None:
        pattern, argument = "%s", ("ptr", w.module.string(text_of(op, "stringLiteral")))
    elif op.operands:
        conversion, argument = _printable(w, op)
        pattern = conversion + ending
    else:
        pattern, argument = "%s", ("ptr", w.module.string(ending))
    w.module.declarations["@printf"] = "declare i32 @printf(ptr, ...)"
    w.emit(f"call i32 (ptr, ...) @printf(ptr {w.module.string(pattern)}, {' '.join(argument)})")
