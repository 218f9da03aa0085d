"""A workspace whose size follows its entries: they are listed, sorted, and merged where they coincide."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce

from sparsa.dialects.types import INDEX
from sparsa.dialects.value import Value
from sparsa.loops.appender import Appender
from sparsa.loops.nest import Compute, Nest, Sink
from sparsa.loops.scope import Scope

_FIRST_CAPACITY = 256
_SCRATCH_WORDS = 4


class Collect(Sink):
    def __init__(self, nest: Nest, appender: Appender) -> None:
        self.nest, self.b, self.appender, self.output = nest, nest.b, appender, nest.plan.output
        self.width = len(nest.level_sizes) - self.output.ordered_levels
        self.fresh = nest.evaluator.fresh()
        self.count, self.capacity = self.b.variable(0), self.b.variable(_FIRST_CAPACITY)
        self.keys = self.b.variable(self.b.alloc(INDEX, _FIRST_CAPACITY * self.width))
        self.values = self.b.variable(self.b.alloc(self.fresh.type, _FIRST_CAPACITY))
        self.scratch = self.b.variable(self.b.alloc(INDEX, _FIRST_CAPACITY * _SCRATCH_WORDS))

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        if depth == self.output.ordered_depth:
            self.count.set(0)
        if depth == self.output.cell_depth - 1 >= self.output.ordered_depth:
            self._reserve(self.count.get() + bound() + 1)
        yield self
        if depth == self.output.ordered_depth:
            self._drain(self.nest.coordinates(scope, slice(self.output.ordered_levels)))

    def _reserve(self, needed: Value) -> None:
        b, capacity = self.b, self.capacity
        with b.when(needed > capacity.get()):
            capacity.set(needed.max(capacity.get() * 2))
            self.keys.set(b.realloc(self.keys.get(), capacity.get() * self.width))
            self.values.set(b.realloc(self.values.get(), capacity.get()))
            b.dealloc(self.scratch.get())
            self.scratch.set(b.alloc(INDEX, capacity.get() * _SCRATCH_WORDS))

    def update(self, scope: Scope, compute: Compute) -> None:
        (value, present), entry = compute(self.fresh), self.count.get()
        for level, coordinate in enumerate(self.nest.coordinates(scope, slice(self.output.ordered_levels, None))):
            self.keys.get()[entry * self.width + level] = coordinate
        self.values.get()[entry] = value
        self.count.add(present)

    def _drain(self, known: list[Value]) -> None:
        b, count, keys, order = self.b, self.count.get(), self.keys.get(), self.scratch.get()
        order[0] = 0
        with b.when(count > 1):
            b.call("sparsa.sort.permutation", (keys, self.width, count, order))
        last, total = [b.variable(-1) for _ in range(self.width)], b.variable(self.fresh)
        with self.appender.entries(known, count) as push, b.for_(0, count) as number:
            entry = order[number]
            coordinates, value = (
                [keys[entry * self.width + level] for level in range(self.width)],
                self.values.get()[entry],
            )
            repeats = reduce(Value.__and__, (x.eq(y.get()) for x, y in zip(coordinates, last)), number > 0)
            earlier = total.get()
            total.set(value)
            with b.when(repeats):
                total.set(self.nest.evaluator.merge(earlier, value))
            push([*known, *coordinates], total.get(), repeats)
            for variable, coordinate in zip(last, coordinates):
                variable.set(coordinate)


@contextmanager
def open_collect(nest: Nest, appender: Appender) -> Iterator[Sink]:
    sink = Collect(nest, appender)
    yield sink
    nest.b.dealloc(sink.keys.get(), sink.values.get(), sink.scratch.get())
