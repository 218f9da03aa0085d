"""Levels that interleave the entries of `lanes` consecutive parents, so that a vector can take them at once.

A slice of parents has a run of slots. A slot has one position for each parent, and a mask that says
which of them hold an entry; the others are padding. Its words in the coordinates buffer are the mask
and then what the subclass needs to tell each lane's coordinate.

A parent's *rank* tells its slice and lane. It is the parent's own number, unless the level sorts them.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

from sparsa.errors import WidthError
from sparsa.formats.levels.base import LevelBuffers, LevelType

if TYPE_CHECKING:
    from sparsa.ir.builder import Builder
    from sparsa.ir.value import Value

_EXHAUSTED = (1 << 63) - 1
_SLICES_A_TASK = 32
_WINDOWS = 8
_WINDOW_RANGE = (64, 4096)
_SORT_WORDS = 4

type Segments = Sequence[tuple[Value, Value]]
"""The start and end of each lane's entries in a compressed level."""


class _Unsigned:
    """A buffer in generated code, read and written as indices."""

    def __init__(self, buffer: Value) -> None:
        self.buffer = buffer

    def __getitem__(self, word: Value) -> Value:
        return self.buffer[word].to_index()

    def __setitem__(self, word: Value, index: Value) -> None:
        self.buffer[word] = index.from_index(self.buffer.element_type)


class _PositionsOrZero:
    """Reads the positions if `count` is 1, and their first word, which is 0, if it is 0."""

    def __init__(self, positions: Any, count: Any) -> None:
        self.positions, self.count = positions, count

    def __getitem__(self, word: Any) -> Any:
        return self.positions[word * self.count]


