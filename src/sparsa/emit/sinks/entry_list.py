"""A growing list of entries that can be read back in order, with those that coincide merged."""

from collections.abc import Callable, Sequence
from functools import reduce

from sparsa.emit import precision
from sparsa.emit.nest import Nest
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value

_FIRST_CAPACITY = 256
_SCRATCH_WORDS = 4


class EntryList:
    """Each entry has `width` coordinates, and a value of the result's type."""

    def __init__(self, nest: Nest, width: int) -> None:
        self.b = b = nest.b
        self.width, self.evaluator, self.tuning = width, nest.evaluator, nest.plan.tuning
        self.blank = nest.evaluator.fresh()
        self._capacity = b.variable(_FIRST_CAPACITY)
        self._keys = b.variable(b.alloc(INDEX, _FIRST_CAPACITY * width))
        self._values = b.variable(b.alloc(self.blank.type, _FIRST_CAPACITY))
        self._scratch = b.variable(b.alloc(INDEX, _FIRST_CAPACITY * _SCRATCH_WORDS))

    def reserve(self, needed: Value) -> None:
        b, capacity = self.b, self._capacity
        with b.when(needed > capacity.get(), is_rare=True):
            capacity.set(needed.max(capacity.get() * 2))
            self._keys.set(b.realloc(self._keys.get(), capacity.get() * self.width))
            self._values.set(b.realloc(self._values.get(), capacity.get()))
            b.dealloc(self._scratch.get())
            self._scratch.set(b.alloc(INDEX, capacity.get() * _SCRATCH_WORDS))

    def put(self, entry: Value, coordinates: Sequence[Value], value: Value) -> None:
        for level, coordinate in enumerate(coordinates):
            self._keys.get()[entry * self.width + level] = coordinate
        self._values.get()[entry] = value

    def drain(self, count: Value, push: Callable[[list[Value], Value, Value], None]) -> None:
        """Pushes the first `count` entries in order. One that repeats comes with the total, to replace the last."""
        is_precise = self.evaluator.merges_duplicates
        b, keys, order = self.b, self._keys.get(), self._scratch.get()
        order[0] = 0
        with b.when(count > 1):
            b.call("sparsa.sort.permutation", (keys, self.width, count, order))
        last = [b.variable(-1) for _ in range(self.width)]
        total = b.variable(precision.widened(self.blank) if is_precise else self.blank)
        with b.for_(0, count) as number:
            with b.when(count > self.tuning.most_collected_in_cache, is_rare=True):
                upcoming = order[(number + self.tuning.collected_distance).min(count - 1)]
                b.prefetch(keys, upcoming * self.width)
                b.prefetch(self._values.get(), upcoming)
            entry = order[number]
            coordinates, value = [keys[entry * self.width + x] for x in range(self.width)], self._values.get()[entry]
            repeats = reduce(Value.__and__, (x.eq(y.get()) for x, y in zip(coordinates, last)))
            earlier, pushed = total.get(), b.variable(value)
            total.set(precision.widened(value) if is_precise else value)
            with b.when(repeats):
                total.set(self.evaluator.merge(earlier, total.get()))
                pushed.set(precision.in_precision(total.get(), value.type))
            push(coordinates, pushed.get(), repeats)
            for variable, coordinate in zip(last, coordinates):
                variable.set(coordinate)

    def release(self) -> None:
        self.b.dealloc(self._keys.get(), self._values.get(), self._scratch.get())
