"""Decisions for an innermost loop that just steps through the stored entries of one input."""

from collections.abc import Sequence
from dataclasses import replace

from sparsa.emit.sinks.assembly import level_groups
from sparsa.kernel.plan import Method, Output, Plan, Unroll
from sparsa.kernel.presence import Stored
from sparsa.kernel.space import Space
from sparsa.planner.traversal import leaf_levels


def _sole_walker(space: Space, loop: int) -> tuple[int, int] | None:
    """The input and level that drive the loop, if no other sparse level depends on it and nothing is guarded."""
    needing = [
        (operand, number)
        for operand in space.kernel.sparse_inputs
        for number, level in enumerate(space.kernel.inputs[operand].encoding.levels)
        if not level.type.full and loop in space.loops_under(space.levels[operand][number])
    ]
    if len(needing) != 1 or space.derived:
        return None
    operand, level = needing[0]
    is_driven = space.walked[operand].get(loop) == level and space.is_required(operand)
    return needing[0] if is_driven and not space.kernel.inputs[operand].encoding.is_padded else None


def choose_collapsed(space: Space, order: Sequence[int], output: Output) -> tuple[int, ...]:
    """The loops over a coordinate list's later levels, unless its runs would save updates of the result."""
    sparse = space.kernel.sparse_inputs
    is_one_workspace = output.method is Method.EXPAND and not output.ordered_depth and not output.block_depth
    if len(sparse) != 1 or not (is_one_workspace or output.method in (Method.DENSE, Method.SHARED, Method.SCATTER)):
        return ()
    levels = space.kernel.inputs[sparse[0]].encoding.levels
    first = max(number for number, level in enumerate(levels) if not level.type.extends_parent)
    listed = [(sparse[0], number) for number in range(first, len(levels))]
    if len(listed) < 2 or [_sole_walker(space, loop) for loop in order[-len(listed) :]] != listed:
        return ()
    has_runs = order[-len(listed)] not in space.unordered_loops
    saves_updates = has_runs and len(order) - len(listed) < output.cell_depth < len(order)
    return () if saves_updates else tuple(order[1 - len(listed) :])


def can_batch(plan: Plan, loop: int) -> bool:
    """Whether the loop steps through entries that each have a result, with a short body and no guard."""
    space, body, walker = plan.space, plan.space.kernel.body, _sole_walker(plan.space, loop)
    if walker is None or not body.is_arithmetic or body.size > plan.tuning.most_ops_batched:
        return False
    operand, level = walker
    is_alone = all(loop not in space.loops_of(other) for other in space.kernel.sparse_inputs if other != operand)
    return is_alone and level + len(plan.collapsed) == len(space.levels[operand]) - 1


def with_batches(plan: Plan) -> Plan:
    """Unrolls the innermost walk where its coordinates address the stores, so that loads need not wait for those."""
    # A workspace needs the entries of a batch to be distinct, which those of a list are not.
    is_scattered = plan.output.method in (Method.SCATTER, Method.DENSE if plan.collapsed else Method.EXPAND)
    is_per_entry = plan.output.ordered_depth <= plan.innermost < plan.output.cell_depth
    if not (is_scattered and is_per_entry and can_batch(plan, loop := plan.order[plan.innermost])):
        return plan
    return replace(plan, unrolls={loop: Unroll(plan.tuning.unroll_factor)})


def _copied_input(space: Space, order: Sequence[int]) -> int | None:
    """The one sparse input, if the loops go through its values in order and each makes one entry."""
    kernel, presence = space.kernel, space.kernel.body.presence
    if not isinstance(presence, Stored) or not kernel.body.is_exact or kernel.reductions or space.derived:
        return None
    encoding = kernel.inputs[presence.operand].encoding
    is_walked_whole = [subscript.bare for subscript in space.levels[presence.operand]] == list(order)
    is_plain = encoding.is_contiguous and not encoding.is_padded and not encoding.levels[-1].type.full
    return presence.operand if is_walked_whole and is_plain and kernel.sparse_inputs == [presence.operand] else None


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
