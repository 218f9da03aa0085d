"""Plans each `linalg.generic` and emits its loops."""

from collections.abc import Sequence

from xdsl.ir import Operation

from sparsa.compiler.lowering.buffer_options import leaves_frees_to_others
from sparsa.compiler.lowering.function import FunctionLowering, handles
from sparsa.compiler.lowering.values import Lowered, Uniform
from sparsa.compiler.passes.stage_conversions import options_for
from sparsa.emit.emit import emit_kernel
from sparsa.emit.storage import Storage
from sparsa.ir.value import Value
from sparsa.kernel.kernel import kernel_of
from sparsa.kernel.plan import Plan
from sparsa.planner.planner import choose_plan


@handles("linalg.generic")
def _generic(lowering: FunctionLowering, op: Operation) -> Sequence[Lowered]:
    kernel, options = kernel_of(op), options_for(op, lowering.options)
    if kernel.output.is_sparse and leaves_frees_to_others(options):
        # Tasks hand their buffers over in a table, where no deallocation pass can follow them.
        options = options.updated({"parallelization_strategy": "none"})
    plan = choose_plan(kernel, options, lowering.shared.target)
    lowering.shared.record(op, plan)
    inputs = [lowering.borrow(access.tensor) for access in kernel.inputs]
    sizes = lowering.sizes(kernel.output.tensor)
    return [emit_kernel(lowering.b, plan, inputs, sizes, _initial(lowering, op, plan), lowering)]


def _initial(lowering: FunctionLowering, op: Operation, plan: Plan) -> Value | Storage | None:
    """As in MLIR, a sparse kernel that does not read its dense output leaves zeros where it does not write."""
    kernel = plan.space.kernel
    if kernel.output.is_sparse:
        return None
    is_sparse_kernel = any(access.is_sparse for access in kernel.inputs)
    if kernel.body.previous is None and (is_sparse_kernel or (plan.output.covers and not kernel.reductions)):
        return lowering.b.constant(0, kernel.output.element)
    output = lowering.values[kernel.output.tensor]
    return output.value if isinstance(output, Uniform) else lowering.take_writable(kernel.output.tensor, op)
