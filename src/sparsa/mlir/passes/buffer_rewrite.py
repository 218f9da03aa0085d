"""`--sparse-buffer-rewrite`: lowers the sparse ops that work on buffers, and leaves tensors alone."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from sparsa.compiler.lowering.buffer_options import fill_new_room
from sparsa.compiler.lowering.outlining import Outliner
from sparsa.compiler.passes.rewriting import rewrite, values_of
from sparsa.configuration import Options
from sparsa.ir.attributes import defining_op, text_of
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value
from sparsa.mlir.lowering.push_back import emit_push_back
from sparsa.mlir.lowering.sorting import emit_sort


def sparse_buffer_rewrite(module: ModuleOp, options: Options) -> None:
    """`push_back` becomes a reallocation and a store, and `sort` a call of functions that are added."""
    outliner = Outliner(module, [text_of(op, "sym_name") for op in module.body.block.ops])
    grown: list[Value] = []

    def resize(buffer: Value, capacity: Value) -> Value:
        grown.append(buffer.b.realloc(buffer, capacity))
        return grown[-1]

    def lowered(b: Builder, op: Operation) -> list[Value]:
        operands = values_of(b, op.operands)
        return emit_push_back(op, operands, resize) if op.results else emit_sort(outliner, op, operands)

    rewrite(module, dict.fromkeys(("sparse_tensor.push_back", "sparse_tensor.sort"), lowered))
    if options.enable_buffer_initialization:
        for buffer in grown:
            fill_new_room(defining_op(buffer.ssa))
