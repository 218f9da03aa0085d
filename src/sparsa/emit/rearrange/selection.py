"""Walks the chosen coordinates of a tensor, and writes the entries there somewhere else.

The walk goes dimension by dimension in storage order and costs what it visits. For `A[2:9:3, 4:8]` in CSR:

    for i in range(3):                                  # by number, as the level is dense
        for p in positions of row 2 + 3 * i in [4, 8):  # by position, between two bisections
            write((i, crd[p] - 4), values[p])
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import NamedTuple

from sparsa.emit.iterate.cursor import Cursor, Span, holds_entry, root
from sparsa.emit.iterate.searching import locate
from sparsa.emit.iterate.walking import each_entry
from sparsa.emit.rearrange.destination import Coordinates, EntryWriter
from sparsa.emit.rearrange.division import Divisor
from sparsa.emit.storage import Storage
from sparsa.errors import CoordinateError
from sparsa.formats.selectors import Selector
from sparsa.ir.value import Value


class Choice(NamedTuple):
    """`length` coordinates of one dimension: `start + step * n`, or those in `listed`."""

    selector: Selector
    length: Value
    start: Value
    step: Value
    listed: Value | None = None

    @staticmethod
    def whole(size: Value) -> Choice:
        return Choice(Selector.WHOLE, size, size.b.constant(0), size.b.constant(1))

    @property
    def is_backward(self) -> bool:
        return self.selector is Selector.BACKWARD

    @property
    def stride(self) -> Value:
        return -self.step if self.is_backward else self.step

    @property
    def reach(self) -> Value:
        """How many coordinates there are from the first chosen one to the last."""
        return ((self.length - 1) * self.stride + 1).max(0)

    def bounds(self) -> tuple[Value, Value]:
        """The lowest chosen coordinate, and the one after the highest."""
        lowest = self.start + 1 - self.reach if self.is_backward else self.start
        return lowest, lowest + self.reach


class _Standpoint(NamedTuple):
    """Where a walk stands. An entry's `numbers` count the chosen coordinates before its own."""

    span: Span
    coordinates: Coordinates
    numbers: Coordinates
    is_chosen: Value


def wrapped(index: Value, size: Value) -> Value:
    """An index as a checked coordinate. Negative ones count from the end."""
    b, index = index.b, index.to_index()
    index = b.select(index < 0, index + size, index)
    b.require(index.within(size), CoordinateError, "an index is out of bounds")
    return index


