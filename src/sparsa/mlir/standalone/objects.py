"""Compiles a module to an object file that needs only the C library, and writes its header."""

import re
from dataclasses import dataclass

import llvmlite.binding as llvm
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.backend.target import Target
from sparsa.backend.translate import translate
from sparsa.backend.writer import OWN_PREFIX
from sparsa.compiler import debug
from sparsa.compiler.libraries import library_module
from sparsa.compiler.pipeline import bind_runtime, effort_of, lower, to_llvm, to_machine_code
from sparsa.configuration import Options
from sparsa.errors import CompileError
from sparsa.ir.attributes import attribute, error_at, text_of
from sparsa.ir.opaque_types import POINTER
from sparsa.mlir.pipeline import prepare
from sparsa.mlir.standalone.abi import PREFIX, Prototype, define_import, define_wrapper, has_c_form
from sparsa.mlir.standalone.header import header_text
from sparsa.native import c_entry


@dataclass(frozen=True)
class Standalone:
    """An object file and its C header."""

    image: bytes
    header: str


def _has_c_interface(op: Operation) -> bool:
    return attribute(op, "llvm.emit_c_interface") is not None


def _mark_entries(module: ModuleOp) -> list[Prototype]:
    """The functions with `llvm.emit_c_interface`, and the other public ones that C can call."""
    signatures = []
    for op in module.body.block.ops:
        if op.name != "func.func" or not op.regions[0].blocks:
            continue
        name, type = text_of(op, "sym_name"), attribute(op, "function_type")
        problems = [f"C has no form for {x}" for x in (*type.inputs, *type.outputs) if not has_c_form(x)]
        problems += [] if re.fullmatch(r"\w+", name, re.ASCII) else ["its name is not a C identifier"]
        is_requested = _has_c_interface(op)
        if problems and is_requested:
            raise error_at(op, f"the function {name!r} cannot have a C interface: {problems[0]}")
        if not problems and (is_requested or text_of(op, "sym_visibility") != "private"):
            op.attributes["sparsa.entry"] = UnitAttr()
            signatures.append(Prototype(name, tuple(type.inputs), tuple(type.outputs)))
    if not signatures:
        raise CompileError("there is nothing to export: no public function has a signature that C can call")
    return signatures


def _add_core(module: ModuleOp, target: Target) -> None:
    """Comes last. Programs declare its functions without the context that they take, so the two verify only apart."""
    core = ModuleOp([])
    c_entry.define(core, target)
    debug.inspect(core, "of the library core", debug.Detail.LIBRARIES)
    Rewriter.inline_block(core.body.block, InsertPoint.at_end(module.body.block))


def _with_libraries(module: ModuleOp, target: Target) -> llvm.ModuleRef:
    context, translation = llvm.create_context(), to_llvm(module, target)
    linked, needed = llvm.parse_assembly(translation.text, context), list(translation.libraries)
    for name in needed:
        if name != "core":
            translation = translate(library_module(name), target)
            linked.link_in(llvm.parse_assembly(translation.text, context))
            needed += [other for other in translation.libraries if other not in needed]
    return linked


def build_standalone(module: ModuleOp, options: Options, target: Target) -> Standalone:
    """Compiles `module`, and consumes it. Only the C interfaces are visible, so that objects can be linked together."""
    for op in module.walk():
        if op.name in ("sparse_tensor.new", "sparse_tensor.out") and POINTER in op.operand_types:
            raise error_at(op, f"'{op.name}' needs Python for its file; pass the tensor from C instead")
    prepare(module, options)
    signatures = _mark_entries(module)
    imports = [text_of(op, "sym_name") for op in module.body.block.ops if _has_c_interface(op)]
    lower(module, options, target)
    bind_runtime(module)
    for op in list(module.body.block.ops):
        if op.name == "func.func" and not op.regions[0].blocks and text_of(op, "sym_name") in imports:
            define_import(module, op)
    for signature in signatures:
        define_wrapper(module, signature)
    debug.inspect(module, "with its C interface")
    _add_core(module, target)
    linked = _with_libraries(module, target)
    for symbol in (*linked.functions, *linked.global_variables):
        if not symbol.is_declaration and symbol.linkage == llvm.Linkage.external:
            symbol.linkage = "internal"
    exports = {PREFIX + signature.name: "external" for signature in signatures} | {c_entry.ERROR_HANDLER: "weak_any"}
    for name, linkage in exports.items():
        function = linked.get_function(OWN_PREFIX + name)
        function.name, function.linkage = name, linkage
    return Standalone(to_machine_code(str(linked), target, effort_of(module)), header_text(signatures))
