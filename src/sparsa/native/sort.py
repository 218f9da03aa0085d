"""Sorts tuples of coordinates: by the leading bits of the first, and then each group that those leave tied."""

import math
from collections.abc import Callable
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.target import host
from sparsa.ir import types
from sparsa.ir.builder import Builder, function
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value
from sparsa.native.ranks import MOST_RANKED, on_stack, rank

EFFORT = 1

_RANK_BITS = (MOST_RANKED - 1).bit_length()
_FRAME_WORDS = 5
_INDICES = types.memref(INDEX)
_LIST = [_INDICES, INDEX, INDEX, _INDICES]


class _List(NamedTuple):
    """`scratch` has `length` entry numbers, then the key that each is being sorted by, and room for both again."""

    keys: Value
    width: Value
    length: Value
    scratch: Value

    def key(self, slot: Value) -> Value:
        return self.scratch[self.length + slot]

    def put(self, slot: Value, entry: Value, key: Value) -> None:
        self.scratch[slot], self.scratch[self.length + slot] = entry, key


def build(module: ModuleOp) -> None:
    """`permutation(keys, width, count, scratch)` stably sorts `count` tuples of `width` keys.

    It writes their numbers, in order, to the start of `scratch`, which holds four times `count`.
    """
    with function(module, "sparsa.sort.range", [*_LIST, INDEX, INDEX]) as (b, (*fields, start, end)):
        _sort_range(b, _List(*fields), start, end)
    with function(module, "sparsa.sort.permutation", _LIST) as (b, fields):
        entries = _List(*fields)

        def sort_whole() -> None:
            with b.for_(0, entries.length, polls=False) as number:
                entries.put(number, number, entries.keys[number * entries.width])
            b.call("sparsa.sort.range", (*entries, 0, entries.length))

        with b.when(~_rank_few(b, entries)):
            b.branch(entries.length < 2 * host().tuning.sort_grain, sort_whole, lambda: _sort_in_buckets(b, entries))


def _bit_length(value: Value) -> Value:
    return 64 - value.convert("math.ctlz", INDEX)


def _key_range(key: Callable[[Value], Value], start: Value, end: Value) -> tuple[Value, Value]:
    b = start.b
    lowest, highest = b.variable((1 << 63) - 1), b.variable(0)
    with b.for_(start, end, polls=False) as number:
        value = key(number)
        lowest.set(lowest.get().min(value))
        highest.set(highest.get().max(value))
    return lowest.get(), highest.get()


def _rank_few(b: Builder, entries: _List) -> Value:
    """Tells whether the list was short and narrow enough."""
    keys, width, count, scratch = entries
    is_done = b.variable(b.flag(False))
    with b.when(width.eq(1) & (count <= MOST_RANKED)):
        lowest, highest = _key_range(keys.__getitem__, b.constant(0), count)
        with b.when(highest - lowest < 1 << (31 - _RANK_BITS)):

            def place(slot: Value, tagged: Value, _: Value) -> None:
                scratch[slot] = tagged & (MOST_RANKED - 1)

            rank(b, lambda number: (keys[number] - lowest) << _RANK_BITS | number, count, place)
            is_done.set(True)
    return is_done.get()


