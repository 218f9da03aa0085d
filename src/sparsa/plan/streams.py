"""Decisions for an innermost loop that just steps through the stored entries of one input."""

from __future__ import annotations

from collections.abc import Sequence

from sparsa.loops.presence import Stored
from sparsa.loops.schedule import Method, Output
from sparsa.loops.space import Space
from sparsa.plan.walks import sparse_inputs, untidy_loops, walked_levels

BATCH = 4
MOST_OPS_BATCHED = 8


def _sole_walker(space: Space, loop: int) -> tuple[int, int] | None:
    """The input and level that drive the loop, if no other sparse level depends on it and nothing is guarded."""
    needing = [
        (operand, number)
        for operand in sparse_inputs(space.kernel)
        for number, level in enumerate(space.kernel.inputs[operand].encoding.levels)
        if not level.type.full and loop in space.loops_under(space.levels[operand][number])
    ]
    if len(needing) != 1 or space.derived:
        return None
    operand, level = needing[0]
    is_driven = walked_levels(space, operand).get(loop) == level and space.is_required(operand)
    return needing[0] if is_driven and not space.kernel.inputs[operand].encoding.is_padded else None


def choose_riders(space: Space, order: Sequence[int], output: Output) -> tuple[int, ...]:
    """The loops over a coordinate list's later levels, unless its runs would save updates of the result."""
    sparse = sparse_inputs(space.kernel)
    if len(sparse) != 1 or output.method not in (Method.DENSE, Method.SHARED, Method.SCATTER):
        return ()
    levels = space.kernel.inputs[sparse[0]].encoding.levels
    first = max(number for number, level in enumerate(levels) if not level.type.extends_parent)
    listed = [(sparse[0], number) for number in range(first, len(levels))]
    if len(listed) < 2 or [_sole_walker(space, loop) for loop in order[-len(listed) :]] != listed:
        return ()
    has_runs = order[-len(listed)] not in untidy_loops(space)
    saves_updates = has_runs and len(order) - len(listed) < output.cell_depth < len(order)
    return () if saves_updates else tuple(order[1 - len(listed) :])


def can_batch(space: Space, loop: int, riders: Sequence[int] = ()) -> bool:
    """Whether the loop steps through entries that each have a result, with a short body and no guard."""
    body, walker = space.kernel.body, _sole_walker(space, loop)
    if walker is None or not body.is_arithmetic or len(body.block.ops) > MOST_OPS_BATCHED:
        return False
    operand, level = walker
    others = [space.levels[other] for other in sparse_inputs(space.kernel) if other != operand]
    is_alone = all(loop not in space.loops_under(subscript) for levels in others for subscript in levels)
    return is_alone and level + len(riders) == len(space.levels[operand]) - 1


def choose_batch(space: Space, order: Sequence[int], output: Output, riders: Sequence[int]) -> int:
    """Batches pay where the entries' coordinates address the stores."""
    depth = len(order) - len(riders)
    is_scattered = output.method in (Method.SCATTER, Method.EXPAND) or bool(riders and output.method is Method.DENSE)
    is_per_entry = output.ordered_depth < depth <= output.cell_depth
    return BATCH if is_scattered and is_per_entry and can_batch(space, order[depth - 1], riders) else 1


def choose_bucket_source(space: Space, order: Sequence[int], output: Output) -> tuple[int, int] | None:
    kernel = space.kernel
    presence, bucket = kernel.body.presence, space.levels[-1][0].bare if space.levels[-1] else None
    if output.method is not Method.SCATTER or not isinstance(presence, Stored) or not kernel.body.is_exact:
        return None
    walker = None if bucket is None or kernel.output.encoding.levels[1].type.full else _sole_walker(space, bucket)
    if walker is None or sparse_inputs(kernel) != [walker[0]]:
        return None
    encoding = kernel.inputs[walker[0]].encoding
    is_leaf = all(level.type.extends_parent for level in encoding.levels[walker[1] + 1 :])
    is_walked_whole = [subscript.bare for subscript in space.levels[walker[0]]] == list(order)
    return walker if is_leaf and is_walked_whole and encoding.is_contiguous else None
