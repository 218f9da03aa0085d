"""One loop: over a range of coordinates, over one level's positions, or over several levels at once.

The general form keeps a presence flag for each level, so its size is linear in their number. The
shorter forms are the same body under flags that are constant.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from sparsa.dialects import types
from sparsa.dialects.control_flow import Variable
from sparsa.dialects.value import Value
from sparsa.formats.levels.sliced import Sliced
from sparsa.loops.binding import Binder
from sparsa.loops.lanes import Index, Lanes, strips
from sparsa.loops.presence import evaluate
from sparsa.loops.scope import Place, Scope
from sparsa.loops.storage import Storage

Window = tuple[Value, Value]
"""A range of coordinates, or of positions where the level is not sorted."""

_EXHAUSTED = (1 << 63) - 1
_GALLOP_DISTANCE = 8


def part_of(start: Value, end: Value, part: Value, parts: Value) -> Window:
    """One of equal parts of a range."""
    each = (end - start + parts - 1) // parts
    return (start + each * part).min(end), (start + each * (part + 1)).min(end)


@dataclass(frozen=True)
class Cursor:
    """The positions of one input's level that the loop has to walk."""

    operand: int
    storage: Storage
    level: int
    start: Value
    end: Value

    @property
    def is_sorted(self) -> bool:
        return self.level < self.storage.encoding.sorted_depth

    @property
    def has_runs(self) -> bool:
        return self.is_sorted and self.storage.encoding.has_runs(self.level)

    def coordinate(self, position: Value) -> Value:
        return self.storage.coordinate(self.level, position)

    def after(self, position: Value, coordinate: Value, is_there: Value) -> Value:
        """The position that follows `coordinate` if `is_there`, and else `position`."""
        if not self.has_runs:
            return position + is_there.to_index()
        return self.storage.run_end(self.level, position + is_there.to_index(), self.end, coordinate)

    def place(self, position: Index, present: Value, following: Value | None = None, is_valid: bool = True) -> Place:
        return Place(self.level + 1, position, present, following if self.has_runs else None, is_valid)


