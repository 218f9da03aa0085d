"""Keeps a block of the result in registers while the loops over a blocked input reduce into it."""

from __future__ import annotations

from collections.abc import Sequence

from sparsa.kernel.plan import Method, Output
from sparsa.kernel.space import Space
from sparsa.planner.traversal import sparse_inputs, walked_levels

MOST_JAMMED = 6
JAMMED_TILE_REGISTERS = 12


def block_loops(space: Space) -> dict[int, int]:
    """The loops within a block, each with the loop over the blocks."""
    return {inner: outer for outer, inner, _ in space.splits.values() if inner in space.loops}


def jammable(space: Space, order: Sequence[int], output: Output) -> int | None:
    """The loop within a block of the result, if the walk over the blocks that reduce into it could be shared."""
    sparse, kept = sparse_inputs(space.kernel), space.loops_of(-1)
    if len(sparse) != 1 or output.method is not Method.DENSE or not space.is_required(sparse[0]):
        return None
    walked, blocks = walked_levels(space, sparse[0]), block_loops(space)
    loops = [loop for loop in order if loop in blocks and loop in kept]
    if len(loops) != 1 or len(walked) != 1 or not kept.isdisjoint(walked) or space.kernel.body.has_effects:
        return None
    (loop,), ((walk, level),) = loops, walked.items()
    is_below = all(loop not in space.loops_under(subscript) for subscript in space.levels[sparse[0]][: level + 1])
    is_plain = len(space.derived) == len(space.splits) and order.index(blocks[loop]) < order.index(walk)
    return loop if is_below and is_plain and 1 < (space.static_extent(loop) or 0) <= MOST_JAMMED else None


def with_block_outside(space: Space, order: Sequence[int], loop: int | None) -> tuple[int, ...]:
    """Moves the loop to just outside the walk."""
    if loop is None:
        return tuple(order)
    (walk,) = walked_levels(space, sparse_inputs(space.kernel)[0])
    rest = [other for other in order if other != loop]
    return (*rest[: rest.index(walk)], loop, *rest[rest.index(walk) :])


def choose_jam(space: Space, order: Sequence[int], output: Output, loop: int | None) -> tuple[int, int] | None:
    """Takes an order from `with_block_outside`."""
    if loop is None or order.index(loop) != output.cell_depth - 1:
        return None
    return space.static_extent(loop) or 1, output.cell_depth + 1
