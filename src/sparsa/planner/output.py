"""Chooses how the result is written, given a loop order."""

import math
from collections.abc import Sequence
from dataclasses import replace

from sparsa.backend.tuning import Tuning
from sparsa.configuration import Options
from sparsa.emit.sinks.assembly import level_groups
from sparsa.formats.encoding import Encoding, coordinate_list
from sparsa.formats.levels.dense import Dense
from sparsa.kernel.kernel import Subscript
from sparsa.kernel.plan import Method, Output
from sparsa.kernel.presence import Stored, holds_without
from sparsa.kernel.space import Space
from sparsa.planner.block_products import has_rows_of_blocks
from sparsa.planner.traversal import is_walked_whole, temporary_widths


class OutputPlanner:
    def __init__(self, space: Space, options: Options, tuning: Tuning) -> None:
        self.space, self.kernel, self.options, self.tuning = space, space.kernel, options, tuning
        self.encoding, self.levels = self.kernel.output.encoding, space.levels[-1]
        self.unordered = space.unordered_loops
        self.pattern = self._shared_pattern()
        self.is_hypersparse = self.kernel.hints.hypersparse or any(
            (size or 0) > self.tuning.largest_dense_extent for size in self.kernel.output.shape
        )
        self.cuts_blocks = not self.is_hypersparse and not self.unordered and has_rows_of_blocks(space)
        """The result has no blocks, and may take those of a product a row at a time."""

    def choose(self, order: Sequence[int]) -> tuple[Output, Encoding | None]:
        """Also gives an encoding that it would be faster to build first and convert from."""
        cell_depth = 1 + max(map(order.index, self.space.result_loops), default=-1)
        outer = order[:cell_depth]
        has_no_reduction = self.space.named_loops.issuperset(outer)
        is_once = has_no_reduction and self.unordered.isdisjoint(outer)
        output = Output(Method.DENSE, cell_depth, is_once, slab=self._slab(order))
        if self.encoding.is_dense:
            return replace(output, covers=is_once and self._covers(range(len(self.levels)), outer)), None
        if self.pattern is not None:
            covers = has_no_reduction and self.encoding.is_contiguous and not self._has_guards(outer)
            return Output(Method.SHARED, cell_depth, has_no_reduction, covers=covers, pattern=self.pattern), None
        groups = level_groups(self.encoding)
        sparse_end = groups[-1][1].stop
        depths = self.ordered_depths(self.levels, order)
        if has_no_reduction and outer and self._takes_any_order(0):
            return replace(output, method=Method.APPEND, ordered_levels=sparse_end, ordered_depth=cell_depth), None
        if len(depths) > sparse_end and depths[sparse_end] > depths[sparse_end - 1] and self._fits_block(is_once):
            covers = is_once and self._covers(range(sparse_end, len(self.levels)), outer[depths[sparse_end] :])
            ordered = {"ordered_levels": sparse_end, "ordered_depth": depths[sparse_end]}
            return replace(output, method=Method.APPEND, covers=covers, **ordered), None
        ordered_levels = min(len(depths) - 1, sparse_end - 1)
        output = replace(
            output, method=Method.COLLECT, ordered_levels=ordered_levels, ordered_depth=depths[ordered_levels]
        )
        if in_blocks := self._in_rows_of_blocks(output, order) or self._in_whole_blocks(output, order, sparse_end):
            return in_blocks, None
        if has_no_reduction and not output.ordered_depth and self._can_count():
            (buckets, own), *others = groups
            is_ready = self._takes_any_order(own.start) or self._is_sorted_in_buckets(own.start, outer)
            # Narrow positions may hold the distinct entries and not the duplicates.
            is_roomy = is_ready or self.encoding.pos_width not in (8, 16)
            if others or not buckets or own.stop < len(self.levels) or not is_roomy:
                return output, self._buckets()
            return replace(output, method=Method.SCATTER, sorts_buckets=not is_ready), None
        if not self._can_expand(output):
            return output, None
        follows_a_vector = any(len(self.kernel.inputs[x].shape) == 1 for x in self.kernel.sparse_inputs)
        is_mergeable = self.kernel.body.combiner is not None and self.kernel.output.shape[-1] is None
        # Nothing has looked at the sizes, and a result without dense levels suggests that they may be vast.
        may_be_vast = not self.kernel.hints.are_given and not any(x.type.full for x in self.encoding.levels)
        if is_mergeable and (may_be_vast and self.kernel.is_associative if output.ordered_depth else follows_a_vector):
            return replace(output, expands_from=self.tuning.work_per_expanded_entry), None
        keeps_blocks = output.ordered_levels >= groups[-1][1].start and self._fits_block(False)
        block_levels = len(self.levels) - sparse_end if keeps_blocks else 0
        return replace(output, method=Method.EXPAND, block_levels=block_levels), None

    def _in_rows_of_blocks(self, output: Output, order: Sequence[int]) -> Output | None:
        if not self.cuts_blocks:
            return None
        *stacked, row, column = (self.space.spelling(subscript) or [] for subscript in self.levels)
        leading, depth = [*(loop for loops in stacked for loop in loops), row[0]], order.index(column[0]) + 1
        if list(order[: len(leading)]) != leading or not {row[1], column[1]}.isdisjoint(order[:depth]):
            return None
        ordered = {"ordered_levels": len(leading), "ordered_depth": len(leading)}
        return replace(output, method=Method.EXPAND, block_depth=depth, cuts_blocks=True, **ordered)

    def _in_whole_blocks(self, output: Output, order: Sequence[int], sparse_end: int) -> Output | None:
        """A workspace that looks each dense block up once, if the loops choose the block before they enter it."""
        outer, inner = (
            [order.index(loop) for subscript in levels for loop in self.space.loops_under(subscript)]
            for levels in (self.levels[:sparse_end], self.levels[sparse_end:])
        )
        depth = 1 + max(outer, default=-1)
        is_mergeable = self.kernel.is_associative or (output.is_once and self.kernel.body.previous is None)
        if not inner or not output.ordered_depth < depth <= min(inner) or self.unordered:
            return None
        if not is_mergeable or not self._fits_block(False):
            return None
        output = replace(output, block_levels=len(self.levels) - sparse_end, block_depth=depth)
        shape, levels = self.kernel.output.shape, self.encoding.levels
        cells = math.prod(level.modulus or shape[level.dim] or math.inf for level in levels[sparse_end:])
        is_one_group = output.ordered_levels >= level_groups(self.encoding)[-1][1].start
        expands = is_one_group and cells <= self.tuning.largest_expanded_block and self._can_expand(output)
        return replace(output, method=Method.EXPAND) if expands else output

    def _shared_pattern(self) -> int | None:
        """The input that has an entry exactly where the result gets one, stored the same way."""
        body, output = self.kernel.body, self.kernel.output
        if not isinstance(body.presence, Stored) or not body.is_exact:
            return None
        operand = body.presence.operand
        access = self.kernel.inputs[operand]
        if (access.encoding, access.subscripts) != (output.encoding, output.subscripts) or access.encoding.is_padded:
            return None
        has_own_loops = len({subscript.bare for subscript in access.subscripts} - {None}) == len(access.shape)
        return operand if has_own_loops and is_walked_whole(self.space, operand) else None

    def _slab(self, order: Sequence[int]) -> int | None:
        variable = self.levels[0].bare if self.levels and order and order[0] not in self.unordered else None
        if variable is None:
            return None
        outer, _, block = self.space.splits.get(variable, (variable, None, 1))
        return block if outer == order[0] else None

    def _has_guards(self, loops: Sequence[int]) -> bool:
        return any(
            derived.is_bounded and self.space.loops_under(derived.source) <= set(loops)
            for derived in self.space.derived.values()
        )

    def _covers(self, levels: range, loops: Sequence[int]) -> bool:
        """Whether these loops reach every coordinate of these levels of the result."""
        space, kernel = self.space, self.kernel
        variables = [self.levels[level].bare for level in levels]
        if None in variables or len(set(variables)) < len(variables) or self._has_guards(space.loops):
            return False
        if any(variable not in space.loops and variable not in space.splits for variable in variables):
            return False
        if not all(space.loops_under(self.levels[level]) <= set(loops) for level in levels):
            return False
        sparse_levels = [
            (operand, under)
            for operand in kernel.sparse_inputs
            for level, subscript in zip(kernel.inputs[operand].encoding.levels, space.levels[operand])
            if not level.type.full and (under := space.loops_under(subscript)) <= self.space.result_loops
        ]
        skips_some = any(not under or not under.isdisjoint(loops) for _, under in sparse_levels)
        # An input that is full along these loops may still be absent from the loops around them.
        maybe_absent = {operand for operand, _ in sparse_levels}
        return not skips_some or holds_without(kernel.body.presence, maybe_absent, len(kernel.inputs))

    def ordered_depths(self, levels: Sequence[Subscript], order: Sequence[int]) -> list[int]:
        """For each count of leading levels that the loops deliver in order, how many loops that takes."""
        depths = [0]
        for subscript in levels:
            spelling, depth = self.space.spelling(subscript), depths[-1]
            if self.space.loops_under(subscript) <= set(order[:depth]):
                spelling = []
            if spelling is None or spelling != list(order[depth : depth + len(spelling)]):
                break
            if not self.unordered.isdisjoint(spelling):
                break
            depths.append(depth + len(spelling))
        return depths

    def _takes_any_order(self, first: int) -> bool:
        """Whether the levels from `first` on are one list with no promise of order."""
        types = [level.type for level in self.encoding.levels[first:]]
        is_list = types[0].has_positions and all(type.extends_parent for type in types[1:])
        return is_list and not any(type.ordered for type in types) and not (self.unordered and types[-1].unique)

    def _fits_block(self, is_once: bool) -> bool:
        """A block starts as zeros, which a custom reduction could not tell from partial results."""
        combiner = self.kernel.body.combiner
        return is_once or combiner is None or combiner.identity is None

    def _can_count(self) -> bool:
        is_allowed = self.options.s2s_strategy != "via-coo" and not self.kernel.body.has_effects
        return is_allowed and len(self.levels) > 1 and not self.is_hypersparse and bool(self.levels[0].terms)

    def _is_sorted_in_buckets(self, bucket_levels: int, loops: Sequence[int]) -> bool:
        spellings = [self.space.spelling(subscript) for subscript in self.levels[:bucket_levels]]
        if None in spellings or self.unordered:
            return False
        buckets = [loop for spelling in spellings for loop in spelling or ()]
        order = [*dict.fromkeys(buckets), *(loop for loop in loops if loop not in buckets)]
        return len(self.ordered_depths(self.levels, order)) > len(self.levels)

    def _buckets(self) -> Encoding:
        """The result's first level made dense, over a list of the other coordinates."""
        encoding = self.encoding.with_types([Dense(), *coordinate_list(len(self.levels) - 1)])
        return temporary_widths(self.kernel, self.kernel.output, encoding)

    def _can_expand(self, output: Output) -> bool:
        """A dense workspace needs a bounded size."""
        shape, rest = self.kernel.output.shape, self.encoding.levels[output.ordered_levels :]
        sizes = [level.modulus or shape[level.dim] for level in rest]
        if None not in sizes and math.prod(size or 0 for size in sizes) <= self.tuning.largest_static_workspace:
            return not self.unordered
        if self.is_hypersparse or self.unordered:
            return False
        return sum(level.modulus is None for level in rest) <= 1
