from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sparsa.errors import FormatError
from sparsa.formats.levels.base import LevelBuffers, LevelType

if TYPE_CHECKING:
    from sparsa.ir.builder import Builder
    from sparsa.ir.value import Value


class Singleton(LevelType):
    """Stores exactly one coordinate for each parent position, as the tail of COO does."""

    keyword = "singleton"
    extends_parent = True

    def first_child(self, positions: Any, size: Any, parent: Any) -> Any:
        return parent

    def under(self, above: LevelType) -> LevelType:
        return OnePerFiber(self.unique, self.ordered, parameters=(1,)) if above.full else self

    def misplacement(self, above: LevelType | None, is_last: bool, block: int | None) -> str | None:
        if above is None or not (above.has_positions or above.extends_parent):
            return "a singleton level must follow a dense, compressed, loose_compressed or singleton level"
        if above.extends_parent and above.soa != self.soa:
            return "either all singleton levels are soa or none is"
        return None


class OnePerFiber(Singleton):
    """A singleton level under a dense one, as a permutation matrix has. Its one parameter is that capacity of 1.

    The parents are there whether or not they have an entry, so it is built as a structured level is, not as COO.
    """

    extends_parent = False
    repacked = True

    def misplacement(self, above: LevelType | None, is_last: bool, block: int | None) -> str | None:
        return None if is_last else "a singleton level under a dense one must be the last level"

    def repack(self, b: Builder, compressed: LevelBuffers, parents: Value, size: Value) -> LevelBuffers:
        """Keeps each fiber's nonzero. One without entries gets a zero at the coordinate 0."""
        positions = compressed.positions
        assert positions is not None
        b.require(parents.eq(0) | (size > 0), FormatError, "a singleton level of size 0 cannot store its entries")
        zero = b.constant(0, compressed.values.element_type)
        coordinates = b.alloc(compressed.coordinates.element_type, parents, 0)
        values = b.alloc(zero.type, parents, zero)
        with b.for_(0, parents) as parent:
            with b.for_(positions[parent].to_index(), positions[parent + 1].to_index()) as position:
                value, is_free = compressed.values[position], values[parent].eq(zero)
                message = "a fiber has several nonzeros, and a singleton level under a dense one can store one"
                b.require(is_free | value.eq(zero), FormatError, message)
                with b.when(is_free):
                    coordinates[parent], values[parent] = compressed.coordinates[position], value
        b.dealloc(positions, compressed.coordinates, compressed.values)
        return LevelBuffers(None, coordinates, values)

    def __str__(self) -> str:
        return LevelType.__str__(replace(self, parameters=()))
