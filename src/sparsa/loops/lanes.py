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
    """`start + step * lane`, or else the indices in `each`. Lanes outside `mask` touch no memory."""

    count: int
    start: Value
    step: Value
    mask: Value | None = None
    each: tuple[Value, ...] = ()

    def listed(self) -> Sequence[Value]:
        return self.each or [self.start + self.step * lane for lane in range(self.count)]

    def __add__(self, other: Operand | Lanes) -> Lanes:
        if not isinstance(other, Lanes):
            if self.each:
                return replace(self, each=tuple(index + other for index in self.each))
            return replace(self, start=self.start + other)
        if self.each or other.each:
            return replace(self, each=tuple(x + y for x, y in zip(self.listed(), other.listed())))
        return replace(self, start=self.start + other.start, step=self.step + other.step)

    def __mul__(self, factor: Operand) -> Lanes:
        if self.each:
            return replace(self, each=tuple(index * factor for index in self.each))
        return replace(self, start=self.start * factor, step=self.step * factor)

    __radd__, __rmul__ = __add__, __mul__

    @property
    def is_consecutive(self) -> bool:
        return not self.each and self.step.constant == 1

    def as_vector(self) -> Value:
        b = self.start.b
        return _from_elements(b, self.each) if self.each else b.lane_numbers(self.count) * self.step + self.start


Index = Value | Lanes


def _from_elements(b: Builder, elements: Sequence[Value]) -> Value:
    return b.value("vector.from_elements", elements, types.vector(elements[0].type, len(elements)))


def load(buffer: Value, index: Index) -> Value:
    if isinstance(index, Value):
        return buffer[index]
    if index.is_consecutive:
        return buffer.b.load_vector(buffer, index.start, index.count, index.mask)
    assert index.mask is None
    # Scalar loads beat the gather instructions of most CPUs.
    return _from_elements(buffer.b, [buffer[position] for position in index.listed()])


def store(buffer: Value, index: Index, value: Value) -> None:
    if isinstance(index, Value):
        buffer[index] = value
    else:
        assert index.is_consecutive
        buffer.b.store_vector(buffer, index.start, buffer.b.broadcast(value, index.count), index.mask)


def strips(b: Builder, start: Value, end: Value, vectors: Vectors | None) -> Iterator[AbstractContextManager[Index]]:
    """The loops that together cover a range, widest first. Enter each before asking for the next."""

    @contextmanager
    def whole(start: Value, end: Value, width: int) -> Iterator[Index]:
        with b.for_(start, end, width, unroll=is_static) as index:
            yield index if width == 1 else Lanes(width, index, b.constant(1))

    @contextmanager
    def masked(start: Value, lanes: int) -> Iterator[Index]:
        with b.when(start < end):
            yield Lanes(lanes, start, b.constant(1), b.first_lanes(end - start, lanes))

    is_static = start.constant is not None and end.constant is not None
    for width in vectors.widths if vectors else ():
        stop = start + (end - start) // width * width
        if (start < stop).constant != 0:
            yield whole(start, stop, width)
        start = stop
    if (start < end).constant != 0:
        yield masked(start, vectors.lanes) if vectors and vectors.masks_tail else whole(start, end, 1)
