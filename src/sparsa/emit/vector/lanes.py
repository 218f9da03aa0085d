"""Indices that differ from one vector lane to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sparsa.ir import types
from sparsa.ir.builder import static_list
from sparsa.ir.value import Value, ValueLike


@dataclass(frozen=True)
class Lanes:
    """`start + step * lane`; or `start` plus the vector `offsets`; or the indices in `each`.

    Lanes outside `mask` touch no memory. Lanes that are listed in `each` have no mask.
    The upper half of the lanes lies `overlap` earlier. Lanes outside `wanted` are read, and do not count.
    """

    count: int
    start: Value
    step: Value
    mask: Value | None = None
    each: tuple[Value, ...] = ()
    offsets: Value | None = None
    overlap: Value | None = None
    wanted: Value | None = None

    def halves(self) -> tuple[Lanes, Lanes]:
        assert self.overlap is not None
        lower = replace(self, count=self.count // 2, overlap=None)
        return lower, lower + (self.step * lower.count - self.overlap)

    def listed(self) -> Sequence[Value]:
        if self.overlap is not None:
            return [index for half in self.halves() for index in half.listed()]
        return self.each or [self.start + self.step * lane for lane in range(self.count)]

    def __add__(self, other: ValueLike | Lanes) -> Lanes:
        if not isinstance(other, Lanes):
            if self.each:
                return replace(self, each=tuple(index + other for index in self.each))
            return replace(self, start=self.start + other)
        if self.offsets is not None or other.offsets is not None:
            return replace(self, start=self.start * 0, each=(), offsets=self.as_vector() + other.as_vector())
        if self.each or other.each:
            return replace(self, each=tuple(x + y for x, y in zip(self.listed(), other.listed())))
        mask = other.mask if self.mask is None else self.mask
        overlap = None if self.overlap is None or other.overlap is None else self.overlap + other.overlap
        return replace(self, start=self.start + other.start, step=self.step + other.step, mask=mask, overlap=overlap)

    def __mul__(self, factor: ValueLike) -> Lanes:
        if isinstance(factor, int) and factor == 1:
            return self
        if self.each:
            return replace(self, each=tuple(index * factor for index in self.each))
        offsets = None if self.offsets is None else self.offsets.to_index() * factor
        overlap = None if self.overlap is None else self.overlap * factor
        return replace(self, start=self.start * factor, step=self.step * factor, offsets=offsets, overlap=overlap)

    __radd__, __rmul__ = __add__, __mul__

    @property
    def is_consecutive(self) -> bool:
        return not self.each and self.offsets is None and self.step.constant == 1

    def as_vector(self) -> Value:
        b = self.start.b
        if self.each:
            return from_elements(self.each)
        if self.overlap is not None:
            return _joined(*(half.as_vector() for half in self.halves()))
        offsets = b.lane_numbers(self.count) * self.step if self.offsets is None else self.offsets.to_index()
        return offsets + self.start

    @property
    def is_listable(self) -> bool:
        return self.offsets is None and self.mask is None and not isinstance(self.count, types.Scalable)

    def base_and_offsets(self) -> tuple[Value, Value]:
        return (self.start * 0, self.as_vector()) if self.offsets is None else (self.start, self.offsets)


type Index = Value | Lanes


def from_elements(elements: Sequence[Value]) -> Value:
    return elements[0].b.value("vector.from_elements", elements, types.vector(elements[0].type, len(elements)))


def picked(first: Value, second: Value, lanes: Sequence[int]) -> Value:
    """Some lanes of two vectors, which are numbered one after the other."""
    type = types.vector(first.element_type, len(lanes))
    return first.b.value("vector.shuffle", (first, second), type, {"mask": static_list(*lanes)})


def _joined(lower: Value, upper: Value) -> Value:
    return picked(lower, upper, range(2 * (lower.lanes or 1)))


def load(buffer: Value, index: Index) -> Value:
    if isinstance(index, Value):
        return buffer[index]
    if index.overlap is not None:
        return _joined(*(load(buffer, half) for half in index.halves()))
    if index.is_consecutive:
        return buffer.b.load_vector(buffer, index.start, index.count, index.mask)
    if index.each or index.is_listable:
        return from_elements([buffer[position] for position in index.listed()])
    return buffer.b.gather(buffer, *index.base_and_offsets(), index.mask)


def store(buffer: Value, index: Index, value: Value, streams: bool = False) -> None:
    """With `streams`, whole vectors go past the caches."""
    b = buffer.b
    if isinstance(index, Value):
        buffer[index] = value
        return
    value = b.broadcast(value, index.count)
    if index.overlap is not None:
        for first, half in zip((0, index.count // 2), index.halves()):
            store(buffer, half, b.shuffle(value, range(first, first + half.count)), streams)
    elif index.is_consecutive and streams and index.mask is None:
        b.stream_vector(buffer, index.start, value)
    elif index.is_consecutive:
        b.store_vector(buffer, index.start, value, index.mask)
    elif index.each:
        for lane, position in enumerate(index.each):
            buffer[position] = b.lane(value, lane)
    else:
        b.scatter(buffer, *index.base_and_offsets(), index.mask, value)