class Selection:
    """Copies chosen entries to a writer. `relocate` takes an entry's numbers, and gives its coordinates there."""

    def __init__(
        self,
        source: Storage,
        choices: Sequence[Choice],
        relocate: Callable[[Coordinates], Coordinates],
        writer: EntryWriter,
    ) -> None:
        self.b, self.source, self.choices, self.relocate, self.writer = source.b, source, choices, relocate, writer
        self.levels = source.encoding.levels
        self.strides = [Divisor(x.stride, size.to_float()) for x, size in zip(choices, source.sizes)]

    def copy(self) -> None:
        """Copies all of them."""
        if self.choices and not self.writer.destination.takes_any_order:
            self.copy_under(0, root(self.b), {})
            return
        ranges = {dim: x.bounds() for dim, x in enumerate(self.choices) if x.selector is not Selector.WHOLE}
        with self.writer.entries({}, self.source.values.length) as put, each_entry(self.source, ranges) as entry:
            numbers, is_chosen = {}, self.b.flag(True)
            for dim, coordinate in enumerate(entry.dims):
                numbers[dim], is_chosen = self._number(dim, coordinate, is_chosen, is_in_reach=True)
            put(self.relocate(numbers), entry.value, is_chosen)

    def copy_under(self, level: int, parent: Span, known: Coordinates) -> None:
        """Copies, in order, those under a span of the level above, whose coordinates are `known`.

        The source's levels must be sorted, and those within blocks must come last.
        """
        self._descend(level, _Standpoint(parent, known, known, self.b.flag(True)))

    def _descend(self, level: int, parent: _Standpoint) -> None:
        b, source, rank = self.b, self.source, len(self.choices)
        end, bound, loop = self._loop(level, parent)
        if end < rank:
            with loop as visit, b.when(visit.is_chosen):
                self._descend(end, visit._replace(is_chosen=b.flag(True)))
            return
        # The innermost loop makes one pass over a segment or a list, so it ends soon.
        with self.writer.entries(self.relocate(parent.numbers), bound) as put, b.polling(False), loop as visit:
            span, is_kept = visit.span, visit.is_chosen
            for depth, within in enumerate(self.levels[rank:], rank):
                span = locate(source, depth, span, visit.coordinates[within.dim] % within.size(source.sizes))
                if not within.type.full:
                    is_kept &= span[0] < span[1]
                    span = b.select(is_kept, span[0], 0), span[1]
            put(self.relocate(visit.numbers), source.values[span[0]], is_kept)

    def _loop(self, level: int, parent: _Standpoint) -> tuple[int, Value, AbstractContextManager[_Standpoint]]:
        """The level after those that one loop crosses, a bound on its visits, and the loop."""
        own = self.levels[level]
        choice, block = self.choices[own.dim], own.divisor or 1
        if own.type.full or choice.selector in (Selector.LIST, Selector.POINT):
            return level + 1, choice.length, self._by_number(level, parent)
        crossed = self._collapsed(level)
        cursor = Cursor.under(self.source, level, parent.span, joins_runs=len(crossed) == 1)
        if choice.selector is not Selector.WHOLE:
            low, high = choice.bounds()
            cursor = cursor.between(low.max(0) // block, (high + (block - 1)).max(0) // block)
        return crossed.stop, cursor.length * block, self._by_position(crossed, parent, cursor)

    def _collapsed(self, level: int) -> range:
        """The levels that one loop crosses: all those of a list of entries, as in COO, if it keeps their order."""
        end = level + 1
        while self.source.encoding.has_runs(end - 1):
            end += 1
        keeps_order = not any(
            own.block or self.choices[own.dim].selector in (Selector.BACKWARD, Selector.LIST)
            for own in self.levels[level:end]
        )
        return range(level, end if keeps_order else level + 1)

    @contextmanager
    def _by_number(self, level: int, parent: _Standpoint) -> Iterator[_Standpoint]:
        """Loops over the chosen coordinates, and looks each up."""
        b, own = self.b, self.levels[level]
        choice = self.choices[own.dim]
        with b.for_(0, choice.length) as number:
            coordinate = choice.start + choice.step * number
            if choice.listed is not None:
                coordinate = wrapped(choice.listed[number], self.source.sizes[own.dim])
                if level == 0 and own.type.full:
                    ahead = number + self.writer.destination.tuning.listed_distance
                    self._prefetch(choice.listed[ahead.min(choice.length - 1)])
            first, end = locate(self.source, level, parent.span, coordinate // (own.divisor or 1))
            with b.when(b.flag(True) if own.type.full else first < end):
                span = first, first + 1 if own.type.full else end
                coordinates, numbers = {**parent.coordinates, own.dim: coordinate}, {**parent.numbers, own.dim: number}
                yield _Standpoint(span, coordinates, numbers, b.flag(True))

    def _prefetch(self, index: Value) -> None:
        """Fetches a listed row ahead of its turn. `index` has not been checked yet."""
        source, first = self.source, self.levels[0]
        row = index.to_index().max(0).min(source.sizes[first.dim] - 1) // (first.divisor or 1)
        for buffer in source.buffers[-2:]:
            self.b.prefetch(buffer, source.first_leaf(0, row))

    @contextmanager
    def _by_position(self, crossed: range, parent: _Standpoint, cursor: Cursor) -> Iterator[_Standpoint]:
        """Loops over the stored coordinates, and asks of each whether it is chosen."""
        b, source = self.b, self.source
        coordinates, numbers = dict(parent.coordinates), dict(parent.numbers)
        with ExitStack() as loops:
            span = loops.enter_context(cursor.spans(self.choices[self.levels[cursor.level].dim].is_backward))
            is_chosen = holds_entry(source, cursor.level, span[0])
            for level in crossed:
                own, coordinate = self.levels[level], source.coordinate(level, span[0])
                choice = self.choices[own.dim]
                if own.divisor:
                    offset = loops.enter_context(b.for_(0, own.divisor))
                    coordinate = coordinate * own.divisor + (own.divisor - 1 - offset if choice.is_backward else offset)
                coordinates[own.dim] = coordinate
                # Bisection proves nothing: the owner of shared buffers may have unsorted them.
                is_in_reach = not own.divisor and choice.selector is Selector.WHOLE
                numbers[own.dim], is_chosen = self._number(own.dim, coordinate, is_chosen, is_in_reach)
                if choice.selector is Selector.POINT:
                    # Few entries pass, so a branch costs less than a write that is not counted.
                    loops.enter_context(b.when(is_chosen))
            yield _Standpoint(span, coordinates, numbers, is_chosen)

    def _number(self, dim: int, coordinate: Value, is_chosen: Value, is_in_reach: bool) -> tuple[Value, Value]:
        """How many chosen coordinates precede this one, and whether the entry is still chosen."""
        choice = self.choices[dim]
        distance = choice.start - coordinate if choice.is_backward else coordinate - choice.start
        number, remainder = self.strides[dim].divide(distance)
        if not is_in_reach:
            is_chosen &= distance.within(choice.reach)
        if choice.stride.constant != 1:
            is_chosen &= remainder.eq(0)
        return number, is_chosen
