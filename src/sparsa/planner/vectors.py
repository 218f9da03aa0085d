"""Chooses the loop to vectorize and its widths."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sparsa.backend.target import Target
from sparsa.configuration import Options
from sparsa.ir import types
from sparsa.kernel.kernel import Subscript
from sparsa.kernel.plan import Method, Output, Tail, Vectors
from sparsa.kernel.space import Space
from sparsa.planner.blocks import JAMMED_TILE_REGISTERS, block_loops
from sparsa.planner.lanes import has_lanewise_body, lanes_for, may_reassociate
from sparsa.planner.streams import can_batch
from sparsa.planner.traversal import sparse_inputs, walked_levels

TILE_REGISTERS = (8, 4, 2, 1)
"""A tile of the result stays in this many registers while the loops under it reduce into it."""
NARROWEST_TILE = 4
MOST_TILE_WIDTHS = 6
SHORTEST_BATCHED = 16
STREAM_REGISTERS = (4, 1)
JAM = 4
JAMMED_REGISTERS = (2, 1)
SMALLEST_STREAMED = 24 << 20
"""Bytes. A result this large leaves the caches before anything reads it."""
MOST_OPS_UNROLLED = 12
MOST_GATHERED_LANES = 4
"""Left to itself, the planner loads these one by one, which beats the gather instructions of most CPUs."""
SUMMED_LANES = 8


class VectorPlanner:
    """Only the innermost loop is a candidate. Over the result, it may then move out as a register tile."""

    def __init__(self, space: Space, options: Options, target: Target, jammed: int | None = None) -> None:
        self.rows = 1 if jammed is None else space.static_extent(jammed) or 1
        """How many tiles are in registers at once."""
        self.space, self.kernel, self.options, self.target = space, space.kernel, options, target
        self.lanes = lanes_for(self.kernel, options, target) if has_lanewise_body(self.kernel) else 0
        self.is_prescribed = options.vl is not None or isinstance(self.lanes, types.Scalable)
        """The user asked for vectors of one length, and gets MLIR's masks, gathers and scatters."""
        self.gathers = self.is_prescribed or options.enable_simd_index32 or options.vectorization_strategy is not None

    def choose(self, order: tuple[int, ...], output: Output) -> tuple[tuple[int, ...], Vectors | None]:
        if not self.lanes or not order or not self._is_linear(order[-1]):
            return order, None
        loop, is_reduction = order[-1], output.cell_depth < len(order)
        if (lockstep := self._in_lockstep(order, output)) is not None:
            return order, lockstep
        if is_reduction and not may_reassociate(self.kernel, self.options):
            return order, None
        walkers = [x for x in sparse_inputs(self.kernel) if self._sparse_levels_under(x, loop)]
        if not (is_reduction or self._can_store(loop, order, output, walkers)):
            return order, None
        if walkers:
            is_allowed = self.options.vectorization_strategy != "dense-inner-loop"
            return order, self._over_positions(loop, walkers, output, is_reduction) if is_allowed else None
        if not all(self._is_consecutive(levels, loop) for levels in self.space.levels[:-1]):
            return order, None
        if is_reduction and self._can_jam(order, output):
            vectors = self._strips(loop, JAMMED_REGISTERS)
            return order, vectors and replace(vectors, jam=JAM)
        tiled = order if is_reduction else self._tiled(order, output)
        if tiled == order or self.is_prescribed:
            vectors = self._strips(loop, STREAM_REGISTERS)
            keeps_lanes = is_reduction and loop in block_loops(self.space) and not self.is_prescribed
            return tiled, vectors and replace(vectors, keeps_lanes=keeps_lanes)
        return tiled, self._tile(loop, tiled, output)

    def _tile(self, loop: int, order: Sequence[int], output: Output) -> Vectors | None:
        """The strips of a loop with others inside it, which run once for each strip."""
        vectors = self._strips(loop, [x for x in TILE_REGISTERS if x * self.rows <= JAMMED_TILE_REGISTERS])
        if vectors is None:
            return None
        extent, inner = self.space.static_extent(loop), order[order.index(loop) + 1 :]
        is_exact = extent is not None and extent % vectors.lanes == 0
        if not is_exact and vectors.lanes >= NARROWEST_TILE and len(vectors.widths) > 1:
            widths = [vectors.widths[0] >> shift for shift in range(MOST_TILE_WIDTHS)]
            vectors = replace(vectors, widths=tuple(x for x in widths if x >= NARROWEST_TILE), tail=Tail.OVERLAPPED)
        if not self.space.loops_of(-1).isdisjoint(inner):
            return vectors
        if may_reassociate(self.kernel, self.options) and can_batch(self.space, inner[-1]):
            vectors = replace(vectors, batches_from=SHORTEST_BATCHED)
        is_written_once = output.method is Method.DENSE and order[1] == loop and order[0] in self.space.loops_of(-1)
        if is_written_once and self.target.is_x86 and len(self.space.levels[-1]) == 2:
            vectors = replace(vectors, streams_from=SMALLEST_STREAMED)
        return vectors

    def _can_jam(self, order: Sequence[int], output: Output) -> bool:
        """Whether the loop around the reduction can run in groups, and some operand would be shared by them."""
        space, depth = self.space, len(order) - 2
        is_stored = output.method in (Method.DENSE, Method.SHARED) and output.cell_depth == depth + 1 > 0
        if not is_stored or self.is_prescribed or space.derived or len(self.kernel.body.block.ops) > MOST_OPS_UNROLLED:
            return False
        outer = order[depth]
        walkers = [x for x in sparse_inputs(self.kernel) if self._sparse_levels_under(x, outer)]
        for operand in walkers:
            encoding, level = self.kernel.inputs[operand].encoding, walked_levels(space, operand).get(outer)
            is_plain = (
                self._sparse_levels_under(operand, outer) == [level] and encoding.is_sorted and not encoding.is_padded
            )
            if len(walkers) > 1 or not is_plain or not space.is_required(operand):
                return False
        is_long = (space.static_extent(outer) or JAM) >= JAM and (space.static_extent(order[-1]) or JAM) >= JAM
        return is_long and self._is_held(order[-1], outer)

    def _is_held(self, loop: int, other: int) -> bool:
        """Whether some input varies with `loop`, and not with `other`."""
        loops = map(self.space.loops_of, range(len(self.kernel.inputs)))
        return any(loop in own and other not in own for own in loops)

    def _in_lockstep(self, order: Sequence[int], output: Output) -> Vectors | None:
        """The loop over a sliced level's parents, if the walk under it only reduces into a dense result."""
        sparse, combiner = sparse_inputs(self.kernel), self.kernel.body.combiner
        if len(sparse) != 1 or combiner is None or combiner.merge is None or self.space.derived:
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
        is_in_block = output.method is Method.APPEND and output.ordered_depth < len(order)
        has_positions = is_in_block or output.method in (Method.DENSE, Method.SHARED)
        return has_positions and not walkers and self._is_consecutive(self.space.levels[-1], loop)

    def _tiled(self, order: tuple[int, ...], output: Output) -> tuple[int, ...]:
        """Moves the innermost loop out of the reductions around it, but leaves the outermost to threads.

        Else it leaves a walk that scatters, if some operand's strip can then stay in registers.
        """
        kept, depth = self.space.loops_of(-1), len(order) - 1
        while depth > 1 and order[depth - 1] not in kept:
            depth -= 1
        if depth == len(order) - 1 > 1 and output.method is Method.DENSE and not self.space.derived:
            walks = any(order[-2] in walked_levels(self.space, x) for x in sparse_inputs(self.kernel))
            depth -= walks and self._is_held(order[-1], order[-2])
        return (*order[:depth], order[-1], *order[depth:-1])

    def _strips(self, loop: int, registers: Sequence[int]) -> Vectors | None:
        lanes, extent = self.lanes, self.space.static_extent(loop)
        if self.is_prescribed:
            return Vectors(loop, lanes, (lanes,), Tail.MASKED, has_narrow_masks=self.options.enable_index_optimizations)
        if len(self.kernel.body.block.ops) > MOST_OPS_UNROLLED:
            registers = (1,)
        if extent is not None and extent < lanes:
            if extent < 2 or extent & (extent - 1):
                return None
            lanes = extent
        is_maskable = extent is None and all(types.bit_width(access.element) >= 32 for access in self.kernel.accesses)
        tail = Tail.MASKED if self.target.has_masked_memory and is_maskable else Tail.SCALAR
        widths = tuple(lanes * count for count in registers)
        return Vectors(loop, lanes, widths, tail, has_narrow_masks=self.options.enable_index_optimizations)

    def _over_positions(self, loop: int, walkers: Sequence[int], output: Output, reduces: bool) -> Vectors | None:
        """A walk over the last level of one input, with anything else gathered by its coordinates."""
        operand, space = walkers[0], self.space
        last = len(space.levels[operand]) - 1
        is_plain = self._sparse_levels_under(operand, loop) == [last] and loop in walked_levels(space, operand)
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
        if not is_gathered and not (reduces and is_contiguous and not self.target.has("avx512f")):
            return vectors
        if not is_gathered:
            # A mask as wide as the sum's lanes needs no clamping and no extending, which short segments feel.
            is_narrow = types.bit_width(self.kernel.output.element) < 64
            widths = (max(vectors.lanes, SUMMED_LANES),)
            return replace(vectors, widths=widths, tail=Tail.OVERREAD, has_narrow_masks=is_narrow)
        lanes = min(self.lanes, MOST_GATHERED_LANES)
        tail = Tail.OVERREAD if reduces and is_contiguous else Tail.SCALAR
        return Vectors(loop, lanes, (lanes,), tail, samples_lengths=True)
