"""How MLIR's types and literals are spelled in LLVM IR.

A value is a tuple of LLVM scalars, its parts. A complex number has two. A memref has its owner (see
`abi.BORROWED`), its data pointer, its sizes and, with a strided layout, its strides.
"""

import math
import re
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

from xdsl.dialects import builtin
from xdsl.dialects.builtin import ComplexType, MemRefType, VectorType
from xdsl.ir import Attribute

from sparsa.errors import CompileError
from sparsa.ir import types
from sparsa.ir.opaque_types import PointerType

_FLOATS: dict[Attribute, str] = {
    builtin.f16: "half",
    builtin.bf16: "bfloat",
    builtin.f32: "float",
    builtin.f64: "double",
}
_MANGLED = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "ptr": 64, "i1": 8, "vscale": 16}
"""What each word of a type's name multiplies its size by, at most."""


@cache
def parts_of(type: Attribute) -> tuple[str, ...]:
    if types.is_integer(type):
        return (f"i{types.bit_width(type)}",)
    if type in _FLOATS:
        return (_FLOATS[type],)
    if isinstance(type, ComplexType):
        return parts_of(type.element_type) * 2
    if isinstance(type, VectorType):
        scale = "vscale x " if type.get_num_scalable_dims() else ""
        return (f"<{scale}{type.element_count()} x {parts_of(type.element_type)[0]}>",)
    if isinstance(type, PointerType):
        return ("ptr",)
    if isinstance(type, MemRefType):
        return ("i64", "ptr") + ("i64",) * (type.get_num_dims() * (1 + types.is_strided(type)))
    raise CompileError(f"the type {type} is not supported")


def aggregate(parts: Sequence[str]) -> str:
    """One type that holds all the parts."""
    return "void" if not parts else parts[0] if len(parts) == 1 else "{" + ", ".join(parts) + "}"


def stored_type(element: Attribute) -> str:
    """The type of a memref's elements in memory. An i1 takes a byte."""
    return "i8" if element == types.I1 else aggregate(parts_of(element))


def byte_size(element: Attribute) -> int:
    if isinstance(element, MemRefType | PointerType):
        return 8 * len(parts_of(element))
    bits = types.bit_width(types.scalar_of(element)) * (types.lanes_of(element) or 1)
    return 1 << max((bits - 1).bit_length() - 3, 0)


@cache
def most_bytes(llvm_type: str) -> int:
    """An upper bound on the size of a value in memory, padding included."""
    if array := re.fullmatch(r"\[(\d+) x (.*)\]", llvm_type):
        return int(array[1]) * most_bytes(array[2])
    if llvm_type.startswith("{"):
        return 2 * sum(most_bytes(field) for field in llvm_type[1:-1].split(", ") if field)
    factors = llvm_type.strip("<>").split(" x ")
    bits = math.prod(_BITS.get(factor) or int(factor.removeprefix("i")) for factor in factors)
    return 1 << max((bits - 1).bit_length() - 3, 0)


def alignment(element: Attribute) -> int:
    """What NumPy guarantees for an aligned array."""
    scalar = element.element_type if isinstance(element, ComplexType | VectorType) else element
    return min(byte_size(scalar), 8)


def mangled(llvm_type: str) -> str:
    """The suffix of an overloaded intrinsic."""
    if llvm_type.startswith("<"):
        *scale, lanes, _, scalar = llvm_type[1:-1].split(" ")
        return f"{'nxv' if scale else 'v'}{lanes}{mangled(scalar)}"
    return _MANGLED.get(llvm_type, llvm_type)


def with_scalar(llvm_type: str, scalar: str) -> str:
    """`scalar`, as a vector if `llvm_type` is one."""
    return f"{llvm_type.rpartition(' ')[0]} {scalar}>" if llvm_type.startswith("<") else scalar


def splat(llvm_type: str, literal: object) -> str:
    return f"splat ({llvm_type[:-1].rpartition(' ')[2]} {literal})" if llvm_type[0] == "<" else str(literal)


def literal(number: Any, type: Any) -> str:
    """A scalar of this type. Floats are written as bits, so none is rounded on the way."""
    if types.is_integer(type):
        width = types.bit_width(type)
        number = int(number) % (1 << width)
        if width == 1:
            return "true" if number else "false"
        return str(number - (number >> (width - 1) << width))
    packed = type.pack((number,))
    if len(packed) == 2:
        return f"0x{'H' if type == builtin.f16 else 'R'}{packed[::-1].hex().upper()}"
    return "0x" + struct.pack(">d", type.unpack(packed, 1)[0]).hex().upper()


def quoted(data: bytes) -> str:
    """A string or name in which no byte can end the quotation."""
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data) + '"'
