"""A growing list of entries that can be read back in order, with those that coincide merged."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from sparsa.emit import precision
from sparsa.emit.nest import Nest
from sparsa.emit.storage import checked_product
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value

_FIRST_CAPACITY = 256
_SCRATCH_WORDS = 4


class EntryList:
    """Each entry has `width` coordinates, and a value of the result's type or a block of `cells` of them."""

    def __init__(self, nest: Nest, width: int, cells: Value | None = None) -> None:
        self.b = b = nest.b
        self.width, self.evaluator, self.tuning = width, nest.evaluator, nest.plan.tuning
        self.blank, self.cells = nest.evaluator.fresh(), b.constant(1) if cells is None else cells
        capacity = _FIRST_CAPACITY if cells is None else 1
        self._capacity = b.variable(capacity)
        self._keys = b.variable(b.alloc(INDEX, capacity * width))
        self._values = b.variable(b.alloc(self.blank.type, self.cells * capacity))
        self._scratch = b.variable(b.alloc(INDEX, capacity * _SCRATCH_WORDS))

    @property
    def values(self) -> Value:
        return self._values.get()

    def reserve(self, needed: Value) -> None:
        b, capacity = self.b, self._capacity
        with b.when(needed > capacity.get(), is_rare=True):
            capacity.set(needed.max(capacity.get() * 2))
            self._keys.set(b.realloc(self._keys.get(), capacity.get() * self.width))
            self._values.set(b.realloc(self.values, checked_product(b, [capacity.get(), self.cells])))
            b.dealloc(self._scratch.get())
            self._scratch.set(b.alloc(INDEX, capacity.get() * _SCRATCH_WORDS))

    def place(self, entry: Value, coordinates: Sequence[Value]) -> None:
        for level, coordinate in enumerate(coordinates):
            self._keys.get()[entry * self.width + level] = coordinate

    def put(self, entry: Value, coordinates: Sequence[Value], value: Value) -> None:
        self.place(entry, coordinates)
        self.values[entry] = value

    @contextmanager
    def in_order(self, count: Value) -> Iterator[tuple[Value, list[Value], Value]]:
        """Loops over the first `count` entries. Gives each with its coordinates, and whether those are the last's."""
        b, keys, order = self.b, self._keys.get(), self._scratch.get()
        order[0] = 0
        with b.when(count > 1):
            b.call("sparsa.sort.permutation", (keys, self.width, count, order))
        last = [b.variable(-1) for _ in range(self.width)]
        with b.for_(0, count) as number:
            with b.when(count > self.tuning.most_collected_in_cache, is_rare=True):
                upcoming = order[(number + self.tuning.collected_distance).min(count - 1)]
                b.prefetch(keys, upcoming * self.width)
                b.prefetch(self.values, upcoming * self.cells)
            entry = order[number]
            coordinates = [keys[entry * self.width + x] for x in range(self.width)]
            yield entry, coordinates, reduce(Value.__and__, (x.eq(y.get()) for x, y in zip(coordinates, last)))
            for variable, coordinate in zip(last, coordinates):
                variable.set(coordinate)

    def drain(self, count: Value, push: Callable[[list[Value], Value, Value], None]) -> None:
        """Pushes the first `count` entries in order. One that repeats comes with the total, to replace the last."""
        b, is_precise = self.b, self.evaluator.merges_duplicates
        total = b.variable(precision.widened(self.blank) if is_precise else self.blank)
        with self.in_order(count) as (entry, coordinates, repeats):
            value = self.values[entry]
            earlier, pushed = total.get(), b.variable(value)
            total.set(precision.widened(value) if is_precise else value)
            with b.when(repeats):
                total.set(self.evaluator.merge(earlier, total.get()))
                pushed.set(precision.in_precision(total.get(), value.type))
            push(coordinates, pushed.get(), repeats)

    def release(self) -> None:
        self.b.dealloc(self._keys.get(), self._values.get(), self._scratch.get())
