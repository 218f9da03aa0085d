from typing import TYPE_CHECKING, Any

from sparsa.errors import FormatError
from sparsa.formats.levels.base import LevelBuffers, LevelType

if TYPE_CHECKING:
    from sparsa.ir.builder import Builder
    from sparsa.ir.value import Value


class Structured(LevelType):
    """`structured[n, m]` stores exactly n of the m coordinates of each block."""

    keyword = "structured"
    parameter_count = 2
    repacked = True

    def first_child(self, positions: Any, size: Any, parent: Any) -> Any:
        return parent * self.parameters[0]

    def misplacement(self, above: LevelType | None, is_last: bool, block: int | None) -> str | None:
        kept, size = self.parameters
        if not 0 < kept <= size:
            return "structured[n, m] needs 0 < n <= m"
        if not is_last:
            return "a structured level must be the last level"
        return None if block == size else f"{self} must hold a dimension mod {size}"

    def repack(self, b: Builder, compressed: LevelBuffers, parents: Value, size: Value) -> LevelBuffers:
        """Keeps each block's nonzeros, and fills up with zeros at its lowest free coordinates."""
        kept, block = self.parameters
        positions = compressed.positions
        assert positions is not None
        zero = b.constant(0, compressed.values.element_type)
        coordinates = b.alloc(compressed.coordinates.element_type, parents * kept)
        values = b.alloc(zero.type, parents * kept)
        with b.for_(0, parents) as parent:
            start, end = positions[parent].to_index(), positions[parent + 1].to_index()
            spare = b.variable(kept)
            with b.for_(start, end) as position:
                spare.set(spare.get() - compressed.values[position].ne(zero).to_index())
            b.require(spare.get() >= 0, FormatError, f"a block has more nonzeros than {self} can store")
            source, target = b.variable(start), b.variable(parent * kept)
            with b.for_(0, block) as coordinate:
                remains = source.get() < end
                position = b.select(remains, source.get(), 0)
                stored = remains & compressed.coordinates[position].to_index().eq(coordinate)
                value = b.select(stored, compressed.values[position], zero)
                source.add(stored)
                is_filler = value.eq(zero)
                with b.when(~is_filler | (spare.get() > 0)):
                    coordinates[target.get()] = coordinate.from_index(coordinates.element_type)
                    values[target.get()] = value
                    target.add(1)
                    spare.set(spare.get() - is_filler.to_index())
        b.dealloc(positions, compressed.coordinates, compressed.values)
        return LevelBuffers(None, coordinates, values)
