"""Levels that interleave the entries of `lanes` consecutive parents, so that a vector can take them at once.

A slice of parents has a run of slots. A slot has one position for each parent, and a mask that says
which of them hold an entry; the others are padding. Its words in the coordinates buffer are the mask
and then what the subclass needs to tell each lane's coordinate.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, ClassVar

from sparsa.errors import WidthError
from sparsa.formats.levels.base import LevelBuffers, LevelType

if TYPE_CHECKING:
    from sparsa.dialects.builder import Builder
    from sparsa.dialects.value import Value

_EXHAUSTED = (1 << 63) - 1
_SLICES_A_TASK = 256


class Sliced(LevelType):
    parameter_count = 1
    has_positions = True
    repacked = True

    lane_step: ClassVar[int | None]
    """How much greater each lane's coordinate is than the one before, if a slot stores only one."""

    @property
    def lockstep(self) -> int:
        return self.parameters[0]

    @property
    def slot_words(self) -> int:
        return 1 + (self.lockstep if self.lane_step is None else 1)

    @property
    def reads_padding(self) -> bool:
        """Whether kernels read through the coordinates of padding, which must then be in range."""
        return not self.lane_step

    def misplacement(self, above: LevelType | None, is_last: bool, block: int | None) -> str | None:
        if self.lockstep not in (2, 4, 8):
            return f"{self.keyword} takes 2, 4 or 8 lanes"
        is_placed = is_last and above is not None and above.full and not above.splits_buffers
        return None if is_placed else f"{self.keyword} must be the last level, under a dense one"

    def position_count(self, parents: Any) -> Any:
        return (parents + (self.lockstep - 1)) // self.lockstep + 1

    def word_count(self, positions: Any) -> Any:
        return positions // self.lockstep * self.slot_words

    def first_child(self, positions: Any, size: Any, parent: Any) -> Any:
        return positions[self.position_count(parent) - 1] * self.lockstep

    def segment(self, positions: Any, size: Any, parent: Any, parent_end: Any) -> tuple[Any, Any]:
        """Every `lockstep`th position of this range is the parent's."""
        start = positions[parent // self.lockstep] * self.lockstep
        return start + parent % self.lockstep, self.first_child(positions, size, parent_end)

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
        slices = self.position_count(parents) - 1
        positions, total = b.alloc(tight.element_type, slices + 1), b.variable(0)

        def count(number: Value) -> None:
            slots = self._merge(b, compressed, parents, number, b.constant(0), lambda *_: None)
            positions[number + 1] = slots.from_index(positions.element_type)

        _each_slice(b, slices, count)
        positions[0] = 0
        with b.for_(1, slices + 1) as number:
            total.add(positions[number])
            positions[number] = total.get().from_index(positions.element_type)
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

        _each_slice(b, slices, lambda n: self._merge(b, compressed, parents, n, positions[n].to_index(), write))
        b.dealloc(tight, compressed.coordinates, compressed.values)
        return LevelBuffers(positions, words, values)

    def _merge(
        self,
        b: Builder,
        compressed: LevelBuffers,
        parents: Value,
        number: Value,
        first: Value,
        write: Callable[..., None],
    ) -> Value:
        """Hands the slots of one slice to `write`, numbered from `first`. Gives the number after the last."""
        tight, lanes = compressed.positions, range(self.lockstep)
        assert tight is not None
        edges = [tight[(number * self.lockstep + lane).min(parents)].to_index() for lane in range(self.lockstep + 1)]
        cursors, slot = [b.variable(edge) for edge in edges[:-1]], b.variable(first)
        with b.while_(lambda: reduce(lambda x, y: x | y, (cursors[lane].get() < edges[lane + 1] for lane in lanes))):
            is_taken = remains = [cursors[lane].get() < edges[lane + 1] for lane in lanes]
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
    """Sliced ELL: slot k holds the kth entry of each parent."""

    keyword = "ell"
    lane_step = None


class Columns(Sliced):
    """A slot holds the entries of one coordinate."""

    keyword = "columns"
    lane_step = 0


class Diagonals(Sliced):
    """A slot holds the entries of one diagonal."""

    keyword = "diagonals"
    lane_step = 1
