"""Parses a program, and gives each function that Python may call a wrapper. Imported only when the cache misses."""

import ctypes
from collections.abc import Mapping

from xdsl.dialects.builtin import MemRefType, ModuleOp, TensorType
from xdsl.ir import Attribute, Operation, SSAValue

from sparsa.compiler.lowering.lifetimes import is_written
from sparsa.compiler.lowering.outlining import call
from sparsa.configuration import Options
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.attributes import attribute, error_at, text_of
from sparsa.ir.builder import function
from sparsa.ir.literals import dtype_of
from sparsa.ir.opaque_types import POINTER
from sparsa.ir.value import Value
from sparsa.mlir.call_graph import functions_of, reachable
from sparsa.mlir.lowering.memref_printing import MEMREF_PRINTER
from sparsa.mlir.parsing import parse
from sparsa.mlir.pipeline import check_entry, defined_functions, inline_nested_modules, prepare
from sparsa.mlir.programs.signatures import Interface, Slot, entry_name
from sparsa.native.runtime_functions import is_runtime_function
from sparsa.runtime.abi import LIBRARY_PREFIX
from sparsa.runtime.linker import EntryResult

_FILE_OPS = ("sparse_tensor.new", "sparse_tensor.out")


def build(
    text: str, filename: str, options: Options, entry: str | None, has_small_files: bool
) -> tuple[ModuleOp, dict[str, Interface], dict[str, tuple[EntryResult, ...]]]:
    """The module, its functions' signatures and its entries' results. With `entry`, just what that function needs."""
    module = parse(text, filename)
    inline_nested_modules(module)
    check_entry(module, entry, filename)
    functions, called = functions_of(module), defined_functions(module) if entry is None else [entry]
    for name in functions.keys() - reachable(functions, called).keys():
        module.body.block.erase_op(functions[name])
    prepare(module, options, entry, has_small_files)
    functions = functions_of(module)
    _check_external_calls(module, functions)
    signatures = {name: _signature(functions, name) for name in called}
    entries = {entry_name(name): _wrap(module, functions[name], x) for name, x in signatures.items() if not x.obstacle}
    return module, signatures, entries


def _check_external_calls(module: ModuleOp, functions: Mapping[str, Operation]) -> None:
    for op in module.walk():
        if op.name == "func.call" and not functions[name := text_of(op, "callee")].regions[0].blocks:
            takes_numbers = not any(hasattr(type, "get_shape") for type in (*op.operand_types, *op.result_types))
            is_c_function = takes_numbers and name.isidentifier() and hasattr(ctypes.CDLL(None), name)
            is_linked = is_c_function or name.startswith(LIBRARY_PREFIX)  # `sparsa opt` writes such calls.
            if not (is_linked or is_runtime_function(name) or MEMREF_PRINTER.fullmatch(name)):
                raise error_at(op, f"'@{name}' has no body, and is not a function of the runtime")


def _slot(type: Attribute, argument: SSAValue | None = None) -> Slot:
    """Raises `ValueError` for a type that Python has no counterpart of."""
    if type == POINTER and argument is not None:
        return Slot("pointer", str(type))
    if not isinstance(type, TensorType | MemRefType):
        return Slot("scalar", str(type), dtype_of(type).name)
    dtype, shape, encoding = dtype_of(type.element_type).name, types.shape_of(type), types.encoding_of(type)
    if isinstance(type, MemRefType):
        return Slot("memref", str(type), dtype, shape, None, argument is not None and is_written(argument))
    if encoding is not None and encoding.slices:
        raise ValueError
    text = str(types.tensor(type.element_type, shape))
    return Slot("tensor", text, dtype, shape, None if encoding is None else str(encoding))


def _signature(functions: Mapping[str, Operation], name: str) -> Interface:
    ops = [op for reached in reachable(functions, [name]).values() for op in reached.walk()]
    declares = any(op.name == "func.func" and not op.regions[0].blocks for op in ops)
    prints = declares or any(op.name.endswith(".print") for op in ops)
    uses_files = any(op.name in _FILE_OPS for op in ops)
    arguments, outputs = functions[name].regions[0].blocks[0].args, attribute(functions[name], "function_type").outputs
    slots: list[Slot] = []
    for type, argument in (*((x.type, x) for x in arguments), *((type, None) for type in outputs)):
        try:
            slots.append(_slot(type, argument))
        except ValueError:
            return Interface((), (), prints, uses_files, f"'@{name}' cannot be called from Python, which has no {type}")
    return Interface(tuple(slots[: len(arguments)]), tuple(slots[len(arguments) :]), prints, uses_files)


def _outer_type(type: Attribute, slot: Slot) -> Attribute:
    """Scalars travel as tensors of rank 0, and a pointer as the bytes that it points at."""
    if slot.kind == "memref":
        return types.memref(types.element_of(type), slot.shape)
    if slot.kind == "pointer":
        return types.memref(types.I8)
    return type if slot.kind == "tensor" else types.tensor(type, ())


def _inward(value: Value, type: Attribute, slot: Slot) -> Value:
    b = value.b
    if slot.kind == "pointer":
        address = b.value("memref.extract_aligned_pointer_as_index", (value,), types.INDEX)
        return b.value("builtin.unrealized_conversion_cast", (address,), type)
    if value.type == type:
        return value
    return b.value("memref.cast" if slot.kind == "memref" else "tensor.extract", (value,), type)


def _outward(value: Value, slot: Slot) -> Value:
    b = value.b
    if slot.kind == "scalar":
        return b.value("tensor.from_elements", (value,), types.tensor(value.type, ()))
    if slot.kind == "memref":
        # The array that Python gets takes the place of the `dealloc` that a caller would owe.
        b.op("memref.dealloc", (value,))
        if types.is_strided(value.type):
            return b.value("bufferization.to_tensor", (value,), types.tensor(value.element_type, slot.shape))
    return value


def _results(type: Attribute, slot: Slot) -> list[EntryResult]:
    encoding, rank = types.encoding_of(type), len(slot.shape)
    if encoding is None:
        return [EntryResult(slot.dtype, rank)]
    indices = [EntryResult(field.dtype.name, 1) for field in layout_of(encoding).fields]
    return [*[EntryResult(None)] * rank, *indices, EntryResult(slot.dtype, 1)]


def _wrap(module: ModuleOp, callee: Operation, signature: Interface) -> tuple[EntryResult, ...]:
    """A function that uses files takes the host's callback first."""
    name, type = text_of(callee, "sym_name"), attribute(callee, "function_type")
    inputs = [*[types.INDEX] * signature.uses_files, *map(_outer_type, type.inputs, signature.parameters)]
    with function(module, entry_name(name), inputs, "sparsa.entry") as (b, arguments):
        b.location = callee.location
        if signature.uses_files:
            b.call("sparsaSetFileHost", [arguments.pop(0)])
        results = call(b, name, list(map(_inward, arguments, type.inputs, signature.parameters)), list(type.outputs))
        b.op("func.return", list(map(_outward, results, signature.results)))
    return tuple(result for output, slot in zip(type.outputs, signature.results) for result in _results(output, slot))
