"""Access-pattern expansion: entries that arrive out of order meet in a dense workspace.

The workspace spans the levels that the loops do not deliver in order. It is cleared through the
entries that were touched, so a slice costs what its entries cost.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sparsa.dialects.control_flow import Variable
from sparsa.dialects.types import I1, INDEX
from sparsa.dialects.value import Value
from sparsa.loops.appender import Appender
from sparsa.loops.nest import Compute, Nest, Sink
from sparsa.loops.scope import Scope
from sparsa.loops.storage import checked_product, linearize


@dataclass(frozen=True)
class Expansion:
    """MLIR's values, filled and added buffers. `values` holds `fresh` wherever `filled` is false."""

    values: Value
    filled: Value
    added: Value
    fresh: Value

    def touch(self, index: Value, count: Variable, compute: Compute) -> None:
        previous = self.values[index]
        value, present = compute(previous)
        self.values[index] = index.b.select(present, value, previous)
        was_filled = self.filled[index]
        self.filled[index] = was_filled | present
        self.added[count.get()] = index
        count.add(present & ~was_filled)

    def drain(self, appender: Appender, known: Sequence[Value], count: Value, bitmap: Value) -> None:
        """Appends the `count` touched entries under the leading coordinates `known`, and clears them."""
        b, sizes = count.b, appender.assembly.level_sizes[len(known) :]
        with b.when(count > 1):
            b.call("sparsa.sort.distinct", (self.added, count, self.filled, bitmap))
        with appender.entries(known, count) as push, b.for_(0, count) as number:
            index = rest = self.added[number]
            coordinates = []
            for size in reversed(sizes[1:]):
                coordinates.insert(0, rest % size)
                rest //= size
            push([*known, rest, *coordinates][: len(known) + len(sizes)], self.values[index], b.flag(False))
            self.values[index], self.filled[index] = self.fresh, False


def allocate_bitmap(size: Value) -> Value:
    """What `Expansion.drain` sorts with."""
    return size.b.alloc(INDEX, ((size >> 12) + 1) * 65, fill=0)


@dataclass(frozen=True)
class Expand(Sink):
    nest: Nest
    appender: Appender
    expansion: Expansion
    bitmap: Value
    count: Variable

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        output = self.nest.plan.output
        if depth == output.ordered_depth:
            self.count.set(0)
        yield self
        if depth == output.ordered_depth:
            known = self.nest.coordinates(scope, slice(output.ordered_levels))
            self.expansion.drain(self.appender, known, self.count.get(), self.bitmap)

    def update(self, scope: Scope, compute: Compute) -> None:
        rest = slice(self.nest.plan.output.ordered_levels, None)
        index = linearize(self.nest.coordinates(scope, rest), self.nest.level_sizes[rest], self.nest.b.constant(0))
        assert isinstance(index, Value)
        self.expansion.touch(index, self.count, compute)


@contextmanager
def open_expand(nest: Nest, appender: Appender) -> Iterator[Sink]:
    b, fresh = nest.b, nest.evaluator.fresh()
    size = checked_product(b, nest.level_sizes[nest.plan.output.ordered_levels :])
    buffers = b.alloc(fresh.type, size, fresh), b.alloc(I1, size, False), b.alloc(INDEX, size + 1)
    bitmap = allocate_bitmap(size)
    yield Expand(nest, appender, Expansion(*buffers, fresh), bitmap, b.variable(0))
    b.dealloc(*buffers, bitmap)
