"""Run-time estimates of a kernel's size, from extents and entry counts. They only steer speed."""

import math
from collections.abc import Callable, Collection

from sparsa.emit.nest import Nest
from sparsa.emit.storage import product
from sparsa.ir.types import F64
from sparsa.ir.value import Value
from sparsa.kernel.presence import evaluate


def _points(nest: Nest, intersect: Callable[[Value, Value], Value], filled: Collection[int] = ()) -> Value:
    """How many points of the iteration space have a result, were the last fibers of the `filled` inputs dense."""
    b, one = nest.b, nest.b.constant(1, F64)
    densities = []
    for operand, storage in enumerate(nest.inputs):
        if storage.encoding.is_dense:
            densities.append(one)
            continue
        cells = product(b, (size.to_float() for size in storage.sizes))
        density = storage.values.length.to_float() / cells.max(1.0)
        densities.append((density * storage.level_size(-1).to_float()).min(1.0) if operand in filled else density)
    density = evaluate(nest.kernel.body.presence, densities, lambda _: one, intersect, Value.__add__)
    return product(b, [density, *(nest.binder.extents[variable].to_float() for variable in nest.plan.order)])


def points(nest: Nest) -> Value:
    """Roughly how many times the innermost loop goes round, as f64."""
    # An input whose last level is looked up saves iterations only where it has no fiber.
    looked_up = {x for x, level in nest.plan.searched if level == len(nest.inputs[x].encoding.levels) - 1}
    return _points(nest, Value.__mul__, looked_up)


def work(nest: Nest, point_cost: float) -> Value:
    space, first = nest.plan.space, nest.plan.order[0]
    sparse = [(x, storage) for x, storage in enumerate(nest.inputs) if not storage.encoding.is_dense]
    rooted = [x for x, _ in sparse if space.levels[x][0].bare == first and space.is_required(x)]
    # A sparse vector that drives the first loop leaves most of the other inputs unread.
    vectors = [x for x in rooted if len(space.levels[x]) == 1]
    stored = [storage.values.length.to_float() for x, storage in sparse if x in vectors or not vectors]
    return sum(stored, points(nest) * point_cost)


def result_entries(nest: Nest) -> Value:
    """A generous guess, as f64. Operands of an elementwise op may well have one pattern."""
    kernel = nest.kernel
    count = _points(nest, Value.min if kernel.is_elementwise else Value.__mul__)
    if nest.plan.output.block_depth:
        # All the terms along a block's reduction go to one cell.
        space = nest.plan.space
        count *= 1 / math.prod(space.static_extent(x) or 1 for x in space.block_loops if x not in space.result_loops)
    if not kernel.body.is_exact:
        count *= nest.plan.tuning.selected_share
    cells = product(nest.b, [nest.b.constant(1, F64), *(size.to_float() for size in nest.sizes)])
    return count.min(cells).min(nest.plan.tuning.most_reserved)