class Loop:
    def __init__(self, binder: Binder, scope: Scope, depth: int, window: Window | None = None) -> None:
        self.binder, self.b, self.scope = binder, binder.b, scope
        self.variable = variable = binder.plan.order[depth]
        self.is_innermost = depth == len(binder.plan.order) - 1
        self.start, self.end = window or (self.b.constant(0), binder.extents[variable])
        self.cursors = [self._cursor(operand, window) for operand in range(len(scope.places)) if self._walks(operand)]
        self.is_everywhere = self._presence({cursor.operand: self.b.flag(False) for cursor in self.cursors})
        """Whether the body may have a result where no cursor has an entry."""
        if not self.cursors:
            self.is_everywhere = self.b.flag(True)
        vectors = binder.plan.vectors
        self.vectors = vectors if vectors is not None and vectors.variable == variable else None

    def _walks(self, operand: int) -> bool:
        level, subscripts = self.scope.places[operand].depth, self.binder.space.levels[operand]
        is_next = level < len(subscripts) and subscripts[level].bare == self.variable
        if not is_next or self.binder.inputs[operand].encoding.levels[level].type.full:
            return False
        return (operand, level) not in self.binder.plan.searched

    def _cursor(self, operand: int, window: Window | None) -> Cursor:
        place, storage = self.scope.places[operand], self.binder.inputs[operand]
        if isinstance(place.position, Lanes):
            place = replace(place, position=place.position.start)
        cursor = Cursor(operand, storage, place.depth, *self.binder.segment(operand, place))
        if window is None:
            return cursor
        if not cursor.is_sorted:
            return replace(cursor, start=cursor.start + window[0], end=cursor.start + window[1])
        start, end = (storage.seek(place.depth, cursor.start, cursor.end, edge) for edge in window)
        return replace(cursor, start=start, end=end)

    def _presence(self, flags: Mapping[int, Value]) -> Value:
        return self.binder.presence([flags.get(n, place.present) for n, place in enumerate(self.scope.places)])

    def _suffices(self, operands: Sequence[int]) -> bool:
        """Whether the body surely may have a result where just these cursors have an entry."""
        walked = {cursor.operand for cursor in self.cursors}
        flags = [
            operand in operands if operand in walked else place.present.constant == 1
            for operand, place in enumerate(self.scope.places)
        ]
        return evaluate(self.binder.body.presence, flags)

    @property
    def _is_intersection(self) -> bool:
        return all(self.binder.space.is_required(cursor.operand) for cursor in self.cursors)

    def bound(self) -> Value:
        """No fewer than the iterations that have a result."""
        span = self.end - self.start
        if self.is_everywhere.constant == 1:
            return span
        lengths = [cursor.end - cursor.start for cursor in self.cursors]
        stored = reduce(Value.min if self._is_intersection else Value.__add__, lengths)
        return self.b.select(self.is_everywhere, span, stored)

    def keep_part(self, part: Value, parts: Value) -> None:
        """Limits a loop with at most one cursor, which drives it, to one of equal parts."""
        if self.cursors:
            start, end = part_of(self.cursors[0].start, self.cursors[0].end, part, parts)
            self.cursors = [replace(self.cursors[0], start=start, end=end)]
        else:
            self.start, self.end = part_of(self.start, self.end, part, parts)

    @contextmanager
    def in_groups(self, size: int) -> Iterator[list[tuple[Scope, Value]]]:
        """Gives `size` iterations at once, and whether each is real. No iteration may need a guard."""
        start, end = (self.cursors[0].start, self.cursors[0].end) if self.cursors else (self.start, self.end)
        with self.b.for_(start, end, size) as first:
            group = []
            for cursor in self.cursors:
                self.binder.prefetch_rows(self.scope, cursor.operand, cursor.level, [first + x for x in range(size)])
            for step in range(size):
                is_real, here = (
                    (first + step < end, (first + step).min(end - 1)) if step else (self.b.flag(True), first)
                )
                scope = self.scope.with_index(self.variable, self.cursors[0].coordinate(here) if self.cursors else here)
                for cursor in self.cursors:
                    scope = scope.with_place(cursor.operand, cursor.place(here, self.b.flag(True)))
                with self.binder.settle(scope) as settled:
                    group.append((settled, is_real))
            yield group

    def run(self, body: Callable[[Scope], None]) -> None:
        self._body = body
        if self.is_everywhere.constant == 1:
            self._count()
        elif self.is_everywhere.constant is None:
            self._merge()
        elif len(self.cursors) == 1:
            self._walk(self.cursors[0], self.cursors[0].start)
        elif self._is_intersection:
            self._intersect()
        elif len(self.cursors) == 2 and (self.is_innermost or self.binder.plan.merges_blocks_apart):
            self._merge_two()
        else:
            self._merge()

    def _visit(self, coordinate: Index, places: Mapping[int, Place], is_admitted: bool, **lanes: Any) -> None:
        scope = self.scope.with_index(self.variable, coordinate)
        for operand, place in places.items():
            scope = scope.with_place(operand, place)
        speculates = self.is_innermost and self.binder.plan.speculates
        with self.binder.settle(replace(scope, is_admitted=is_admitted, **lanes), speculates) as settled:
            self._body(settled)

    def _count(self) -> None:
        positions = [self.b.variable(cursor.start) for cursor in self.cursors]
        for strip in strips(self.b, self.start, self.end, self.vectors):
            with strip as coordinate:
                if isinstance(coordinate, Lanes):
                    self._visit(coordinate, {}, True, lanes=coordinate)
                else:
                    heads = [self._head(cursor, position) for cursor, position in zip(self.cursors, positions)]
                    self._step(coordinate, heads, positions, is_admitted=True)

    def _walk(self, cursor: Cursor, start: Value) -> None:
        """Visits one cursor's entries, with any other cursor absent."""
        b, present = self.b, self.b.flag(True)
        absent = {other.operand: other.place(other.start, ~present) for other in self.cursors}
        is_admitted = self._suffices([cursor.operand]) or (len(self.cursors) == 1 and self._is_intersection)
        if cursor.has_runs:
            position = b.variable(start)
            with b.while_(lambda: position.get() < cursor.end):
                here = position.get()
                coordinate = cursor.coordinate(here)
                position.set(cursor.after(here, coordinate, present))
                self._visit(
                    coordinate, absent | {cursor.operand: cursor.place(here, present, position.get())}, is_admitted
                )
            return
        level_type = cursor.storage.encoding.levels[cursor.level].type
        if isinstance(level_type, Sliced):
            self._walk_slots(cursor, level_type)
            return
        for strip in strips(b, start, cursor.end, self.vectors):
            with strip as here:
                places = absent | {cursor.operand: cursor.place(here, present)}
                if isinstance(here, Value):
                    self.binder.prefetch_rows(self.scope, cursor.operand, cursor.level, [here])
                    self._visit(cursor.coordinate(here), places, is_admitted)
                else:
                    assert self.vectors is not None
                    # A masked strip without gathers is planned only where nothing reads the coordinates.
                    is_read = here.mask is None or self.vectors.gathers
                    coordinates = cursor.storage.coordinates(cursor.level, here, self.vectors) if is_read else here
                    self._visit(coordinates, places, is_admitted, lanes=here)

    def _walk_slots(self, cursor: Cursor, level_type: Sliced) -> None:
        """Walks a sliced level for one parent, or for a whole slice of them in lockstep."""
        b, width, words = self.b, level_type.lockstep, cursor.storage.words(cursor.level)
        parent, present = self.scope.places[cursor.operand].position, b.flag(True)
        with b.for_(cursor.start // width, cursor.end // width) as slot:
            mask = level_type.mask(words, slot)
            if isinstance(parent, Value):
                lane = parent % width
                with b.when((mask >> lane & 1).ne(0)):
                    place = cursor.place(slot * width + lane, present)
                    self._visit(level_type.slot_coordinate(words, slot, lane), {cursor.operand: place}, True)
            else:
                self._visit_slot(cursor, level_type, slot, mask)

    def _visit_slot(self, cursor: Cursor, level_type: Sliced, slot: Value, mask: Value) -> None:
        b, width, words, one = self.b, level_type.lockstep, cursor.storage.words(cursor.level), self.b.constant(1)
        place = cursor.place(Lanes(width, slot * width, one), b.flag(True))
        lanes = range(width if level_type.lane_step is None else 1)
        each = tuple(level_type.slot_coordinate(words, slot, lane) for lane in lanes)

        def visit(stored: Value | None) -> None:
            by_step = {0: each[0], 1: Lanes(width, each[0], one, stored), None: Lanes(width, one, one, each=each)}
            self._visit(by_step[level_type.lane_step], {cursor.operand: place}, True, stored_lanes=stored)

        def visit_some() -> None:
            word = types.integer(types.bit_width(cursor.storage.values.element_type))
            bits = b.constant(1, types.vector(word, width)) << b.lane_numbers(width, word)
            visit((bits & mask.from_index(word)).eq(bits))

        is_full = b.flag(False) if level_type.lane_step is None else mask.eq((1 << width) - 1)
        b.branch(is_full, lambda: visit(None), visit_some)

    def _head(self, cursor: Cursor, position: Variable) -> Value:
        remains = position.get() < cursor.end
        return self.b.select(remains, cursor.coordinate(self.b.select(remains, position.get(), 0)), _EXHAUSTED)

    def _step(
        self,
        coordinate: Value,
        heads: Sequence[Value],
        positions: Sequence[Variable],
        is_admitted: bool,
        flags: Sequence[Value] = (),
    ) -> None:
        """Visits `coordinate` and moves the cursors past it. Given `flags`, no cursor is exhausted."""
        places = {}
        for number, (cursor, head, position) in enumerate(zip(self.cursors, heads, positions)):
            here, is_there = position.get(), flags[number] if flags else head.eq(coordinate)
            position.set(cursor.after(here, coordinate, is_there))
            places[cursor.operand] = cursor.place(here, is_there, position.get(), is_valid=bool(flags))
        self._visit(coordinate, places, is_admitted)

    def _all_remain(self, positions: Sequence[Variable]) -> Value:
        return reduce(Value.__and__, (position.get() < cursor.end for cursor, position in zip(self.cursors, positions)))

    def _merge(self) -> None:
        b, cursors = self.b, self.cursors
        positions, counter = [b.variable(cursor.start) for cursor in cursors], b.variable(self.start)

        def may_have_more() -> Value:
            stored = self._presence({c.operand: p.get() < c.end for c, p in zip(cursors, positions)})
            return b.select(self.is_everywhere, counter.get() < self.end, stored)

        with b.while_(may_have_more):
            heads = [self._head(cursor, position) for cursor, position in zip(cursors, positions)]
            coordinate = b.select(self.is_everywhere, counter.get(), reduce(Value.min, heads))
            counter.add(1)
            self._step(coordinate, heads, positions, all(self._suffices([cursor.operand]) for cursor in cursors))

    def _merge_two(self) -> None:
        """Merges without checks for exhaustion while both last, and then walks what is left."""
        b, cursors = self.b, self.cursors
        positions = [b.variable(cursor.start) for cursor in cursors]
        is_admitted = all(self._suffices([cursor.operand]) for cursor in cursors)

        def by_flags() -> None:
            def head(cursor: Cursor, position: Value) -> Value:
                return cursor.coordinate(position.min(cursor.end - 1))

            with b.when(self._all_remain(positions)):
                heads = [b.variable(head(cursor, cursor.start)) for cursor in cursors]
                with b.while_(lambda: self._all_remain(positions)):
                    left, right = heads[0].get(), heads[1].get()
                    flags, before = (left <= right, right <= left), [position.get() for position in positions]
                    # The next coordinate is loaded before the comparison says whether it is needed.
                    ahead = [head(cursor, here + 1) for cursor, here in zip(cursors, before)]
                    self._step(left.min(right), (left, right), positions, is_admitted, flags)
                    for cursor, variable, flag, following, position in zip(cursors, heads, flags, ahead, positions):
                        variable.set(
                            head(cursor, position.get())
                            if cursor.has_runs
                            else b.select(flag, following, variable.get())
                        )

        def by_branches() -> None:
            with b.while_(lambda: self._all_remain(positions)):
                left, right = (cursor.coordinate(position.get()) for cursor, position in zip(cursors, positions))

                def case(coordinate: Value, *flags: bool) -> Callable[[], None]:
                    return lambda: self._step(coordinate, (left, right), positions, False, [*map(b.flag, flags)])

                alone = (case(left, True, False), case(right, False, True))
                b.branch(left.eq(right), case(left, True, True), lambda: b.branch(left < right, *alone))

        if self.binder.plan.branches_when_regular:
            lengths = (cursors[0].end - cursors[0].start) << 32 | (cursors[1].end - cursors[1].start)
            is_regular = lengths.eq(self.binder.last_lengths.get())
            self.binder.last_lengths.set(lengths)
            b.branch(is_regular, by_branches, by_flags)
        else:
            by_flags()
        for cursor, other, position in zip(cursors, cursors[::-1], positions):
            if not self.binder.space.is_required(other.operand):
                self._walk(cursor, position.get())

    def _intersect(self) -> None:
        b, cursors = self.b, self.cursors
        positions = [b.variable(cursor.start) for cursor in cursors]
        with b.while_(lambda: self._all_remain(positions)):
            heads = [cursor.coordinate(position.get()) for cursor, position in zip(cursors, positions)]
            lowest, highest = reduce(Value.min, heads), reduce(Value.max, heads)
            flags = [heads[0] <= heads[1], heads[1] <= heads[0]] if len(heads) == 2 else [x.eq(lowest) for x in heads]
            self._step(lowest, heads, positions, False, flags)
            if self.binder.plan.gallops:
                for cursor, position in zip(cursors, positions):
                    ahead = position.get() + _GALLOP_DISTANCE
                    with b.when(cursor.coordinate(ahead.min(cursor.end - 1)) < highest):
                        position.set(cursor.storage.seek(cursor.level, ahead.min(cursor.end), cursor.end, highest))
