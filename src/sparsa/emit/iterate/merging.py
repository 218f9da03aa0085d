"""Moves several cursors through their coordinates together.

The general form keeps a presence flag for each cursor, so its size is linear in their number. The
shorter forms are the same body under flags that are constant.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce

from sparsa.emit.iterate.cursor import Cursor, Span
from sparsa.emit.scope import Place
from sparsa.ir.value import Value

type Visit = Callable[[Value, Mapping[int, Place], bool], None]
"""Takes a coordinate, each input's place there, and whether the body is known to have a result."""

_EXHAUSTED = (1 << 63) - 1


class Merge:
    """Cursors over sorted levels, each with a variable for how far it has come."""

    def __init__(self, cursors: Sequence[Cursor]) -> None:
        self.b, self.cursors = cursors[0].start.b, cursors
        self._positions = [self.b.variable(cursor.start) for cursor in cursors]

    def rest(self) -> list[Cursor]:
        """What is still to be walked."""
        return [replace(cursor, start=position.get()) for cursor, position in zip(self.cursors, self._positions)]

    def heads(self) -> list[Value]:
        """Each cursor's next coordinate, or one past all if it has none."""
        b, remains = self.b, [(x, x.start < x.end) for x in self.rest()]
        return [b.select(flag, x.coordinate_if(x.start, flag), _EXHAUSTED) for x, flag in remains]

    @contextmanager
    def union(self) -> Iterator[tuple[Value, list[Span]]]:
        """Loops over the coordinates that any cursor has, and gives each cursor's positions there.

        while p < p_end or q < q_end:
            i = min(head(p), head(q))
            p += head(p) == i;  q += head(q) == i;  body(i)
        """
        with self.b.while_(lambda: reduce(Value.__or__, (x.start < x.end for x in self.rest()))):
            before, heads = self.rest(), self.heads()
            lowest = reduce(Value.min, heads)
            self.step(lowest, heads)
            yield lowest, [(old.start, new.start) for old, new in zip(before, self.rest())]

    def step(self, coordinate: Value, heads: Sequence[Value]) -> dict[int, Place]:
        """Moves the cursors that have `coordinate` past it, and gives each input's place there."""
        return self._take(coordinate, [head.eq(coordinate) for head in heads], is_valid=False)

    def _take(self, coordinate: Value, flags: Sequence[Value], is_valid: bool = True) -> dict[int, Place]:
        """As `step`, given which cursors have it. `is_valid` says that none is exhausted."""
        places = {}
        for cursor, position, is_there in zip(self.rest(), self._positions, flags):
            position.set(cursor.after(cursor.start, coordinate, is_there))
            places[cursor.operand] = cursor.place(cursor.start, is_there, position.get(), is_valid)
        return places

    def _all_remain(self) -> Value:
        return reduce(Value.__and__, (cursor.start < cursor.end for cursor in self.rest()))

    def _coordinates(self) -> list[Value]:
        return [cursor.coordinate(cursor.start) for cursor in self.rest()]

    def share_prefix(self, visit: Visit) -> None:
        """Takes the entries for as long as all cursors agree, since segments of one length often have one pattern.

        while lengths are equal and p < p_end and crd[p] == crd[q]: body(all present);  p += 1;  q += 1
        """
        b, (first, *others), position = self.b, self.cursors, self._positions[0]
        is_alike = reduce(Value.__and__, (first.length.eq(other.length) for other in others))
        limit = b.variable(b.select(is_alike, first.end, 0))
        with b.while_(lambda: position.get() < limit.get()):
            coordinate, *heads = self._coordinates()
            b.branch(
                reduce(Value.__and__, map(coordinate.eq, heads)),
                lambda: visit(coordinate, self._take(coordinate, [b.flag(True)] * len(self.cursors)), False),
                lambda: limit.set(0),
            )

    def intersect(self, visit: Visit, gallop_distance: int | None) -> None:
        """Merges until one cursor ends. One that lags by more than `gallop_distance` catches up by searching.

        while p < p_end and q < q_end:
            i, j = crd[p], crd[q];  p += i <= j;  q += j <= i;  body(min(i, j))
            if crd[p + distance] < max(i, j): p = bisect(max(i, j))     # and so for q
        """
        b = self.b
        with b.while_(self._all_remain):
            heads = self._coordinates()
            lowest, highest = reduce(Value.min, heads), reduce(Value.max, heads)
            flags = [heads[0] <= heads[1], heads[1] <= heads[0]] if len(heads) == 2 else [x.eq(lowest) for x in heads]
            visit(lowest, self._take(lowest, flags), False)
            if gallop_distance is None:
                return
            for cursor, position in zip(self.rest(), self._positions):
                ahead = cursor.start + gallop_distance
                with b.when(cursor.coordinate(ahead.min(cursor.end - 1)) < highest):
                    position.set(cursor.storage.seek(cursor.level, ahead.min(cursor.end), cursor.end, highest))

    def pair_by_flags(self, visit: Visit, is_admitted: bool) -> None:
        """Merges two cursors while both last, with no branch on their coordinates.

        while p < p_end and q < q_end:
            i, j = crd[p], crd[q];  p += i <= j;  q += j <= i;  body(min(i, j), present=(i <= j, j <= i))
        """
        with self.b.while_(self._all_remain):
            left, right = self._coordinates()
            lowest = left.min(right)
            visit(lowest, self._take(lowest, (left <= right, right <= left)), is_admitted)

    def pair_by_branches(self, visit: Visit) -> None:
        """As `pair_by_flags`, with a body for each case, which is faster where the cases can be predicted.

        if i == j: body(both)  elif i < j: body(left alone)  else: body(right alone)
        """
        b = self.b
        with b.while_(self._all_remain):
            left, right = self._coordinates()

            def case(coordinate: Value, *flags: bool) -> Callable[[], None]:
                return lambda: visit(coordinate, self._take(coordinate, [*map(b.flag, flags)]), False)

            alone = (case(left, True, False), case(right, False, True))
            b.branch(left.eq(right), case(left, True, True), lambda: b.branch(left < right, *alone))
