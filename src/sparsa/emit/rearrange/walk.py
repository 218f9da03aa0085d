"""Walks chosen parts of tensors, dimension by dimension in storage order, and writes their entries somewhere else.

A walk costs what it visits: a range of a sparse level is found by bisection. The levels must be sorted, and
those within blocks must come last. Entries must reach the `Writer` in the order of its levels.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import reduce
from typing import NamedTuple

from sparsa.emit.iterate.searching import Span, holds_entry, search, segment_under
from sparsa.emit.rearrange.division import Divisor
from sparsa.emit.rearrange.writer import Coordinates, Writer
from sparsa.emit.storage import Storage
from sparsa.errors import CoordinateError
from sparsa.formats.selectors import Selector
from sparsa.ir.value import Value

_EXHAUSTED = (1 << 63) - 1
_LISTED_AHEAD = 8


class Choice(NamedTuple):
    """`length` coordinates: `start + step * n`, or those in `listed`."""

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


class Place(NamedTuple):
    """Where a walk stands. An entry's `numbers` count the chosen coordinates before its own."""

    span: Span
    coordinates: Coordinates
    numbers: Coordinates
    is_chosen: Value


def wrapped(index: Value, size: Value) -> Value:
    """Negative indices count from the end."""
    b, index = index.b, index.to_index()
    index = b.select(index < 0, index + size, index)
    b.require(index.within(size), CoordinateError, "an index is out of bounds")
    return index


