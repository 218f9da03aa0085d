"""Decides what to fetch early: memory that a sparse level's coordinates point into."""

from __future__ import annotations

from sparsa.loops.schedule import Method, Output, Prefetch, Vectors
from sparsa.loops.space import Space
from sparsa.plan.walks import sparse_inputs, walked_levels

BUCKET_DISTANCE = 16
SMALLEST_SCATTERED = 1 << 20
ROW_DISTANCE = 8
ROW_LINES = 4
SMALLEST_GATHERED = 12 << 20


def choose_prefetch(space: Space, output: Output, vectors: Vectors | None) -> Prefetch | None:
    kernel, sparse = space.kernel, sparse_inputs(space.kernel)
    if len(sparse) != 1 or not space.is_required(sparse[0]):
        return None
    operand, encoding = sparse[0], kernel.inputs[sparse[0]].encoding
    if encoding.is_padded or not encoding.is_contiguous:
        return None
    # Only on these levels is a position also that of a value, which bounds it.
    leaves = {
        loop: level
        for loop, level in walked_levels(space, operand).items()
        if all(below.type.extends_parent for below in encoding.levels[level + 1 :])
    }
    if output.method is Method.SCATTER:
        bucket = space.levels[-1][0].bare
        is_one_level = not kernel.output.encoding.levels[1].type.full
        if bucket is None or bucket not in leaves or not is_one_level:
            return None
        return Prefetch(operand, leaves[bucket], BUCKET_DISTANCE, SMALLEST_SCATTERED)
    loop = space.levels[operand][-1].bare
    if vectors is None or loop is None or loop not in leaves or loop == vectors.variable:
        return None
    rows_of = tuple(
        number
        for number, levels in enumerate(space.levels[:-1])
        if number != operand and [subscript.bare for subscript in levels] == [loop, vectors.variable]
    )
    return Prefetch(operand, leaves[loop], ROW_DISTANCE, SMALLEST_GATHERED, rows_of, ROW_LINES) if rows_of else None
