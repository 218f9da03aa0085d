"""`create-sparse-deallocs` and `enable-buffer-initialization`, applied to code over buffers."""

from xdsl.dialects.builtin import MemRefType, ModuleOp, UnitAttr
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.backend.memory import MANUAL
from sparsa.compiler.passes.rewriting import building_at
from sparsa.configuration import Options
from sparsa.ir import types
from sparsa.ir.value import Value

_WITHOUT_RELEASES = "sparsa.without_releases"


def leaves_frees_to_others(options: Options) -> bool:
    """Whether the compiler is to free nothing."""
    return not (options.create_sparse_deallocs or options.enable_runtime_library)


def apply_buffer_options(module: ModuleOp, options: Options) -> None:
    """Clears buffers if the options say so. Unwanted releases stay until the binding, as they tell who owns what."""
    if leaves_frees_to_others(options):
        module.attributes[_WITHOUT_RELEASES] = UnitAttr()
    if options.enable_buffer_initialization:
        for op in [op for op in module.walk() if op.name in ("memref.alloc", "memref.realloc")]:
            fill_new_room(op)


def drop_unwanted_releases(module: ModuleOp) -> None:
    """Carries out `create-sparse-deallocs=false`. The program's own `memref.dealloc`s always stay."""
    if module.attributes.pop(_WITHOUT_RELEASES, None) is not None:
        for op in [op for op in module.walk() if op.name == "memref.dealloc" and MANUAL not in op.attributes]:
            Rewriter.erase_op(op)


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
