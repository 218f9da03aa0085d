"""Lowers globals, and the ops that only say how to see a value."""

import math
from collections.abc import Sequence

from xdsl.ir import Operation

from sparsa.backend.llvm_types import byte_size, quoted
from sparsa.backend.memory import MemRef, mixed, row_major_strides, view_parts
from sparsa.backend.scalars import operand_type, result_type
from sparsa.backend.writer import FunctionWriter, ModuleWriter, flat_parts, lowers
from sparsa.ir import types
from sparsa.ir.attributes import attribute, error_at, reassociation_of, static_entries, text_of
from sparsa.ir.literals import is_literal, literal_of

_SPARE_BYTES = 64
"""Kernels may read past the end of an empty buffer, and ignore what they get."""


def define_global(module: ModuleWriter, op: Operation) -> None:
    """Defines a global. Even a constant one is writable, so that a stray store cannot crash."""
    name, type, initial = module.symbol(text_of(op, "sym_name")), attribute(op, "type"), attribute(op, "initial_value")
    data = b""
    if is_literal(initial) and any((literal := literal_of(initial)).values.tobytes()):
        data = literal.elements().tobytes() + bytes(_SPARE_BYTES)
    size = math.prod(type.get_shape()) * byte_size(type.element_type) + _SPARE_BYTES
    contents = f"c{quoted(data)}" if data else "zeroinitializer"
    module.definitions[name] = f"{name} = private global [{size} x i8] {contents}, align 64"


@lowers("memref.get_global")
def _get_global(w: FunctionWriter, op: Operation) -> list[str]:
    return ["0", w.module.symbol(text_of(op, "name")), *map(str, types.shape_of(op.results[0].type))]


@lowers("memref.cast", "memref.assume_alignment")
def _cast(w: FunctionWriter, op: Operation) -> list[str]:
    source = MemRef(w, op.operands[0])
    return view_parts(op.results[0], source.owner, source.data, source.sizes, source.strides)


@lowers("memref.extract_aligned_pointer_as_index")
def _address(w: FunctionWriter, op: Operation) -> str:
    return w.emit(f"ptrtoint ptr {w.parts(op.operands[0])[1]} to i64")


@lowers("memref.extract_strided_metadata")
def _metadata(w: FunctionWriter, op: Operation) -> list[str]:
    """The data pointer already includes the offset."""
    source = MemRef(w, op.operands[0])
    return [source.owner, source.data, "0", *source.sizes, *source.strides]


@lowers("memref.collapse_shape")
def _collapse(w: FunctionWriter, op: Operation) -> list[str]:
    source, sizes, strides = MemRef(w, op.operands[0]), [], []
    for group in reassociation_of(op):
        sizes.append(row_major_strides(w, ["1", *(source.sizes[dim] for dim in group)])[0])
        strides.append(source.strides[max((dim for dim in group if source.sizes[dim] != "1"), default=group[-1])])
    return view_parts(op.results[0], source.owner, source.data, sizes, strides)


@lowers("memref.expand_shape")
def _expand(w: FunctionWriter, op: Operation) -> list[str]:
    source, strides = MemRef(w, op.operands[0]), []
    sizes = mixed(static_entries(op, "static_output_shape"), map(w.one, op.operands[1:]))
    for group, stride in zip(reassociation_of(op), source.strides):
        strides += row_major_strides(w, [*(sizes[dim] for dim in group), stride])[:-1]
    return view_parts(op.results[0], source.owner, source.data, sizes, strides or ["1"] * len(sizes))


@lowers("memref.transpose")
def _transpose(w: FunctionWriter, op: Operation) -> list[str]:
    source, order = MemRef(w, op.operands[0]), [x.position for x in attribute(op, "permutation").data.results]
    sizes, strides = ([words[dim] for dim in order] for words in (source.sizes, source.strides))
    return view_parts(op.results[0], source.owner, source.data, sizes, strides)


@lowers("memref.view")
def _view(w: FunctionWriter, op: Operation) -> list[str]:
    source, sizes = MemRef(w, op.operands[0]), mixed(types.shape_of(op.results[0].type), map(w.one, op.operands[2:]))
    return [source.owner, source.address([w.one(op.operands[1])]), *sizes]


@lowers("llvm.mlir.zero", "llvm.mlir.undef", "llvm.mlir.poison")
def _zero(w: FunctionWriter, op: Operation) -> list[str]:
    return ["zeroinitializer"] * len(flat_parts(op.result_types))


@lowers("vector.shape_cast")
def _shape_cast(w: FunctionWriter, op: Operation) -> Sequence[str]:
    """A vector of any rank is one LLVM vector, in row-major order."""
    assert operand_type(op) == result_type(op)
    return w.parts(op.operands[0])


@lowers("builtin.unrealized_conversion_cast")
def _reinterpret(w: FunctionWriter, op: Operation) -> list[str]:
    """Regroups parts, turning addresses into integers and back."""
    given, wanted = w.typed(op.operands), flat_parts(op.result_types)
    if [type.replace("ptr", "i64") for type, _ in given] != [type.replace("ptr", "i64") for type in wanted]:
        raise error_at(op, f"'{op.name}' is not supported between these types")
    return [
        value if type == to else w.emit(f"{'ptrtoint' if type == 'ptr' else 'inttoptr'} {type} {value} to {to}")
        for (type, value), to in zip(given, wanted)
    ]
