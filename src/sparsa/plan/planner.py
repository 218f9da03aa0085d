"""The planner's two questions: what to convert first, and how to run what is left."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.formats.encoding import Encoding, row_major
from sparsa.loops.body import analyze
from sparsa.loops.kernel import Access, Kernel, Subscript
from sparsa.loops.presence import Stored
from sparsa.loops.schedule import Method, Output, Plan
from sparsa.loops.space import Space
from sparsa.plan import walks
from sparsa.plan.order import OrderPlanner
from sparsa.plan.output import OutputPlanner
from sparsa.plan.threads import choose_threads
from sparsa.plan.vectors import VectorPlanner

SEARCH_RATIO = 4.0
"""A level is searched, not walked, if it is expected to be this much longer than one beside it."""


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
    return Staging(result=outputs.choose(order)[1])


def choose_plan(kernel: Kernel, options: Options, target: Target) -> Plan:
    """Any order is legal: a level that the order does not suit is searched."""
    space = Space(kernel)
    outputs = OutputPlanner(space, options)
    orders = OrderPlanner(space, outputs, may_convert=False)
    order = orders.choose()
    output = outputs.choose(order)[0]
    if (flat := _flattened(space, output)) is not None:
        return Plan(space, order, output, flat=choose_plan(flat, options, target))
    vectors = None
    if not orders.discordant(order):
        order, vectors = VectorPlanner(space, options, target).choose(order, output)
        output = outputs.choose(order)[0]
    is_dense_vector = vectors is not None and not any(vectors.variable in fans for fans in orders.fans.values())
    return Plan(
        space,
        order,
        output,
        searched=_searched(orders),
        gallops=any(len(kernel.inputs[operand].shape) < kernel.rank for operand in orders.sparse),
        vectors=vectors,
        threads=choose_threads(outputs, order, output, is_dense_vector, options, target),
        contracts=options.reassociate_fp_reductions and bool(kernel.reductions),
    )


def _searched(orders: OrderPlanner) -> frozenset[tuple[int, int]]:
    space, searched = orders.space, set()
    for operand, fans in orders.fans.items():
        for loop, level in walks.walked_levels(space, operand).items():
            leaders = [other[loop] for x, other in orders.fans.items() if loop in other and space.is_required(x)]
            if leaders and fans[loop] > SEARCH_RATIO * min(leaders):
                searched.add((operand, level))
    return frozenset(searched)


def _flattened(space: Space, output: Output) -> Kernel | None:
    """The kernel over just the values of its one sparse input, if coordinates play no part."""
    kernel, body = space.kernel, space.kernel.body
    if not isinstance(body.presence, Stored) or kernel.indices_read or body.has_effects:
        return None
    pattern = kernel.inputs[body.presence.operand]
    variables = {subscript.bare for subscript in pattern.subscripts}
    is_whole = len(pattern.subscripts) == kernel.rank and variables == set(range(kernel.rank))
    has_padding = not pattern.encoding.is_contiguous or any(derived.is_bounded for derived in space.derived.values())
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
