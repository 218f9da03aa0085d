"""Which loops of a kernel poll for Ctrl-C. The busiest ones are known to end soon, and pay nothing.

A loop ends soon if it makes one pass over a buffer, so that memory bounds its length. So does a chunk of the
outermost loop, because the planner bounds its work; claiming the next chunk polls.
"""

import math

from sparsa.ir.control_flow import MOST_UNPOLLED_STEPS
from sparsa.kernel.plan import Plan
from sparsa.kernel.presence import holds_without

_SLOW_MATH = ("math.pow", "math.fpowi", "math.ipowi", "math.sin", "math.cos", "math.tan", "math.a", "math.erf")


def polls_at(plan: Plan, depth: int) -> bool:
    """Whether the loop at this depth of the nest may run long."""
    body, is_in_chunk = plan.space.kernel.body, plan.threads is not None
    long_depths = [outer for outer in range(plan.innermost + 1) if not _is_short_from(plan, outer)]
    if not body.is_arithmetic or any(op.name.startswith(_SLOW_MATH) for op in body.block.walk()):
        return True
    if depth not in long_depths:
        return False
    selects_segments = any(_has_selected_segment(plan, inner) for inner in long_depths[depth + 1 :])
    if depth == 0:
        return selects_segments or not is_in_chunk
    if depth == long_depths[-1]:
        return not _is_one_pass(plan, [depth])
    is_second_innermost = depth + 1 == long_depths[-1]
    return selects_segments or not (is_in_chunk and is_second_innermost and _is_one_pass(plan, [depth, depth + 1]))


def _is_short_from(plan: Plan, depth: int) -> bool:
    extents = map(plan.space.static_extent, plan.order[depth:])
    return math.prod(math.inf if extent is None else extent for extent in extents) <= MOST_UNPOLLED_STEPS


def _walked(plan: Plan, depth: int) -> dict[int, set[int]]:
    """The inputs whose entries the loop at this depth walks, each with the loops that choose its segment."""
    walks = [walk for walk in plan.space.walkers(plan.order[depth]).items() if walk not in plan.searched]
    choosers = {operand: plan.space.loops_above(operand, level) for operand, level in walks}
    return {operand: above for operand, above in choosers.items() if above <= set(plan.order[:depth])}


def _is_one_pass(plan: Plan, depths: list[int]) -> bool:
    """Whether these nested loops, between them, step through one operand's dense levels or stored entries."""
    space, loops = plan.space, [plan.order[depth] for depth in depths]
    for access, subscripts in zip(space.kernel.accesses, space.levels):
        dense = [subscript for subscript, level in zip(subscripts, access.encoding.levels) if level.type.full]
        if set().union(*map(space.loops_under, dense)).issuperset(loops):
            return True
    drivers = [operand for operand, above in _walked(plan, depths[-1]).items() if above.issuperset(loops[:-1])]
    return not holds_without(space.kernel.body.presence, drivers, len(space.kernel.inputs))


def _has_selected_segment(plan: Plan, depth: int) -> bool:
    """Whether the loop walks a segment that another input's coordinate selects. Such work is hard to estimate."""
    for operand, above in _walked(plan, depth).items():
        selectors = [_walked(plan, plan.order.index(loop)) for loop in above]
        if any(walked and operand not in walked for walked in selectors):
            return True
    return False
