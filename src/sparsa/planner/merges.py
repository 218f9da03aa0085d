"""Chooses among the ways for one loop to walk several levels."""

from sparsa.kernel.plan import Merges, Method, Plan
from sparsa.kernel.space import Space


def choose_merges(plan: Plan, is_large: bool) -> Merges:
    """Only a kernel that may be large gets the forms that repeat its body."""
    kernel = plan.space.kernel
    may_repeat = is_large and kernel.body.is_arithmetic
    return Merges(
        gallops=not kernel.is_elementwise,
        picks_sides=not kernel.is_elementwise and plan.may_be_large,
        # Lookups mostly miss or mostly hit, so their branches are cheap.
        speculates=not plan.searched and _is_miss_cheap(plan),
        shares_prefixes=may_repeat and kernel.is_elementwise,
        branches_when_regular=may_repeat,
        takes_blocks_apart=is_large and not kernel.reductions and _has_only_blocks_inside(plan.space, plan.order),
    )


def _has_only_blocks_inside(space: Space, order: tuple[int, ...]) -> bool:
    """Whether one loop walks all sparse levels, and those inside it just cross a block."""
    walked = {loop for levels in space.walked.values() for loop in levels}
    return len(walked) == 1 and set(space.block_loops).issuperset(order[order.index(walked.pop()) + 1 :])


def _is_miss_cheap(plan: Plan) -> bool:
    """Where a miss costs only a select, or a store that the next entry overwrites, a branch would cost more."""
    body, order, output = plan.space.kernel.body, plan.order, plan.output
    appends = output.method is Method.APPEND and output.ordered_depth == len(order)
    knows_presence = body.combiner is not None or body.previous is None
    return (output.cell_depth < len(order) or appends) and knows_presence and body.is_arithmetic
