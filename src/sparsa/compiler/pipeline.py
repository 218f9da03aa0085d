"""From `linalg.generic` on tensors to object code."""

from __future__ import annotations

import importlib
from collections.abc import Mapping

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.machine_code import to_object
from sparsa.backend.target import Target
from sparsa.backend.translate import translate
from sparsa.compiler.lowering.module import lower_storage
from sparsa.compiler.passes.mark_setup import mark_setup
from sparsa.compiler.passes.normalize_kernels import normalize_kernels
from sparsa.compiler.passes.stage_conversions import stage_conversions
from sparsa.compiler.passes.transpose_dense import transpose_dense
from sparsa.configuration import IS_CHECKED, Options
from sparsa.native.runtime_functions import define_runtime_functions
from sparsa.runtime.linker import ObjectCode, Result

_CONTROL_FLOW = ("scf.", "cf.br", "affine.", "func.call")


def lower(module: ModuleOp, options: Options, target: Target) -> ModuleOp:
    """Consumes `module`, and gives its loops over buffers, with the runtime functions that they call."""
    normalize_kernels(module)
    transpose_dense(module, options, target)
    stage_conversions(module, options, keeps_converts=True)
    return _completed(lower_storage(module, options, target))


def _completed(lowered: ModuleOp) -> ModuleOp:
    if IS_CHECKED:
        from sparsa.compiler.passes.check_bounds import check_bounds

        check_bounds(lowered)
    define_runtime_functions(lowered)
    return lowered


def to_llvm(lowered: ModuleOp, target: Target) -> str:
    """Consumes a module without tensors, and gives its LLVM IR."""
    return translate(_completed(lowered), target).text


def compile_module(
    module: ModuleOp, entries: Mapping[str, tuple[Result, ...]], options: Options, target: Target
) -> ObjectCode:
    """`entries` describes the results of each function that is marked `sparsa.entry`.

    A module that is marked `sparsa.brief` would take longer to optimize than to run.
    """
    has_own_loops = any(op.name.startswith(_CONTROL_FLOW) and op.name != "scf.yield" for op in module.walk())
    effort = 0 if "sparsa.brief" in module.attributes else 2 if has_own_loops else 1
    options = _for_brief_run(options) if effort == 0 else options
    lowered = lower(module, options, target)
    mark_setup(lowered)
    translation = translate(lowered, target)
    image = to_object(translation.text, target, effort)
    return ObjectCode(image, translation.libraries, translation.exports, dict(entries))


def _for_brief_run(options: Options) -> Options:
    """No threads or vectors, unless the options ask for them."""
    asks_for_vectors = options.vl or options.vectorization_strategy or options.enable_vla_vectorization
    vectors = {} if asks_for_vectors else {"vl": 0, "reassociate_fp_reductions": False}
    return options.updated({"parallelization_strategy": options.parallelization_strategy or "none", **vectors})


def compile_library(name: str, target: Target) -> ObjectCode:
    library, module = importlib.import_module(f"sparsa.native.{name}"), ModuleOp([])
    library.build(module)
    translation = translate(module, target)
    return ObjectCode(
        to_object(translation.text, target, library.EFFORT), translation.libraries, translation.exports, {}
    )
