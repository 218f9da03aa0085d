"""Keeps a block of the result in registers while the loops over a blocked input reduce into it."""

from collections.abc import Sequence
from dataclasses import replace

from sparsa.kernel.plan import Method, Plan, Unroll
from sparsa.kernel.space import Space


def jammable(plan: Plan) -> int | None:
    """The loop within a block of the result, if the walk over the blocks that reduce into it could be shared."""
    space, order, output = plan.space, plan.order, plan.output
    sparse, kept = space.kernel.sparse_inputs, space.result_loops
    if len(sparse) != 1 or output.method is not Method.DENSE or not space.is_required(sparse[0]):
        return None
    walked, blocks = space.walked[sparse[0]], space.block_loops
    loops = [loop for loop in order if loop in blocks and loop in kept]
    if len(loops) != 1 or len(walked) != 1 or not kept.isdisjoint(walked) or space.kernel.body.has_effects:
        return None
    (loop,), ((walk, level),) = loops, walked.items()
    is_below = all(loop not in space.loops_under(subscript) for subscript in space.levels[sparse[0]][: level + 1])
    is_plain = len(space.derived) == len(space.splits) and order.index(blocks[loop]) < order.index(walk)
    is_small = 1 < (space.static_extent(loop) or 0) <= plan.tuning.largest_jammed_block
    return loop if is_below and is_plain and is_small else None


def with_block_outside(space: Space, order: Sequence[int], loop: int | None) -> tuple[int, ...]:
    """Moves the loop to just outside the walk."""
    if loop is None:
        return tuple(order)
    ((walk,),) = space.walked.values()
    rest = [other for other in order if other != loop]
    return (*rest[: rest.index(walk)], loop, *rest[rest.index(walk) :])


def with_unrolled_blocks(plan: Plan, jammed: int | None) -> Plan:
    """Unrolls the jammed loop, and an innermost one that reduces a block, so that the blocks' sums do not wait."""
    space, order, cell_depth = plan.space, plan.order, plan.output.cell_depth
    loops = [jammed] if jammed is not None and order.index(jammed) == cell_depth - 1 else []
    if cell_depth < len(order) - 1 and order[-1] in space.block_loops:
        loops.append(order[-1])
    return replace(plan, unrolls={**plan.unrolls, **{x: Unroll(space.static_extent(x) or 1, True) for x in loops}})
