"""The planner's two questions: what to convert first, and how to run what is left."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.errors import FormatError
from sparsa.formats.encoding import Encoding, coordinate_list, plain
from sparsa.formats.names import format_name
from sparsa.kernel.kernel import Kernel
from sparsa.kernel.plan import Method, Plan
from sparsa.kernel.space import Space
from sparsa.planner import blocks, traversal
from sparsa.planner.flattening import flattened
from sparsa.planner.lanes import may_reassociate
from sparsa.planner.lookups import choose_lookups, lists_worth_indexing
from sparsa.planner.merges import choose_merges
from sparsa.planner.order import OrderPlanner
from sparsa.planner.output import OutputPlanner
from sparsa.planner.prefetching import choose_prefetch
from sparsa.planner.streams import choose_batch, choose_collapsed, with_sources
from sparsa.planner.threads import INNER_GRAIN, choose_inner_threads, choose_threads
from sparsa.planner.vectors import VectorPlanner

FEWEST_LARGE_POINTS = 20_000
"""A static kernel with fewer is not worth the time to compile its faster forms."""


@dataclass(frozen=True)
class Staging:
    """Encodings to convert inputs to, by their number, or else one to build the result in first."""

    inputs: dict[int, Encoding] = field(default_factory=dict)
    result: Encoding | None = None
    settles: bool = False
    """The inputs are converted to suit a loop order, which is not to be reconsidered."""


def choose_staging(kernel: Kernel, options: Options, may_convert: bool = True) -> Staging:
    """Ask again after carrying it out, until nothing is left."""
    space, sparse = Space(kernel), traversal.sparse_inputs(kernel)
    unfit = [x for x in sparse if traversal.needs_unblocking(space, x)] or [
        x for x in sparse if traversal.needs_sorting(space, x)
    ]
    if unfit:
        return Staging({x: traversal.converted(kernel, x, kernel.inputs[x].encoding.dim_order) for x in unfit})
    if not sparse and kernel.output.encoding.is_dense:
        return Staging()
    outputs = OutputPlanner(space, options)
    orders = OrderPlanner(space, outputs, may_convert)
    order = orders.choose()
    if may_convert and (discordant := orders.discordant(order)):
        encodings = {x: traversal.converted(kernel, x, traversal.dims_in_order(space, x, order)) for x in discordant}
        return Staging(encodings, settles=True)
    if may_convert and (lists := lists_worth_indexing(orders, order)):
        return Staging({x: traversal.converted(kernel, x, kernel.inputs[x].encoding.dim_order) for x in lists})
    output, staged = outputs.choose(order)
    if _is_conversion(kernel):
        source, result = kernel.inputs[0].encoding, kernel.output.encoding
        if options.s2s_strategy == "via-coo" and not _is_list(source) and not _is_list(result):
            listed = plain(coordinate_list(kernel.rank), source.dim_order).unsorted()
            return Staging(result=traversal.temporary_widths(kernel, kernel.inputs[0], listed))
        is_sorted_whole = output.method is Method.SORT and staged is None and not output.ordered_depth
        if options.s2s_strategy == "direct" and is_sorted_whole and source.is_sorted:
            raise FormatError(
                f"s2s-strategy=direct cannot convert {format_name(source)!r} to {format_name(result)!r} at this "
                "size: it would need a counter for each coordinate of the first level; use auto or via-coo"
            )
    return Staging(result=staged)


def _is_conversion(kernel: Kernel) -> bool:
    is_copy = len(kernel.inputs) == 1 and kernel.body.root in kernel.arguments and not kernel.reductions
    return is_copy and all(x.is_sparse and len(x.shape) == kernel.rank for x in kernel.accesses)


def _is_list(encoding: Encoding) -> bool:
    return all(level.type.extends_parent for level in encoding.levels[1:])


def choose_plan(kernel: Kernel, options: Options, target: Target) -> Plan:
    """Any order is legal: a level that the order does not suit is searched."""
    space = Space(kernel)
    outputs = OutputPlanner(space, options)
    orders = OrderPlanner(space, outputs, may_convert=False)
    order = orders.choose()
    output = outputs.choose(order)[0]
    # A strategy for threads or vectors speaks of the loops as written.
    is_steered = options.parallelization_strategy not in (None, "none") or options.vectorization_strategy is not None
    if not is_steered and (flat := flattened(space, output)) is not None:
        return Plan(space, order, output, target.tuning, flat=choose_plan(flat, options, target))
    plan = Plan(
        space, order, output, target.tuning, contracts=options.reassociate_fp_reductions and bool(kernel.reductions)
    )
    is_concordant = not orders.discordant(order)
    if is_concordant:
        plan = _with_inner_loops(plan, outputs, options, target, may_reshape=not is_steered and options.vl is None)
    order, output, vectors = plan.order, plan.output, plan.vectors
    is_dense_vector = vectors is not None and not any(vectors.variable in fans for fans in orders.fans.values())
    threads = choose_threads(outputs, order, output, is_dense_vector, options, target)
    inner_threads = choose_inner_threads(outputs, order, output, threads, options)
    searched, indexed = choose_lookups(orders, order)
    is_large = inner_threads is None and (threads is not None or (options.vl is None and _may_be_large(space)))
    return replace(
        plan,
        output=with_sources(space, order, output),
        searched=searched,
        indexed=indexed,
        merges=choose_merges(space, order, output, bool(searched), is_large),
        batch=choose_batch(space, order, output, plan.collapsed) if is_large and is_concordant and not vectors else 1,
        prefetch=choose_prefetch(space, output, vectors) if is_large else None,
        threads=threads if inner_threads is None else None,
        inner_threads=inner_threads,
        inner_grain=INNER_GRAIN,
    )


def _may_be_large(space: Space) -> bool:
    points = space.static_points()
    return points is None or points >= FEWEST_LARGE_POINTS


def _with_inner_loops(plan: Plan, outputs: OutputPlanner, options: Options, target: Target, may_reshape: bool) -> Plan:
    """Fuses the innermost loops, or else vectorizes and tiles them."""
    space, order = plan.space, plan.order
    if may_reshape and (collapsed := choose_collapsed(space, order, plan.output)):
        return replace(plan, collapsed=collapsed)
    may_regroup = may_reshape and may_reassociate(space.kernel, options)
    block = blocks.jammable(space, order, plan.output) if may_regroup and _may_be_large(space) else None
    order = blocks.with_block_outside(space, order, block)
    order, vectors = VectorPlanner(space, options, target, block).choose(order, outputs.choose(order)[0])
    order = blocks.with_block_outside(space, order, block)
    output = outputs.choose(order)[0]
    reduces_blocks = output.cell_depth < len(order) - 1 and order[-1] in blocks.block_loops(space)
    return replace(
        plan,
        order=order,
        output=output,
        vectors=vectors,
        jammed=blocks.choose_jam(space, order, output, block),
        sums_blocks_apart=may_regroup and reduces_blocks,
    )
