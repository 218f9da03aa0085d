from typing import TYPE_CHECKING, Any

from sparsa.formats.levels.base import LevelBuffers, LevelType

if TYPE_CHECKING:
    from sparsa.ir.builder import Builder
    from sparsa.ir.value import Value


class LooseCompressed(LevelType):
    """Parent p owns the positions from `positions[2p]` up to `positions[2p + 1]`; gaps may follow."""

    keyword = "loose_compressed"
    has_positions = True
    contiguous = False
    repacked = True

    def segment(self, positions: Any, size: Any, parent: Any, parent_end: Any) -> tuple[Any, Any]:
        # An empty range of parents reads one position twice, which gives an empty segment.
        return positions[parent * 2], positions[parent + parent_end]

    def position_count(self, parents: Any) -> Any:
        return parents * 2

    def repack(self, b: Builder, compressed: LevelBuffers, parents: Value, size: Value) -> LevelBuffers:
        tight = compressed.positions
        assert tight is not None
        loose = b.alloc(tight.element_type, parents * 2)
        with b.for_(0, parents * 2) as slot:
            loose[slot] = tight[(slot + 1) >> 1]
        b.dealloc(tight)
        return compressed._replace(positions=loose)
