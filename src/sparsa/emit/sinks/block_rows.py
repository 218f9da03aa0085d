"""Gathers a row of dense blocks, and appends it to a result without blocks as several rows of entries.

Each block that comes up takes the next slot of a pool, so that the pool's size follows the entries.

    for I:
        for K, J:  slot[J] = slot[J] if filled[J] else n++;  for i, k, j: pool[slot[J]][i, j] += term
        for i:  for J in sorted(added):  for j:  append(I * rows + i, J * columns + j, pool[slot[J]][i, j])
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sparsa.emit.nest import Nest, Sink
from sparsa.emit.scope import Scope
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.sinks.store import Store
from sparsa.emit.sinks.workspace import Marks
from sparsa.emit.vector.lanes import Index
from sparsa.ir.value import Value


class BlockRows(Sink):
    def __init__(self, nest: Nest, appender: Appender) -> None:
        self.nest, self.b, self.appender, self.output = nest, nest.b, appender, nest.plan.output
        space = nest.plan.space
        self.row, self.column = (space.splits[subscript.variables[0]] for subscript in space.levels[-1][-2:])
        self.cells = self.row.size * self.column.size
        self.marks = Marks(nest.binder.extents[self.column.outer])
        self.slots = self.marks.expansion(self.b.constant(0))
        self.pool = self.b.variable(self.b.alloc(nest.kernel.output.element, self.cells, 0))

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        if depth == self.output.block_depth:
            with self._block(scope) as store:
                yield store
            return
        yield self
        if depth == self.output.ordered_depth:
            self._drain(scope)

    @contextmanager
    def _block(self, scope: Scope) -> Iterator[Sink]:
        b, slots, pool, index = self.b, self.slots, self.pool, scope.indices[self.column.outer]
        assert isinstance(index, Value)
        length = pool.get().length
        with b.when(length <= slots.count.get() * self.cells, is_rare=True):
            pool.set(b.realloc(pool.get(), length * 2))
            b.fill(b.window(pool.get(), length, length), 0)
        slot = b.select(slots.filled[index].eq(0), slots.count.get(), slots.values[index], is_unpredictable=True)
        slots.values[index] = slot

        def position(inner: Scope) -> Index:
            row = slot * self.row.size + inner.indices[self.row.inner]
            return row * self.column.size + inner.indices[self.column.inner]

        has_any = b.variable(b.flag(False))
        yield Store(pool.get(), position, None, has_any)
        slots.mark(index, has_any.get())

    def _drain(self, scope: Scope) -> None:
        b, nest, slots, count, width = self.b, self.nest, self.slots, self.slots.count.get(), self.column.size
        first_row, (rows, columns) = scope.indices[self.row.outer] * self.row.size, nest.level_sizes[-2:]
        assert isinstance(first_row, Value)
        is_ragged = nest.plan.space.derived[nest.plan.space.levels[-1][-1].variables[0]].is_bounded
        self.marks.sort(slots)
        with b.for_(0, (rows - first_row).min(self.row.size)) as row:
            known = [*nest.coordinates(scope, slice(-2)), first_row + row]
            with self.appender.entries(known, count * width) as push, b.for_(0, count, polls=False) as number:
                index = slots.added[number]
                first = slots.values[index] * self.cells + row * width
                end = (columns - index * width).min(width) if is_ragged else width
                with b.for_(0, end, unroll=True, polls=False) as column:
                    push([*known, index * width + column], self.pool.get()[first + column], b.flag(False))
        b.fill(b.window(self.pool.get(), b.constant(0), count * self.cells), 0)
        with slots.drain():
            pass


@contextmanager
def open_block_rows(nest: Nest, appender: Appender) -> Iterator[Sink]:
    sink = BlockRows(nest, appender)
    yield sink
    sink.slots.release()
    nest.b.dealloc(sink.pool.get())