class Sliced(LevelType):
    """What the sliced level types share. The one parameter is the number of lanes."""

    parameter_count = 1
    has_positions = True
    repacked = True

    @property
    def lockstep(self) -> int:
        return self.parameters[0]

    @property
    def slot_words(self) -> int:
        return 1 + (self.lockstep if self.lane_step is None else 1)

    def misplacement(self, above: LevelType | None, is_last: bool, block: int | None) -> str | None:
        if self.lockstep not in (2, 4, 8):
            return f"{self.keyword} takes 2, 4 or 8 lanes"
        is_placed = is_last and above is not None and above.full and not above.splits_buffers
        return None if is_placed else f"{self.keyword} must be the last level, under a dense one"

    def position_count(self, parents: Any) -> Any:
        return (parents + (self.lockstep - 1)) // self.lockstep * self.slice_words + 1

    def word_count(self, positions: Any) -> Any:
        return positions // self.lockstep * self.slot_words

    def first_child(self, positions: Any, size: Any, parent: Any) -> Any:
        """Takes a rank."""
        return positions[self.position_count(parent) - 1] * self.lockstep

    def segment(self, positions: Any, size: Any, parent: Any, parent_end: Any) -> tuple[Any, Any]:
        """Takes one parent or none. Every `lockstep`th position of the range is the parent's."""
        lanes, count = self.lockstep, parent_end - parent
        rank = self.rank_of(_PositionsOrZero(positions, count), parent)
        first, after = (positions[(rank // lanes + step) * self.slice_words] for step in (0, count))
        return first * lanes + rank % lanes, after * lanes

    def mask(self, words: Any, slot: Any) -> Any:
        return words[slot * self.slot_words]

    def coordinate(self, words: Any, position: Any) -> Any:
        return self.slot_coordinate(words, position // self.lockstep, position % self.lockstep)

    def slot_coordinate(self, words: Any, slot: Any, lane: Any) -> Any:
        if self.lane_step is None:
            return words[slot * self.slot_words + 1 + lane]
        return words[slot * self.slot_words + 1] - self._last_lane_lead(lane)

    def _last_lane_lead(self, lane: Any) -> Any:
        # A slot stores its last lane's coordinate, which unlike the first one's is never negative.
        return (self.lockstep - 1 - lane) * (self.lane_step or 0)

    def repack(self, b: Builder, compressed: LevelBuffers, parents: Value, size: Value) -> LevelBuffers:
        tight, lanes = compressed.positions, self.lockstep
        assert tight is not None
        slices, stride = (parents + (lanes - 1)) // lanes, self.slice_words
        positions, total = b.alloc(tight.element_type, self.position_count(parents), 0), b.variable(0)
        self._rank_parents(b, _Unsigned(tight), _Unsigned(positions), parents)

        def segments(number: Value) -> list[tuple[Value, Value]]:
            members = [self.parent_at(_Unsigned(positions), number * lanes + lane) for lane in range(lanes)]
            return [(tight[x.min(parents)].to_index(), tight[(x + 1).min(parents)].to_index()) for x in members]

        def count(number: Value) -> None:
            slots = self._slot_count(b, compressed, segments(number))
            positions[(number + 1) * stride] = slots.from_index(positions.element_type)

        _each_slice(b, slices, count)
        with b.for_(stride, slices * stride + 1, stride, polls=False) as word:
            total.add(positions[word])
            positions[word] = total.get().from_index(positions.element_type)
        words = b.alloc(compressed.coordinates.element_type, total.get() * self.slot_words)
        values = b.alloc(compressed.values.element_type, total.get() * lanes)

        def write(slot: Value, stored: Sequence[Value], sources: Sequence[Value], is_taken: Sequence[Value]) -> None:
            mask = reduce(lambda x, y: x | y, (flag.to_index() << lane for lane, flag in enumerate(is_taken)))
            for number, word in enumerate((mask, *stored)):
                words[slot * self.slot_words + number] = word.from_index(words.element_type)
            if self.lane_step:
                fits = stored[0].from_index(words.element_type).to_index().eq(stored[0])
                b.require(fits, WidthError, f"a coordinate of {self} does not fit crdWidth")
            for lane, (source, flag) in enumerate(zip(sources, is_taken)):
                values[slot * lanes + lane] = b.select(flag, compressed.values[source], 0)

        _each_slice(
            b, slices, lambda n: self._merge(b, compressed, segments(n), positions[n * stride].to_index(), write)
        )
        b.dealloc(tight, compressed.coordinates, compressed.values)
        return LevelBuffers(positions, words, values)

    def _rank_parents(self, b: Builder, tight: _Unsigned, positions: _Unsigned, parents: Value) -> None:
        """Writes what `rank_of` and `parent_at` read."""

    def _slot_count(self, b: Builder, compressed: LevelBuffers, segments: Segments) -> Value:
        return self._merge(b, compressed, segments, b.constant(0), lambda *_: None)

    def _merge(
        self, b: Builder, compressed: LevelBuffers, segments: Segments, first: Value, write: Callable[..., None]
    ) -> Value:
        """Hands the slots of one slice to `write`, numbered from `first`. Gives the number after the last."""
        lanes, ends = range(self.lockstep), [end for _, end in segments]
        cursors, slot = [b.variable(start) for start, _ in segments], b.variable(first)
        with b.while_(lambda: reduce(lambda x, y: x | y, (cursors[x].get() < ends[x] for x in lanes)), polls=False):
            is_taken = remains = [cursors[lane].get() < ends[lane] for lane in lanes]
            sources = [b.select(flag, cursor.get(), 0) for flag, cursor in zip(remains, cursors)]
            stored = [compressed.coordinates[source].to_index() for source in sources]
            if self.lane_step is not None:
                keys = [b.select(remains[x], stored[x] + self._last_lane_lead(x), _EXHAUSTED) for x in lanes]
                stored = [reduce(lambda x, y: x.min(y), keys)]
                is_taken = [key.eq(stored[0]) for key in keys]
            write(slot.get(), stored, sources, is_taken)
            slot.add(1)
            for cursor, flag in zip(cursors, is_taken):
                cursor.add(flag)
        return slot.get()


def _each_slice(b: Builder, slices: Value, body: Callable[[Value], object]) -> None:
    with b.parallel((slices + (_SLICES_A_TASK - 1)) // _SLICES_A_TASK) as task:
        with b.for_(task * _SLICES_A_TASK, ((task + 1) * _SLICES_A_TASK).min(slices)) as number:
            body(number)


class Ell(Sliced):
    """Sliced ELL: slot k holds the kth entry of each parent.

    Parents are sorted by length within windows, so a slice's lanes end together and so do its neighbours'.
    After its first slot, a slice has each lane's `parent ^ rank`, and then each of its parents' too.
    The parents after the last whole slice keep their places.
    """

    keyword = "ell"

    @property
    def slice_words(self) -> int:
        return 1 + 2 * self.lockstep

    def _word(self, number: Any) -> Any:
        return number // self.lockstep * self.slice_words + 1 + number % self.lockstep

    def rank_of(self, positions: Any, parent: Any) -> Any:
        return parent ^ positions[self._word(parent) + self.lockstep]

    def parent_at(self, positions: Any, rank: Any) -> Any:
        return rank ^ positions[self._word(rank)]

    def _rank_parents(self, b: Builder, tight: _Unsigned, positions: _Unsigned, parents: Value) -> None:
        # A window is a power of two that the positions can hold, and small enough for threads to have their own.
        index, (least, most) = parents.type, _WINDOW_RANGE
        widest = (b.constant(-1).from_index(tight.buffer.element_type).to_index() & (most - 1)) + 1
        window = b.constant(1) << (63 - (parents // _WINDOWS).max(least).min(widest).convert("math.ctlz", index))
        whole = parents & -self.lockstep
        with b.parallel((whole + window - 1) // window) as task:
            first = task * window
            count = (whole - first).min(window)
            lengths, order = b.alloc(index, count), b.alloc(index, count * _SORT_WORDS)
            with b.for_(0, count, polls=False) as number:
                lengths[number] = tight[first + number + 1] - tight[first + number]
            b.call("sparsa.sort.permutation", (lengths, 1, count, order))
            with b.for_(0, count, polls=False) as number:
                rank, parent = first + number, first + order[number]
                positions[self._word(rank)] = positions[self._word(parent) + self.lockstep] = rank ^ parent
            b.dealloc(lengths, order)

    def _slot_count(self, b: Builder, compressed: LevelBuffers, segments: Segments) -> Value:
        return reduce(lambda x, y: x.max(y), (end - start for start, end in segments))


class Columns(Sliced):
    """A slot holds the entries of one coordinate."""

    keyword = "columns"
    lane_step = 0


class Diagonals(Sliced):
    """A slot holds the entries of one diagonal."""

    keyword = "diagonals"
    lane_step = 1
