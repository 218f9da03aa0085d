"""Walks one tensor level by level, in storage order, for the ops that are not kernels."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from sparsa.emit.iterate.cursor import Cursor, Span, holds_entry, root
from sparsa.emit.storage import Storage
from sparsa.ir.value import Value


class StoredEntry(NamedTuple):
    """An entry with its coordinates by level and by dimension."""

    levels: list[Value]
    dims: list[Value]
    value: Value


@contextmanager
def walk(
    storage: Storage, levels: range, parent: Span, ranges: Mapping[int, tuple[Value, Value]] = {}
) -> Iterator[tuple[list[Value], Span]]:
    """Loops over these levels under `parent`, and gives their coordinates and the span on the last.

    A level that can skip what lies outside `ranges` does. Each level is one loop, or none:

        for p0 in segment(parent):      # dense or compressed
            i, j = crd0[p0], crd1[p0]   # a singleton shares the loop above it
            for p2 in segment(p0): ...
    """
    b, encoding, coordinates, span = storage.b, storage.encoding, [], parent
    joins_runs = bool(levels) and encoding.has_runs(levels[-1])
    with ExitStack() as loops:
        for number in levels:
            level = encoding.levels[number]
            if level.type.extends_parent and number > levels.start and not joins_runs:
                coordinates.append(storage.coordinate(number, span[0]))
                continue
            cursor = Cursor.under(storage, number, span, joins_runs=joins_runs)
            if level.dim in ranges and not level.block:
                cursor = cursor.between(*ranges[level.dim])
            span = loops.enter_context(cursor.spans())
            loops.enter_context(b.when(holds_entry(storage, number, span[0])))
            coordinates.append(cursor.coordinate(span[0]))
        yield coordinates, span


@contextmanager
def each_entry(storage: Storage, ranges: Mapping[int, tuple[Value, Value]] = {}) -> Iterator[StoredEntry]:
    """Loops over the stored entries within the `ranges` of some dimensions, less the cells where blocks overhang."""
    b, encoding = storage.b, storage.encoding
    limits = {level.dim: (b.constant(0), storage.sizes[level.dim]) for level in encoding.levels if level.block}
    limits |= ranges
    with walk(storage, range(len(encoding.levels)), root(b), ranges) as (levels, span), ExitStack() as guards:
        dims = encoding.dim_coordinates(levels)
        for dim, (low, high) in limits.items():
            guards.enter_context(b.when((dims[dim] - low).within(high - low)))
        yield StoredEntry(levels, dims, storage.values[span[0]])


@contextmanager
def each_index(sizes: Sequence[Value]) -> Iterator[list[Value]]:
    """Loops over a box in row-major order."""
    with ExitStack() as loops:
        yield [loops.enter_context(size.b.for_(0, size)) for size in sizes]
