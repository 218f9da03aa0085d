"""Finds where a loop order tries every fiber of one input against every fiber of another.

    for i in A:  for l in B:  for j in A[i] and B[l]:  ...

Most such pairs have nothing in common, so the work is quadratic where the result is not. No guess of the sizes can
rule that out, and so these orders are avoided whatever they seem to cost, as a database avoids a cross product.
"""

import itertools
from collections.abc import Sequence

from sparsa.kernel.space import Space


class CrossProducts:
    """A loop of a static extent up to `longest_ignored` does not count, since it multiplies the work by a constant."""

    def __init__(self, space: Space, longest_ignored: int) -> None:
        self.long = {x for x in space.loops if (extent := space.static_extent(x)) is None or extent > longest_ignored}
        self.choosing = [space.choosing_loops(operand) for operand in space.walked if space.is_required(operand)]

    def count(self, order: Sequence[int]) -> int:
        """How many pairs of inputs the order crosses."""
        return sum(self._crosses(order, *pair) for pair in itertools.combinations(self.choosing, 2))

    def _crosses(self, order: Sequence[int], first: set[int], second: set[int]) -> bool:
        """Whether each has a loop of its own outside one that they share, and no other input ties those together."""
        shared = first & second
        outside = set(order[: max(map(order.index, shared & self.long), default=0)]) - shared
        tied = first & outside
        for _ in self.choosing:
            tied = tied.union(*(loops & outside for loops in self.choosing if loops & tied))
        return bool(first & outside & self.long) and bool(second & outside & (self.long - tied))
