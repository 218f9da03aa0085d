"""Statistics of an input that a kernel takes from a small sample as it starts. They only steer speed."""

from __future__ import annotations

from sparsa.emit.storage import Storage
from sparsa.ir.types import I32
from sparsa.ir.value import Value
from sparsa.native.ranks import on_stack

SAMPLED_SEGMENTS = 48
SAMPLED_COORDINATES = 512
_ENTRIES_A_SAMPLED_ONE = 64


def is_irregular(storage: Storage, fewest: int) -> Value:
    """Whether the last level has this many segments, and over a third differ in length from the next."""
    b, positions = storage.b, storage.positions(len(storage.encoding.levels) - 1)
    if positions is None:
        return storage.values.length >= fewest
    changes, middle = b.variable(0), positions.buffer.length // 2
    with b.when(middle * 2 > fewest), b.for_(middle, (middle + SAMPLED_SEGMENTS).min(middle * 2 - 2)) as parent:
        changes.add((positions[parent + 1] * 2).ne(positions[parent] + positions[parent + 2]))
    return changes.get() * 3 > SAMPLED_SEGMENTS


def is_recurrent(storage: Storage, level: int) -> Value:
    """Whether most coordinates of a last level came up shortly before, so that what they address is cached."""
    b, count = storage.b, storage.entry_count()
    repeats = b.variable(0)
    with b.when(count >= SAMPLED_COORDINATES * _ENTRIES_A_SAMPLED_ONE):
        seen = on_stack(b, I32, SAMPLED_COORDINATES)
        b.fill(seen, 0)
        with b.for_(count // 2, count // 2 + SAMPLED_COORDINATES) as position:
            coordinate = storage.coordinate(level, position)
            slot, tag = coordinate % SAMPLED_COORDINATES, coordinate.from_index(I32)
            repeats.add(seen[slot].eq(tag))
            seen[slot] = tag
    return repeats.get() * 3 > SAMPLED_COORDINATES * 2
