"""Parses a program, and gives each function that Python may call a wrapper. Imported only when the cache misses."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from xdsl.dialects.builtin import MemRefType, ModuleOp, TensorType
from xdsl.ir import Attribute, Operation, SSAValue

from sparsa.compiler.lowering.lifetimes import is_written
from sparsa.compiler.lowering.outlining import call
from sparsa.errors import CompileError
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.attributes import attribute, constant_of, located, text_of
from sparsa.ir.builder import Builder, function
from sparsa.ir.literals import dtype_of
from sparsa.ir.opaque_types import POINTER
from sparsa.ir.syntax import parse
from sparsa.ir.value import Value
from sparsa.mlir.lowering.memref_printing import MEMREF_PRINTER
from sparsa.mlir.passes.prepare import prepare
from sparsa.mlir.programs.signatures import Signature, Slot, entry_name
from sparsa.native.runtime_functions import is_runtime_function
from sparsa.runtime.abi import LIBRARY_PREFIX
from sparsa.runtime.linker import Result

MOST_BRIEF_ELEMENTS = 1 << 20
"""A program without arguments or large files counts as brief if no tensor or kernel has more elements than this..."""
MOST_BRIEF_STEPS = 1 << 20
"""...and its nested loops, as far as its constants tell, take no more steps than this."""

_FILE_OPS = ("sparse_tensor.new", "sparse_tensor.out")


def build(
    text: str, filename: str, entry: str | None, has_small_files: bool
) -> tuple[ModuleOp, dict[str, Signature], dict[str, tuple[Result, ...]]]:
    """The module, its functions' signatures and its entries' results. With `entry`, just what that function needs."""
    module = parse(text, filename)
    inline_nested_modules(module)
    functions = {text_of(op, "sym_name"): op for op in module.body.block.ops if op.name == "func.func"}
    defined = [name for name, op in functions.items() if op.regions[0].blocks]
    if entry is not None and entry not in defined:
        raise CompileError(
            f"{filename}: error: there is no function '@{entry}'; there are: {', '.join(defined) or 'none'}"
        )
    needed = _reachable(functions, defined if entry is None else [entry])
    for name in functions.keys() - needed.keys():
        module.body.block.erase_op(functions[name])
    prepare(module)
    functions = {text_of(op, "sym_name"): op for op in module.body.block.ops if op.name == "func.func"}
    _check_external_calls(module, functions)
    for name in _recursive(functions):
        functions[name].attributes["sparsa.recursive"] = Builder.unit
    signatures = {name: _signature(functions, name) for name in (defined if entry is None else [entry])}
    if entry is not None and not signatures[entry].parameters and _is_brief(module, has_small_files):
        module.attributes["sparsa.brief"] = Builder.unit
    entries = {entry_name(name): _wrap(module, functions[name], x) for name, x in signatures.items() if not x.obstacle}
    return module, signatures, entries


def inline_nested_modules(module: ModuleOp) -> None:
    """Moves what nested modules hold into `module` itself."""
    block = module.body.block
    while nested := [op for op in block.ops if op.name == "builtin.module"]:
        for outer in nested:
            for op in list(outer.regions[0].block.ops):
                op.detach()
                block.insert_op_before(op, outer)
            block.erase_op(outer)


def _callees(function: Operation) -> list[str]:
    return [text_of(op, "callee") for op in function.walk() if op.name == "func.call"]


def _reachable(functions: Mapping[str, Operation], roots: Iterable[str]) -> dict[str, Operation]:
    found, waiting = {}, list(roots)
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = functions[name]
            waiting += _callees(found[name])
    return found


def _recursive(functions: Mapping[str, Operation]) -> set[str]:
    """The functions from which calls may go on without end."""
    sorter, remaining = TopologicalSorter({name: _callees(op) for name, op in functions.items()}), set(functions)
    with suppress(CycleError):
        sorter.prepare()
    while finite := sorter.get_ready():
        sorter.done(*finite)
        remaining.difference_update(finite)
    return remaining


def _check_external_calls(module: ModuleOp, functions: Mapping[str, Operation]) -> None:
    for op in module.walk():
        if op.name == "func.call" and not functions[name := text_of(op, "callee")].regions[0].blocks:
            takes_numbers = not any(hasattr(type, "get_shape") for type in (*op.operand_types, *op.result_types))
            is_c_function = takes_numbers and name.isidentifier() and hasattr(ctypes.CDLL(None), name)
            is_linked = is_c_function or name.startswith(LIBRARY_PREFIX)  # `sparsa opt` writes such calls.
            if not (is_linked or is_runtime_function(name) or MEMREF_PRINTER.fullmatch(name)):
                raise CompileError(located(op, f"'@{name}' has no body, and is not a function of the runtime"))


def _is_brief(module: ModuleOp, has_small_files: bool) -> bool:
    """Dynamic sizes and loop bounds are taken to be as large as the largest index that the program spells out."""
    largest, depth = 1, 1
    for op in module.walk():
        if "sparsa.recursive" in op.attributes:
            return False
        if op.name in ("scf.while", "cf.br", "cf.cond_br") or (op.name == "sparse_tensor.new" and not has_small_files):
            return False
        for result in op.results:
            if isinstance(result.type, TensorType | MemRefType):
                if math.prod(extent or 1 for extent in types.shape_of(result.type)) > MOST_BRIEF_ELEMENTS:
                    return False
            elif result.type == types.INDEX or any(use.operation.name == "scf.for" for use in result.uses):
                largest = max(largest, constant_of(result) or 0)
        nesting, outer = 0, op
        while outer is not None:
            nesting += outer.name in ("scf.for", "scf.parallel") or (outer.name == "linalg.generic") * 2
            outer = outer.parent_op()
        depth = max(depth, nesting)
    return largest**depth <= MOST_BRIEF_STEPS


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


def _signature(functions: Mapping[str, Operation], name: str) -> Signature:
    ops = [op for reached in _reachable(functions, [name]).values() for op in reached.walk()]
    declares = any(op.name == "func.func" and not op.regions[0].blocks for op in ops)
    prints, uses_files = (
        declares or any(op.name.endswith(".print") for op in ops),
        any(op.name in _FILE_OPS for op in ops),
    )
    arguments, outputs = functions[name].regions[0].blocks[0].args, attribute(functions[name], "function_type").outputs
    slots: list[Slot] = []
    for type, argument in (*((x.type, x) for x in arguments), *((type, None) for type in outputs)):
        try:
            slots.append(_slot(type, argument))
        except ValueError:
            return Signature((), (), prints, uses_files, f"'@{name}' cannot be called from Python, which has no {type}")
    return Signature(tuple(slots[: len(arguments)]), tuple(slots[len(arguments) :]), prints, uses_files)


def _outer_type(type: Attribute, slot: Slot) -> Attribute:
    """Scalars travel as tensors of rank 0, and a pointer as the bytes that it points at."""
    if slot.kind == "memref":
        return types.memref(types.element_of(type), slot.shape)
    return {"tensor": type, "pointer": types.memref(types.I8)}.get(slot.kind) or types.tensor(type, ())


def _inward(value: Value, type: Attribute, slot: Slot) -> Value:
    b = value.b
    if slot.kind == "pointer":
        address = b.value("memref.extract_aligned_pointer_as_index", (value,), types.INDEX)
        return b.value("builtin.unrealized_conversion_cast", (address,), type)
    return (
        value
        if value.type == type
        else b.value("memref.cast" if slot.kind == "memref" else "tensor.extract", (value,), type)
    )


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


def _results(type: Attribute, slot: Slot) -> list[Result]:
    encoding, rank = types.encoding_of(type), len(slot.shape)
    if encoding is None:
        return [Result(slot.dtype, rank)]
    return [
        *[Result(None)] * rank,
        *(Result(x.dtype.name, 1) for x in layout_of(encoding).fields),
        Result(slot.dtype, 1),
    ]


def _wrap(module: ModuleOp, callee: Operation, signature: Signature) -> tuple[Result, ...]:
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
