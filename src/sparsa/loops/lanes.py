"""Indices that differ from one vector lane to the next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace

from sparsa.dialects import types
from sparsa.dialects.builder import Builder
from sparsa.dialects.value import Operand, Value
from sparsa.loops.schedule import Vectors


@dataclass(frozen=True)
class Lanes:
    """`start + step * lane`; or `start` plus the vector `offsets`; or the indices in `each`.

    Lanes outside `mask` touch no memory. Lanes that are listed in `each` have no mask.
    """

    count: int
    start: Value
    step: Value
    mask: Value | None = None
    each: tuple[Value, ...] = ()
    offsets: Value | None = None

    def listed(self) -> Sequence[Value]:
        return self.each or [self.start + self.step * lane for lane in range(self.count)]

    def __add__(self, other: Operand | Lanes) -> Lanes:
        if not isinstance(other, Lanes):
            if self.each:
                return replace(self, each=tuple(index + other for index in self.each))
            return replace(self, start=self.start + other)
        if self.offsets is not None or other.offsets is not None:
            return replace(self, start=self.start * 0, each=(), offsets=self.as_vector() + other.as_vector())
        if self.each or other.each:
            return replace(self, each=tuple(x + y for x, y in zip(self.listed(), other.listed())))
        mask = other.mask if self.mask is None else self.mask
        return replace(self, start=self.start + other.start, step=self.step + other.step, mask=mask)

    def __mul__(self, factor: Operand) -> Lanes:
        if isinstance(factor, int) and factor == 1:
            return self
        if self.each:
            return replace(self, each=tuple(index * factor for index in self.each))
        offsets = None if self.offsets is None else self.offsets.to_index() * factor
        return replace(self, start=self.start * factor, step=self.step * factor, offsets=offsets)

    __radd__, __rmul__ = __add__, __mul__

    @property
    def is_consecutive(self) -> bool:
        return not self.each and self.offsets is None and self.step.constant == 1

    def as_vector(self) -> Value:
        b = self.start.b
        if self.each:
            return _from_elements(b, self.each)
        return (
            b.lane_numbers(self.count) * self.step if self.offsets is None else self.offsets.to_index()
        ) + self.start

    @property
    def is_listable(self) -> bool:
        return self.offsets is None and self.mask is None and not isinstance(self.count, types.Scalable)

    def base_and_offsets(self) -> tuple[Value, Value]:
        return (self.start * 0, self.as_vector()) if self.offsets is None else (self.start, self.offsets)


Index = Value | Lanes


def _from_elements(b: Builder, elements: Sequence[Value]) -> Value:
    return b.value("vector.from_elements", elements, types.vector(elements[0].type, len(elements)))


def load(buffer: Value, index: Index) -> Value:
    if isinstance(index, Value):
        return buffer[index]
    if index.is_consecutive:
        return buffer.b.load_vector(buffer, index.start, index.count, index.mask)
    if index.each or index.is_listable:
        return _from_elements(buffer.b, [buffer[position] for position in index.listed()])
    return buffer.b.gather(buffer, *index.base_and_offsets(), index.mask)


def store(buffer: Value, index: Index, value: Value) -> None:
    b = buffer.b
    if isinstance(index, Value):
        buffer[index] = value
    elif index.is_consecutive:
        b.store_vector(buffer, index.start, b.broadcast(value, index.count), index.mask)
    elif index.each:
        for lane, position in enumerate(index.each):
            buffer[position] = b.lane(b.broadcast(value, index.count), lane)
    else:
        b.scatter(buffer, *index.base_and_offsets(), index.mask, b.broadcast(value, index.count))


def strips(b: Builder, start: Value, end: Value, vectors: Vectors | None) -> Iterator[AbstractContextManager[Index]]:
    """The loops that together cover a range, widest first. Enter each before asking for the next."""

    @contextmanager
    def whole(start: Value, end: Value, width: int | None) -> Iterator[Index]:
        with b.for_(start, end, 1 if width is None else b.lane_count(width), unroll=is_static) as index:
            yield index if width is None else Lanes(width, index, b.constant(1))

    @contextmanager
    def masked(start: Value, vectors: Vectors) -> Iterator[Index]:
        with b.when(start < end):
            lanes, rest = vectors.lanes, end - start
            mask = b.first_lanes(rest, lanes) if vectors.has_narrow_masks else b.lane_numbers(lanes) < rest
            yield Lanes(lanes, start, b.constant(1), mask)

    is_static = start.constant is not None and end.constant is not None
    for width in vectors.widths if vectors else ():
        count = b.lane_count(width)
        stop = start + (end - start) // count * count
        if (start < stop).constant != 0:
            yield whole(start, stop, width)
        start = stop
    if (start < end).constant != 0:
        yield masked(start, vectors) if vectors and vectors.masks_tail else whole(start, end, None)
