"""The planner's two questions: what to convert first, and how to run what is left."""

from dataclasses import dataclass, field, replace

from sparsa.backend.target import Target
from sparsa.backend.tuning import Tuning
from sparsa.configuration import Options
from sparsa.errors import CompileError, FormatError
from sparsa.formats.encoding import Encoding, coordinate_list, plain
from sparsa.formats.names import format_name
from sparsa.kernel.kernel import Kernel
from sparsa.kernel.legality import why_illegal
from sparsa.kernel.plan import Method, Plan
from sparsa.kernel.space import Space
from sparsa.planner import block_products, jamming, traversal
from sparsa.planner.flattening import flattened
from sparsa.planner.lanes import may_reassociate
from sparsa.planner.lookups import choose_lookups, lists_worth_indexing
from sparsa.planner.merges import choose_merges
from sparsa.planner.order import OrderPlanner
from sparsa.planner.output import OutputPlanner
from sparsa.planner.prefetching import choose_prefetch
from sparsa.planner.streams import choose_collapsed, with_batches, with_sources
from sparsa.planner.threads import choose_inner_threads, choose_threads
from sparsa.planner.vectors import VectorPlanner


@dataclass(frozen=True)
class Staging:
    """Encodings to convert inputs to, by their number, or else one to build the result in first."""

    inputs: dict[int, Encoding] = field(default_factory=dict)
    result: Encoding | None = None
    fixes_order: bool = False
    """The inputs are converted to suit a loop order, which is not to be reconsidered."""


def choose_staging(kernel: Kernel, options: Options, may_convert: bool, tuning: Tuning) -> Staging:
    """The conversions that the kernel needs before it is planned. Ask again after making them, until none is left."""
    space, sparse = Space(kernel), kernel.sparse_inputs
    if recut := block_products.common_blocks(space):
        return Staging(recut)
    unfit = [x for x in sparse if traversal.needs_unblocking(space, x)] or [
        x for x in sparse if traversal.needs_sorting(space, x)
    ]
    if unfit:
        return Staging({x: traversal.converted(space, x, kernel.inputs[x].encoding.dim_order, tuning) for x in unfit})
    if not sparse and kernel.output.encoding.is_dense:
        return Staging()
    in_blocks = None if OutputPlanner(space, options, tuning).cuts_blocks else block_products.result_in_blocks(space)
    if in_blocks is not None:
        space = Space(replace(kernel, output=replace(kernel.output, encoding=in_blocks)))
    # Another search could stage the copy that ends a staging, and so never end.
    outputs = OutputPlanner(space, options, tuning if may_convert else tuning._replace(search=None))
    orders = OrderPlanner(space, outputs, may_convert)
    order = orders.choose()
    if may_convert and (discordant := space.discordant(order)):
        return Staging({x: _in_order(orders, x, order) for x in discordant}, fixes_order=True)
    if in_blocks is not None or orders.innermost:
        return Staging(result=in_blocks)
    if may_convert and (lists := lists_worth_indexing(orders, order)):
        return Staging({x: traversal.converted(space, x, kernel.inputs[x].encoding.dim_order, tuning) for x in lists})
    output, staged = outputs.choose(order)
    if _is_conversion(kernel):
        source, result = kernel.inputs[0].encoding, kernel.output.encoding
        if options.s2s_strategy == "via-coo" and not _is_list(source) and not _is_list(result):
            listed = plain(coordinate_list(kernel.rank), source.dim_order).unsorted()
            return Staging(result=traversal.temporary_widths(kernel, kernel.inputs[0], listed))
        is_sorted_whole = output.method is Method.COLLECT and staged is None and not output.ordered_depth
        if options.s2s_strategy == "direct" and is_sorted_whole and source.is_sorted and not output.block_depth:
            raise FormatError(
                f"s2s-strategy=direct cannot convert {format_name(source)!r} to {format_name(result)!r} at this "
                "size: it would need a counter for each coordinate of the first level; use auto or via-coo"
            )
    return Staging(result=staged)


def _in_order(orders: OrderPlanner, operand: int, order: tuple[int, ...]) -> Encoding:
    space = orders.space
    if orders.innermost:
        return block_products.input_in_blocks(space, operand, order, orders.tuning)
    return traversal.converted(space, operand, traversal.dims_in_order(space, operand, order), orders.tuning)


def _is_conversion(kernel: Kernel) -> bool:
    is_copy = len(kernel.inputs) == 1 and kernel.body.root in kernel.arguments and not kernel.reductions
    return is_copy and all(x.is_sparse and len(x.shape) == kernel.rank for x in kernel.accesses)


def _is_list(encoding: Encoding) -> bool:
    return all(level.type.extends_parent for level in encoding.levels[1:])


def choose_plan(kernel: Kernel, options: Options, target: Target) -> Plan:
    """How to run the kernel on its inputs as they are. An input that no legal order suits is searched."""
    space, tuning = Space(kernel), target.tuning
    outputs = OutputPlanner(space, options, tuning)
    orders = OrderPlanner(space, outputs, may_convert=False)
    order = orders.choose()
    plan = Plan(space, order, outputs.choose(order)[0], tuning)
    # A strategy for threads or vectors speaks of the loops as written.
    is_steered = options.parallelization_strategy not in (None, "none") or options.vectorization_strategy is not None
    if not is_steered and (flat := flattened(space, plan.output)) is not None:
        return replace(plan, flat=choose_plan(flat, options, target))
    is_concordant = not space.discordant(order)
    if is_concordant:
        plan = _with_inner_loops(plan, outputs, options, target, may_reshape=not is_steered and options.vl is None)
    searched, indexed = choose_lookups(orders, plan.order)
    plan = replace(plan, searched=searched, indexed=indexed, threads=choose_threads(plan, options, target))
    if (inner := choose_inner_threads(plan, options)) is not None:
        # The threads would share one table.
        plan = replace(plan, threads=None, inner_threads=inner, indexed=frozenset())
    is_large = inner is None and (plan.threads is not None or (options.vl is None and plan.may_be_large))
    plan = replace(
        with_batches(plan) if is_large and is_concordant and plan.vectors is None else plan,
        output=with_sources(space, plan.order, plan.output),
        merges=choose_merges(plan, is_large),
        prefetch=choose_prefetch(plan) if is_large else None,
        contracts=options.reassociate_fp_reductions and bool(kernel.reductions),
    )
    plan = plan if tuning.search is None else tuning.search.revised(plan)
    if (reason := why_illegal(plan)) is not None:
        raise CompileError(f"a kernel has no legal plan: {reason}")
    return plan


def _with_inner_loops(plan: Plan, outputs: OutputPlanner, options: Options, target: Target, may_reshape: bool) -> Plan:
    """Collapses the innermost loops, or else vectorizes, tiles and unrolls them."""
    if may_reshape and (collapsed := choose_collapsed(plan.space, plan.order, plan.output)):
        return replace(plan, collapsed=collapsed)
    may_regroup = may_reshape and may_reassociate(plan.space.kernel, options)
    jammed = jamming.jammable(plan) if may_regroup and plan.may_be_large else None

    def reordered(plan: Plan) -> Plan:
        order = jamming.with_block_outside(plan.space, plan.order, jammed)
        return replace(plan, order=order, output=outputs.choose(order)[0])

    plan = reordered(VectorPlanner(plan.space, options, target, jammed).vectorized(reordered(plan)))
    return jamming.with_unrolled_blocks(plan, jammed) if may_regroup else plan
