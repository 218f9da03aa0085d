"""Decides whether, and how, the outermost loop is shared among threads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.kernel.plan import Method, Output, Threads, Vectors
from sparsa.kernel.space import Space
from sparsa.planner.lanes import lanes_for, may_reassociate
from sparsa.planner.output import OutputPlanner
from sparsa.planner.traversal import sparse_inputs, walked_levels

GRAIN = 9_000.0
"""Steps of a plain scalar loop that pay for handing work to a thread."""
STEP_COSTS = {Method.APPEND: 3.0, Method.EXPAND: 4.0, Method.SCATTER: 0.4, Method.SORT: 6.0}
VECTOR_STEP_COST = 0.25
CHUNKS_PER_GRAIN = 0.5
MOST_CHUNKS = 8
LONGEST_CHUNK = 2.0**25
WORK_PER_PRIVATE_ENTRY = 2.0
WORK_PER_WORKSPACE_ENTRY = 0.25
INNER_GRAIN = 4096
"""Iterations of an inner loop that pay for a thread."""


def _walkers(space: Space, loop: int) -> dict[int, int]:
    """The inputs that the loop walks, and on which level."""
    walked = {operand: walked_levels(space, operand) for operand in sparse_inputs(space.kernel)}
    return {operand: levels[loop] for operand, levels in walked.items() if loop in levels}


def choose_threads(
    outputs: OutputPlanner,
    order: Sequence[int],
    output: Output,
    is_dense_vector: bool,
    options: Options,
    target: Target,
) -> Threads | None:
    space, kernel = outputs.space, outputs.kernel
    if not order or options.parallelization_strategy == "none" or kernel.body.has_effects:
        return None
    if (options.parallelization_strategy or "").startswith("dense") and _walkers(space, order[0]):
        return None
    grain = GRAIN / STEP_COSTS.get(Method.SORT if output.sorts_buckets else output.method, 1.0)
    point_cost = VECTOR_STEP_COST if is_dense_vector else 1.0
    points = space.static_points()
    is_small = points is not None and points * point_cost < 2 * grain
    if is_small and options.parallelization_strategy is None:
        return None
    threads = Threads(grain, grain / CHUNKS_PER_GRAIN, MOST_CHUNKS, LONGEST_CHUNK, point_cost)
    private = replace(threads, is_private=True, work_per_private_entry=WORK_PER_PRIVATE_ENTRY)
    if output.method is Method.SCATTER:
        return private
    if output.method in (Method.DENSE, Method.SHARED):
        if order[0] in outputs.named and (output.method is Method.SHARED or order[0] not in outputs.untidy):
            return threads
        lanes = int(lanes_for(kernel, options, target))
        merging = Vectors(order[0], lanes, (lanes,)) if lanes else None
        return replace(private, merging=merging) if may_reassociate(kernel, options) else None
    if not output.ordered_depth and (output.method is Method.EXPAND or output.expands_from is not None):
        is_mergeable = may_reassociate(kernel, options) and not output.ordered_levels and not output.block_levels
        return replace(private, grain=GRAIN) if is_mergeable and output.cell_depth else None
    has_dense_root = outputs.encoding.levels[0].type.full
    is_divisible = output.slab is not None if has_dense_root else bool(space.levels[-1][0].terms)
    if output.method is Method.EXPAND:
        threads = replace(threads, work_per_private_entry=WORK_PER_WORKSPACE_ENTRY)
    return threads if output.ordered_depth and is_divisible else None


def choose_inner_threads(
    outputs: OutputPlanner, order: Sequence[int], output: Output, outer: Threads | None, options: Options
) -> int | None:
    """The depth of the inner loop that an any-loop strategy shares out in place of the outermost."""
    space, strategy = outputs.space, options.parallelization_strategy or ""
    is_wanted = strategy.endswith("any-loop") and (outer is None or outer.is_private)
    if not is_wanted or output.method not in (Method.DENSE, Method.SHARED) or space.kernel.body.has_effects:
        return None
    for depth, loop in enumerate(order[1 : output.cell_depth], 1):
        walkers = [(x, space.kernel.inputs[x].encoding, level) for x, level in _walkers(space, loop).items()]
        is_divisible = all(
            space.is_required(x) and not encoding.has_runs(level) and not encoding.is_padded
            for x, encoding, level in walkers
        )
        if loop in outputs.named - outputs.untidy and is_divisible and len(walkers) <= strategy.startswith("any"):
            return depth
    return None
