"""The passes of `sparsa opt` that work on buffers. Each changes its module in place."""

from __future__ import annotations

from dataclasses import replace as with_fields

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint

from sparsa.backend.target import Target
from sparsa.compiler.lowering.buffer_options import clear_new_room
from sparsa.compiler.lowering.outlining import Outliner
from sparsa.compiler.passes.rewriting import building_at, replace
from sparsa.compiler.pipeline import lower
from sparsa.configuration import Options
from sparsa.ir.attributes import text_of
from sparsa.ir.value import Value
from sparsa.mlir.lowering.buffers import emit_push_back
from sparsa.mlir.lowering.sorting import emit_sort
from sparsa.mlir.lowering.specifiers import WithSpecifier


def sparse_tensor_codegen(module: ModuleOp, options: Options, target: Target) -> None:
    """A sparse tensor becomes its buffers and a storage specifier. Unlike MLIR's, this lowers dense tensors too."""
    lower(module, with_fields(options, enable_runtime_library=False), target, WithSpecifier())


def sparse_tensor_conversion(module: ModuleOp, options: Options, target: Target) -> None:
    """A sparse tensor becomes an opaque pointer, and its ops become calls."""
    lower(module, with_fields(options, enable_runtime_library=True), target)


def sparse_buffer_rewrite(module: ModuleOp, options: Options) -> None:
    """`push_back` becomes a reallocation and a store, and `sort` a call of functions that are added."""
    outliner = Outliner(module, [text_of(op, "sym_name") for op in module.body.block.ops])
    grown: list[Value] = []

    def resize(buffer: Value, capacity: Value) -> Value:
        grown.append(buffer.b.realloc(buffer, capacity))
        return grown[-1]

    for op in [op for op in module.walk() if op.name in ("sparse_tensor.push_back", "sparse_tensor.sort")]:
        with building_at(InsertPoint.before(op), op) as b:
            operands = [Value(b, operand) for operand in op.operands]
            results = emit_push_back(op, operands, resize) if op.results else emit_sort(outliner, op, operands)
        replace(op, results or ())
    if options.enable_buffer_initialization:
        for buffer in grown:
            assert isinstance(buffer.ssa.owner, Operation)
            clear_new_room(buffer.ssa.owner)
