"""Access-pattern expansion: entries that arrive out of order meet in a dense workspace.

The workspace spans the levels that the loops do not deliver in order. It is cleared through the
entries that were touched, so a slice costs what its entries cost.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sparsa.dialects.control_flow import Variable
from sparsa.dialects.types import I8, INDEX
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


@dataclass(frozen=True)
class Expand(Sink):
    """Marks a touched entry, its group of 64 and its group of 4096, and reads the marks back in order.

    Unlike a list of added entries, marks are stores whose addresses depend on no earlier mark.
    """

    nest: Nest
    appender: Appender
    values: Value
    fresh: Value
    marks: Value
    tiers: tuple[Value, Value]
    """Where the marks of the groups of 64, and of 4096, start."""
    touched: Value

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        output = self.nest.plan.output
        yield self
        if depth == output.ordered_depth:
            (count,) = self.nest.b.call("sparsa.sort.marked", (self.marks, *self.tiers, self.touched), [INDEX])
            self._drain(self.nest.coordinates(scope, slice(output.ordered_levels)), count)

    def _drain(self, known: Sequence[Value], count: Value) -> None:
        b, sizes = self.nest.b, self.nest.level_sizes[len(known) :]
        with self.appender.entries(known, count) as push, b.for_(0, count) as number:
            index = rest = self.touched[number]
            coordinates = []
            for size in reversed(sizes[1:]):
                coordinates.insert(0, rest % size)
                rest //= size
            push([*known, rest, *coordinates], self.values[index], b.flag(False))
            self.values[index] = self.fresh

    def update(self, scope: Scope, compute: Compute) -> None:
        b, rest = self.nest.b, slice(self.nest.plan.output.ordered_levels, None)
        index = linearize(self.nest.coordinates(scope, rest), self.nest.level_sizes[rest], b.constant(0))
        assert isinstance(index, Value)
        value, present = compute(self.values[index])
        with b.when(present):
            self.values[index] = value
            with b.when(self.marks[index].eq(0)):
                for mark in (index, self.tiers[0] + (index >> 6), self.tiers[1] + (index >> 12)):
                    self.marks[mark] = 1


@contextmanager
def open_expand(nest: Nest, appender: Appender) -> Iterator[Sink]:
    b, fresh = nest.b, nest.evaluator.fresh()
    size = checked_product(b, nest.level_sizes[nest.plan.output.ordered_levels :])
    lengths = [((size >> shift) + 64) & -64 for shift in (0, 6, 12)]
    values, marks, touched = b.alloc(fresh.type, size, fresh), b.alloc(I8, sum(lengths), 0), b.alloc(INDEX, size)
    yield Expand(nest, appender, values, fresh, marks, (lengths[0], lengths[0] + lengths[1]), touched)
    b.dealloc(values, marks, touched)
