"""The one pipeline, from `linalg.generic` on tensors to object code. Every front end and command goes through it.

front end  ->  lower  ->  a binding to Python or to C  ->  to_llvm  ->  to_machine_code
"""

from collections.abc import Callable, Mapping

from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.ir import Operation

from sparsa.backend import machine_code
from sparsa.backend.machine_code import Effort
from sparsa.backend.target import Target
from sparsa.backend.translate import Translation, translate
from sparsa.compiler import debug
from sparsa.compiler.debug import Detail, run_pass
from sparsa.compiler.lowering.boundary import PLAIN, Convention
from sparsa.compiler.lowering.buffer_options import drop_unwanted_releases
from sparsa.compiler.lowering.function import KernelPlans
from sparsa.compiler.lowering.module import lower_storage
from sparsa.compiler.lowering.ranking import fuse_ranking
from sparsa.compiler.passes.check_bounds import check_bounds
from sparsa.compiler.passes.hoist_invariants import hoist_invariants
from sparsa.compiler.passes.mark_setup import mark_setup
from sparsa.compiler.passes.normalize_kernels import normalize_kernels
from sparsa.compiler.passes.rounding import fuse_rounding
from sparsa.compiler.passes.stage_conversions import stage_conversions
from sparsa.compiler.passes.transpose_dense import transpose_dense
from sparsa.configuration import IS_CHECKED, Options
from sparsa.ir.attributes import integer_of
from sparsa.ir.types import I64
from sparsa.native.runtime_functions import define_runtime_functions
from sparsa.runtime.linker import EntryResult, ObjectCode

type KernelDescriber = Callable[[Operation, KernelPlans], str]
"""Says what became of a module's first function, given that function as the last pass on tensors left it."""

_EFFORT = "sparsa.effort"
_CONTROL_FLOW = ("scf.", "cf.br", "affine.", "func.call")


def lower(module: ModuleOp, options: Options, target: Target, convention: Convention = PLAIN) -> KernelPlans:
    """Turns the module's tensors into buffers and its kernels into loops. Gives the plan that each kernel got."""
    if _EFFORT not in module.attributes:
        has_own_loops = any(op.name.startswith(_CONTROL_FLOW) and op.name != "scf.yield" for op in module.walk())
        set_effort(module, Effort.FULL if has_own_loops else Effort.TIDY)
    if effort_of(module) is Effort.NONE:
        options = _scalar_and_serial(options)
    debug.inspect(module, "from the front end")
    run_pass(fuse_ranking, module, options, target)
    run_pass(normalize_kernels, module)
    run_pass(transpose_dense, module, options, target)
    run_pass(stage_conversions, module, options, target, keeps_converts=True)
    run_pass(hoist_invariants, module)
    run_pass(fuse_rounding, module, options, target)
    return run_pass(lower_storage, module, options, target, convention)


def set_effort(module: ModuleOp, effort: Effort) -> None:
    """Records how hard LLVM is to optimize the module. A front end may; else `lower` does."""
    module.attributes[_EFFORT] = IntegerAttr(effort.value, I64)


def effort_of(module: ModuleOp) -> Effort:
    """What `set_effort` has recorded."""
    return Effort(integer_of(module, _EFFORT))


def _scalar_and_serial(options: Options) -> Options:
    """No threads or vectors, unless the options ask for them."""
    asks_for_vectors = options.vl or options.vectorization_strategy or options.enable_vla_vectorization
    vectors = {} if asks_for_vectors else {"vl": 0, "reassociate_fp_reductions": False}
    return options.updated({"parallelization_strategy": options.parallelization_strategy or "none", **vectors})


def bind_runtime(module: ModuleOp) -> None:
    """Completes a lowered module with the runtime functions that it calls, and the checks of `SPARSA_CHECK`."""
    drop_unwanted_releases(module)
    if IS_CHECKED:
        run_pass(check_bounds, module)
    run_pass(define_runtime_functions, module)


def to_llvm(module: ModuleOp, target: Target) -> Translation:
    """The LLVM IR of a module that has been bound to a runtime."""
    with debug.timed("translate"):
        translation = translate(module, target)
    debug.show(Detail.LLVM, "LLVM IR", lambda: translation.text)
    return translation


def to_machine_code(text: str, target: Target, effort: Effort) -> bytes:
    """The object file for this LLVM IR."""
    _show_optimized(text, target, effort)
    debug.show(Detail.ASSEMBLY, "assembly", lambda: machine_code.to_assembly(text, target, effort))
    with debug.timed("LLVM"):
        return machine_code.to_object(text, target, effort)


def to_assembly(text: str, target: Target, effort: Effort) -> str:
    """The code of `to_machine_code`, as text."""
    _show_optimized(text, target, effort)
    with debug.timed("LLVM"):
        return machine_code.to_assembly(text, target, effort)


def _show_optimized(text: str, target: Target, effort: Effort) -> None:
    debug.show(Detail.LLVM, "optimized LLVM IR", lambda: str(machine_code.optimize(text, target, effort)))


def compile_module(
    module: ModuleOp,
    entries: Mapping[str, tuple[EntryResult, ...]],
    options: Options,
    target: Target,
    describe: KernelDescriber | None = None,
) -> ObjectCode:
    """Compiles a module for Python to call. `entries` describes the results of the functions marked `sparsa.entry`."""
    function = next(iter(module.ops), module)
    plans = lower(module, options, target)
    if describe is not None:
        debug.show(Detail.PLANS, "kernels", lambda: describe(function, plans))
    run_pass(mark_setup, module)
    return _object_code(module, entries, target)


def compile_routine(define: Callable[[ModuleOp], None], target: Target) -> ObjectCode:
    """Compiles the loops over buffers that `define` adds to a module. They need no lowering."""
    module = ModuleOp([])
    define(module)
    set_effort(module, Effort.TIDY)
    return _object_code(module, {}, target)


def _object_code(module: ModuleOp, entries: Mapping[str, tuple[EntryResult, ...]], target: Target) -> ObjectCode:
    bind_runtime(module)
    translation = to_llvm(module, target)
    image = to_machine_code(translation.text, target, effort_of(module))
    return ObjectCode(image, translation.libraries, translation.exports, dict(entries))
