"""Access-pattern expansion: entries that arrive out of order meet in a dense workspace.

The workspace spans the levels that the loops do not deliver in order.

    for i:
        for k, j:  values[j] += term;  if not filled[j]: filled[j] = 1; added[n++] = j
        for j in sorted(added):  append(i, j, values[j]);  values[j] = filled[j] = 0
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sparsa.emit.evaluation import Term
from sparsa.emit.nest import Compute, Nest, Sink
from sparsa.emit.parallel.partition import Partition
from sparsa.emit.scope import Scope
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.sinks.workspace import Expansion, Touch
from sparsa.emit.storage import checked_product, linearize
from sparsa.ir.types import I8, INDEX, memref
from sparsa.ir.value import Value


class Workspace:
    """How an expansion maps to the result's levels: those from `indexed` make its index, and the rest a block."""

    def __init__(self, nest: Nest) -> None:
        output, count = nest.plan.output, len(nest.level_sizes)
        self.nest, self.indexed = nest, slice(output.ordered_levels, count - output.block_levels)
        self.block = slice(self.indexed.stop, count)
        self.size, self.cells = (checked_product(nest.b, nest.level_sizes[x]) for x in (self.indexed, self.block))
        keys, groups, top = (((self.size >> shift) + 64) & -64 for shift in (0, 6, 12))
        self._tiers = keys, keys + groups, keys + groups + top
        """Where the marks of `sparsa.marks.order` start and end."""

    def open(self) -> Expansion:
        return Expansion.empty(self.nest.evaluator.fresh(), self.size, self._tiers[-1], self.cells)

    def touch_of(self, scope: Scope, compute: Compute) -> Touch:
        nest = self.nest
        index, offset = (
            linearize(nest.coordinates(scope, levels), nest.level_sizes[levels], nest.b.constant(0))
            for levels in (self.indexed, self.block)
        )
        assert isinstance(index, Value) and isinstance(offset, Value)
        return Touch(index, compute, offset)

    def drain(self, expansion: Expansion, appender: Appender, known: Sequence[Value]) -> None:
        """Appends the entries in order, under these coordinates."""
        b, count = self.nest.b, expansion.count.get()
        with b.when(count > 1):
            b.call("sparsa.marks.order", (expansion.filled, *self._tiers[:2], expansion.added, count))
        if not self.nest.plan.output.block_levels:
            with appender.entries(known, count) as push, expansion.drain() as index:
                push([*known, *self._coordinates(index)], expansion.take(index), b.flag(False))
            return
        with appender.fiber(known, count), expansion.drain() as index:
            first = appender.counts[-1].get() * self.cells
            with b.for_(0, self.cells, polls=False) as offset:
                appender.values[first + offset] = expansion.take(index, offset)
            appender.write(len(appender.groups) - 1, [*known, *self._coordinates(index)], b.flag(True))

    def _coordinates(self, index: Value) -> list[Value]:
        inner = []
        for size in reversed(self.nest.level_sizes[self.indexed][1:]):
            inner.insert(0, index % size)
            index //= size
        return [index, *inner]


@dataclass(frozen=True)
class Expand(Sink):
    """Without an appender, the entries stay in the expansion."""

    workspace: Workspace
    expansion: Expansion
    appender: Appender | None = None

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        nest = self.workspace.nest
        yield self
        if depth == nest.plan.output.ordered_depth and self.appender is not None:
            known = nest.coordinates(scope, slice(nest.plan.output.ordered_levels))
            self.workspace.drain(self.expansion, self.appender, known)

    def update(self, scope: Scope, compute: Compute) -> None:
        self.update_all([(scope, compute)])

    def update_all(self, entries: Sequence[tuple[Scope, Compute]]) -> None:
        self.expansion.touch([self.workspace.touch_of(*entry) for entry in entries])


@contextmanager
def open_expand(nest: Nest, appender: Appender) -> Iterator[Sink]:
    workspace = Workspace(nest)
    expansion = workspace.open()
    yield Expand(workspace, expansion, appender)
    expansion.release()


def expand_privately(nest: Nest, appender: Appender) -> None:
    """Where one workspace takes the whole result, each task fills its own, and those are merged in order."""
    b, workspace, fresh = nest.b, Workspace(nest), nest.evaluator.fresh()
    partition = Partition(nest, workspace.size)
    *tables, counts = (b.alloc(x, partition.tasks) for x in (*map(memref, (fresh.type, I8, INDEX)), INDEX))
    with partition.each_task() as task:
        own = workspace.open()
        with partition.each_chunk(task) as chunk:
            nest.run(Expand(workspace, own), chunk.window)
        for table, part in zip((*tables, counts), (*own.buffers, own.count.get())):
            table[task] = part
    first = Expansion(fresh, [table[0] for table in tables], counts[0])
    with b.for_(1, partition.tasks) as task:
        other = Expansion(fresh, [table[task] for table in tables], counts[task])
        with other.drain() as index:
            value, is_new = other.take(index), first.filled[index].eq(0)

            def merged(earlier: Value) -> Term:
                return Term(b.select(is_new, value, nest.evaluator.merge(earlier, value), True), b.flag(True))

            first.touch([Touch(index, merged)])
        other.release()
    workspace.drain(first, appender, [])
    first.release()
    b.dealloc(*tables, counts)
    partition.release()
