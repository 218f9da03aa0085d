"""Cuts the outermost loop into chunks of equal weight, and hands them to threads.

The chunks depend on the operands and the thread count alone, never on timing.

    parallel task:  while (chunk = claim(task)) >= 0:  for i in edges[chunk]..edges[chunk + 1]:  ...
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from sparsa.emit import estimates
from sparsa.emit.iterate.coiteration import Window
from sparsa.emit.nest import Nest
from sparsa.emit.storage import Storage, bisect
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value, ValueLike
from sparsa.kernel.presence import holds_without
from sparsa.native.pool import CURSOR_STRIDE


class Chunk(NamedTuple):
    number: Value
    window: Window | None


class Partition:
    """`private_size` is the length of what each thread must have for itself, if the plan says so."""

    def __init__(self, nest: Nest, private_size: Value | None = None) -> None:
        self.nest, self.b, self.threads = nest, nest.b, nest.plan.threads
        self.tasks = self.share = self.chunk_count = self.b.constant(1)
        self.most_tasks = self.tasks
        """How many tasks the work is worth where they need nothing private."""
        if self.threads is None:
            return
        b, threads, tuning, work = self.b, self.threads, nest.plan.tuning, estimates.work(nest, self.threads.point_cost)
        tasks, available = work * (1 / threads.grain), b.call("sparsa.core.thread_count", (), [INDEX])[0]
        self.most_tasks = tasks.float_to_index().min(available).max(1)
        if threads.work_per_private_entry and private_size is not None:
            tasks = tasks.min(work / (private_size.to_float() * threads.work_per_private_entry) + 1.0)
        if threads.is_private and private_size is not None:
            # Private results that are tiny can be many, which evens out the threads' loads.
            is_tiny = (private_size <= tuning.most_chunks) & (available > 1)
            available = b.select(is_tiny, available * tuning.most_chunks, available)
        self.tasks = tasks.float_to_index().min(available).max(1)
        each = work / self.tasks.to_float()
        balanced = (each * (1 / threads.chunk_work)).min(float(tuning.most_chunks)).float_to_index()
        polled = (each * (1 / tuning.longest_chunk)).min(tuning.most_polled_chunks).float_to_index()
        self.share = b.select(self.tasks > 1, balanced, 1).max(polled).max(1)
        self.chunk_count = self.tasks * self.share
        self._cursor_words = self.tasks * CURSOR_STRIDE
        self._table = b.alloc(INDEX, self._cursor_words + self.chunk_count + 1)
        with b.bookkeeping():
            self._cut()

    def _cut(self) -> None:
        b, nest, variable = self.b, self.nest, self.nest.plan.order[0]
        weighed = [
            (operand, storage)
            for operand, storage in enumerate(nest.inputs)
            if not storage.encoding.is_dense and nest.plan.space.levels[operand][0].bare == variable
        ]
        extent = nest.binder.extents[variable]
        if weighed and not weighed[0][1].encoding.sorted_depth:
            start, end = weighed[0][1].segment(0, b.constant(0), b.constant(1))
            extent, weighed = end - start, []
        walked = {operand for operand, storage in weighed if not storage.encoding.levels[0].type.full}
        is_dense_loop = not walked or holds_without(nest.kernel.body.presence, walked, len(nest.inputs))

        def weight(coordinate: Value) -> Value:
            entries = [_entries_before(storage, coordinate) for _, storage in weighed]
            return sum(entries, coordinate if is_dense_loop else b.constant(0))

        self._table[self._cursor_words], self._table[self._cursor_words + self.chunk_count] = 0, extent
        with b.when(self.chunk_count > 1):
            total = weight(extent)
            whole, rest = total // self.chunk_count, total % self.chunk_count
            with b.for_(1, self.chunk_count) as number:
                wanted = whole * number + number.min(rest)
                edge = bisect(b.constant(0), extent, lambda x: weight(x) < wanted) if weighed else wanted
                vectors = nest.plan.vectors
                alignment = vectors.lanes if vectors is not None and vectors.is_lockstep else 1
                self._table[self._cursor_words + number] = edge & -alignment

    def window(self, chunk: Value) -> Window | None:
        if self.threads is None:
            return None
        return self._table[self._cursor_words + chunk], self._table[self._cursor_words + chunk + 1]

    @contextmanager
    def each_task(self) -> Iterator[Value]:
        """Runs the body once a task, in parallel. Between them, the tasks can take each chunk once."""
        if self.threads is not None:
            with self.b.bookkeeping(), self.b.for_(0, self.tasks) as task:
                self._table[task * CURSOR_STRIDE] = 0
        with self.b.parallel(self.tasks) as task:
            yield task

    def each_chunk(self, task: Value) -> AbstractContextManager[Chunk]:
        victims = 1 if self.threads is None or self.threads.is_private else self.tasks
        return self._each(lambda: self._claim(task, self.tasks, self.share, victims))

    def each_chunk_from_the_ends(self, task: Value) -> AbstractContextManager[Chunk]:
        """The first task takes chunks from the start, and the others from the end, until they meet."""
        b, count, front = self.b, self.chunk_count, self.b.variable(0)

        def claim() -> Value:
            chunk = b.variable(self._claim(0, 1, count, 1))
            with b.when(chunk.get() >= 0):
                b.branch(
                    task.eq(0),
                    lambda: chunk.set(front.get()),
                    lambda: chunk.set(count * 2 - 1 - self._claim(1, 2, count, 1)),
                )
            front.add(1)
            return chunk.get()

        return self._each(claim)

    def _claim(self, *arguments: ValueLike) -> Value:
        return self.b.call("sparsa.core.claim", (self._table, *arguments), [INDEX])[0]

    @contextmanager
    def _each(self, claim: Callable[[], Value]) -> Iterator[Chunk]:
        b = self.b
        if self.threads is None:
            yield Chunk(b.constant(0), None)
            return
        chunk = b.variable(claim())
        with b.while_(lambda: chunk.get() >= 0, polls=False):
            yield Chunk(chunk.get(), self.window(chunk.get()))
            chunk.set(claim())

    def slab(self, window: Window | None) -> Window:
        """The coordinates of the result's first level that a chunk writes."""
        size, scale = self.nest.level_sizes[0], self.nest.plan.output.slab
        if window is None or scale is None:
            return self.b.constant(0), size
        return window if scale == 1 else ((window[0] * scale).min(size), (window[1] * scale).min(size))

    def parts_for(self, count: Value) -> Value:
        """How many threads a range of cheap steps is worth."""
        return self.tasks if self.threads is None else (count // int(self.threads.grain)).min(self.most_tasks).max(1)

    def release(self) -> None:
        if self.threads is not None:
            self.b.dealloc(self._table)


def _entries_before(storage: Storage, coordinate: Value) -> Value:
    b = storage.b
    if storage.encoding.levels[0].type.full:
        return storage.first_leaf(0, coordinate)
    start, end = storage.segment(0, b.constant(0), b.constant(1))
    return storage.first_leaf(0, storage.seek(0, start, end, coordinate)) - storage.first_leaf(0, start)
