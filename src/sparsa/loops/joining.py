"""Builds a sparse result in parallel: each task appends to its own buffers, and then all are joined."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

from sparsa.dialects.types import INDEX
from sparsa.dialects.value import Value
from sparsa.loops import estimates
from sparsa.loops.appender import Appender
from sparsa.loops.assembly import Assembly, Part
from sparsa.loops.coiteration import Window
from sparsa.loops.nest import Nest, Sink
from sparsa.loops.partition import Partition
from sparsa.loops.storage import Storage

OpenSink = Callable[[Nest, Appender], AbstractContextManager[Sink]]
"""Sets up what one task needs to feed its appender, and takes it down afterwards."""

_HEADROOM = 1.5
"""A task that is fast takes more than its share of the chunks."""


def build_by_appending(nest: Nest, open_sink: OpenSink) -> Storage:
    b, kernel = nest.b, nest.kernel
    assembly = Assembly(b, nest.encoding, nest.sizes, kernel.output.element, kernel.hints.narrow)
    roots = assembly.allocate(0, assembly.roots + 1)
    if nest.plan.threads is not None:
        return _Joiner(nest, assembly, roots).build(open_sink)
    b.fill(roots, 0)
    appender = Appender.starting(assembly, roots, estimates.result_entries(nest).float_to_index())
    with open_sink(nest, appender) as sink:
        nest.run(sink)
    return appender.finish()


class _Joiner:
    """A chunk's record has its task, and for each group its start, its length and its place in the result."""

    def __init__(self, nest: Nest, assembly: Assembly, roots: Value) -> None:
        self.nest, self.b, self.assembly, self.roots = nest, nest.b, assembly, roots
        self.partition = Partition(nest)
        self.parts = [part for group in assembly.groups for part in group.parts]
        self.pieces = {
            part.field: self.b.alloc(assembly.types[part.field], self.partition.tasks) for part in self.parts
        }
        self.stride = 1 + 3 * len(assembly.groups)
        self.records = self.b.alloc(INDEX, self.partition.chunk_count * self.stride)

    def build(self, open_sink: OpenSink) -> Storage:
        b, partition = self.b, self.partition
        self._append(open_sink)
        counts = self._place_chunks()
        is_alone, buffers = partition.tasks.eq(1), {0: self.roots}
        for group, count in zip(self.assembly.groups, counts):
            self.assembly.check_count(group, count)
            for part in group.parts:
                buffers[part.field] = self._target(part, count, is_alone)
        with b.parallel(partition.tasks) as task:
            sources = {field: b.select(is_alone, buffers[field], pieces[task]) for field, pieces in self.pieces.items()}
            with b.for_(0, partition.chunk_count) as chunk, b.when(self.records[chunk * self.stride].eq(task)):
                self._move(chunk, sources, buffers, is_alone)
            with b.when(~is_alone):
                b.dealloc(*sources.values())
        b.dealloc(self.records, *self.pieces.values())
        partition.release()
        return self.assembly.finish([buffers[field] for field in sorted(buffers)], counts)

    def _slot(self, chunk: Value, group: int) -> Value:
        return chunk * self.stride + (1 + 3 * group)

    def _root_parents(self, window: Window | None) -> tuple[Value, Value]:
        """The first of a chunk's parents in the leading dense levels, and their number."""
        start, end = self.partition.slab(window)
        each = self.assembly.size_of(range(1, self.assembly.groups[0].levels.start))
        return start * each, (end - start) * each

    def _append(self, open_sink: OpenSink) -> None:
        b, partition = self.b, self.partition
        entries = estimates.result_entries(self.nest)
        expected = entries.min(entries * _HEADROOM / partition.tasks.to_float()).float_to_index()
        with partition.each_task() as task:
            appender = Appender.starting(self.assembly, self.roots, expected)
            with open_sink(self.nest, appender) as sink, partition.each_chunk(task) as chunk:
                if self.assembly.groups[0].dense_above:
                    first, count = self._root_parents(chunk.window)
                    b.fill(b.window(self.roots, first + 1, count), 0)
                starts = [count.get() for count in appender.counts]
                self.nest.run(sink, chunk.window)
                self.records[chunk.number * self.stride] = task
                for group, (start, count) in enumerate(zip(starts, appender.counts)):
                    slot = self._slot(chunk.number, group)
                    self.records[slot], self.records[slot + 1] = start, count.get() - start
            for field, pieces in self.pieces.items():
                pieces[task] = appender.buffers[field]

    def _place_chunks(self) -> list[Value]:
        """Gives each group's total count."""
        totals = [self.b.variable(0) for _ in self.assembly.groups]
        with self.b.for_(0, self.partition.chunk_count) as chunk:
            for group, total in enumerate(totals):
                slot = self._slot(chunk, group)
                self.records[slot + 2] = total.get()
                total.add(self.records[slot + 1])
        return [total.get() for total in totals]

    def _target(self, part: Part, count: Value, is_alone: Value) -> Value:
        """A lone task's buffer becomes the result."""
        b, length = self.b, part.length(count)
        target = b.variable(self.pieces[part.field][0])
        b.branch(
            is_alone,
            lambda: target.set(b.realloc(target.get(), length)),
            lambda: target.set(self.assembly.allocate(part.field, length)),
        )
        return target.get()

    def _move(self, chunk: Value, sources: dict[int, Value], targets: dict[int, Value], is_alone: Value) -> None:
        b, groups = self.b, self.assembly.groups
        spans = [[self.records[self._slot(chunk, group) + word] for word in range(3)] for group in range(len(groups))]
        if groups[0].dense_above:
            first, count = self._root_parents(self.partition.window(chunk))
            self.assembly.seal(self.roots, first, count, spans[0][0], self.roots, first, spans[0][2])
        for number, group in enumerate(groups):
            for part in group.parts:
                source, target = sources[part.field], targets[part.field]
                start, length, base = (word * part.each for word in spans[number])
                if part.is_positions:
                    child_start, _, child_base = spans[number + 1]
                    self.assembly.seal(source, start, length, child_start, target, base, child_base)
                else:
                    with b.when(~is_alone):
                        b.copy(b.window(source, start, length), b.window(target, base, length))
