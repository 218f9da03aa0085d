"""Sorts each bucket of a scattered result where it lies, and closes the gaps that duplicates leave."""

from sparsa.emit.nest import Nest
from sparsa.emit.sinks.assembly import Assembly
from sparsa.emit.sinks.entry_list import EntryList
from sparsa.emit.storage import Storage, bisect
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value
from sparsa.native.ranks import MOST_RANKED, on_stack, rank


def sort_buckets(nest: Nest, assembly: Assembly, buffers: list[Value], total: Value, tasks: Value) -> Value:
    """Gives the number of entries that are left. The buffers keep their length."""
    b, (group,), positions, buckets = nest.b, assembly.groups, buffers[0], assembly.roots
    view = Storage(assembly.written, assembly.sizes, tuple(buffers))
    positions[0] = 0
    # For each task and one more: its first bucket, where that starts, and where its entries end once sorted.
    firsts, starts, ends = (b.alloc(INDEX, tasks + 1) for _ in range(3))
    with b.bookkeeping(), b.for_(0, tasks) as task:
        wanted = (total + buckets) // tasks * task
        first = firsts[task] = bisect(b.constant(0), buckets, lambda x: positions[x].to_index() + x < wanted)
        starts[task] = positions[first].to_index()
    firsts[tasks] = buckets
    with b.parallel(tasks) as task:
        entries = EntryList(nest, len(group.levels))
        read, written = b.variable(starts[task]), b.variable(starts[task])

        def push(coordinates: list[Value], value: Value, replaces: Value) -> None:
            entry = written.get() - replaces.to_index()
            for level, coordinate in zip(group.levels, coordinates):
                assembly.write_coordinate(buffers, level, entry, coordinate, b.flag(False))
            view.values[entry] = value
            written.set(entry + 1)

        with b.for_(firsts[task], firsts[task + 1]) as bucket:
            start, end = read.get(), positions[bucket + 1].to_index()

            def rewrite() -> None:
                entries.reserve(end - start)
                with b.for_(start, end) as entry:
                    entries.put(entry - start, [view.coordinate(x, entry) for x in group.levels], view.values[entry])
                entries.drain(end - start, push)

            is_done = b.variable(written.get().eq(start) & _is_increasing(view, group.levels, start, end))
            if len(group.levels) == 1 and assembly.is_narrow:
                with b.when(~is_done.get() & written.get().eq(start) & (end - start <= MOST_RANKED)):
                    is_done.set(_rank_in_place(buffers[1], view.values, start, end - start))
            b.branch(is_done.get(), lambda: written.set(end), rewrite)
            read.set(end)
            positions[bucket + 1] = written.get().from_index(positions.element_type)
        ends[task] = written.get()
        entries.release()
    count = _close_gaps(assembly, buffers, total, tasks, firsts, starts, ends)
    b.dealloc(firsts, starts, ends)
    return count


def _close_gaps(
    assembly: Assembly, buffers: list[Value], total: Value, tasks: Value, firsts: Value, starts: Value, ends: Value
) -> Value:
    """All tasks move their entries down at once. Each first saves those that a later task may overwrite."""
    b, (group,), positions = assembly.b, assembly.groups, buffers[0]
    places, saves = b.alloc(INDEX, tasks + 1), b.alloc(INDEX, tasks + 1)
    places[0] = saves[0] = 0
    with b.bookkeeping():
        with b.for_(0, tasks) as task:
            places[task + 1] = places[task] + ends[task] - starts[task]
        count = places[tasks]
        with b.for_(0, tasks) as task:
            saves[task + 1] = saves[task] + (ends[task] - starts[task]).min(total - count)

    def move(source: Value, start: Value, target: Value, to: Value, length: Value, each: Value) -> None:
        b.copy(b.window(source, start * each, length * each), b.window(target, to * each, length * each))

    with b.when(count.ne(total)):
        saved = {part.field: assembly.allocate(part.field, part.length(saves[tasks])) for part in group.parts}
        with b.parallel(tasks) as task:
            tail = saves[task + 1] - saves[task]
            for field, each, _ in group.parts:
                move(buffers[field], ends[task] - tail, saved[field], saves[task], tail, each)
        with b.parallel(tasks) as task:
            start, place, first, tail = starts[task], places[task], firsts[task], saves[task + 1] - saves[task]
            body = ends[task] - start - tail
            for field, each, _ in group.parts:
                move(buffers[field], start, buffers[field], place, body, each)
                move(saved[field], saves[task], buffers[field], place + body, tail, each)
            assembly.seal(positions, first, firsts[task + 1] - first, start, positions, first, place)
        b.dealloc(*saved.values())
    b.dealloc(places, saves)
    return count


def _rank_in_place(coordinates: Value, values: Value, start: Value, count: Value) -> Value:
    """Sorts a few entries, unless some coincide. Tells whether it did."""
    b = start.b
    keys, kept = (on_stack(b, buffer.element_type, MOST_RANKED) for buffer in (coordinates, values))
    rank_sum = b.variable(0)

    def key(number: Value) -> Value:
        kept[number] = values[start + number]
        coordinate = keys[number] = coordinates[start + number]
        return coordinate.to_index()

    def place(slot: Value, _: Value, number: Value) -> None:
        coordinates[start + slot], values[start + slot] = keys[number], kept[number]
        rank_sum.add(slot)

    rank(b, key, count, place)
    is_distinct = (rank_sum.get() * 2).eq(count * (count - 1))
    with b.when(~is_distinct), b.for_(0, count, polls=False) as number:
        place(number, number, number)
    return is_distinct


def _is_increasing(view: Storage, levels: range, start: Value, end: Value) -> Value:
    b = view.b
    is_increasing = b.variable(b.flag(True))
    with b.for_(start + 1, end, polls=False) as entry:
        follows = b.flag(False)
        for level in reversed(levels):
            before, here = view.coordinate(level, entry - 1), view.coordinate(level, entry)
            follows = (here > before) | (here.eq(before) & follows)
        is_increasing.set(is_increasing.get() & follows)
    return is_increasing.get()
