"""Finds dense operands that are worth transposing, so that a sparse entry meets a whole vector of them."""

from dataclasses import dataclass

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.formats.encoding import Encoding, plain
from sparsa.formats.levels.dense import Dense
from sparsa.kernel.kernel import Kernel, Subscript
from sparsa.kernel.space import Extent, Space
from sparsa.planner.vectors import VectorPlanner


@dataclass(frozen=True)
class Transposition:
    """Dense operands to transpose. That pays if `extent` is long, and times `driver`'s entries covers the copies."""

    encodings: dict[int, Encoding]
    """By the operands' numbers in `Kernel.accesses`."""
    extent: Extent
    driver: int


def choose_transposition(kernel: Kernel, options: Options, target: Target) -> Transposition | None:
    sparse = kernel.sparse_inputs
    if len(sparse) != 1 or len(kernel.inputs[sparse[0]].shape) == kernel.rank:
        return None
    space = Space(kernel)
    vectors, points = VectorPlanner(space, options, target), space.static_points()
    is_small = points is not None and points < target.tuning.fewest_transposed_points
    if not vectors.lanes or vectors.gathers or is_small or not space.is_required(sparse[0]):
        return None
    if any(subscript.bare is None for access in kernel.accesses for subscript in access.subscripts):
        return None
    driven = kernel.inputs[sparse[0]].subscripts
    free = [loop for loop in range(kernel.rank) if Subscript.of(loop) not in driven]
    choices = {loop: _needed(kernel, loop) for loop in free if loop in space.loops}
    loop = min(choices, key=lambda loop: len(choices[loop] or kernel.accesses), default=None)
    if loop is None or {} in choices.values() or not (encodings := choices[loop]):
        return None
    # Unless stored coordinates pick from an operand with this loop, the accesses run in order as they are.
    picking = set(space.walked[sparse[0]])
    loops = map(space.loops_of, range(len(kernel.accesses)))
    is_picked = any(loop in own and picking & own for own in loops)
    extent = space.extents[loop]
    return Transposition(encodings, extent, sparse[0]) if is_picked and isinstance(extent, Extent) else None


def _needed(kernel: Kernel, loop: int) -> dict[int, Encoding] | None:
    """What puts the loop on the last level of every operand that it indexes, if anything can."""
    encodings = {}
    for number, access in enumerate(kernel.accesses):
        dims = [dim for dim, subscript in enumerate(access.subscripts) if subscript.bare == loop]
        if not dims or dims == [access.encoding.levels[-1].dim]:
            continue
        if len(dims) > 1 or access.is_sparse or access.encoding.is_blocked:
            return None
        order = [*(dim for dim in access.encoding.dim_order if dim not in dims), *dims]
        encodings[number] = plain([Dense()] * len(order), order)
    return encodings
