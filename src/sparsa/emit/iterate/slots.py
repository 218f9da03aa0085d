"""Walks a sliced level, for one parent or for a whole slice of them in lockstep."""

from collections.abc import Callable
from dataclasses import replace

from sparsa.emit.iterate.cursor import Cursor
from sparsa.emit.scope import Place
from sparsa.emit.storage import Storage
from sparsa.emit.vector.lanes import Index, Lanes
from sparsa.formats.levels import LevelType
from sparsa.ir import types
from sparsa.ir.value import Value

type SlotVisit = Callable[[Index, Place, Value | None], None]
"""Takes the coordinates, their place, and which lanes hold an entry unless all do."""


def parents_in(storage: Storage, ranks: Lanes) -> Lanes:
    """The parents of a whole slice of the last level. `start` stays the slice's first rank."""
    level = len(storage.encoding.levels) - 1
    level_type = storage.encoding.levels[level].type
    listed = ranks.listed()
    parents = tuple(level_type.parent_at(storage.positions(level), rank) for rank in listed)
    return ranks if parents[0] is listed[0] else replace(ranks, each=parents)


def walk_slots(cursor: Cursor, level_type: LevelType, parent: Index, visit: SlotVisit) -> None:
    """Visits the slots of a slice: one lane of each for a single parent, and all lanes for a vector of parents.

    for slot in the slice: if mask[slot] is full: body(all lanes)  else: body(the lanes in the mask)
    """
    b, width, words = cursor.start.b, level_type.lockstep, cursor.storage.words(cursor.level)
    with b.for_(cursor.start // width, cursor.end // width) as slot:
        mask = level_type.mask(words, slot)
        if isinstance(parent, Value):
            lane = cursor.start % width
            with b.when((mask >> lane & 1).ne(0)):
                place = cursor.place(slot * width + lane, b.flag(True))
                visit(level_type.slot_coordinate(words, slot, lane), place, None)
        else:
            _visit_slot(cursor, level_type, slot, mask, visit)


def _visit_slot(cursor: Cursor, level_type: LevelType, slot: Value, mask: Value, visit: SlotVisit) -> None:
    b, width, words = slot.b, level_type.lockstep, cursor.storage.words(cursor.level)
    one = b.constant(1)
    place = cursor.place(Lanes(width, slot * width, one), b.flag(True))
    lanes = range(width if level_type.lane_step is None else 1)
    each = tuple(level_type.slot_coordinate(words, slot, lane) for lane in lanes)

    def visit_lanes(stored: Value | None) -> None:
        by_step = {0: each[0], 1: Lanes(width, each[0], one, stored), None: Lanes(width, one, one, each=each)}
        visit(by_step[level_type.lane_step], place, stored)

    def visit_some() -> None:
        word = types.integer(types.bit_width(cursor.storage.values.element_type))
        bits = b.constant(1, types.vector(word, width)) << b.lane_numbers(width, word)
        visit_lanes((bits & mask.from_index(word)).eq(bits))

    b.branch(mask.eq((1 << width) - 1), lambda: visit_lanes(None), visit_some)
