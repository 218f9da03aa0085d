"""A workspace whose size follows its entries: they are listed, sorted, and merged where they coincide.

for i:
    for k, j:  list[n] = (j, term);  n += present
    for j, total in merged(sorted(list)):  append(i, j, total)
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sparsa.emit.nest import Compute, Nest, Sink
from sparsa.emit.scope import Scope
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.sinks.entry_list import EntryList
from sparsa.emit.sinks.store import store_in_block
from sparsa.ir.value import Value


class Collect(Sink):
    def __init__(self, nest: Nest, appender: Appender) -> None:
        self.nest, self.appender, self.output = nest, appender, nest.plan.output
        self.entries = EntryList(nest, len(nest.level_sizes) - self.output.ordered_levels)
        self.count = nest.b.variable(0)

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        if depth == self.output.ordered_depth:
            self.count.set(0)
        if depth == self.output.cell_depth - 1 >= self.output.ordered_depth:
            self.entries.reserve(self.count.get() + bound() + 1)
        yield self
        if depth == self.output.ordered_depth:
            known, count = self.nest.coordinates(scope, slice(self.output.ordered_levels)), self.count.get()
            with self.appender.entries(known, count) as push:
                self.entries.drain(count, lambda rest, *entry: push([*known, *rest], *entry))

    def update(self, scope: Scope, compute: Compute) -> None:
        value, present = compute(self.entries.blank)
        self.entries.put(self.count.get(), self.nest.coordinates(scope, slice(self.output.ordered_levels, None)), value)
        self.count.add(present)


class CollectBlocks(Sink):
    """The same for entries that are dense blocks, each of which the loops inside fill in place.

    for i:
        for k, j:  list[n] = (j, zeros);  for cell: list[n][cell] += term;  n += any present
        for j, block in sorted(list):  result[i, j] += block
    """

    def __init__(self, nest: Nest, appender: Appender) -> None:
        self.nest, self.appender, self.output = nest, appender, nest.plan.output
        block = appender.assembly.block
        self.listed, self.block = slice(self.output.ordered_levels, block.start), slice(block.start, None)
        self.entries = EntryList(nest, block.start - self.output.ordered_levels, appender.assembly.size_of(block))
        self.count = nest.b.variable(0)

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        nest, b, entries = self.nest, self.nest.b, self.entries
        if depth == self.output.block_depth:
            entry = self.count.get()
            entries.reserve(entry + 1)
            entries.place(entry, nest.coordinates(scope, self.listed))
            b.fill(b.window(entries.values, entry * entries.cells, entries.cells), 0)
            store, has_any = store_in_block(nest, entries.values, entry, self.block)
            yield store
            self.count.add(has_any.get())
        elif depth == self.output.ordered_depth:
            self.count.set(0)
            yield self
            self._drain(nest.coordinates(scope, slice(self.output.ordered_levels)))
        else:
            yield self

    def _drain(self, known: list[Value]) -> None:
        b, entries, cells = self.nest.b, self.entries, self.entries.cells
        corner = [b.constant(0)] * self.output.block_levels
        with entries.in_order(self.count.get()) as (entry, coordinates, repeats):
            first = self.appender.insert([*known, *coordinates, *corner])
            source, target = (
                b.window(entries.values, entry * cells, cells),
                b.window(self.appender.values, first, cells),
            )

            def merge() -> None:
                with b.for_(0, cells, polls=False) as cell:
                    target[cell] = self.nest.evaluator.merge(target[cell], source[cell])

            b.branch(repeats, merge, lambda: b.copy(source, target))


@contextmanager
def open_collect(nest: Nest, appender: Appender) -> Iterator[Sink]:
    sink = (CollectBlocks if nest.plan.output.block_depth else Collect)(nest, appender)
    yield sink
    sink.entries.release()
