"""Lowers tensors to buffers and kernels to loops, in one walk over each function."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.target import Target
from sparsa.compiler.lowering.boundary import PLAIN, Convention
from sparsa.compiler.lowering.buffer_options import apply_buffer_options
from sparsa.compiler.lowering.function import FunctionLowering, Program, unsupported
from sparsa.compiler.lowering.opaque import Opaque
from sparsa.compiler.lowering.outlining import Outliner
from sparsa.compiler.passes.rounding import fuse_rounding
from sparsa.configuration import Options
from sparsa.ir.attributes import text_of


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
