"""Chooses the loop to vectorize and its widths."""

import math
from collections.abc import Sequence
from dataclasses import replace

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.ir import types
from sparsa.kernel.kernel import Subscript
from sparsa.kernel.plan import Method, Output, Plan, Tail, Unroll, Vectors
from sparsa.kernel.space import Space
from sparsa.planner.block_products import multiplies_blocks
from sparsa.planner.lanes import has_lanewise_body, lanes_for, may_reassociate
from sparsa.planner.streams import can_batch


class VectorPlanner:
    """Only the innermost loop is a candidate. Over the result, it may then move out as a register tile."""

    def __init__(self, space: Space, options: Options, target: Target, jammed: int | None = None) -> None:
        self.rows = 1 if jammed is None else space.static_extent(jammed) or 1
        """How many tiles are in registers at once."""
        self.space, self.kernel, self.options, self.target = space, space.kernel, options, target
        self.tuning = target.tuning
        self.is_in_block_product = multiplies_blocks(space)
        self.lanes = lanes_for(self.kernel, options, target) if has_lanewise_body(self.kernel) else 0
        self.is_prescribed = options.vl is not None or isinstance(self.lanes, types.Scalable)
        """The user asked for vectors of one length, and gets MLIR's masks, gathers and scatters."""
        self.gathers = self.is_prescribed or options.enable_simd_index32 or options.vectorization_strategy is not None

    def vectorized(self, plan: Plan) -> Plan:
        """The plan with vectors, if it can have them, and with the order and unrolling that go with them."""
        order, output = plan.order, plan.output
        if not self.lanes or not order or not self._is_linear(order[-1]):
            return plan
        loop, is_reduction = order[-1], output.cell_depth < len(order)
        if (lockstep := self._in_lockstep(order, output)) is not None:
            return replace(plan, vectors=lockstep)
        if is_reduction and not may_reassociate(self.kernel, self.options):
            return plan
        walkers = [x for x in self.kernel.sparse_inputs if self._sparse_levels_under(x, loop)]
        if not (is_reduction or self._can_store(loop, order, output, walkers)):
            return plan
        if walkers and self.options.vectorization_strategy == "dense-inner-loop":
            return plan
        if walkers:
            return replace(plan, vectors=self._over_positions(loop, walkers, output, is_reduction))
        if not all(self._is_consecutive(levels, loop) for levels in self.space.levels[:-1]):
            return plan
        if is_reduction and self._can_jam(order, output):
            vectors = self._strips(loop, self.tuning.jammed_widths)
            unrolls = {order[-2]: Unroll(self.tuning.unroll_factor)} if vectors else {}
            return replace(plan, vectors=vectors, unrolls=unrolls)
        tiled = order if is_reduction else self._tiled(order, output)
        if tiled == order or self.is_prescribed:
            vectors = self._strips(loop, self.tuning.stream_widths)
            keeps_lanes = is_reduction and loop in self.space.block_loops and not self.is_prescribed
            return replace(plan, order=tiled, vectors=vectors and replace(vectors, keeps_lanes=keeps_lanes))
        return self._with_tile(replace(plan, order=tiled), loop)

    def _with_tile(self, plan: Plan, loop: int) -> Plan:
        """Gives strips to a loop with others inside it, which run once for each strip."""
        space, tuning, depth = self.space, self.tuning, plan.order.index(loop)
        vectors = self._strips(loop, [x for x in tuning.tile_widths if x * self.rows <= tuning.tile_registers])
        if vectors is None:
            return plan
        extent, outer, inner = space.static_extent(loop), plan.order[:depth], plan.order[depth + 1 :]
        is_exact = extent is not None and extent % vectors.lanes == 0
        if not is_exact and vectors.lanes >= tuning.fewest_tile_lanes and len(vectors.widths) > 1:
            halved = (vectors.widths[0] >> shift for shift in range(tuning.most_tile_widths))
            widths = tuple(width for width in halved if width >= tuning.fewest_tile_lanes)
            vectors = replace(vectors, widths=widths, tail=Tail.OVERLAPPED)
        if not space.result_loops.isdisjoint(inner):
            return replace(plan, vectors=vectors)
        if may_reassociate(self.kernel, self.options) and can_batch(plan, inner[-1]):
            plan = replace(plan, unrolls={inner[-1]: Unroll(tuning.unroll_factor, shortest=tuning.shortest_batched)})
        is_each_row_written_once = len(outer) == len(space.levels[-1]) - 1 and space.result_loops.issuperset(outer)
        if plan.output.method is Method.DENSE and is_each_row_written_once:
            vectors = replace(vectors, streams_from=tuning.smallest_streamed)
        return replace(plan, vectors=vectors)

    def _can_jam(self, order: Sequence[int], output: Output) -> bool:
        """Whether the loop around the reduction can run in groups, and some operand would be shared by them."""
        space, depth = self.space, len(order) - 2
        is_stored = output.method in (Method.DENSE, Method.SHARED) and output.cell_depth == depth + 1 > 0
        is_short = self.kernel.body.size <= self.tuning.most_ops_unrolled
        if not is_stored or not is_short or self.is_prescribed or space.derived:
            return False
        outer = order[depth]
        walkers = [x for x in self.kernel.sparse_inputs if self._sparse_levels_under(x, outer)]
        for operand in walkers:
            encoding, level = self.kernel.inputs[operand].encoding, space.walked[operand].get(outer)
            is_plain = (
                self._sparse_levels_under(operand, outer) == [level] and encoding.is_sorted and not encoding.is_padded
            )
            if len(walkers) > 1 or not is_plain or not space.is_required(operand):
                return False
        is_long = all((space.static_extent(loop) or math.inf) >= self.tuning.unroll_factor for loop in order[-2:])
        return is_long and self._is_held(order[-1], outer)

    def _is_held(self, loop: int, other: int) -> bool:
        """Whether some input varies with `loop`, and not with `other`."""
        loops = map(self.space.loops_of, range(len(self.kernel.inputs)))
        return any(loop in own and other not in own for own in loops)

    def _in_lockstep(self, order: Sequence[int], output: Output) -> Vectors | None:
        """The loop over a sliced level's parents, if the walk under it only reduces into a dense result."""
        sparse = self.kernel.sparse_inputs
        if len(sparse) != 1 or not self.kernel.is_associative or self.space.derived:
            return None
        lanes = self.kernel.inputs[sparse[0]].encoding.levels[-1].type.lockstep
        is_walked = len(order) == 2 and [subscript.bare for subscript in self.space.levels[sparse[0]]] == list(order)
        is_stored_once = output.method is Method.DENSE and output.cell_depth == 1 and output.covers
        if lanes == 1 or not is_walked or not is_stored_once:
            return None
        return Vectors(order[0], lanes, (lanes,), is_lockstep=True)

    def _is_linear(self, loop: int) -> bool:
        """Whether all that is derived from the loop is a plain sum, with no guard."""
        return not any(
            loop in self.space.loops_under(derived.source)
            for derived in self.space.derived.values()
            if derived.is_bounded or derived.divisor > 1 or derived.modulus
        )

    def _sparse_levels_under(self, operand: int, loop: int) -> list[int]:
        """The input's sparse levels that cannot be resolved without the loop."""
        depends = [loop in self.space.loops_under(subscript) for subscript in self.space.levels[operand]]
        levels = self.kernel.inputs[operand].encoding.levels
        return [number for number, level in enumerate(levels) if not level.type.full and any(depends[: number + 1])]

    def _step(self, subscript: Subscript, loop: int) -> int:
        steps = (
            factor * (self._step(self.space.derived[v].source, loop) if v in self.space.derived else v == loop)
            for v, factor in subscript.terms
        )
        return sum(steps)

    def _is_consecutive(self, levels: Sequence[Subscript], loop: int) -> bool:
        """Whether one step of the loop moves by one element, or not at all."""
        steps = [self._step(subscript, loop) for subscript in levels]
        return not any(steps[:-1]) and steps[-1:] in ([], [0], [1])

    def _can_store(self, loop: int, order: Sequence[int], output: Output, walkers: Sequence[int]) -> bool:
        if output.method is Method.SHARED and walkers:
            return walkers == [output.pattern]
        if walkers and output.method is Method.DENSE and (self.gathers or loop in self.space.levels[-1][-1].variables):
            return all(self.kernel.inputs[operand].encoding.is_sorted for operand in walkers)
        is_in_block = output.block_depth > 0 or (output.method is Method.APPEND and output.ordered_depth < len(order))
        has_positions = is_in_block or output.method in (Method.DENSE, Method.SHARED)
        return has_positions and not walkers and self._is_consecutive(self.space.levels[-1], loop)

    def _tiled(self, order: tuple[int, ...], output: Output) -> tuple[int, ...]:
        """Moves the innermost loop out of the reductions around it, but leaves the outermost to threads.

        Else it leaves a walk that scatters, if some operand's strip can then stay in registers.
        """
        kept, depth = self.space.result_loops, len(order) - 1
        while depth > 1 and order[depth - 1] not in kept:
            depth -= 1
        may_leave_walk = depth == len(order) - 1 > 1 and output.method is Method.DENSE and not self.space.derived
        if may_leave_walk and self.space.walkers(order[-2]) and self._is_held(order[-1], order[-2]):
            depth -= 1
        return (*order[:depth], order[-1], *order[depth:-1])

    def _strips(self, loop: int, registers: Sequence[int]) -> Vectors | None:
        lanes, extent = self.lanes, self.space.static_extent(loop)
        if self.is_prescribed:
            return Vectors(loop, lanes, (lanes,), Tail.MASKED, has_narrow_masks=self.options.enable_index_optimizations)
        if self.kernel.body.size > self.tuning.most_ops_unrolled:
            registers = (1,)
        if extent is not None and extent < lanes:
            if extent < 2 or (extent & (extent - 1) and not self.is_in_block_product):
                return None
            lanes = 1 << extent.bit_length() - 1
        is_maskable = extent is None and all(types.bit_width(access.element) >= 32 for access in self.kernel.accesses)
        tail = Tail.MASKED if self.target.has_masked_memory and is_maskable else Tail.SCALAR
        widths = tuple(lanes * count for count in registers)
        return Vectors(loop, lanes, widths, tail, has_narrow_masks=self.options.enable_index_optimizations)

    def _over_positions(self, loop: int, walkers: Sequence[int], output: Output, reduces: bool) -> Vectors | None:
        """A walk over the last level of one input, with anything else gathered by its coordinates."""
        operand, space = walkers[0], self.space
        last = len(space.levels[operand]) - 1
        is_plain = self._sparse_levels_under(operand, loop) == [last] and loop in space.walked[operand]
        if len(walkers) > 1 or not is_plain or not space.is_required(operand):
            return None
        if self.kernel.inputs[operand].encoding.is_padded:
            return None
        addressed = space.levels if output.method is Method.DENSE else space.levels[:-1]
        others = [subscript for x, levels in enumerate(addressed) if x != operand for subscript in levels]
        read = [*others, *map(Subscript.of, self.kernel.indices_read)]
        vectors = self._strips(loop, (1,))
        is_gathered = any(loop in space.loops_under(subscript) for subscript in read)
        if vectors is None or (self.gathers and not is_gathered):
            return vectors
        if self.gathers:
            return replace(vectors, gathers=True, has_narrow_offsets=self.options.enable_simd_index32)
        is_contiguous = self.kernel.inputs[operand].encoding.is_contiguous
        if not is_gathered and not (reduces and is_contiguous and self.tuning.summed_lanes):
            return vectors
        if not is_gathered:
            # A mask as wide as the sum's lanes needs no clamping and no extending, which short segments feel.
            is_narrow = types.bit_width(self.kernel.output.element) < 64
            widths = (max(vectors.lanes, self.tuning.summed_lanes or 0),)
            return replace(vectors, widths=widths, tail=Tail.OVERREAD, has_narrow_masks=is_narrow)
        lanes = min(self.lanes, self.tuning.most_gathered_lanes)
        tail = Tail.OVERREAD if reduces and is_contiguous else Tail.SCALAR
        return Vectors(loop, lanes, (lanes,), tail, samples_lengths=True)
