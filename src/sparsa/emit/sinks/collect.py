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


@contextmanager
def open_collect(nest: Nest, appender: Appender) -> Iterator[Sink]:
    sink = Collect(nest, appender)
    yield sink
    sink.entries.release()
