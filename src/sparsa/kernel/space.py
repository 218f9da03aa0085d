"""The variables that loops run over, once block maps and affine subscripts are rewritten away.

A blocked index i becomes two loops, with i = outer * block + inner derived from them. A sparse level
that is subscripted by i + k gets a loop of its own, m, and i = m - k is derived. Either way, every
loop that walks a sparse level walks it by its bare coordinate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sparsa.formats.encoding import Level
from sparsa.kernel.kernel import Access, Derived, Kernel, Subscript
from sparsa.kernel.presence import holds_without


@dataclass(frozen=True)
class Extent:
    """The size of an operand's dimension, in whole blocks of `divisor`."""

    operand: int
    dim: int
    divisor: int = 1


class Blocking(NamedTuple):
    """A variable as `outer * size + inner`."""

    outer: int
    inner: int
    size: int


class Space:
    """Operands are numbered as in `Kernel.accesses`."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.extents: dict[int, Extent | int] = {}
        for operand, access in enumerate(kernel.accesses):
            for dim, subscript in enumerate(access.subscripts):
                variable = subscript.bare
                is_first_or_static = variable not in self.extents or access.shape[dim] is not None
                if variable is not None and variable < kernel.rank and is_first_or_static:
                    self.extents[variable] = Extent(operand, dim)
        self.loops = list(range(kernel.rank))
        self.derived = {quotient.variable: quotient for quotient in kernel.quotients}
        self.splits: dict[int, Blocking] = {}
        self._count = kernel.rank + len(kernel.quotients)
        self._split_blocks()
        self.levels = [
            tuple(self._level_subscript(operand, level) for level in access.encoding.levels)
            for operand, access in enumerate(kernel.accesses)
        ]
        """For each operand, the subscript of each of its levels."""
        self.result_loops = self.loops_of(-1)
        self.named_loops = {loop for subscript in kernel.output.subscripts for loop in self.spelling(subscript) or ()}
        """The loops that can be told from the result's coordinates."""
        self.block_loops = {inner: outer for outer, inner, _ in self.splits.values() if inner in self.loops}
        """The loops within a block, each with the loop over the blocks."""
        self.walked = {operand: self._walked_levels(operand) for operand in kernel.sparse_inputs}
        """For each sparse input, and each loop that could walk one of its sparse levels, that level."""
        self.unordered_loops = {
            loop
            for operand, levels in self.walked.items()
            for loop, level in levels.items()
            if level >= kernel.inputs[operand].encoding.sorted_depth
        }
        """The loops that may meet a coordinate out of order or twice."""
        fixed = range(kernel.rank) if kernel.body.has_effects else () if kernel.is_associative else kernel.reductions
        self.sequence = [loop for v in fixed for loop in self.splits.get(v, (v,))[:2] if loop in self.loops]
        """Loops whose order among themselves shows in the result."""

    def static_extent(self, variable: int) -> int | None:
        extent = self.extents[variable]
        if isinstance(extent, int):
            return extent
        size = self.kernel.accesses[extent.operand].shape[extent.dim]
        return None if size is None else -(-size // extent.divisor)

    def is_required(self, operand: int) -> bool:
        return not holds_without(self.kernel.body.presence, {operand}, len(self.kernel.inputs))

    def loops_under(self, subscript: Subscript) -> set[int]:
        """The loops whose variables the subscript depends on."""
        loops: set[int] = set()
        for variable in subscript.variables:
            derived = self.derived.get(variable)
            loops |= {variable} if derived is None else self.loops_under(derived.source)
        return loops

    def loops_of(self, operand: int) -> set[int]:
        """The loops that an operand's coordinates depend on. -1 is the result."""
        return set().union(*map(self.loops_under, self.levels[operand]))

    def walkers(self, loop: int) -> dict[int, int]:
        """The inputs that the loop could walk, and on which level."""
        return {operand: levels[loop] for operand, levels in self.walked.items() if loop in levels}

    def loops_above(self, operand: int, level: int) -> set[int]:
        """The loops that must enclose a walk over the level."""
        return set().union(*map(self.loops_under, self.levels[operand][:level]))

    def choosing_loops(self, operand: int) -> set[int]:
        """The loops that decide whether a sparse input has an entry: all but those within its dense blocks."""
        walked = self.walked[operand]
        return set(walked).union(*(self.loops_above(operand, level) for level in walked.values()))

    def discordant(self, order: Sequence[int]) -> list[int]:
        """The inputs that this order of the loops cannot walk level by level."""
        return [
            operand
            for operand, levels in self.walked.items()
            if not all(self.loops_above(operand, levels[loop]) <= set(order[: order.index(loop)]) for loop in levels)
        ]

    def static_points(self) -> int | None:
        """The size of the iteration space, if it is known now."""
        extents = [self.static_extent(loop) for loop in self.loops]
        return None if None in extents else math.prod(extent or 0 for extent in extents)

    def spelling(self, subscript: Subscript) -> list[int] | None:
        """The loops that, nested in this order, give each value of the subscript once and in order."""
        if not subscript.terms:
            return []
        (variable, factor), *others = subscript.terms
        if others or factor < 0:
            return None
        if variable in self.splits:
            return list(self.splits[variable][:2])
        derived = self.derived.get(variable)
        if derived is None:
            return [variable]
        return self.spelling(derived.source) if derived.is_exact else None

    def _walked_levels(self, operand: int) -> dict[int, int]:
        walked = {}
        for number, level in enumerate(self.kernel.inputs[operand].encoding.levels):
            loop = self.levels[operand][number].bare
            if not level.type.full and loop in self.loops and loop not in self.loops_above(operand, number):
                walked[loop] = number
        return walked

    def _fresh(self) -> int:
        self._count += 1
        return self._count - 1

    def _split_blocks(self) -> None:
        """Splits each variable by the block size that all who walk it agree on."""
        required: dict[int, set[int | None]] = {}
        for access in self.kernel.inputs:
            for variable, block in _required_blocks(access):
                required.setdefault(variable, set()).add(block)
        for variable, block in _required_blocks(self.kernel.output):
            required.setdefault(variable, {block})
        for variable, blocks in required.items():
            if len(blocks) == 1 and (block := blocks.pop()) and variable in self.loops:
                self._split(variable, block)

    def _split(self, variable: int, block: int) -> None:
        outer, inner, whole = self._fresh(), self._fresh(), self.extents[variable]
        assert isinstance(whole, Extent)
        self.extents[outer], self.extents[inner] = Extent(whole.operand, whole.dim, block), block
        size = self.static_extent(variable)
        is_ragged = block > 1 and (not self.kernel.hints.whole_blocks if size is None else size % block != 0)
        source = Subscript(((outer, block), (inner, 1)))
        self.derived[variable] = Derived(variable, source, is_bounded=is_ragged)
        self.splits[variable] = Blocking(outer, inner, block)
        position = self.loops.index(variable)
        self.loops[position : position + 1] = [outer, inner]

    def _level_subscript(self, operand: int, level: Level) -> Subscript:
        subscript = self.kernel.accesses[operand].subscripts[level.dim]
        if level.block:
            split = self.splits.get(subscript.bare) if subscript.bare is not None else None
            if split is not None and split.size == level.block:
                return Subscript.of(split.outer if level.divisor else split.inner)
            variable = self._fresh()
            self.derived[variable] = Derived(variable, subscript, level.divisor or 1, level.modulus)
            return Subscript.of(variable)
        is_walked = operand < len(self.kernel.inputs) and not level.type.full
        if is_walked and subscript.bare is None and self.is_required(operand):
            return self._substitute(subscript, Extent(operand, level.dim))
        return subscript

    def _substitute(self, subscript: Subscript, extent: Extent) -> Subscript:
        """Trades one variable of the subscript for a loop over the subscript's own value."""
        taken = {variable for derived in self.derived.values() for variable in derived.source.variables}
        taken |= {v for access in self.kernel.inputs for v, block in _required_blocks(access) if block is None}
        candidates = [term for term in subscript.terms if term[0] in self.loops and term[0] not in taken]
        if not candidates:
            return subscript
        # The loop that disappears should be the long one: a convolution's position, not its window.
        reductions = self.kernel.reductions
        variable, factor = max(candidates, key=lambda t: (t[0] not in reductions, self.static_extent(t[0]) or 0))
        walker = self._fresh()
        rest = subscript + Subscript.of(variable) * -factor
        source = (Subscript.of(walker) + rest * -1) * (1 if factor > 0 else -1)
        self.derived[variable] = Derived(variable, source, abs(factor), is_exact=True, is_bounded=True)
        self.extents[walker] = extent
        self.loops[self.loops.index(variable)] = walker
        return Subscript.of(walker)


def _required_blocks(access: Access) -> list[tuple[int, int | None]]:
    """The variables that a sparse tensor needs split by a block size, or whole (`None`)."""
    levels = access.encoding.levels if access.is_sparse else ()
    required = [
        (access.subscripts[level.dim].bare, level.block) for level in levels if level.block or not level.type.full
    ]
    return [(variable, block) for variable, block in required if variable is not None]
