"""Access-pattern expansion: entries that arrive out of order meet in a dense workspace.

The workspace spans the levels that the loops do not deliver in order. It is cleared through the
entries that were touched, so a slice costs what its entries cost.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

from sparsa.dialects.types import I8, INDEX
from sparsa.dialects.value import Value
from sparsa.loops.appender import Appender
from sparsa.loops.nest import Compute, Nest, Sink
from sparsa.loops.scope import Scope
from sparsa.loops.storage import checked_product, linearize


class Expansion:
    """MLIR's values, filled and added buffers. `values` holds `fresh` wherever `filled` is 0."""

    def __init__(self, fresh: Value, size: Value, filled_length: Value) -> None:
        b = self.b = fresh.b
        self.fresh, self.count = fresh, b.variable(0)
        self.values, self.filled = b.alloc(fresh.type, size, fresh), b.alloc(I8, filled_length, 0)
        self.added = b.alloc(INDEX, size + 1)

    def touch(self, entries: Sequence[tuple[Value, Compute]]) -> None:
        """Updates the entries at these indices, which differ from each other."""
        b, indices = self.b, [index for index, _ in entries]
        previous = [self.values[index] for index in indices]
        terms = [compute(value) for (_, compute), value in zip(entries, previous)]
        all_filled = reduce(Value.__and__, (self.filled[x] for x in indices)) if len(entries) > 1 else None
        for index, (value, present), before in zip(indices, terms, previous):
            self.values[index] = b.select(present, value, before)
        with b.when(b.flag(True) if all_filled is None else all_filled.eq(0)):
            for index, (_, present) in zip(indices, terms):
                was_filled = self.filled[index]
                self.filled[index] = b.select(present, 1, was_filled)
                self.added[self.count.get()] = index
                self.count.add(present & was_filled.eq(0))

    @contextmanager
    def drain(self) -> Iterator[tuple[Value, Value]]:
        """Loops over the indices and values in the order of `added`, and clears them."""
        with self.b.for_(0, self.count.get()) as number:
            index = self.added[number]
            yield index, self.values[index]
            self.values[index], self.filled[index] = self.fresh, 0
        self.count.set(0)

    def release(self) -> None:
        self.b.dealloc(self.values, self.filled, self.added)


@dataclass(frozen=True)
class Expand(Sink):
    nest: Nest
    appender: Appender
    expansion: Expansion
    tiers: tuple[Value, Value]
    """Where `filled` has room for the marks that sorting needs; see `sparsa.marks.order`."""

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        output = self.nest.plan.output
        yield self
        if depth == output.ordered_depth:
            self._drain(self.nest.coordinates(scope, slice(output.ordered_levels)))

    def _drain(self, known: Sequence[Value]) -> None:
        b, sizes, expansion = self.nest.b, self.nest.level_sizes[len(known) :], self.expansion
        count = expansion.count.get()
        with b.when(count > 1):
            b.call("sparsa.marks.order", (expansion.filled, *self.tiers, expansion.added, count))
        with self.appender.entries(known, count) as push, expansion.drain() as (rest, value):
            coordinates = []
            for size in reversed(sizes[1:]):
                coordinates.insert(0, rest % size)
                rest //= size
            push([*known, rest, *coordinates], value, b.flag(False))

    def _index(self, scope: Scope) -> Value:
        nest, rest = self.nest, slice(self.nest.plan.output.ordered_levels, None)
        index = linearize(nest.coordinates(scope, rest), nest.level_sizes[rest], nest.b.constant(0))
        assert isinstance(index, Value)
        return index

    def update(self, scope: Scope, compute: Compute) -> None:
        self.update_all([(scope, compute)])

    def update_all(self, entries: Sequence[tuple[Scope, Compute]]) -> None:
        self.expansion.touch([(self._index(scope), compute) for scope, compute in entries])


def workspace_size(nest: Nest) -> Value:
    return checked_product(nest.b, nest.level_sizes[nest.plan.output.ordered_levels :])


@contextmanager
def open_expand(nest: Nest, appender: Appender) -> Iterator[Sink]:
    size = workspace_size(nest)
    keys, groups, top = (((size >> shift) + 64) & -64 for shift in (0, 6, 12))
    expansion = Expansion(nest.evaluator.fresh(), size, keys + groups + top)
    yield Expand(nest, appender, expansion, (keys, keys + groups))
    expansion.release()
