"""Decides whether, and how, the outermost loop is shared among threads."""

from dataclasses import replace

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.kernel.plan import Method, Plan, Threads, Vectors
from sparsa.planner.lanes import lanes_for, may_reassociate


def choose_threads(plan: Plan, options: Options, target: Target) -> Threads | None:
    space, kernel, order, output, tuning = plan.space, plan.space.kernel, plan.order, plan.output, plan.tuning
    if not order or options.parallelization_strategy == "none" or kernel.body.has_effects:
        return None
    if (options.parallelization_strategy or "").startswith("dense") and space.walkers(order[0]):
        return None
    steps = {
        Method.APPEND: tuning.append_step,
        Method.EXPAND: tuning.expand_step,
        Method.SCATTER: tuning.collect_step if output.sorts_buckets else tuning.scatter_step,
        Method.COLLECT: tuning.collect_step,
    }
    grain, points = tuning.grain / steps.get(output.method, 1.0), space.static_points()
    point_cost = tuning.vector_step if plan.vectors and not space.walkers(plan.vectors.variable) else 1.0
    if points is not None and points * point_cost < 2 * grain and options.parallelization_strategy is None:
        return None
    threads = Threads(grain, grain * tuning.grains_a_chunk, point_cost)
    private = replace(threads, is_private=True, work_per_private_entry=tuning.work_per_private_entry)
    if output.method is Method.SCATTER:
        return private
    if output.method in (Method.DENSE, Method.SHARED):
        if order[0] in space.named_loops and (output.method is Method.SHARED or order[0] not in space.unordered_loops):
            return threads
        lanes = int(lanes_for(kernel, options, target))
        merging = Vectors(order[0], lanes, (lanes,)) if lanes else None
        return replace(private, merging=merging) if may_reassociate(kernel, options) else None
    if not output.ordered_depth and (output.method is Method.EXPAND or output.expands_from is not None):
        is_mergeable = may_reassociate(kernel, options) and not output.ordered_levels and not output.block_levels
        return replace(private, grain=tuning.grain) if is_mergeable and output.cell_depth else None
    has_dense_root = kernel.output.encoding.levels[0].type.full
    is_divisible = output.slab is not None if has_dense_root else bool(space.levels[-1][0].terms)
    if output.method is Method.EXPAND:
        threads = replace(threads, work_per_private_entry=tuning.work_per_workspace_entry)
    return threads if output.ordered_depth and is_divisible else None


def choose_inner_threads(plan: Plan, options: Options) -> int | None:
    """The depth of the inner loop that an any-loop strategy shares out in place of the outermost."""
    space, output, strategy = plan.space, plan.output, options.parallelization_strategy or ""
    is_wanted = strategy.endswith("any-loop") and (plan.threads is None or plan.threads.is_private)
    if not is_wanted or output.method not in (Method.DENSE, Method.SHARED) or space.kernel.body.has_effects:
        return None
    most_walkers = 1 if strategy.startswith("any") else 0
    for depth, loop in enumerate(plan.order[1 : output.cell_depth], 1):
        walkers = [(x, space.kernel.inputs[x].encoding, level) for x, level in space.walkers(loop).items()]
        is_divisible = all(
            space.is_required(x) and not encoding.has_runs(level) and not encoding.is_padded
            for x, encoding, level in walkers
        )
        if loop in space.named_loops - space.unordered_loops and is_divisible and len(walkers) <= most_walkers:
            return depth
    return None
