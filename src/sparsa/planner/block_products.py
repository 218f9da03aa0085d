"""Keeps blocks whole in a product of blocked inputs: the outer loops pair blocks, and the inner multiply two.

    for I, K, J over the stored blocks:
        for i, k, j within them:  C[I, J][i, j] += A[I, K][i, k] * B[K, J][k, j]

A matrix without blocks takes them a row at a time. Any other result is built with them first, and then converted.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from sparsa.backend.tuning import Tuning
from sparsa.formats.encoding import Encoding, Level
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.levels.dense import Dense
from sparsa.kernel.kernel import Access
from sparsa.kernel.space import Space
from sparsa.planner.traversal import dims_in_order, may_have_dense_root, temporary_widths


def _has_own_loops(access: Access) -> bool:
    return len({subscript.bare for subscript in access.subscripts} - {None}) == len(access.subscripts)


def multiplies_blocks(space: Space) -> bool:
    """Whether two dense blocks that meet contribute to every cell of one block of the result."""
    kernel, body = space.kernel, space.kernel.body
    if len(kernel.sparse_inputs) < 2 or kernel.is_elementwise or len(space.derived) > len(space.splits):
        return False
    if body.combiner is None or body.combiner.identity is not None or space.sequence or not body.is_exact:
        return False
    if not _has_own_loops(kernel.output) or space.result_loops.isdisjoint(space.block_loops):
        return False
    choosing = set().union(*map(space.choosing_loops, kernel.sparse_inputs))
    is_plain = all(_has_own_loops(kernel.inputs[operand]) for operand in kernel.sparse_inputs)
    return is_plain and choosing == set(space.loops) - set(space.block_loops)


def _has_the_blocks(space: Space) -> bool:
    """Whether the result's last levels are dense, and are those within a block."""
    inner = space.result_loops.intersection(space.block_loops)
    levels = list(zip(space.kernel.output.encoding.levels, space.levels[-1]))[-len(inner) :]
    return {subscript.bare for level, subscript in levels if level.type.full} == inner


def has_rows_of_blocks(space: Space) -> bool:
    """Whether the result is a matrix without blocks, or a stack of them, and gets whole blocks of a product."""
    encoding = space.kernel.output.encoding
    is_split = [subscript.bare in space.splits for subscript in space.levels[-1]]
    is_matrix = is_split[-2:] == [True, True] and not any(is_split[:-2])
    return is_matrix and not encoding.levels[-1].type.full and multiplies_blocks(space)


def loops_within_blocks(space: Space, cuts_blocks: bool) -> tuple[int, ...]:
    """The innermost loops of a product of blocks, with the one along the result's rows last. Else there are none."""
    if not multiplies_blocks(space) or (
        space.kernel.output.is_sparse and not cuts_blocks and not _has_the_blocks(space)
    ):
        return ()
    spelled = [loop for subscript in space.levels[-1] for loop in space.spelling(subscript) or ()]
    *rows, last = [loop for loop in spelled if loop in space.block_loops]
    return (*rows, *(loop for loop in space.block_loops if loop not in space.result_loops), last)


def result_in_blocks(space: Space) -> Encoding | None:
    """The encoding to build a product's result in, if its own would cut the blocks apart."""
    output = space.kernel.output
    if not output.is_sparse or not multiplies_blocks(space) or _has_the_blocks(space):
        return None
    dims = output.encoding.dim_order
    return _blocked(space, output, dims, dims, has_dense_root=output.encoding.levels[0].type.full)


def common_blocks(space: Space) -> dict[int, Encoding]:
    """For a product whose inputs disagree on a block's size, the largest blocks that theirs can be cut into."""
    kernel, sizes = space.kernel, {}
    inputs = {operand: kernel.inputs[operand] for operand in kernel.sparse_inputs}
    for access in inputs.values():
        levels = [(access.subscripts[level.dim].bare, level) for level in access.encoding.levels]
        has_dense_blocks = all(x.type.full if x.modulus else x.divisor and not x.type.parameters for _, x in levels)
        if not has_dense_blocks or not _has_own_loops(access) or not access.encoding.is_sorted:
            return {}
        sizes |= {loop: math.gcd(sizes.get(loop, 0), level.block or 0) for loop, level in levels}
    if kernel.is_elementwise or not kernel.reductions:
        return {}

    def cut(access: Access, level: Level) -> Level:
        size = sizes[access.subscripts[level.dim].bare]
        return replace(level, divisor=level.divisor and size, modulus=level.modulus and size)

    encodings = {x: Encoding(tuple(cut(own, level) for level in own.encoding.levels)) for x, own in inputs.items()}
    changed = [x for x, own in inputs.items() if encodings[x].levels != own.encoding.levels]
    return {x: temporary_widths(kernel, inputs[x], encodings[x]) for x in changed}


def input_in_blocks(space: Space, operand: int, order: Sequence[int], tuning: Tuning) -> Encoding:
    """The input with its blocks, and the cells within them, in the order of the loops."""
    access, outer = space.kernel.inputs[operand], [loop for loop in order if loop not in space.block_loops]
    loops = [space.splits.get(x.bare, (x.bare,))[0] for x in access.subscripts if x.bare is not None]
    dims = sorted(range(len(loops)), key=lambda dim: outer.index(loops[dim]))
    has_dense_root = may_have_dense_root(space, operand, dims, tuning)
    return _blocked(space, access, dims, dims_in_order(space, operand, order), has_dense_root)


def _blocked(
    space: Space, access: Access, outer: Sequence[int], inner: Sequence[int], has_dense_root: bool
) -> Encoding:
    """Compressed levels over dense blocks, each with its own order of the dimensions."""
    sizes = {dim: space.splits[x.bare].size for dim, x in enumerate(access.subscripts) if x.bare in space.splits}
    levels = [Level(dim, Compressed(), divisor=sizes.get(dim)) for dim in outer]
    if has_dense_root and len(outer) > 1:
        levels[0] = replace(levels[0], type=Dense())
    levels += [Level(dim, Dense(), modulus=sizes[dim]) for dim in inner if dim in sizes]
    return temporary_widths(space.kernel, access, Encoding(tuple(levels)))
