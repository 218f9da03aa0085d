"""Chooses the loop order by a rough count of the steps that each order takes.

Sizes that are not static are guessed. The guesses need only tell a walk over stored entries from a
sweep over an extent, and a conversion from either.
"""

import itertools
import math
from collections.abc import Sequence

from sparsa.kernel.legality import why_illegal
from sparsa.kernel.plan import Method, Output, Plan
from sparsa.kernel.presence import evaluate
from sparsa.kernel.space import Space
from sparsa.planner.block_products import loops_within_blocks
from sparsa.planner.cross_products import CrossProducts
from sparsa.planner.output import OutputPlanner
from sparsa.planner.traversal import dims_in_order, may_have_dense_root


class OrderPlanner:
    """With `may_convert`, an input that an order does not suit costs a conversion. Else it would be searched."""

    def __init__(self, space: Space, outputs: OutputPlanner, may_convert: bool) -> None:
        self.space, self.kernel, self.outputs, self.may_convert = space, space.kernel, outputs, may_convert
        self.sparse, self.tuning = self.kernel.sparse_inputs, outputs.tuning
        self.loops_of = [space.loops_of(operand) for operand in range(len(space.levels))]
        self.extents = {variable: self._extent(variable) for variable in space.loops}
        self.crossings = CrossProducts(space, self.tuning.longest_crossed)
        self.innermost = loops_within_blocks(space, outputs.cuts_blocks)
        """The loops within the blocks of a product, which stay inside all others."""
        self.fan_outs = {
            operand: self._fan_outs(list(walked), self.kernel.inputs[operand].encoding.levels[0].type.full)
            for operand, walked in space.walked.items()
        }
        """For each input and loop that walks it, how many entries one segment is guessed to have."""

    def choose(self) -> tuple[int, ...]:
        """The cheapest legal order, or with many loops one that is found greedily."""
        loops = [loop for loop in self._natural_order() if loop not in self.innermost]
        if len(loops) <= self.tuning.most_loops_permuted:
            orders = itertools.permutations(loops)
        elif len(self.sparse) < 2 and not self.kernel.output.is_sparse:
            orders = [self._greedy_order(loops)]
        else:
            orders = [self._greedy_order(loops), *(self._following(operand, loops) for operand in (-1, *self.sparse))]
        return self._into_blocks(min(orders, key=self._merit))

    def _into_blocks(self, outer: Sequence[int]) -> tuple[int, ...]:
        """Adds the loops within blocks. A reduction goes last if a block would else be read across its rows."""
        order = (*outer, *self.innermost)
        as_stored = set(self.sparse).difference(self.space.discordant(order))
        if not self.innermost or not any(self._is_strided(operand, order[-1]) for operand in as_stored):
            return order
        return (*outer, *sorted(self.innermost, key=lambda loop: loop not in self.space.result_loops))

    def _following(self, operand: int, loops: Sequence[int]) -> Sequence[int]:
        """The order of one operand's levels first. That may pay only once complete, which a greedy search misses."""
        spelled = [loop for subscript in self.space.levels[operand] for loop in self.space.spelling(subscript) or ()]
        return [loop for loop in dict.fromkeys([*spelled, *loops]) if loop in loops]

    def _greedy_order(self, loops: Sequence[int]) -> Sequence[int]:
        sequence = self.space.sequence
        for depth in range(len(loops) - 1):
            rest = loops[depth:]
            loops = min(([*loops[:depth], x, *(y for y in rest if y != x)] for x in rest), key=self._merit)
        is_illegal, *_ = self._merit(loops)
        return (*(x for x in loops if x not in sequence), *sequence) if is_illegal else tuple(loops)

    def _merit(self, order: Sequence[int]) -> tuple[bool, int, int, float]:
        """Whether the order is illegal, how many inputs it searches and crosses, and its cost. The least wins."""
        order = (*order, *self.innermost)
        output, staged = self.outputs.choose(order)
        plan, discordant = Plan(self.space, order, output, self.tuning), self.space.discordant(order)
        is_illegal = why_illegal(plan, self.may_convert) is not None
        searches = 0 if self.may_convert else len(discordant)
        if self.tuning.search is not None:
            return is_illegal, 0, 0, self.tuning.search.order_cost(plan, searches > 0)
        cost = self._cost(order, discordant, output, is_staged=staged is not None)
        return is_illegal, searches, self.crossings.count(order), cost

    def _natural_order(self) -> list[int]:
        """The order of the sparse operands' levels as far as they agree, and then the rest."""
        space, order = self.space, []
        levels = [x for operand in (*self.sparse, len(self.kernel.inputs)) for x in space.levels[operand]]
        waiting = list(dict.fromkeys([*(loop for x in levels for loop in sorted(space.loops_under(x))), *space.loops]))
        while waiting:
            ready = (x for x in waiting if all(space.loops_above(*y) <= set(order) for y in space.walkers(x).items()))
            order.append(next(ready, waiting[0]))
            waiting.remove(order[-1])
        return order

    def _extent(self, variable: int) -> float:
        if (static := self.space.static_extent(variable)) is not None:
            return max(static, 1)
        if not any(variable in self.loops_of[operand] for operand in self.sparse):
            return self.tuning.dense_extent
        is_hypersparse = self.kernel.hints.hypersparse and self.space.walkers(variable)
        return self.tuning.hypersparse_extent if is_hypersparse else self.tuning.sparse_extent

    def _fan_outs(self, loops: Sequence[int], has_dense_root: bool) -> dict[int, float]:
        guesses = [self.tuning.inner_entries] * (len(loops) - 1) + [self.tuning.leaf_entries]
        if not has_dense_root:
            guesses[0] = self.tuning.sparse_extent if len(loops) > 1 else self.tuning.vector_entries
        return {loop: min(guess, 0.5 * self.extents[loop] + 0.25) for loop, guess in zip(loops, guesses)}

    def _entries(self, operand: int) -> float:
        return math.prod(self.fan_outs[operand].get(loop, self.extents[loop]) for loop in self.loops_of[operand])

    def _converted_fan_outs(self, operand: int, order: Sequence[int]) -> dict[int, float]:
        """A conversion leaves as many entries as there were."""
        loops = [loop for loop in order if loop in self.loops_of[operand]]
        has_dense_root = may_have_dense_root(
            self.space, operand, dims_in_order(self.space, operand, order), self.tuning
        )
        walked = [loop for loop in loops if loop not in self.innermost][has_dense_root:]
        fan_outs = self._fan_outs(walked, has_dense_root)
        missing = self._entries(operand) / math.prod(fan_outs.get(loop, self.extents[loop]) for loop in loops)
        # Entries spread over the outer levels until those fill up, and only then crowd the last.
        for loop, fan_out in fan_outs.items():
            room = math.inf if loop == walked[-1] else 0.5 * self.extents[loop] / fan_out
            growth = max(1.0, min(missing, room))
            fan_outs[loop], missing = fan_out * growth, missing / growth
        return fan_outs

    def _cost(self, order: Sequence[int], discordant: Sequence[int], output: Output, is_staged: bool) -> float:
        total, fan_outs = 0.0, dict(self.fan_outs)
        for operand in discordant:
            total += self.tuning.conversion_cost * self._entries(operand)
            fan_outs[operand] = self._converted_fan_outs(operand, order)
        visits = [1.0]
        for loop in order:
            steps, survivors = self._steps(
                loop, {x: fan_out[loop] for x, fan_out in fan_outs.items() if loop in fan_out}
            )
            total += visits[-1] * (steps + 1)
            visits.append(visits[-1] * survivors)
        gain = 1.0
        if order and not any(order[-1] in fan_out for fan_out in fan_outs.values()):
            strided = sum(self._is_strided(operand, order[-1]) for operand in range(len(self.space.levels)))
            gain = 1.0 if strided else min(self.tuning.vector_gain, self.extents[order[-1]])
            total += visits[-1] * (strided * self.tuning.stride_cost + 1 / gain - 1)
        blocks = [loops for *loops, _ in self.space.splits.values() if set(loops) <= set(order)]
        inversions = sum(order.index(inner) < order.index(outer) for outer, inner in blocks)
        factor = self.tuning.inverted_block_factor**inversions
        factor *= self.tuning.reread_factor if order and self._rereads(order[0]) else 1.0
        return (total + self._output_cost(order, output, is_staged, visits, gain)) * factor

    def _rereads(self, outermost: int) -> bool:
        """Whether each step of the loop reads all the sparse inputs, and not for a batch of its own dense matrices."""
        free = [x for x in self.space.loops if not any(x in self.loops_of[operand] for operand in self.sparse)]
        inner = [subscript for levels in self.space.levels for subscript in levels[1:]]
        is_batch = len(free) > 1 and not any(outermost in self.space.loops_under(subscript) for subscript in inner)
        # The sparse inputs' own first loop is no better if it reduces, since threads then need private results.
        roots = [self.space.loops_under(self.space.levels[operand][0]) for operand in self.sparse]
        return outermost in free and not is_batch and any(root <= self.space.result_loops for root in roots)

    def _steps(self, loop: int, fan_outs: dict[int, float]) -> tuple[float, float]:
        """How often one run of the loop goes round, and how often it enters its body."""
        extent = self.extents[loop]
        densities = [fan_outs.get(operand, extent) / extent for operand in range(len(self.kernel.inputs))]
        entered = extent * evaluate(
            self.kernel.body.presence, densities, lambda _: 1.0, min, lambda x, y: min(1.0, x + y)
        )
        walking = sum(min(fan_out, entered * math.log2(fan_out + 2)) for fan_out in fan_outs.values())
        is_intersection = sum(map(self.space.is_required, fan_outs)) > 1
        return max(entered, walking), entered * (0.5 if is_intersection else 1.0)

    def _is_strided(self, operand: int, loop: int) -> bool:
        return any(loop in self.space.loops_under(subscript) for subscript in self.space.levels[operand][:-1])

    def _output_cost(
        self, order: Sequence[int], output: Output, is_staged: bool, visits: Sequence[float], gain: float
    ) -> float:
        tuning, updates = self.tuning, visits[output.cell_depth]
        if is_staged or output.sorts_buckets:
            return updates * tuning.staged_cost
        costs = {
            Method.EXPAND: tuning.expand_cost,
            Method.SCATTER: tuning.scatter_cost,
            Method.COLLECT: tuning.collect_cost if output.ordered_depth else tuning.whole_collect_cost,
        }
        if output.method in costs:
            each = costs[Method.EXPAND if output.expands_from is not None and output.ordered_depth else output.method]
            if not output.block_depth:
                return updates * each
            # Blocks that wait for the whole nest to end leave the cache.
            each_cell = tuning.append_cost / gain if output.ordered_depth else tuning.scatter_cost
            return visits[output.block_depth] * each + updates * each_cell
        appending = visits[output.ordered_depth] * tuning.append_cost if output.method is Method.APPEND else 0.0
        # Once the innermost loop is tiled, only a reduction outside the result's other loops revisits.
        tiled = order[:-1] if gain > 1 else order
        revisits = not output.is_once and any(
            x not in self.space.named_loops and not self.space.result_loops.isdisjoint(tiled[depth:])
            for depth, x in enumerate(tiled)
        )
        return appending + (updates * self.tuning.revisit_cost / gain if revisits else 0.0)
