"""Sparse results whose entries arrive in order.

for i:  reserve(bound of the next loop)
    for j:  crd[n], values[n] = j, value;  n += present
    pos[i + 1] = n
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sparsa.emit.nest import Compute, Nest, Sink
from sparsa.emit.scope import Scope
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.sinks.store import store_in_block
from sparsa.ir.value import Value


@dataclass(frozen=True)
class Append(Sink):
    """Writes each entry, or block of entries, into the next free place, and keeps it if it has a value."""

    nest: Nest
    appender: Appender
    fresh: Value

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        appender, entry_depth = self.appender, self.nest.plan.output.ordered_depth
        if depth == entry_depth - 1:
            above = self.nest.coordinates(scope, slice(appender.groups[-1].levels.start))
            with appender.fiber(above, bound()):
                yield self
        elif depth == entry_depth and appender.assembly.block:
            with self._block(scope) as store:
                yield store
        else:
            yield self

    @contextmanager
    def _block(self, scope: Scope) -> Iterator[Sink]:
        nest, appender, output = self.nest, self.appender, self.nest.plan.output
        last, block = len(appender.groups) - 1, slice(appender.assembly.block.start, None)
        store, has_any = store_in_block(nest, appender.values, appender.counts[last].get(), block)
        if not output.covers:
            appender.clear_under_next(last)
        yield replace(store, start=self.fresh, blank=nest.b.constant(0, self.fresh.type)) if output.is_once else store
        appender.write(last, nest.coordinates(scope, slice(block.start)), has_any.get())

    def update(self, scope: Scope, compute: Compute) -> None:
        appender, last = self.appender, len(self.appender.groups) - 1
        value, present = compute(self.fresh)
        appender.values[appender.counts[last].get()] = value
        appender.write(last, self.nest.coordinates(scope), present)


@contextmanager
def open_append(nest: Nest, appender: Appender) -> Iterator[Sink]:
    yield Append(nest, appender, nest.evaluator.fresh())
