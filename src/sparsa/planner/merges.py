"""Chooses among the ways for one loop to walk several levels."""

from __future__ import annotations

from sparsa.kernel.plan import Merges, Method, Output
from sparsa.kernel.space import Space
from sparsa.planner.blocks import block_loops
from sparsa.planner.traversal import sparse_inputs, walked_levels


def choose_merges(space: Space, order: tuple[int, ...], output: Output, has_lookups: bool, is_large: bool) -> Merges:
    """Only a kernel that may be large gets the forms that repeat its body."""
    kernel = space.kernel
    is_elementwise = all(len(kernel.inputs[operand].shape) == kernel.rank for operand in sparse_inputs(kernel))
    may_repeat = is_large and kernel.body.is_arithmetic
    return Merges(
        gallops=not is_elementwise,
        # Lookups mostly miss or mostly hit, so their branches are cheap.
        speculates=not has_lookups and _is_miss_cheap(space, order, output),
        shares_prefixes=may_repeat and is_elementwise,
        branches_when_regular=may_repeat,
        takes_blocks_apart=is_large and not kernel.reductions and _has_only_blocks_inside(space, order),
    )


def _has_only_blocks_inside(space: Space, order: tuple[int, ...]) -> bool:
    """Whether one loop walks all sparse levels, and those inside it just cross a block."""
    walked = {loop for operand in sparse_inputs(space.kernel) for loop in walked_levels(space, operand)}
    return len(walked) == 1 and set(block_loops(space)).issuperset(order[order.index(walked.pop()) + 1 :])


def _is_miss_cheap(space: Space, order: tuple[int, ...], output: Output) -> bool:
    """Where a miss costs only a select, or a store that the next entry overwrites, a branch would cost more."""
    body = space.kernel.body
    appends = output.method is Method.APPEND and output.ordered_depth == len(order)
    knows_presence = body.combiner is not None or body.previous is None
    return (output.cell_depth < len(order) or appends) and knows_presence and body.is_arithmetic
