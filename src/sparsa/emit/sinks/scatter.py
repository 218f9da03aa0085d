"""A counting sort as a sink: the nest runs once to count each bucket's entries, and once to place them.

The result has dense levels, which name the bucket, and then one group of sparse levels.

    for i, j:  counter[j] += 1
    pos = counter = prefix_sums(counter)
    for i, j:  p = counter[j]++;  crd[p], values[p] = i, value
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sparsa.emit.iterate.coiteration import Window, part_of
from sparsa.emit.nest import Compute, Nest, Sink
from sparsa.emit.parallel.partition import Partition
from sparsa.emit.prefetch import upcoming
from sparsa.emit.scope import Scope
from sparsa.emit.sinks.buckets import sort_buckets
from sparsa.emit.storage import Storage, linearize
from sparsa.ir import types
from sparsa.ir.value import Value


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

    def _prefetch(self, scopes: Sequence[Scope]) -> None:
        b, prefetch = self.nest.b, self.nest.plan.prefetch
        if prefetch is None or prefetch.rows_of or not self.targets:
            return
        with b.when(self.nest.binder.prefetches):
            for position in (scope.places[prefetch.operand].position for scope in scopes):
                assert isinstance(position, Value)
                entry = self.counters[upcoming(self.nest.binder, prefetch, position) + self.start].to_index()
                for buffer, each in self.targets:
                    b.prefetch(buffer, entry * each, is_write=True)

    def _next_place(self, coordinates: list[Value], present: Value) -> Value:
        levels = slice(self.bucket_levels)
        bucket = linearize(coordinates[levels], self.nest.level_sizes[levels], self.nest.b.constant(0)) + self.start
        assert isinstance(bucket, Value)
        counter = self.counters[bucket].to_index()
        self.counters[bucket] = (counter + present.to_index()).from_index(self.counters.element_type)
        return counter

    def update(self, scope: Scope, compute: Compute) -> None:
        self.update_all([(scope, compute)])

    def update_all(self, entries: Sequence[tuple[Scope, Compute]]) -> None:
        nest, scopes = self.nest, [scope for scope, _ in entries]
        terms = [compute(nest.evaluator.fresh()) for _, compute in entries]
        coordinates = [nest.coordinates(scope) for scope in scopes]
        self._prefetch(scopes)
        places = [self._next_place(own, term.present) for own, term in zip(coordinates, terms)]
        for place, own, (value, present) in zip(places, coordinates, terms):
            with nest.b.when(present):
                self.place(place, own, value)


def build_by_scattering(nest: Nest) -> Storage:
    b, assembly = nest.b, nest.assembly()
    (group,), buckets = assembly.groups, assembly.roots
    partition = Partition(nest, buckets)
    counters = b.alloc(types.I32 if nest.encoding.pos_width == 32 else types.INDEX, buckets * partition.tasks)

    def sweep(task: Value, place: Callable[[Value, list[Value], Value], None], *targets: tuple[Value, Value]) -> None:
        with partition.each_chunk(task) as chunk:
            nest.run(Tally(nest, group.levels.start, counters, task * buckets, place, targets), chunk.window)

    with partition.each_task() as task:
        b.fill(b.window(counters, task * buckets, buckets), 0)
        if nest.plan.output.bucket_source is None:
            sweep(task, lambda *_: None)
        else:
            with partition.each_chunk(task) as chunk:
                _count_stored(nest, nest.plan.output.bucket_source, chunk.window, counters, task * buckets)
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


def _count_stored(nest: Nest, source: tuple[int, int], window: Window | None, counters: Value, first: Value) -> None:
    """Counts a level's coordinates in one loop, with no regard to the segments that they are in."""
    b, storage, unroll = nest.b, nest.inputs[source[0]], nest.plan.unrolls.get(nest.plan.order[nest.plan.innermost])
    batch = 1 if unroll is None else unroll.factor
    start, end = nest.entries_of(storage, window)
    stop = start + ((end - start) & -batch)
    for bounds, size in (((start, stop), batch), ((stop, end), 1)):
        with b.for_(*bounds, size, polls=False) as position:
            for slot in [storage.coordinate(source[1], position + step) + first for step in range(size)]:
                counters[slot] = counters[slot] + 1


def _start_counters(partition: Partition, counters: Value, buckets: Value, positions: Value) -> Value:
    """Replaces each count by the place of its first entry. Within a bucket, earlier tasks come first."""
    b = counters.b
    parts = partition.parts_for(buckets)
    starts = b.alloc(types.INDEX, parts + 1)
    with b.when(parts > 1), b.parallel(parts) as part:
        total = b.variable(0)
        with (
            b.for_(0, partition.tasks) as task,
            b.for_(*part_of(b.constant(0), buckets, part, parts), polls=False) as bucket,
        ):
            total.add(counters[task * buckets + bucket])
        starts[part + 1] = total.get()
    starts[0] = 0
    with b.bookkeeping(), b.for_(1, parts) as part:
        starts[part] = starts[part] + starts[part - 1]
    with b.parallel(parts) as part:
        total = b.variable(starts[part])
        with b.for_(*part_of(b.constant(0), buckets, part, parts)) as bucket:
            with b.for_(0, partition.tasks, polls=False) as task:
                slot = task * buckets + bucket
                count, counters[slot] = counters[slot], total.get().from_index(counters.element_type)
                total.add(count)
            positions[bucket + 1] = total.get().from_index(positions.element_type)
        with b.when(part.eq(parts - 1)):
            starts[parts] = total.get()
    total_count = starts[parts]
    b.dealloc(starts)
    return total_count
