"""What is known at one point of a loop nest."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sparsa.emit.iterate.position_table import Filled
from sparsa.emit.vector.lanes import Index, Lanes
from sparsa.ir.value import Value
from sparsa.kernel.kernel import Subscript


@dataclass(frozen=True)
class Place:
    """How far an input has been followed."""

    depth: int
    """The number of levels that are resolved."""
    position: Index
    present: Value
    run_end: Value | None = None
    """The end of the positions that share the last coordinate, on a level with runs."""
    is_valid: bool = True
    """The position can be read through even where the input is absent."""
    value: Value | None = None
    indexed: Filled | None = None
    """The next level's segment, once its positions are in the level's table."""


@dataclass(frozen=True)
class Scope:
    indices: Mapping[int, Index]
    places: tuple[Place, ...]
    lanes: Lanes | None = None
    """The vector loop that this point lies in."""
    stored_lanes: Value | None = None
    """Which lanes hold an entry and not padding, inside a walk in lockstep."""
    is_admitted: bool = True
    """The body's presence formula is known to hold."""

    def with_index(self, variable: int, index: Index) -> Scope:
        return replace(self, indices={**self.indices, variable: index})

    def with_place(self, operand: int, place: Place) -> Scope:
        return replace(self, places=(*self.places[:operand], place, *self.places[operand + 1 :]))

    def knows(self, subscript: Subscript) -> bool:
        return all(variable in self.indices for variable in subscript.variables)
