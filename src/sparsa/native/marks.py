"""Puts the touched indices of a dense workspace in order."""

from collections.abc import Iterator
from contextlib import contextmanager

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.target import host
from sparsa.ir import types
from sparsa.ir.builder import function
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value
from sparsa.native.ranks import MOST_RANKED, rank

EFFORT = 1


def build(module: ModuleOp) -> None:
    """`order(marks, middle, top, keys, count)` sorts distinct keys, and may clear their marks.

    `marks` has a byte a key, set for just these. It has room, cleared, for one byte for every 64 keys from
    `middle` on, and for one for every 4096 from `top` on.
    """
    inputs = [types.memref(types.I8), INDEX, INDEX, types.memref(INDEX), INDEX]
    with function(module, "sparsa.marks.order", inputs) as (b, (marks, middle, top, keys, count)):
        listed, tuning = b.variable(0), host().tuning

        def take_group(group: Value) -> None:
            with _taken(marks, b.constant(0), group) as key:
                keys[listed.get()] = key
                listed.add(1)

        def by_all_groups() -> None:
            with b.for_(0, middle >> 6) as group:
                take_group(group)

        def by_marked_groups() -> None:
            with b.for_(0, count, polls=False) as number:
                key = keys[number]
                marks[middle + (key >> 6)] = marks[top + (key >> 12)] = 1
            with b.for_(0, (marks.length - top) >> 6) as block, _taken(marks, top, block) as large:
                with _taken(marks, middle, large) as group:
                    take_group(group)

        def by_ranks() -> None:
            rank(b, keys.__getitem__, count, lambda slot, key, _: keys.__setitem__(slot, key))

        most = b.select(middle > tuning.largest_scanned_marks, MOST_RANKED, tuning.most_ranked_marks)
        is_few = (count <= most) & (middle < 1 << 31)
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
