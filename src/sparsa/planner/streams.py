"""Decisions for an innermost loop that just steps through the stored entries of one input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sparsa.emit.sinks.assembly import level_groups
from sparsa.kernel.plan import Method, Output
from sparsa.kernel.presence import Stored
from sparsa.kernel.space import Space
from sparsa.planner.traversal import leaf_levels, sparse_inputs, untidy_loops, walked_levels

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


def choose_collapsed(space: Space, order: Sequence[int], output: Output) -> tuple[int, ...]:
    """The loops over a coordinate list's later levels, unless its runs would save updates of the result."""
    sparse = sparse_inputs(space.kernel)
    is_one_workspace = output.method is Method.EXPAND and not output.ordered_depth
    if len(sparse) != 1 or not (is_one_workspace or output.method in (Method.DENSE, Method.SHARED, Method.SCATTER)):
        return ()
    levels = space.kernel.inputs[sparse[0]].encoding.levels
    first = max(number for number, level in enumerate(levels) if not level.type.extends_parent)
    listed = [(sparse[0], number) for number in range(first, len(levels))]
    if len(listed) < 2 or [_sole_walker(space, loop) for loop in order[-len(listed) :]] != listed:
        return ()
    has_runs = order[-len(listed)] not in untidy_loops(space)
    saves_updates = has_runs and len(order) - len(listed) < output.cell_depth < len(order)
    return () if saves_updates else tuple(order[1 - len(listed) :])


def can_batch(space: Space, loop: int, collapsed: Sequence[int] = ()) -> bool:
    """Whether the loop steps through entries that each have a result, with a short body and no guard."""
    body, walker = space.kernel.body, _sole_walker(space, loop)
    if walker is None or not body.is_arithmetic or len(body.block.ops) > MOST_OPS_BATCHED:
        return False
    operand, level = walker
    is_alone = all(loop not in space.loops_of(other) for other in sparse_inputs(space.kernel) if other != operand)
    return is_alone and level + len(collapsed) == len(space.levels[operand]) - 1


def choose_batch(space: Space, order: Sequence[int], output: Output, collapsed: Sequence[int]) -> int:
    """Batches pay where the entries' coordinates address the stores."""
    depth = len(order) - len(collapsed)
    # A workspace needs the entries of a batch to be distinct, which those of a list are not.
    is_scattered = output.method in (Method.SCATTER, Method.DENSE if collapsed else Method.EXPAND)
    is_per_entry = output.ordered_depth < depth <= output.cell_depth
    return BATCH if is_scattered and is_per_entry and can_batch(space, order[depth - 1], collapsed) else 1


def _copied_input(space: Space, order: Sequence[int]) -> int | None:
    """The one sparse input, if the loops go through its values in order and each makes one entry."""
    kernel, presence = space.kernel, space.kernel.body.presence
    if not isinstance(presence, Stored) or not kernel.body.is_exact or kernel.reductions or space.derived:
        return None
    encoding = kernel.inputs[presence.operand].encoding
    is_walked_whole = [subscript.bare for subscript in space.levels[presence.operand]] == list(order)
    is_plain = encoding.is_contiguous and not encoding.is_padded and not encoding.levels[-1].type.full
    return presence.operand if is_walked_whole and is_plain and sparse_inputs(kernel) == [presence.operand] else None


def with_sources(space: Space, order: Sequence[int], output: Output) -> Output:
    """Notes where an input's own buffers tell the entries' places, or their buckets."""
    operand, result = _copied_input(space, order), space.kernel.output.encoding
    if operand is None or output.method not in (Method.APPEND, Method.SCATTER):
        return output
    if output.method is Method.APPEND:
        is_one_list = len(level_groups(result)) == 1 and not result.levels[-1].type.full
        return replace(output, place_source=operand) if is_one_list else output
    bucket = space.levels[-1][0].bare
    if bucket is None or result.levels[1].type.full or bucket not in (leaves := leaf_levels(space, operand)):
        return output
    return replace(output, bucket_source=(operand, leaves[bucket]))
