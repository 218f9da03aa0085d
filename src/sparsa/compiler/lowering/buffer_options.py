"""`create-sparse-deallocs` and `enable-buffer-initialization`, applied to code over buffers."""

from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.backend.memory import MANUAL
from sparsa.compiler.passes.rewriting import building_at
from sparsa.configuration import Options
from sparsa.ir import types
from sparsa.ir.value import Value


def apply_buffer_options(module: ModuleOp, options: Options) -> None:
    """Drops releases and clears buffers, as the options say. The program's own `memref.dealloc`s always stay."""
    keeps_deallocs = options.create_sparse_deallocs or options.enable_runtime_library
    if keeps_deallocs and not options.enable_buffer_initialization:
        return
    for op in list(module.walk()):
        if op.name == "memref.dealloc" and not keeps_deallocs and MANUAL not in op.attributes:
            Rewriter.erase_op(op)
        elif op.name in ("memref.alloc", "memref.realloc") and options.enable_buffer_initialization:
            fill_new_room(op)


def fill_new_room(op: Operation, integer: int = 0, other: float = 0) -> None:
    """Fills what an `alloc` gives or a `realloc` adds, unless the next op fills it."""
    if op.next_op is not None and op.next_op.name == "linalg.fill" and op.results[0] in op.next_op.operands:
        return
    with building_at(InsertPoint.after(op), op) as b:
        buffer = Value(b, op.results[0])
        if isinstance(buffer.element_type, MemRefType):
            return
        if op.name == "memref.realloc":
            kept = Value(b, op.operands[0]).length.min(buffer.length)
            buffer = b.window(buffer, kept, buffer.length - kept)
        b.fill(buffer, integer if types.is_integer(types.scalar_of(buffer.element_type)) else other)
