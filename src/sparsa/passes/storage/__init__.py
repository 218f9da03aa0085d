"""Lowers tensors to buffers and kernels to loops, in one walk over each function."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.dialects.attributes import text_of
from sparsa.passes.storage.boundary import PLAIN, Convention
from sparsa.passes.storage.buffer_options import apply_buffer_options
from sparsa.passes.storage.lowering import FunctionLowering, Program, unsupported
from sparsa.passes.storage.opaque import Opaque
from sparsa.passes.storage.outlining import Outliner
from sparsa.passes.storage.rounding import fuse_rounding


def lower_storage(module: ModuleOp, options: Options, target: Target, convention: Convention = PLAIN) -> ModuleOp:
    """Gives a new module without tensors. Functions that are only declared appear where they are called."""
    fuse_rounding(module, options, target)
    lowered, symbols = ModuleOp([]), {text_of(op, "sym_name"): op for op in module.body.block.ops}
    convention = Opaque() if options.enable_runtime_library else convention
    program = Program(lowered, options, target, symbols, Outliner(lowered, symbols), convention)
    for op in module.body.block.ops:
        if op.name == "memref.global":
            lowered.body.block.add_op(op.clone())
        elif op.name != "func.func":
            raise unsupported(op, "outside a function")
        elif op.regions[0].blocks:
            FunctionLowering(program).lower_function(op)
            assert lowered.body.block.last_op is not None
            lowered.body.block.last_op.location = op.location
    apply_buffer_options(lowered, options)
    return lowered
