"""Optimizes LLVM IR and compiles it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from functools import cache

import llvmlite.binding as llvm
from llvmlite.binding.ffi import lib
from llvmlite.binding.newpassmanagers import NewPassManager

from sparsa.backend.target import Target, host

# The emitter hoists its own loads, so these give loops as fast as LLVM's whole pipeline does, in a quarter of its time.
_TIDYING_PASSES = """
    simplify_cfg instruction_combine loop_rotate jump_threading instruction_combine aggressive_dce simplify_cfg
""".split()
# Merging the tails of many failure exits takes quadratic time, and out-of-order CPUs need no second scheduler.
_OUR_OPTIONS = {"tail-merge-threshold": "0", "disable-post-ra": "true"}
_LLVM_DEFAULTS = {"tail-merge-threshold": "150", "disable-post-ra": "false"}


class Effort(IntEnum):
    """How hard LLVM optimizes a module."""

    NONE = 0
    TIDY = 1
    """A few passes, which suffice for the emitter's loops."""
    FULL = 2
    """LLVM's own pipeline, for code that people wrote."""


@contextmanager
def _our_options() -> Iterator[None]:
    """Sets LLVM's options for one block. They are process-wide, so llvmlite's lock keeps other users out meanwhile."""
    with lib._lock:
        try:
            _set_options(_OUR_OPTIONS)
            yield
        finally:
            _set_options(_LLVM_DEFAULTS)


def _set_options(values: Mapping[str, str]) -> None:
    for name, value in values.items():
        llvm.set_option("sparsa", f"-{name}={value}")


@cache
def _machine(target: Target, effort: Effort) -> llvm.TargetMachine:
    if target.triple != host().triple:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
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


def optimize(text: str, target: Target, effort: Effort) -> llvm.ModuleRef:
    """Parses LLVM IR, and runs the passes that `effort` stands for."""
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
        passes = builder.getModulePassManager() if effort == Effort.FULL else llvm.create_new_module_pass_manager()
        if effort == Effort.TIDY:
            for name in _TIDYING_PASSES:
                getattr(passes, f"add_{name}_pass")()
        passes.run(module, builder)
        # `close` reaches a base class that frees nothing, which would leak the passes of every kernel.
        NewPassManager._dispose(passes)
        passes.detach()
    return module


def to_object(text: str, target: Target, effort: Effort) -> bytes:
    """The object file for this LLVM IR."""
    effort = Effort(min(effort, target.tuning.most_effort))
    with _our_options():
        return _machine(target, effort).emit_object(optimize(text, target, effort))


def to_assembly(text: str, target: Target, effort: Effort) -> str:
    """The code of `to_object`, as text."""
    with _our_options():
        return _machine(target, effort).emit_assembly(optimize(text, target, effort))
