"""Appends entries to a sparse tensor in the order of its levels: the one write protocol."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from sparsa.emit.sinks.assembly import Assembly, Group
from sparsa.emit.storage import Storage, linearize
from sparsa.ir.value import Value, ValueLike

type Push = Callable[[Sequence[Value], Value, Value], None]
"""Takes an entry's level coordinates, its value, and whether it replaces the entry before it."""


class Appender:
    """Holds the growing buffers in variables. `state` has those, then each group's count and capacity."""

    def __init__(self, assembly: Assembly, state: Sequence[Value]) -> None:
        self.assembly, self.b, self.groups = assembly, assembly.b, assembly.groups
        self.variables = [self.b.variable(value) for value in state]
        fields, groups = len(assembly.types), len(self.groups)
        self._buffers = self.variables[:fields]
        self.counts = self.variables[fields : fields + groups]
        self._capacities = self.variables[fields + groups :]

    @classmethod
    def starting(cls, assembly: Assembly, root_positions: Value, expected: ValueLike) -> Appender:
        """With room for `expected` values. Whoever owns `root_positions` clears them."""
        b, last = assembly.b, assembly.groups[-1]
        entries = b.operand(expected) // last.parts[-1].each.max(1) + 1
        buffers, capacities = {assembly.groups[0].positions: root_positions}, []
        for group in assembly.groups:
            capacities.append(entries if group is last else (entries >> 3) // group.parts[-1].each.max(1))
            buffers |= {part.field: assembly.allocate(part.field, part.length(capacities[-1])) for part in group.parts}
        counts = [b.constant(0)] * len(capacities)
        return cls(assembly, [*(buffers[field] for field in sorted(buffers)), *counts, *capacities])

    @property
    def buffers(self) -> list[Value]:
        return [buffer.get() for buffer in self._buffers]

    @property
    def values(self) -> Value:
        return self._buffers[-1].get()

    def reserve(self, number: int, more: ValueLike) -> None:
        """Makes room for `more` entries in a group."""
        capacity, needed = self._capacities[number], self.counts[number].get() + more
        with self.b.when(needed > capacity.get(), is_rare=True):
            capacity.set(needed.max(capacity.get() * 2))
            for part in self.groups[number].parts:
                buffer = self._buffers[part.field]
                buffer.set(self.b.realloc(buffer.get(), part.length(capacity.get())))

    def write(self, number: int, coordinates: Sequence[Value], is_kept: Value) -> None:
        """Writes a group's next entry into reserved room, and counts it if `is_kept`."""
        count, buffers = self.counts[number], self.buffers
        for level in self.groups[number].levels:
            self.assembly.write_coordinate(buffers, level, count.get(), coordinates[level], is_kept)
        count.add(is_kept)

    def clear_under_next(self, number: int) -> None:
        part = self.groups[number].parts[-1]
        start, buffer = self.counts[number].get() * part.each + int(part.is_positions), self._buffers[part.field].get()
        if part.each.constant == 1:
            buffer[start] = 0
        else:
            self.b.fill(self.b.window(buffer, start, part.each), 0)

    @contextmanager
    def fiber(self, coordinates: Sequence[Value], bound: Value) -> Iterator[None]:
        """Lets the body `write` up to `bound` entries of the last group, under these coordinates.

        The levels above get their entries afterwards, and only if something was written.
        """
        last = len(self.groups) - 1
        self.reserve(last, bound + 1)
        before = self.counts[last].get()
        yield
        with self.b.when(self.counts[last].get() > before if last else self.b.flag(True)):
            self._end_segment(last, self._parent(last, coordinates))

    def insert(self, coordinates: Sequence[Value]) -> Value:
        """The position of the value at these coordinates, which must not precede the last ones."""
        return self._under(self.assembly.block, coordinates, self._entry(len(self.groups) - 1, coordinates))

    @contextmanager
    def entries(self, known: Sequence[Value], bound: Value) -> Iterator[Push]:
        """For up to `bound` entries whose leading coordinates are `known`."""
        last = len(self.groups) - 1

        def write(coordinates: Sequence[Value], value: Value, replaces: Value) -> None:
            self.counts[last].set(self.counts[last].get() - replaces.to_index())
            self.values[self.counts[last].get()] = value
            self.write(last, coordinates, self.b.flag(True))

        def insert(coordinates: Sequence[Value], value: Value, replaces: Value) -> None:
            position = self.insert(coordinates)
            self.values[position] = value

        if self.assembly.block or len(known) < self.groups[last].levels.start:
            yield insert
        else:
            with self.fiber(known, bound):
                yield write

    def _under(self, levels: range, coordinates: Sequence[Value], entry: Value) -> Value:
        span = slice(levels.start, levels.stop)
        position = linearize(coordinates[span], self.assembly.level_sizes[span], entry)
        assert isinstance(position, Value)
        return position

    def _parent(self, number: int, coordinates: Sequence[Value]) -> Value:
        above = self._entry(number - 1, coordinates) if number else self.b.constant(0)
        return self._under(self.groups[number].dense_above, coordinates, above)

    def _entry(self, number: int, coordinates: Sequence[Value]) -> Value:
        """The group's entry for these coordinates: its last one, or else a new one."""
        b, group, count = self.b, self.groups[number], self.counts[number]
        parent, is_last = self._parent(number, coordinates), b.variable(b.flag(False))
        with b.when(self._has_children(group, parent, count.get())):
            view = Storage(self.assembly.written, self.assembly.sizes, tuple(self.buffers))
            matches = (view.coordinate(level, count.get() - 1).eq(coordinates[level]) for level in group.levels)
            is_last.set(reduce(Value.__and__, matches))
        with b.when(~is_last.get()):
            self.reserve(number, 1)
            self.clear_under_next(number)
            self.write(number, coordinates, b.flag(True))
            self._end_segment(number, parent)
        return count.get() - 1

    def _has_children(self, group: Group, parent: Value, count: Value) -> Value:
        if group.levels.start == 0:
            return count > 0
        return (count > 0) & self._buffers[group.positions].get()[parent + 1].to_index().eq(count)

    def _end_segment(self, number: int, parent: Value) -> None:
        # The one segment of a first level is shared by all threads, and written at the end.
        if self.groups[number].levels.start:
            positions = self._buffers[self.groups[number].positions].get()
            positions[parent + 1] = self.counts[number].get().from_index(positions.element_type)

    def finish(self) -> Storage:
        """The tensor, if this appender wrote all of it."""
        b, assembly, buffers = self.b, self.assembly, self.buffers
        counts, parents, zero = [count.get() for count in self.counts], assembly.roots, b.constant(0)
        for group, count in zip(self.groups, counts):
            assembly.check_count(group, count)
            for part in group.parts:
                buffers[part.field] = b.realloc(buffers[part.field], part.length(count))
            if group.levels.start:
                positions = buffers[group.positions]
                assembly.seal(positions, zero, parents, zero, positions, zero, zero)
            parents = count * group.parts[-1].each
        return assembly.finish(buffers, counts)
