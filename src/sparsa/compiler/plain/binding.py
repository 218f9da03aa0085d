"""The last step of `sparsa opt`, where the other commands bind the module to Sparsa's allocator and threads."""

from collections.abc import Collection

from xdsl.dialects.builtin import IntegerType, ModuleOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.backend.memory import MANUAL, READ_UNWRITTEN
from sparsa.compiler.debug import run_pass
from sparsa.compiler.lowering.buffer_options import drop_unwanted_releases, fill_new_room
from sparsa.compiler.lowering.function import PROGRAM_MEMREFS
from sparsa.compiler.lowering.module import COUNTS_REFERENCES
from sparsa.compiler.passes.rewriting import rewrite
from sparsa.compiler.passes.stand_in_loads import guard_stand_in_loads
from sparsa.compiler.plain.helpers import define_helpers, inline_printers
from sparsa.compiler.plain.offsets import remove_offsets
from sparsa.compiler.plain.ownership import assign_owners
from sparsa.ir import types
from sparsa.ir.attributes import constant_of
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value


def bind_plain(module: ModuleOp) -> None:
    """Makes a module that `lower` has left mean the same to MLIR as to Sparsa."""
    complete_loops(module)
    run_pass(inline_printers, module)
    run_pass(remove_offsets, module)
    run_pass(assign_owners, module)
    rewrite(module, {"arith.constant": _signless})
    drop_unwanted_releases(module)
    del module.attributes[COUNTS_REFERENCES]
    for function in module.ops:
        _hoist_allocas(function)
        function.attributes.pop(PROGRAM_MEMREFS, None)
        for op in function.walk():
            op.attributes.pop(MANUAL, None)


def complete_loops(module: ModuleOp, written: Collection[Operation] = ()) -> None:
    """Frees emitted loops of what they assume of Sparsa's runtime. The ops that the user has `written` stay."""
    if all(op in written for op in module.walk()):
        return
    run_pass(guard_stand_in_loads, module, written)
    run_pass(define_helpers, module)
    for op in [op for op in module.walk() if op.attributes.pop(READ_UNWRITTEN, None) is not None]:
        fill_new_room(op)


def _signless(b: Builder, constant: Operation) -> list[Value] | None:
    """MLIR has no constant of a type with a sign, such as the zero that fills a tensor of ui32."""
    type, number = constant.results[0].type, constant_of(constant.results[0])
    if not isinstance(type, IntegerType) or type == (bits := types.integer(types.bit_width(type))):
        return None
    return [b.value("builtin.unrealized_conversion_cast", [b.constant(number, bits)], type)]


def _hoist_allocas(function: Operation) -> None:
    """Sparsa gives each one slot in the frame. In MLIR, one in a loop takes more of the stack with every step."""
    for op in [op for op in function.walk() if op.name == "memref.alloca"]:
        if op.parent is not (entry := function.regions[0].blocks[0]):
            op.detach()
            Rewriter.insert_op(op, InsertPoint.at_start(entry))
