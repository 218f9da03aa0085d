"""Lowers tensors to buffers and kernels to loops, in one walk over each function."""

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Region

from sparsa.backend.target import Target
from sparsa.compiler.lowering import control, cumulative, kernels, ranking, rearranging, row_blocks, tensors
from sparsa.compiler.lowering.boundary import Convention
from sparsa.compiler.lowering.buffer_options import apply_buffer_options
from sparsa.compiler.lowering.function import FunctionLowering, KernelPlans, ModuleLowering, unsupported
from sparsa.compiler.lowering.opaque import Opaque
from sparsa.compiler.lowering.outlining import Outliner
from sparsa.compiler.lowering.shared_steps import is_step, lower_apart
from sparsa.compiler.passes import rounding
from sparsa.configuration import Options
from sparsa.ir.attributes import text_of

HANDLER_MODULES = (control, cumulative, kernels, ranking, rearranging, rounding, row_blocks, tensors)
"""Importing one registers what it `handles`."""
COUNTS_REFERENCES = "sparsa.counts_references"
"""Marks a module whose references are all in sight, as memrefs that are shared and released."""


def lower_storage(module: ModuleOp, options: Options, target: Target, convention: Convention) -> KernelPlans:
    """Replaces the module's functions by ones without tensors. Those only declared appear where they are called."""
    source = ModuleOp(Region(module.body.detach_block(0)))
    module.body.add_block(lowered := Block())
    symbols = {text_of(op, "sym_name"): op for op in source.ops}
    convention = Opaque() if options.enable_runtime_library else convention
    shared = ModuleLowering(module, options, target, symbols, Outliner(module, symbols), convention)
    for op in source.ops:
        if op.name == "memref.global":
            lowered.add_op(op.clone())
        elif op.name != "func.func":
            raise unsupported(op, "outside a function")
        elif op.regions[0].blocks:
            steps = list(filter(is_step, op.walk()))
            is_long = len(steps) > target.tuning.most_inline_steps
            FunctionLowering(shared, dict.fromkeys(steps, lower_apart) if is_long else {}).lower_function(op)
            assert lowered.last_op is not None
            lowered.last_op.location = op.location
    for op in lowered.ops:
        if op.name == "func.func" and not op.regions[0].blocks and (declared := symbols.get(text_of(op, "sym_name"))):
            op.attributes.update(declared.attributes)
    if not options.enable_runtime_library:
        module.attributes[COUNTS_REFERENCES] = UnitAttr()
    apply_buffer_options(module, options)
    return shared.plans
