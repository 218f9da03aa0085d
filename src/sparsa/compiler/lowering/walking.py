"""Visits a tensor's stored entries one by one, for the ops that are not kernels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sparsa.emit.storage import Storage, linearize
from sparsa.ir.value import Value


@dataclass(frozen=True)
class Entry:
    """A stored entry, with its coordinates by level and by dimension."""

    levels: list[Value]
    dims: list[Value]
    value: Value


@contextmanager
def each_entry(storage: Storage, ranges: Mapping[int, tuple[Value, Value]] = {}) -> Iterator[Entry]:
    """Loops in storage order. `ranges` bounds some dimensions; sorted levels skip to the start of theirs."""
    b, encoding = storage.b, storage.encoding
    position, levels = b.constant(0), []
    limits = {level.dim: (b.constant(0), storage.sizes[level.dim]) for level in encoding.levels if level.block}
    limits |= ranges
    with ExitStack() as loops:
        for number, level in enumerate(encoding.levels):
            bounds = None if level.block else limits.get(level.dim)
            if level.type.full:
                size = storage.level_size(number)
                levels.append(loops.enter_context(b.for_(*(bounds or (0, size)))))
                position = position * size + levels[-1]
                continue
            if not level.type.extends_parent:
                start, end = storage.segment(number, position, position + 1)
                if bounds is not None and level.type.ordered:
                    start, end = (storage.seek(number, start, end, bound) for bound in bounds)
                position = loops.enter_context(b.for_(start, end))
            levels.append(storage.coordinate(number, position))
        dims = encoding.dim_coordinates(levels)
        for dim, (low, high) in limits.items():
            loops.enter_context(b.when((dims[dim] - low).within(high - low)))
        yield Entry(levels, dims, storage.values[position])


@contextmanager
def each_index(sizes: Sequence[Value]) -> Iterator[list[Value]]:
    """Loops over a box in row-major order."""
    with ExitStack() as loops:
        yield [loops.enter_context(size.b.for_(0, size)) for size in sizes]


def dense_position(storage: Storage, dims: Sequence[Value]) -> Value:
    """Where an element lies among the values of a tensor whose levels are all dense."""
    sizes = [storage.level_size(level) for level in range(len(storage.encoding.levels))]
    position = linearize(storage.encoding.level_coordinates(dims), sizes, storage.b.constant(0))
    assert isinstance(position, Value)
    return position


def value_at(storage: Storage, dims: Sequence[Value]) -> Value:
    """Looks an element up by searching each sorted level. It is zero if it is not stored."""
    b, encoding = storage.b, storage.encoding
    if encoding.is_dense:
        return storage.values[dense_position(storage, dims)]
    found = b.variable(0, storage.values.element_type)
    with each_entry(storage, {dim: (index, index + 1) for dim, index in enumerate(dims)}) as entry:
        found.set(entry.value)
    return found.get()
