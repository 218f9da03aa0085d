"""Walks chosen parts of one tensor in storage order, and writes their entries somewhere else.

A walk costs what it visits: a range of a sparse level is found by bisection. Levels must be sorted
and without blocks, and entries must reach the `Writer` in the order of its levels.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from xdsl.ir import Attribute

from sparsa.dialects.builder import Builder
from sparsa.dialects.value import Value
from sparsa.errors import CoordinateError
from sparsa.formats.encoding import Encoding
from sparsa.formats.selectors import Selector
from sparsa.loops.appender import Appender
from sparsa.loops.assembly import Assembly
from sparsa.loops.estimates import MOST_RESERVED
from sparsa.loops.storage import Storage, checked_product, linearize

Coordinates = Mapping[int, Value]
"""By dimension. Partway through a walk, some are missing."""
Span = tuple[Value, Value]
"""One position, or a run of them that share a coordinate."""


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


def wrapped(index: Value, size: Value) -> Value:
    """Negative indices count from the end."""
    b, index = index.b, index.to_index()
    index = b.select(index < 0, index + size, index)
    b.require(index.within(size), CoordinateError, "an index is out of bounds")
    return index


class Writer:
    def __init__(
        self,
        b: Builder,
        encoding: Encoding,
        sizes: Sequence[Value],
        element: Attribute,
        expected: Value,
        is_narrow: bool,
    ) -> None:
        """`expected` is a guess at the number of entries, as f64."""
        self.b, self.encoding, self.sizes = b, encoding, tuple(sizes)
        self.appender: Appender | None = None
        if encoding.is_dense:
            self.values = b.alloc(element, checked_product(b, self.sizes))
            return
        assembly = Assembly(b, encoding, sizes, element, is_narrow)
        roots = assembly.allocate(0, assembly.roots + 1)
        b.fill(roots, 0)
        self.appender = Appender.starting(assembly, roots, expected.min(MOST_RESERVED).float_to_index())

    def _levels(self, coordinates: Coordinates) -> list[Value]:
        """The coordinates of as many leading levels as are known."""
        known = []
        for level in self.encoding.levels:
            if level.dim not in coordinates:
                break
            known.append(coordinates[level.dim])
        return known

    @contextmanager
    def entries(self, known: Coordinates, bound: Value) -> Iterator[Callable[[Coordinates, Value], None]]:
        """For up to `bound` entries that share the coordinates `known`."""
        if self.appender is None:
            sizes = [self.sizes[level.dim] for level in self.encoding.levels]
            yield lambda at, x: self.values.__setitem__(linearize(self._levels(at), sizes, self.b.constant(0)), x)  # pyright: ignore
            return
        with self.appender.entries(self._levels(known), bound) as push:
            yield lambda at, x: push(self._levels(at), x, self.b.flag(False))

    def finish(self) -> Storage:
        return Storage(self.encoding, self.sizes, (self.values,)) if self.appender is None else self.appender.finish()


def search(source: Storage, level: int, parent: Span, coordinate: Value) -> Span:
    """Where a coordinate is stored under `parent`. The span is empty if it is not, or if `parent` is."""
    b = source.b
    if source.encoding.levels[level].type.full:
        position = parent[0] * source.level_size(level) + coordinate
        return position, position + (parent[1] - parent[0])
    is_there = parent[0] < parent[1]
    start, end = source.segment(level, *(b.select(is_there, edge, 0) for edge in parent))
    first = source.seek(level, start, b.select(is_there, end, start), coordinate)
    end = b.select(is_there, end, first)
    if source.encoding.has_runs(level):
        return first, source.seek(level, first, end, coordinate + 1)
    is_inside = first < end
    return first, first + (
        is_inside & source.coordinate(level, b.select(is_inside, first, 0)).eq(coordinate)
    ).to_index()


class Walk:
    """`relocate` takes the numbers of an entry among the chosen coordinates, and gives its place in the result."""

    def __init__(
        self, source: Storage, choices: Sequence[Choice], relocate: Callable[[Coordinates], Coordinates], writer: Writer
    ) -> None:
        self.b, self.source, self.choices, self.relocate, self.writer = source.b, source, choices, relocate, writer

    def run(self, level: int = 0, parent: Value | None = None, known: Coordinates | None = None) -> None:
        """Walks all that lies under one position of the level above."""
        parent = self.b.constant(0) if parent is None else parent
        self._descend(level, (parent, parent + 1), known or {})

    def _descend(self, level: int, parent: Span, known: Coordinates) -> None:
        source, levels = self.source, self.source.encoding.levels
        if not levels:
            with self.writer.entries({}, self.b.constant(1)) as push:
                push(self.relocate({}), source.values[0])
            return
        dim = levels[level].dim
        bound, loop = self._loop(level, parent, self.choices[dim])
        if level + 1 < len(levels):
            loop(lambda number, span: self._descend(level + 1, span, {**known, dim: number}))
            return
        with self.writer.entries(self.relocate(known), bound) as push:
            loop(lambda number, span: push(self.relocate({**known, dim: number}), source.values[span[0]]))

    def _loop(self, level: int, parent: Span, choice: Choice) -> tuple[Value, Callable[[Callable], None]]:
        """A bound on the visits, and what makes them."""
        b, source = self.b, self.source
        is_full = source.encoding.levels[level].type.full

        def by_number(visit: Callable[[Value, Span], None]) -> None:
            with b.for_(0, choice.length) as number:
                coordinate = choice.start + choice.step * number
                if choice.listed is not None:
                    coordinate = wrapped(choice.listed[number], source.level_size(level))
                first, end = search(source, level, parent, coordinate)
                with b.when(b.flag(True) if is_full else first < end):
                    visit(number, (first, first + 1 if is_full else end))

        if is_full or choice.selector in (Selector.LIST, Selector.POINT):
            return choice.length, by_number
        start, end = source.segment(level, *parent)
        is_backward = choice.selector is Selector.BACKWARD
        if choice.selector is not Selector.WHOLE:
            last = choice.start + choice.step * (choice.length - 1)
            lowest, highest = (last, choice.start) if is_backward else (choice.start, last)
            start = source.seek(level, start, end, lowest)
            end = source.seek(level, start, end, highest + 1)

        def by_position(visit: Callable[[Value, Span], None]) -> None:
            with self._spans(level, start, end, is_backward) as span:
                coordinate = source.coordinate(level, span[0])
                distance = choice.start - coordinate if is_backward else coordinate - choice.start
                stride = -choice.step if is_backward else choice.step
                number = distance // stride
                with b.when(b.flag(True) if stride.constant == 1 else (number * stride).eq(distance)):
                    visit(number, span)

        return end - start, by_position

    @contextmanager
    def _spans(self, level: int, start: Value, end: Value, is_backward: bool) -> Iterator[Span]:
        b, source = self.b, self.source
        if not source.encoding.has_runs(level):
            with b.for_(start, end) as position:
                position = start + end - 1 - position if is_backward else position
                yield position, position + 1
            return
        low, high = b.variable(start), b.variable(end)
        with b.while_(lambda: low.get() < high.get()):
            first, last = low.get(), high.get()
            if is_backward:
                high.set(source.seek(level, first, last, source.coordinate(level, last - 1)))
                yield high.get(), last
            else:
                low.set(source.run_end(level, first, last, source.coordinate(level, first)))
                yield first, low.get()
