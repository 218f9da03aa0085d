"""Decides what to fetch early: memory that a sparse level's coordinates point into."""

from sparsa.backend.tuning import Tuning
from sparsa.kernel.plan import Method, Plan, Prefetch
from sparsa.kernel.space import Space
from sparsa.planner.traversal import leaf_levels


def choose_prefetch(plan: Plan) -> Prefetch | None:
    space, vectors, tuning, sparse = plan.space, plan.vectors, plan.tuning, plan.space.kernel.sparse_inputs
    if len(sparse) > 1:
        return next(filter(None, (_of_segments(space, operand, tuning) for operand in sparse)), None)
    if not sparse or not (leaves := leaf_levels(space, sparse[0])):
        return None
    if plan.output.method is Method.SCATTER:
        bucket = space.levels[-1][0].bare
        is_one_level = not space.kernel.output.encoding.levels[1].type.full
        if bucket is None or bucket not in leaves or not is_one_level:
            return None
        return Prefetch(sparse[0], leaves[bucket], tuning.bucket_distance)
    loop = space.levels[sparse[0]][-1].bare
    if vectors is None or loop is None or loop not in leaves or loop == vectors.variable:
        return None
    # The coordinate selects a row of vectors, in a matrix that the loops around the walk have selected.
    outer = set(plan.order[: plan.order.index(loop)]) - {vectors.variable}
    rows_of = tuple(
        number
        for number, levels in enumerate(space.levels[:-1])
        if number != sparse[0]
        and [subscript.bare for subscript in levels[-2:]] == [loop, vectors.variable]
        and space.loops_above(number, len(levels) - 2) <= outer
    )
    return Prefetch(sparse[0], leaves[loop], tuning.row_distance, rows_of, tuning.row_lines) if rows_of else None


def _of_segments(space: Space, operand: int, tuning: Tuning) -> Prefetch | None:
    """For an input whose last coordinates select the compressed rows of others."""
    loop, leaves = space.levels[operand][-1].bare, leaf_levels(space, operand)
    rows_of = tuple(
        number
        for number, access in enumerate(space.kernel.inputs)
        if [level.type.full for level in access.encoding.levels] == [True, False]
        and space.levels[number][0].bare == loop
        and access.encoding.levels[1].type.has_positions
        and leaf_levels(space, number)
    )
    if loop is None or loop not in leaves or not rows_of:
        return None
    return Prefetch(operand, leaves[loop], tuning.segment_distance, rows_of, tuning.segment_lines)
