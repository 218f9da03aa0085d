"""From `linalg.generic` on tensors to object code."""

from __future__ import annotations

import importlib
from collections.abc import Mapping

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.machine_code import to_object
from sparsa.backend.target import Target
from sparsa.backend.translate import translate
from sparsa.configuration import Options
from sparsa.passes.stage_conversions import stage_conversions
from sparsa.passes.storage import lower_storage
from sparsa.runtime.linker import ObjectCode, Result


def lower(module: ModuleOp, options: Options, target: Target) -> ModuleOp:
    """Consumes `module`, and gives its loops over buffers."""
    stage_conversions(module, options)
    return lower_storage(module, options, target)


def compile_module(
    module: ModuleOp, entries: Mapping[str, tuple[Result, ...]], options: Options, target: Target
) -> ObjectCode:
    """`entries` describes the results of each function that is marked `sparsa.entry`."""
    translation = translate(lower(module, options, target), target)
    return ObjectCode(to_object(translation.text, target), translation.libraries, translation.exports, dict(entries))


def compile_library(name: str, target: Target) -> ObjectCode:
    library, module = importlib.import_module(f"sparsa.native.{name}"), ModuleOp([])
    library.build(module)
    translation = translate(module, target)
    return ObjectCode(
        to_object(translation.text, target, library.EFFORT), translation.libraries, translation.exports, {}
    )
