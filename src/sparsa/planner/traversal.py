"""Which sparse levels a loop order can walk, and what to convert an operand to where it cannot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sparsa.formats.encoding import Encoding, plain
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.levels.dense import Dense
from sparsa.kernel.kernel import Access, Kernel
from sparsa.kernel.space import Space


def sparse_inputs(kernel: Kernel) -> list[int]:
    return [operand for operand, access in enumerate(kernel.inputs) if access.is_sparse]


def walked_levels(space: Space, operand: int) -> dict[int, int]:
    """For each loop that could walk one of the input's sparse levels, that level."""
    walked: dict[int, int] = {}
    above: set[int] = set()
    for number, (level, subscript) in enumerate(
        zip(space.kernel.inputs[operand].encoding.levels, space.levels[operand])
    ):
        variable = subscript.bare
        if not level.type.full and variable is not None and variable in space.loops and variable not in above:
            walked[variable] = number
        above |= space.loops_under(subscript)
    return walked


def leaf_levels(space: Space, operand: int) -> dict[int, int]:
    """The walked levels, by their loops, on which a position is also that of a value, which bounds it."""
    encoding = space.kernel.inputs[operand].encoding
    if encoding.is_padded or not encoding.is_contiguous or not space.is_required(operand):
        return {}
    return {
        loop: level
        for loop, level in walked_levels(space, operand).items()
        if all(below.type.extends_parent for below in encoding.levels[level + 1 :])
    }


def predecessors(space: Space, operand: int) -> dict[int, set[int]]:
    """For each of those loops, the loops that must enclose it."""
    return {
        variable: set().union(*map(space.loops_under, space.levels[operand][:level]))
        for variable, level in walked_levels(space, operand).items()
    }


def is_concordant(needs: dict[int, set[int]], order: Sequence[int]) -> bool:
    return all(outer <= set(order[: order.index(variable)]) for variable, outer in needs.items())


def untidy_loops(space: Space) -> set[int]:
    """The loops that may meet a coordinate out of order or twice."""
    return {
        variable
        for operand in sparse_inputs(space.kernel)
        for variable, level in walked_levels(space, operand).items()
        if level >= space.kernel.inputs[operand].encoding.sorted_depth
    }


def needs_sorting(space: Space, operand: int) -> bool:
    """An unsorted or padded input can be walked alone, but neither merged nor searched."""
    kernel, encoding = space.kernel, space.kernel.inputs[operand].encoding
    sparse_levels = sum(not level.type.full for level in encoding.levels)
    is_alone = sparse_inputs(kernel) == [operand] and space.is_required(operand)
    is_plain = encoding.is_sorted and not encoding.is_padded
    return not is_plain and not (is_alone and len(walked_levels(space, operand)) == sparse_levels)


def needs_unblocking(space: Space, operand: int) -> bool:
    """Whether some block level of the input has no loop, because others disagree on the block size."""
    access = space.kernel.inputs[operand]
    levels = zip(access.encoding.levels, space.levels[operand])
    return any(level.block and subscript.bare not in space.loops for level, subscript in levels)


def temporary_widths(kernel: Kernel, access: Access, encoding: Encoding) -> Encoding:
    """`encoding` with widths that hold whatever `access` holds."""
    is_narrow = kernel.hints.narrow or all(size is not None and size < 1 << 31 for size in access.shape)
    pos_width = 32 if access.encoding.pos_width == 32 and not access.encoding.is_blocked else 64
    return replace(encoding, pos_width=pos_width, crd_width=32 if is_narrow else 64)


def converted(kernel: Kernel, operand: int, dims: Sequence[int]) -> Encoding:
    """A sorted encoding without blocks that stores the input's dimensions in this order."""
    first = Compressed() if kernel.hints.hypersparse or len(dims) == 1 else Dense()
    encoding = plain([first, *[Compressed()] * (len(dims) - 1)], dims)
    return temporary_widths(kernel, kernel.inputs[operand], encoding)


def dims_in_order(space: Space, operand: int, order: Sequence[int]) -> list[int]:
    """The input's dimensions in the order in which the loops get to know them."""
    depth: dict[int, int] = {}
    for level, subscript in zip(space.kernel.inputs[operand].encoding.levels, space.levels[operand]):
        depth[level.dim] = max([depth.get(level.dim, -1), *map(order.index, space.loops_under(subscript))])
    return sorted(depth, key=depth.__getitem__)
