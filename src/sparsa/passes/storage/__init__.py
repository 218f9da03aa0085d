"""Lowers tensors to buffers and kernels to loops, in one walk over each function."""

from __future__ import annotations

import importlib

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.passes.storage.lowering import FunctionLowering

for _handlers in ("kernels", "tensors"):
    importlib.import_module(f"{__name__}.{_handlers}")


def lower_storage(module: ModuleOp, options: Options, target: Target) -> ModuleOp:
    """Gives a new module without tensors."""
    lowered = ModuleOp([])
    for op in module.body.block.ops:
        FunctionLowering(lowered, options, target).lower_function(op)
    return lowered
