"""Finds a coordinate in a segment through a small hash table of its positions.

The table is never cleared: a slot counts only if the segment confirms it. Where two coordinates
share a slot, the one that lost it is searched for.
"""

from typing import NamedTuple

from sparsa.backend.memory import READ_UNWRITTEN
from sparsa.backend.tuning import Tuning
from sparsa.emit.storage import Storage
from sparsa.ir import types
from sparsa.ir.attributes import defining_op
from sparsa.ir.value import Value


class Filled(NamedTuple):
    """The positions that the table holds, and the bits of a coordinate that name its slot."""

    start: Value
    end: Value
    mask: Value


def _mask_over(count: Value) -> Value:
    """One less than a power of two that is greater than `count`."""
    return count.b.constant(-1) >> (count | 1).convert("math.ctlz", types.INDEX)


class PositionTable:
    def __init__(self, storage: Storage, level: int, tuning: Tuning) -> None:
        self.b, self.storage, self.level, self.tuning = storage.b, storage, level, tuning
        wanted = (storage.values.length * self.tuning.table_slots_an_entry).min(storage.level_size(level))
        self._widest = _mask_over(wanted.min(self.tuning.most_table_slots - 1))
        self.slots = self.b.alloc(types.I32 if 0 < storage.encoding.pos_width <= 32 else types.INDEX, self._widest + 1)
        defining_op(self.slots.ssa).attributes[READ_UNWRITTEN] = self.b.unit
        self._last = [self.b.variable(0) for _ in Filled._fields]
        self._credit = self.b.variable(0)
        """How many entries the searches since the last fill have paid for."""

    def fill(self, start: Value, end: Value) -> Filled:
        slots = (end - start) * self.tuning.table_slots_an_entry
        mask = _mask_over(slots | (self.tuning.fewest_table_slots - 1)) & self._widest
        with self.b.for_(start, end, polls=False) as position:
            slot = self.storage.coordinate(self.level, position) & mask
            self.slots[slot] = position.from_index(self.slots.element_type)
        return Filled(start, end, mask)

    def fill_if_it_pays(self, start: Value, end: Value, lookups: Value) -> tuple[Filled, Value]:
        """For segments that may come up again and again. Also gives whether the table holds this one.

        A long one is searched, until the lookups since the last fill have paid for the next.
        """
        b, (last_start, last_end, mask) = self.b, self._last
        holds = b.variable(last_start.get().eq(start) & last_end.get().eq(end))
        with b.when(~holds.get()):
            self._credit.add(lookups * self.tuning.lopsided_ratio)
            with b.when(self._credit.get() >= end - start):
                for variable, value in zip(self._last, self.fill(start, end)):
                    variable.set(value)
                self._credit.set(0)
                holds.set(True)
        return Filled(start, end, mask.get()), holds.get()

    def find(self, filled: Filled, coordinate: Value) -> tuple[Value, Value]:
        """The coordinate's position, and whether it has one."""
        b, storage, (start, end, mask) = self.b, self.storage, filled
        position, present = b.variable(self.slots[coordinate & mask].to_index()), b.variable(b.flag(False))
        with b.when((position.get() - start).within(end - start)):
            present.set(True)
            with b.when(storage.coordinate(self.level, position.get()).ne(coordinate), is_rare=True):
                position.set(storage.seek(self.level, start, end - 1, coordinate))
                present.set(storage.coordinate(self.level, position.get()).eq(coordinate))
        return position.get(), present.get()
