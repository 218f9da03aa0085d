"""A dense workspace that is cleared through the entries that were touched, so a use costs what those cost."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

from sparsa.emit.nest import Compute
from sparsa.emit.storage import checked_product
from sparsa.ir.types import I8, INDEX
from sparsa.ir.value import Value, ValueLike


@dataclass(frozen=True)
class Touch:
    """An update of the entry at `index`, or of the cell at `offset` in its block."""

    index: Value
    compute: Compute
    offset: ValueLike = 0


class Expansion:
    """MLIR's values, filled and added buffers. An entry's `cells` values are `fresh` wherever `filled` is 0."""

    def __init__(self, fresh: Value, buffers: Sequence[Value], count: ValueLike = 0, cells: ValueLike = 1) -> None:
        self.b, self.fresh, self.cells = fresh.b, fresh, fresh.b.operand(cells)
        self.buffers = self.values, self.filled, self.added = buffers
        self.count = self.b.variable(count)

    @classmethod
    def empty(cls, fresh: Value, size: Value, filled_length: Value, cells: ValueLike = 1) -> Expansion:
        b = fresh.b
        values = b.alloc(fresh.type, checked_product(b, [size, b.operand(cells)]), fresh)
        return cls(fresh, (values, b.alloc(I8, filled_length, 0), b.alloc(INDEX, size + 1)), cells=cells)

    def touch(self, touches: Sequence[Touch]) -> None:
        """The cells must differ from each other."""
        b, cells = self.b, [touch.index * self.cells + touch.offset for touch in touches]
        previous = [self.values[cell] for cell in cells]
        terms = [touch.compute(value) for touch, value in zip(touches, previous)]
        all_filled = reduce(Value.__and__, (self.filled[x.index] for x in touches))
        for cell, (value, present), before in zip(cells, terms, previous):
            self.values[cell] = b.select(present, value, before)
        with b.when(all_filled.eq(0)):
            for index, (_, present) in zip((touch.index for touch in touches), terms):
                self.mark(index, present)

    def mark(self, index: Value, present: Value) -> None:
        """Lists the entry, if it is present and new."""
        was_filled = self.filled[index]
        self.filled[index] = self.b.select(present, 1, was_filled)
        self.added[self.count.get()] = index
        self.count.add(present & was_filled.eq(0))

    @contextmanager
    def drain(self) -> Iterator[Value]:
        """Loops over the indices in the order of `added`. The body must reset each one's cells, as `take` does."""
        with self.b.for_(0, self.count.get()) as number:
            index = self.added[number]
            self.filled[index] = 0
            yield index
        self.count.set(0)

    def take(self, index: Value) -> Value:
        value, self.values[index] = self.values[index], self.fresh
        return value

    def release(self) -> None:
        self.b.dealloc(*self.buffers)


class Marks:
    """Lays out the `filled` buffer for `size` entries so that `sparsa.marks.order` can sort what was added."""

    def __init__(self, size: Value) -> None:
        keys, groups, top = (((size >> shift) + 64) & -64 for shift in (0, 6, 12))
        self.size, self._tiers, self._end = size, (keys, keys + groups), keys + groups + top

    def expansion(self, fresh: Value, cells: ValueLike = 1) -> Expansion:
        return Expansion.empty(fresh, self.size, self._end, cells)

    def sort(self, expansion: Expansion) -> None:
        b, count = expansion.b, expansion.count.get()
        with b.when(count > 1):
            b.call("sparsa.marks.order", (expansion.filled, *self._tiers, expansion.added, count))
