"""Adds up an input's duplicate entries before a kernel, unless the kernel may as well take them one by one.

x(i) += A(i, j) * A(i, j)   =>   T = convert A (sorted);  x(i) += T(i, j) * T(i, j)
"""

from xdsl.ir import Operation, SSAValue

from sparsa.backend.target import host
from sparsa.compiler.passes.rewriting import building_before
from sparsa.compiler.passes.stage_conversions import positions_of
from sparsa.ir import types
from sparsa.ir.generic import converted
from sparsa.ir.value import Value
from sparsa.kernel.kernel import Kernel, allows_duplicates, kernel_of
from sparsa.kernel.scalar_ops import addition_of
from sparsa.kernel.space import Space
from sparsa.planner import traversal

_PRODUCTS = ("arith.mulf", "arith.muli", "complex.mul")
_LINEAR_IN_FIRST = ("arith.negf", "arith.divf", "arith.extf", "complex.neg", "complex.div", "complex.conj")


def sum_duplicates(op: Operation) -> None:
    """Takes a `linalg.generic` with one output."""
    if not any(allows_duplicates(types.encoding_of(type)) for type in op.operand_types):
        return
    kernel = kernel_of(op)
    for number, access in enumerate(kernel.inputs):
        if not allows_duplicates(access.encoding) or _is_linear(kernel, number):
            continue
        encoding = traversal.converted(Space(kernel), number, access.encoding.dim_order, host().tuning)
        with building_before(op) as b:
            summed = converted(Value(b, access.tensor), encoding)
            positions, output = positions_of(kernel, number), len(op.operands) - 1
            for position in positions:
                # The output keeps its type.
                op.operands[position] = (converted(summed, access.encoding) if position == output else summed).ssa


def _is_linear(kernel: Kernel, number: int) -> bool:
    """Whether the result is the sum of what each entry of this input gives."""
    body, used = kernel.body, [x for x, operand in kernel.arguments.items() if operand == number and x.uses]
    if len(used) != 1 or body.has_effects:
        return False
    if body.combiner is None:
        return body.previous is None and not kernel.reductions and _scales(used[0], body.root)
    is_sum = body.combiner.merge == addition_of(kernel.output.element) and body.combiner.identity is None
    return is_sum and _scales(used[0], body.combiner.term)


def _scales(value: SSAValue, result: SSAValue) -> bool:
    """Whether `result` is a multiple of `value`, which nothing else uses."""
    while value is not result and value.has_one_use():
        (use,) = value.uses
        name = use.operation.name
        if value.type == types.I1 or not (name in _PRODUCTS or (name in _LINEAR_IN_FIRST and use.index == 0)):
            return False
        value = use.operation.results[0]
    return value is result and value.has_one_use()
