"""The front end for MLIR text: the passes that come before those of `compiler.pipeline`."""

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.backend.machine_code import Effort
from sparsa.backend.target import host
from sparsa.compiler import debug
from sparsa.compiler.debug import run_pass
from sparsa.compiler.pipeline import set_effort
from sparsa.configuration import Options
from sparsa.errors import CompileError
from sparsa.ir.attributes import attribute, text_of
from sparsa.mlir.call_graph import functions_of, reachable, recursive
from sparsa.mlir.lowering import handlers
from sparsa.mlir.passes.contraction_order import order_contractions
from sparsa.mlir.passes.fuse_elementwise import fuse_elementwise
from sparsa.mlir.passes.generalize import elementwise_to_linalg, generalize
from sparsa.mlir.passes.lower_affine import lower_affine
from sparsa.mlir.passes.lower_gathers import lower_gathers
from sparsa.mlir.passes.lower_globals import lower_globals
from sparsa.mlir.passes.lower_iteration import lower_iteration
from sparsa.mlir.passes.outline_regions import outline_regions
from sparsa.mlir.passes.pre_sparsification import pre_sparsification_rewrite
from sparsa.mlir.passes.restart_reductions import restart_reductions
from sparsa.mlir.passes.split_results import split_results
from sparsa.mlir.passes.structs import lower_structs
from sparsa.mlir.semantics.buffer_stores import check_buffer_stores
from sparsa.mlir.short_runs import is_short

__all__ = ["check_entry", "defined_functions", "handlers", "inline_nested_modules", "prepare"]


def prepare(module: ModuleOp, options: Options, entry: str | None = None, has_small_files: bool = False) -> None:
    """Brings a program as users write it down to the ops that the planner and the lowering of storage know.

    Afterwards the only linalg ops are `fill` and `generic`, with at most one result. `entry` is the one function that
    will be called, if that is known. Where it takes no arguments and does little, the program is left unoptimized.
    """
    debug.inspect(module, "as parsed", debug.Detail.GRAPH)
    run_pass(inline_nested_modules, module)
    run_pass(check_buffer_stores, module)
    run_pass(lower_globals, module)
    run_pass(restart_reductions, module)
    run_pass(lower_structs, module)
    run_pass(outline_regions, module)
    run_pass(lower_affine, module)
    run_pass(lower_gathers, module)
    run_pass(lower_iteration, module)
    run_pass(generalize, module, keeps_fills=True)
    run_pass(elementwise_to_linalg, module)
    run_pass(split_results, module)
    run_pass(fuse_elementwise, module)
    run_pass(pre_sparsification_rewrite, module)
    run_pass(order_contractions, module, options)
    functions = functions_of(module)
    for name in recursive(functions):
        functions[name].attributes["sparsa.recursive"] = UnitAttr()
    set_effort(module, Effort.FULL)
    if entry is None or attribute(functions[entry], "function_type").inputs.data:
        return
    if is_short(reachable(functions, [entry]).values(), has_small_files, host().tuning):
        set_effort(module, Effort.NONE)


def inline_nested_modules(module: ModuleOp) -> None:
    """Moves what nested modules hold into `module` itself."""
    block = module.body.block
    while nested := [op for op in block.ops if op.name == "builtin.module"]:
        for outer in nested:
            Rewriter.inline_block(outer.regions[0].block, InsertPoint.before(outer))
            block.erase_op(outer)


def defined_functions(module: ModuleOp) -> list[str]:
    """The names of the functions that have a body, in nested modules too."""
    return [text_of(op, "sym_name") for op in module.walk() if op.name == "func.func" and op.regions[0].blocks]


def check_entry(module: ModuleOp, entry: str | None, filename: str) -> None:
    """Raises `CompileError` for an entry that the program does not define."""
    if entry is not None and entry not in (defined := defined_functions(module)):
        listed = ", ".join(defined) or "none"
        raise CompileError(f"{filename}: error: there is no function '@{entry}'; there are: {listed}")
