"""One loop: over a range of coordinates, over one level's positions, or over several levels at once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce

from sparsa.emit.binding import Binder
from sparsa.emit.iterate.cursor import Cursor
from sparsa.emit.iterate.merging import Merge
from sparsa.emit.iterate.slots import parents_in, walk_slots
from sparsa.emit.polling import polls_at
from sparsa.emit.prefetch import prefetch_rows
from sparsa.emit.scope import Place, Scope
from sparsa.emit.vector.lanes import Index, Lanes
from sparsa.emit.vector.strips import strips
from sparsa.ir.value import Value
from sparsa.kernel.presence import evaluate

type Window = tuple[Value, Value]
"""A range of coordinates, or of positions where the level is not sorted."""


def part_of(start: Value, end: Value, part: Value, parts: Value) -> Window:
    """One of equal parts of a range."""
    each = (end - start + parts - 1) // parts
    return (start + each * part).min(end), (start + each * (part + 1)).min(end)


class Loop:
    """The loop at one depth of a kernel's nest. It has a cursor for each input whose next sparse level it walks."""

    def __init__(self, binder: Binder, scope: Scope, depth: int, window: Window | None = None) -> None:
        self.binder, self.b, self.scope = binder, binder.b, scope
        self.variable = variable = binder.plan.order[depth]
        self.collapsed = binder.plan.collapsed if depth == binder.plan.innermost else ()
        self.is_innermost = depth == binder.plan.innermost
        self.polls = polls_at(binder.plan, depth)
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
        return (operand, level) not in self.binder.plan.searched - self.binder.plan.indexed

    def _cursor(self, operand: int, window: Window | None) -> Cursor:
        place, storage = self.scope.places[operand], self.binder.inputs[operand]
        has_runs = place.depth < storage.encoding.sorted_depth and storage.encoding.has_runs(place.depth)
        if isinstance(ranks := place.position, Lanes):
            start, end = (storage.first_leaf(place.depth - 1, ranks.start + step) for step in (0, ranks.count))
        elif place.indexed is not None:
            start, end, _ = place.indexed
        else:
            start, end = self.binder.segment(operand, place)
        cursor = Cursor(storage, place.depth, start, end, has_runs and not self.collapsed, operand)
        if window is None:
            return cursor
        if not cursor.is_sorted:
            return replace(cursor, start=cursor.start + window[0], end=cursor.start + window[1])
        return cursor.between(*window)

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
    def _required(self) -> list[Cursor]:
        return [cursor for cursor in self.cursors if self.binder.space.is_required(cursor.operand)]

    @property
    def _is_intersection(self) -> bool:
        return len(self._required) == len(self.cursors)

    def bound(self) -> Value:
        """No fewer than the iterations that have a result."""
        span = self.end - self.start
        if self.is_everywhere.constant == 1:
            return span
        lengths = [cursor.length for cursor in self._required or self.cursors]
        stored = reduce(Value.min if self._required else Value.__add__, lengths)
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
        with self.b.for_(start, end, size, polls=self.polls) as first:
            steps = [first + step for step in range(size)]
            for cursor in self.cursors:
                prefetch_rows(self.binder, self.scope, cursor, steps)
            group = [(self._at(first), self.b.flag(True))]
            yield group + [(self._at(step.min(end - 1)), step < end) for step in steps[1:]]

    @contextmanager
    def in_batches(self, size: int, shortest: int = 0) -> Iterator[list[Scope]]:
        """As `in_groups`, for one cursor and whole groups. The loop keeps the rest, to be `run`."""
        (cursor,) = self.cursors
        rest = self.b.variable(cursor.start)
        with self.b.when(cursor.length >= max(size, shortest)):
            rest.add(cursor.length & -size)
            with self.b.for_(cursor.start, rest.get(), size, polls=self.polls) as first:
                yield [self._at(first + step) for step in range(size)]
        self.cursors = [replace(cursor, start=rest.get())]

    def _at(self, step: Value) -> Scope:
        places = {cursor.operand: cursor.place(step, self.b.flag(True)) for cursor in self.cursors}
        scope = self._bound(self.cursors[0].coordinate(step) if self.cursors else step, places)
        with self.binder.settle(scope) as settled:
            return settled

    def run(self, body: Callable[[Scope], None]) -> None:
        with self.b.polling(self.polls):
            self._run(body)

    def _run(self, body: Callable[[Scope], None]) -> None:
        """Emits the loop, in the shortest form that the body's presence formula allows."""
        self._body, plan = body, self.binder.plan
        is_sparse = self.is_everywhere.constant == 0
        if is_sparse and plan.merges.shares_prefixes and self.is_innermost and len(self.cursors) > 1:
            merge = Merge(self.cursors)
            merge.share_prefix(self._visit)
            self.cursors = merge.rest()
        if any((cursor.operand, cursor.level) in plan.indexed for cursor in self.cursors):
            self._look_up()
        else:
            self._coiterate()

    def _look_up(self) -> None:
        """Trades the cursors that have a table for lookups in it. With `picks_sides`, only if the lengths are alike.

        if a segment to walk, or to enter in a table, is much longer than the shortest one that is required:
            gallop through the required segments, and bisect the others
        else:
            for p in segment:  q = table[crd[p]];  body(p, q)
        """
        binder, picks_sides = self.binder, self.binder.plan.merges.picks_sides
        shortest, is_balanced, tabled, walked = self.bound(), self.b.flag(True), self.scope, []
        for cursor in self.cursors:
            place, table = self.scope.places[cursor.operand], binder.tables.get((cursor.operand, cursor.level))
            if table is None:
                walked.append(cursor)
                is_balanced &= cursor.length <= shortest * binder.tuning.lopsided_ratio if picks_sides else True
            elif place.indexed is None and picks_sides:
                filled, holds = table.fill_if_it_pays(cursor.start, cursor.end, shortest)
                tabled = tabled.with_place(cursor.operand, replace(place, indexed=filled))
                is_balanced &= holds
            elif place.indexed is None:
                tabled = tabled.with_place(cursor.operand, replace(place, indexed=table.fill(cursor.start, cursor.end)))

        if is_balanced.constant != 1:
            with self.b.when(~is_balanced, is_rare=True):
                self.cursors = self._required
                self._coiterate()
        # An empty range in place of an `else` leaves the usual loop its registers.
        self.scope = tabled
        self.cursors = [replace(x, end=self.b.select(is_balanced, x.end, x.start)) for x in walked]
        self._coiterate()

    def _coiterate(self) -> None:
        plan = self.binder.plan
        if self.is_everywhere.constant == 1:
            self._count()
        elif self.is_everywhere.constant is None:
            self._merge()
        elif len(self.cursors) == 1:
            self._walk(self.cursors[0])
        elif self._is_intersection:
            Merge(self.cursors).intersect(self._visit, plan.tuning.gallop_distance if plan.merges.gallops else None)
        elif len(self.cursors) == 2 and (self.is_innermost or plan.merges.takes_blocks_apart):
            self._merge_two()
        else:
            self._merge()

    def _bound(self, coordinate: Index, places: Mapping[int, Place]) -> Scope:
        scope = self.scope.with_index(self.variable, coordinate)
        for operand, place in places.items():
            for variable in self.collapsed:
                assert isinstance(place.position, Value)
                scope = scope.with_index(variable, self.binder.inputs[operand].coordinate(place.depth, place.position))
                place = replace(place, depth=place.depth + 1)
            scope = scope.with_place(operand, place)
        return scope

    def _visit(
        self,
        coordinate: Index,
        places: Mapping[int, Place],
        is_admitted: bool,
        lanes: Lanes | None = None,
        stored_lanes: Value | None = None,
    ) -> None:
        scope = replace(self._bound(coordinate, places), is_admitted=is_admitted)
        if lanes is not None:
            scope = replace(scope, lanes=lanes)
        if stored_lanes is not None:
            scope = replace(scope, stored_lanes=stored_lanes)
        with self.binder.settle(scope, self.is_innermost and self.binder.plan.merges.speculates) as settled:
            self._body(settled)

    def _count(self) -> None:
        """Visits every coordinate, and takes the cursors along.

        for i in range(start, end): present = head(p) == i;  p += present;  body(i)
        """
        merge = Merge(self.cursors) if self.cursors else None
        is_whole = self.start.constant == 0 and self.end is self.binder.extents[self.variable]
        tiles = self.binder.tiles if is_whole and self.vectors is not None else []
        loops = (tile() for tile in tiles) if tiles else strips(self.start, self.end, self.vectors)
        for strip in loops:
            with strip as coordinate:
                if isinstance(coordinate, Lanes):
                    if self.vectors is not None and self.vectors.is_lockstep:
                        (sliced,) = [storage for storage in self.binder.inputs if storage.encoding.is_padded]
                        coordinate = parents_in(sliced, coordinate)
                    self._visit(coordinate, {}, True, lanes=coordinate)
                elif merge is None:
                    self._visit(coordinate, {}, True)
                else:
                    self._visit(coordinate, merge.step(coordinate, merge.heads()), True)

    def _walk(self, cursor: Cursor) -> None:
        """Visits one cursor's entries, with any other cursor absent: `for p in range(start, end): body(crd[p])`."""
        present, operand = self.b.flag(True), cursor.operand
        absent = {other.operand: other.place(other.start, ~present) for other in self.cursors}
        is_admitted = self._suffices([operand]) or (len(self.cursors) == 1 and self._is_intersection)
        if cursor.has_runs:
            with cursor.runs() as (coordinate, (here, run_end)):
                self._visit(coordinate, absent | {operand: cursor.place(here, present, run_end)}, is_admitted)
            return
        level_type = cursor.storage.encoding.levels[cursor.level].type
        if level_type.lockstep > 1:

            def visit(coordinate: Index, place: Place, stored: Value | None) -> None:
                self._visit(coordinate, {operand: place}, True, stored_lanes=stored)

            walk_slots(cursor, level_type, self.scope.places[operand].position, visit)
            return
        for strip in strips(cursor.start, cursor.end, self.vectors, self.binder.reach):
            with strip as here:
                places = absent | {operand: cursor.place(here, present)}
                if isinstance(here, Value):
                    prefetch_rows(self.binder, self.scope, cursor, [here])
                    self._visit(cursor.coordinate(here), places, is_admitted)
                else:
                    assert self.vectors is not None
                    # A masked strip without gathers is planned only where nothing reads the coordinates.
                    is_read = here.mask is None or self.vectors.gathers
                    coordinates = cursor.storage.coordinates(cursor.level, here, self.vectors) if is_read else here
                    self._visit(coordinates, places, is_admitted, lanes=here)

    @property
    def _does_each_suffice(self) -> bool:
        return all(self._suffices([cursor.operand]) for cursor in self.cursors)

    def _merge(self) -> None:
        """The general form, for any number of cursors and any presence formula.

        while the cursors that remain can give a result:
            i = the next coordinate if the body has a result everywhere, else the least head
            move the cursors whose head is i;  body(i)
        """
        b, merge, counter = self.b, Merge(self.cursors), self.b.variable(self.start)

        def may_have_more() -> Value:
            stored = self._presence({cursor.operand: cursor.start < cursor.end for cursor in merge.rest()})
            return b.select(self.is_everywhere, counter.get() < self.end, stored)

        with b.while_(may_have_more):
            heads = merge.heads()
            coordinate = b.select(self.is_everywhere, counter.get(), reduce(Value.min, heads))
            counter.add(1)
            self._visit(coordinate, merge.step(coordinate, heads), self._does_each_suffice)

    def _merge_two(self) -> None:
        """Merges without checks for exhaustion while both last, and then walks what is left."""
        merge, is_regular = Merge(self.cursors), self.b.flag(False)
        if self.binder.plan.merges.branches_when_regular:
            lengths = self.cursors[0].length << 32 | self.cursors[1].length
            is_regular = lengths.eq(self.binder.last_lengths.get())
            self.binder.last_lengths.set(lengths)
        self.b.branch(
            is_regular,
            lambda: merge.pair_by_branches(self._visit),
            lambda: merge.pair_by_flags(self._visit, self._does_each_suffice),
        )
        for cursor, other in zip(merge.rest(), self.cursors[::-1]):
            if not self.binder.space.is_required(other.operand):
                self._walk(cursor)
