"""Builds a sparse result in parallel: each task appends to its own buffers, and then all are joined.

The first task takes the first chunks, so its buffers can become the result's and its entries need not move.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager

from sparsa.emit import estimates
from sparsa.emit.nest import Nest, Sink
from sparsa.emit.parallel.partition import Partition
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.sinks.assembly import GrowingBuffer
from sparsa.emit.sinks.expand import Workspace
from sparsa.emit.storage import Storage
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value
from sparsa.kernel.plan import Method

type OpenSink = Callable[[Nest, Appender], AbstractContextManager[Sink]]
"""Sets up what one task needs to feed its appender, and takes it down afterwards."""


def build_by_appending(nest: Nest, open_sink: OpenSink) -> Storage:
    if nest.plan.threads is not None and nest.plan.output.ordered_depth:
        return _Joiner(nest).build(open_sink)

    def feed(appender: Appender) -> None:
        with open_sink(nest, appender) as sink:
            nest.run(sink)

    return build_by_one_appender(nest, feed)


def build_by_one_appender(nest: Nest, feed: Callable[[Appender], None]) -> Storage:
    assembly = nest.assembly()
    roots = assembly.allocate(0, assembly.roots + 1)
    nest.b.fill(roots, 0)
    appender = Appender.starting(assembly, roots, estimates.result_entries(nest).float_to_index())
    feed(appender)
    return appender.finish()


class _Joiner:
    """A chunk's record has its task, and for each group its start, its length and its place in the result."""

    def __init__(self, nest: Nest) -> None:
        self.nest, self.b = nest, nest.b
        self.assembly = assembly = nest.assembly()
        self.roots = assembly.allocate(0, assembly.roots + 1)
        self.partition = Partition(nest, Workspace(nest).size if nest.plan.output.method is Method.EXPAND else None)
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
        buffers, are_kept = {0: self.roots}, {}
        for group, count in zip(self.assembly.groups, counts):
            self.assembly.check_count(group, count)
            for part in group.parts:
                buffers[part.field], are_kept[part.field] = self._target(part, count)
        with b.parallel(partition.tasks) as task, b.for_(task, partition.chunk_count, partition.tasks) as chunk:
            self._move(chunk, buffers, are_kept)
        for field, pieces in self.pieces.items():
            with b.bookkeeping(), b.for_(are_kept[field].to_index(), partition.tasks) as task:
                b.dealloc(pieces[task])
        b.dealloc(self.records, *self.pieces.values())
        partition.release()
        return self.assembly.finish([buffers[field] for field in sorted(buffers)], counts)

    def _slot(self, chunk: Value, group: int) -> Value:
        return chunk * self.stride + (1 + 3 * group)

    def _append(self, open_sink: OpenSink) -> None:
        b, partition = self.b, self.partition
        entries = estimates.result_entries(self.nest)
        share = entries.min(entries * self.nest.plan.tuning.task_headroom / partition.tasks.to_float())
        with partition.each_task() as task:
            expected = b.select(task.eq(0), entries, share).float_to_index()
            appender = Appender.starting(self.assembly, self.roots, expected)
            with open_sink(self.nest, appender) as sink, partition.each_chunk_from_the_ends(task) as chunk:
                if self.assembly.groups[0].dense_above:
                    first, count = self.assembly.parents_under(*partition.slab(chunk.window))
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
        with self.b.bookkeeping(), self.b.for_(0, self.partition.chunk_count) as chunk:
            for group, total in enumerate(totals):
                slot = self._slot(chunk, group)
                self.records[slot + 2] = total.get()
                total.add(self.records[slot + 1])
        return [total.get() for total in totals]

    def _target(self, part: GrowingBuffer, count: Value) -> tuple[Value, Value]:
        """The result's buffer, and whether that is the first task's. It is, unless it would be copied by one thread."""
        b, length, pieces = self.b, part.length(count), self.pieces[part.field]
        target = b.variable(pieces[0])
        is_kept = self.partition.tasks.eq(1) | (target.get().length - length).within(length)
        b.branch(
            is_kept,
            lambda: target.set(b.realloc(target.get(), length)),
            lambda: target.set(self.assembly.allocate(part.field, length)),
        )
        pieces[0] = b.select(is_kept, target.get(), pieces[0])
        return target.get(), is_kept

    def _move(self, chunk: Value, targets: dict[int, Value], are_kept: dict[int, Value]) -> None:
        b, groups, task = self.b, self.assembly.groups, self.records[chunk * self.stride]
        spans = [[self.records[self._slot(chunk, group) + word] for word in range(3)] for group in range(len(groups))]
        if groups[0].dense_above:
            first, count = self.assembly.parents_under(*self.partition.slab(self.partition.window(chunk)))
            self.assembly.seal(self.roots, first, count, spans[0][0], self.roots, first, spans[0][2])
        for number, group in enumerate(groups):
            for part in group.parts:
                source, target = self.pieces[part.field][task], targets[part.field]
                start, length, base = (word * part.each for word in spans[number])
                if part.is_positions:
                    child_start, _, child_base = spans[number + 1]
                    self.assembly.seal(source, start, length, child_start, target, base, child_base)
                else:
                    with b.when(task.ne(0) | ~are_kept[part.field]):
                        b.copy(b.window(source, start, length), b.window(target, base, length))
