"""Which sparse levels a loop order can walk, and what to convert an operand to where it cannot."""

from collections.abc import Sequence
from dataclasses import replace

from sparsa.backend.tuning import Tuning
from sparsa.formats.encoding import Encoding, plain
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.levels.dense import Dense
from sparsa.kernel.kernel import Access, Kernel
from sparsa.kernel.space import Space


def leaf_levels(space: Space, operand: int) -> dict[int, int]:
    """The walked levels, by their loops, on which a position is also that of a value, which bounds it."""
    encoding = space.kernel.inputs[operand].encoding
    if encoding.is_dense or encoding.is_padded or not encoding.is_contiguous or not space.is_required(operand):
        return {}
    return {
        loop: level
        for loop, level in space.walked[operand].items()
        if all(below.type.extends_parent for below in encoding.levels[level + 1 :])
    }


def is_walked_whole(space: Space, operand: int) -> bool:
    """Whether each sparse level of the input has a loop that could walk it."""
    return len(space.walked[operand]) == sum(not x.type.full for x in space.kernel.inputs[operand].encoding.levels)


def needs_sorting(space: Space, operand: int) -> bool:
    """Whether the input is unordered or padded, and so can be walked alone, but would be merged or searched."""
    encoding = space.kernel.inputs[operand].encoding
    is_alone = space.kernel.sparse_inputs == [operand] and space.is_required(operand)
    # Entries that come out of order are listed and merged, which takes a combiner if the body reads the result.
    body = space.kernel.body
    if not encoding.is_sorted and space.kernel.output.is_sparse and body.previous is not None and body.combiner is None:
        return True
    return (encoding.is_padded or not encoding.is_sorted) and not (is_alone and is_walked_whole(space, operand))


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


def may_have_dense_root(space: Space, operand: int, dims: Sequence[int], tuning: Tuning) -> bool:
    """Whether a copy of the input with its dimensions in this order can afford a dense first level."""
    kernel, own = space.kernel, space.kernel.inputs[operand]
    if len(dims) == 1 or kernel.hints.hypersparse:
        return False
    size, subscript = own.shape[dims[0]], own.subscripts[dims[0]]
    is_short = size is not None and size <= tuning.smallest_hypersparse_extent
    is_paid_for = any(
        level.type.full and not level.modulus and access.subscripts[level.dim] == subscript
        for access in kernel.accesses
        for level in access.encoding.levels
    )
    return kernel.hints.are_given or is_short or is_paid_for


def converted(space: Space, operand: int, dims: Sequence[int], tuning: Tuning) -> Encoding:
    """A sorted encoding without blocks that stores the input's dimensions in this order."""
    kernel = space.kernel
    first = Dense() if may_have_dense_root(space, operand, dims, tuning) else Compressed()
    encoding = plain([first, *[Compressed()] * (len(dims) - 1)], dims)
    return temporary_widths(kernel, kernel.inputs[operand], encoding)


def dims_in_order(space: Space, operand: int, order: Sequence[int]) -> list[int]:
    """The input's dimensions in the order in which the loops get to know them."""
    depth: dict[int, int] = {}
    for level, subscript in zip(space.kernel.inputs[operand].encoding.levels, space.levels[operand]):
        depth[level.dim] = max([depth.get(level.dim, -1), *map(order.index, space.loops_under(subscript))])
    return sorted(depth, key=depth.__getitem__)
