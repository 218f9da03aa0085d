"""The iterator over one level of one tensor. Every walk, merge and lookup is made of these."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sparsa.emit.scope import Place
from sparsa.emit.storage import Storage
from sparsa.emit.vector.lanes import Index
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value

type Span = tuple[Value, Value]
"""A range of positions. Those of one coordinate are one position or a run, or none where it is not stored."""


def root(b: Builder) -> Span:
    """The one parent of a tensor's first level."""
    return b.constant(0), b.constant(1)


def holds_entry(source: Storage, level: int, position: Value) -> Value:
    """Whether the position is not padding."""
    level_type = source.encoding.levels[level].type
    if level_type.lockstep == 1:
        return source.b.flag(True)
    mask = level_type.mask(source.words(level), position // level_type.lockstep)
    return (mask >> position % level_type.lockstep & 1).ne(0)


@dataclass(frozen=True)
class Cursor:
    """The positions of a level that are still to be walked."""

    storage: Storage
    level: int
    start: Value
    end: Value
    has_runs: bool
    """Consecutive positions with one coordinate are taken as one."""
    operand: int = 0
    """In a kernel, the number of the input."""
    origin: Value | None = None
    """On a full level, the position of coordinate 0."""

    @staticmethod
    def under(
        storage: Storage, level: int, parent: Span, joins_runs: bool = True, may_be_empty: bool = False
    ) -> Cursor:
        """The children of `parent`. With `may_be_empty`, an empty parent may lie anywhere."""
        b, encoding = storage.b, storage.encoding
        is_there = parent[0] < parent[1] if may_be_empty else b.flag(True)
        start, end = storage.segment(level, *(b.select(is_there, edge, 0) for edge in parent))
        origin = start if encoding.levels[level].type.full else None
        has_runs = joins_runs and encoding.has_runs(level)
        return Cursor(storage, level, start, b.select(is_there, end, start), has_runs, origin=origin)

    @property
    def is_sorted(self) -> bool:
        return self.level < self.storage.encoding.sorted_depth

    @property
    def length(self) -> Value:
        return self.end - self.start

    def coordinate(self, position: Value) -> Value:
        return self.storage.coordinate(self.level, position) if self.origin is None else position - self.origin

    def coordinate_if(self, position: Value, is_there: Value) -> Value:
        """As `coordinate`, but arbitrary unless the position `is_there`."""
        if self.origin is not None:
            return position - self.origin
        return self.storage.coordinate_if(self.level, position, is_there)

    def after(self, position: Value, coordinate: Value, is_there: Value) -> Value:
        """The position that follows `coordinate` if `is_there`, and else `position`."""
        if not self.has_runs:
            return position + is_there.to_index()
        return self.storage.run_end(self.level, position + is_there.to_index(), self.end, coordinate)

    def between(self, low: Value, high: Value) -> Cursor:
        """Skips the coordinates outside a range, unless the level is unordered or padded."""
        level_type = self.storage.encoding.levels[self.level].type
        if self.origin is not None:
            return replace(self, start=self.origin + low, end=self.origin + high)
        if not level_type.ordered or level_type.lockstep > 1:
            return self
        start = self.storage.seek(self.level, self.start, self.end, low)
        return replace(self, start=start, end=self.storage.seek(self.level, start, self.end, high))

    def find(self, coordinate: Value) -> tuple[Value, Value, Value | None]:
        """Bisects for a coordinate. Gives its position, whether it is there, and the end of its run if it has one."""
        position = self.storage.seek(self.level, self.start, self.end, coordinate)
        is_inside = position < self.end
        present = is_inside & self.coordinate_if(position, is_inside).eq(coordinate)
        run_end = self.storage.seek(self.level, position, self.end, coordinate + 1) if self.has_runs else None
        return position, present, run_end

    @contextmanager
    def runs(self) -> Iterator[tuple[Value, Span]]:
        """Loops over the coordinates of a level with runs, and gives each with its positions.

        while p < end: first, i = p, crd[p];  p = the end of the run of i;  body(i, first, p)
        """
        b = self.storage.b
        rest = b.variable(self.start)
        with b.while_(lambda: rest.get() < self.end):
            first, coordinate = rest.get(), self.coordinate(rest.get())
            rest.set(self.after(first, coordinate, b.flag(True)))
            yield coordinate, (first, rest.get())

    @contextmanager
    def spans(self, is_backward: bool = False) -> Iterator[Span]:
        """Loops over the positions, padding included, or over the runs if there are any."""
        b, start, end = self.storage.b, self.start, self.end
        if not self.has_runs:
            step = self.storage.encoding.levels[self.level].type.lockstep
            last = start + (end - start - 1) // step * step if is_backward else None
            with b.for_(start, end, step) as position:
                position = position if last is None else start + last - position
                yield position, position + 1
        elif not is_backward:
            with self.runs() as (_, span):
                yield span
        else:
            rest = b.variable(end)
            with b.while_(lambda: start < rest.get()):
                run_end, coordinate = rest.get(), self.coordinate(rest.get() - 1)

                def run_goes_on() -> Value:
                    return (rest.get() > start) & self.coordinate((rest.get() - 1).max(start)).eq(coordinate)

                with b.while_(run_goes_on, polls=False):
                    rest.set(rest.get() - 1)
                yield rest.get(), run_end

    def place(self, position: Index, present: Value, following: Value | None = None, is_valid: bool = True) -> Place:
        """Where a kernel's input stands once it has taken this position."""
        return Place(self.level + 1, position, present, following if self.has_runs else None, is_valid)
