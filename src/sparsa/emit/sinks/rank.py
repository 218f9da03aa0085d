"""Keeps the k best entries of each fiber of the last level, and never holds more than one fiber.

NaN ranks above every number, as it does in NumPy's sort. Of equal values, the lower coordinate wins.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from sparsa.emit.nest import Compute, Nest, Sink
from sparsa.emit.scope import Scope
from sparsa.emit.sinks.appender import Appender
from sparsa.emit.sinks.workspace import Expansion, Touch
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value
from sparsa.kernel.plan import Method

_FIRST_CAPACITY = 64
_SCRATCH_WORDS = 4

type Less = Callable[[Value, Value], Value]


class Candidate(NamedTuple):
    coordinate: Value
    value: Value


class Best:
    """A heap whose root is the worst entry kept so far. It grows with its entries, not with k."""

    def __init__(self, fresh: Value, k: Value, is_worse: Less) -> None:
        b = self.b = fresh.b
        self.k, self.is_worse = k, is_worse
        self.count, self.capacity = b.variable(0), b.variable(_FIRST_CAPACITY)
        self.buffers = [b.variable(b.alloc(type, _FIRST_CAPACITY)) for type in (INDEX, fresh.type)]
        self.scratch = b.variable(b.alloc(INDEX, _FIRST_CAPACITY * _SCRATCH_WORDS))

    def _get(self, slot: Value | int) -> Candidate:
        return Candidate(*(buffer.get()[slot] for buffer in self.buffers))

    def _set(self, slot: Value, entry: Candidate) -> None:
        for buffer, part in zip(self.buffers, entry):
            buffer.get()[slot] = part

    def _loses(self, x: Candidate, y: Candidate) -> Value:
        return self.is_worse(x.value, y.value) | (~self.is_worse(y.value, x.value) & (x.coordinate > y.coordinate))

    def offer(self, entry: Candidate) -> None:
        def contend() -> None:
            with self.b.when(~self.is_worse(entry.value, self._get(0).value)):
                with self.b.when((self.k > 0) & self._loses(self._get(0), entry)):
                    self._sink(entry)

        self.b.branch(self.count.get() < self.k, lambda: self._rise(entry), contend)

    def _rise(self, entry: Candidate) -> None:
        b, hole = self.b, self.b.variable(self.count.get())
        with b.when(hole.get().eq(self.capacity.get())):
            self.capacity.set(self.capacity.get() * 2)
            for buffer in self.buffers:
                buffer.set(b.realloc(buffer.get(), self.capacity.get()))
            self.scratch.set(b.realloc(self.scratch.get(), self.capacity.get() * _SCRATCH_WORDS))

        def parent() -> Value:
            return (hole.get() - 1).max(0) >> 1

        with b.while_(lambda: (hole.get() > 0) & self._loses(entry, self._get(parent()))):
            self._set(hole.get(), self._get(parent()))
            hole.set(parent())
        self._set(hole.get(), entry)
        self.count.add(1)

    def _sink(self, entry: Candidate) -> None:
        b, hole, last = self.b, self.b.variable(0), self.count.get() - 1

        def child() -> Value:
            left, right = (hole.get() * 2 + 1).min(last), (hole.get() * 2 + 2).min(last)
            return b.select(self._loses(self._get(right), self._get(left)), right, left)

        with b.while_(lambda: (hole.get() * 2 < last) & self._loses(self._get(child()), entry)):
            lower = child()
            self._set(hole.get(), self._get(lower))
            hole.set(lower)
        self._set(hole.get(), entry)

    def flush(self, appender: Appender, known: Sequence[Value]) -> None:
        b, count, order = self.b, self.count.get(), self.scratch.get()
        order[0] = 0
        with b.when(count > 1):
            b.call("sparsa.sort.permutation", (self.buffers[0].get(), 1, count, order))
        with appender.entries(known, count) as push, b.for_(0, count) as number:
            coordinate, value = self._get(order[number])
            push([*known, coordinate], value, b.flag(False))
        self.count.set(0)

    def release(self) -> None:
        self.b.dealloc(*(buffer.get() for buffer in (*self.buffers, self.scratch)))


@dataclass(frozen=True)
class Rank(Sink):
    """A fiber is what runs inside `fiber_depth` loops. Without an expansion, each entry arrives once and complete."""

    nest: Nest
    appender: Appender
    best: Best
    fresh: Value
    expansion: Expansion | None
    fiber_depth: int

    @contextmanager
    def enclose(self, scope: Scope, depth: int, bound: Callable[[], Value]) -> Iterator[Sink]:
        expansion = self.expansion
        yield self
        if depth != self.fiber_depth:
            return
        if expansion is not None:
            with expansion.drain() as index:
                self.best.offer(Candidate(index, expansion.take(index)))
        self.best.flush(self.appender, self.nest.coordinates(scope, slice(-1)))

    def update(self, scope: Scope, compute: Compute) -> None:
        if self.expansion is not None:
            self.update_all([(scope, compute)])
            return
        value, present = compute(self.fresh)
        with self.nest.b.when(present):
            self.best.offer(Candidate(self.nest.coordinates(scope)[-1], value))

    def update_all(self, entries: Sequence[tuple[Scope, Compute]]) -> None:
        assert self.expansion is not None, "only a workspace is planned with batches"
        self.expansion.touch([Touch(self.nest.coordinates(scope)[-1], compute) for scope, compute in entries])


@contextmanager
def open_rank(k: Value, is_worse: Less, fiber_depth: int, nest: Nest, appender: Appender) -> Iterator[Sink]:
    fresh, size = nest.evaluator.fresh(), nest.level_sizes[-1]
    best = Best(fresh, k, is_worse)
    expansion = Expansion.empty(fresh, size, size) if nest.plan.output.method is Method.EXPAND else None
    yield Rank(nest, appender, best, fresh, expansion, fiber_depth)
    best.release()
    if expansion is not None:
        expansion.release()