def _sort_in_buckets(b: Builder, entries: _List) -> None:
    count, buckets = entries.length, 1 << host().tuning.sort_bucket_bits
    tasks = (count // host().tuning.sort_grain).min(b.call("sparsa.core.thread_count", (), [INDEX])[0])
    counters, ends, each = b.alloc(INDEX, tasks * buckets, 0), b.alloc(INDEX, tasks * 2), count // tasks + 1

    def first_key(number: Value) -> Value:
        return entries.keys[number * entries.width]

    def share(task: Value) -> tuple[Value, Value]:
        return task * each, (task * each + each).min(count)

    with b.parallel(tasks) as task:
        ends[task * 2], ends[task * 2 + 1] = _key_range(first_key, *share(task))
    lowest, highest = _key_range(ends.__getitem__, b.constant(0), tasks * 2)
    shift = (_bit_length(highest - lowest) - host().tuning.sort_bucket_bits).max(0)

    def deal(place: Callable[[Value, Value, Value], None], polls: bool) -> None:
        with b.parallel(tasks) as task, b.for_(*share(task), polls=polls) as number:
            key = first_key(number)
            counter = task * buckets + ((key - lowest) >> shift)
            slot = counters[counter]
            counters[counter] = slot + 1
            place(slot, number, key)

    deal(lambda *_: None, polls=False)
    total = b.variable(0)
    with b.for_(0, buckets) as bucket, b.for_(bucket, tasks * buckets, buckets) as counter:
        size, counters[counter] = counters[counter], total.get()
        total.add(size)
    deal(entries.put, polls=True)
    with b.parallel(b.constant(buckets)) as bucket:
        last_task = (tasks - 1) * buckets
        start = b.select(bucket > 0, counters[last_task + (bucket - 1).max(0)], 0)
        b.call("sparsa.sort.range", (*entries, start, counters[last_task + bucket]))
    b.dealloc(counters, ends)


def _sort_range(b: Builder, entries: _List, first: Value, last: Value) -> None:
    """A frame is a range that is sorted but for some low bits of one column, and how far its ties are resolved."""
    # Each frame resolves at least this many bits, as its group was too long for an insertion sort.
    tuning = host().tuning
    fewest_bits = min((tuning.most_insertion_sorted + 1).bit_length(), tuning.radix_bits) * tuning.most_radix_passes
    most_frames = math.ceil(64 / fewest_bits) + 1
    frames, depth = b.alloc(INDEX, entries.width * (most_frames * _FRAME_WORDS)), b.variable(0)
    counters = on_stack(b, INDEX, 1 << tuning.radix_bits)
    start, end, column = b.variable(first), b.variable(last), b.variable(0)
    with b.while_(lambda: end.get() - start.get() > 1):
        lowest, shift = _sort_by_leading_bits(entries, start.get(), end.get(), counters)
        for word, value in enumerate((start.get(), end.get(), column.get(), lowest, shift)):
            frames[depth.get() + word] = value
        depth.add(b.select((shift > 0) | (column.get() + 1 < entries.width), _FRAME_WORDS, 0))
        end.set(0)
        with b.while_(lambda: (depth.get() > 0) & (end.get() - start.get() <= 1)):
            top = depth.get() - _FRAME_WORDS
            cursor, limit, sorted_column, lowest, shift = (frames[top + word] for word in range(_FRAME_WORDS))
            tie = _next_tie(lambda slot: (entries.key(slot) - lowest) >> shift, cursor, limit)
            start.set(tie[0])
            end.set(tie[1])
            frames[top] = tie[1]
            depth.set(b.select(tie[1] < limit, depth.get(), top))
            column.set(sorted_column + shift.eq(0).to_index())
            with b.when(shift.eq(0)), b.for_(*tie) as slot:
                entry = entries.scratch[slot]
                entries.put(slot, entry, entries.keys[entry * entries.width + column.get()])
    b.dealloc(frames)


def _next_tie(key: Callable[[Value], Value], start: Value, end: Value) -> tuple[Value, Value]:
    """The first run of equal keys that is longer than one, or else the last key."""
    b, last = start.b, end - 1
    first = b.variable(start)
    with b.while_(lambda: (first.get() < last) & key(first.get()).ne(key((first.get() + 1).min(last))), polls=False):
        first.add(1)
    after, tied = b.variable(first.get() + 1), key(first.get())
    with b.while_(lambda: (after.get() < end) & key(after.get().min(last)).eq(tied), polls=False):
        after.add(1)
    return first.get(), after.get()


def _sort_by_leading_bits(entries: _List, start: Value, end: Value, counters: Value) -> tuple[Value, Value]:
    """Gives `lowest` and `shift`: the range is then in the order of `(key - lowest) >> shift`."""
    b, tuning = start.b, host().tuning
    lowest, shift = b.variable(0), b.variable(0)

    def by_digits() -> None:
        low, high = _key_range(entries.key, start, end)
        bits, widest = _bit_length(high - low), _bit_length(end - start).min(tuning.radix_bits)
        passes = ((bits + widest - 1) // widest).min(tuning.most_radix_passes)
        digit_bits = ((bits + passes - 1) // passes.max(1)).min(widest)
        lowest.set(low)
        shift.set((bits - digit_bits * passes).max(0))
        _radix(entries, start, end, lambda key: (key - low) >> shift.get(), passes, digit_bits, counters)

    b.branch(end - start <= tuning.most_insertion_sorted, lambda: _insert(entries, start, end), by_digits)
    return lowest.get(), shift.get()


def _insert(entries: _List, start: Value, end: Value) -> None:
    b = start.b
    with b.for_(start + 1, end) as slot:
        entry, key, hole = entries.scratch[slot], entries.key(slot), b.variable(slot)
        with b.while_(lambda: (hole.get() > start) & (entries.key((hole.get() - 1).max(start)) > key), polls=False):
            entries.put(hole.get(), entries.scratch[hole.get() - 1], entries.key(hole.get() - 1))
            hole.add(-1)
        entries.put(hole.get(), entry, key)


def _radix(
    entries: _List,
    start: Value,
    end: Value,
    leading: Callable[[Value], Value],
    passes: Value,
    digit_bits: Value,
    counters: Value,
) -> None:
    """Least significant digit first, going back and forth between the halves of `scratch`."""
    b, count, scratch = start.b, entries.length, entries.scratch
    buckets, source = b.constant(1) << digit_bits, b.variable(0)
    with b.for_(0, passes) as number:
        origin, target = source.get(), count * 2 - source.get()

        def digit(key: Value) -> Value:
            return (leading(key) >> (number * digit_bits)) & (buckets - 1)

        b.fill(b.window(counters, 0, buckets), 0)
        with b.for_(origin + start, origin + end) as slot:
            bucket = digit(entries.key(slot))
            counters[bucket] = counters[bucket] + 1
        running = b.variable(target + start)
        with b.for_(0, buckets, polls=False) as bucket:
            size, counters[bucket] = counters[bucket], running.get()
            running.add(size)
        with b.for_(origin + start, origin + end) as slot:
            key = entries.key(slot)
            bucket = digit(key)
            place = counters[bucket]
            counters[bucket] = place + 1
            entries.put(place, scratch[slot], key)
        source.set(target)
    with b.when(source.get().ne(0)):
        for first in (start, count + start):
            b.copy(b.window(scratch, source.get() + first, end - start), b.window(scratch, first, end - start))
