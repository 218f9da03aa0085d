"""Translates a module to LLVM IR in one walk.

A function takes the call's context before its own arguments, unless it is marked `sparsa.native`.
One that is marked `sparsa.entry` can be called from Python.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from sparsa.backend import calls, complex_numbers, derived_math, memory, raw, scalars, vectors
from sparsa.backend.control import write_blocks
from sparsa.backend.float_control import define_float_control
from sparsa.backend.half_floats import define_half_float_conversions
from sparsa.backend.llvm_types import aggregate, quoted
from sparsa.backend.stack_guards import check_recursion, define_stack_guards
from sparsa.backend.target import Target
from sparsa.backend.views import define_global
from sparsa.backend.writer import (
    MOST_RETURNED_PARTS,
    RESULTS,
    FunctionWriter,
    ModuleWriter,
    StackGuard,
    flat_parts,
)
from sparsa.ir.attributes import attribute, text_of
from sparsa.runtime.abi import ENTRY_PREFIX, LIBRARY_PREFIX

_LOWERINGS = (calls, complex_numbers, derived_math, memory, raw, scalars, vectors)
"""Importing a module registers the ops that it `lowers`."""


@dataclass(frozen=True)
class Translation:
    """A module as LLVM IR, with what linking it takes."""

    text: str
    exports: tuple[str, ...]
    libraries: tuple[str, ...]
    """The runtime libraries that the module calls."""


def translate(module: ModuleOp, target: Target) -> Translation:
    """Writes a module of loops over buffers as LLVM IR."""
    writer = ModuleWriter(module, target)
    for op in module.body.block.ops:
        if op.name == "memref.global":
            define_global(writer, op)
        elif op.name == "func.func" and op.regions[0].blocks:
            _write_function(writer, op)
    define_half_float_conversions(writer)
    define_float_control(writer)
    define_stack_guards(writer)
    external = [name.strip('@"') for name in writer.declarations if name not in writer.definitions]
    libraries = {name.split(".")[1] for name in external if name.startswith(LIBRARY_PREFIX)}
    return Translation(writer.text(), tuple(writer.exports), tuple(sorted(libraries)))


def _write_function(module: ModuleWriter, op: Operation) -> None:
    w, name, block = FunctionWriter(module), text_of(op, "sym_name"), op.regions[0].blocks[0]
    signature = attribute(op, "function_type")
    inputs, outputs = flat_parts(signature.inputs), flat_parts(signature.outputs)
    parameters = [(type, w.fresh()) for type in inputs]
    w.bind(block.args, [parameter for _, parameter in parameters])
    if "sparsa.recursive" in op.attributes:
        check_recursion(w, op)
    is_long = sum(x.name == "func.call" for x in block.ops) > module.target.tuning.most_calls_in_registers
    if is_long and "sparsa.setup" in op.attributes:
        _write_spilling(w, block)
    else:
        write_blocks(w, list(op.regions[0].blocks))
    if "sparsa.native" not in op.attributes:
        parameters.insert(0, ("i64", "%context"))
    returned = aggregate(outputs)
    if len(outputs) > MOST_RETURNED_PARTS:
        returned, parameters = "void", [*parameters, ("ptr", RESULTS)]
    is_exported = name.startswith(LIBRARY_PREFIX) and text_of(op, "sym_visibility") != "private"
    is_setup = "sparsa.setup" in op.attributes
    is_visible = is_exported or "sparsa.visible" in op.attributes
    w.define(module.symbol(name), returned, parameters, "" if is_visible else "internal", is_setup)
    if is_exported:
        module.exports.append(name)
    if "sparsa.entry" in op.attributes:
        _write_entry(module, name, inputs, outputs, is_setup)


def _write_spilling(w: FunctionWriter, block: Block) -> None:
    """Writes a body with its values on the stack. Register allocation takes the time of live values times calls."""
    w.spill(block.args)
    for op in block.ops:
        w.write(op)
        w.spill(op.results)


def _write_entry(module: ModuleWriter, name: str, inputs: list[str], outputs: list[str], is_setup: bool) -> None:
    """Moves each part of the arguments and results through one 64-bit word."""
    w, body = FunctionWriter(module), f"@entry.{next(module.serial)}"
    inputs_at, outputs_at = (w.emit(f"inttoptr i64 {address} to ptr") for address in ("%in", "%out"))

    def word(words: str, number: int) -> str:
        return w.emit(f"getelementptr i64, ptr {words}, i64 {number}")

    arguments = [(type, w.emit(f"load {type}, ptr {word(inputs_at, n)}")) for n, type in enumerate(inputs)]
    results = w.call_with_context(name, outputs, arguments, can_fail=False)
    for number, (type, result) in enumerate(zip(outputs, results)):
        w.do(f"store {type} {result}, ptr {word(outputs_at, number)}")
    w.do("ret void")
    w.define(body, "void", [("i64", "%context"), ("i64", "%in"), ("i64", "%out")], is_setup=is_setup)
    module.stack_guards.append(StackGuard("@" + quoted((ENTRY_PREFIX + name).encode()), body, ""))
    module.exports.append(ENTRY_PREFIX + name)
