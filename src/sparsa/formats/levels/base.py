"""What every level type can say about itself.

The position arithmetic is written against operators alone, so the same method serves scalars and
vectors, in kernels and in the validator.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

if TYPE_CHECKING:
    from sparsa.ir.builder import Builder
    from sparsa.ir.value import Value


class LevelBuffers(NamedTuple):
    """The buffers of one level in generated code, and the values if it is the last level."""

    positions: Value | None
    coordinates: Value
    values: Value


@dataclass(frozen=True)
class LevelType:
    """How one level maps each parent position to the coordinates stored under it."""

    unique: bool = True
    ordered: bool = True
    soa: bool = False
    parameters: tuple[int, ...] = ()

    by_keyword: ClassVar[dict[str, type[LevelType]]] = {}

    keyword: ClassVar[str]
    parameter_count: ClassVar[int] = 0
    full: ClassVar[bool] = False
    """Every coordinate is stored, so none is written down."""
    has_positions: ClassVar[bool] = False
    contiguous: ClassVar[bool] = True
    """The children of consecutive parents follow each other without gaps."""
    extends_parent: ClassVar[bool] = False
    """The level adds one more coordinate to each of its parent's positions."""
    splits_buffers: ClassVar[bool] = False
    """Outside Sparsa, each coordinate of the level has buffers of its own."""
    repacked: ClassVar[bool] = False
    """The level is written as a compressed one, which `repack` then rearranges."""
    lane_step: ClassVar[int | None] = None
    """How much greater each lane's coordinate is than the one before, if a slot stores only one."""

    def __init_subclass__(cls) -> None:
        if "keyword" in cls.__dict__:
            LevelType.by_keyword[cls.keyword] = cls

    @property
    def lockstep(self) -> int:
        """How many consecutive parents have their positions interleaved; see `Sliced`."""
        return 1

    @property
    def slice_words(self) -> int:
        """The words in the positions buffer for each slice of `lockstep` parents."""
        return 1

    def rank_of(self, positions: Any, parent: Any) -> Any:
        """The parent's place in the order in which the level stores its parents' entries."""
        return parent

    def parent_at(self, positions: Any, rank: Any) -> Any:
        """The inverse of `rank_of`."""
        return rank

    def mask(self, words: Any, slot: Any) -> Any:
        """A bit for each of a slot's `lockstep` positions that holds an entry, and not padding."""
        return 1

    def slot_coordinate(self, words: Any, slot: Any, lane: Any) -> Any:
        """The coordinate at one of a slot's `lockstep` positions."""
        return self.coordinate(words, slot)

    def coordinate(self, words: Any, position: Any) -> Any:
        """The coordinate at a position. `words` is this level's part of its coordinates buffer."""
        return words[position]

    def word_count(self, positions: Any) -> Any:
        """How many of those words this many positions take."""
        return positions

    def first_child(self, positions: Any, size: Any, parent: Any) -> Any:
        """The first position under `parent`, which may be one past the last parent."""
        raise NotImplementedError

    def segment(self, positions: Any, size: Any, parent: Any, parent_end: Any) -> tuple[Any, Any]:
        """The positions under the parents `parent` up to `parent_end`."""
        return self.first_child(positions, size, parent), self.first_child(positions, size, parent_end)

    def position_count(self, parents: Any) -> Any:
        """The length of the positions buffer."""
        return parents + 1

    def repack(self, b: Builder, compressed: LevelBuffers, parents: Value, size: Value) -> LevelBuffers:
        """Consumes the buffers of a compressed level and returns this level's."""
        raise NotImplementedError

    def under(self, above: LevelType) -> LevelType:
        """What the keyword means just below this level, for one that has two meanings."""
        return self

    def misplacement(self, above: LevelType | None, is_last: bool, block: int | None) -> str | None:
        """Why the level cannot stand where it does, if it cannot. `block` is its `mod` extent."""
        return None

    def __str__(self) -> str:
        flags = (("nonunique", not self.unique), ("nonordered", not self.ordered), ("soa", self.soa))
        properties = ", ".join(name for name, is_set in flags if is_set)
        parameters = str(list(self.parameters)) if self.parameters else ""
        return self.keyword + parameters + (f"({properties})" if properties else "")
