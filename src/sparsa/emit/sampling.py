"""Statistics of an input that a kernel takes from a small sample as it starts. They only steer speed."""

from sparsa.backend.tuning import Tuning
from sparsa.emit.storage import Storage
from sparsa.ir.types import I32
from sparsa.ir.value import Value
from sparsa.native.ranks import on_stack


def is_irregular(storage: Storage, tuning: Tuning) -> Value:
    """Whether the last level has many segments, and over a third differ in length from the next."""
    b, positions = storage.b, storage.positions(len(storage.encoding.levels) - 1)
    fewest, sampled = tuning.fewest_unpredictable, tuning.sampled_segments
    if positions is None:
        return storage.values.length >= fewest
    changes, middle = b.variable(0), positions.buffer.length // 2
    with b.when(middle * 2 > fewest), b.for_(middle, (middle + sampled).min(middle * 2 - 2), polls=False) as parent:
        changes.add((positions[parent + 1] * 2).ne(positions[parent] + positions[parent + 2]))
    return changes.get() * 3 > sampled


def is_recurrent(storage: Storage, level: int, tuning: Tuning) -> Value:
    """Whether most coordinates of a last level came up shortly before, so that what they address is cached."""
    b, count = storage.b, storage.entry_count()
    repeats, sampled = b.variable(0), tuning.sampled_coordinates
    with b.when(count >= sampled * tuning.entries_a_sampled_one):
        seen = on_stack(b, I32, sampled)
        b.fill(seen, 0)
        with b.for_(count // 2, count // 2 + sampled, polls=False) as position:
            coordinate = storage.coordinate(level, position)
            slot, tag = coordinate % sampled, coordinate.from_index(I32)
            repeats.add(seen[slot].eq(tag))
            seen[slot] = tag
    return repeats.get() * 3 > sampled * 2
