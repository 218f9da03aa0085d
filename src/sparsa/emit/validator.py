"""Emits the checks of buffers from outside, after which kernels can trust them. Arrays and MLIR programs share it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from xdsl.ir import Attribute

from sparsa.emit.storage import checked_product
from sparsa.errors import CoordinateError, SparsaError, StructureError
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.ir import types
from sparsa.ir.value import Value, ValueLike

_LANES = 8
_NARROW_LIMIT = (1 << 31) - 1


@dataclass(frozen=True)
class _Numbers:
    """Every `stride`th element of a buffer, as indices. Given a `lane_type`, a vector of those from the slot on."""

    buffer: Value
    is_signed: bool
    stride: int = 1
    offset: int = 0
    lane_type: Attribute | None = None

    def __getitem__(self, slot: Value) -> Value:
        if self.lane_type is None:
            loaded = self.buffer[slot * self.stride + self.offset]
        else:
            interleaved = slot.b.load_vector(self.buffer, slot * self.stride, _LANES * self.stride)
            loaded = slot.b.shuffle(interleaved, range(self.offset, _LANES * self.stride, self.stride))
        return _widened(loaded, self.lane_type or types.INDEX, self.is_signed)


def _widened(value: Value, type: Attribute, is_signed: bool = False) -> Value:
    if types.scalar_of(value.type) == type:
        return value
    if type == types.INDEX:
        return value.convert("arith.index_cast" if is_signed else "arith.index_castui", type)
    return value.convert("arith.extsi" if is_signed else "arith.extui", type)


class Validator:
    """Ends the call unless every position and coordinate is in range. What to do about order is left to the caller.

    A failure's message is a fixed text. Given `details`, it is a fuller one with a `{}` for each number stored there.
    """

    def __init__(
        self,
        encoding: Encoding,
        level_sizes: Sequence[Value],
        buffers: Sequence[Value],
        value_count: Value,
        are_signed: Sequence[bool] = (),
        details: Value | None = None,
    ) -> None:
        self.b, self._encoding, self._layout = value_count.b, encoding, layout_of(encoding)
        self._sizes, self._buffers, self._value_count = level_sizes, buffers, value_count
        self._are_signed, self._details = are_signed or [False] * len(buffers), details
        self._lengths: dict[int, Value] = {}
        self.is_in_order: dict[int, Value] = {}
        """For each level that starts segments, whether they are as sorted and distinct as its type says."""
        self.has_gaps = self.b.flag(False)
        """Whether some segment does not start where the one before it ends."""

    def check(self, first_level: int = 0) -> list[Value]:
        """Emits the checks, and gives the length in use of each index buffer and of the values."""
        b, count = self.b, self.b.constant(1)
        for number in range(first_level, len(self._encoding.levels)):
            type, parents = self._encoding.levels[number].type, count
            if type.extends_parent:
                continue
            if type.has_positions:
                count = self._check_positions(number, parents)
            else:
                count = checked_product(b, [parents, b.operand(type.first_child(None, self._sizes[number], 1))])
            if not type.full:
                self._check_coordinates(number, parents, count)
        detailed = "the levels describe {} values, and {} are given"
        is_enough = count.within(self._value_count + 1)
        self._require(is_enough, StructureError, "too few values are given", detailed, count, self._value_count)
        return [*(self._lengths[field] for field in sorted(self._lengths)), count]

    def _require(self, holds: Value, error: type[SparsaError], brief: str, detailed: str, *numbers: ValueLike) -> None:
        if self._details is None:
            return self.b.require(holds, error, brief)
        with self.b.when(~holds):
            for slot, number in enumerate(numbers):
                self._details[slot] = number
            self.b.require(holds, error, detailed)

    def _require_length(self, field: int, length: Value) -> None:
        given = self._buffers[field].length
        kind, level = self._layout.fields[field].kind, self._layout.fields[field].level
        messages = f"too few {kind} of level {level} are given", f"level {level} needs {{}} {kind}, and {{}} are given"
        self._require(length.within(given + 1), StructureError, *messages, length, given)
        self._lengths[field] = length

    def _require_in_range(self, level: int, coordinate: Value, position: Value) -> None:
        brief, size = f"a coordinate of level {level} is out of range", self._sizes[level]
        detailed = f"coordinate {{}} of entry {{}} is out of range for level {level} of size {{}}"
        self._require(coordinate.within(size), CoordinateError, brief, detailed, coordinate, position, size)

    def _positions(self, level: int, lane_type: Attribute | None = None) -> _Numbers | None:
        field = self._layout.positions.get(level)
        return None if field is None else _Numbers(self._buffers[field], self._are_signed[field], lane_type=lane_type)

    def _words(self, level: int, lane_type: Attribute | None = None) -> _Numbers:
        field, offset = self._layout.coordinates[level]
        stride = self._layout.fields[field].stride
        return _Numbers(self._buffers[field], self._are_signed[field], stride, offset, lane_type)

    def _coordinate(self, level: int, position: Value, lane_type: Attribute | None = None) -> Value:
        return self._encoding.levels[level].type.coordinate(self._words(level, lane_type), position)

    def _segment(self, level: int, number: Value, count: int = 1) -> tuple[Value, Value]:
        """The positions under `count` parents or, where parents go in lockstep, the slots of that many slices."""
        type, positions = self._encoding.levels[level].type, self._positions(level)
        if type.lockstep > 1 and positions is not None:
            return positions[number * type.slice_words], positions[(number + count) * type.slice_words]
        return type.segment(positions, self._sizes[level], number, number + count)

    def _check_positions(self, level: int, parents: Value) -> Value:
        """Gives the number of the level's positions, gaps included."""
        b, type, subject = self.b, self._encoding.levels[level].type, f"the positions of level {level}"
        self._require_length(self._layout.positions[level], type.position_count(parents))
        brief, highest, has_gaps = f"{subject} do not ascend from 0", b.variable(0), b.variable(self.has_gaps)
        cleared = self._ascending_parents(level, parents) if type.contiguous and type.lockstep == 1 else 0
        if type.contiguous:
            first, _ = self._segment(level, b.constant(0), count=0)
            self._require(first.eq(0), StructureError, brief, f"{subject} start at {{}}, not at 0", first)
        with b.for_(cleared, (parents + (type.lockstep - 1)) // type.lockstep, polls=False) as number:
            start, end = self._segment(level, number)
            if not type.contiguous:
                self._require(start >= 0, StructureError, brief, f"{subject} are negative")
                has_gaps.set(has_gaps.get() | start.ne(highest.get()))
            detailed = f"{subject} are not monotonic: {{}} at index {{}} is followed by {{}}"
            index = number if type.contiguous else number * 2
            self._require(start <= end, StructureError, brief, detailed, start, index, end)
            highest.set(end if type.contiguous else highest.get().max(end))
        self.has_gaps = has_gaps.get()
        return checked_product(b, [highest.get(), b.constant(type.lockstep)])

    def _ascending_parents(self, level: int, parents: Value) -> Value:
        """Compares positions in whole vectors, and gives how many parents that clears. It is never the last one."""
        b, type, positions = self.b, self._encoding.levels[level].type, self._positions(level, types.INDEX)
        count = (parents - 1).max(0) & -_LANES
        descents = b.variable(b.constant(0, types.vector(types.INDEX, _LANES)))
        with b.for_(0, count, _LANES, polls=False) as parent:
            start, end = type.segment(positions, self._sizes[level], parent, parent + 1)
            descents.set(descents.get() + (start > end).to_index())
        return b.select(_sum(descents.get()).eq(0), count, 0)

    def _check_coordinates(self, level: int, parents: Value, count: Value) -> None:
        """Checks the level together with those that add a coordinate to each of its entries."""
        b, type, group = self.b, self._encoding.levels[level].type, [level]
        while self._encoding.has_runs(group[-1]):
            group.append(group[-1] + 1)
        for field in dict.fromkeys(self._layout.coordinates[member][0] for member in group):
            stride = b.constant(self._layout.fields[field].stride)
            self._require_length(field, checked_product(b, [type.word_count(count), stride]))
        if type.lockstep > 1:
            self.is_in_order[level] = self._check_slices(level, parents)
            return
        descents = b.variable(0)
        if type.contiguous:
            # One long pass fills vectors where segments are short. A segment's first entry may descend, though.
            descents.set(self._check_range(group, b.constant(0), count))
            with b.when(descents.get() > 0), b.for_(0, parents, polls=False) as parent:
                start, end = self._segment(level, parent)
                position = start.max(1).min(count - 1)
                is_excused = position.eq(start) & (start < end) & self._descends(group, position)
                descents.set(descents.get() - is_excused.to_index())
        else:
            with b.for_(0, parents) as parent:
                descents.add(self._check_range(group, *self._segment(level, parent)))
        self.is_in_order[level] = descents.get().eq(0)

    def _check_range(self, group: Sequence[int], start: Value, end: Value) -> Value:
        """Checks the coordinates at these positions, and counts the entries that do not follow the one before.

        for p in start + 1..end, in whole vectors:
            outside += coordinates[p] >= sizes;  descents += coordinates[p] <= coordinates[p - 1]
        for p in the rest, or in all of them again if some were outside:
            require(coordinates[p] < sizes);  descents += coordinates[p] <= coordinates[p - 1]
        """
        b, second = self.b, start + 1
        is_narrow = all(types.bit_width(self._words(level).buffer.element_type) <= 32 for level in group)
        lane_type = types.I32 if is_narrow else types.INDEX
        count = (end - second).max(0) & -_LANES
        if is_narrow:
            # The scalar loop takes what 32-bit lanes could not compare or count.
            largest = reduce(Value.max, (self._sizes[level] for level in group), count // _LANES)
            count = b.select(largest <= _NARROW_LIMIT, count, 0)

        def require_in_range(position: Value) -> None:
            for level in group:
                self._require_in_range(level, self._coordinate(level, position), position)

        with b.when(start < end):
            require_in_range(start)
        outside, descents = (b.variable(b.constant(0, types.vector(lane_type, _LANES))) for _ in range(2))
        with b.for_(second, second + count, _LANES, polls=False) as position:
            are_inside = [
                self._coordinate(level, position, lane_type).within(self._sizes[level].from_index(lane_type))
                for level in group
            ]
            outside.set(outside.get() + _widened(~reduce(Value.__and__, are_inside), lane_type))
            descents.set(descents.get() + _widened(self._descends(group, position, lane_type), lane_type))
        total = b.variable(_sum(descents.get()))
        with b.for_(second + b.select(_sum(outside.get()).eq(0), count, 0), end, polls=False) as position:
            require_in_range(position)
            total.add(self._descends(group, position))
        return total.get()

    def _descends(self, group: Sequence[int], position: Value, lane_type: Attribute | None = None) -> Value:
        """Whether an entry breaks the order that the level types promise between it and the one before."""
        levels = self._encoding.levels
        ordered = list(itertools.takewhile(lambda level: levels[level].type.ordered, group))
        may_tie = len(ordered) < len(group) or not levels[group[-1]].type.unique
        later, earlier = ([self._coordinate(x, at, lane_type) for x in ordered] for at in (position, position - 1))
        return self.b.broadcast(~follows(later, earlier, self.b.flag(may_tie)), _LANES if lane_type else None)

    def _check_slices(self, level: int, parents: Value) -> Value:
        """Checks a level whose parents go in lockstep, and tells whether each one's entries ascend.

        for rank in 0..ranks:
            require(rank_of(parent_at(rank)) == rank)
            for slot in the rank's slice:
                if the slot's mask has the rank's lane: require(rank < parents and the coordinate is in range)
        """
        b, type = self.b, self._encoding.levels[level].type
        positions, words = self._positions(level), self._words(level)
        lanes, ascends = type.lockstep, b.variable(b.flag(True))
        ranks, whole = (parents + (lanes - 1)) & -lanes, parents & -lanes
        with b.for_(0, ranks) as rank:
            parent, lane, previous = type.parent_at(positions, rank), rank % lanes, b.variable(-1)
            message = f"the positions of level {level} do not give each parent one lane"
            b.require(parent.within(ranks) & ((rank < whole) | parent.eq(rank)), StructureError, message)
            b.require(type.rank_of(positions, parent).eq(rank), StructureError, message)
            with b.for_(*self._segment(level, rank // lanes), polls=False) as slot:
                coordinate = type.slot_coordinate(words, slot, lane)
                is_stored = (type.mask(words, slot) >> lane & 1).ne(0)
                # Kernels read through the coordinates of padding too, unless those step from lane to lane.
                with b.when(is_stored | (not type.lane_step)):
                    self._require_in_range(level, coordinate, slot * lanes + lane)
                message = f"level {level} stores an entry in a lane that has no parent"
                b.require(~is_stored | (rank < parents), CoordinateError, message)
                ascends.set(ascends.get() & (~is_stored | (coordinate > previous.get())))
                previous.set(b.select(is_stored, coordinate, previous.get()))
        return ascends.get()


def _sum(counts: Value) -> Value:
    return reduce(Value.__add__, (counts.b.lane(counts, lane).to_index() for lane in range(_LANES)))


def follows(later: Sequence[Value], earlier: Sequence[Value], on_tie: Value) -> Value:
    """Compares two lists of coordinates lexicographically."""
    result = on_tie
    for this, previous in zip(reversed(later), reversed(earlier), strict=True):
        result = (this > previous) | (this.eq(previous) & result)
    return result
