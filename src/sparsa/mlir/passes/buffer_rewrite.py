"""`--sparse-buffer-rewrite`: lowers the sparse ops that work on buffers, and leaves tensors alone."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint

from sparsa.compiler.lowering.buffer_options import clear_new_room
from sparsa.compiler.lowering.outlining import Outliner
from sparsa.compiler.passes.rewriting import building_at, replace
from sparsa.configuration import Options
from sparsa.ir.attributes import text_of
from sparsa.ir.value import Value
from sparsa.mlir.lowering.buffers import emit_push_back
from sparsa.mlir.lowering.sorting import emit_sort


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
