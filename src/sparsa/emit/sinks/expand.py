"""Access-pattern expansion: entries that arrive out of order meet in a dense workspace.

The workspace spans the levels that the loops do not deliver in order.

    for i:
        for k, j:  values[j] += term;  if not filled[j]: filled[j] = 1; added[n++] = j
        for j in sorted(added):  append(i, j, values[j]);  values[j] = filled[j] = 0

An entry may be a dense block. Loops that stay within one store into its values, and it is marked once.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sparsa.emit.evaluation import Term
from sparsa.emit.nest import Compute, Nest, Sink
from sparsa.emit.parallel.partition import Partition
from sparsa.emit.scope import Scope
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.sinks.store import store_in_block
from sparsa.emit.sinks.workspace import Expansion, Marks, Touch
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
        self._marks = Marks(self.size)

    def open(self) -> Expansion:
        return self._marks.expansion(self.nest.evaluator.fresh(), self.cells)

    def position(self, scope: Scope, levels: slice) -> Value:
        nest = self.nest
        position = linearize(nest.coordinates(scope, levels), nest.level_sizes[levels], nest.b.constant(0))
        assert isinstance(position, Value)
        return position

    def touch_of(self, scope: Scope, compute: Compute) -> Touch:
        return Touch(self.position(scope, self.indexed), compute, self.position(scope, self.block))

    def drain(self, expansion: Expansion, appender: Appender, known: Sequence[Value]) -> None:
        """Appends the entries in order, under these coordinates."""
        b, count = self.nest.b, expansion.count.get()
        self._marks.sort(expansion)
        if not self.nest.plan.output.block_levels:
            with appender.entries(known, count) as push, expansion.drain() as index:
                push([*known, *self._coordinates(index)], expansion.take(index), b.flag(False))
            return
        with appender.fiber(known, count), expansion.drain() as index:
            block = b.window(expansion.values, index * self.cells, self.cells)
            b.copy(block, b.window(appender.values, appender.counts[-1].get() * self.cells, self.cells))
            b.fill(block, expansion.fresh)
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
        if depth == nest.plan.output.block_depth > 0:
            index = self.workspace.position(scope, self.workspace.indexed)
            store, has_any = store_in_block(nest, self.expansion.values, index, self.workspace.block)
            yield store
            self.expansion.mark(index, has_any.get())
            return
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
