"""Optimizes LLVM IR and compiles it."""

from __future__ import annotations

from functools import cache

import llvmlite.binding as llvm
from llvmlite.binding.newpassmanagers import NewPassManager

from sparsa.backend.target import Target, host

# The emitter hoists its own loads, so these give loops as fast as LLVM's whole pipeline does, in a quarter of its time.
_TIDYING_PASSES = """
    simplify_cfg instruction_combine loop_rotate jump_threading instruction_combine aggressive_dce simplify_cfg
""".split()
# Merging the tails of many failure exits takes quadratic time, and out-of-order CPUs need no second scheduler.
_OPTIONS = ("-enable-tail-merge=false", "-post-RA-scheduler=false")


@cache
def _machine(target: Target, effort: int) -> llvm.TargetMachine:
    if target.triple != host().triple:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    for option in _OPTIONS:
        llvm.set_option("sparsa", option)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=2 if effort else 0, reloc="pic", codemodel="small"
    )


def _with_fixed_vectors(text: str) -> str:
    """Gives scalable vectors their least length. Globals, which may hold a user's text, stay as they are."""
    if "<vscale x " not in text:
        return text
    lines = [x if x.startswith("@") else x.replace("<vscale x ", "<").replace(".nxv", ".v") for x in text.split("\n")]
    # An intrinsic may now be declared twice.
    declarations = dict.fromkeys(line for line in lines if line.startswith("declare "))
    return "\n".join([*(line for line in lines if line not in declarations), *declarations])


def optimize(text: str, target: Target, effort: int = 2) -> llvm.ModuleRef:
    """`effort` is 0 for no passes, 1 for a few that tidy the emitter's loops, and 2 for LLVM's own pipeline."""
    machine = _machine(target, effort)
    if not target.has("sve"):
        text = _with_fixed_vectors(text)
    # A context of its own frees the module's types and constants with it.
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple = target.triple
    module.data_layout = str(machine.target_data)
    module.verify()
    if effort:
        # The planner has already chosen what to vectorize; LLVM's attempts only cost time.
        tuning = llvm.create_pipeline_tuning_options(speed_level=effort)
        tuning.loop_vectorization = tuning.loop_interleaving = tuning.loop_unrolling = False
        tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(machine, tuning)
        passes = builder.getModulePassManager() if effort > 1 else llvm.create_new_module_pass_manager()
        for name in _TIDYING_PASSES if effort == 1 else ():
            getattr(passes, f"add_{name}_pass")()
        passes.run(module, builder)
        # `close` reaches a base class that frees nothing, which would leak the passes of every kernel.
        NewPassManager._dispose(passes)
        passes.detach()
    return module


def to_object(text: str, target: Target, effort: int = 2) -> bytes:
    return _machine(target, effort).emit_object(optimize(text, target, effort))


def to_assembly(text: str, target: Target, effort: int = 2) -> str:
    return _machine(target, effort).emit_assembly(optimize(text, target, effort))
