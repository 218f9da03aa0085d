"""Moves several cursors through their coordinates together.

The general form keeps a presence flag for each cursor, so its size is linear in their number. The
shorter forms are the same body under flags that are constant.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from sparsa.emit.iterate.cursor import Cursor
from sparsa.emit.scope import Place
from sparsa.ir.value import Value

Visit = Callable[[Value, Mapping[int, Place], bool], None]
"""Takes a coordinate, each input's place there, and whether the body is known to have a result."""

_EXHAUSTED = (1 << 63) - 1


class Merge:
    def __init__(self, cursors: Sequence[Cursor], visit: Visit) -> None:
        self.b, self.cursors, self._visit = cursors[0].start.b, cursors, visit
        self._positions = [self.b.variable(cursor.start) for cursor in cursors]

    def rest(self) -> list[Cursor]:
        """What is still to be walked."""
        return [replace(cursor, start=position.get()) for cursor, position in zip(self.cursors, self._positions)]

    def heads(self) -> list[Value]:
        """Each cursor's next coordinate, or one past all if it has none."""
        b, remains = self.b, [(x, x.start < x.end) for x in self.rest()]
        return [b.select(flag, x.coordinate(b.select(flag, x.start, 0)), _EXHAUSTED) for x, flag in remains]

    def step(self, coordinate: Value, heads: Sequence[Value], is_admitted: bool) -> None:
        """Visits `coordinate`, and moves the cursors that have it."""
        self._take(coordinate, [head.eq(coordinate) for head in heads], is_admitted, is_valid=False)

    def _take(self, coordinate: Value, flags: Sequence[Value], is_admitted: bool, is_valid: bool = True) -> None:
        """`is_valid` says that no cursor is exhausted."""
        places = {}
        for cursor, position, is_there in zip(self.rest(), self._positions, flags):
            position.set(cursor.after(cursor.start, coordinate, is_there))
            places[cursor.operand] = cursor.place(cursor.start, is_there, position.get(), is_valid)
        self._visit(coordinate, places, is_admitted)

    def _all_remain(self) -> Value:
        return reduce(Value.__and__, (cursor.start < cursor.end for cursor in self.rest()))

    def _coordinates(self) -> list[Value]:
        return [cursor.coordinate(cursor.start) for cursor in self.rest()]

    def share_prefix(self) -> None:
        """Segments of one length often have one pattern. This takes them for as long as they agree."""
        b, (first, *others), position = self.b, self.cursors, self._positions[0]
        is_alike = reduce(Value.__and__, (first.length.eq(other.length) for other in others))
        limit = b.variable(b.select(is_alike, first.end, 0))
        with b.while_(lambda: position.get() < limit.get(), is_pass=True):
            coordinate, *heads = self._coordinates()
            b.branch(
                reduce(Value.__and__, map(coordinate.eq, heads)),
                lambda: self._take(coordinate, [b.flag(True)] * len(self.cursors), False),
                lambda: limit.set(0),
            )

    def intersect(self, gallop_distance: int | None) -> None:
        """A cursor that lags by more than `gallop_distance` positions catches up by searching."""
        b = self.b
        with b.while_(self._all_remain, is_pass=True):
            heads = self._coordinates()
            lowest, highest = reduce(Value.min, heads), reduce(Value.max, heads)
            flags = [heads[0] <= heads[1], heads[1] <= heads[0]] if len(heads) == 2 else [x.eq(lowest) for x in heads]
            self._take(lowest, flags, False)
            if gallop_distance is None:
                return
            for cursor, position in zip(self.rest(), self._positions):
                ahead = cursor.start + gallop_distance
                with b.when(cursor.coordinate(ahead.min(cursor.end - 1)) < highest):
                    position.set(cursor.storage.seek(cursor.level, ahead.min(cursor.end), cursor.end, highest))

    def pair_by_flags(self, is_admitted: bool) -> None:
        """Merges two cursors while both last, with no branch on their coordinates."""
        with self.b.while_(self._all_remain, is_pass=True):
            left, right = self._coordinates()
            self._take(left.min(right), (left <= right, right <= left), is_admitted)

    def pair_by_branches(self) -> None:
        """As `pair_by_flags`, with a body for each case, which is faster where the cases can be predicted."""
        b = self.b
        with b.while_(self._all_remain, is_pass=True):
            left, right = self._coordinates()

            def case(coordinate: Value, *flags: bool) -> Callable[[], None]:
                return lambda: self._take(coordinate, [*map(b.flag, flags)], False)

            alone = (case(left, True, False), case(right, False, True))
            b.branch(left.eq(right), case(left, True, True), lambda: b.branch(left < right, *alone))