class Walk:
    """`relocate` takes an entry's numbers, and gives its coordinates in the result."""

    def __init__(
        self, source: Storage, choices: Sequence[Choice], relocate: Callable[[Coordinates], Coordinates], writer: Writer
    ) -> None:
        self.b, self.source, self.choices, self.relocate, self.writer = source.b, source, choices, relocate, writer
        self.levels = source.encoding.levels
        self.strides = [Divisor(x.stride, size.to_float()) for x, size in zip(choices, source.sizes)]

    def run(self, level: int = 0, parent: Span | None = None, known: Coordinates | None = None) -> None:
        """Walks all that lies under a span of the level above."""
        root = self.b.constant(0), self.b.constant(1)
        self._descend(level, Place(parent or root, known or {}, known or {}, self.b.flag(True)))

    def _descend(self, level: int, parent: Place) -> None:
        b, source, rank = self.b, self.source, len(self.choices)
        if not rank:
            with self.writer.entries({}, b.constant(1)) as push:
                push(self.relocate({}), source.values[0], b.flag(True))
            return
        end, bound, loop = self._loop(level, parent)
        if end < rank:
            with loop as place, b.when(place.is_chosen):
                self._descend(end, place._replace(is_chosen=b.flag(True)))
            return
        with self.writer.entries(self.relocate(parent.numbers), bound) as push, loop as place:
            span, is_kept = place.span, place.is_chosen
            for depth, within in list(enumerate(self.levels))[rank:]:
                span = search(source, depth, span, place.coordinates[within.dim] % within.size(source.sizes))
                if not within.type.full:
                    is_kept &= span[0] < span[1]
                    span = b.select(is_kept, span[0], 0), span[1]
            push(self.relocate(place.numbers), source.values[span[0]], is_kept)

    def _loop(self, level: int, parent: Place) -> tuple[int, Value, AbstractContextManager[Place]]:
        """The level after those that one loop crosses, a bound on its visits, and the loop."""
        own = self.levels[level]
        choice, block = self.choices[own.dim], own.divisor or 1
        if own.type.full or choice.selector in (Selector.LIST, Selector.POINT):
            return level + 1, choice.length, self._by_number(level, parent)
        start, end = self.source.segment(level, *parent.span)
        if choice.selector is not Selector.WHOLE and own.type.lockstep == 1:
            lowest = choice.start + 1 - choice.reach if choice.is_backward else choice.start
            start = self.source.seek(level, start, end, lowest.max(0) // block)
            end = self.source.seek(level, start, end, (lowest + choice.reach + (block - 1)).max(0) // block)
        crossed = self._crossed_at_once(level)
        return crossed.stop, (end - start) * block, self._by_position(crossed, parent, start, end)

    def _crossed_at_once(self, level: int) -> range:
        """A list of entries, as in COO, takes one loop if their order stays as it is."""
        end = level + 1
        while self.source.encoding.has_runs(end - 1):
            end += 1
        keeps_order = not any(
            own.block or self.choices[own.dim].selector in (Selector.BACKWARD, Selector.LIST)
            for own in self.levels[level:end]
        )
        return range(level, end if keeps_order else level + 1)

    @contextmanager
    def _by_number(self, level: int, parent: Place) -> Iterator[Place]:
        b, own = self.b, self.levels[level]
        choice = self.choices[own.dim]
        with b.for_(0, choice.length) as number:
            coordinate = choice.start + choice.step * number
            if choice.listed is not None:
                coordinate = wrapped(choice.listed[number], self.source.sizes[own.dim])
                if level == 0 and own.type.full:
                    self._prefetch(choice.listed[(number + _LISTED_AHEAD).min(choice.length - 1)])
            first, end = search(self.source, level, parent.span, coordinate // (own.divisor or 1))
            with b.when(b.flag(True) if own.type.full else first < end):
                span = first, first + 1 if own.type.full else end
                coordinates, numbers = {**parent.coordinates, own.dim: coordinate}, {**parent.numbers, own.dim: number}
                yield Place(span, coordinates, numbers, b.flag(True))

    def _prefetch(self, index: Value) -> None:
        """Listed rows lie anywhere. `index` has not been checked yet."""
        source, root = self.source, self.levels[0]
        row = index.to_index().max(0).min(source.sizes[root.dim] - 1) // (root.divisor or 1)
        for buffer in source.buffers[-2:]:
            self.b.prefetch(buffer, source.first_leaf(0, row))

    @contextmanager
    def _by_position(self, crossed: range, parent: Place, start: Value, end: Value) -> Iterator[Place]:
        b, source = self.b, self.source
        coordinates, numbers = dict(parent.coordinates), dict(parent.numbers)
        with ExitStack() as loops:
            span = loops.enter_context(self._spans(crossed, start, end))
            is_chosen = holds_entry(source, crossed[0], span[0])
            for level in crossed:
                own, coordinate = self.levels[level], source.coordinate(level, span[0])
                choice = self.choices[own.dim]
                if own.divisor:
                    offset = loops.enter_context(b.for_(0, own.divisor))
                    coordinate = coordinate * own.divisor + (own.divisor - 1 - offset if choice.is_backward else offset)
                distance = choice.start - coordinate if choice.is_backward else coordinate - choice.start
                coordinates[own.dim] = coordinate
                numbers[own.dim], remainder = self.strides[own.dim].divide(distance)
                # Also where bisection has found the range: the owner of shared buffers may have unsorted them.
                if own.divisor or choice.selector is not Selector.WHOLE:
                    is_chosen &= distance.within(choice.reach)
                if choice.stride.constant != 1:
                    is_chosen &= remainder.eq(0)
                if choice.selector is Selector.POINT:
                    # Few entries pass, so a branch costs less than a write that is not counted.
                    loops.enter_context(b.when(is_chosen))
            yield Place(span, coordinates, numbers, is_chosen)

    @contextmanager
    def _spans(self, crossed: range, start: Value, end: Value) -> Iterator[Span]:
        b, source, level = self.b, self.source, crossed[0]
        is_backward, step = self.choices[self.levels[level].dim].is_backward, self.levels[level].type.lockstep
        if not source.encoding.has_runs(crossed[-1]):
            last = start + (end - start - 1) // step * step
            with b.for_(start, end, step) as position:
                position = start + last - position if is_backward else position
                yield position, position + 1
            return
        low, high = b.variable(start), b.variable(end)
        with b.while_(lambda: low.get() < high.get()):
            first, last = low.get(), high.get()
            if is_backward:
                coordinate = source.coordinate(level, last - 1)
                with b.while_(
                    lambda: (high.get() > first) & source.coordinate(level, (high.get() - 1).max(first)).eq(coordinate)
                ):
                    high.set(high.get() - 1)
                yield high.get(), last
            else:
                low.set(source.run_end(level, first, last, source.coordinate(level, first)))
                yield first, low.get()


def in_turns(walks: Sequence[Walk], level: int) -> None:
    """Runs walks of one encoding side by side down to a level, and there one after another."""
    b = walks[0].b

    def descend(depth: int, spans: Sequence[Span], known: Coordinates) -> None:
        if depth == level:
            for walk, span in zip(walks, spans):
                with b.when(span[0] < span[1]):
                    walk.run(level, span, known)
            return
        with _side_by_side([walk.source for walk in walks], depth, spans) as (coordinate, inner):
            descend(depth + 1, inner, {**known, walks[0].levels[depth].dim: coordinate})

    descend(0, [(b.constant(0), b.constant(1))] * len(walks), {})


@contextmanager
def _side_by_side(
    sources: Sequence[Storage], level: int, parents: Sequence[Span]
) -> Iterator[tuple[Value, list[Span]]]:
    """Loops over the coordinates that any of the sources has, with their spans."""
    b, encoding = sources[0].b, sources[0].encoding
    if encoding.levels[level].type.full:
        with b.for_(0, sources[0].level_size(level)) as coordinate:
            yield coordinate, [search(x, level, parent, coordinate) for x, parent in zip(sources, parents)]
        return
    starts, ends = zip(*(segment_under(x, level, parent) for x, parent in zip(sources, parents)))
    cursors = list(map(b.variable, starts))

    def remaining() -> list[Value]:
        return [cursor.get() < end for cursor, end in zip(cursors, ends)]

    with b.while_(lambda: reduce(Value.__or__, remaining())):
        heads = [
            b.select(remains, x.coordinate(level, b.select(remains, cursor.get(), 0)), _EXHAUSTED)
            for x, cursor, remains in zip(sources, cursors, remaining())
        ]
        least, spans = reduce(Value.min, heads), []
        for source, cursor, end, head in zip(sources, cursors, ends, heads):
            first, has_runs = cursor.get(), encoding.has_runs(level)
            cursor.set(source.run_end(level, first, end, least) if has_runs else first + head.eq(least).to_index())
            spans.append((first, cursor.get()))
        yield least, spans
