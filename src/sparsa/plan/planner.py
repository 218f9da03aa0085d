"""The planner's two questions: what to convert first, and how to run what is left."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.errors import FormatError
from sparsa.formats.encoding import Encoding, coordinate_list, plain, row_major
from sparsa.formats.names import format_name
from sparsa.loops.body import analyze
from sparsa.loops.kernel import Access, Kernel, Subscript
from sparsa.loops.presence import Stored
from sparsa.loops.schedule import Method, Output, Plan
from sparsa.loops.space import Space
from sparsa.plan import blocks, walks
from sparsa.plan.lookups import choose_lookups
from sparsa.plan.order import OrderPlanner
from sparsa.plan.output import OutputPlanner
from sparsa.plan.prefetching import choose_prefetch
from sparsa.plan.streams import choose_batch, choose_riders, with_sources
from sparsa.plan.threads import INNER_GRAIN, choose_inner_threads, choose_threads
from sparsa.plan.vectors import VectorPlanner, may_reassociate


@dataclass(frozen=True)
class Staging:
    """Encodings to convert inputs to, by their number, or else one to build the result in first."""

    inputs: dict[int, Encoding] = field(default_factory=dict)
    result: Encoding | None = None
    settles: bool = False
    """The inputs are converted to suit a loop order, which is not to be reconsidered."""


def choose_staging(kernel: Kernel, options: Options, may_convert: bool = True) -> Staging:
    """Ask again after carrying it out, until nothing is left."""
    space, sparse = Space(kernel), walks.sparse_inputs(kernel)
    unfit = [x for x in sparse if walks.needs_unblocking(space, x)] or [
        x for x in sparse if walks.needs_sorting(space, x)
    ]
    if unfit:
        return Staging({x: walks.converted(kernel, x, kernel.inputs[x].encoding.dim_order) for x in unfit})
    if not sparse and kernel.output.encoding.is_dense:
        return Staging()
    outputs = OutputPlanner(space, options)
    orders = OrderPlanner(space, outputs, may_convert)
    order = orders.choose()
    if may_convert and (discordant := orders.discordant(order)):
        encodings = {x: walks.converted(kernel, x, walks.dims_in_order(space, x, order)) for x in discordant}
        return Staging(encodings, settles=True)
    output, staged = outputs.choose(order)
    if _is_conversion(kernel):
        source, result = kernel.inputs[0].encoding, kernel.output.encoding
        if options.s2s_strategy == "via-coo" and not _is_list(source) and not _is_list(result):
            listed = plain(coordinate_list(kernel.rank), source.dim_order).unsorted()
            return Staging(result=walks.temporary_widths(kernel, kernel.inputs[0], listed))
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
    if not is_steered and (flat := _flattened(space, output)) is not None:
        return Plan(space, order, output, flat=choose_plan(flat, options, target))
    vectors, is_concordant = None, not orders.discordant(order)
    riders = choose_riders(space, order, output) if is_concordant and not is_steered and options.vl is None else ()
    may_regroup = is_concordant and not is_steered and options.vl is None and may_reassociate(kernel, options)
    block = blocks.jammable(space, order, output) if may_regroup else None
    if block is not None:
        order = blocks.with_block_outside(space, order, block)
        output = outputs.choose(order)[0]
    if is_concordant and not riders:
        order, vectors = VectorPlanner(space, options, target, block).choose(order, output)
        order = order if block is None else blocks.with_block_outside(space, order, block)
        output = outputs.choose(order)[0]
    is_dense_vector = vectors is not None and not any(vectors.variable in fans for fans in orders.fans.values())
    threads = choose_threads(outputs, order, output, is_dense_vector, options, target)
    inner_threads = choose_inner_threads(outputs, order, output, threads, options)
    searched, indexed = choose_lookups(orders, order)
    return Plan(
        space,
        order,
        with_sources(space, order, output),
        searched=searched,
        indexed=indexed,
        riders=riders,
        jammed=blocks.choose_jam(space, order, output, block) if threads and inner_threads is None else None,
        sums_blocks_apart=may_regroup and output.cell_depth < len(order) - 1 and order[-1] in blocks.block_loops(space),
        batch=choose_batch(space, order, output, riders) if is_concordant and threads and not vectors else 1,
        shares_prefixes=threads is not None and _is_elementwise(kernel),
        gallops=any(len(kernel.inputs[operand].shape) < kernel.rank for operand in orders.sparse),
        speculates=_speculates(kernel, order, output, bool(searched)),
        merges_blocks_apart=threads is not None and not kernel.reductions and _has_only_blocks_inside(space, order),
        branches_when_regular=threads is not None and inner_threads is None and kernel.body.is_arithmetic,
        vectors=vectors,
        threads=threads if inner_threads is None else None,
        prefetch=choose_prefetch(space, output, vectors) if threads is not None else None,
        inner_threads=inner_threads,
        inner_grain=INNER_GRAIN,
        contracts=options.reassociate_fp_reductions and bool(kernel.reductions),
    )


def _is_elementwise(kernel: Kernel) -> bool:
    sparse = [access for access in kernel.inputs if access.is_sparse]
    return kernel.body.is_arithmetic and all(len(access.shape) == kernel.rank for access in sparse)


def _has_only_blocks_inside(space: Space, order: tuple[int, ...]) -> bool:
    """Whether one loop walks all sparse levels, and those inside it just cross a block."""
    walked = {loop for x in walks.sparse_inputs(space.kernel) for loop in walks.walked_levels(space, x)}
    inner = set(blocks.block_loops(space))
    return len(walked) == 1 and inner.issuperset(order[order.index(walked.pop()) + 1 :])


def _speculates(kernel: Kernel, order: tuple[int, ...], output: Output, has_lookups: bool) -> bool:
    """Where a miss costs only a select, or a store that the next entry overwrites, a branch would cost more."""
    if has_lookups:
        return False  # Lookups mostly miss or mostly hit, so their branches are cheap.
    appends = output.method is Method.APPEND and output.ordered_depth == len(order)
    is_cheap = output.cell_depth < len(order) or appends
    knows_presence = kernel.body.combiner is not None or kernel.body.previous is None
    return is_cheap and knows_presence and kernel.body.is_arithmetic


def _flattened(space: Space, output: Output) -> Kernel | None:
    """The kernel over just the values of its one sparse input, if coordinates play no part."""
    kernel, body = space.kernel, space.kernel.body
    if not isinstance(body.presence, Stored) or kernel.indices_read or body.has_effects:
        return None
    pattern = kernel.inputs[body.presence.operand]
    variables = {subscript.bare for subscript in pattern.subscripts}
    is_whole = len(pattern.subscripts) == kernel.rank and variables == set(range(kernel.rank))
    has_gaps = pattern.encoding.is_padded or not pattern.encoding.is_contiguous
    has_padding = has_gaps or any(derived.is_bounded for derived in space.derived.values())
    if not is_whole or has_padding or any(access.subscripts for access in kernel.inputs if access is not pattern):
        return None
    if kernel.output.subscripts and output.method is not Method.SHARED:
        return None

    def flat(access: Access) -> Access:
        if not access.subscripts:
            return access
        return replace(access, encoding=row_major(1), subscripts=(Subscript.of(0),), shape=(None,))

    inputs, result = tuple(map(flat, kernel.inputs)), flat(kernel.output)
    return replace(kernel, inputs=inputs, output=result, rank=1, body=analyze(body.block, {}, body.previous))
