"""Chooses the loop order by a rough count of the steps that each order takes.

Sizes that are not static are guessed. The guesses need only tell a walk over stored entries from a
sweep over an extent, and a conversion from either.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from sparsa.kernel.plan import Method
from sparsa.kernel.presence import evaluate
from sparsa.kernel.space import Space
from sparsa.planner.output import OutputPlanner
from sparsa.planner.traversal import is_concordant, predecessors, sparse_inputs, walked_levels

SPARSE_EXTENT = 1e4
HYPERSPARSE_EXTENT = 1e9
DENSE_EXTENT = 32.0
LEAF_ENTRIES = 16.0
INNER_ENTRIES = 4.0
VECTOR_ENTRIES = 100.0

CONVERSION_COST = 10.0
"""Steps for each entry converted. The other costs are for each update of the result."""
METHOD_COSTS = {Method.APPEND: 0.5, Method.EXPAND: 3.0, Method.SCATTER: 6.0, Method.SORT: 25.0}
STAGED_COST = 15.0
REVISIT_COST = 0.2
STRIDE_COST = 2.0
VECTOR_GAIN = 4.0
REREAD_FACTOR = 1.5
"""A dense loop may be short, which as the outermost leaves threads idle."""
INVERTED_BLOCK_FACTOR = 3.0
"""A loop within a block that runs outside the loop over the blocks reads all their memory on each step."""
MOST_LOOPS_PERMUTED = 4
_IMPOSSIBLE = 1e100


class OrderPlanner:
    """With `may_convert`, an input that an order does not suit costs a conversion, and else searches."""

    def __init__(self, space: Space, outputs: OutputPlanner, may_convert: bool) -> None:
        self.space, self.kernel, self.outputs, self.may_convert = space, space.kernel, outputs, may_convert
        self.sparse = sparse_inputs(self.kernel)
        self.needs = {operand: predecessors(space, operand) for operand in self.sparse}
        self.loops_of = [space.loops_of(operand) for operand in range(len(space.levels))]
        self.extents = {variable: self._extent(variable) for variable in space.loops}
        self.fans = {operand: self._stored_fans(operand) for operand in self.sparse}
        """For each input and loop that walks it, how many entries one segment is guessed to have."""
        body = self.kernel.body
        is_free = body.combiner is not None and body.combiner.merge is not None
        fixed = range(self.kernel.rank) if body.has_effects else () if is_free else self.kernel.reductions
        self.sequence = [loop for v in fixed for loop in space.splits.get(v, (v,))[:2] if loop in space.loops]
        """Loops whose order among themselves shows in the result."""

    def choose(self) -> tuple[int, ...]:
        loops = self._natural_order()
        if len(loops) <= MOST_LOOPS_PERMUTED:
            return min(itertools.permutations(loops), key=self.cost)
        for depth in range(len(loops) - 1):
            rest = loops[depth:]
            loops = min(([*loops[:depth], x, *(y for y in rest if y != x)] for x in rest), key=self.cost)
        return tuple(loops)

    def discordant(self, order: Sequence[int]) -> list[int]:
        return [operand for operand in self.sparse if not is_concordant(self.needs[operand], order)]

    def _natural_order(self) -> list[int]:
        """The order of the sparse operands' levels as far as they agree, and then the rest."""
        space, order = self.space, []
        levels = [x for operand in (*self.sparse, len(self.kernel.inputs)) for x in space.levels[operand]]
        waiting = list(dict.fromkeys([*(loop for x in levels for loop in sorted(space.loops_under(x))), *space.loops]))
        while waiting:
            ready = (x for x in waiting if all(needs.get(x, set()) <= set(order) for needs in self.needs.values()))
            order.append(next(ready, waiting[0]))
            waiting.remove(order[-1])
        return order

    def _extent(self, variable: int) -> float:
        if (static := self.space.static_extent(variable)) is not None:
            return max(static, 1)
        if not any(variable in self.loops_of[operand] for operand in self.sparse):
            return DENSE_EXTENT
        is_walked = any(variable in self.needs[operand] for operand in self.sparse)
        return HYPERSPARSE_EXTENT if self.kernel.hints.hypersparse and is_walked else SPARSE_EXTENT

    def _stored_fans(self, operand: int) -> dict[int, float]:
        walked, levels = walked_levels(self.space, operand), self.kernel.inputs[operand].encoding.levels
        return self._fans(list(walked), has_dense_root=levels[0].type.full)

    def _fans(self, loops: Sequence[int], has_dense_root: bool) -> dict[int, float]:
        guesses = [INNER_ENTRIES] * (len(loops) - 1) + [LEAF_ENTRIES]
        if not has_dense_root:
            guesses[0] = SPARSE_EXTENT if len(loops) > 1 else VECTOR_ENTRIES
        return {loop: min(guess, 0.5 * self.extents[loop] + 0.25) for loop, guess in zip(loops, guesses)}

    def _entries(self, operand: int) -> float:
        return math.prod(self.fans[operand].get(loop, self.extents[loop]) for loop in self.loops_of[operand])

    def _converted_fans(self, operand: int, order: Sequence[int]) -> dict[int, float]:
        """A conversion leaves as many entries as there were."""
        loops = [loop for loop in order if loop in self.loops_of[operand]]
        has_dense_root = not self.kernel.hints.hypersparse
        fans = self._fans(loops[has_dense_root:], has_dense_root)
        entries = math.prod(fans.get(loop, self.extents[loop]) for loop in loops)
        if fans:
            fans[max(reversed(fans), key=self.extents.__getitem__)] *= max(1.0, self._entries(operand) / entries)
        return fans

    def cost(self, order: Sequence[int]) -> float:
        total, fans = 0.0, dict(self.fans)
        if [loop for loop in order if loop in self.sequence] != self.sequence:
            total += _IMPOSSIBLE if self.may_convert or not self.sparse else _IMPOSSIBLE**0.5
        for operand in self.discordant(order):
            total += CONVERSION_COST * self._entries(operand) if self.may_convert else _IMPOSSIBLE
            fans[operand] = self._converted_fans(operand, order)
        visits = [1.0]
        for loop in order:
            steps, survivors = self._steps(loop, {x: fan[loop] for x, fan in fans.items() if loop in fan})
            total += visits[-1] * (steps + 1)
            visits.append(visits[-1] * survivors)
        gain = 1.0
        if order and not any(order[-1] in fan for fan in fans.values()):
            strided = sum(self._is_strided(operand, order[-1]) for operand in range(len(self.space.levels)))
            gain = 1.0 if strided else min(VECTOR_GAIN, self.extents[order[-1]])
            total += visits[-1] * (strided * STRIDE_COST + 1 / gain - 1)
        blocks = [loops for *loops, _ in self.space.splits.values() if set(loops) <= set(order)]
        inversions = sum(order.index(inner) < order.index(outer) for outer, inner in blocks)
        factor = INVERTED_BLOCK_FACTOR**inversions * (REREAD_FACTOR if order and self._rereads(order[0]) else 1.0)
        return (total + self._output_cost(order, visits, gain)) * factor

    def _rereads(self, outermost: int) -> bool:
        """Whether each step of the loop reads all the sparse inputs, and not for a batch of its own dense matrices."""
        free = [x for x in self.space.loops if not any(x in self.loops_of[operand] for operand in self.sparse)]
        inner = [subscript for levels in self.space.levels for subscript in levels[1:]]
        is_batch = len(free) > 1 and not any(outermost in self.space.loops_under(subscript) for subscript in inner)
        # The sparse inputs' own first loop is no better if it reduces, since threads then need private results.
        roots = [self.space.loops_under(self.space.levels[operand][0]) for operand in self.sparse]
        return outermost in free and not is_batch and any(root <= self.outputs.loops for root in roots)

    def _steps(self, loop: int, fans: dict[int, float]) -> tuple[float, float]:
        """How often one run of the loop goes round, and how often it enters its body."""
        extent = self.extents[loop]
        densities = [fans.get(operand, extent) / extent for operand in range(len(self.kernel.inputs))]
        entered = extent * evaluate(
            self.kernel.body.presence, densities, lambda _: 1.0, min, lambda x, y: min(1.0, x + y)
        )
        walking = sum(min(fan, entered * math.log2(fan + 2)) for fan in fans.values())
        is_intersection = sum(map(self.space.is_required, fans)) > 1
        return max(entered, walking), entered * (0.5 if is_intersection else 1.0)

    def _is_strided(self, operand: int, loop: int) -> bool:
        return any(loop in self.space.loops_under(subscript) for subscript in self.space.levels[operand][:-1])

    def _output_cost(self, order: Sequence[int], visits: Sequence[float], gain: float) -> float:
        output, staged = self.outputs.choose(order)
        updates = visits[output.cell_depth]
        body = self.kernel.body
        is_unmergeable = body.previous is not None and (body.combiner is None or body.combiner.is_ordered)
        if output.method is Method.SORT and not output.is_once and is_unmergeable:
            return _IMPOSSIBLE
        if staged is not None or output.sorts_buckets:
            return updates * STAGED_COST
        if output.method in (Method.EXPAND, Method.SORT, Method.SCATTER):
            return updates * METHOD_COSTS[output.method]
        appending = visits[output.ordered_depth] * METHOD_COSTS.get(output.method, 0.0)
        # Once the innermost loop is tiled, only a reduction outside the result's other loops revisits.
        tiled = order[:-1] if gain > 1 else order
        revisits = not output.is_once and any(
            x not in self.outputs.named and not self.outputs.loops.isdisjoint(tiled[depth:])
            for depth, x in enumerate(tiled)
        )
        return appending + (updates * REVISIT_COST / gain if revisits else 0.0)
