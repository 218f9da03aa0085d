"""A tensor in generated code: its sizes and buffers, and how to read its levels."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from xdsl.ir import Attribute

from sparsa.emit.vector.lanes import Index, Lanes, load
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.builder import Builder
from sparsa.ir.value import Value, ValueLike
from sparsa.kernel.plan import Vectors

_RUN_LANES = 16


def product(b: Builder, factors: Iterable[ValueLike]) -> Value:
    return b.operand(math.prod(factors))  # pyright: ignore[reportCallIssue, reportArgumentType]


def checked_product(b: Builder, factors: Sequence[Value]) -> Value:
    """A product of extents for an allocation. One that overflows comes out too large to allocate."""
    exact = product(b, factors)
    if sum(factor.constant != 1 for factor in factors) < 2:
        return exact
    if all(factor.constant is not None for factor in factors):
        return b.constant(min(math.prod(factor.constant or 0 for factor in factors), 1 << 62))
    estimate = product(b, (factor.to_float() for factor in factors))
    return b.select(estimate < 2.0**62, exact, 1 << 62)


def buffer_types(encoding: Encoding, element: Attribute) -> list[Attribute]:
    indices = [types.memref(types.integer(field.width)) for field in layout_of(encoding).fields]
    return [*indices, types.memref(element)]


class _Indices:
    """Every `stride`th element of a buffer, as indices."""

    def __init__(self, buffer: Value, stride: int = 1, offset: ValueLike = 0) -> None:
        self.buffer, self.stride, self.offset = buffer, stride, offset

    def __getitem__(self, slot: ValueLike) -> Value:
        return self.buffer[slot * self.stride + self.offset].to_index()


@dataclass(frozen=True)
class _VectorIndices:
    """The same for each lane. With `is_narrow`, they stay in 32 bits if they have no more."""

    words: _Indices
    is_narrow: bool

    def __getitem__(self, slots: Lanes) -> Value:
        loaded = load(self.words.buffer, slots * self.words.stride + self.words.offset)
        width = types.bit_width(self.words.buffer.element_type)
        if not self.is_narrow or width > 32:
            return loaded.to_index()
        return loaded.convert("arith.extui", types.I32) if width < 32 else loaded


@dataclass(frozen=True)
class Storage:
    """The buffers are one-dimensional and in the order of `layout_of`, with the values last.

    The first element of a buffer can always be read, even if the buffer is empty.
    """

    encoding: Encoding
    sizes: tuple[Value, ...]
    buffers: tuple[Value, ...]

    @property
    def values(self) -> Value:
        return self.buffers[-1]

    @property
    def b(self) -> Builder:
        return self.values.b

    def with_values(self, values: Value) -> Storage:
        return replace(self, buffers=(*self.buffers[:-1], values))

    def level_size(self, level: int) -> Value:
        return self.b.operand(self.encoding.levels[level].size(self.sizes))

    def positions(self, level: int) -> _Indices | None:
        field = layout_of(self.encoding).positions.get(level)
        return None if field is None else _Indices(self.buffers[field])

    def segment(self, level: int, parent: Value, parent_end: Value) -> tuple[Value, Value]:
        level_type = self.encoding.levels[level].type
        return level_type.segment(self.positions(level), self.level_size(level), parent, parent_end)

    def first_leaf(self, level: int, position: Value) -> Value:
        """How many entries lie before a position of `level`, or as far down as that can be told."""
        for below in range(level + 1, len(self.encoding.levels)):
            level_type = self.encoding.levels[below].type
            if not level_type.contiguous:
                break
            position = level_type.first_child(self.positions(below), self.level_size(below), position)
        return position

    def entry_count(self) -> Value:
        """How many values are in use, gaps included."""
        return self.first_leaf(-1, self.b.constant(1)) if self.encoding.is_contiguous else self.values.length

    def words(self, level: int) -> _Indices:
        """The level's part of its coordinates buffer."""
        layout = layout_of(self.encoding)
        field, offset = layout.coordinates[level]
        return _Indices(self.buffers[field], layout.fields[field].stride, offset)

    def coordinate(self, level: int, position: Value) -> Value:
        return self.encoding.levels[level].type.coordinate(self.words(level), position)

    def coordinate_if(self, level: int, position: Value, is_there: Value) -> Value:
        """The coordinate, or an arbitrary one if there is no such position. The buffer may even be empty."""
        words, position = self.words(level), self.b.select(is_there, position, 0)
        if words.stride > 1:
            # Where levels share a buffer, only the first one's coordinate 0 can always be read.
            words = _Indices(words.buffer, words.stride, self.b.select(is_there, self.b.operand(words.offset), 0))
        return self.encoding.levels[level].type.coordinate(words, position)

    def coordinates(self, level: int, positions: Lanes, vectors: Vectors) -> Lanes:
        if not vectors.gathers:
            return replace(positions, each=tuple(self.coordinate(level, p) for p in positions.listed()))
        words = _VectorIndices(self.words(level), vectors.has_narrow_offsets)
        offsets = self.encoding.levels[level].type.coordinate(words, positions)
        return replace(positions, start=self.b.constant(0), offsets=offsets)

    def seek(self, level: int, start: Value, end: Value, coordinate: Value) -> Value:
        """The first position of a sorted segment that holds `coordinate` or more."""
        return bisect(start, end, lambda position: self.coordinate(level, position) < coordinate)

    def run_end(self, level: int, start: Value, end: Value, coordinate: Value) -> Value:
        """The first position from `start` on that does not hold `coordinate`."""
        b, words = self.b, self.words(level)
        position, limit = b.variable(start), b.variable(end)
        if words.stride == 1:
            # Comparing many at once spares a branch on the length of a short run.
            last = b.variable(end - _RUN_LANES)
            with b.while_(lambda: position.get() <= last.get(), polls=False):
                some = b.load_vector(words.buffer, position.get(), _RUN_LANES)
                others = some.ne(coordinate.from_index(some.element_type))
                bits = b.lane(b.value("vector.bitcast", (others,), types.vector(types.integer(_RUN_LANES), 1)), 0)

                def finish() -> None:
                    position.add(bits.to_index().convert("math.cttz", types.INDEX))
                    last.set(-1)
                    limit.set(0)

                b.branch(bits.eq(0), lambda: position.add(_RUN_LANES), finish)
        with b.while_(lambda: position.get() < limit.get(), polls=False):
            is_same = self.coordinate(level, position.get()).eq(coordinate)
            b.branch(is_same, lambda: position.add(1), lambda: limit.set(0))
        return position.get()


def linearize(coordinates: Sequence[Index], sizes: Sequence[Value], start: Index) -> Index:
    """The row-major position under the parent `start`."""
    position = start
    for coordinate, size in zip(coordinates, sizes, strict=True):
        position = position * size + coordinate
    return position


def bisect(start: Value, end: Value, is_before: Callable[[Value], Value]) -> Value:
    """The first number of a range at which `is_before` no longer holds."""
    b = start.b
    low, high = b.variable(start), b.variable(end)
    with b.while_(lambda: low.get() < high.get(), polls=False):
        middle = (low.get() + high.get()) >> 1
        goes_right = is_before(middle)
        low.set(b.select(goes_right, middle + 1, low.get()))
        high.set(b.select(goes_right, high.get(), middle))
    return low.get()
