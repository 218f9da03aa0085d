"""Finds a coordinate in a sorted level."""

from __future__ import annotations

from sparsa.emit.storage import Storage
from sparsa.formats.levels.sliced import Sliced
from sparsa.ir.value import Value

Span = tuple[Value, Value]
"""One position, or a run of them that share a coordinate. It is empty where nothing is stored."""


def segment_under(source: Storage, level: int, parent: Span) -> Span:
    """As `Storage.segment`, for a parent that may be empty and lie anywhere."""
    b, is_there = source.b, parent[0] < parent[1]
    start, end = source.segment(level, *(b.select(is_there, edge, 0) for edge in parent))
    return start, b.select(is_there, end, start)


def holds_entry(source: Storage, level: int, position: Value) -> Value:
    """Whether the position is not padding."""
    level_type = source.encoding.levels[level].type
    if not isinstance(level_type, Sliced):
        return source.b.flag(True)
    mask = level_type.mask(source.words(level), position // level_type.lockstep)
    return (mask >> position % level_type.lockstep & 1).ne(0)


def search(source: Storage, level: int, parent: Span, coordinate: Value) -> Span:
    """Where a coordinate is stored under `parent`."""
    b, level_type = source.b, source.encoding.levels[level].type
    if level_type.full:
        position = parent[0] * source.level_size(level) + coordinate
        return position, position + (parent[1] - parent[0])
    start, end = segment_under(source, level, parent)
    if level_type.lockstep > 1:
        # Padding has no order, so the segment is scanned.
        found = b.variable(-1)
        with b.for_(start, end, level_type.lockstep) as position:
            is_match = holds_entry(source, level, position) & source.coordinate(level, position).eq(coordinate)
            found.set(b.select(is_match, position, found.get()))
        return found.get().max(0), found.get() + 1
    first = source.seek(level, start, end, coordinate)
    if source.encoding.has_runs(level):
        return first, source.seek(level, first, end, coordinate + 1)
    is_inside = first < end
    is_found = is_inside & source.coordinate(level, b.select(is_inside, first, 0)).eq(coordinate)
    return first, first + is_found.to_index()
