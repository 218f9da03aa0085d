"""Puts a workspace's coordinates in order."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from xdsl.dialects.builtin import ModuleOp

from sparsa.dialects import types
from sparsa.dialects.builder import Builder, function
from sparsa.dialects.control_flow import segments
from sparsa.dialects.types import I32, INDEX
from sparsa.dialects.value import Value

EFFORT = 1

MOST_RANKED = 128
"""Up to here, comparing every key with every other in vectors beats any sort with branches."""
MOST_RANKED_KEYS = 16
LARGEST_SCANNED = 1 << 20
"""Marks give more keys than that in order faster, unless they span more than this many bytes."""
MOST_INSERTED = 24
LANES = 8
RADIX_BITS = 11

_RANK_BITS = (MOST_RANKED - 1).bit_length()
_INDICES = types.memref(INDEX)


def build(module: ModuleOp) -> None:
    _define_permutation(module)
    _define_filled(module)


def on_stack(b: Builder, element: types.Attribute, count: int) -> Value:
    return b.value("memref.alloca", (), types.memref(element, (count,)), segments(0, 0))


def _bit_length(value: Value) -> Value:
    return 64 - value.convert("math.ctlz", INDEX)


def _key_range(b: Builder, key: Callable[[Value], Value], count: Value) -> tuple[Value, Value]:
    lowest, highest = b.variable((1 << 63) - 1), b.variable(0)
    with b.for_(0, count) as number:
        value = key(number)
        lowest.set(lowest.get().min(value))
        highest.set(highest.get().max(value))
    return lowest.get(), highest.get()


def rank(b: Builder, key: Callable[[Value], Value], count: Value, place: Callable[[Value, Value, Value], None]) -> None:
    """Calls `place(rank, key, number)` for each of a few keys below 2^31. Equal keys get one rank."""
    keys, ranks = on_stack(b, I32, MOST_RANKED + 2 * LANES), on_stack(b, I32, MOST_RANKED + 2 * LANES)
    with b.for_(0, count) as number:
        keys[number] = key(number).from_index(I32)
    with b.for_(0, count, 2 * LANES) as start:
        some = b.load_vector(keys, start, 2 * LANES)
        smaller = b.variable(b.constant(0, some.type))
        with b.for_(0, count) as other:
            smaller.set(smaller.get() - (some > keys[other]).convert("arith.extsi", I32))
        b.store_vector(ranks, start, smaller.get())
    with b.for_(0, count) as number:
        place(ranks[number].to_index(), keys[number].to_index(), number)


def _define_permutation(module: ModuleOp) -> None:
    """`permutation(keys, width, count, scratch)` stably sorts `count` tuples of `width` keys.

    It writes their numbers, in order, to the start of `scratch`, which holds four times `count`.
    """
    with function(module, "sparsa.sort.permutation", [_INDICES, INDEX, INDEX, _INDICES]) as (b, arguments):
        keys, width, count, scratch = arguments
        is_done = b.variable(b.flag(False))
        with b.when(width.eq(1) & (count <= MOST_RANKED)):
            lowest, highest = _key_range(b, keys.__getitem__, count)
            with b.when(highest - lowest < 1 << (31 - _RANK_BITS)):

                def place(slot: Value, tagged: Value, _: Value) -> None:
                    scratch[slot] = tagged & (MOST_RANKED - 1)

                rank(b, lambda number: (keys[number] - lowest) << _RANK_BITS | number, count, place)
                is_done.set(True)
        with b.when(~is_done.get()):
            with b.for_(0, count) as number:
                scratch[number] = number
            with b.for_(0, width) as passes:
                with b.for_(0, count) as number:
                    scratch[count + number] = keys[scratch[number] * width + (width - 1 - passes)]
                b.branch(count <= MOST_INSERTED, lambda: _insert(b, scratch, count), lambda: _radix(b, scratch, count))


def _insert(b: Builder, scratch: Value, count: Value) -> None:
    """Sorts the numbers at the start of `scratch` by the keys after them."""
    with b.for_(1, count) as number:
        entry, key, hole = scratch[number], scratch[count + number], b.variable(number)
        with b.while_(lambda: (hole.get() > 0) & (scratch[count + hole.get() - 1] > key)):
            for half in (hole.get(), count + hole.get()):
                scratch[half] = scratch[half - 1]
            hole.add(-1)
        scratch[hole.get()], scratch[count + hole.get()] = entry, key


def _radix(b: Builder, scratch: Value, count: Value) -> None:
    """As `_insert`, least significant digit first, going back and forth between the halves of `scratch`."""
    starts = on_stack(b, INDEX, 1 << RADIX_BITS)
    lowest, highest = _key_range(b, lambda number: scratch[count + number], count)
    bits, widest = _bit_length(highest - lowest), _bit_length(count).min(RADIX_BITS)
    passes = (bits + widest - 1) // widest
    digit_bits = (bits + passes - 1) // passes.max(1)
    buckets, source = b.constant(1) << digit_bits, b.variable(0)
    with b.for_(0, passes) as number:
        origin, target = source.get(), count * 2 - source.get()

        def digit(key: Value) -> Value:
            return ((key - lowest) >> (number * digit_bits & 63)) & (buckets - 1)

        b.fill(b.window(starts, 0, buckets), 0)
        with b.for_(0, count) as entry:
            bucket = digit(scratch[origin + count + entry])
            starts[bucket] = starts[bucket] + 1
        running = b.variable(target)
        with b.for_(0, buckets) as bucket:
            size, starts[bucket] = starts[bucket], running.get()
            running.add(size)
        with b.for_(0, count) as entry:
            key = scratch[origin + count + entry]
            bucket = digit(key)
            slot = starts[bucket]
            starts[bucket] = slot + 1
            scratch[slot], scratch[slot + count] = scratch[origin + entry], key
        source.set(target)
    with b.when(source.get().ne(0)):
        b.copy(b.window(scratch, source.get(), count), b.window(scratch, 0, count))


def _define_filled(module: ModuleOp) -> None:
    """`filled(marks, middle, top, keys, count)` sorts distinct keys, and may clear their marks.

    `marks` has a byte a key, set for just these. It has room, cleared, for one byte for every 64 keys from
    `middle` on, and for one for every 4096 from `top` on.
    """
    inputs = [types.memref(types.I8), INDEX, INDEX, _INDICES, INDEX]
    with function(module, "sparsa.sort.filled", inputs) as (b, (marks, middle, top, keys, count)):
        listed = b.variable(0)

        def take_group(group: Value) -> None:
            with _taken(marks, b.constant(0), group) as key:
                keys[listed.get()] = key
                listed.add(1)

        def by_all_groups() -> None:
            with b.for_(0, middle >> 6) as group:
                take_group(group)

        def by_marked_groups() -> None:
            with b.for_(0, count) as number:
                key = keys[number]
                marks[middle + (key >> 6)] = marks[top + (key >> 12)] = 1
            with b.for_(0, (marks.length - top) >> 6) as block, _taken(marks, top, block) as large:
                with _taken(marks, middle, large) as group:
                    take_group(group)

        def by_ranks() -> None:
            rank(b, keys.__getitem__, count, lambda slot, key, _: keys.__setitem__(slot, key))

        is_few = (count <= b.select(middle > LARGEST_SCANNED, MOST_RANKED, MOST_RANKED_KEYS)) & (middle < 1 << 31)
        b.branch(is_few, by_ranks, lambda: b.branch(middle >> 5 <= count, by_all_groups, by_marked_groups))


@contextmanager
def _taken(marks: Value, tier: Value, block: Value) -> Iterator[Value]:
    """Loops over the marks that are set among a block of 64, and clears them."""
    b, first = block.b, block << 6
    found = b.load_vector(marks, tier + first, 64)
    b.store_vector(marks, tier + first, b.constant(0, found.type))
    word = b.value("vector.bitcast", (found.ne(0),), types.vector(types.I64, 1))
    bits = b.variable(b.lane(word, 0).to_index())
    with b.while_(lambda: bits.get().ne(0)):
        yield first + bits.get().convert("math.cttz", INDEX)
        bits.set(bits.get() & (bits.get() - 1))
