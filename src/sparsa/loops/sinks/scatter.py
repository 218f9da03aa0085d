"""A counting sort as a sink: the nest runs once to count each bucket's entries, and once to place them.

The result has dense levels, which name the bucket, and then one group of sparse levels.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sparsa.dialects import types
from sparsa.dialects.value import Value
from sparsa.loops.assembly import Assembly
from sparsa.loops.coiteration import part_of
from sparsa.loops.nest import Compute, Nest, Sink
from sparsa.loops.partition import Partition
from sparsa.loops.scope import Scope
from sparsa.loops.sinks.buckets import sort_buckets
from sparsa.loops.storage import Storage, linearize


@dataclass(frozen=True)
class Tally(Sink):
    """Hands each entry to `place` with its bucket's counter, and increments that."""

    nest: Nest
    bucket_levels: int
    counters: Value
    start: Value
    place: Callable[[Value, list[Value], Value], None]
    targets: Sequence[tuple[Value, Value]] = ()
    """The buffers that `place` writes, each with its elements an entry."""

    def _prefetch(self, scope: Scope) -> None:
        b, prefetch = self.nest.b, self.nest.plan.prefetch
        if prefetch is None or not self.targets:
            return
        values, position = self.targets[-1][0], scope.places[prefetch.operand].position
        assert isinstance(position, Value)
        with b.when(values.length * (types.bit_width(values.element_type) // 8) >= prefetch.smallest):
            entry = self.counters[self.nest.binder.upcoming(prefetch, position) + self.start].to_index()
            for buffer, each in self.targets:
                b.prefetch(buffer, entry * each, is_write=True)

    def update(self, scope: Scope, compute: Compute) -> None:
        nest, levels = self.nest, slice(self.bucket_levels)
        coordinates = nest.coordinates(scope)
        value, present = compute(nest.evaluator.fresh())
        bucket = linearize(coordinates[levels], nest.level_sizes[levels], nest.b.constant(0)) + self.start
        assert isinstance(bucket, Value)
        self._prefetch(scope)
        with nest.b.when(present):
            counter = self.counters[bucket]
            self.counters[bucket] = counter + 1
            self.place(counter.to_index(), coordinates, value)


def build_by_scattering(nest: Nest) -> Storage:
    b, kernel = nest.b, nest.kernel
    assembly = Assembly(b, nest.encoding, nest.sizes, kernel.output.element, kernel.hints.narrow)
    (group,), buckets = assembly.groups, assembly.roots
    partition = Partition(nest, buckets)
    counters = b.alloc(types.I32 if nest.encoding.pos_width == 32 else types.INDEX, buckets * partition.tasks)

    def sweep(task: Value, place: Callable[[Value, list[Value], Value], None], *targets: tuple[Value, Value]) -> None:
        with partition.each_chunk(task) as chunk:
            nest.run(Tally(nest, group.levels.start, counters, task * buckets, place, targets), chunk.window)

    with partition.each_task() as task:
        b.fill(b.window(counters, task * buckets, buckets), 0)
        sweep(task, lambda *_: None)
    positions = assembly.allocate(group.positions, buckets + 1)
    total = _start_counters(partition, counters, buckets, positions)
    assembly.check_count(group, total)
    buffers = [positions, *(assembly.allocate(part.field, part.length(total)) for part in group.parts)]

    def place(entry: Value, coordinates: list[Value], value: Value) -> None:
        for level in group.levels:
            assembly.write_coordinate(buffers, level, entry, coordinates[level], b.flag(True))
        buffers[-1][entry] = value

    with partition.each_task() as task:
        sweep(task, place, *((buffers[part.field], part.each) for part in group.parts))
    b.dealloc(counters)
    partition.release()
    if nest.plan.output.sorts_buckets:
        total = sort_buckets(nest, assembly, buffers, total, partition.most_tasks)
        for part in group.parts:
            buffers[part.field] = b.realloc(buffers[part.field], part.length(total))
    return assembly.finish(buffers, [total])


def _start_counters(partition: Partition, counters: Value, buckets: Value, positions: Value) -> Value:
    """Replaces each count by the place of its first entry. Within a bucket, earlier tasks come first."""
    b = counters.b
    parts = partition.parts_for(buckets)
    starts = b.alloc(types.INDEX, parts + 1)
    with b.when(parts > 1), b.parallel(parts) as part:
        total = b.variable(0)
        with b.for_(0, partition.tasks) as task, b.for_(*part_of(b.constant(0), buckets, part, parts)) as bucket:
            total.add(counters[task * buckets + bucket])
        starts[part + 1] = total.get()
    starts[0] = 0
    with b.for_(1, parts) as part:
        starts[part] = starts[part] + starts[part - 1]
    with b.parallel(parts) as part:
        total = b.variable(starts[part])
        with b.for_(*part_of(b.constant(0), buckets, part, parts)) as bucket:
            with b.for_(0, partition.tasks) as task:
                slot = task * buckets + bucket
                count, counters[slot] = counters[slot], total.get().from_index(counters.element_type)
                total.add(count)
            positions[bucket + 1] = total.get().from_index(positions.element_type)
        with b.when(part.eq(parts - 1)):
            starts[parts] = total.get()
    total_count = starts[parts]
    b.dealloc(starts)
    return total_count
